//! Random file systems, previewed and mounted. They are all tmpfs, since a test host shares its kernel's devices.

use fastrand::Rng;
use natron_model::Undo;
use natron_testhost::{Image, on_test_host};

use crate::testing::{TestMinion, Trial, chunk, pick, run, sh, summaries};

const OPTIONS: [&str; 5] = ["defaults", "ro", "'size=1m'", "'size=2m,noexec'", "'nofail,nosuid'"];
const EXTRAS: [&str; 5] =
    ["", "mkmnt: true", "mkmnt: true, persist: false", "mount: false", "mkmnt: true, mount: false"];

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn states_that_undo_each_other_are_predicted() {
    on_test_host(Image::Debian12, || {
        let minion = &TestMinion::default();
        for seed in 0..60 {
            sh("umount -q /mnt/a /mnt/b || true; rm -rf /mnt/b; mkdir -p /mnt/a; : >/etc/fstab");
            let rng = &mut Rng::with_seed(seed);
            let random_state = |id| {
                let point = pick(rng, &["/mnt/a", "/mnt/a/", "/mnt/b"]);
                let device = pick(rng, &["one", "one", "two"]);
                let options = pick(rng, &OPTIONS);
                match rng.u8(..8) {
                    0..4 => {
                        let extras = pick(rng, &EXTRAS);
                        let arguments = format!("device: {device}, fstype: tmpfs, opts: {options}, {extras}");
                        chunk(id, "mount.mounted", point, &arguments)
                    }
                    4..6 => chunk(id, "mount.unmounted", point, pick(rng, &["", "persist: true", "device: one"])),
                    6 => {
                        let arguments = format!("fs_file: {point}, fs_vfstype: tmpfs, fs_mntops: {options}");
                        chunk(id, "mount.fstab_present", device, &arguments)
                    }
                    _ => chunk(id, "mount.fstab_absent", device, &format!("fs_file: {point}")),
                }
            };
            let chunks: Vec<_> = (0..7).map(random_state).collect();
            let snapshot = &|| sh("cat /etc/fstab; ls /mnt; grep ' /mnt/' /proc/self/mounts || true");
            Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[6..], snapshot }.check_at_rest();
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn unmounting_a_tmpfs_cannot_be_undone() {
    on_test_host(Image::Debian12, || {
        let chunks = [
            chunk(0, "mount.mounted", "/mnt/a", "device: one, fstype: tmpfs, mkmnt: true"),
            chunk(1, "mount.unmounted", "/mnt/a", ""),
        ];
        let results = run(&TestMinion::default(), &chunks, false);
        let resources: Vec<_> = summaries(&results[0]).into_iter().map(|(resource, ..)| resource).collect();
        assert_eq!(resources, ["path /mnt/a", "mount /mnt/a", "path /etc/fstab"]);
        let (_, before, after) = summaries(&results[1]).remove(0);
        assert_eq!(before.unwrap().get_str("device"), Some("one"));
        assert_eq!(after, None);
        assert!(matches!(results[1].applied[0].undo, Undo::Impossible(_)));
    });
}
