//! Logins with the accounts of the master's machine.

use crate::fleet::{accept_key, start_daemons, with_units};
use crate::host::{Image, TestHost, test_on};

test_on!(debian12: Debian12, debian13: Debian13 => [
    only_sound_accounts_with_an_entry_log_in,
    a_master_that_is_not_root_needs_to_read_the_hashes,
    a_module_that_misbehaves_fails_one_login,
]);

const REFUSED: &str = "Could not authenticate";

/// Each account has the password `NAME-pässword`, and all but `stranger` are in the group `oncall`.
fn start(image: Image, settings: &str) -> TestHost {
    let host = with_units(image);
    host.sh("groupadd oncall; useradd --system salt; useradd stranger; echo stranger:stranger-pässword | chpasswd
        for name in ann locked expired stale open; do
            useradd --create-home --groups oncall $name; echo $name:$name-pässword | chpasswd
        done");
    let rules = "external_auth: {pam: {oncall%: [test.ping]}}";
    host.write("/etc/salt/master.d/pam.conf", &format!("interface: 127.0.0.1\n{rules}\n{settings}"));
    host.sh("chmod -R a+rX /etc/salt");
    start_daemons(&host);
    accept_key(&host);
    host
}

fn ping(name: &str) -> String {
    format!("natron -a pam --username {name} --password {name}-pässword db1 test.ping")
}

#[track_caller]
fn fails(host: &TestHost, command: &str, reason: &str) {
    let output = host.attempt(command);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains(reason), "{command}: {output:?}");
}

fn wait_for_log(host: &TestHost, text: &str) {
    host.wait_until(&format!("journalctl -u natron-master | grep -F \"{text}\""));
}

fn restart(host: &TestHost) {
    host.sh("systemctl restart natron-master");
    host.wait_until("natron db1 test.ping");
}

fn only_sound_accounts_with_an_entry_log_in(image: Image) {
    let host = start(image, "");
    host.sh("usermod --lock locked; chage --expiredate 1 expired; chage --lastday 0 stale; passwd --delete open");
    host.sh(&ping("ann"));
    host.sh("natron-run jobs.list_jobs | grep pam:ann");
    for name in ["locked", "expired", "stale", "open", "stranger", "nobody-at-all"] {
        fails(&host, &ping(name), REFUSED);
    }
    fails(&host, "natron -a pam --username open --password '' db1 test.ping", REFUSED);
    fails(&host, "natron -a pam --username ann --password wrong-pässword db1 test.ping", REFUSED);
    wait_for_log(&host, "PAM refuses the account");
    assert!(!host.sh("journalctl -a").contains("pässword"));

    let as_ann = |command: &str| format!("runuser -l ann -c '{command}'");
    fails(&host, &as_ann("natron db1 test.ping"), "`publisher_acl` has no entry");
    host.sh(&as_ann(&ping("ann").replace("-a pam", "-T -a pam")));
    restart(&host);
    host.sh(&as_ann("natron db1 test.ping"));
    fails(&host, &as_ann("natron db1 cmd.run id"), "pam:ann may not");
}

fn a_master_that_is_not_root_needs_to_read_the_hashes(image: Image) {
    let host = start(image, "user: salt");
    wait_for_log(&host, "cannot read /etc/shadow");
    fails(&host, &ping("ann"), REFUSED);
    host.sh("usermod --append --groups shadow salt; chage --expiredate 1 expired");
    restart(&host);
    host.sh(&ping("ann"));
    fails(&host, &ping("expired"), REFUSED);
}

fn a_module_that_misbehaves_fails_one_login(image: Image) {
    let host = start(image, "auth.pam.service: natron\nauth.pam.timeout: 8");
    let master = || host.sh("systemctl show -P MainPID natron-master");
    let before = master();
    host.write("/etc/pam.d/natron", "auth required pam_rootok.so\naccount required pam_permit.so\n");
    fails(&host, &ping("ann"), REFUSED);
    wait_for_log(&host, "asked for no password");

    host.write("/etc/pam.d/natron", "auth required pam_exec.so /bin/sh /etc/module\n@include login\n");
    for (script, logged) in [("kill -ABRT $PPID", "SIGABRT"), ("exec sleep 600", "no answer within 8s")] {
        host.write("/etc/module", script);
        fails(&host, &ping("ann"), "cannot check logins with pam");
        wait_for_log(&host, logged);
    }
    host.wait_until("! grep -qs 'check-logi[n]' /proc/[0-9]*/cmdline");

    host.write("/etc/module", "cat /proc/$PPID/cmdline /proc/$PPID/environ >/run/seen");
    host.sh(&ping("ann"));
    let seen = host.sh("cat /run/seen");
    assert!(seen.contains("--check-login") && !seen.contains("pässword"), "{seen}");
    assert_eq!(master(), before);
}
