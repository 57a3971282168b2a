//! Salt's own states, through `salt_python`, on a real server.

use std::path::Path;

use crate::host::{Image, TestHost};

const SITE: &str = "
    rabbitmq-server: {pkg.installed: [], service.running: []}
    shop: rabbitmq_vhost.present
    clerk: {rabbitmq_user.present: [password: tr0ub4dor-and-3, tags: [management], perms: [shop: ['.*', '.*', '']]]}
";

/// A host that sees Natron's programs, and the Salt that `.ci/run` installs, both in the build folder.
fn boot() -> TestHost {
    let target = Path::new(env!("CARGO_MANIFEST_DIR")).join("target");
    let programs = Path::new(env!("CARGO_BIN_EXE_natron")).parent().unwrap().strip_prefix(&target).unwrap();
    let host = TestHost::boot_bare(Image::Servers, "db1", &target, "/opt/target");
    host.sh(&format!("ln -s /opt/target/{}/natron-call /usr/local/bin/", programs.display()));
    host.write("/etc/salt/minion", "id: db1\nmaster: 127.0.0.1\nsalt_python: /opt/target/salt/bin/python\n");
    host
}

#[test]
#[ignore = "needs root, the test host images, and Salt in target/salt"]
fn rabbitmq_is_installed_and_gets_a_user_in_one_run() {
    let host = boot();
    host.apply("early: rabbitmq_vhost.present").expect("failed: State 'rabbitmq_vhost.present' was not found");
    let run = host.apply(SITE);
    run.expect("changed:\nkept:\nchanged:\nchanged:");
    assert!(!run.state("clerk").to_string().contains("tr0ub4dor"));
    host.sh("rabbitmqctl authenticate_user clerk tr0ub4dor-and-3");
    assert_eq!(host.call("rabbitmq.list_users")["clerk"], serde_json::json!(["management"]));
    host.apply(SITE).expect_no_change();

    let gone = "clerk: rabbitmq_user.absent";
    host.preview(gone).expect("pending:");
    assert!(host.sh("rabbitmqctl list_users").contains("clerk"));
    host.apply(gone).expect("changed:");
    assert!(!host.sh("rabbitmqctl list_users").contains("clerk"));
    host.sh("test ! -e /var/cache/salt; test ! -e /etc/salt/pki; test ! -e /run/salt; test ! -e /var/log/salt");
}
