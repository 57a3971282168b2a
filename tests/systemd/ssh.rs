//! `natron-ssh` against a real sshd and a real sudo, on a host that has neither Natron nor Python.

use std::path::Path;

use crate::host::{Image, TestHost};
use crate::states::Run;

const PASSWORD: &str = "it's a $ecret 9";

/// The operator's machine at 10.9.0.1, and web9 at 10.9.0.2.
struct Pair {
    operator: TestHost,
    target: TestHost,
}

impl Pair {
    /// root and the users ann and bob can log in with the operator's key. ann needs her password for sudo, and bob none.
    fn boot() -> Pair {
        let operator = TestHost::boot_image(Image::Servers);
        let target = TestHost::boot_bare(Image::Servers, "web9", Path::new(env!("CARGO_MANIFEST_DIR")), "/mnt");
        TestHost::connect([(&operator, "10.9.0.1"), (&target, "10.9.0.2")]);
        operator.write("/etc/salt/master", "interface: 10.9.0.1\nssh_minion_opts: {master: 10.9.0.1}\n");
        let key = operator.sh("ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519; cat ~/.ssh/id_ed25519.pub");
        target.write("/etc/ssh/keys", &key);
        target.write("/etc/ssh/sshd_config.d/test.conf", "AuthorizedKeysFile /etc/ssh/keys\nBanner /etc/issue\n");
        target.write("/etc/sudoers.d/test", "ann ALL=(ALL) ALL\nbob ALL=(ALL) NOPASSWD: ALL\n");
        target.write("/root/passwords", &format!("ann:{PASSWORD}\n"));
        target.sh("rm /usr/bin/python3*; useradd -ms /bin/bash ann; useradd -m bob; chpasswd </root/passwords
            systemctl start ssh");
        let pair = Pair { operator, target };
        pair.entry("");
        pair
    }

    fn trust_host_key(&self) {
        let key = self.target.sh("cat /etc/ssh/ssh_host_ed25519_key.pub");
        self.operator.write("/root/.ssh/known_hosts", &format!("10.9.0.2 {key}\n"));
    }

    /// Gives web9 these further keys in the roster.
    fn entry(&self, keys: &str) {
        self.operator.write("/etc/salt/roster", &format!("web9: {{host: 10.9.0.2, {keys}}}\n"));
    }

    #[track_caller]
    fn user(&self) -> String {
        self.operator.sh("natron-ssh --out=newline_values_only web9 cmd.run 'id -un'")
    }

    /// All that a command which must fail has said.
    #[track_caller]
    fn fails(&self, arguments: &str, reason: &str) -> String {
        let output = self.operator.attempt(&format!("natron-ssh {arguments} 2>&1"));
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.code() == Some(1) && text.contains(reason), "{}\n{text}", output.status);
        text
    }

