use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use natron_model::{ContentHash, Files};

use crate::*;

fn tree(folders: &[&Path]) -> Tree {
    let ignore = Ignore::new(&["*.swp".to_owned()], &[]).unwrap();
    Tree::new(vec![("base".to_owned(), folders.iter().map(|path| path.to_path_buf()).collect())], ignore, None)
}

fn read(files: &dyn Files, path: &str) -> Result<Vec<u8>, String> {
    files.read(&files.manifest("base").unwrap().files[path]).map_err(|error| error.0)
}

fn remote(snapshot: Arc<Snapshot>, requests: Arc<AtomicUsize>) -> RemoteFiles {
    RemoteFiles::new(snapshot.outline(), Arc::new(MemoryCache::default()), move |request| {
        requests.fetch_add(1, Ordering::Relaxed);
        snapshot.serve(&request)
    })
}

#[test]
fn a_snapshot_keeps_its_content_and_the_next_sees_the_edit() {
    let first = tempfile::tempdir().unwrap();
    let second = tempfile::tempdir().unwrap();
    fs::write(first.path().join("a"), "old").unwrap();
    fs::write(first.path().join("a.swp"), "").unwrap();
    fs::write(second.path().join("a"), "hidden").unwrap();
    std::os::unix::fs::symlink("nowhere", second.path().join("dangling")).unwrap();
    std::os::unix::fs::symlink(".", second.path().join("loop")).unwrap();
    let tree = tree(&[first.path(), second.path(), Path::new("/no/such/root")]);

    let before = tree.snapshot().unwrap();
    fs::write(first.path().join("a"), "new").unwrap();
    assert_eq!(read(&*before, "a").unwrap(), b"old");
    assert_eq!(read(&*tree.snapshot().unwrap(), "a").unwrap(), b"new");
    let manifest = before.manifest("base").unwrap();
    assert_eq!(manifest.files.keys().collect::<Vec<_>>(), ["a"]);
    assert_eq!(manifest.symlinks.keys().collect::<Vec<_>>(), ["dangling", "loop"]);
}

#[test]
fn large_files_stream_and_an_edit_under_way_is_noticed() {
    let dir = tempfile::tempdir().unwrap();
    let content: Vec<u8> = (0..2_500_000u32).map(|n| (n % 251) as u8).collect();
    fs::write(dir.path().join("big"), &content).unwrap();
    let snapshot = tree(&[dir.path()]).snapshot().unwrap();
    let files = remote(snapshot.clone(), Arc::default());
    assert!(read(&files, "big").unwrap() == content);

    fs::write(dir.path().join("big"), &content[1..]).unwrap();
    assert!(read(&files, "big").unwrap_err().contains("edited"));
    assert!(read(&*snapshot, "big").unwrap_err().contains("edited"));
    assert!(snapshot.serve(&FileRequest::Whole(vec![ContentHash::of(b"other")])).is_err());
}

#[test]
fn small_files_come_in_one_batch() {
    let dir = tempfile::tempdir().unwrap();
    (0..50).for_each(|n| fs::write(dir.path().join(n.to_string()), n.to_string()).unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let files = remote(tree(&[dir.path()]).snapshot().unwrap(), requests.clone());
    files.prefetch(&Vec::from_iter(files.manifest("base").unwrap().files.values().cloned())).unwrap();
    assert_eq!(read(&files, "49").unwrap(), b"49");
    assert_eq!(requests.load(Ordering::Relaxed), 2, "one for the manifest and one for the files");
}

/// Two releases, in which every file of the states and of pillar holds the release's name.
fn releases() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for release in ["A", "B"] {
        for path in (0..200).map(|n| format!("{release}/{}/{}/{n}", ["salt", "pillar"][n % 2], n % 14)) {
            let path = dir.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, release).unwrap();
        }
    }
    dir
}

fn swap(link: &Path, target: &str) {
    std::os::unix::fs::symlink(target, link.with_extension("new")).unwrap();
    fs::rename(link.with_extension("new"), link).unwrap();
}

fn all_contents(snapshot: &Snapshot) -> Vec<Vec<u8>> {
    snapshot.manifest("base").unwrap().files.keys().map(|path| read(snapshot, path).unwrap()).collect()
}

