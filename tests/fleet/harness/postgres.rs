//! A PostgreSQL server of one test's own, from Debian's package.

use std::fs::{self, File};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Mutex;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User, chown};
use tempfile::TempDir;

use super::{claim_port, read, wait_until};

pub struct Postgres {
    port: u16,
    process: Mutex<Option<Child>>,
    folder: TempDir,
    _port_claim: UnixListener,
}

impl Postgres {
    pub const PASSWORD: &str = "the-databases-password";

    pub fn started() -> Postgres {
        let server = Postgres::plan();
        server.start();
        server
    }

    pub fn plan() -> Postgres {
        let folder = tempfile::tempdir().unwrap();
        let (port, claim) = claim_port();
        let server = Postgres { port, process: Mutex::default(), folder, _port_claim: claim };
        server.give(server.folder.path());
        fs::write(server.path("password"), Postgres::PASSWORD).unwrap();
        let arguments = "-D data -U natron -E UTF8 --locale C --no-sync --pwfile password \
                         --auth-local trust --auth-host scram-sha-256";
        succeed(server.as_owner(&program("initdb")).args(arguments.split_whitespace()));
        let folder = server.folder.path().display();
        server
            .configure(&format!("port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = '{folder}'"));
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://natron:{}@127.0.0.1:{}/postgres", Postgres::PASSWORD, self.port)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// From the next start.
    pub fn configure(&self, settings: &str) {
        let file = self.path("data/postgresql.conf");
        fs::write(&file, format!("{}\n{settings}\n", read(&file))).unwrap();
    }

    pub fn start(&self) {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let process = self.as_owner(&program("postgres")).args(["-D", "data"]).stderr(log).spawn().unwrap();
        *self.process.lock().unwrap() = Some(process);
        wait_until("PostgreSQL answers", || {
            self.client("psql").args(["-c", "SELECT 1"]).output().unwrap().status.success()
        });
    }

    /// As in a crash: without a checkpoint, and without waiting for anybody.
    pub fn stop(&self) {
        if let Some(mut process) = self.process.lock().unwrap_or_else(|it| it.into_inner()).take() {
            let _ = kill(Pid::from_raw(process.id() as i32), Signal::SIGQUIT);
            let _ = process.wait();
        }
    }

    /// The rows, a line each.
    pub fn query(&self, sql: &str) -> String {
        succeed(self.client("psql").args(["-XAt", "-c", sql])).trim().to_owned()
    }

    /// Whether `text` was ever written to the database, even in a row that has been deleted since.
    pub fn has_ever_held(&self, text: &str) -> bool {
        let mut segments = fs::read_dir(self.path("data/pg_wal")).unwrap().flatten();
        segments.any(|segment| read(&segment.path()).contains(text))
    }

    /// A command that runs in the server's folder, as its user. PostgreSQL refuses to be root.
    pub fn as_owner(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        if let Some(owner) = owner() {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command.current_dir(self.folder.path());
        command
    }

    fn give(&self, path: &Path) {
        chown(path, owner().map(|owner| owner.uid), None).unwrap();
    }

    fn client(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.arg("-h").arg(self.folder.path()).args([
            "-p",
            &self.port.to_string(),
            "-U",
            "natron",
            "-d",
            "postgres",
        ]);
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
        if std::thread::panicking() {
            eprintln!("---- log of PostgreSQL ----\n{}", read(&self.path("log")));
        }
    }
}

fn owner() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("postgres").unwrap().expect("PostgreSQL is installed"))
}

fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL is installed").flatten();
    let servers = versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists());
    servers.max().expect("PostgreSQL's server is installed").join(name)
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
