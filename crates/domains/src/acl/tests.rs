//! The states against the real tools.

use fastrand::Rng;
use natron_host::Host;
use natron_model::{Call, Chunk, Functions, Verdict};
use natron_testhost::{Image, on_test_host};

use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run};

const FILE: &str = "/srv/acl/in/a \"b\" \\ é\n-c";

fn snapshot() -> String {
    Host::new().run_tool("getfacl", &["-R", "/srv/acl"]).unwrap()
}

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    let kind = pick(rng, &["user", "user", "group", "d:user", "default:group"]);
    let name = pick(rng, &["daemon", "1", "bin", "4242", "no-such", "''"]);
    let perms = pick(rng, &["rwx", "r", "rX", "6", "''"]);
    let (function, arguments) = match rng.usize(..8) {
        0..4 => ("present", format!("acl_name: {name}, perms: {perms}, force: {}", rng.usize(..5) == 0)),
        4 => ("list_present", format!("acl_names: [daemon, bin], perms: {perms}")),
        5 => ("list_absent", "acl_names: [daemon, bin]".to_owned()),
        _ => ("absent", format!("acl_name: {name}")),
    };
    let path = pick(rng, &["/srv/acl/", "/srv/acl/in", FILE, "/srv/acl/none"]);
    chunk(id, &format!("acl.{function}"), path, &format!("acl_type: '{kind}', recurse: {}, {arguments}", rng.bool()))
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_foretell_runs_and_a_second_run_rests() {
    on_test_host(Image::Debian12, || {
        let minion = &TestMinion::default();
        let fresh = [
            chunk(0, "file.managed", FILE, "makedirs: true, contents: x"),
            chunk(1, "acl.present", "/srv/acl", "acl_type: user, acl_name: daemon, perms: rX, recurse: true"),
            chunk(2, "acl.present", FILE, "acl_type: user, acl_name: daemon, perms: r"),
        ];
        assert_eq!(Fate::predicted(&run(minion, &fresh, true)[1]), Fate::Changes);
        let fates: Vec<_> = run(minion, &fresh, false).iter().map(Fate::actual).collect();
        assert_eq!(fates, [Fate::Changes, Fate::Changes, Fate::Rests]);
        let lists = minion.call(&Call::new("acl.getfacl").arg("/srv/acl")).unwrap().value;
        assert_eq!(lists.as_map().unwrap().lookup("/srv/acl:user:1:daemon:octal", ":"), Some(&5.into()));

        let before = snapshot();
        let hostile = chunk(0, "acl.present", FILE, "acl_type: user, acl_name: 'bin:rwx,other:', perms: rwx");
        assert_eq!(run(minion, &[hostile], false)[0].verdict, Verdict::Failed);
        assert!(minion.call(&Call::new("acl.modfacl").arg("u").arg("bin:rwx,other:").arg("rwx").arg(FILE)).is_err());
        assert_eq!(snapshot(), before);

        for seed in 0..100 {
            let rng = &mut Rng::with_seed(seed);
            let chunks: Vec<_> = (0..6).map(|id| random_state(rng, id)).collect();
            Trial { seed, minion, chunks: &chunks, snapshot: &snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[5..], snapshot: &snapshot }.check_at_rest();
        }
    });
}
