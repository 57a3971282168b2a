//! Random states on files of keys, previewed and applied.

use std::os::unix::fs::PermissionsExt;

use fastrand::Rng;
use natron_host::Host;
use natron_model::{Chunk, ResourceState, Undo};
use natron_testhost::{Image, on_test_host};
use tempfile::TempDir;

use crate::testing::{TestMinion, Trial, attribute, change_of, check_not_recorded, chunk, pick, run, sh};

const KEYS: [&str; 4] = ["AAAA", "BBBB ida@desk", "no-pty ssh-ed25519 AAAA other", "not-base64"];
const HOSTS: [&str; 2] = ["git", "db"];
const GIVEN_HOST_KEYS: [&str; 4] = [
    "key: AAAA, enc: ed25519",
    "key: BBBB, enc: ed25519, hash_known_hosts: false",
    "key: CCCC, enc: rsa",
    "key: AAAA, enc: ed25519, port: 2222",
];

/// Where a trial's states keep their files.
struct KeyFiles {
    user: String,
    authorized_keys: String,
    known_hosts: String,
    source: String,
}

impl KeyFiles {
    /// Files of this process's own user, in a temporary folder.
    fn in_folder(folder: &TempDir) -> KeyFiles {
        let folder = folder.path().display();
        KeyFiles {
            user: Host::new().current_user().unwrap().name.clone(),
            authorized_keys: format!("{folder}/ssh/authorized_keys"),
            known_hosts: format!("{folder}/ssh/known_hosts"),
            source: format!("{folder}/source"),
        }
    }

    fn authorized(&self, id: usize, function: &str, name: &str, arguments: &str) -> Chunk {
        chunk(id, function, name, &format!("user: {}, config: {}, {arguments}", self.user, self.authorized_keys))
    }

    fn known(&self, id: usize, function: &str, name: &str, arguments: &str) -> Chunk {
        chunk(id, function, name, &format!("user: {}, config: {}, {arguments}", self.user, self.known_hosts))
    }

    fn random_state(&self, rng: &mut Rng, id: usize, host_keys: &[&str]) -> Chunk {
        let source = format!("source: {}", self.source);
        match rng.u8(..12) {
            0 => chunk(
                id,
                "file.managed",
                &self.source,
                pick(rng, &["contents: ssh-rsa AAAA", "contents: ssh-rsa CCCC", "contents: no key"]),
            ),
            1 => self.authorized(id, pick(rng, &["ssh_auth.present", "ssh_auth.absent"]), "keys", &source),
            2 => self.authorized(id, "ssh_auth.manage", "keys", pick(rng, &["ssh_keys: []", "ssh_keys: [AAAA, CCCC]"])),
            3..6 => self.authorized(id, "ssh_auth.present", pick(rng, &KEYS), pick(rng, &["", "options: [no-pty]"])),
            6 | 7 => self.authorized(id, "ssh_auth.absent", pick(rng, &KEYS), ""),
            8 => self.known(id, "ssh_known_hosts.absent", pick(rng, &HOSTS), pick(rng, &["", "port: 2222"])),
            _ => self.known(id, "ssh_known_hosts.present", pick(rng, &HOSTS), pick(rng, host_keys)),
        }
    }
}

/// The second round starts with the files that the first has left.
fn try_states(seed: u64, snapshot: &dyn Fn() -> String, mut random_state: impl FnMut(usize) -> Chunk) {
    let minion = &TestMinion::default();
    for _ in 0..2 {
        let chunks: Vec<_> = (0..8).map(&mut random_state).collect();
        Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();

        let alone = Trial { seed, minion, chunks: &[random_state(0)], snapshot };
        alone.preview_and_apply();
        alone.check_at_rest();
    }
}

#[test]
fn previews_are_right_and_a_second_run_changes_nothing() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let folder = TempDir::new().unwrap();
        let files = KeyFiles::in_folder(&folder);
        let paths = [&files.authorized_keys, &files.known_hosts, &files.source];
        let snapshot = || format!("{:?}", paths.map(|path| std::fs::read_to_string(path).ok()));
        try_states(seed, &snapshot, |id| files.random_state(rng, id, &GIVEN_HOST_KEYS));
    }
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_see_the_users_of_earlier_states_and_what_hosts_present() {
    on_test_host(Image::Debian12, || {
        // The test host has no SSH server, so a script answers for `git`, and nothing for `db`.
        let keyscan = "/usr/bin/ssh-keyscan";
        std::fs::write(keyscan, "#!/bin/sh\ncase $* in *git) echo git ssh-ed25519 DDDD;; esac\n").unwrap();
        std::fs::set_permissions(keyscan, PermissionsExt::from_mode(0o755)).unwrap();
        let host_keys = [GIVEN_HOST_KEYS[0], "enc: ed25519", "fingerprint: '00:11'"];
        let files = KeyFiles {
            user: "ida".into(),
            authorized_keys: ".ssh/authorized_keys".into(),
            known_hosts: ".ssh/known_hosts".into(),
            source: "/srv/source".into(),
        };
        let snapshot = || sh("find /home /srv -type f | sort | xargs -r cksum; cat /etc/passwd");
        for seed in 0..25 {
            sh("userdel ida || true; rm -rf /home/ida /srv/source");
            let rng = &mut Rng::with_seed(seed);
            try_states(seed, &snapshot, |id| match rng.u8(..10) {
                0 => chunk(id, "user.absent", "ida", "purge: true"),
                1..3 => chunk(id, "user.present", "ida", pick(rng, &["", "", "createhome: false"])),
                _ => files.random_state(rng, id, &host_keys),
            });
        }
    });
}

#[test]
fn the_record_names_each_key_and_hides_its_options() {
    let folder = TempDir::new().unwrap();
    let files = KeyFiles::in_folder(&folder);
    let chunks = [
        files.authorized(0, "ssh_auth.present", "AAAA ida@desk", r#"options: ['environment="TOKEN=hunter2"']"#),
        files.authorized(1, "ssh_auth.manage", "keys", "ssh_keys: []"),
        files.known(2, "ssh_known_hosts.present", "git", "key: AAAA, enc: ed25519, port: 2222"),
    ];
    let results = run(&TestMinion::default(), &chunks, false);
    let added = change_of(&results[0], "authorized_key");
    // `printf AAAA | base64 -d | openssl sha256 -binary | base64` gives this.
    assert_eq!(added.resource.name, "SHA256:cJ6AyISHokEeHuTfufIqhhSS0gxHZRUMDHlKvXD4FHw");
    assert_eq!(added.resource.scope.as_ref(), Some(&files.authorized_keys));
    assert_eq!(results[0].subjects, std::slice::from_ref(&added.resource));
    assert_eq!(added.before, ResourceState::Absent);
    assert_eq!(attribute(&added.after, "entries:0:comment"), "ida@desk");
    assert_eq!(added.undo, Undo::Exact);

    let removed = change_of(&results[1], "authorized_key");
    assert_eq!(removed.before, added.after);
    assert_eq!(removed.after, ResourceState::Absent);

    let host = change_of(&results[2], "known_host");
    assert_eq!(host.resource.name, "[git]:2222");
    assert_eq!(attribute(&host.after, "keys:0:fingerprint"), added.resource.name);
    check_not_recorded(&results, "hunter2");
}