    #[track_caller]
    fn enrol(&self, arguments: &str) -> Run {
        Run::parse(&self.operator.sh(&format!("natron-ssh --out=json web9 minion.enrol {arguments}")))
    }
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn hosts_are_checked_and_logged_in_to_with_keys_passwords_and_sudo() {
    let pair = Pair::boot();
    let Pair { operator, target } = &pair;
    let password = format!("passwd: \"{PASSWORD}\"");
    for keys in ["", &format!("user: ann, {password}")] {
        pair.entry(keys);
        pair.fails("web9 test.ping", "Host key verification failed");
    }
    operator.sh("natron-ssh --no-host-keys web9 -r true; test ! -s ~/.ssh/known_hosts");
    operator.sh("echo 10.9.0.2 $(cat ~/.ssh/id_ed25519.pub) >~/.ssh/known_hosts");
    pair.fails("-i web9 test.ping", "Host key verification failed");
    operator.sh("rm ~/.ssh/known_hosts; natron-ssh -i web9 -r true; test -s ~/.ssh/known_hosts");
    pair.trust_host_key();

    target.sh("echo 'printf \"no newline\"; echo noise >&2; set -x' >/home/ann/.bashrc");
    pair.entry("user: bob, sudo: true");
    assert_eq!(pair.user(), "root");
    let uploaded = || target.sh("stat -c '%i %a %U' /var/lib/natron/agent-0/agent-*");
    let first = uploaded();
    pair.entry("user: ann, sudo: true");
    pair.fails("web9 test.ping", "a password is required");
    pair.entry("user: ann, sudo: true, passwd: wrong-password");
    assert!(!pair.fails("web9 test.ping", "sudo did not take the password").contains("wrong-password"));
    pair.entry(&format!("user: ann, sudo: true, {password}"));
    assert_eq!(pair.user(), "root");
    assert!(first.ends_with("700 root") && first == uploaded(), "{first}");

    operator.sh("mv ~/.ssh/id_ed25519 /root/locked; ssh-keygen -q -p -N 'open sesame' -f /root/locked");
    assert_eq!(pair.user(), "root");
    operator.sh("natron-ssh -l trace web9 cmd.run 'ps axeww' >/root/said 2>&1; ! grep 'ecret 9' /root/said");
    target.sh("! journalctl | grep 'ecret 9'");
    pair.entry("user: ann, passwd: wrong-password");
    pair.fails("web9 test.ping", "Permission denied");
    pair.entry("user: bob, sudo: true, sudo_user: ann, priv: /root/locked, priv_passwd: open sesame");
    assert_eq!(pair.user(), "ann");

    target.sh("rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh");
    pair.fails("web9 test.ping", "Host key for 10.9.0.2 has changed");
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn the_agent_avoids_folders_that_are_noexec_or_another_users() {
    let pair = Pair::boot();
    let target = &pair.target;
    pair.trust_host_key();
    pair.entry("user: bob");
    target.sh("mount -t tmpfs -o noexec none /tmp; mount -t tmpfs -o noexec,uid=bob,mode=755 none /home/bob");
    let folder = format!("/var/tmp/natron-agent-{}", target.sh("id -u bob"));
    for planted in [format!("mkdir -m 777 {folder}"), format!("ln -s /home/bob {folder}")] {
        target.sh(&format!("runuser -u ann -- {planted}"));
        assert!(pair.fails("web9 test.ping", "not private to this user").contains("noexec"));
        target.sh(&format!("rm -r {folder}"));
    }
    assert_eq!(pair.user(), "bob");
    assert_eq!(target.sh(&format!("stat -c '%a %U' {folder}")), "700 bob");
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_run_whose_connection_is_lost_fails_and_can_be_undone() {
    let pair = Pair::boot();
    pair.trust_host_key();
    pair.entry("user: bob, sudo: true");
    // The second state ends the sshd of its own session.
    pair.operator.write(
        "/srv/salt/cut.sls",
        "/etc/before: {file.managed: [contents: a]}
cut: {cmd.run: [name: 'sleep 1; kill $(pgrep -u bob sshd)']}
/etc/after: {file.managed: [contents: b]}",
    );
    let said = pair.fails("web9 state.apply cut", "[Interrupted] The connection was lost");
    assert!(said.contains("It was last at 2/3 cmd.run cut"), "{said}");
    pair.operator.wait_until("natron-ssh web9 test.ping 2>&1 | grep 'has ended: succeeded. Of 3 states, 3 changed'");
    pair.target.sh("test -e /etc/after");
    pair.operator.attempt("natron-ssh web9 state.undo");
    pair.target.sh("test ! -e /etc/before -a ! -e /etc/after");
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_host_is_enrolled_with_or_without_a_running_master() {
    let pair = Pair::boot();
    let Pair { operator, target } = &pair;
    pair.trust_host_key();
    operator.write("/etc/salt/master", "user: nobody\n");
    operator.write("/etc/systemd/system/natron-master.service", include_str!("../../master/natron-master.service"));
    pair.entry("user: bob, minion_opts: {master: 10.9.0.1}");
    pair.fails("web9 minion.enrol", "needs root on the host");

    pair.entry("user: bob, sudo: true, grains: {role: web}");
    pair.enrol("test=True").expect(&"pending\n".repeat(6));
    target.sh("test ! -e /etc/salt -a ! -e /var/lib/natron/minion");
    operator.sh("! natron-key -L | grep web9");
    pair.enrol("").expect(&format!("{}kept: The master has accepted", "changed\n".repeat(5)));
    operator.sh("systemctl start natron-master");
    operator.wait_until("natron -G role:web test.ping");
    let masters_key = operator.sh("natron-key -f master.pub | grep -oE '[0-9a-f:]{95}'");
    target.sh(&format!("grep '{masters_key}' /etc/salt/natron-minion; systemctl is-enabled natron-minion"));
    pair.enrol("").expect_no_change();
    pair.fails("web9 minion.enrol master=127.0.0.1", "cannot reach the master at 127.0.0.1");

    // A host that was set up anew does not take over the id unasked.
    target.sh("systemctl stop natron-minion; rm -r /var/lib/natron/minion");
    pair.fails("web9 minion.enrol", "natron-key -d web9");
    operator.sh("natron-key -y -d web9");
    pair.enrol("");
    operator.wait_until("natron web9 test.ping");
}
