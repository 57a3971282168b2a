//! Random variables, previewed and set.

use fastrand::Rng;

use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run};

const NAMES: [&str; 2] = ["NATRON_A", "NATRON_B"];
const ARGUMENTS: [&str; 5] =
    ["value: x", "value: y", "value: false", "value: false, false_unsets: true", "value: {NATRON_A: x, 'a=b': y}"];

#[test]
fn states_that_undo_each_other_are_predicted() {
    let minion = &TestMinion::default();
    for seed in 0..50 {
        let rng = &mut Rng::with_seed(seed);
        let random_state = |id| chunk(id, "environ.setenv", pick(rng, &NAMES), pick(rng, &ARGUMENTS));
        let chunks: Vec<_> = (0..6).map(random_state).collect();
        let snapshot = &|| NAMES.map(std::env::var_os);
        Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
    }
}

/// Each run starts with the process's own variables, so the second time has to be in the same run.
#[test]
fn a_state_changes_nothing_the_second_time() {
    let chunks = [0, 1].map(|id| chunk(id, "environ.setenv", "NATRON_A", "value: x"));
    let results = run(&TestMinion::default(), &chunks, false);
    assert_eq!(results.iter().map(Fate::actual).collect::<Vec<_>>(), [Fate::Changes, Fate::Rests]);
}
