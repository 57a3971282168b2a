//! Upgrading a site from the latest release, with real packages on real hosts. `.ci/build-release` builds that release.
#![allow(clippy::disallowed_methods, reason = "tests may write what they like")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use natron_testhost::{Image, TestHost};
use serde_json::{Value, json};

const MASTER: &str = "10.45.7.1";
const MINION: &str = "10.45.7.2";

/// Holds the release's packages in `1`, and this build's in `2`.
static PACKAGES: LazyLock<PathBuf> = LazyLock::new(|| {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let released = top.join("target/released/natron");
    assert!(released.exists(), "there is no {}; run .ci/build-release", released.display());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("upgrade-debs");
    let _ = std::fs::remove_dir_all(&folder);
    // The release's packages are made by its own script, from its own files.
    let source = folder.join("source");
    std::fs::create_dir_all(&source).unwrap();
    let mut unpack = Command::new("sh");
    unpack.args(["-c", r#"git archive "$(cat target/released/commit)" | tar -x -C "$0""#]).arg(&source);
    assert!(unpack.current_dir(top).status().unwrap().success());
    let minion = env!("CARGO_BIN_EXE_natron-minion");
    let old = ["--program", released.to_str().unwrap()];
    let new = ["--program", env!("CARGO_BIN_EXE_natron"), "--minion", minion, "--agent", minion];
    for (revision, source, programs) in [("1", source.as_path(), &old[..]), ("2", top, &new[..])] {
        let mut build = Command::new(source.join("packaging/build-debs"));
        build.args(programs).args(["--revision", revision, "--out"]).arg(folder.join(revision));
        let built = build.env("DPKG_DEB_COMPRESSOR_TYPE", "none").output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    }
    folder
});

struct Site {
    master: TestHost,
    minion: TestHost,
}

impl Site {
    /// The release on both hosts, with the minion accepted.
    fn released(uses_postgres: bool) -> Site {
        let master = TestHost::boot_bare(Image::Debian12, "boss", &PACKAGES, "/debs");
        let minion = TestHost::boot_bare(Image::Debian12, "web1", &PACKAGES, "/debs");
        TestHost::connect([(&master, MASTER), (&minion, MINION)]);
        let mut config = format!("interface: {MASTER}\n");
        if uses_postgres {
            master.sh("apt-get install -y postgresql");
            master.wait_until("pg_isready");
            master.sh(r#"cd /; su postgres -c "psql -c \"CREATE USER natron PASSWORD 'x'\"""#);
            master.sh("cd /; su postgres -c 'createdb -O natron -E UTF8 -T template0 natron'");
            config += "database: postgres://natron:x@127.0.0.1/natron\n";
        }
        master.write("/etc/salt/master", &config);
        minion.write("/etc/salt/minion", &format!("master: {MASTER}\nid: web1\ngrains: {{role: web}}\n"));
        master.sh("apt-get install -y /debs/1/natron-common_* /debs/1/natron-master_*");
        minion.sh("apt-get install -y /debs/1/natron-common_* /debs/1/natron-minion_*");
        master.wait_until("natron-key -l unaccepted | grep web1");
        master.sh("natron-key -y -a web1");
        master.wait_until("natron web1 test.ping");

        master.write("/srv/pillar/top.sls", "base: {'role:web': [match: grain, web]}");
        master.write("/srv/pillar/web.sls", "greeting: hello\ndb_password: Zx81-hunter2");
        master.write("/srv/salt/motd.sls", "/etc/motd: {file.managed: [contents: {{ pillar.greeting }}]}");
        master.write("/srv/salt/broken.sls", "broken: test.fail_with_changes");
        let wait = "touch /tmp/began; until test -e /tmp/go; do sleep 0.1; done; echo went >>/tmp/went";
        master.write("/srv/salt/slow.sls", &format!("slow: {{cmd.run: [name: '{wait}']}}"));
        Site { master, minion }
    }

    fn json(&self, command: &str) -> Value {
        serde_json::from_str(&self.master.sh(&format!("{command} --out=json"))).unwrap()
    }

    /// The only state of a run on the minion.
    fn apply(&self, arguments: &str) -> Value {
        only_state(&self.json(&format!("natron web1 state.apply {arguments}")))
    }

    fn submit(&self, call: &str) -> String {
        let said = self.master.sh(&format!("natron --async web1 {call}"));
        said.split_whitespace().last().unwrap().to_owned()
    }

    fn wait_for_result(&self, jid: &str) {
        self.master.wait_until(&format!("natron-run jobs.list_job {jid} --out=json | grep -E 'succeeded|failed'"));
    }

    /// All that the master has stored, as its commands show it.
    fn stored(&self, jids: &[String]) -> Value {
        // A look-up of a failed job fails too.
        let shown = |command: String| String::from_utf8(self.master.attempt(&command).stdout).unwrap();
        let results = jids.iter().map(|jid| {
            let data: Value =
                serde_json::from_str(&shown(format!("natron-run jobs.lookup_jid {jid} --out=json"))).unwrap();
            let text = shown(format!("natron-run jobs.lookup_jid {jid}"));
            let mut listed = self.json("natron-run jobs.list_jobs")[jid].take();
            // The release's list has no such column.
            listed.as_object_mut().unwrap().remove("Result");
            json!([data, text, listed])
        });
        json!({
            "keys": self.json("natron-key -F"),
            "grains": self.json("natron-run cache.grains web1")["web1"]["role"],
            "mine": self.json("natron-run mine.get web1 greeting"),
            "jobs": results.collect::<Vec<_>>(),
        })
    }
}

fn only_state(returns: &Value) -> Value {
    let states = returns["web1"].as_object().unwrap_or_else(|| panic!("no states in {returns}"));
    assert_eq!(states.len(), 1, "{returns}");
    states.values().next().unwrap().clone()
}

fn upgrade(uses_postgres: bool) {
    let site = Site::released(uses_postgres);
    let Site { master, minion } = &site;
    master.sh("natron web1 mine.send greeting mine_function=test.echo stored");
    let jids = ["state.apply motd", "state.apply broken", "cmd.run 'echo old'"].map(|call| {
        let jid = site.submit(call);
        site.wait_for_result(&jid);
        jid
    });
    let stored = site.stored(&jids);
    assert_eq!(stored["mine"], json!({"web1": "stored"}));
    assert!(stored["jobs"][0][1].as_str().unwrap().contains("Function: file.managed"), "{stored}");
    let minion_key = minion.sh("natron-call --local key.finger");

    // The master is upgraded while a run is under way. Its result waits in the minion's journal.
    let slow = site.submit("state.apply slow");
    minion.wait_until("test -e /tmp/began");
    master.sh("systemctl stop natron-master");
    minion.sh("touch /tmp/go");
    minion.wait_until("test -e /tmp/went");
    master.sh("apt-get install -y /debs/2/natron-common_* /debs/2/natron-master_*; systemctl start natron-master");
    master.wait_until("natron web1 test.ping");
    assert_eq!(site.stored(&jids), stored);
    site.wait_for_result(&slow);
    assert_eq!(only_state(&site.json(&format!("natron-run jobs.lookup_jid {slow}")))["result"], true);

    // The released minion runs states under the new master.
    assert_eq!(site.apply("motd")["changes"], json!({}));
    assert_eq!(site.apply("motd pillar='{greeting: goodbye}'")["result"], true);
    assert_eq!(minion.sh("cat /etc/motd"), "goodbye");
    let failure = master.attempt("natron web1 state.apply broken");
    assert!(!failure.status.success());
    assert!(String::from_utf8_lossy(&failure.stdout).contains("Function: test.fail_with_changes"));

    // It takes no part of a compound command or of a mock run for an order.
    assert_eq!(master.attempt("natron web1 cmd.run,test.ping 'touch /tmp/misread' ,").status.code(), Some(1));
    master.attempt("natron web1 state.single cmd.run 'touch /tmp/misread' mock=True");
    minion.sh("test ! -e /tmp/misread");

    // A job upgrades it. The release's job process journals the result, and the new daemon delivers that.
    master.sh("cp /debs/2/natron-common_* /srv/salt/common.deb; cp /debs/2/natron-minion_* /srv/salt/minion.deb");
    let packages = "sources: [natron-common: salt://common.deb, natron-minion: salt://minion.deb]";
    master.write("/srv/salt/upgrade.sls", &format!("natron: {{pkg.installed: [{packages}]}}"));
    let upgraded = site.apply("upgrade");
    assert_eq!(upgraded["changes"]["natron-minion"]["new"], concat!(env!("CARGO_PKG_VERSION"), "-2"));
    minion.sh("cmp /usr/bin/natron-minion /proc/$(systemctl show -P MainPID natron-minion)/exe");
    assert_eq!(minion.sh("ls /usr/lib/natron"), "minion");

    assert_eq!(site.apply("motd")["result"], true);
    assert_eq!(minion.sh("cat /etc/motd /tmp/went"), "hello\nwent");
    assert_eq!(minion.sh("natron-call --local key.finger"), minion_key);
    assert_eq!(site.stored(&jids), stored);
}

#[test]
#[ignore = "needs root, the test host image and the release; see .ci/build-test-host and .ci/build-release"]
fn a_site_on_sqlite_is_upgraded_whole() {
    upgrade(false);
}

#[test]
#[ignore = "needs root, the test host image and the release; see .ci/build-test-host and .ci/build-release"]
fn a_site_on_postgres_is_upgraded_whole() {
    upgrade(true);
}
