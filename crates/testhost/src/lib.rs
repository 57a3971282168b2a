//! A throwaway machine under systemd-nspawn, for tests only.
#![allow(clippy::disallowed_methods, reason = "only tests use it")]

mod inside;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

pub use self::inside::on_test_host;

const DEFAULT_IMAGES: &str = "/var/cache/natron-test";
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const PATIENCE: Duration = Duration::from_secs(300);

/// Runs in a mount namespace of its own, so the overlay and all that was written to it end with the host.
const MAKE_DISK: &str = r#"
image=$1 name=$2
mount -t tmpfs host disk; mkdir disk/upper disk/work disk/root
(cd disk; mount -t overlay host -o "lowerdir=$image,upperdir=upper,workdir=work" root)
echo "$name" >disk/root/etc/hostname; echo 127.0.0.1 localhost "$name" >disk/root/etc/hosts
"#;
const BOOT: &str = r#"
name=$2 binding=$3; shift 3
for group; do mkdir "$group"; echo $$ >"$group/cgroup.procs"; done
exec systemd-nspawn --quiet -D disk/root -M "$name-$$" --boot --register=no --keep-unit --link-journal=no \
    --console=read-only --private-network --bind-ro="$binding"
"#;

/// What a host boots from. `.ci/build-test-host` says what each holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    Debian12,
    Debian13,
    Dnf5,
    Servers,
}

impl Image {
    fn path(self) -> PathBuf {
        let images = std::env::var_os("NATRON_TEST_HOSTS").map_or(DEFAULT_IMAGES.into(), PathBuf::from);
        images.join(format!("{self:?}").to_lowercase())
    }
}

/// A host with no network beyond a loopback of its own.
pub struct TestHost {
    nspawn: Child,
    folder: TempDir,
    groups: Vec<PathBuf>,
    /// For the scripts above.
    arguments: Vec<OsString>,
    /// Keeps the disk through a reboot.
    mount_namespace: Option<File>,
}

impl TestHost {
    /// A host named db1, which has the programs of a folder on its `PATH`, the scripts that make packages, and a
    /// config for both daemons.
    pub fn boot_with(image: Image, programs: &Path) -> TestHost {
        let host = TestHost::boot_bare(image, "db1", programs, "/usr/local/bin");
        host.write("/etc/salt/minion", "id: db1\nmaster: 127.0.0.1\n");
        host.write("/etc/salt/master", "interface: 127.0.0.1\n");
        host.write("/usr/local/sbin/make-deb", include_str!("../scripts/make-deb"));
        host.write("/usr/local/sbin/make-rpm", include_str!("../scripts/make-rpm"));
        host.write("/usr/local/sbin/hold-lock", include_str!("../scripts/hold-lock"));
        host.sh("chmod +x /usr/local/sbin/*; mkdir -p /srv/salt /srv/pillar");
        host
    }

    /// A host without Natron, which sees the folder `shared` at `seen_at`.
    pub fn boot_bare(image: Image, name: &str, shared: &Path, seen_at: &str) -> TestHost {
        let image = image.path();
        assert!(image.is_dir(), "there is no image at {}; run .ci/build-test-host", image.display());
        let folder = TempDir::with_prefix("natron-test-").unwrap();
        fs::create_dir(folder.path().join("disk")).unwrap();
        // The container's systemd takes over the control group that it starts in, in one hierarchy or in two.
        let hierarchies = ["/sys/fs/cgroup", "/sys/fs/cgroup/systemd", "/sys/fs/cgroup/unified"].map(Path::new);
        let hierarchies = hierarchies.into_iter().filter(|top| top.join("cgroup.procs").exists());
        let groups: Vec<_> = hierarchies.map(|top| top.join(folder.path().file_name().unwrap())).collect();
        let arguments = [image.into(), name.into(), format!("{}:{seen_at}", shared.display()).into()];
        let arguments: Vec<OsString> = arguments.into_iter().chain(groups.iter().map(Into::into)).collect();
        let mut unshare = Command::new("unshare");
        unshare.args(["--mount", "sh", "-ec", &[MAKE_DISK, BOOT].concat(), "boot"]).args(&arguments);
        let nspawn = spawn_in(folder.path(), unshare);
        let mut host = TestHost { nspawn, folder, groups, arguments, mount_namespace: None };
        host.wait_for_systemd();
        host.mount_namespace = Some(File::open(format!("/proc/{}/ns/mnt", host.nspawn.id())).unwrap());
        host
    }

