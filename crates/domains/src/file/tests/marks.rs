//! `attrs` and `selinux`. They need root, and an immutable file must not be left on a real machine.

use fastrand::Rng;
use natron_host::Host;
use natron_model::{Chunk, Verdict};
use natron_testhost::{Image, on_test_host};

use super::minion;
use crate::testing::{Fate, Trial, chunk, pick, run, sh};

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn flags_are_predicted_and_then_rest() {
    on_test_host(Image::Servers, || {
        let minion = &minion();
        sh("mkdir /srv/flags; mount -t tmpfs flags /srv/flags");
        let mut changes = 0;
        for seed in 0..25 {
            let rng = &mut Rng::with_seed(seed);
            let path = format!("/srv/flags/{seed}");
            let random_state = |id| {
                let rest = pick(rng, &["contents: one", "contents: two", "contents: one, mode: 600", "replace: false"]);
                let attrs = pick(rng, &["''", "d", "Ad", "i", "ad"]);
                chunk(id, "file.managed", &path, &format!("{rest}, attrs: {attrs}"))
            };
            let chunks: Vec<Chunk> = (0..5).map(random_state).collect();
            let snapshot = &|| sh("lsattr /srv/flags; find /srv/flags -type f -printf '%p %m ' -exec cat {} ';'");
            let previews = Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
            changes += previews.iter().filter(|preview| Fate::predicted(preview) == Fate::Changes).count();
            Trial { seed, minion, chunks: &chunks[4..], snapshot }.check_at_rest();
        }
        assert!(changes > 50, "only {changes} states changed anything");
        run(minion, &[chunk(0, "file.managed", "/srv/flags/locked", "contents: one, attrs: id")], false);
        assert_eq!(sh("lsattr /srv/flags/locked | cut -d' ' -f1 | tr -d -"), "id\n");
    });
}

/// The test hosts have no SELinux. The labels are the kernel's own attributes, but `semanage` only notes its arguments.
#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_label_is_set_and_added_to_the_policy() {
    on_test_host(Image::Servers, || {
        let minion = &minion();
        let host = Host::new();
        let path = "/srv/labels/a+b.conf";
        let chunks = [chunk(0, "file.managed", path, "contents: one, selinux: {setype: www_t}")];
        sh(&format!("mkdir /srv/labels; mount -t tmpfs labels /srv/labels; echo old >{path}"));
        let refused = run(minion, &chunks, false).remove(0);
        assert_eq!((refused.verdict, &*refused.comment), (Verdict::Failed, "Failed to get selinux attributes"));

        host.set_selinux_label(path, "system_u:object_r:var_t:s0:c1").unwrap();
        sh(
            r#"printf '#!/bin/sh\necho "$@" >>/srv/calls\n' >/usr/local/sbin/semanage; chmod +x /usr/local/sbin/semanage"#,
        );
        let trial = Trial { seed: 0, minion, chunks: &chunks, snapshot: &|| host.selinux_label(path).unwrap() };
        trial.preview_and_apply();
        trial.check_at_rest();
        assert_eq!(host.selinux_label(path).unwrap().unwrap(), "system_u:object_r:www_t:s0:c1");
        let calls = sh("cat /srv/calls");
        assert!(calls.contains("www_t") && calls.contains(r"/srv/labels/a\+b.conf"), "{calls}");
    });
}
