//! The cache of sources.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use fastrand::Rng;
use natron_model::{Chunk, Verdict};

use super::minion;
use crate::support::fixtures::snapshot;
use crate::testing::{Trial, WebServer, chunk, pick, run};

#[test]
fn caching_and_dropping_are_predicted_and_then_rest() {
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let cache = tempfile::tempdir().unwrap();
        let mut minion = minion();
        minion.facts.opts.insert("cachedir", cache.path());
        // The cache's folders are Natron's own, and no undo removes them.
        std::fs::create_dir_all(cache.path().join("files/base/kit/b")).unwrap();
        let random_state = |id| {
            let url = pick(rng, &["salt://kit/a", "salt://kit/b/a", "salt://missing"]);
            match rng.u8(..4) {
                0 => chunk(id, "file.not_cached", url, ""),
                1 => chunk(id, "file.cached", url, &format!("source_hash: {}", "a".repeat(32))),
                _ => chunk(id, "file.cached", url, ""),
            }
        };
        let chunks: Vec<Chunk> = (0..6).map(random_state).collect();
        let snapshot = &|| snapshot(cache.path());
        Trial { seed, minion: &minion, chunks: &chunks, snapshot }.preview_and_apply();
        Trial { seed, minion: &minion, chunks: &chunks[5..], snapshot }.check_at_rest();
    }
}

#[test]
fn a_download_is_repeated_only_when_its_tag_changes() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/tool", listener.local_addr().unwrap());
    // It serves one version to each request, and gives the statuses that it answered with.
    let server = thread::spawn(move || {
        ["v1", "v1", "v2"].map(|version| {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let is_current =
                lines.filter(|line| line.to_lowercase() == format!("if-none-match: \"{version}\"")).count() > 0;
            let (status, body) = if is_current { (304, "") } else { (200, version) };
            write!(stream, "HTTP/1.1 {status} OK\r\nETag: \"{version}\"\r\nConnection: close\r\n\r\n{body}").unwrap();
            status
        })
    });
    let top = tempfile::tempdir().unwrap();
    let mut minion = minion();
    minion.facts.opts.insert("cachedir", top.path().join("cache"));
    minion.facts.opts.insert("no_proxy", vec!["*"]);
    let path = top.path().join("tool");
    let contents = [(); 3].map(|()| {
        run(&minion, &[chunk(0, "file.managed", path.as_path(), &format!("source: '{url}', use_etag: true"))], false);
        std::fs::read_to_string(&path).unwrap()
    });
    assert_eq!(contents, ["v1", "v1", "v2"]);
    assert_eq!(server.join().unwrap(), [200, 304, 200]);
}

#[test]
fn a_hash_is_checked_also_with_use_etag() {
    let server = WebServer::start(|_, _| (200, "other".to_owned()));
    let top = tempfile::tempdir().unwrap();
    let mut minion = minion();
    minion.facts.opts.insert("cachedir", top.path().join("cache"));
    minion.facts.opts.insert("no_proxy", vec!["*"]);
    let path = top.path().join("tool");
    let url = format!("http://{}/tool", server.address);
    let arguments = format!("source: '{url}', use_etag: true, source_hash: {}", "a".repeat(64));
    let result = run(&minion, &[chunk(0, "file.managed", path.as_path(), &arguments)], false).remove(0);
    assert_eq!(result.verdict, Verdict::Failed, "{result:?}");
    assert!(result.comment.contains("does not match actual checksum"), "{result:?}");
    assert!(!path.exists());
}
