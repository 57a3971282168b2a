//! What the master's port takes from peers without an accepted key.

use std::io::{Read, Write};
use std::net::TcpStream;

use natron_bus::minion::{Admission, FromMaster, FromMinion, JobRequest};
use natron_bus::{Connector, KeyPair};
use natron_model::PillarRequest;
use natron_value::Map;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::task::JoinSet;

use crate::harness::peer::{self, Peer, any_jid};
use crate::harness::{Fleet, PATIENCE, json, wait_until};

fn allow_many_sockets() {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
}

/// `web1` is accepted and connected, and nobody else will be.
fn closed_fleet(config: &str) -> Fleet {
    let fleet = Fleet::with(&["web1"]).master_config("auto_accept: false").master_config(config);
    fleet.master.restart();
    fleet.wait_up(&["web1"]);
    fleet
}

#[test]
fn an_unaccepted_rejected_or_impersonating_peer_gets_no_job_pillar_or_file() {
    let fleet = closed_fleet("");
    let key = KeyPair::generate();
    assert_eq!(Peer::enrol(&fleet, "banned", &key).1, Admission::Pending);
    fleet.key(&["-y", "-r", "banned"]).ok();
    let ask = |request| FromMinion::Ask { serial: 1, jid: any_jid(), request: Box::new(request) };
    let wishes =
        [ask(JobRequest::Outline), ask(JobRequest::Pillar(PillarRequest::default())), FromMinion::Claim(any_jid())];

    for wish in &wishes {
        let unenrolled = Peer::connect(&fleet, &key);
        unenrolled.send(wish);
        assert!(unenrolled.last_words().is_empty());
        for (id, expected) in
            [("new", Admission::Pending), ("banned", Admission::Rejected), ("web1", Admission::Denied)]
        {
            let (peer, admission) = Peer::enrol(&fleet, id, &key);
            assert_eq!(admission, expected);
            assert_eq!(fleet.natron_json(&["*", "test.ping"]), json!({"web1": true}));
            peer.introduce(Map::new());
            peer.send(wish);
            assert!(peer.last_words().is_empty(), "{id} was answered");
        }
    }
    let climber = Peer::connect(&fleet, &key);
    climber.send_altered(
        &FromMinion::Enrol { id: "xxxetc".parse().unwrap(), autosign_grains: Default::default() },
        "xxx",
        "../",
    );
    assert!(climber.last_words().is_empty());
    fleet.key(&["-L"]).ok().lacks("etc");
}

#[test]
fn garbage_and_oversized_frames_end_only_their_own_connection() {
    let fleet = Fleet::with(&["web1"]);
    let mut greeting = [0; 64];
    greeting[0] = 0xff;
    greeting[9] = 0x7f;
    greeting[10] = 3;
    greeting[12..16].copy_from_slice(b"NULL");
    let opening = [&greeting[..], b"\x04\x1c\x05READY\x0bSocket-Type\0\0\0\x06DEALER"].concat();
    let mut random = fastrand::Rng::with_seed(5);
    let noise: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(200).collect();
    for bytes in [
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        noise.clone(),
        [&opening[..], b"\x02\x7f\xff\xff\xff\xff\xff\xff\xff"].concat(),
        [&opening[..], &b"\x01\x01x".repeat(100)].concat(),
        [&opening[..], b"\x00\x08natron\x00\x01\x00\xc8", &noise].concat(),
        [&opening[..], b"\x00\x08natron\x00\x63"].concat(),
    ] {
        let mut stream = TcpStream::connect(("127.0.0.1", fleet.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE / 3)).unwrap();
        stream.write_all(&bytes).unwrap();
        let end = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert_ne!(end, Err(std::io::ErrorKind::WouldBlock), "the master kept listening to {bytes:?}");
    }
    fleet.master.wait_for_log("protocol version 99 and the master only up to 1; upgrade the master first");

    let wordy = Peer::connect(&fleet, &KeyPair::generate());
    wordy.send(&FromMinion::Progress { jid: any_jid(), activity: "x".repeat(1 << 20) });
    assert!(wordy.last_words().is_empty());
    fleet.natron(&["web1", "test.ping"]).ok();
    assert!(!fleet.master.log().contains("web1 left"));
}

#[test]
fn half_open_connections_are_bounded_and_lock_nobody_out() {
    allow_many_sockets();
    let mut fleet = Fleet::with(&["web1"]);
    let idle: Vec<_> = (0..800).map(|_| TcpStream::connect(("127.0.0.1", fleet.port)).unwrap()).collect();
    fleet.natron(&["web1", "test.ping"]).ok();
    fleet.add_minion("web2").start();
    fleet.wait_up(&["web2"]);
    let descriptors = || std::fs::read_dir(format!("/proc/{}/fd", fleet.master.pid())).unwrap().count();
    wait_until("the oldest have made way", || descriptors() < 600);
    assert!(fleet.master.peak_memory() < 150);
    drop(idle);
}

#[test]
fn a_thousand_enrolments_that_nobody_accepts_are_capped() {
    allow_many_sockets();
    let fleet = closed_fleet("max_pending_keys: 900");
    let runtime = peer::runtime();
    let connector = Connector::new(&KeyPair::generate()).unwrap();
    let port = fleet.port;
    let mut connections = Vec::new();
    for wave in 0..10 {
        let enrolments = (0..100).map(|number| {
            let connector = connector.clone();
            async move {
                let mut connection = peer::connect(port, &connector).await.unwrap();
                let id = format!("stranger-{wave}-{number}").parse().unwrap();
                connection.sender().send(&FromMinion::Enrol { id, autosign_grains: Default::default() }).unwrap();
                (connection.receive().await.unwrap(), connection)
            }
        });
        connections.extend(runtime.block_on(async { JoinSet::from_iter(enrolments).join_all().await }));
        fleet.natron(&["web1", "test.ping"]).ok();
    }
    let is_deferred = |answer: &FromMaster| matches!(answer, FromMaster::Admission(Admission::Deferred(_)));
    assert_eq!(connections.iter().filter(|(answer, _)| is_deferred(answer)).count(), 100);
    assert_eq!(fleet.key(&["-l", "pre"]).ok().stdout.matches("stranger").count(), 900);
    assert!(fleet.master.peak_memory() < 150);

    fleet.key(&["-y", "-d", "stranger-*"]).ok();
    assert_eq!(Peer::enrol(&fleet, "web2", &KeyPair::generate()).1, Admission::Pending);
}
