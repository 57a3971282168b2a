//! The states against the real `gem`, with a repository in a folder of the test host.

use std::fs;

use fastrand::Rng;
use natron_host::{Command, Host};
use natron_testhost::{Image, on_test_host};

use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run, sh};

/// Publishes `tool` 1.0.0 and 2.0.0, and leaves `gem` no other source.
fn make_repository() {
    let gem =
        |args: &[&str]| Host::new().run(&Command::new("gem").args(args).cwd("/srv/gems")).unwrap().checked().unwrap();
    fs::create_dir_all("/srv/gems/gems").unwrap();
    for version in ["1.0.0", "2.0.0"] {
        let fields = format!("s.name = 'tool'; s.version = '{version}'; s.summary = 'é'; s.authors = ['a']");
        fs::write("/srv/gems/tool.gemspec", format!("Gem::Specification.new {{ |s| {fields} }}")).unwrap();
        gem(&["build", "tool.gemspec", "--output", &format!("gems/tool-{version}.gem")]);
    }
    gem(&["generate_index", "--directory", "/srv/gems"]);
    fs::write("/root/.gemrc", ":sources:\n- file:///srv/gems/\n").unwrap();
}

fn snapshot() -> String {
    Host::new().run_tool("find", &["/var/lib/gems", "-name", "*.gemspec"]).unwrap()
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_foretell_runs_and_a_second_run_rests() {
    on_test_host(Image::Servers, || {
        make_repository();
        let minion = &TestMinion::default();
        for seed in 0..5 {
            let rng = &mut Rng::with_seed(seed);
            let random_state = |id| match pick(rng, &["1.0.0", "'~> 1.0'", "'>= 2, < 3'", "", ""]) {
                "" => chunk(id, "gem.removed", "tool", ""),
                version => chunk(id, "gem.installed", "tool", &format!("version: {version}, rdoc: false, ri: false")),
            };
            let chunks: Vec<_> = (0..3).map(random_state).collect();
            Trial { seed, minion, chunks: &chunks, snapshot: &snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[2..], snapshot: &snapshot }.check_at_rest();
        }

        let cases = [
            ("gem.installed", "json", "", Fate::Rests),
            ("gem.removed", "json", "", Fate::Fails),
            ("gem.installed", "none", "", Fate::Fails),
            ("gem.installed", "tool --force", "", Fate::Fails),
            ("gem.removed", "tool", "gem_bin: /bin/false", Fate::Fails),
            ("gem.installed", "tool", "ruby: '3.1'", Fate::Fails),
            ("gem.sources_add", "file:///srv/gems", "", Fate::Rests),
            ("gem.sources_add", "file:///srv/gems/gems/../", "", Fate::Changes),
            ("gem.sources_remove", "file:///srv/gems", "", Fate::Changes),
            ("gem.sources_remove", "file:///srv/gems", "", Fate::Rests),
        ];
        for (function, name, arguments, fate) in cases {
            let result = &run(minion, &[chunk(0, function, name, arguments)], false)[0];
            assert_eq!(Fate::actual(result), fate, "{function} {name}: {result:?}");
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_login_in_a_source_stays_off_the_command_line() {
    const SOURCE: &str = "http://ann:pencil@127.0.0.1:8808/";
    on_test_host(Image::Servers, || {
        make_repository();
        sh(r#"systemd-run -q python3 -m http.server --bind 127.0.0.1 --directory /srv/gems 8808
            timeout 30 sh -c 'until ss -ltn | grep -q :8808; do sleep 0.1; done'
            echo ':sources: []' >/root/.gemrc
            mv /usr/bin/gem /usr/bin/real-gem
            printf '#!/bin/sh\necho "$@" >>/tmp/lines\nexec real-gem "$@"\n' >/usr/bin/gem; chmod +x /usr/bin/gem"#);
        let states = [
            chunk(0, "gem.installed", "tool", &format!("source: '{SOURCE}'")),
            chunk(1, "gem.sources_add", SOURCE, ""),
            chunk(2, "gem.sources_remove", SOURCE, ""),
        ];
        for result in run(&TestMinion::default(), &states, false) {
            assert_eq!(Fate::actual(&result), Fate::Changes, "{result:?}");
        }
        let lines = fs::read_to_string("/tmp/lines").unwrap();
        assert!(lines.contains("install tool") && !lines.contains("pencil"), "{lines}");
    });
}
