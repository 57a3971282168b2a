//! Random states on two crontabs, previewed and applied on a throwaway host.

use fastrand::Rng;
use natron_model::{Chunk, ResourceId, ResourceState, Undo};
use natron_testhost::{Image, on_test_host};

use crate::testing::{TestMinion, Trial, attribute, change_of, check_not_recorded, chunk, pick, run, sh};

const INSTALL_CRON: &str = "apt-get -qq install -y cron; systemctl stop cron";

/// The second exists only once a state has made it.
const USERS: [&str; 2] = ["root", "ida"];
const COMMANDS: [&str; 2] = ["true one", "true two"];
const JOBS: [&str; 6] = [
    "minute: 5",
    "minute: random, comment: nightly",
    "hour: '2:4', commented: true",
    "special: '@daily'",
    "identifier: backup",
    "identifier: backup, special: '@daily'",
];
const FILES: [&str; 2] = ["/srv/plain", "/srv/managed"];

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    let (function, name, arguments) = match rng.u8(..12) {
        0 => return chunk(id, "user.present", "ida", ""),
        1 => ("cron.file", pick(rng, &FILES), pick(rng, &["replace: true", "replace: false"])),
        2 | 3 => ("cron.env_present", pick(rng, &["A", "B"]), pick(rng, &["value: x", "value: y", "value: null"])),
        4 => ("cron.env_absent", pick(rng, &["A", "B"]), ""),
        5..8 => ("cron.absent", pick(rng, &COMMANDS), pick(rng, &JOBS)),
        _ => ("cron.present", pick(rng, &COMMANDS), pick(rng, &JOBS)),
    };
    chunk(id, function, name, &format!("user: {}, {arguments}", pick(rng, &USERS)))
}

fn snapshot() -> String {
    sh("find /var/spool/cron/crontabs -type f | sort | xargs -r tail -v -n +4; cat /etc/passwd")
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_are_right_and_a_second_run_changes_nothing() {
    on_test_host(Image::Debian12, || {
        sh(INSTALL_CRON);
        let managed = "# Lines below here are managed by Salt, do not edit\nA=x\n\
                       # SALT_CRON_IDENTIFIER:backup\n5 * * * * true one\n";
        std::fs::write(FILES[0], "1 2 * * * true one").unwrap();
        std::fs::write(FILES[1], managed).unwrap();
        let minion = &TestMinion::default();
        for seed in 0..15 {
            sh("rm -f /var/spool/cron/crontabs/*; userdel -r ida || true");
            let rng = &mut Rng::with_seed(seed);
            // The later rounds start with the crontabs that the earlier ones have left.
            for _ in 0..2 {
                let chunks: Vec<_> = (0..8).map(|id| random_state(rng, id)).collect();
                Trial { seed, minion, chunks: &chunks, snapshot: &snapshot }.preview_and_apply();

                let alone = Trial { seed, minion, chunks: &[random_state(rng, 0)], snapshot: &snapshot };
                alone.preview_and_apply();
                alone.check_at_rest();
            }
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn the_record_has_commands_and_values_only_as_fingerprints() {
    on_test_host(Image::Debian12, || {
        sh(INSTALL_CRON);
        let chunks = [
            chunk(0, "cron.present", "true --password hunter2", "minute: 5"),
            chunk(1, "cron.present", "true --password hunter2", "minute: 6"),
            chunk(2, "cron.present", "true hunter2", "identifier: backup"),
            chunk(3, "cron.env_present", "TOKEN", "value: hunter2"),
            chunk(4, "cron.env_absent", "TOKEN", ""),
        ];
        let results = run(&TestMinion::default(), &chunks, false);
        assert_eq!(change_of(&results[0], "cron_job").before, ResourceState::Absent);
        let moved = change_of(&results[1], "cron_job");
        assert_eq!(attribute(&moved.before, "entries:0:schedule"), "5 * * * *");
        assert_eq!(attribute(&moved.after, "entries:0:schedule"), "6 * * * *");
        assert!(matches!(moved.undo, Undo::BestEffort(_)));
        assert_eq!(results[2].subjects, [ResourceId::new("cron_job", "backup").within("root")]);
        let removed = change_of(&results[4], "cron_variable");
        assert_eq!(removed.before, change_of(&results[3], "cron_variable").after);
        assert_eq!(removed.after, ResourceState::Absent);
        check_not_recorded(&results, "hunter2");
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn one_run_removes_every_copy_of_a_job() {
    on_test_host(Image::Debian12, || {
        sh(INSTALL_CRON);
        sh(r"printf '%s\n' '# Lines below here are managed by Salt, do not edit' \
            '1 * * * * true one' '2 * * * * true two' '3 * * * * true one' | crontab -");
        run(&TestMinion::default(), &[chunk(0, "cron.absent", "true one", "")], false);
        assert_eq!(sh("crontab -l | grep true"), "2 * * * * true two\n");
    });
}
