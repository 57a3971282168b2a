//! Undo, drift, owed restarts, `confirm_within` and reboots, with real services, packages, accounts and firewalls.

use crate::fleet::{accept_key, start_daemons, with_units};
use crate::host::{Image, TestHost};
use crate::states::Run;

/// It does not start with a config that says `broken`.
const UNIT: &str = "[Service]
ExecStartPre=sh -c '! grep broken /etc/demo.conf && ! test -e /run/no-start'
ExecStart=sh -c 'cp /etc/demo.conf /run/demo.loaded; exec sleep infinity'
ExecReload=sh -c '! test -e /run/no-start && cp /etc/demo.conf /run/demo.loaded'
[Install]
WantedBy=multi-user.target
";

fn demo(text: &str, more: &str) -> String {
    format!(
        "/etc/demo.conf: {{file.managed: [contents: {text}]}}\ndemo: {{service.running: [watch: [file: /etc/demo.conf], {more}]}}\n"
    )
}

fn with_demo(image: Image) -> TestHost {
    let host = with_units(image);
    host.write("/etc/systemd/system/demo.service", UNIT);
    host
}

fn output(host: &TestHost, command: &str) -> String {
    host.sh(&format!("{command} 2>&1 || echo \"exit $?\""))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_reload_that_failed_or_was_cut_off_is_owed() {
    let host = with_demo(Image::Debian12);
    host.apply(&demo("one", "reload: true"));
    host.sh("touch /run/no-start");
    host.apply(&demo("two", "reload: true")).expect("changed:\nfailed:");
    host.apply(&demo("two", "reload: true")).expect("kept:\nfailed with a warning:");
    host.sh("rm /run/no-start");
    host.preview(&demo("two", "reload: true")).expect("kept:\npending with a warning:");
    host.apply(&demo("two", "reload: true")).expect("kept:\nchanged with a warning:");
    assert_eq!(host.sh("cat /run/demo.loaded"), "two");
    host.apply(&demo("two", "reload: true")).expect_no_change();

    let killer = "die: {cmd.run: [name: 'kill -9 $PPID', order: 2, require: [file: /etc/demo.conf], require_in: [service: demo]]}";
    host.write("/srv/salt/killed.sls", &(demo("three", "") + killer));
    assert!(!host.attempt("natron-call --local state.apply killed").status.success());
    assert_eq!(host.sh("cat /etc/demo.conf /run/demo.loaded"), "three\ntwo");
    host.apply(&demo("three", "")).expect("kept:\nchanged with a warning:");
    host.wait_until("grep three /run/demo.loaded");
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn services_packages_accounts_and_cron_are_watched_and_put_back() {
    let host = with_demo(Image::Debian12);
    host.sh("apt-get install -y cron; useradd -m -s /bin/sh old; echo '1 1 * * * by-hand' | crontab -u old -");
    host.apply(&demo("one", "enable: false"));
    let snapshot = || {
        host.sh("for file in passwd group shadow gshadow; do sort /etc/$file; done; crontab -l -u old; ls /home
            systemctl is-enabled demo || true; dpkg-query -W -f '${Package} ${db:Status-Status}\\n' | grep ' installed$'")
    };
    let before = snapshot();
    let more = "team: group.present
        ann: {user.present: [groups: [team], password: '$6$a$b', createhome: false]}
        old: {user.present: [shell: /bin/bash, groups: [team]]}
        backup: {cron.present: [user: old, minute: 5]}
        apache2: pkg.installed";
    let states = demo("two", "enable: true") + more;
    host.apply(&states).expect(&"changed:\n".repeat(7));
    assert_has(&output(&host, "natron-call --local state.drift"), &["No drift in"]);

    host.sh("systemctl stop demo; usermod -s /bin/dash old; echo | crontab -u old -");
    let drift = output(&host, "natron-call --local state.drift");
    assert_has(&drift, &["demo", "/bin/bash -> /bin/dash", "backup", "3 of", "exit 1"]);
    host.sh("echo '1 1 * * * by-hand' | crontab -u old -; natron-call --local state.repair; natron-call --local state.drift");

    let first = host.sh("ls /var/lib/natron/minion/undo | sed -n '2s/.*-//p'");
    let undone = output(&host, &format!("natron-call --local state.undo {first}"));
    assert_has(&undone, &["Failed:    0"]);
    assert_eq!(snapshot(), before, "{undone}");
    host.wait_until("grep one /run/demo.loaded");
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_config_that_breaks_its_service_is_taken_back() {
    let host = with_demo(Image::Debian12);
    host.apply(&demo("one", ""));
    host.write("/srv/salt/case.sls", &demo("broken", ""));
    assert_has(
        &output(&host, "natron-call --local state.apply case undo_on_failure=True"),
        &["was taken back,", "exit 1"],
    );
    assert_eq!(host.sh("cat /etc/demo.conf; systemctl is-active demo"), "one\nactive");
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_firewall_rule_that_cuts_the_minion_off_is_taken_back() {
    let host = with_units(Image::Servers);
    host.sh("apt-get install -y iptables");
    start_daemons(&host);
    accept_key(&host);
    let apply = |rule: &str| {
        let state = format!("rule: {{iptables.append: [chain: OUTPUT, proto: tcp, {rule}, jump: DROP]}}");
        host.write("/srv/salt/wall.sls", &state);
        output(&host, "natron db1 state.apply wall confirm_within=3")
    };
    assert!(!apply("dport: 23").contains("exit"));
    let before = host.sh("iptables -S");
    assert_has(&before, &["--dport 23"]);
    // With the second, the connection that stands goes on working.
    for rule in ["dport: 4506", "dport: 4506, match: conntrack, ctstate: NEW"] {
        assert_has(&apply(rule), &["the master could not be reached within 3s. The run was taken back,", "exit 1"]);
        assert_eq!(host.sh("iptables -S"), before);
    }
    assert_has(&output(&host, "natron-run fleet.status"), &["1 held"]);
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_reboot_is_reported_when_the_host_is_back_and_has_passed_its_check() {
    let mut host = with_units(Image::Debian12);
    host.sh("systemctl enable natron-master natron-minion");
    start_daemons(&host);
    accept_key(&host);
    host.write("/srv/salt/fresh.sls", "/run/old-boot: file.missing");
    host.write(
        "/srv/salt/kernel.sls",
        "/etc/kernel-id: {file.managed: [contents: new]}\nnow: {system.reboot: [onchanges: [file: /etc/kernel-id]]}",
    );
    for (call, answer) in
        [("system.reboot", "The host has rebooted"), ("state.apply kernel", "health check: /run/old-boot")]
    {
        host.attempt(&format!("touch /run/old-boot; natron --async -b 1 --health-check fresh db1 {call}"));
        host.complete_reboot();
        let function = call.split(' ').next().unwrap();
        host.wait_until("natron db1 test.ping");
        let jid = host.sh(&format!("natron-run jobs.list_jobs search_function={function} | sed -n '1s/://p'"));
        host.wait_until(&format!("! natron-run jobs.active | grep {jid}"));
        assert_has(&host.sh(&format!("natron-run jobs.lookup_jid {jid}")), &[answer]);
    }
    Run::parse(&host.sh("natron --out=json db1 state.apply kernel")).expect_no_change();
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn an_undo_owes_a_reload_that_fails_and_starts_a_service_that_kept_crashing() {
    let host = with_demo(Image::Debian12);
    ["one", "two"].iter().for_each(|text| drop(host.apply(&demo(text, "reload: true"))));
    host.sh("touch /run/no-start; ! natron-call --local state.undo; rm /run/no-start; natron-call --local state.undo");
    assert_eq!(host.sh("cat /etc/demo.conf /run/demo.loaded"), "one\none");
    host.apply(&demo("one", "reload: true")).expect_no_change();

    host.write("/etc/systemd/system/demo.service.d/again.conf", "[Service]\nRestart=always\n");
    host.sh("systemctl daemon-reload");
    host.apply(&demo("broken", ""));
    host.wait_until("systemctl is-failed demo");
    host.sh("natron-call --local state.undo; systemctl is-active demo; natron-call --local state.owner demo");

    let dies = "stop: {cmd.run: [name: systemctl stop demo, require: [service: demo]]}";
    host.apply(&(demo("one", "") + dies));
    assert_has(&output(&host, "natron-call --local state.drift"), &["running: True -> False"]);
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn an_undo_removes_a_mount_point_and_never_what_is_mounted() {
    let host = TestHost::boot();
    host.apply("/mnt/new: {mount.mounted: [device: tmpfs, fstype: tmpfs, mkmnt: true, persist: false]}")
        .expect("changed:");
    host.sh("natron-call --local state.undo; test ! -e /mnt/new");
    host.apply("/mnt/data: file.directory");
    host.sh("mkdir /srv/store /mnt/data/in; touch /srv/store/precious; mount --bind /srv/store /mnt/data/in");
    assert_has(&output(&host, "natron-call --local state.undo force=True"), &["something is mounted in it", "exit 1"]);
    host.sh("test -e /srv/store/precious; useradd -m -u 1600 ann");

    host.apply("ann: {user.present: [uid: 1700, allow_uid_change: true, home: /home/other]}").expect("changed:");
    host.attempt("natron-call --local state.undo");
    assert_eq!(host.sh("id -u ann; stat -c %u /home/ann/.profile"), "1600\n1600");
}
