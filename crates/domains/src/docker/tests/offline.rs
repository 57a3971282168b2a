//! What holds without an engine.

use natron_host::http::Listener;
use natron_model::{FromArgument, Verdict};

use super::{call, minion_for};
use crate::docker::client::{Route, parse_url};
use crate::docker::names::{Name, Reference};
use crate::testing::{chunk, run};

#[test]
fn an_engine_that_is_down_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let minion = &minion_for(&format!("unix://{}/engine.sock", folder.path().display()));
    let states = [
        ("docker_container.running", "image: box"),
        ("docker_container.run", "image: box"),
        ("docker_container.stopped", "error_on_absent: false"),
        ("docker_container.absent", ""),
        ("docker_image.present", ""),
        ("docker_image.absent", ""),
        ("docker_network.present", ""),
        ("docker_network.absent", ""),
        ("docker_volume.present", ""),
        ("docker_volume.absent", ""),
    ];
    let chunks = Vec::from_iter(states.iter().enumerate().map(|(id, state)| chunk(id, state.0, "web", state.1)));
    for result in [true, false].into_iter().flat_map(|test| run(minion, &chunks, test)) {
        assert_eq!(result.verdict, Verdict::Failed, "{result:?}");
        assert!(result.comment.starts_with("Cannot reach the container engine at unix:///"), "{result:?}");
    }
    for function in ["docker.exists", "docker.resolve_image_id", "docker.resolve_tag", "docker.wait"] {
        assert!(call(minion, function, "name: web").unwrap_err().to_string().starts_with("Cannot reach"));
    }
}

#[test]
fn users_text_cannot_reshape_a_request() {
    for text in ["", "..", "-a", "a/b", "a/../b", "a?force=1", "a#", "a%2Fb", "a b", "a\r\nHost: b", "ä"] {
        assert!(Name::from_value(text.into()).is_err(), "{text:?}");
        assert_eq!(Reference::from_value(text.into()).is_ok(), text == "a/b", "{text:?}");
    }
    assert_eq!(Route::new("/a").with("b", "c&d=e #").with("f", 1), Route::new("/a?b=c%26d%3De%20%23&f=1"));
}

#[test]
fn a_reference_always_has_a_tag_or_a_digest() {
    for (text, registry, parts, canonical) in [
        ("cafe", "docker.io", ("cafe", "latest"), "cafe:latest"),
        ("docker.io/library/box:1", "docker.io", ("docker.io/library/box", "1"), "box:1"),
        ("example.com:5000/a/b", "example.com:5000", ("example.com:5000/a/b", "latest"), "example.com:5000/a/b:latest"),
        ("a/b:1@sha256:ff", "docker.io", ("a/b", "sha256:ff"), "a/b@sha256:ff"),
    ] {
        let reference = Reference::new(text).unwrap();
        assert_eq!((reference.registry(), reference.parts(), &*reference.canonical()), (registry, parts, canonical));
    }
}

#[test]
fn an_address_is_a_socket_or_a_port() {
    assert_eq!(parse_url("unix://run/engine.sock"), Ok(Listener::Unix("/run/engine.sock".into())));
    assert_eq!(parse_url("tcp://[::1]:2375/"), Ok(Listener::Tcp("[::1]:2375".into())));
    for url in
        ["ssh://ann@example.com", "https://example.com:2376", "tcp://ann:secret@example.com:1", "/run/engine.sock"]
    {
        assert!(!parse_url(url).unwrap_err().to_string().contains("secret"));
    }
}
