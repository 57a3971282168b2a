//! The `service` states and functions.

use serde_json::json;

use crate::host::{Image, TestHost, test_on};

test_on!(debian12: Debian12, debian13: Debian13 => [
    services_are_started_enabled_stopped_and_masked,
    a_template_is_enabled_disabled_and_masked,
    instances_are_listed_and_follow_their_template,
    a_service_that_dies_after_its_start_has_failed,
    a_watched_change_restarts_or_reloads_with_the_new_unit_files,
    one_question_serves_many_services_until_a_state_acts,
    a_preview_knows_which_services_earlier_states_bring,
]);

const STAYS_UP: &str = "ExecStart=/bin/sleep infinity\nExecReload=/bin/touch /run/%N.reloaded";

fn add_unit(host: &TestHost, name: &str, service: &str) {
    let unit = format!("[Service]\n{service}\n[Install]\nWantedBy=multi-user.target\n");
    host.write(&format!("/etc/systemd/system/{name}.service"), &unit);
}

fn services_are_started_enabled_stopped_and_masked(image: Image) {
    let host = TestHost::boot_image(image);
    add_unit(&host, "app", STAYS_UP);
    add_unit(&host, "worker@", STAYS_UP);
    let up = "
        app: {service.running: [enable: true]}
        worker@1: {service.enabled: []}
        other: {service.masked: []}";
    host.preview(up).expect(
        "pending: Service app is set to start
        pending: Service worker@1 set to be enabled
        pending: Service other would be masked",
    );
    assert_eq!(host.sh("systemctl is-active app || systemctl is-enabled app || true"), "inactive\ndisabled");
    host.apply(up).expect(
        "changed: Service app has been enabled, and is running
        changed: Service worker@1 has been enabled, and is in the desired state
        changed: Service other was masked",
    );
    assert_eq!(
        host.sh("systemctl is-active app; systemctl is-enabled app worker@1 other"),
        "active\nenabled\nenabled\nmasked"
    );
    host.apply(up).expect_no_change();
    assert_eq!(host.call("service.status 'ap?'"), json!({"app": true}));
    assert_eq!(host.call("service.available nowhere"), false);

    let down = "
        app: {service.dead: [enable: false]}
        worker@1: {service.disabled: []}
        other: {service.unmasked: []}
        nowhere: {service.dead: []}";
    host.apply(down).expect(
        "changed: Service app has been disabled, and is dead
        changed: Service worker@1 has been disabled
        changed: Service other was unmasked
        kept: The named service nowhere is not available",
    );
    assert_eq!(
        host.sh("systemctl is-active app || systemctl is-enabled app worker@1 || true"),
        "inactive\ndisabled\ndisabled"
    );
    host.apply(down).expect_no_change();
}

fn one_question_serves_many_services_until_a_state_acts(image: Image) {
    let host = TestHost::boot_image(image);
    ["one", "two", "three"].iter().for_each(|name| add_unit(&host, name, STAYS_UP));
    host.sh("systemctl enable --now one two three");
    host.write("/usr/local/sbin/systemctl", "#!/bin/sh\necho \"$*\" >>/run/calls\nexec /usr/bin/systemctl \"$@\"\n");
    host.sh("chmod +x /usr/local/sbin/systemctl");
    let running = |name| format!("{name}: {{service.running: [enable: true]}}\n");

    host.apply(&["one", "two", "three"].map(running).concat()).expect_no_change();
    assert_eq!(host.sh("grep -w one /run/calls | grep -w two | grep -cw three"), "2");
    let meddling = "systemctl disable --now three: {cmd.run: []}\n".to_owned();
    host.apply(&[running("one"), running("nowhere"), running("two"), meddling, running("three")].concat()).expect(
        "kept:
         failed: The named service nowhere is not available
         kept:
         changed:
         changed: Service three has been enabled, and is running",
    );
}

fn a_template_is_enabled_disabled_and_masked(image: Image) {
    let host = TestHost::boot_image(image);
    let template = format!("[Service]\n{STAYS_UP}\n[Install]\nWantedBy=multi-user.target\n");
    host.write("/usr/lib/systemd/system/plain@.service", &template);
    host.write("/usr/lib/systemd/system/worker@.service", &format!("{template}DefaultInstance=main\n"));
    host.sh("systemctl enable --now worker@extra");
    let boot = || host.sh("systemctl is-enabled worker@main worker@extra | xargs");

    let enable = "worker@: {service.enabled: []}";
    host.preview(enable).expect("pending: Service worker@ set to be enabled");
    host.apply(enable).expect("changed: Service worker@ has been enabled");
    assert_eq!(boot(), "enabled enabled");
    host.apply("worker@.service: {service.enabled: []}\nautovt@: {service.enabled: []}").expect_no_change();
    host.apply(
        "plain@: {service.enabled: []}
        nowhere@: {service.enabled: []}
        run: {service.running: [name: worker@]}
        stop: {service.dead: [name: worker@]}",
    )
    .expect(
        "failed: Failed when setting service plain@ to start at boot
        failed: The named service nowhere@ is not available
        failed: worker@ is a template
        kept with a warning: The service worker@ is already dead",
    );

    let down = "worker@: {service.disabled: []}\nplain@: {service.masked: []}\nnowhere@: {service.disabled: []}";
    host.apply(down).expect("changed: Service worker@ has been disabled\nchanged: Service plain@ was masked\nkept:");
    assert_eq!(boot(), "disabled disabled");
    host.apply(down).expect_no_change();
    host.preview("plain@1: {service.running: []}").expect("pending with a warning:");
    for (call, answer) in [
        ("available worker@", true),
        ("missing nowhere@", true),
        ("status worker@", false),
        ("masked plain@", true),
        ("unmask plain@", true),
        ("enable worker@", true),
        ("enabled worker@", true),
        ("disable worker@", true),
        ("enabled worker@", false),
    ] {
        assert_eq!(host.call(&format!("service.{call}")), answer, "{call}");
    }
    for function in ["start", "stop", "restart", "reload", "show"] {
        let said = host.sh(&format!("! natron-call --local service.{function} worker@ 2>&1"));
        assert!(said.contains("instance"), "{said}");
    }
}

