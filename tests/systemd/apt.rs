//! `pkg`, `pkgrepo` and `debconf` on apt. The conformance cases under `pkg/` cover the common paths.

use serde_json::json;

use crate::host::{Image, TestHost, test_on};

test_on!(debian12: Debian12, debian13: Debian13 => [
    a_signed_repository_is_added_used_and_removed,
    virtual_packages_holds_recommendations_and_upgrades,
    a_package_whose_script_fails_never_counts_as_installed,
    every_lock_is_waited_for,
    a_script_that_complains_of_a_lock_fails_without_a_long_wait,
    holds_outlast_waiting_and_failure,
    a_run_asks_dpkg_once_and_refreshes_once,
    aggregated_states_share_one_transaction_and_keep_their_own_verdicts,
    debconf_answers_are_set_and_passwords_not_shown,
]);

const USE_REPOSITORY: &str = "echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list.d/demo.list";

fn installed(host: &TestHost) -> String {
    host.sh(r"dpkg-query -W -f '${db:Status-Abbrev}${Package} ${Version}\n' | grep demo- || true")
}

fn a_signed_repository_is_added_used_and_removed(image: Image) {
    let host = TestHost::boot_image(image);
    host.sh("make-deb demo-app 1.0; cd /srv/debs
        gpg --batch --passphrase '' --quick-generate-key nobody@example.com ed25519
        gpg --armor --export >/srv/salt/key.asc
        apt-ftparchive release . | gpg --clearsign >/srv/InRelease; mv /srv/InRelease .
        echo 'deb file:/srv/stale stable main' >/etc/apt/sources.list.d/demo.list");
    let line = "deb [signed-by=/etc/apt/keyrings/demo.gpg] file:/srv/debs ./";
    let sls = format!(
        "demo: {{pkgrepo.managed: [name: '{line}', file: /etc/apt/sources.list.d/demo.list, clean_file: true,
        key_url: 'salt://key.asc', aptkey: false]}}
        demo-app: {{pkg.latest: []}}"
    );
    host.preview(&sls).expect("pending: Package repo\npending: The following packages would be installed/upgraded");
    host.sh("test ! -e /etc/apt/keyrings/demo.gpg");
    host.apply(&sls).expect("changed: Configured package repo\nchanged: The following packages were successfully");
    assert_eq!(host.sh("cat /etc/apt/sources.list.d/*"), line);
    assert_eq!(installed(&host), "ii demo-app 1.0");
    host.apply(&sls).expect_no_change();

    let absent = format!("demo: {{pkgrepo.absent: [name: '{line}']}}");
    host.apply(&absent).expect("changed: Removed repo");
    assert_eq!(host.sh("ls /etc/apt/sources.list.d"), "");

    let stanza = "demo: {pkgrepo.managed: [name: 'deb file:/srv/debs ./', file: /etc/apt/sources.list.d/demo.sources";
    host.apply(&format!("{stanza}]}}")).expect("failed: Failed to configure repo");
    host.apply(&absent).expect("changed:");
    let trusted = format!("{stanza}, key_url: 'salt://key.asc']}}");
    if image == Image::Debian13 {
        // Without `apt-key` there is no keyring for all repositories.
        let refused = host.apply(&trusted);
        assert!(refused.expect("failed:").state("demo")["comment"].as_str().unwrap().contains("missing 'signedby'"));
        return;
    }
    host.apply(&trusted).expect("changed:");
    assert_eq!(host.sh("cat /etc/apt/sources.list.d/*"), "Types: deb\nURIs: file:/srv/debs\nSuites: ./");
    host.apply(&trusted).expect_no_change();
}

