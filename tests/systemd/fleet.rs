//! A master and a minion that run as services, from the units that Natron ships.

use serde_json::{Value, json};

use crate::host::{Image, TestHost};
use crate::states::Run;

const WEBSERVER: &str = r#"{% set pkg = "apache2" if grains["os_family"] == "Debian" else "httpd" %}

web_server:
  pkg.installed:
    - name: {{ pkg }}
  service.running:
    - name: {{ pkg }}
    - enable: true
    - require:
      - pkg: web_server
"#;

/// Gives a host that has the daemons' units.
pub fn with_units(image: Image) -> TestHost {
    let host = TestHost::boot_image(image);
    host.write("/etc/systemd/system/natron-master.service", include_str!("../../master/natron-master.service"));
    host.write("/etc/systemd/system/natron-minion.service", include_str!("../../minion/natron-minion.service"));
    host
}

/// Leaves the minion waiting for its key to be accepted.
pub fn start_daemons(host: &TestHost) {
    host.sh("systemctl start natron-master natron-minion");
    host.wait_until("natron-key -l unaccepted | grep db1");
}

pub fn accept_key(host: &TestHost) {
    host.sh("natron-key -y -a db1");
    host.wait_until("natron db1 test.ping");
}

#[test]
#[ignore = "needs root and the test host image; see .ci/build-test-host"]
fn a_web_server_is_installed_and_started_through_the_master() {
    let host = with_units(Image::Debian12);
    start_daemons(&host);
    host.write("/srv/salt/webserver.sls", WEBSERVER);
    host.write("/srv/salt/top.sls", "base:\n  'os_family:Debian':\n    - match: grain\n    - webserver\n");
    let ask = |call: &str| serde_json::from_str::<Value>(&host.sh(&format!("natron --out=json {call}"))).unwrap();
    assert!(!host.attempt("natron db1 test.ping").status.success());
    accept_key(&host);

    assert_eq!(host.sh("natron -G 'os_family:Debian' test.ping"), "db1:\n    True");
    assert_eq!(
        ask("db1 grains.item os os_family osrelease cpuarch"),
        json!({"db1": {"os": "Debian", "os_family": "Debian", "osrelease": "12", "cpuarch": host.sh("uname -m")}})
    );
    let low = ask("db1 state.show_lowstate");
    let chunks =
        low["db1"].as_array().unwrap().iter().map(|chunk| json!([chunk["state"], chunk["fun"], chunk["name"]]));
    assert_eq!(Value::from_iter(chunks), json!([["pkg", "installed", "apache2"], ["service", "running", "apache2"]]));

    let first = host.sh("natron db1 state.apply webserver");
    for line in
        ["Comment: The following packages were installed/updated: apache2", "Succeeded: 2 (changed=", "Failed:    0"]
    {
        assert!(first.contains(line), "{first}");
    }
    Run::parse(&host.sh("natron --out=json db1 state.apply webserver"))
        .expect("kept: All specified packages are already installed\nkept: The service apache2 is already running");
    assert_eq!(host.sh("natron db1 cmd.run 'systemctl is-active apache2'"), "db1:\n    active");
}

#[test]
#[ignore = "needs root and the test host image; see .ci/build-test-host"]
fn a_state_run_outlives_a_restart_and_an_upgrade_of_the_minion() {
    let host = with_units(Image::Debian12);
    start_daemons(&host);
    accept_key(&host);
    let postinst = "#!/bin/sh -e\nsystemctl restart natron-minion\ncat /proc/self/cgroup >/run/installed-in\n";
    host.write("/srv/extra/demo-minion/DEBIAN/postinst", postinst);
    host.sh("chmod +x /srv/extra/*/DEBIAN/postinst; make-deb demo-minion 2.0");
    host.write(
        "/srv/salt/upgrade.sls",
        "demo-minion: {pkg.installed: [sources: [demo-minion: /srv/debs/demo-minion_2.0.deb]]}
natron-minion: {service.running: [watch: [pkg: demo-minion]]}
/run/finished: {file.managed: [contents: done]}",
    );
    let daemon = || host.sh("systemctl show -P MainPID natron-minion");
    let before = daemon();
    Run::parse(&host.sh("natron --out=json db1 state.apply upgrade"))
        .expect("changed:\nchanged: Service restarted\nchanged:");
    assert_ne!(daemon(), before);
    host.sh("grep -q '[.]scope$' /run/installed-in");
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn the_daemons_keep_trying_until_they_can_start() {
    let host = with_units(Image::Debian13);
    host.sh("apt-get install -y postgresql
        runuser -u postgres -- psql -c \"create user natron password 'secret'\" -c 'create database natron owner natron'
        systemctl stop postgresql 'postgresql@*'");
    host.write("/etc/salt/master.d/database.conf", "database: postgres://natron:secret@127.0.0.1/natron\n");
    host.write("/etc/salt/minion.d/broken.conf", "[");
    host.sh("systemctl start natron-master natron-minion");
    // By default systemd gives up after five starts.
    for unit in ["natron-master", "natron-minion"] {
        host.wait_until(&format!("test $(systemctl show -P NRestarts {unit}) -gt 7"));
    }

    host.sh("systemctl start postgresql; rm /etc/salt/minion.d/broken.conf");
    host.wait_until("natron-key -l unaccepted | grep db1");
    accept_key(&host);
}

#[test]
#[ignore = "needs root and the test host image; see .ci/build-test-host"]
fn a_minion_beside_its_master_lists_keys_and_schedules_a_reboot() {
    let host = with_units(Image::Debian12);
    let listed = || serde_json::from_str::<Value>(&host.sh("natron-call --local --out=json minion.list")).unwrap();
    assert_eq!(listed()["local"]["minions"], json!([]));
    start_daemons(&host);
    assert_eq!(listed()["local"]["minions_pre"], json!(["db1"]));
    accept_key(&host);
    assert_eq!(listed()["local"]["minions"], json!(["db1"]));

    host.sh("natron db1 system.reboot 60; grep -x MODE=reboot /run/systemd/shutdown/scheduled");
}

#[test]
#[ignore = "needs root and the test host image; see .ci/build-test-host"]
fn a_host_is_stopped_and_restarted() {
    for function in ["reboot", "shutdown", "poweroff", "halt"] {
        let host = TestHost::boot();
        // The shell may end with the host, so its status says nothing.
        host.attempt(&format!("natron-call --local system.{function}"));
        assert_eq!(host.wait_for_end(), function == "reboot", "{function}");
    }
}