/// Calls `change` over and over for as long as `work` takes.
fn while_changing<T>(change: impl Fn() + Sync, work: impl FnOnce() -> T) -> T {
    let is_done = AtomicBool::new(false);
    change();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                change();
                std::thread::sleep(Duration::from_micros(200));
            }
        });
        let done = work();
        is_done.store(true, Ordering::Relaxed);
        done
    })
}

#[test]
fn states_and_pillar_come_from_one_release_however_often_its_link_is_swapped() {
    let dir = releases();
    let current = dir.path().join("current");
    let trees = ["salt", "pillar"].map(|name| tree(&[&current.join(name)]));
    let swaps = AtomicUsize::new(0);
    let taken = while_changing(
        || swap(&current, ["A", "B"][swaps.fetch_add(1, Ordering::Relaxed) % 2]),
        || (0..10).map(|_| Tree::snapshots(trees.each_ref())).collect::<Vec<_>>(),
    );
    for snapshots in taken {
        let contents: Vec<_> = snapshots.iter().flat_map(|snapshot| all_contents(snapshot.as_ref().unwrap())).collect();
        assert_eq!(contents, vec![contents[0].clone(); 200]);
    }
}

#[test]
fn a_large_file_still_comes_from_its_release_after_a_swap() {
    let dir = releases();
    fs::write(dir.path().join("A/salt/big"), vec![b'a'; 300_000]).unwrap();
    fs::write(dir.path().join("B/salt/big"), vec![b'b'; 300_000]).unwrap();
    swap(&dir.path().join("salt"), "A/salt");
    let snapshot = tree(&[&dir.path().join("salt")]).snapshot().unwrap();
    swap(&dir.path().join("salt"), "B/salt");
    assert!(read(&*snapshot, "big").unwrap() == vec![b'a'; 300_000]);
}

#[test]
fn the_evidence_names_what_changed_during_a_scan() {
    use crate::evidence::{Evidence, Kind, Links};
    use crate::stamp::Stamp;

    let dir = releases();
    let top = dir.path().canonicalize().unwrap();
    swap(&top.join("current"), "A");
    std::thread::sleep(4 * evidence::QUIET_TIME);
    let mut evidence = Evidence::since(std::time::SystemTime::now());
    let real = evidence.resolve(&mut Links::default(), &top, Path::new("current/salt")).unwrap();
    assert_eq!(real, top.join("A/salt"));
    evidence.note(Kind::Folder, real.clone(), Some(Stamp::of(&real.metadata().unwrap())));
    assert!(evidence.disturbances().is_empty());

    swap(&top.join("current"), "B");
    fs::write(real.join("new"), "").unwrap();
    fs::write(real.join("0/0"), "edited").unwrap();
    evidence.note(Kind::File, real.join("0/0"), Some(Stamp::of(&real.join("0/0").metadata().unwrap())));
    let named: Vec<_> = evidence.disturbances().into_iter().map(|(_, path)| path.to_owned()).collect();
    assert_eq!(named, [top.join("current"), real.clone(), real.join("0/0")]);
}

#[test]
fn a_root_that_has_vanished_fails_in_later_processes_too() {
    let dir = releases();
    let root = dir.path().join("A/pillar");
    let scan = || {
        let files = MemoryFiles { hashes: dir.path().join("hashes"), roots: dir.path().join("roots") };
        let roots = vec![("base".to_owned(), vec![root.clone(), dir.path().join("never")])];
        Tree::new(roots, Ignore::default(), Some(files)).snapshot().map(|it| all_contents(&it).len()).map_err(|it| it.0)
    };
    assert_eq!(scan(), Ok(100));
    fs::remove_dir_all(&root).unwrap();
    assert!(scan().unwrap_err().contains("A/pillar is gone"));
    fs::create_dir(&root).unwrap();
    assert!(scan().unwrap_err().contains("A/pillar is empty now"));
    fs::write(root.join("top.sls"), "").unwrap();
    assert_eq!(scan(), Ok(1));
    fs::remove_file(root.join("top.sls")).unwrap();
    assert_eq!(scan(), Ok(0));
}

#[test]
fn digests_go_by_content_alone() {
    let dirs = [releases(), releases()];
    let digests = |index: usize, release| {
        tree(&[&dirs[index].path().join(release).join("salt")]).snapshot().unwrap().digests().clone()
    };
    fs::create_dir(dirs[1].path().join("A/salt/0/.git")).unwrap();
    assert_eq!(digests(0, "A"), digests(1, "A"));
    assert_eq!(digests(0, "A").differences(&digests(0, "B")), ["base"]);
}