fn virtual_packages_holds_recommendations_and_upgrades(image: Image) {
    let host = TestHost::boot_image(image);
    host.sh(&format!(
        "make-deb demo-mta 1.0 'Provides: demo-mail, demo-real'; make-deb demo-real 1.0 'Recommends: demo-extra'
        make-deb demo-extra 1.0; make-deb demo-held 1.0; make-deb demo-held 2.0; make-deb demo-old 1.0
        make-deb demo-old 2.0; dpkg -i /srv/debs/demo-old_1.0.deb; {USE_REPOSITORY}"
    ));
    let sls = "
        demo-mail: {pkg.installed: []}
        demo-real: {pkg.installed: [install_recommends: true]}
        demo-held: {pkg.installed: [version: '<2', hold: true]}
        all: {pkg.uptodate: []}";
    host.preview(sls).expect(&"pending:\n".repeat(4));
    host.apply(sls).expect("changed:\nchanged:\nchanged:\nchanged: Upgrade ran successfully");
    assert_eq!(
        installed(&host),
        "ii demo-extra 1.0\nhi demo-held 1.0\nii demo-mta 1.0\nii demo-old 2.0\nii demo-real 1.0"
    );
    host.apply(sls).expect_no_change();

    let moved = host.apply("demo-held: {pkg.installed: [version: '2.0', hold: true]}");
    assert_eq!(moved.state("demo-held")["changes"], json!({"demo-held": {"old": "1.0", "new": "2.0"}}));
    assert_eq!(host.call("pkg.list_holds"), json!(["demo-held"]));
    assert_eq!(host.call("pkg.owner /etc/demo-old.conf"), "demo-old");
}

fn a_package_whose_script_fails_never_counts_as_installed(image: Image) {
    let host = TestHost::boot_image(image);
    host.write("/srv/extra/demo-bad/DEBIAN/postinst", "#!/bin/sh\nexit 1\n");
    host.sh(&format!("chmod +x /srv/extra/*/DEBIAN/postinst; make-deb demo-bad 1.0; {USE_REPOSITORY}"));
    for _ in 0..2 {
        host.apply("demo-bad: {pkg.installed: []}").expect("failed: Problem encountered installing package(s)");
    }
    host.apply("demo-bad: {pkg.purged: []}").expect("changed: All targeted packages were purged.");
    assert_eq!(installed(&host), "");
    host.preview("demo-typo: {pkg.installed: []}").expect("pending with a warning:");
}

fn every_lock_is_waited_for(image: Image) {
    let host = TestHost::boot_image(image);
    host.write("/srv/extra/demo-asks/DEBIAN/postinst", "#!/bin/sh -e\n. /usr/share/debconf/confmodule\n");
    host.sh(&format!(
        "chmod +x /srv/extra/*/DEBIAN/postinst; make-deb demo-asks 1.0; make-deb demo-app 1.0; {USE_REPOSITORY}
        apt-get install -y debconf-utils"
    ));
    let answer = "demo: {debconf.set: [data: {demo/on: {type: boolean, value: true}}]}";
    for (method, path, sls) in [
        ("lockf", "/var/lib/apt/lists/lock", "demo-app: {pkg.installed: []}"),
        ("lockf", "/var/lib/dpkg/lock-frontend", "demo-app: {pkg.held: []}"),
        ("lockf", "/var/lib/dpkg/lock", "demo-app: {pkg.unheld: []}"),
        ("lockf", "/var/lib/dpkg/lock-frontend", "demo-app: {pkg.removed: []}"),
        ("lockf", "/var/cache/apt/archives/lock", "demo-app: {pkg.latest: []}"),
        ("lockf", "/var/lib/dpkg/lock", "demo-app: {pkg.purged: []}"),
        ("flock", "/var/cache/debconf/config.dat", "demo-asks: {pkg.installed: []}"),
        ("flock", "/var/cache/debconf/templates.dat", answer),
    ] {
        host.apply_behind_lock(method, path, sls, "").expect("changed:");
    }
    assert_eq!(installed(&host), "ii demo-asks 1.0");
}

