//! The beacons that watch services and packages.

use serde_json::{Value, json};

use crate::fleet::{accept_key, start_daemons, with_units};
use crate::host::{Image, TestHost};

/// The data of the events so far whose tag starts with a beacon's name, once there are that many.
fn events(host: &TestHost, name: &str, count: usize) -> Vec<Value> {
    let select = format!("grep ^salt/beacon/db1/{name} /run/events");
    host.wait_until(&format!("test $({select} | wc -l) -ge {count}"));
    let read = |line: &str| {
        let mut data: Value = serde_json::from_str(line).unwrap();
        data.as_object_mut().unwrap().retain(|key, _| key != "id" && key != "_stamp");
        data
    };
    host.sh(&format!("{select} | cut -f2")).lines().map(read).collect()
}

#[test]
#[ignore = "needs root and the test host image; see .ci/build-test-host"]
fn services_and_packages_are_watched() {
    let host = with_units(Image::Debian12);
    start_daemons(&host);
    accept_key(&host);
    host.sh("systemd-run -p StandardOutput=file:/run/events $(command -v natron-run) state.event");
    host.wait_until("natron-run event.send mark; grep mark /run/events");

    host.write("/etc/systemd/system/demo.service", "[Service]\nExecStart=/bin/sleep infinity\n");
    host.sh("systemctl start demo; touch /run/demo.pid
        natron db1 beacons.add service '[interval: 0.2, disable_during_state_run: true, \
            services: {demo: {onchangeonly: true, uncleanshutdown: /run/demo.pid}}]'");
    let up = json!({"service_name": "demo", "demo": {"running": true}});
    let down = json!({"service_name": "demo", "demo": {"running": false, "uncleanshutdown": true}});
    assert_eq!(events(&host, "service/demo", 1), std::slice::from_ref(&up));
    host.sh("systemctl stop demo");
    events(&host, "service/demo", 2);
    // What a run does is not reported, however many looks follow.
    host.sh("natron db1 state.single service.running demo
        natron db1 beacons.add clock '[beacon_module: service, services: {demo: {}}, interval: 0.2]'");
    assert_eq!(events(&host, "clock/demo", 10)[9], up);
    host.sh("natron db1 beacons.delete clock; systemctl stop demo");
    assert_eq!(events(&host, "service/demo", 3), [up, down.clone(), down]);

    host.sh("make-deb demo-app 1.0; natron db1 beacons.add pkg '[pkgs: [demo-app, bash], interval: 0.5]'
        dpkg -i /srv/debs/demo-app_1.0.deb");
    events(&host, "pkg/", 1);
    host.sh("make-deb demo-app 2.0; echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list.d/demo.list
        natron db1 beacons.modify pkg '[pkgs: [demo-app], refresh: true, interval: 0.5]'");
    events(&host, "pkg/", 2);
    host.sh("dpkg -P demo-app");
    let event = |status, version: Option<&str>| json!({"pkg": "demo-app", "status": status, "version": version});
    let expected = [event("installed", Some("1.0")), event("upgrade", Some("2.0")), event("not-installed", None)];
    assert_eq!(events(&host, "pkg/", 3), expected);
}
