//! One master or minion: its folder and its process.

use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Program, read, wait_for, wait_until, write};

pub struct Daemon {
    /// Its config folder, and its `root_dir`.
    pub dir: PathBuf,
    role: &'static str,
    fleet_dir: PathBuf,
    process: Mutex<Option<Child>>,
}

impl Daemon {
    pub(super) fn new(role: &'static str, fleet_dir: &Path, dir: PathBuf) -> Daemon {
        write(&dir.join(role), &format!("root_dir: {}\nlog_level: info\n", dir.display()));
        Daemon { dir, role, fleet_dir: fleet_dir.to_owned(), process: Mutex::default() }
    }

    /// Adds a config file that wins over the earlier ones, from the next start.
    pub fn configure(&self, yaml: &str) {
        let folder = self.dir.join(format!("{}.d", self.role));
        let count = fs::read_dir(&folder).map_or(0, Iterator::count);
        write(&folder.join(format!("{count:02}.conf")), yaml);
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.join("var/lib/natron").join(self.role)
    }

    /// A path under the grain `host_dir`.
    pub fn host_path(&self, name: &str) -> PathBuf {
        self.dir.join("host").join(name)
    }

    /// The text of a file under the grain `host_dir`, which is empty if it is missing.
    pub fn host_file(&self, name: &str) -> String {
        read(&self.host_path(name))
    }

    /// One of Natron's programs, with this daemon's config.
    pub fn program(&self, name: &str, args: &[&str]) -> Program {
        let mut program = Program::new(name, &self.fleet_dir, &[&["-c", self.dir.to_str().unwrap()], args].concat());
        program.command.env("HOST_DIR", self.host_path(""));
        program
    }

    /// A master is answering when this returns. For a minion, use [`super::Fleet::wait_up`].
    pub fn start(&self) {
        assert!(!self.is_running(), "the {} is already running", self.role);
        let log = File::options().create(true).append(true).open(self.dir.join("log")).unwrap();
        let mut program = self.program(&format!("natron-{}", self.role), &[]);
        *self.process() = Some(program.command.stdout(Stdio::null()).stderr(log).spawn().unwrap());
        if self.role == "master" {
            wait_until("the master listens", || {
                assert!(self.is_running(), "the master stopped");
                UnixStream::connect(self.data_dir().join("master.sock")).is_ok()
            });
        }
    }

    /// SIGTERM, and waits.
    pub fn stop(&self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.wait_for_exit()
    }

    pub fn wait_for_exit(&self) -> ExitStatus {
        wait_for("the daemon has stopped", || self.process().as_mut().unwrap().try_wait().unwrap())
    }

    /// `kill -9` of the daemon alone. Its job processes go on.
    pub fn kill(&self) {
        if let Some(mut process) = self.process().take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    pub fn restart(&self) {
        self.stop();
        self.start();
    }

    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    pub fn is_running(&self) -> bool {
        self.process().as_mut().is_some_and(|process| process.try_wait().unwrap().is_none())
    }

    pub fn pid(&self) -> u32 {
        self.process().as_ref().expect("the daemon was started").id()
    }

    /// The most memory that it has held, in MiB.
    pub fn peak_memory(&self) -> u64 {
        let status = read(Path::new(&format!("/proc/{}/status", self.pid())));
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
    }

    /// The files in its data folder and its log that hold `text`. A minion's own records of its host are left out:
    /// undo and drift need the real content and names, and they never leave it.
    pub fn files_holding(&self, text: &str) -> Vec<String> {
        let host_records = ["undo", "baseline/resources", "baseline/paths"].map(|name| self.data_dir().join(name));
        let entries = walkdir::WalkDir::new(self.data_dir()).into_iter();
        let entries = entries.filter_entry(|entry| !host_records.iter().any(|path| path == entry.path()));
        let files = entries.flatten().filter(|entry| entry.file_type().is_file());
        let paths = files.map(walkdir::DirEntry::into_path).chain([self.dir.join("log")]);
        paths.filter(|path| read(path).contains(text)).map(|path| path.display().to_string()).collect()
    }

    /// The log of all its runs.
    pub fn log(&self) -> String {
        read(&self.dir.join("log"))
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(&format!("the {} logs {text:?}", self.role), || self.log().contains(text));
    }

    fn signal(&self, signal: Signal) {
        assert!(self.is_running(), "the {} is not running", self.role);
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    fn process(&self) -> MutexGuard<'_, Option<Child>> {
        self.process.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}
