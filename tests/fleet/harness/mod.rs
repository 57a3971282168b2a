//! A master and minions for one test.
//!
//! ```text
//! let fleet = Fleet::plan(&["web1", "db1"]).master_config("timeout: 2").minion_config("db1", "grains: {role: db}").start();
//! fleet.state("motd.sls", "{{ grains.host_dir }}/motd: file.touch");
//! fleet.natron(&["-G", "role:db", "state.apply", "motd"]).ok().has("Succeeded: 1");
//! assert_eq!(fleet.natron_json(&["*", "test.ping"]), json!({"db1": true, "web1": true}));
//! fleet.minion("db1").kill();
//! ```
//!
//! Each minion has a folder of its own to change, which is its grain `host_dir` and its commands' `$HOST_DIR`.

mod daemon;
mod gate;
pub mod http;
pub mod peer;
pub mod postgres;
mod program;
pub mod relay;
pub mod slapd;

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use serde_json::{Value as Json, json};
use tempfile::TempDir;

pub use self::daemon::Daemon;
pub use self::gate::gate;
pub use self::program::{Background, Output, Program};

/// How long anything may take, on a busy machine, before the test fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Fleet {
    pub master: Daemon,
    pub port: u16,
    minions: BTreeMap<String, Daemon>,
    folder: TempDir,
    _port_claim: UnixListener,
}

impl Fleet {
    /// A running master with these minions accepted and connected.
    pub fn with(ids: &[&str]) -> Fleet {
        Fleet::plan(ids).start()
    }

    /// Writes the folders and starts nothing. The master has `auto_accept` on.
    pub fn plan(ids: &[&str]) -> Fleet {
        let folder = tempfile::Builder::new().prefix("natron-").tempdir().unwrap();
        let (port, claim) = claim_port();
        let root = folder.path();
        let master = Daemon::new("master", root, root.join("master"));
        master.configure(&format!(
            "interface: 127.0.0.1\nret_port: {port}\nauto_accept: true\n\
             file_roots: {{base: [{0}/salt]}}\npillar_roots: {{base: [{0}/pillar]}}",
            root.display()
        ));
        ["salt", "pillar"].iter().for_each(|tree| fs::create_dir(root.join(tree)).unwrap());
        let mut fleet = Fleet { master, port, minions: BTreeMap::new(), folder, _port_claim: claim };
        ids.iter().for_each(|id| _ = fleet.add_minion(id));
        fleet
    }

    /// Adds YAML to the master's config. Later settings win.
    pub fn master_config(self, yaml: &str) -> Fleet {
        self.master.configure(yaml);
        self
    }

    pub fn minion_config(self, id: &str, yaml: &str) -> Fleet {
        self.minion(id).configure(yaml);
        self
    }

    /// Starts every daemon, and waits until all minions are connected.
    pub fn start(self) -> Fleet {
        self.master.start();
        self.minions.values().for_each(Daemon::start);
        self.wait_up(&self.minions.keys().map(String::as_str).collect::<Vec<_>>());
        self
    }

    /// Writes a minion's folder. It is not started.
    pub fn add_minion(&mut self, id: &str) -> &Daemon {
        let minion = Daemon::new("minion", self.folder.path(), self.path(&format!("minions/{id}")));
        fs::create_dir(minion.host_path("")).unwrap();
        minion.configure(&format!(
            "id: {id}\nmaster: 127.0.0.1\nmaster_port: {}\ngrains: {{host_dir: {}/host}}",
            self.port,
            minion.dir.display()
        ));
        self.minions.entry(id.to_owned()).or_insert(minion)
    }

