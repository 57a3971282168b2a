//! The states against the real npm, with a registry of static files on the test host.

use std::fs;
use std::net::TcpStream;

use fastrand::Rng;
use natron_host::{Command, Host};
use natron_model::Verdict;
use natron_testhost::{Image, on_test_host};

use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run};

const REGISTRY: &str = "registry: 'http://127.0.0.1:4873'";

/// Publishes `tool` 1.0.0 and 2.0.0.
fn serve_registry() {
    let host = Host::new();
    fs::create_dir_all("/srv/registry/package").unwrap();
    let versions = ["1.0.0", "2.0.0"].map(|version| {
        let fields = format!(r#""name": "tool", "version": "{version}""#);
        fs::write("/srv/registry/package/package.json", format!("{{{fields}}}")).unwrap();
        let file = format!("/srv/registry/{version}.tgz");
        host.run_tool("tar", &["-C", "/srv/registry", "-czf", &file, "package"]).unwrap();
        format!(r#""{version}": {{{fields}, "dist": {{"tarball": "http://127.0.0.1:4873/{version}.tgz"}}}}"#)
    });
    let index =
        format!(r#"{{"name": "tool", "dist-tags": {{"latest": "2.0.0"}}, "versions": {{{}}}}}"#, versions.join(","));
    fs::write("/srv/registry/tool", index).unwrap();
    // Without this, npm would look for the public registry in a command that names no other.
    fs::write("/root/.npmrc", "registry=http://127.0.0.1:4873/none/\naudit=false\nfetch-retries=0\n").unwrap();
    let server = Command::new("python3").args(["-m", "http.server", "-b", "127.0.0.1", "-d", "/srv/registry", "4873"]);
    host.run_in_background(&server).unwrap();
    while TcpStream::connect("127.0.0.1:4873").is_err() {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}

fn snapshot() -> [Option<String>; 2] {
    ["/usr/local/lib", "/srv/app"].map(|top| fs::read_to_string(format!("{top}/node_modules/tool/package.json")).ok())
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_foretell_runs_and_a_second_run_rests() {
    on_test_host(Image::Servers, || {
        serve_registry();
        fs::create_dir("/srv/app").unwrap();
        let minion = &TestMinion::default();
        for seed in 0..4 {
            let rng = &mut Rng::with_seed(seed);
            let place = ["", "dir: /srv/app"][seed as usize % 2];
            let random_state = |id| match pick(rng, &["tool", "tool@1.0.0", "tool@2.0.0", ""]) {
                "" => chunk(id, "npm.removed", "tool", place),
                // A dry run does not ask the registry which version is the latest.
                "tool" if id == 0 => chunk(id, "npm.installed", "tool@1.0.0", &format!("{REGISTRY}, {place}")),
                spec => chunk(id, "npm.installed", spec, &format!("{REGISTRY}, {place}")),
            };
            let chunks: Vec<_> = (0..2).map(random_state).collect();
            Trial { seed, minion, chunks: &chunks, snapshot: &snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[1..], snapshot: &snapshot }.check_at_rest();
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn ranges_tags_and_projects_come_to_rest() {
    on_test_host(Image::Servers, || {
        serve_registry();
        let minion = &TestMinion::default();
        let fate = |function: &str, name: &str, arguments: &str| {
            Fate::actual(&run(minion, &[chunk(0, function, name, arguments)], false)[0])
        };
        let fates = ["tool@^1", "tool@^1", "tool@>1", "tool@latest", "none", "--prefix=/srv"];
        let fates = fates.map(|spec| fate("npm.installed", spec, REGISTRY));
        assert_eq!(fates, [Fate::Changes, Fate::Rests, Fate::Changes, Fate::Rests, Fate::Fails, Fate::Fails]);

        fs::create_dir("/srv/app").unwrap();
        fs::write("/srv/app/package.json", r#"{"dependencies": {"tool": "http://127.0.0.1:4873/1.0.0.tgz"}}"#).unwrap();
        let project = [chunk(0, "npm.bootstrap", "/srv/app", "")];
        let trial = Trial { seed: 0, minion, chunks: &project, snapshot: &snapshot };
        assert_eq!(trial.preview_and_apply()[0].verdict, Verdict::Pending);
        trial.check_at_rest();
        assert_eq!(fate("npm.installed", "http://127.0.0.1:4873/1.0.0.tgz", "dir: /srv/app"), Fate::Rests);

        fs::write("/srv/app/package.json", "{").unwrap();
        assert_eq!(fate("npm.removed", "other", "dir: /srv/app"), Fate::Fails);
    });
}
