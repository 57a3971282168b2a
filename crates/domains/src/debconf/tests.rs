//! Random answers, previewed and given to the real debconf.

use fastrand::Rng;
use natron_testhost::{Image, on_test_host};

use crate::testing::{Fate, Trial, chunk, minion_of, pick, run, sh, summaries};

const ANSWERS: [&str; 4] = [
    "data: {demo/name: {type: string, value: x}}",
    "data: {demo/name: {type: string, value: y}, demo/fast: {type: boolean, value: true}}",
    "data: {demo/fast: {type: boolean, value: false}}",
    "data: {demo/secret: {type: password, value: hunter2}}",
];

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn answers_that_undo_each_other_are_predicted() {
    on_test_host(Image::Debian12, || {
        sh("apt-get install -y debconf-utils");
        let minion = &minion_of("Debian");
        for seed in 0..4 {
            let rng = &mut Rng::with_seed(seed);
            let random_state = |id| chunk(id, "debconf.set", pick(rng, &["one", "two"]), pick(rng, &ANSWERS));
            let chunks: Vec<_> = (0..5).map(random_state).collect();
            let snapshot = &|| sh("cat /var/cache/debconf/config.dat /var/cache/debconf/passwords.dat");
            Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[4..], snapshot }.check_at_rest();
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_preseed_file_is_simulated_and_no_password_is_recorded() {
    on_test_host(Image::Debian12, || {
        sh("apt-get install -y debconf-utils; echo 'one demo/secret password hunter2' >/srv/preseed");
        let minion = &minion_of("Debian");
        let chunks = [
            chunk(0, "debconf.set_file", "preseed", "source: /srv/preseed"),
            chunk(1, "debconf.set", "one", ANSWERS[3]),
            chunk(2, "debconf.set", "one", "data: {demo/secret: {type: password, value: hunter3}}"),
        ];
        let snapshot = &|| sh("cat /var/cache/debconf/passwords.dat");
        let previews = Trial { seed: 0, minion, chunks: &chunks, snapshot }.preview_and_apply();
        assert_eq!(Fate::predicted(&previews[1]), Fate::Rests);

        let results = run(minion, &chunks, false);
        let (resource, before, after) = summaries(&results[2]).remove(0);
        assert_eq!(resource, "debconf_question demo/secret");
        assert_ne!(before.unwrap().get("value"), after.unwrap().get("value"));
        assert!(results.iter().all(|result| !format!("{:?}", result.applied).contains("hunter")));
    });
}
