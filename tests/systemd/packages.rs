//! Natron's own Debian packages, on hosts that have never seen it.

use std::path::Path;
use std::process::Command;
use std::sync::Once;

use crate::host::{Image, TestHost};
use crate::states::Run;

const MASTER: &str = "10.45.6.1";
const MINION: &str = "10.45.6.2";

/// Boots a host that has the packages in `/debs/1`, and a later revision of them in `/debs/2`.
fn fresh_host(name: &str) -> TestHost {
    static BUILD: Once = Once::new();
    let debs = Path::new(env!("CARGO_TARGET_TMPDIR")).join("debs");
    BUILD.call_once(|| {
        let _ = std::fs::remove_dir_all(&debs);
        for revision in ["1", "2"] {
            let built = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/build-debs"))
                .args(["--program", env!("CARGO_BIN_EXE_natron"), "--revision", revision, "--out"])
                .arg(debs.join(revision))
                .env("DPKG_DEB_COMPRESSOR_TYPE", "none")
                .output()
                .unwrap();
            assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        }
    });
    TestHost::boot_bare(Image::Debian12, name, &debs, "/debs")
}

/// Gives what apt printed.
#[track_caller]
fn install(host: &TestHost, revision: u8, packages: &str) -> String {
    let files: Vec<_> = packages.split(' ').map(|name| format!("/debs/{revision}/natron-{name}_*.deb")).collect();
    host.sh(&format!("apt-get install -y {} 2>&1", files.join(" ")))
}

/// Such as `enabled active`.
fn service(host: &TestHost, name: &str) -> String {
    host.sh(&format!("echo $(systemctl show -P UnitFileState {name}) $(systemctl show -P ActiveState {name})"))
}

#[test]
#[ignore = "needs root and the test host image; see .ci/build-test-host"]
fn a_packaged_master_manages_another_host_and_upgrades_its_minion() {
    let master = fresh_host("boss");
    let minion = fresh_host("web1");
    TestHost::connect([(&master, MASTER), (&minion, MINION)]);
    master.write("/etc/salt/master", &format!("interface: {MASTER}\n"));
    minion.write("/etc/salt/minion", &format!("master: {MASTER}\nid: web1\n"));
    install(&master, 1, "common master");
    install(&minion, 1, "common minion");
    master.wait_until("natron-key -l unaccepted | grep web1");
    master.sh("natron-key -y -a web1");
    master.wait_until("natron web1 test.ping");
    let apply = |sls: &str| Run::parse(&master.sh(&format!("natron --out=json web1 state.apply {sls}")));

    master.write("/srv/salt/motd.sls", "/etc/motd: {file.managed: [source: salt://motd, template: jinja]}");
    master.write("/srv/salt/motd", "This is {{ grains.nodename }}.\n");
    apply("motd").expect("changed: File /etc/motd updated");
    assert_eq!(minion.sh("cat /etc/motd"), "This is web1.");

    // The last state needs the master again, after the daemon that began the job has gone.
    master.sh("cp /debs/2/natron-common_* /srv/salt/common.deb; cp /debs/2/natron-minion_* /srv/salt/minion.deb");
    master.write(
        "/srv/salt/upgrade.sls",
        "natron: {pkg.installed: [sources: [natron-common: salt://common.deb, natron-minion: salt://minion.deb]]}
site/upgraded: {event.send: [show_changed: false]}",
    );
    let daemon = |host: &TestHost, name: &str| host.sh(&format!("systemctl show -P MainPID {name}"));
    let before = daemon(&minion, "natron-minion");
    apply("upgrade").expect("changed:\nkept: Event fired");
    assert_eq!(minion.sh("dpkg-query -Wf '${Version}' natron-minion"), concat!(env!("CARGO_PKG_VERSION"), "-2"));
    assert_ne!(daemon(&minion, "natron-minion"), before);
    assert_eq!(service(&minion, "natron-minion"), "enabled active");
    apply("upgrade").expect_no_change();

    let before = daemon(&master, "natron-master");
    install(&master, 2, "common master");
    assert_ne!(daemon(&master, "natron-master"), before);
    master.wait_until("natron web1 test.ping");
}

#[test]
#[ignore = "needs root and the test host image; see .ci/build-test-host"]
fn removal_keeps_keys_and_purging_deletes_only_the_minions() {
    let host = fresh_host("db1");
    host.write("/etc/salt/master", "interface: 127.0.0.1\nauto_accept: true\n");
    host.write("/etc/salt/minion", "master: 127.0.0.1\nid: db1\n");
    install(&host, 1, "common master minion salt-names");
    host.wait_until("salt db1 test.ping");
    assert_eq!(host.sh("salt-call --out=txt grains.get id"), "local: db1");
    assert_eq!(host.sh("salt-key -l accepted"), "Accepted Keys:\ndb1");
    assert_eq!(host.sh("salt-run manage.up"), "- db1");

    host.sh("apt-get remove -y natron-master natron-minion");
    assert!(!host.attempt("pgrep '^natron-m'").status.success());
    install(&host, 1, "master minion");
    host.wait_until("natron db1 test.ping");

    host.sh("apt-get purge -y natron-common natron-master natron-minion");
    assert_eq!(host.sh("cd /var/lib/natron; ls . master/*.pem"), "master/master.pem\n\n.:\nmaster");
    assert_eq!(host.sh("ls /etc/salt"), "master\nminion");
    assert_eq!(host.sh("find /etc/systemd /usr/bin /usr/lib/systemd -name '*natron*' -o -name 'salt*'"), "");
}

#[test]
#[ignore = "needs root and the test host image; see .ci/build-test-host"]
fn a_daemon_stays_off_beside_salts_or_without_a_master() {
    let host = fresh_host("db1");
    host.write("/etc/salt/master", "interface: 127.0.0.1\n");
    // Only an included file names the master, so that a minion which started by mistake would stay on loopback.
    host.write("/etc/salt/minion", "include: elsewhere\n");
    host.write("/etc/salt/elsewhere", "master: 127.0.0.1\n");
    host.sh("systemd-run --unit salt-master sleep infinity");
    let said = install(&host, 1, "common master minion");
    assert!(said.contains("salt-master uses the same config") && said.contains("names no master"), "{said}");
    let services = || ["natron-master", "natron-minion"].map(|name| service(&host, name));
    assert_eq!(services(), ["disabled inactive"; 2]);

    host.sh("systemctl stop salt-master; systemctl enable --now natron-minion");
    install(&host, 2, "common master minion");
    assert_eq!(services(), ["disabled inactive", "enabled active"]);
}
