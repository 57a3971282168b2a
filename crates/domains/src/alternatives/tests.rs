//! Random alternatives, previewed and applied with the real `update-alternatives`.

use fastrand::Rng;
use natron_model::Undo;
use natron_testhost::{Image, on_test_host};

use crate::testing::{TestMinion, Trial, chunk, pick, run, sh, summaries};

const PATHS: [&str; 4] = ["/bin/true", "/bin/false", "/bin/cat", "/bin/missing"];

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn states_that_undo_each_other_are_predicted() {
    on_test_host(Image::Debian12, || {
        let minion = &TestMinion::default();
        for seed in 0..60 {
            let rng = &mut Rng::with_seed(seed);
            let random_state = |id| {
                let path = format!("path: {}", pick(rng, &PATHS));
                match rng.u8(..7) {
                    0..3 => {
                        let arguments = format!("{path}, link: /usr/bin/demo, priority: {}", rng.u8(1..3));
                        chunk(id, "alternatives.install", "demo", &arguments)
                    }
                    3..5 => chunk(id, "alternatives.remove", "demo", &path),
                    5 => chunk(id, "alternatives.set", "demo", &path),
                    _ => chunk(id, "alternatives.auto", "demo", ""),
                }
            };
            let chunks: Vec<_> = (0..8).map(random_state).collect();
            let snapshot = &|| sh("update-alternatives --query demo 2>&1 || true");
            Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[7..], snapshot }.check_at_rest();
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_new_group_is_recorded() {
    on_test_host(Image::Debian12, || {
        let state = chunk(0, "alternatives.install", "demo", "link: /usr/bin/demo, path: /bin/cat, priority: 5");
        let result = run(&TestMinion::default(), &[state], false).remove(0);
        let (resource, before, after) = summaries(&result).remove(0);
        assert_eq!(resource, "alternative demo");
        assert_eq!(before, None);
        assert_eq!(after.unwrap().get_str("current"), Some("/bin/cat"));
        assert_eq!(result.applied[0].undo, Undo::Exact);
    });
}