#[test]
fn what_goes_on_in_an_ignored_folder_disturbs_no_scan() {
    let dir = releases();
    let busy = dir.path().join("A/salt/work.swp");
    fs::create_dir(&busy).unwrap();
    let churn = || fs::write(busy.join("a.swp"), "").and_then(|()| fs::remove_file(busy.join("a.swp"))).unwrap();
    let snapshot = while_changing(churn, || tree(&[&dir.path().join("A/salt")]).snapshot());
    assert_eq!(all_contents(&snapshot.unwrap()).len(), 100);
}

/// Each edit is made to a tree of its own, whose last snapshot is being handed out again.
#[test]
fn every_kind_of_edit_is_seen_by_the_next_snapshot() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    type Edit = fn(&Path) -> std::io::Result<()>;
    let edits: [(&str, Edit); 13] = [
        ("in place", |top| fs::write(top.join("root/a/0"), "new")),
        ("with its old time", |top| {
            let time = fs::metadata(top.join("root/a/0"))?.modified()?;
            fs::write(top.join("root/a/0"), "new")?;
            fs::File::open(top.join("root/a/0"))?.set_modified(time)
        }),
        ("through a new hard link", |top| {
            fs::hard_link(top.join("root/a/0"), top.join("outside/name"))?;
            fs::write(top.join("outside/name"), "new")
        }),
        ("of a large file", |top| fs::write(top.join("root/large"), vec![2; 300_000])),
        ("of the mode", |top| fs::set_permissions(top.join("root/a/0"), fs::Permissions::from_mode(0o700))),
        ("by renaming", |top| fs::rename(top.join("outside/file"), top.join("root/a/0"))),
        ("a new file", |top| fs::write(top.join("root/a/new"), "new")),
        ("a removal", |top| fs::remove_file(top.join("root/a/0"))),
        ("behind a link", |top| fs::write(top.join("outside/file"), "new")),
        ("a dangling link's target", |top| fs::write(top.join("outside/later"), "new")),
        ("below an ignored folder", |top| fs::write(top.join("root/ignored/served"), "new")),
        ("a root that appears", |top| fs::rename(top.join("outside"), top.join("absent"))),
        ("a root that is swapped", |top| {
            fs::rename(top.join("root"), top.join("old"))?;
            symlink("outside", top.join("root"))
        }),
    ];
    let prepare = || {
        let top = tempfile::tempdir_in("/dev/shm").unwrap();
        let at = |path: &str| top.path().join(path);
        ["root/a", "root/ignored", "outside"].iter().for_each(|folder| fs::create_dir_all(at(folder)).unwrap());
        (0..crate::footprint::MANY_FILES).for_each(|number| fs::write(at(&format!("root/a/{number}")), "old").unwrap());
        fs::write(at("root/large"), vec![1; 300_000]).unwrap();
        fs::write(at("outside/file"), "out").unwrap();
        symlink("../outside/file", at("root/link")).unwrap();
        symlink("../outside/later", at("root/dangling")).unwrap();
        top
    };
    let open = |top: &Path| {
        let roots = vec![("base".to_owned(), vec![top.join("root"), top.join("absent")])];
        Tree::new(roots, Ignore::new(&["ignored".to_owned()], &[]).unwrap(), None)
    };
    let cases: Vec<_> =
        [false, true].iter().flat_map(|watched| edits.map(|edit| (*watched, edit, prepare()))).collect();
    // Stamps are trusted only once they are two seconds old.
    std::thread::sleep(Duration::from_millis(2100));
    for (is_watched, (name, edit), top) in cases {
        let tree = open(top.path());
        let before = tree.snapshot().unwrap();
        if is_watched {
            assert!(Arc::ptr_eq(&before, &tree.snapshot().unwrap()), "{name}");
            let is_watched_soon = |_| {
                std::thread::sleep(Duration::from_millis(2));
                tree.is_watched()
            };
            assert!((0..5000).any(is_watched_soon), "{name}");
            assert!(Arc::ptr_eq(&before, &tree.snapshot().unwrap()), "{name}");
        }
        edit(top.path()).unwrap();
        let after = tree.snapshot().unwrap().manifest("base").unwrap();
        assert_ne!(after, before.manifest("base").unwrap(), "{name}");
        assert_eq!(after, open(top.path()).snapshot().unwrap().manifest("base").unwrap(), "{name}");
    }
}
