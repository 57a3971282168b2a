//! Random packages, previewed and applied with the real apt and dnf.

use fastrand::Rng;
use natron_model::{Chunk, Undo};
use natron_testhost::{Image, on_test_host};
use natron_value::map;

use crate::testing::{TestMinion, Trial, chunk, minion_of, pick, run, sh, summaries};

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
