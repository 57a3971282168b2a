//! Random states of all four kinds, previewed and applied.

use fastrand::Rng;
use natron_model::Chunk;

use super::{snapshot, with_podman};
use crate::testing::{Trial, chunk, pick};

type Choice = (&'static str, &'static [&'static str]);

const VOLUME: &[Choice] = &[("docker_volume.present", &["", "driver: local"]), ("docker_volume.absent", &[""])];
const NETWORK: &[Choice] = &[
    ("docker_network.present", &["", "labels: [a]", "subnet: 10.9.0.0/24"]),
    ("docker_network.present", &["", "labels: [b]"]),
    ("docker_network.absent", &[""]),
];
const IMAGE: &[Choice] = &[("docker_image.present", &["tag: 2, load: /tmp/box2.tar"])];
const CONTAINER: &[Choice] = &[
    ("docker_container.running", &["image: 'box:1'", "image: 'box:1', env: [A=1]", "image: 'box:1', start: false"]),
    ("docker_container.running", &["image: 'box:1', binds: 'data:/data'", "image: 'box:1', networks: [net]"]),
    ("docker_container.running", &["image: 'box:1', networks: [bridge, net: [aliases: www]]"]),
    ("docker_container.stopped", &["", "error_on_absent: false"]),
    ("docker_container.absent", &["", "force: true"]),
];
const OLD_IMAGE: &[Choice] = &[("docker_image.absent", &["images: ['box:2']"])];

fn draw(rng: &mut Rng, id: usize, (name, choices): (&str, &[Choice])) -> Chunk {
    let (function, arguments) = pick(rng, choices);
    chunk(id, function, name, pick(rng, arguments))
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn states_that_undo_each_other_are_predicted() {
    let subjects = [
        ("data", VOLUME),
        ("net", NETWORK),
        ("box", IMAGE),
        ("box", OLD_IMAGE),
        ("web", CONTAINER),
        ("web", CONTAINER),
    ];
    with_podman(|minion| {
        for seed in 0..8 {
            let rng = &mut Rng::with_seed(seed);
            let random_state = |id| {
                let subject = pick(rng, &subjects);
                draw(rng, id, subject)
            };
            let chunks: Vec<_> = (0..6).map(random_state).collect();
            Trial { seed, minion, chunks: &chunks, snapshot: &snapshot }.preview_and_apply();
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_second_run_changes_nothing() {
    let subjects = [("net", NETWORK), ("box", IMAGE), ("web", CONTAINER), ("data", VOLUME)];
    with_podman(|minion| {
        for seed in 0..7 {
            let rng = &mut Rng::with_seed(seed);
            let chunks: Vec<_> = subjects.iter().enumerate().map(|(id, subject)| draw(rng, id, *subject)).collect();
            let trial = Trial { seed, minion, chunks: &chunks, snapshot: &snapshot };
            trial.preview_and_apply();
            trial.check_at_rest();
        }
    });
}
