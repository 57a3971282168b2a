//! Random states on a few grains, previewed and applied.

use fastrand::Rng;
use natron_model::{Chunk, ResourceId, ResourceState, Undo};
use tempfile::TempDir;

use crate::testing::{TestMinion, Trial, change_of, check_not_recorded, chunk, pick, run};

const NAMES: [&str; 4] = ["roles", "app", "app:port", "app:tags"];
const STATES: [(&str, &str); 15] = [
    ("exists", ""),
    ("present", "value: a"),
    ("present", "value: null"),
    ("present", "value: [a, b, a]"),
    ("present", "value: {port: 80}, force: true"),
    ("present", "value: b, force: true"),
    ("absent", ""),
    ("absent", "force: true"),
    ("absent", "destructive: true, force: true"),
    ("append", "value: b"),
    ("append", "value: [b, d]"),
    ("append", "value: c, convert: true"),
    ("list_present", "value: a"),
    ("list_present", "value: [b, c]"),
    ("list_absent", "value: [a, c]"),
];

fn minion_in(folder: &TempDir) -> TestMinion {
    let mut minion = TestMinion::default();
    minion.facts.opts.insert("config_dir", folder.path());
    minion
}

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    let (function, arguments) = pick(rng, &STATES);
    chunk(id, &format!("grains.{function}"), pick(rng, &NAMES), arguments)
}

#[test]
fn previews_are_right_and_a_second_run_changes_nothing() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let folder = TempDir::new().unwrap();
        let minion = &minion_in(&folder);
        let snapshot = &|| {
            let text = std::fs::read_to_string(folder.path().join("grains")).unwrap_or("{}".to_owned());
            natron_value::yaml::dump(&natron_value::yaml::load(&text).unwrap(), &Default::default())
        };
        // The later rounds start with the grains that the earlier ones have left.
        for _ in 0..2 {
            let chunks: Vec<_> = (0..6).map(|id| random_state(rng, id)).collect();
            Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();

            let alone = Trial { seed, minion, chunks: &[random_state(rng, 0)], snapshot };
            alone.preview_and_apply();
            alone.check_at_rest();
        }
    }
}

#[test]
fn the_record_has_a_value_only_as_a_fingerprint() {
    let folder = TempDir::new().unwrap();
    let chunks = [
        chunk(0, "grains.present", "token", "value: hunter2"),
        chunk(1, "grains.present", "token", "value: hunter2"),
        chunk(2, "grains.present", "token", "value: hunter3"),
        chunk(3, "grains.absent", "token", "destructive: true"),
    ];
    let results = run(&minion_in(&folder), &chunks, false);
    let added = change_of(&results[0], "grain");
    let replaced = change_of(&results[2], "grain");
    assert_eq!(added.before, ResourceState::Absent);
    assert_eq!(added.undo, Undo::Exact);
    assert_eq!(results[1].subjects, [ResourceId::new("grain", "token")]);
    assert_eq!(results[1].applied, []);
    assert_eq!(replaced.before, added.after);
    assert_ne!(replaced.after, added.after);
    assert_eq!(change_of(&results[3], "grain").after, ResourceState::Absent);
    check_not_recorded(&results, "hunter");
}
