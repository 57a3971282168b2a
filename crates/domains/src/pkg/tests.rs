//! Random packages, previewed and applied with the real apt, dnf and zypper.

use fastrand::Rng;
use natron_model::{Call, Chunk, Functions, Undo};
use natron_testhost::{Image, on_test_host};
use natron_value::map;

use crate::testing::{Fate, TestMinion, Trial, chunk, minion_of, pick, run, sh, summaries};

const STATES: [(&str, &str); 11] = [
    ("pkg.installed", ""),
    ("pkg.installed", "version: '1.*'"),
    ("pkg.installed", "version: '>=2'"),
    ("pkg.installed", "version: '9'"),
    ("pkg.installed", "hold: true"),
    ("pkg.latest", ""),
    ("pkg.removed", ""),
    ("pkg.removed", "version: '<2'"),
    ("pkg.purged", ""),
    ("pkg.unheld", ""),
    ("pkg.unheld", "all: true"),
];

fn apt_host() -> TestMinion {
    sh("for version in 1.0 2.0; do make-deb ant $version; make-deb bee $version; done
        make-deb app 1.0 'Depends: ant'
        echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list; apt-get -q update");
    minion_of("Debian")
}

fn check_seeds(minion: &TestMinion, seeds: u64, states: &[(&str, &str)], listing: &str) {
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let random_state = |id| {
            let (function, arguments) = pick(rng, states);
            chunk(id, function, pick(rng, &["ant", "ant", "bee"]), arguments)
        };
        let chunks: Vec<Chunk> = (0..5).map(random_state).collect();
        let snapshot = &|| sh(listing);
        Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
        Trial { seed, minion, chunks: &chunks[4..], snapshot }.check_at_rest();
    }
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn apt_states_that_undo_each_other_are_predicted() {
    on_test_host(Image::Debian12, || {
        let states = [&STATES[..], &[("pkg.held", "replace: true"), ("pkg.uptodate", "pkgs: [ant, bee]")]].concat();
        check_seeds(&apt_host(), 8, &states, "dpkg -l | grep -E ' (ant|bee) ' || true");
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn dnf_states_that_undo_each_other_are_predicted() {
    on_test_host(Image::Dnf5, || {
        sh(r"for version in 1.0 2.0; do make-rpm ant $version; make-rpm bee $version; done; createrepo_c /srv/rpms
            printf '[demo]\nbaseurl=file:///srv/rpms\ngpgcheck=0\n' >/etc/yum.repos.d/demo.repo");
        check_seeds(&minion_of("RedHat"), 6, &STATES, "rpm -qa | sort; dnf versionlock list | grep -v '^#' || true");
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn the_record_has_dependencies_holds_and_reinstallations() {
    on_test_host(Image::Debian12, || {
        let chunks = [
            chunk(0, "pkg.installed", "app", "hold: true"),
            chunk(1, "pkg.installed", "ant", "reinstall: true"),
            chunk(2, "pkg.unheld", "app", ""),
            chunk(3, "pkg.removed", "ant", ""),
        ];
        let results = run(&apt_host(), &chunks, false);
        let installed = |version| map! { "status" => "installed", "version" => version };
        let removed = |version| map! { "status" => "config-files", "version" => version };
        let expected = [
            ("package ant".into(), None, Some(installed("2.0"))),
            ("package app".into(), None, Some(installed("1.0"))),
            ("package_hold app".into(), None, Some(map! {})),
        ];
        assert_eq!(summaries(&results[0]), expected);
        assert!(matches!(results[0].applied[0].undo, Undo::BestEffort(_)));
        assert_eq!(results[0].applied[2].undo, Undo::Exact);
        assert!(summaries(&results[1])[0].2.as_ref().unwrap().contains_key("reinstalled"));
        let expected = [
            ("package app".into(), Some(installed("1.0")), Some(removed("1.0"))),
            ("package ant".into(), Some(installed("2.0")), Some(removed("2.0"))),
        ];
        assert_eq!(summaries(&results[3]), expected);
    });
}

/// One package stays installed, since zypper cannot read a database that has been emptied.
fn zypper_host() -> TestMinion {
    sh("RPMS=/srv/base make-rpm base 1.0; rpm -i /srv/base/noarch/*.rpm");
    sh(r"for version in 1.0 2.0; do make-rpm ant $version; make-rpm bee $version 'Provides: insect'; done
        make-rpm patterns-hive 1.0 'Provides: pattern() = hive'; createrepo_c /srv/rpms; mkdir -p /etc/zypp/repos.d
        printf '[demo]\nname=The demo\nbaseurl=file:/srv/rpms\ngpgcheck=0\n' >/etc/zypp/repos.d/demo.repo");
    minion_of("Suse")
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn zypper_states_that_undo_each_other_are_predicted() {
    on_test_host(Image::Servers, || {
        let more = [("pkg.held", ""), ("pkg.uptodate", "pkgs: [ant, bee]"), ("pkg.latest", "update_holds: true")];
        let listing = "rpm -qa | sort; cat /etc/zypp/locks || true";
        check_seeds(&zypper_host(), 8, &[&STATES[..], &more].concat(), listing);
    });
}

/// Debian's zypper makes no patterns out of packages, so the repository lists one in the older way.
const PATTERNS: &str = r#"<patterns xmlns="http://novell.com/package/metadata/suse/pattern"
    xmlns:rpm="http://linux.duke.edu/metadata/rpm"><pattern><name>hive</name><version ver="1.0" rel="1"/>
    <arch>noarch</arch><summary>Bees</summary><uservisible/>
    <rpm:requires><rpm:entry name="patterns-hive"/></rpm:requires></pattern></patterns>"#;

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn zypper_heeds_patterns_capabilities_vendors_and_locks() {
    on_test_host(Image::Servers, || {
        let minion = &zypper_host();
        std::fs::write("/srv/patterns.xml", PATTERNS).unwrap();
        sh("modifyrepo_c --mdtype=patterns /srv/patterns.xml /srv/rpms/repodata
            RPMS=/srv/other make-rpm ant 3.0 'Vendor: other'; createrepo_c /srv/other");
        let check = |function, name: &str, arguments: &str, fate, installed: &str| {
            let chunks = [chunk(0, function, name, arguments)];
            let result = &run(minion, &chunks, false)[0];
            assert_eq!(Fate::actual(result), fate, "{function} {name}: {result:?}");
            assert_eq!(sh("rpm -qa --qf '%{name}-%{version}\\n' | grep -v ^base | sort | xargs").trim(), installed);
        };
        let ask = |call: Call| minion.call(&call).unwrap().value.to_string();

        check("pkg.installed", "pattern:hive", "", Fate::Changes, "patterns-hive-1.0");
        check("pkg.installed", "pattern:hive", "", Fate::Rests, "patterns-hive-1.0");
        assert_eq!(ask(Call::new("pkg.list_installed_patterns")), "{'hive': {'installed': True, 'summary': 'Bees'}}");
        assert_eq!(ask(Call::new("pkg.list_pkgs")), "{'base': '1.0-1', 'patterns-hive': '1.0-1'}");
        check("pkg.removed", "pattern:hive", "", Fate::Changes, "");
        check("pkg.installed", "insect", "", Fate::Changes, "bee-2.0");
        check("pkg.installed", "insect", "", Fate::Rests, "bee-2.0");
        check("pkg.installed", "!bee", "", Fate::Fails, "bee-2.0");
        check("pkg.purged", "bee", "", Fate::Changes, "");

        check("pkg.installed", "ant", "version: '1.0'", Fate::Changes, "ant-1.0");
        check("pkgrepo.managed", "other", "baseurl: 'file:///srv/other', gpgcheck: false", Fate::Changes, "ant-1.0");
        check("pkg.latest", "ant", "", Fate::Changes, "ant-2.0");
        check("pkg.latest", "ant", "", Fate::Rests, "ant-2.0");
        check("pkg.installed", "ant", "version: '3.0', fromrepo: other", Fate::Changes, "ant-3.0");

        sh("zypper addlock ant=3.0-1");
        assert_eq!(ask(Call::new("pkg.list_holds")), "['ant-0:3.0-1.*']");
        check("pkg.removed", "ant", "", Fate::Fails, "ant-3.0");
        check("pkg.unheld", "ant", "", Fate::Changes, "ant-3.0");
        check("pkg.removed", "ant", "", Fate::Changes, "");
        let file = "sources: [{bee: /srv/rpms/noarch/bee-1.0-1.noarch.rpm}]";
        check("pkg.installed", "bee", file, Fate::Fails, "");
        check("pkg.installed", "bee", &format!("{file}, skip_verify: true"), Fate::Changes, "bee-1.0");
    });
}
