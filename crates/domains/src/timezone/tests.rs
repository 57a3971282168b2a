//! Random time zones, previewed and set.

use fastrand::Rng;
use natron_testhost::{Image, on_test_host};

use crate::testing::{TestMinion, Trial, chunk, pick, sh};

const ZONES: [&str; 4] = ["Europe/Oslo", "Asia/Tokyo", "Etc/UTC", "Nowhere/Land"];

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn zones_that_undo_each_other_are_predicted() {
    on_test_host(Image::Debian12, || {
        // A test host shares its kernel and its hardware clock. Without `timedatectl`, only files are changed.
        sh("rm /usr/bin/timedatectl");
        let minion = &TestMinion::default();
        for seed in 0..40 {
            sh(r"printf '0.0 0 0\n0\nLOCAL\n' >/etc/adjtime");
            let rng = &mut Rng::with_seed(seed);
            let random_state = |id| chunk(id, "timezone.system", pick(rng, &ZONES), pick(rng, &["", "utc: false"]));
            let chunks: Vec<_> = (0..5).map(random_state).collect();
            let snapshot = &|| sh("ls -l /etc/localtime; cat /etc/timezone /etc/adjtime");
            Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[4..], snapshot }.check_at_rest();
        }
    });
}