fn a_script_that_complains_of_a_lock_fails_without_a_long_wait(image: Image) {
    let host = TestHost::boot_image(image);
    host.write("/srv/extra/demo-nested/DEBIAN/postinst", "#!/bin/sh\napt-get install -y cron\n");
    host.sh(&format!("chmod +x /srv/extra/*/DEBIAN/postinst; make-deb demo-nested 1.0; {USE_REPOSITORY}"));
    host.apply("demo-nested: {pkg.installed: []}").expect("failed: Problem encountered installing package(s)");
}

fn holds_outlast_waiting_and_failure(image: Image) {
    let host = TestHost::boot_image(image);
    host.sh(&format!(
        "make-deb demo-lib 1.0; make-deb demo-lib 2.0; make-deb demo-app 1.0; make-deb demo-app 2.0
        make-deb demo-app 3.0 'Depends: demo-lib (>= 2.0)'; make-deb demo-app 4.0 'Conflicts: demo-lib'
        dpkg -i /srv/debs/*_1.0.deb; apt-mark hold demo-app demo-lib; {USE_REPOSITORY}"
    ));
    let version = |version: &str| format!("demo-app: {{pkg.installed: [version: '{version}']}}");
    let is_held = "apt-mark showhold | grep -q demo-app";
    host.apply_behind_lock("lockf", "/var/cache/apt/archives/lock", &version("2.0"), is_held).expect("changed:");
    assert_eq!(installed(&host), "hi demo-app 2.0\nhi demo-lib 1.0");

    // These would have to change the other held package.
    host.apply(&version("3.0")).expect("failed:");
    host.apply(&version("4.0")).expect("failed:");
    assert_eq!(installed(&host), "hi demo-app 2.0\nhi demo-lib 1.0");

    // The hold comes back even if Natron is killed in the middle, and the package's script fails.
    host.write("/srv/extra/demo-app/DEBIAN/postinst", "#!/bin/sh\nkill -9 $(cat /run/natron.pid)\nexit 1\n");
    host.sh("chmod +x /srv/extra/*/DEBIAN/postinst; make-deb demo-app 5.0; apt-get update
        sh -c 'echo $$ >/run/natron.pid; exec natron-call --local pkg.install demo-app version=5.0' || true");
    host.wait_until("! pgrep -x apt-get");
    assert_eq!(installed(&host), "hF demo-app 5.0\nhi demo-lib 1.0");
    host.apply(&version("2.0")).expect("changed:");
    assert_eq!(installed(&host), "hi demo-app 2.0\nhi demo-lib 1.0");
}

fn a_run_asks_dpkg_once_and_refreshes_once(image: Image) {
    let host = TestHost::boot_image(image);
    host.sh(&format!("for name in a b c; do make-deb demo-$name 1.0; done; {USE_REPOSITORY}"));
    for tool in ["apt-get", "dpkg-query"] {
        let spy = format!("#!/bin/sh\necho {tool} \"$2\" >>/run/calls\nexec /usr/bin/{tool} \"$@\"\n");
        host.write(&format!("/usr/local/sbin/{tool}"), &spy);
    }
    host.sh("chmod +x /usr/local/sbin/*");
    let sls = "demo: {pkg.installed: [names: [demo-a, demo-b, demo-c]]}\ndemo-x: {pkg.removed: []}";
    host.apply(sls).expect("changed:\nchanged:\nchanged:\nkept:");
    assert_eq!(host.sh("grep -c update /run/calls; rm /run/calls"), "1");
    host.apply(sls).expect_no_change();
    assert_eq!(host.sh("cat /run/calls"), "dpkg-query --show");
}

fn aggregated_states_share_one_transaction_and_keep_their_own_verdicts(image: Image) {
    let host = TestHost::boot_image(image);
    host.sh(&format!("for name in a b c d e; do make-deb demo-$name 1.0; done; {USE_REPOSITORY}"));
    host.write("/etc/apt/apt.conf.d/spy", "DPkg::Pre-Invoke {\"echo >>/run/transactions\";};");
    host.sh("echo 'state_aggregate: [pkg]' >>/etc/salt/minion");
    let sls = "
        demo-a: {pkg.installed: []}
        broken: {test.fail_without_changes: []}
        more: {pkg.installed: [pkgs: [demo-b, demo-c]]}
        demo-missing: {pkg.installed: []}
        demo-d: {pkg.installed: [unless: 'true']}
        demo-e: {pkg.installed: [require: [broken]]}
        watcher: {test.succeed_with_changes: [onchanges: [more]]}";
    host.sh("apt-get update");
    assert_ne!(host.preview(sls).state("watcher")["changes"], json!({}));
    let run = host.apply(sls);
    run.expect("changed:\nfailed:\nkept:\nfailed:\nkept:\nfailed: One or more requisite\nchanged:");
    assert_eq!(run.state("demo-a")["changes"].as_object().unwrap().len(), 3);
    assert_eq!(installed(&host), "ii demo-a 1.0\nii demo-b 1.0\nii demo-c 1.0");
    assert_eq!(host.sh("wc -l </run/transactions"), "1");

    host.sh("sed -i /state_aggregate/d /etc/salt/minion");
    let removal = "
        demo-a: {pkg.purged: [aggregate: true]}
        demo-b: {pkg.purged: []}
        demo-c: {pkg.purged: [aggregate: true]}";
    host.apply(removal).expect("changed:\nchanged:\nkept:");
    assert_eq!((installed(&host), host.sh("wc -l </run/transactions")), (String::new(), "3".to_owned()));
}

fn debconf_answers_are_set_and_passwords_not_shown(image: Image) {
    let host = TestHost::boot_image(image);
    let sls = "
        debconf-utils: {pkg.installed: []}
        demo: {debconf.set: [data: {demo/on: {type: boolean, value: true}, demo/word: {type: password, value: a b}}]}";
    let preview = host.preview(sls);
    assert_eq!(
        preview.expect("pending:\npending:").state("demo")["changes"]["demo/word"],
        "New value: (password hidden)"
    );
    assert_eq!(host.apply(sls).state("demo")["changes"], json!({"demo/on": "true", "demo/word": "(password hidden)"}));
    assert_eq!(host.sh("echo get demo/word | debconf-communicate"), "0 a b");
    host.apply(sls).expect_no_change();
}

/// Only Debian 12 still has `apt-key`.
#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_key_comes_from_a_key_server_and_goes_with_its_repository() {
    let host = TestHost::boot_image(Image::Debian12);
    // A key server answers every look-up at this path.
    host.sh("make-deb demo-app 1.0; mkdir -p /srv/keys/pks; cd /srv/debs
        gpg --batch --passphrase '' --quick-generate-key nobody@example.com ed25519
        gpg --armor --export >/srv/keys/pks/lookup
        apt-ftparchive release . | gpg --clearsign >/srv/InRelease; mv /srv/InRelease .
        systemd-run python3 -m http.server --bind 127.0.0.1 --directory /srv/keys 11371");
    host.wait_until("ss -ltn | grep 11371");
    let id = host.sh("gpg --list-keys --with-colons | grep ^fpr | cut -d: -f10");
    let arguments = format!("name: 'deb file:/srv/debs ./', keyid: '{id}'");
    let sls = format!(
        "demo: {{pkgrepo.managed: [{arguments}, keyserver: 'hkp://127.0.0.1']}}\ndemo-app: {{pkg.installed: []}}"
    );
    host.apply(&sls).expect("changed:\nchanged:");
    host.apply(&format!("demo: {{pkgrepo.absent: [{arguments}]}}"))
        .expect("changed: Removed repo deb file:/srv/debs ./, and keyid");
    assert_eq!(host.sh(&format!("apt-key export {id}")), "");
    assert_eq!(host.sh("cat /etc/apt/sources.list"), "deb [trusted=yes] file:/var/local/mirror ./");
}
