//! `natron-cp`, `cp.push` and `cp.push_dir`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::events::Watcher;
use crate::harness::http::Api;
use crate::harness::{Fleet, Output, json, read, write};

fn copy(fleet: &Fleet, args: &[&str]) -> Output {
    let mut program = fleet.master.program("natron-cp", args);
    program.command.current_dir(fleet.path(""));
    program.output()
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

#[test]
fn files_arrive_with_their_modes_and_are_recorded_nowhere() {
    const WORDS: &str = "the quick brown fox";
    let fleet = Fleet::with(&["web1"]);
    let events = Watcher::start(&fleet);
    let minion = fleet.minion("web1");
    let (folder, renamed) = (minion.host_path(""), minion.host_path("renamed"));
    write(&fleet.path("a"), WORDS);
    write(&fleet.path("empty"), "");
    set_mode(&fleet.path("a"), 0o4750);

    let copied = copy(&fleet, &["--out=json", "web1", "a", text(&renamed)]).ok();
    assert_eq!(copied.json(), json!({"web1": {text(&renamed): true}}));
    assert_eq!((read(&renamed).as_str(), mode(&renamed)), (WORDS, 0o750));
    set_mode(&renamed, 0o640);
    copy(&fleet, &["-n", "-G", "id:web1", "a", text(&renamed)]).ok();
    assert_eq!(mode(&renamed), 0o640);
    copy(&fleet, &["-C", "web1", "a", text(&renamed)]).ok();
    assert_eq!(mode(&renamed), 0o750);

    copy(&fleet, &["web1", "a", "empty", text(&folder)]).ok();
    assert_eq!((minion.host_file("a").as_str(), minion.host_path("empty").is_file()), (WORDS, true));
    copy(&fleet, &["web1", "empty", "a", text(&renamed)]).exits(1).has("there is no folder");
    assert_eq!(read(&renamed), WORDS);

    events.catch_up(&fleet);
    assert_eq!(events.all("salt/job/*/new")[0]["arg"][2], "**********");
    assert!(!json!(events.all("*")).to_string().contains(WORDS));
    assert_eq!([fleet.master.files_holding(WORDS), minion.files_holding(WORDS)].concat(), [""; 0]);
}

#[test]
fn folders_and_large_files_are_copied_whole_and_a_missing_minion_fails_the_copy() {
    let fleet = Fleet::with(&["web1", "web2"]);
    fleet.minion("web2").stop();
    fleet.wait_down(&["web2"]);
    let large = noise((17 << 20) + 5);
    write(&fleet.path("site/private/grüße"), "hello");
    fs::write(fleet.path("site/large"), &large).unwrap();
    fs::create_dir(fleet.path("site/vacant")).unwrap();
    set_mode(&fleet.path("site/private"), 0o700);
    let minion = fleet.minion("web1");
    let dest = minion.host_path("new/place");

    let report = copy(&fleet, &["--chunked", "--out=json", "web*", "site/", text(&dest)]).exits(1).json();
    assert!(report["web2"]["error"].as_str().unwrap().contains("Not connected"), "{report}");
    assert_eq!(report["web1"].as_object().unwrap().values().filter(|verdict| **verdict == true).count(), 5);
    assert!(fs::read(dest.join("site/large")).unwrap() == large);
    assert_eq!(read(&dest.join("site/private/grüße")), "hello");
    assert_eq!((mode(&dest.join("site/private")), dest.join("site/vacant").is_dir()), (0o700, true));
    assert_eq!(fs::read_dir(minion.data_dir().join("incoming")).unwrap().count(), 0);
}

#[test]
fn a_copy_that_is_wrong_or_not_allowed_sends_nothing() {
    let api = Api::plan(&["web1"]).start();
    let fleet = &api.fleet;
    let folder = fleet.minion("web1").host_path("");
    let dest = text(&folder);
    write(&fleet.path("one/a"), "1");
    write(&fleet.path("two/a"), "2");
    symlink("..", fleet.path("two/up")).unwrap();
    copy(fleet, &["web1", "one/a"]).exits(64).has("destination");
    copy(fleet, &["web1", "one/a", "relative"]).exits(64).has("absolute");
    copy(fleet, &["web1", "one", dest]).exits(64).has("--chunked");
    copy(fleet, &["web1", "one/a", "two/a", dest]).exits(64).has("called a");
    copy(fleet, &["web1", "one/a", "missing", dest]).exits(1).has("cannot copy missing");
    copy(fleet, &["-C", "web1", "two", dest]).exits(1).has("two/up").has("link to a folder");
    copy(fleet, &["db*", "one/a", dest]).exits(2);
    let login = ["-a", "file", "--username", "web", "--password", "web-password"];
    copy(fleet, &[&login[..], &["web1", "one/a", dest]].concat()).exits(1).has("web may not");
    assert_eq!(fleet.run_json(&["jobs.list_jobs"]), json!({}));
}

#[test]
fn a_minion_pushes_into_its_own_folder_once_the_master_allows_it() {
    let fleet = Fleet::with(&["web1"]);
    let minion = fleet.minion("web1");
    let (file, logs) = (minion.host_path("core"), minion.host_path("logs"));
    let content = noise(2 << 20);
    fs::write(&file, &content).unwrap();
    let push = |args: &[&str]| fleet.natron(&[&["web1", "cp.push", text(&file)], args].concat());
    push(&["remove_source=True"]).exits(1).has("`file_recv` is off");

    fleet.master.configure("file_recv: True\nfile_recv_max_size: 2");
    fleet.master.restart();
    fleet.wait_up(&["web1"]);
    let minions = fleet.master.data_dir().join("cache/minions");
    let kept = minions.join("web1/files");
    push(&[]).ok();
    assert!(fs::read(kept.join(file.strip_prefix("/").unwrap())).unwrap() == content);
    push(&["upload_path=../../db1/files/x"]).exits(1).has("may not hold \"..\"");
    push(&["upload_path=/dumps/1", "remove_source=True"]).ok();
    assert!(!file.exists());
    push(&[]).exits(1);

    fs::write(&file, noise((2 << 20) + 1)).unwrap();
    push(&["upload_path=/dumps/1", "remove_source=True"]).exits(1).has("file_recv_max_size");
    assert!(file.exists() && fs::read(kept.join("dumps/1")).unwrap() == content);

    write(&logs.join("old/a.log"), "a");
    write(&logs.join("empty.log"), "");
    write(&logs.join("b.txt"), "b");
    fleet.call("web1", &["cp.push_dir", text(&logs), "glob=*.log", "upload_path=/logs"]).ok();
    assert_eq!(read(&kept.join("logs/old/a.log")), "a");
    assert_eq!([kept.join("logs/empty.log").exists(), kept.join("logs/b.txt").exists()], [true, false]);
    fleet.call("web1", &["cp.push_dir", text(&logs), "glob=*.gz"]).exits(1).has("no file to send");
    fleet.call("web1", &["--local", "cp.push", text(&file)]).exits(1).has("no master");
    assert_eq!(fs::read_dir(minions).unwrap().count(), 1);
}
