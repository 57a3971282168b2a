//! Natron's own Debian and rpm packages, on hosts that have never seen it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::host::{Image, TestHost, test_on};
use crate::states::Run;

const MASTER: &str = "10.45.6.1";
const MINION: &str = "10.45.6.2";

/// Runs one of the scripts in `packaging`. The folder has its packages in `1`, and a later revision of them in `2`.
fn build(kind: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(kind);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join(".rpmmacros"), "%_binary_payload w0.ufdio\n").unwrap();
    let minion = env!("CARGO_BIN_EXE_natron-minion");
    for revision in ["1", "2"] {
        let built = Command::new(format!("{}/packaging/build-{kind}", env!("CARGO_MANIFEST_DIR")))
            .args(["--program", env!("CARGO_BIN_EXE_natron"), "--minion", minion, "--agent", minion])
            .args(["--revision", revision, "--out"])
            .arg(folder.join(revision))
            .env("DPKG_DEB_COMPRESSOR_TYPE", "none")
            .env("HOME", &folder)
            .output()
            .unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    }
    folder
}

pub static DEBS: LazyLock<PathBuf> = LazyLock::new(|| build("debs"));

/// Boots a host that has the Debian packages in `/debs`.
fn fresh_host(name: &str) -> TestHost {
    TestHost::boot_bare(Image::Debian12, name, &DEBS, "/debs")
}

/// Boots a host that has the rpms in `/rpms`. It is Debian, so a stand-in package provides its shell and libraries.
fn fresh_rpm_host(image: Image) -> TestHost {
    static RPMS: LazyLock<PathBuf> = LazyLock::new(|| build("rpms"));
    let host = TestHost::boot_bare(image, "db1", &RPMS, "/rpms");
    let needs = host.sh("rpm -qp --requires /rpms/1/* | grep -v '^natron-\\|^rpmlib(' | sort -u | xargs");
    assert!(needs.contains("libc.so.6"), "{needs}");
    host.write("/root/make-rpm", include_str!("../../crates/testhost/scripts/make-rpm"));
    host.sh(&format!("sh -e /root/make-rpm system 1 'Provides: {needs}'; createrepo_c /srv/rpms"));
    host.write("/etc/yum.repos.d/system.repo", "[system]\nname=System\nbaseurl=file:///srv/rpms\ngpgcheck=0\n");
    host
}

/// Gives what dnf printed.
#[track_caller]
fn install_rpms(host: &TestHost, revision: u8, packages: &str) -> String {
    let files: Vec<_> = packages.split(' ').map(|name| format!("/rpms/{revision}/natron-{name}-*.rpm")).collect();
    host.sh(&format!("dnf install -y {} 2>&1", files.join(" ")))
}

fn daemon(host: &TestHost, name: &str) -> String {
    host.sh(&format!("systemctl show -P MainPID {name}"))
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
    assert_eq!(minion.sh("ls /usr/lib/natron"), "minion");
    assert_eq!(master.sh("ls /usr/lib/natron"), "agent\nminion\nnatron");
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

test_on!(dnf4: Debian12, dnf5: Dnf5 => [rpms_are_installed_upgraded_and_removed, rpms_leave_a_minion_without_a_master_off]);

fn rpms_are_installed_upgraded_and_removed(image: Image) {
    let host = fresh_rpm_host(image);
    host.write("/etc/salt/master", "interface: 127.0.0.1\nauto_accept: true\n");
    host.write("/etc/salt/minion", "master: 127.0.0.1\nid: db1\ngrains: {os_family: RedHat, osarch: x86_64}\n");
    install_rpms(&host, 1, "common master minion salt-names");
    let services = ["natron-master", "natron-minion"];
    assert_eq!(services.map(|name| service(&host, name)), ["enabled active"; 2]);
    host.wait_until("salt db1 test.ping");
    assert_eq!(host.sh("salt-call --out=txt grains.get id"), "local: db1");
    let kept = || host.sh("cat /etc/salt/master /etc/salt/minion /var/lib/natron/*/*.pem");
    let config_and_keys = kept();

    // A job upgrades the minion that runs it, and here its master too.
    let before = services.map(|name| daemon(&host, name));
    let names = ["common", "master", "minion", "salt-names"];
    let sources = names.map(|name| format!("natron-{name}: {}", host.sh(&format!("ls /rpms/2/natron-{name}-*"))));
    let arguments = format!("sources: [{}], skip_verify: true", sources.join(", "));
    host.write("/srv/salt/upgrade.sls", &format!("natron: {{pkg.installed: [{arguments}]}}"));
    let jid = host.sh("natron --async db1 state.apply upgrade | awk '{print $NF}'");
    host.wait_until(&format!("natron-run jobs.list_job {jid} --out=json | grep -E 'succeeded|failed'"));
    Run::parse(&host.sh(&format!("natron-run jobs.lookup_jid {jid} --out=json"))).expect("changed:");
    assert_eq!(host.sh("rpm -qa --queryformat '%{release} ' 'natron-*'"), "2 2 2 2");
    assert!(services.iter().all(|name| !before.contains(&daemon(&host, name))));
    assert_eq!(services.map(|name| service(&host, name)), ["enabled active"; 2]);
    host.wait_until("natron db1 test.ping");
    assert_eq!(kept(), config_and_keys);

    host.sh("dnf remove -y natron-common");
    host.wait_until("! pgrep '^natron-m'");
    assert_eq!(host.sh("find /etc/systemd /usr -name '*natron*' -o -name 'salt-*'"), "");
    assert_eq!(kept(), config_and_keys);
}

fn rpms_leave_a_minion_without_a_master_off(image: Image) {
    let host = fresh_rpm_host(image);
    // Only an included file names the master, so that a minion which started by mistake would stay on loopback.
    host.write("/etc/salt/minion", "include: elsewhere\n");
    host.write("/etc/salt/elsewhere", "master: 127.0.0.1\n");
    let said = install_rpms(&host, 1, "common minion");
    assert!(said.contains("names no master"), "{said}");
    install_rpms(&host, 2, "common minion");
    assert_eq!(service(&host, "natron-minion"), "disabled inactive");
    assert_eq!(host.sh("ls /usr/libexec/natron"), "minion");
}
