//! The functions that look after a minion itself: its jobs, its cache and its way to the master.

use std::net::TcpListener;

use crate::harness::{Fleet, Json, json, wait_until};

fn call(fleet: &Fleet, args: &[&str]) -> Json {
    fleet.natron_json(&[&["web1"], args].concat())["web1"].clone()
}

#[test]
fn jobs_are_found_by_function_and_signalled() {
    let fleet = Fleet::with(&["web1"]);
    let jids = [(); 3].map(|()| fleet.submit(&["web1", "test.sleep", "600"]));
    wait_until("three jobs", || call(&fleet, &["saltutil.is_running", "test.*"]).as_array().unwrap().len() == 3);
    assert_eq!(call(&fleet, &["saltutil.is_running", "state.*"]), json!([]));
    fleet.natron(&["web1", "saltutil.signal_job", &jids[0], "99"]).exits(1).has("not the number of a signal");
    fleet.natron(&["web1", "saltutil.signal_job", &jids[0], "9"]).ok().has("Signal 9 sent");
    fleet.wait_for_standing(&jids[0], "web1", "killed");
    assert_eq!(call(&fleet, &["saltutil.term_all_jobs"]).as_array().unwrap().len(), 2);
    jids.iter().for_each(|jid| fleet.wait_for_standing(jid, "web1", "killed"));
    assert_eq!(call(&fleet, &["saltutil.kill_all_jobs"]), json!([]));
}

#[test]
fn clearing_the_cache_keeps_backups_and_python() {
    let fleet = Fleet::with(&["web1"]);
    fleet.state("motd", "cached words");
    fleet.state("_returners/notes.py", "def returner(ret):\n    pass\n");
    call(&fleet, &["saltutil.sync_returners"]);
    call(&fleet, &["cp.cache_file", "salt://motd"]);
    let minion = fleet.minion("web1");
    let backup = minion.data_dir().join("cache/file_backup/old");
    crate::harness::write(&backup, "");
    assert!(!minion.files_holding("cached words").is_empty());

    assert_eq!(call(&fleet, &["saltutil.clear_cache"]), true);
    assert_eq!(minion.files_holding("cached words"), [""; 0]);
    assert!(backup.exists());
    assert_eq!(call(&fleet, &["saltutil.list_extmods"]), json!({"returners": ["notes"]}));
    assert_eq!(call(&fleet, &["cp.get_file_str", "salt://motd"]), "cached words");
}

#[test]
fn only_a_master_answers_as_one() {
    let fleet = Fleet::with(&["web1"]);
    assert_eq!(call(&fleet, &["status.master", "127.0.0.1"]), true);
    assert_eq!(call(&fleet, &["status.ping_master", "127.0.0.1"]), true);
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = stranger.local_addr().unwrap().to_string();
    std::thread::spawn(move || stranger.incoming().for_each(drop));
    for function in ["status.master", "status.ping_master"] {
        fleet.natron(&["web1", function, &address]).has("False");
    }
}

#[test]
fn what_has_no_place_in_natron_says_why() {
    let fleet = Fleet::with(&["web1"]);
    fleet.natron(&["web1", "saltutil.revoke_auth"]).exits(1).has("natron-key -d");
    fleet.natron(&["web1", "saltutil.sync_engines"]).exits(1).has("Natron runs no engines");
}
