//! Keys that are accepted or rejected by lists.

use std::os::unix::fs::PermissionsExt;

use crate::harness::{Fleet, json, wait_until, write};

fn start_and_expect(fleet: &Fleet, accepted: &[&str], pending: &[&str], rejected: &[&str]) {
    fleet.master.start();
    [accepted, pending, rejected].concat().iter().for_each(|id| fleet.minion(id).start());
    let expected =
        json!({"minions": accepted, "minions_pre": pending, "minions_rejected": rejected, "minions_denied": []});
    wait_until(&format!("the keys are {expected}"), || fleet.key(&["--out=json"]).ok().json() == expected);
}

fn with_list(fleet: Fleet, setting: &str, text: &str) -> Fleet {
    let path = fleet.path(setting);
    write(&path, text);
    fleet.master_config(&format!("{setting}: {}", path.display()))
}

#[test]
fn a_listed_id_is_rejected_even_with_auto_accept() {
    let list = "\u{feff}old1\r\n# web1\r\n\r\n  test-*  \r\ndb[0-9]+";
    let fleet = with_list(Fleet::plan(&["db12", "db1x", "old1", "test-a", "web1"]), "autoreject_file", list);
    // Unlike a list that accepts, it counts whoever may write to it.
    std::fs::set_permissions(fleet.path("autoreject_file"), PermissionsExt::from_mode(0o666)).unwrap();
    start_and_expect(&fleet, &["db1x", "web1"], &[], &["db12", "old1", "test-a"]);
    fleet.call("old1", &["pillar.items"]).exits(1).has("rejected");
}

#[test]
fn a_list_of_rejections_that_cannot_be_read_lets_nobody_in() {
    let fleet = Fleet::plan(&["web1"]);
    let unreadable = format!("autoreject_file: {}", fleet.path("salt").display());
    start_and_expect(&fleet.master_config(&unreadable), &[], &["web1"], &[]);
}

#[test]
fn ids_and_grains_are_accepted_by_lists_that_only_their_owner_can_write() {
    let fleet =
        Fleet::plan(&["known", "open", "unknown", "unsent", "web1", "web9"]).master_config("auto_accept: false");
    let fleet = with_list(with_list(fleet, "autosign_file", "web*\n"), "autoreject_file", "web9\n");
    write(&fleet.path("grains/uuid"), "# ours\n1234\nabcd\n");
    write(&fleet.path("grains/rack"), "7\n");
    std::fs::set_permissions(fleet.path("grains/rack"), PermissionsExt::from_mode(0o666)).unwrap();
    let folder = format!("autosign_grains_dir: {}", fleet.path("grains").display());
    let fleet = fleet
        .master_config(&folder)
        .minion_config("known", "{autosign_grains: [uuid], grains: {uuid: 1234}}")
        .minion_config("open", "{autosign_grains: [rack], grains: {rack: 7}}")
        .minion_config("unknown", "{autosign_grains: [uuid], grains: {uuid: '# ours'}}")
        .minion_config("unsent", "grains: {uuid: abcd}");
    start_and_expect(&fleet, &["known", "web1"], &["open", "unknown", "unsent"], &["web9"]);
    fleet.master.wait_for_log("others than its owner can write");
}