    pub fn minion(&self, id: &str) -> &Daemon {
        &self.minions[id]
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// Writes a file of the state tree.
    pub fn state(&self, name: &str, text: &str) {
        write(&self.path("salt").join(name), text);
    }

    /// Writes a file of the pillar tree.
    pub fn pillar(&self, name: &str, text: &str) {
        write(&self.path("pillar").join(name), text);
    }

    pub fn natron(&self, args: &[&str]) -> Output {
        self.master.program("natron", args).output()
    }

    /// The returns by minion id, whatever the exit code.
    pub fn natron_json(&self, args: &[&str]) -> Json {
        self.natron(&[&["--out=json", "--static"], args].concat()).json()
    }

    pub fn natron_in_background(&self, args: &[&str]) -> Background {
        self.master.program("natron", args).spawn()
    }

    /// Starts a job with `--async`, and gives its id.
    pub fn submit(&self, args: &[&str]) -> String {
        let output = self.natron(&[&["--async"], args].concat()).ok();
        output.stdout.split_whitespace().last().unwrap().to_owned()
    }

    /// `natron-run`.
    pub fn run(&self, args: &[&str]) -> Output {
        self.master.program("natron-run", args).output()
    }

    pub fn run_json(&self, args: &[&str]) -> Json {
        self.run(&[&["--out=json"], args].concat()).json()
    }

    pub fn run_in_background(&self, args: &[&str]) -> Background {
        self.master.program("natron-run", args).spawn()
    }

    /// `natron-key`.
    pub fn key(&self, args: &[&str]) -> Output {
        self.master.program("natron-key", args).output()
    }

    /// `natron-call` on a minion.
    pub fn call(&self, id: &str, args: &[&str]) -> Output {
        self.minion(id).program("natron-call", args).output()
    }

    /// The return alone, without `local` around it.
    pub fn call_json(&self, id: &str, args: &[&str]) -> Json {
        self.call(id, &[&["--out=json"], args].concat()).json()["local"].take()
    }

    /// Where a job stands on a minion, such as `running` or `interrupted`.
    pub fn standing(&self, jid: &str, id: &str) -> String {
        self.run_json(&["jobs.list_job", jid])["Result"][id]["state"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn wait_for_standing(&self, jid: &str, id: &str, standing: &str) {
        wait_until(&format!("job {jid} is {standing} on {id}"), || self.standing(jid, id) == standing);
    }

    /// Starts `natron` in the background, and gives it with its job's id.
    pub fn follow(&self, args: &[&str]) -> (Background, String) {
        let client = self.natron_in_background(&[&["--show-jid"], args].concat());
        let jid = wait_for("the job has an id", || Some(client.stderr().strip_prefix("jid: ")?.get(..20)?.to_owned()));
        (client, jid)
    }

    pub fn wait_up(&self, ids: &[&str]) {
        self.wait_listed("manage.up", ids);
    }

    pub fn wait_down(&self, ids: &[&str]) {
        self.wait_listed("manage.down", ids);
    }

    fn wait_listed(&self, runner: &str, ids: &[&str]) {
        wait_until(&format!("{runner} lists {ids:?}"), || {
            let listed = self.run_json(&[runner]);
            ids.iter().all(|id| listed.as_array().is_some_and(|listed| listed.contains(&json!(id))))
        });
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        let daemons = || self.minions.values().chain([&self.master]);
        daemons().for_each(Daemon::kill);
        program::kill_descendants(self.folder.path());
        if std::thread::panicking() {
            daemons().for_each(|daemon| eprintln!("---- log of {} ----\n{}", daemon.dir.display(), daemon.log()));
        }
    }
}

/// Polls until `probe` gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_millis(3), Duration::from_millis(200)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// A file's text, which is empty if it is missing.
pub fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// A port below the kernel's range for outgoing connections. The abstract socket keeps other tests, in any
/// process, from choosing it while this fleet's master is stopped.
pub fn claim_port() -> (u16, UnixListener) {
    wait_for("a port is free", || {
        let port = fastrand::u16(10_000..32_000);
        let name = SocketAddr::from_abstract_name(format!("natron-test-port-{port}")).unwrap();
        let claim = UnixListener::bind_addr(&name).ok()?;
        TcpListener::bind(("127.0.0.1", port)).is_ok().then_some((port, claim))
    })
}
