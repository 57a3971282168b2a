//! `pkg` and `pkgrepo` on dnf, with packages that are built on the spot.

use serde_json::json;

use crate::host::{Image, TestHost, test_on};

test_on!(debian12: Debian12, debian13: Debian13, dnf5: Dnf5 => [
    packages_are_installed_in_the_right_version_and_removed,
    a_held_package_changes_only_when_that_is_asked_for,
    another_family_fails_by_name,
]);

const REPOSITORY: &str = "demo: {pkgrepo.managed: [humanname: Demo, baseurl: 'file:///srv/rpms', gpgcheck: false]}";

fn red_hat(image: Image, packages: &str) -> TestHost {
    let host = TestHost::boot_image(image);
    host.write("/etc/salt/minion.d/grains.conf", "grains: {os_family: RedHat, osarch: x86_64}");
    host.sh(&format!("{packages}; createrepo_c /srv/rpms"));
    host
}

fn installed(host: &TestHost) -> String {
    host.sh(r"rpm -qa --queryformat '%{name}-%{version}\n' | sort | xargs")
}

fn packages_are_installed_in_the_right_version_and_removed(image: Image) {
    let host = red_hat(
        image,
        "for name in down wild behind; do make-rpm $name 1.9; make-rpm $name 1.10; make-rpm $name 2.0; done
        make-rpm mta 1.0 'Provides: mail'; make-rpm era 1.0 'Epoch: 2'; make-rpm loose 1.0
        cd /srv/rpms/noarch; mv loose-* /srv/salt/loose.rpm; rpm -i down-2.0* behind-1.9*",
    );
    let sls = format!(
        "{REPOSITORY}
        several: {{pkg.installed: [pkgs: [down: '1.9', wild: 1.*, era: 1.0-1, mail]]}}
        behind: {{pkg.latest: [fromrepo: demo]}}
        loose: {{pkg.installed: [sources: [loose: 'salt://loose.rpm']]}}"
    );
    let run = host.apply(&sls);
    run.expect("changed:\nchanged: 4 targeted packages were installed/updated.\nchanged:\nchanged:");
    assert_eq!(run.state("several")["changes"]["era"], json!({"old": "", "new": "2:1.0-1"}));
    assert_eq!(installed(&host), "behind-2.0 down-1.9 era-1.0 loose-1.0 mta-1.0 wild-1.10");
    assert_eq!(
        host.sh("cat /etc/yum.repos.d/demo.repo"),
        "[demo]\nbaseurl=file:///srv/rpms\ngpgcheck=0\nname=Demo\nenabled=1"
    );
    host.apply(&sls).expect_no_change();

    host.apply(
        "nowhere: {pkg.installed: []}
        gone: {pkg.removed: [pkgs: [era, loose, wild: '>=2']]}
        demo: {pkgrepo.absent: []}",
    )
    .expect("failed: Problem encountered installing\nchanged:\nchanged: Removed repo demo");
    assert_eq!(installed(&host), "behind-2.0 down-1.9 mta-1.0 wild-1.10");
    assert_eq!(host.sh("ls /etc/yum.repos.d"), "");
}

fn a_held_package_changes_only_when_that_is_asked_for(image: Image) {
    let host = red_hat(
        image,
        "for name in held free; do make-rpm $name 1.0; make-rpm $name 2.0; done; rpm -i /srv/rpms/*/*-1.0*",
    );
    host.apply(&format!("{REPOSITORY}\nheld: {{pkg.installed: [hold: true]}}\nall: {{pkg.uptodate: []}}")).expect(
        "changed:\nchanged: All specified packages are already installed. Package held is now being held.\nchanged:",
    );
    assert_eq!(installed(&host), "free-2.0 held-1.0");
    host.apply("refused: {pkg.latest: [name: held]}\nallowed: {pkg.latest: [name: held, update_holds: true]}")
        .expect("failed:\nchanged:");
    assert_eq!(installed(&host), "free-2.0 held-2.0");
    assert_eq!(host.call("pkg.list_holds"), json!(["held"]));
}

fn another_family_fails_by_name(image: Image) {
    let host = TestHost::boot_image(image);
    host.write("/etc/salt/minion.d/grains.conf", "grains: {os_family: Arch}");
    host.apply("vim: {pkg.installed: []}").expect("failed: Natron does not support packages on the os_family 'Arch'");
}
