//! A full disk on either side. The small file system is mounted where only this test can see it.

use std::fs;
use std::path::PathBuf;

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};

use crate::harness::{Daemon, Fleet, gate, wait_until};

struct SmallDisk(PathBuf);

impl SmallDisk {
    /// For daemons that this thread starts from now on.
    fn under(daemon: &Daemon) -> SmallDisk {
        const NONE: Option<&str> = None;
        unshare(CloneFlags::CLONE_NEWNS).unwrap();
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).unwrap();
        let path = daemon.data_dir();
        fs::create_dir_all(&path).unwrap();
        mount(Some("tmpfs"), &path, Some("tmpfs"), MsFlags::empty(), Some("size=4m")).unwrap();
        SmallDisk(path)
    }

    fn fill(&self) {
        fs::write(self.0.join("filler"), vec![0; 5 << 20]).unwrap_err();
    }

    fn free(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = umount2(&self.0, MntFlags::MNT_DETACH);
    }
}

#[test]
#[ignore = "needs root"]
fn a_master_without_room_starts_nothing_and_loses_nothing() {
    let fleet = Fleet::plan(&["web1", "web2"]);
    let small = SmallDisk::under(&fleet.master);
    let fleet = fleet.start();
    // Declared after the fleet, so that it is unmounted before the folder is removed.
    let disk = small;
    let web1 = fleet.minion("web1");
    let web2 = fleet.minion("web2");
    let (client, jid) = fleet.follow(&["-b", "1", "*", "cmd.run", &gate("job")]);
    web1.wait_at_gate("job");
    disk.fill();

    fleet.natron(&["web1", "cmd.run", &gate("refused")]).exits(1).has("the job was not started").has("full");
    fleet.key(&["-y", "-d", "web2"]).exits(1).has("no key was changed");
    let failures = || fleet.master.log().matches("disk is full").count();
    let result = web1.data_dir().join(format!("jobs/{jid}.result"));
    [web1, web2].iter().for_each(|minion| minion.open_gate("job"));
    wait_until("web1 has its result", || result.exists());
    // The minion repeats a result that is not acknowledged, so failures keep coming.
    let before = failures();
    wait_until("the result was refused", || failures() > before);
    assert!(result.exists());
    assert_eq!((fleet.standing(&jid, "web1").as_str(), web2.runs("job")), ("running", 0));

    disk.free();
    client.finish().ok();
    assert_eq!([web1.runs("job"), web2.runs("job"), web1.runs("refused")], [1, 1, 0]);
}

#[test]
#[ignore = "needs root"]
fn a_minion_without_room_starts_nothing_and_still_answers() {
    let fleet = Fleet::plan(&["web1"]);
    let small = SmallDisk::under(fleet.minion("web1"));
    let fleet = fleet.start();
    let disk = small;
    let minion = fleet.minion("web1");
    let client = fleet.natron_in_background(&["web1", "cmd.run", &gate("job")]);
    minion.wait_at_gate("job");
    disk.fill();

    fleet.natron(&["web1", "cmd.run", &gate("refused")]).exits(1).has("was not started").has("No space left");
    fleet.natron(&["web1", "test.ping"]).ok();
    minion.open_gate("job");
    client.finish().ok().has("passed");

    disk.free();
    fleet.natron(&["web1", "cmd.run", "true"]).ok();
    assert_eq!([minion.runs("job"), minion.runs("refused")], [1, 0]);
}