fn instances_are_listed_and_follow_their_template(image: Image) {
    let host = TestHost::boot_image(image);
    add_unit(&host, "worker@", STAYS_UP);
    host.sh("systemctl enable worker@later; systemctl start worker@a.b");
    let statuses = json!({"worker@": false, "worker@a.b": true, "worker@later": false});
    assert_eq!(host.call("service.status 'worker@*'"), statuses);
    for (function, instance) in
        [("get_all", "worker@later"), ("get_enabled", "worker@later"), ("get_running", "worker@a.b")]
    {
        assert!(host.call(&format!("service.{function}")).as_array().unwrap().contains(&json!(instance)), "{function}");
    }

    let sls = r#"
        tuning: {file.managed: [name: /etc/systemd/system/worker@.service.d/tuning.conf, makedirs: true,
        contents: "[Service]\nEnvironment=TUNED=yes"]}
        worker@a.b: {service.running: [watch: [file: tuning]]}"#;
    host.apply(sls).expect("changed:\nchanged: Service restarted");
    host.sh("grep -q TUNED=yes /proc/$(systemctl show -P MainPID worker@a.b)/environ");
}

fn a_service_that_dies_after_its_start_has_failed(image: Image) {
    let host = TestHost::boot_image(image);
    add_unit(&host, "quits", "ExecStart=/bin/sh -c 'sleep 0.1; exit 3'");
    add_unit(
        &host,
        "loops",
        "ExecStart=/bin/sh -c 'sleep 0.1; exit 3'\nRestart=always\nRestartSec=0\nStartLimitBurst=0",
    );
    add_unit(&host, "late", "ExecStart=/bin/sh -c 'sleep 1; exit 3'");
    add_unit(&host, "picky", "ExecStart=/bin/sh -c 'test ! -e /etc/picky && exec sleep infinity'");
    host.sh("systemctl start picky");
    host.apply(
        "quits: {service.running: [enable: true]}
        loops: {service.running: []}
        late: {service.running: [init_delay: 2]}
        /etc/picky: {file.managed: [contents: broken]}
        picky: {service.running: [watch: [file: /etc/picky]]}
        nowhere: {service.running: []}",
    )
    .expect(
        "failed: Service quits failed to start: it is failed (exit-code)
        failed: Service loops failed to start
        failed: Service late failed to start
        changed:
        failed: Failed to restart the service: it is failed (exit-code)
        failed: The named service nowhere is not available",
    );
    assert!(!host.attempt("natron-call --local service.start quits").status.success());
    host.apply("loops: {service.dead: []}").expect("changed: Service loops was killed");
}

fn a_watched_change_restarts_or_reloads_with_the_new_unit_files(image: Image) {
    let host = TestHost::boot_image(image);
    add_unit(&host, "app", STAYS_UP);
    add_unit(&host, "web", STAYS_UP);
    let web = host.sh("systemctl start app web; systemctl show -P MainPID web");
    let sls = r#"
        tuning: {file.managed: [name: /etc/systemd/system/app.service.d/tuning.conf, makedirs: true,
        contents: "[Service]\nEnvironment=TUNED=yes"]}
        app: {service.running: [enable: true, full_restart: true, watch: [file: tuning]]}
        web: {service.running: [reload: true, watch: [file: tuning]]}"#;
    host.preview(sls)
        .expect("pending:\npending: Service is set to be restarted\npending: Service is set to be reloaded");
    host.apply(sls).expect("changed:\nchanged: Service app has been enabled\nchanged: Service reloaded");
    host.sh("grep -q TUNED=yes /proc/$(systemctl show -P MainPID app)/environ; test -e /run/web.reloaded");
    assert_eq!(host.sh("systemctl show -P MainPID web"), web);
    host.apply(sls).expect_no_change();

    add_unit(&host, "web", "ExecStart=/bin/sleep 1d");
    host.preview(sls).expect_no_change();
    assert_eq!(host.sh("systemctl show -P NeedDaemonReload web"), "yes");
    host.apply(sls).expect_no_change();
    assert_eq!(host.sh("systemctl show -P NeedDaemonReload web"), "no");
}

fn a_preview_knows_which_services_earlier_states_bring(image: Image) {
    let host = TestHost::boot_image(image);
    let sls = r#"
        /etc/systemd/system/app.service: {file.managed: [contents: "[Service]\nExecStart=/bin/sleep 1d"]}
        app: {service.running: []}
        typo: {service.running: []}
        apache2: {pkg.installed: [], service.running: []}"#;
    host.preview(sls).expect(
        "pending:
        pending: Service app not present; if created in this state run, it would have been started
        pending with a warning: Service typo not present
        pending: The following packages would be installed/updated: apache2
        pending: Service apache2 not present",
    );
    let without_apache = sls.rsplit_once('\n').unwrap().0;
    host.apply(without_apache).expect("changed:\nchanged: Started service app\nfailed: The named service typo");
}
