//! The static build of the minion, on a host whose users and host names are not in files.

use std::path::Path;
use std::process::Command;

use crate::host::{Image, TestHost};
use crate::states::Run;

#[test]
#[ignore = "needs root, the test host image and `packaging/build-agent dev`"]
fn the_static_minion_knows_the_users_groups_and_hosts_of_a_directory() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let agent = top.join(format!("target/agent/{}-unknown-linux-gnu/debug/natron-agent", std::env::consts::ARCH));
    let shared = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    std::fs::copy(agent, shared.path().join("natron-minion")).expect("run `packaging/build-agent dev`");
    std::fs::copy(env!("CARGO_BIN_EXE_natron"), shared.path().join("natron")).unwrap();
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "-o"]).arg(shared.path().join("libnss_directory.so.2"));
    assert!(compile.arg(top.join("tests/systemd/directory.c")).status().unwrap().success());

    // Its glibc is not the one that the agent was built with.
    let host = TestHost::boot_bare(Image::Debian13, "web1", shared.path(), "/mnt");
    host.sh("cp /mnt/libnss* /usr/lib; cd /usr/local/bin; cp /mnt/natron* .
        ln -s natron-minion natron-call; ln -s natron natron-master");
    host.write("/etc/nsswitch.conf", "passwd: files directory\ngroup: files directory\nhosts: files directory\n");
    assert!(host.sh("ldd /mnt/natron-minion 2>&1 || true").contains("statically linked"));
    host.write("/etc/salt/master", "interface: 127.0.0.1\nauto_accept: true\n");
    host.write("/etc/salt/minion", "id: web1\nmaster: 127.0.0.1\n");
    host.write(
        "/srv/salt/site.sls",
        "/srv/page: {file.managed: [source: 'http://boss.test:8000/hostname', skip_verify: true, user: ann,
    group: domain admins]}
'id >/tmp/id': {cmd.run: [runas: ann, creates: /tmp/id]}",
    );
    host.sh("systemd-run natron-master; systemd-run natron-minion
        systemd-run python3 -m http.server --bind 127.0.0.1 --directory /etc");
    host.wait_until("natron web1 test.ping && ss -Hltn | grep :8000");

    let apply = || Run::parse(&host.sh("natron --out=json web1 state.apply site"));
    apply().expect("changed:\nchanged:");
    assert_eq!(host.sh("stat -c %u:%g /srv/page; cat /srv/page"), "70001:70002\nweb1");
    assert_eq!(host.sh("cat /tmp/id"), "uid=70001(ann) gid=70001(ann) groups=70001(ann),70002(domain admins)");
    apply().expect_no_change();

    let call = |line: &str| host.sh(&format!("natron-call --local --out=newline_values_only {line}"));
    assert_eq!(call("file.get_user /srv/page"), "ann");
    assert_eq!(call("user.list_groups ann"), "ann\ndomain admins");
    assert_eq!(call("dnsutil.A boss.test"), "127.0.0.1");
    // A host without getent has only its files.
    host.sh("rm /usr/bin/getent");
    assert_eq!([call("file.user_to_uid daemon"), call("file.user_to_uid ann")], ["1", ""]);
}
