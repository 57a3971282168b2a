//! Random repositories, previewed and defined.

use fastrand::Rng;
use natron_testhost::{Image, on_test_host};

use crate::testing::{Fate, Trial, chunk, minion_of, pick, run, sh};

fn check_seeds(family: &str, seeds: u64, names: &[&str], states: &[(&str, &str)], listing: &str) {
    let minion = &minion_of(family);
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let random_state = |id| {
            let (function, arguments) = pick(rng, states);
            chunk(id, function, pick(rng, names), arguments)
        };
        let chunks: Vec<_> = (0..6).map(random_state).collect();
        let snapshot = &|| sh(listing);
        Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
        Trial { seed, minion, chunks: &chunks[5..], snapshot }.check_at_rest();
    }
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn apt_repositories_that_undo_each_other_are_predicted() {
    on_test_host(Image::Debian12, || {
        sh("make-deb ant 1.0; cp -r /srv/debs /srv/more; : >/etc/apt/sources.list");
        let names = ["deb [trusted=yes] file:/srv/debs ./", "deb [trusted=yes] file:/srv/more ./"];
        let states = [
            ("pkgrepo.managed", "refresh: false"),
            ("pkgrepo.managed", "refresh: false, disabled: true"),
            ("pkgrepo.managed", "refresh: false, file: /etc/apt/sources.list.d/a.list"),
            ("pkgrepo.managed", "refresh: false, file: /etc/apt/sources.list.d/a.list, clean_file: true"),
            ("pkgrepo.managed", "refresh: false, file: /etc/apt/sources.list.d/b.sources, comments: [why]"),
            ("pkgrepo.absent", ""),
            ("pkgrepo.absent", ""),
        ];
        check_seeds("Debian", 25, &names, &states, "grep -r '' /etc/apt/sources.list* | sort");
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn dnf_repositories_that_undo_each_other_are_predicted() {
    on_test_host(Image::Debian12, || {
        let states = [
            ("pkgrepo.managed", "baseurl: 'file:///srv/a'"),
            ("pkgrepo.managed", "mirrorlist: 'file:///srv/b', gpgcheck: false"),
            ("pkgrepo.managed", "enabled: false"),
            ("pkgrepo.absent", ""),
        ];
        check_seeds("RedHat", 25, &["one", "two"], &states, "grep -r '' /etc/yum.repos.d | sort");
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn the_record_has_no_credentials() {
    on_test_host(Image::Debian12, || {
        let state = chunk(0, "pkgrepo.managed", "deb http://ann:hunter2@127.0.0.1/apt/ stable main", "refresh: false");
        let result = run(&minion_of("Debian"), &[state], false).remove(0);
        assert_eq!(result.subjects[0].to_string(), "repository deb http://<redacted>@127.0.0.1/apt stable");
        assert_eq!(result.applied[0].resource.to_string(), "path /etc/apt/sources.list");
        assert!(!format!("{:?}", result.applied).contains("hunter2"));
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn zypper_repositories_that_undo_each_other_are_predicted() {
    on_test_host(Image::Servers, || {
        let states = [
            ("pkgrepo.managed", "baseurl: 'file:///srv/a'"),
            ("pkgrepo.managed", "baseurl: 'file:/srv/b', gpgcheck: false, refresh: true, priority: 10"),
            ("pkgrepo.managed", "enabled: false, humanname: Off"),
            ("pkgrepo.absent", ""),
        ];
        sh("mkdir -p /etc/zypp/repos.d");
        check_seeds("Suse", 10, &["one", "two"], &states, "grep -r '' /etc/zypp/repos.d | sort");
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn zypper_trusts_a_repositorys_key_only_on_request_and_forgets_its_old_address() {
    on_test_host(Image::Servers, || {
        sh("gpg --batch --passphrase= --quick-gen-key repo@example.com rsa2048 sign never; mkdir -p /etc/zypp/repos.d
            for name in ant bee; do
                RPMS=/srv/$name make-rpm $name 1.0; createrepo_c /srv/$name; cd /srv/$name/repodata
                gpg --armor --detach-sign repomd.xml; gpg --armor --export >repomd.xml.key
            done");
        let apply = |repository: &str, package: &str| {
            let chunks =
                [chunk(0, "pkgrepo.managed", "demo", repository), chunk(1, "pkg.installed", package, "refresh: false")];
            let results = run(&minion_of("Suse"), &chunks, false);
            println!("{results:#?}");
            results
        };
        assert_eq!(Fate::actual(&apply("baseurl: 'file:/srv/bee'", "bee")[1]), Fate::Fails);
        let results = apply("baseurl: 'file:/srv/ant', gpgautoimport: true", "ant");
        assert!(results[0].applied.iter().any(|change| change.resource.kind == "rpm_key"));
        assert_eq!(Fate::actual(&results[1]), Fate::Changes);
        assert_eq!(Fate::actual(&apply("baseurl: 'file:/srv/bee'", "bee")[1]), Fate::Changes);
    });
}
