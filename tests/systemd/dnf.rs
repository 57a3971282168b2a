//! `pkg` and `pkgrepo` on dnf, with packages that are built on the spot.

use serde_json::json;

use crate::host::{Image, TestHost, test_on};

test_on!(debian12: Debian12, debian13: Debian13, dnf5: Dnf5 => [
    packages_are_installed_in_the_right_version_and_removed,
    a_held_package_changes_only_when_that_is_asked_for,
    the_repository_of_the_best_priority_wins,
    excludes_count_unless_they_are_disabled,
    upgrades_follow_obsoletes,
    an_obsoleted_package_is_represented_by_its_successor,
    variants_of_the_architecture_go_by_the_bare_name,
    every_lock_is_waited_for,
    repository_files_are_read_as_dnf_reads_them,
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
    assert_eq!(host.call("pkg.install loose"), json!({}));
    assert_eq!(host.call("pkg.owner /etc/era.conf /etc/nowhere"), json!({"/etc/era.conf": "era", "/etc/nowhere": ""}));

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

    // The hold comes back after a failure, even while a repository is down.
    host.write("/etc/yum.repos.d/down.repo", "[down]\nname=down\nbaseurl=file:///nowhere\nskip_if_unavailable=0\n");
    let version =
        |version| format!("held: {{pkg.installed: [version: '{version}', update_holds: true, fromrepo: demo]}}");
    host.apply(&version("3.0")).expect("failed:");
    assert_eq!(host.call("pkg.list_holds"), json!(["held"]));
    host.apply(&version("1.0")).expect("changed:");
    assert_eq!(host.call("pkg.list_holds"), json!(["held"]));
    assert_eq!(installed(&host), "free-2.0 held-1.0");
}

/// Defines a repository for the packages in `/srv/ID`.
fn define(host: &TestHost, id: &str, settings: &str) {
    host.sh(&format!("createrepo_c /srv/{id}"));
    let definition = format!("[{id}]\nname={id}\nbaseurl=file:///srv/{id}\ngpgcheck=0\n{settings}\n");
    host.write(&format!("/etc/yum.repos.d/{id}.repo"), &definition);
}

fn the_repository_of_the_best_priority_wins(image: Image) {
    let host = red_hat(
        image,
        "for name in fresh behind current ranged exact; do
            RPMS=/srv/vetted make-rpm $name 1.1; make-rpm $name 1.2
        done
        RPMS=/srv/vetted make-rpm ranged 2.0; make-rpm behind 1.0; make-rpm cheap 1.0; RPMS=/srv/costly make-rpm cheap 2.0
        rpm -i /srv/rpms/*/behind-1.0* /srv/vetted/*/current-*",
    );
    define(&host, "rpms", "");
    define(&host, "vetted", "priority = 10");
    // Cost only decides between copies of the same package.
    define(&host, "costly", "cost = 2000");

    let newest = host.call("pkg.latest_version fresh behind current cheap");
    assert_eq!(newest, json!({"fresh": "1.1-1", "behind": "1.1-1", "current": "", "cheap": "2.0-1"}));
    assert_eq!(host.call("pkg.list_upgrades refresh=False"), json!({"behind": "1.1-1"}));
    assert_eq!(host.call("pkg.latest_version current refresh=False setopt='rp*.priority=5'"), "1.2-1");
    assert_eq!(host.call("pkg.latest_version current refresh=False fromrepo=rpms"), "1.2-1");
    define(&host, "vetted", "priority = 10\nenabled = 0");
    assert_eq!(host.call("pkg.latest_version fresh refresh=False enablerepo=vetted"), "1.1-1");
    define(&host, "vetted", "priority = 10");

    let sls = "
        newest: {pkg.latest: [pkgs: [fresh, behind, current, cheap], refresh: false]}
        chosen: {pkg.installed: [pkgs: [ranged: 1.*, exact: '1.2'], refresh: false]}
        all: {pkg.uptodate: [pkgs: [fresh, behind, current, exact]]}";
    host.apply(sls).expect("changed:\nchanged:\nkept: System is already up-to-date");
    assert_eq!(installed(&host), "behind-1.1 cheap-2.0 current-1.1 exact-1.2 fresh-1.1 ranged-1.1");
    host.apply(sls).expect_no_change();

    // dnf itself has nothing more to upgrade than Natron expects.
    host.sh("dnf -y upgrade --exclude ranged");
    assert_eq!(installed(&host), "behind-1.1 cheap-2.0 current-1.1 exact-1.2 fresh-1.1 ranged-1.1");
}

fn excludes_count_unless_they_are_disabled(image: Image) {
    let host = red_hat(
        image,
        "for name in bymain byrepo held; do make-rpm $name 1.0; make-rpm $name 2.0; done; rpm -i /srv/rpms/*/*-1.0*",
    );
    define(&host, "rpms", "exclude=byrepo");
    host.call("pkg.hold held");
    host.write("/etc/dnf/dnf.conf", "[main]\nexcludepkgs=bymain\n");
    host.apply("both: {pkg.latest: [pkgs: [bymain, byrepo]]}\nall: {pkg.uptodate: []}").expect_no_change();
    let upgrades = |scope: &str| host.call(&format!("pkg.list_upgrades refresh=False disableexcludes={scope}"));
    assert_eq!(upgrades("main"), json!({"bymain": "2.0-1"}));
    assert_eq!(upgrades("rpms"), json!({"byrepo": "2.0-1"}));
    host.apply("byrepo: {pkg.latest: [disableexcludes: all]}\nall: {pkg.uptodate: [disableexcludes: all]}")
        .expect("changed:\nchanged:");
    assert_eq!(installed(&host), "bymain-2.0 byrepo-2.0 held-1.0");
}

fn upgrades_follow_obsoletes(image: Image) {
    let long = "a-name-so-long-that-dnf-cannot-fit-its-row-into-the-width-of-any-usual-terminal-at-all";
    let host = red_hat(
        image,
        &format!(
            "for name in old gone named split held; do make-rpm $name 1.0; done; rpm -i /srv/rpms/*/*
            make-rpm old 2.0; make-rpm new 3.0 'Obsoletes: old < 3'; make-rpm {long} 1.0 'Obsoletes: gone < 2'
            make-rpm renamed 2.0 'Obsoletes: named < 2'; make-rpm usurper 2.0 'Obsoletes: held < 2'
            make-rpm split 2.0; make-rpm part 2.0 'Obsoletes: split < 2'"
        ),
    );
    define(&host, "rpms", "");
    // A preview must change nothing even so.
    host.write("/etc/dnf/dnf.conf", "[main]\nassumeyes=True\n");
    host.call("pkg.hold held");
    let one = host.apply("one: {pkg.uptodate: [pkgs: [named]]}");
    let changes = json!({"named": {"old": "1.0-1", "new": ""}, "renamed": {"old": "", "new": "2.0-1"}});
    assert_eq!(one.expect("changed:").state("one")["changes"], changes);

    let all = "all: {pkg.uptodate: []}";
    let preview = host.preview(all);
    let run = host.apply(all);
    assert_eq!(
        preview.state("all")["changes"],
        run.expect("changed: Upgrade ran successfully").state("all")["changes"]
    );
    assert_eq!(installed(&host), format!("{long}-1.0 held-1.0 new-3.0 renamed-2.0 split-2.0"));
    host.preview(all).expect("kept: System is already up-to-date");
}

fn an_obsoleted_package_is_represented_by_its_successor(image: Image) {
    let host = red_hat(
        image,
        "for name in app plugin retired; do make-rpm $name 1.0; done; rpm -i /srv/rpms/*/*; rm /srv/rpms/*/retired*
        make-rpm plugin 2.0; make-rpm app 2.0 'Obsoletes: plugin < 3, retired < 2, revived < 2'; make-rpm revived 2.0
        make-rpm old 1.0; make-rpm new 2.0 'Obsoletes: old < 2'",
    );
    define(&host, "rpms", "");
    let sls = "
        both: {pkg.latest: [pkgs: [app, plugin]]}
        old: {pkg.installed: []}
        newest: {pkg.installed: [name: old, version: latest]}
        revived: {pkg.installed: []}";
    host.apply(sls).expect("changed:\nchanged:\nkept:\nchanged:");
    assert_eq!(installed(&host), "app-2.0 new-2.0 revived-2.0");
    host.apply(sls).expect_no_change();
    host.apply("retired: {pkg.latest: []}").expect("failed: No information found for 'retired'");
}

fn variants_of_the_architecture_go_by_the_bare_name(image: Image) {
    // Debian 12's rpm is older than the levels of x86-64.
    let variant = if image == Image::Debian12 { "amd64" } else { "x86_64_v2" };
    let host = red_hat(
        image,
        &format!(
            "ARCH={variant} make-rpm native 1.0; ARCH=pentium4 make-rpm foreign 1.0; make-rpm acme.sh 1.0
            rpm -i --ignorearch /srv/rpms/*/*"
        ),
    );
    assert_eq!(host.call("pkg.list_pkgs"), json!({"acme.sh": "1.0-1", "foreign.pentium4": "1.0-1", "native": "1.0-1"}));
    host.apply("native: {pkg.installed: []}").expect_no_change();
    // This host has no repository at all.
    host.apply("hold: {pkg.held: [name: native]}\nrelease: {pkg.unheld: [name: native]}").expect("changed:\nchanged:");
    host.apply("gone: {pkg.removed: [pkgs: [native, foreign.pentium4, acme.sh]]}").expect("changed: All targeted");
    assert_eq!(installed(&host), "");
}

fn every_lock_is_waited_for(image: Image) {
    let host = red_hat(image, "make-rpm app 1.0");
    define(&host, "rpms", "");
    host.apply_behind_lock("lockf", "/var/lib/rpm/.rpm.lock", "app: {pkg.installed: []}", "").expect("changed:");
    if image == Image::Dnf5 {
        host.apply_behind_lock("lockf", "/run/dnf/rpmtransaction.lock", "app: {pkg.removed: []}", "")
            .expect("changed:");
    } else {
        // dnf 4 keeps the id of a process in its lock. This one ends as soon as dnf says that it waits.
        host.write("/etc/dnf/dnf.conf", "[main]\nexit_on_lock=True\n");
        host.sh("systemd-run --unit holder sh -c 'until grep -q \"Waiting for process\" /var/log/dnf.log; do sleep 0.1; done'
            systemctl show -P MainPID holder >/var/lib/dnf/rpmdb_lock.pid");
        host.apply("app: {pkg.removed: []}").expect("changed:");
        host.sh("grep 'Waiting for process' /var/log/dnf.log");
    }
}

fn repository_files_are_read_as_dnf_reads_them(image: Image) {
    let host = red_hat(image, "make-rpm app 1.0; mkdir /etc/repos");
    host.write("/etc/dnf/dnf.conf", "[main]\nreposdir=/etc/repos\n");
    let ids = ["words", "quoted", "capital", "twice"];
    let lines = ["enabled = False", "enabled=\"OFF\"", "Enabled=0", "enabled=1\\nenabled=No"];
    let section = |(id, line)| format!(r"[{id}] ; caf\351\nname={id}\nbaseurl=file:///srv/rpms\n; why\n{line}\n");
    let text: String = ids.into_iter().zip(lines).map(section).collect();
    host.sh(&format!("printf '{text}' >/etc/repos/all.repo; cp /etc/repos/all.repo /run/before"));
    let enabled = || host.sh("dnf -q repolist | tail -n +2 | cut -d' ' -f1 | sort | xargs");
    assert_eq!(enabled(), "capital");

    let sls = |enabled: bool| ids.map(|id| format!("{id}: {{pkgrepo.managed: [enabled: {enabled}]}}\n")).concat();
    host.apply(&sls(false)).expect("kept:\nkept:\nchanged:\nkept:");
    assert_eq!(enabled(), "");
    assert_eq!(host.sh("diff -a /run/before /etc/repos/all.repo || true"), "15a16\n> enabled=0");
    host.apply(&format!("{}{REPOSITORY}", sls(true))).expect(&"changed:\n".repeat(5));
    assert_eq!(enabled(), "capital demo quoted twice words");
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn another_family_fails_by_name() {
    let host = TestHost::boot();
    host.write("/etc/salt/minion.d/grains.conf", "grains: {os_family: Arch}");
    host.apply("vim: {pkg.installed: []}").expect("failed: Natron does not support packages on the os_family 'Arch'");
}
