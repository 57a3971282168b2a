//! Random states on a few users and groups, previewed and applied on a throwaway host.

use fastrand::Rng;
use natron_model::{Chunk, ResourceId, ResourceState, Undo, Verdict};
use natron_testhost::{Image, on_test_host};

use crate::testing::{TestMinion, Trial, Undoable, attribute, change_of, check_not_recorded, chunk, pick, run, sh};

const USERS: [&str; 2] = ["ida", "bob"];
const GROUPS: [&str; 3] = ["ops", "dev", "ida"];

/// A state takes one of each list, or none. The ids that are given lie below those that the tools choose.
const USER_ARGUMENTS: [&[&str]; 7] = [
    &["uid: 501", "uid: 502, allow_uid_change: true", "uid: 501, allow_uid_change: true"],
    &["gid: ops", "gid: dev, allow_gid_change: true", "gid: 601, allow_gid_change: true", "usergroup: false"],
    &["groups: [ops]", "groups: []", "groups: [dev], remove_groups: false", "optional_groups: [ops, dev, ida]"],
    &["home: /home/other", "home: /home/moved, persist_home: true", "createhome: false"],
    &["shell: /bin/bash", "fullname: Ida L", "maxdays: 90", "date: 19000"],
    &["password: '$6$salt$hash'", "password: secret, hash_password: true", "empty_password: true"],
    &["password_lock: true", "password_lock: false"],
];
const GROUP_ARGUMENTS: [&[&str]; 2] = [
    &["gid: 601", "gid: 602", "gid: 501"],
    &["members: [ida]", "members: []", "addusers: [bob, ida]", "addusers: [ida], delusers: [bob]"],
];

const DATABASES: &str = "passwd group shadow gshadow";

fn random_arguments(rng: &mut Rng, lists: &[&[&str]]) -> String {
    let mut arguments = Vec::new();
    for list in lists {
        if rng.u8(..3) == 0 {
            arguments.push(pick(rng, list));
        }
    }
    arguments.join(", ")
}

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    match rng.u8(..10) {
        0 => chunk(id, "user.absent", pick(rng, &USERS), pick(rng, &["", "purge: true"])),
        1 => chunk(id, "group.absent", pick(rng, &GROUPS), ""),
        2..5 => chunk(id, "group.present", pick(rng, &GROUPS), &random_arguments(rng, &GROUP_ARGUMENTS)),
        _ => chunk(id, "user.present", pick(rng, &USERS), &random_arguments(rng, &USER_ARGUMENTS)),
    }
}

fn snapshot() -> String {
    sh(&format!("cd /etc; cat {DATABASES}; ls /home"))
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_are_right_and_a_second_run_changes_nothing() {
    on_test_host(Image::Debian12, || {
        let minion = &TestMinion::default();
        sh(&format!("mkdir /etc/clean; cd /etc; cp -p {DATABASES} clean"));
        for seed in 0..15 {
            sh("cp -p /etc/clean/* /etc; rm -rf /home/*");
            let rng = &mut Rng::with_seed(seed);
            // The later rounds start with the accounts that the earlier ones have left.
            for _ in 0..2 {
                let chunks: Vec<_> = (0..7).map(|id| random_state(rng, id)).collect();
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
fn the_record_tells_what_became_of_an_account_but_not_its_password() {
    on_test_host(Image::Debian12, || {
        let chunks = [
            chunk(0, "user.present", "ida", "uid: 501, shell: /bin/sh"),
            chunk(1, "user.present", "ida", "shell: /bin/bash, password: '$6$salt$hunter2'"),
            chunk(2, "group.present", "ops", "gid: 601, addusers: [ida, nobody-at-all]"),
            chunk(3, "user.present", "ida", ""),
            chunk(4, "user.absent", "ida", "purge: true"),
        ];
        let results = run(&TestMinion::default(), &chunks, false);
        let added = change_of(&results[0], "user");
        assert_eq!(added.before, ResourceState::Absent);
        assert_eq!(attribute(&added.after, "uid"), "501");
        assert_eq!(change_of(&results[0], "group").resource.name, "ida");
        assert_eq!(change_of(&results[0], "path").resource.name, "/home/ida");

        let shell = change_of(&results[1], "user");
        assert_eq!(attribute(&shell.before, "shell"), "/bin/sh");
        assert_eq!(attribute(&shell.after, "shell"), "/bin/bash");
        assert_eq!(shell.undo, Undo::Exact);
        let password = change_of(&results[1], "password");
        assert_ne!(attribute(&password.before, "hash"), attribute(&password.after, "hash"));
        check_not_recorded(&results, "hunter2");

        // The state fails for the unknown user, and still records the member that it added.
        assert_eq!(attribute(&results[2].applied[1].after, "members"), "['ida']");
        assert_eq!(results[3].subjects, [ResourceId::new("user", "ida")]);
        assert_eq!(results[3].applied, []);

        let removed = change_of(&results[4], "user");
        assert_eq!(attribute(&removed.before, "groups"), "['ops']");
        assert_eq!(removed.after, ResourceState::Absent);
        assert!(matches!(removed.undo, Undo::BestEffort(_)));
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_user_whom_an_undo_cannot_remove_keeps_the_home() {
    on_test_host(Image::Debian12, || {
        let minion = &TestMinion::default();
        let what_is_left = || sh("id -un ida || true; ls /home/ida/.profile || true");
        // `userdel` refuses a user who has a process, and an undo one who has changed since.
        let busy = "systemd-run --service-type=exec --unit=busy --uid=ida sleep 800";
        for (obstacle, remedy) in [(busy, "systemctl stop busy"), ("chsh -s /bin/false ida", "chsh -s /bin/sh ida")] {
            let undo = Undoable::new(minion);
            undo.apply(&[chunk(0, "user.present", "ida", "shell: /bin/sh")]);
            sh(obstacle);
            assert_eq!(undo.take_back_last()[0].verdict, Verdict::Failed, "{obstacle}");
            assert_eq!(what_is_left().trim(), "ida\n/home/ida/.profile", "{obstacle}");
            sh(remedy);
            sh("userdel -r ida");
        }

        // A new password goes with its user, and so keeps nothing.
        let undo = Undoable::new(minion);
        undo.apply(&[chunk(0, "user.present", "ida", "")]);
        sh("echo ida:other | chpasswd");
        undo.take_back_last();
        assert_eq!(what_is_left().trim(), "");
    });
}
