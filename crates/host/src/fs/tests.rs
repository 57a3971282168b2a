use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::symlink;

use super::place::may_follow;
use super::*;

fn mode_of(path: &Path) -> u32 {
    Host::new().lstat(path).unwrap().unwrap().mode
}

#[test]
fn new_files_follow_the_umask_and_old_ones_keep_their_mode() {
    let folder = tempfile::tempdir().unwrap();
    let host = Host::new().with_umask(0o027);
    let path = folder.path().join("a/b/file");
    host.make_dirs(folder.path().join("a/b"), Attributes::KEEP).unwrap();
    host.write_file(&path, b"one", Attributes::KEEP).unwrap();
    assert_eq!((mode_of(&folder.path().join("a")), mode_of(&path)), (0o750, 0o640));
    host.set_attributes(&path, Attributes::mode(0o4711), Links::Follow).unwrap();
    host.write_file(&path, b"two", Attributes::KEEP).unwrap();
    assert_eq!((mode_of(&path), host.read_text(&path).unwrap().unwrap().as_str()), (0o4711, "two"));
}

#[test]
fn a_stream_that_breaks_leaves_the_old_file_and_nothing_else() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("cut off"))
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let host = Host::new();
    let path = folder.path().join("file");
    fs::write(&path, "old").unwrap();
    let stream = io::repeat(b'x').take(1 << 20).chain(Broken);
    let error = host.write_stream(&path, stream, Attributes::KEEP, Links::Follow).unwrap_err();
    assert_eq!(error.to_string(), format!("{}: cut off", path.display()));
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(host.list_dir(folder.path()).unwrap(), ["file"]);
}

#[test]
fn writes_go_through_a_link_or_replace_it() {
    let folder = tempfile::tempdir().unwrap();
    let host = Host::new();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("real")).unwrap();
    symlink(at("real"), at("absolute")).unwrap();
    symlink("../real/../absolute/target", at("real/link")).unwrap();
    host.write_file(at("absolute/link"), b"through", Attributes::KEEP).unwrap();
    host.write_stream(at("absolute/link"), &b"instead"[..], Attributes::KEEP, Links::NoFollow).unwrap();
    assert_eq!([at("real/target"), at("real/link")].map(|path| fs::read(path).unwrap()), [b"through", b"instead"]);
    symlink("loop", at("loop")).unwrap();
    assert!(host.write_file(at("loop"), b"", Attributes::KEEP).unwrap_err().to_string().contains("symbolic links"));
}

#[test]
fn trees_are_copied_and_removed_without_entering_links() {
    let folder = tempfile::tempdir().unwrap();
    let host = Host::new();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir_all(at("tree/sub")).unwrap();
    fs::create_dir(at("kept")).unwrap();
    fs::write(at("kept/precious"), "").unwrap();
    fs::write(at("tree/sub/leaf"), "leaf").unwrap();
    symlink("../../kept", at("tree/sub/escape")).unwrap();
    host.copy(at("tree"), at("copy"), Stat::attributes).unwrap();
    let copied = host.walk(at("copy"), usize::MAX).unwrap();
    let kinds: Vec<_> = copied.iter().map(|entry| entry.stat.kind).collect();
    assert_eq!(kinds, [FileKind::Directory, FileKind::Symlink, FileKind::File]);
    assert_eq!([host.remove(at("tree")).unwrap(), host.remove(at("tree/sub")).unwrap()], [true, false]);
    assert!(host.remove(at("kept/..")).is_err());
    assert!(at("kept/precious").exists() && !at("tree").exists());
}

#[test]
fn a_users_link_leads_only_to_what_is_theirs() {
    const USER: u32 = 54_321;
    let folder = |uid, mode| Stat { uid, mode, ..Stat::default() };
    assert!(!may_follow(USER, &folder(USER, 0o755), 0));
    assert!(!may_follow(USER, &folder(0, 0o1777), USER + 1));
    assert!(may_follow(USER, &folder(USER, 0o755), USER));
    assert!(may_follow(USER, &folder(0, 0o755), 0));
    assert!(may_follow(0, &folder(USER, 0o755), 0));
}

#[test]
fn checksums_match_known_answers() {
    let digests = HashAlgorithm::ALL.map(|algorithm| algorithm.digest(&b"abc"[..]).unwrap().hex);
    assert_eq!(digests.each_ref().map(|hex| &hex[..8]), ["90015098", "a9993e36", "ba7816bf", "cb00753f", "ddaf35a1"]);
    assert_eq!(digests.map(|hex| HashAlgorithm::from_digits(hex.len()).unwrap()), HashAlgorithm::ALL);
}