    /// Waits until the host has stopped for a reboot, and starts it again with the same disk.
    pub fn complete_reboot(&mut self) {
        assert!(self.wait_for_end(), "the host stopped, and did not ask to be started again");
        self.remove_groups();
        let namespace = self.mount_namespace.as_ref().unwrap().as_raw_fd();
        let mut nsenter = Command::new("nsenter");
        nsenter.arg(format!("--mount=/proc/{}/fd/{namespace}", std::process::id()));
        let script = format!("cd {}{BOOT}", self.folder.path().display());
        nsenter.args(["sh", "-ec", &script, "boot"]).args(&self.arguments);
        self.nspawn = spawn_in(self.folder.path(), nsenter);
        self.wait_for_systemd();
    }

    fn remove_groups(&self) {
        let _ = Command::new("find").args(&self.groups).args(["-depth", "-type", "d", "-delete"]).output();
    }

    /// Joins two hosts with a cable of their own, and gives them these addresses.
    pub fn connect(ends: [(&TestHost, &str); 2]) {
        let [near, far] = ends.map(|(host, _)| host.init().expect("the host has stopped").to_string());
        let mut add = Command::new("nsenter");
        add.args(["-t", &near, "-n", "ip", "link", "add", "cable", "type", "veth"]);
        assert!(add.args(["peer", "name", "cable", "netns", &far]).status().unwrap().success());
        for (host, address) in ends {
            host.sh(&format!("ip address add {address}/30 dev cable; ip link set cable up"));
        }
    }

    fn wait_for_systemd(&mut self) {
        let began = Instant::now();
        let is_up = |host: &TestHost| {
            host.attempt("systemctl is-system-running | grep -qxE 'running|degraded'").status.success()
        };
        while self.init().is_none() || !is_up(self) {
            let is_booting = self.nspawn.try_wait().unwrap().is_none() && began.elapsed() < PATIENCE;
            assert!(
                is_booting,
                "the host did not boot:\n{}",
                fs::read_to_string(self.folder.path().join("console")).unwrap()
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// The process id of the container's systemd.
    fn init(&self) -> Option<i32> {
        let processes = fs::read_to_string(self.groups.first()?.join("payload/init.scope/cgroup.procs")).ok()?;
        let is_child = |pid: &&str| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            status.contains(&format!("PPid:\t{}\n", self.nspawn.id()))
        };
        processes.lines().find(is_child)?.parse().ok()
    }

    fn shell(&self, script: &str) -> Command {
        let init = self.init().expect("the host has stopped").to_string();
        let mut command = Command::new("nsenter");
        command.args([
            "-t",
            &init,
            "-m",
            "-u",
            "-i",
            "-n",
            "-p",
            "-r",
            "-w",
            "timeout",
            &PATIENCE.as_secs().to_string(),
        ]);
        command.args(["sh", "-ec", script]).env_clear().env("PATH", PATH).env("HOME", "/root");
        command
    }

    /// Runs a shell script that may fail.
    pub fn attempt(&self, script: &str) -> Output {
        self.shell(script).output().unwrap()
    }

    /// Runs a shell script that must succeed, and gives its output without the final newline.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let Output { status, stdout, stderr } = self.attempt(script);
        let stdout = String::from_utf8_lossy(&stdout);
        let stderr = String::from_utf8_lossy(&stderr);
        assert!(status.success(), "{script}\n{status}\n{stdout}{stderr}");
        stdout.trim_end().to_owned()
    }

    /// Repeats a shell script until it succeeds.
    #[track_caller]
    pub fn wait_until(&self, script: &str) {
        self.sh(&format!("until {{ {script}; }} >/dev/null 2>&1; do sleep 0.1; done"));
    }

    /// Waits until the host has stopped by itself, and tells whether it asked to be started again.
    pub fn wait_for_end(&mut self) -> bool {
        const REBOOT_STATUS: i32 = 133;
        let began = Instant::now();
        loop {
            if let Some(status) = self.nspawn.try_wait().unwrap() {
                return status.code() == Some(REBOOT_STATUS);
            }
            assert!(began.elapsed() < PATIENCE, "the host is still running");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, path: &str, content: &str) {
        let mut command = self.shell(r#"mkdir -p "${0%/*}"; cat >"$0""#);
        let mut writer = command.arg(path).stdin(Stdio::piped()).spawn().unwrap();
        writer.stdin.take().unwrap().write_all(content.as_bytes()).unwrap();
        assert!(writer.wait().unwrap().success(), "cannot write {path}");
    }
}

impl Drop for TestHost {
    fn drop(&mut self) {
        // The end of a namespace's first process ends all the others.
        match self.init() {
            Some(init) => drop(kill(Pid::from_raw(init), Signal::SIGKILL)),
            None => drop(self.nspawn.kill()),
        }
        let _ = self.nspawn.wait();
        self.remove_groups();
    }
}

fn spawn_in(folder: &Path, mut command: Command) -> Child {
    let console = File::create(folder.join("console")).unwrap();
    command.current_dir(folder).stdin(Stdio::null()).stdout(console.try_clone().unwrap()).stderr(console);
    command.spawn().unwrap()
}
