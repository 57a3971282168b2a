use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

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
    let (first, second) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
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
    files.prefetch(files.manifest("base").unwrap().files.values()).unwrap();
    assert_eq!(read(&files, "49").unwrap(), b"49");
    assert_eq!(requests.load(Ordering::Relaxed), 2, "one for the manifest and one for the files");
}
