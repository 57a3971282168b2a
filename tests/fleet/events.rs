//! Events: their tags and data, what a minion may send, `state.event` and the ZeroMQ socket.

use std::time::Duration;

use natron_bus::KeyPair;
use natron_bus::minion::{JobRequest, MinionEvent, Reply};
use natron_secrets::Redacted;
use natron_value::Map;
use zeromq::{Socket, SocketRecv, SubSocket};

use crate::harness::peer::{Peer, runtime};
use crate::harness::{Background, Fleet, Json, PATIENCE, json, wait_for, wait_until};

/// A `natron-run state.event` that is known to be listening.
pub struct Watcher(Background);

impl Watcher {
    pub fn start(fleet: &Fleet) -> Watcher {
        let watcher = Watcher(fleet.run_in_background(&["state.event"]));
        watcher.catch_up(fleet);
        watcher
    }

    /// Returns once all that the master has published is printed.
    pub fn catch_up(&self, fleet: &Fleet) {
        let mark = format!("mark/{}", fastrand::u64(..));
        wait_until("state.event to print", || {
            fleet.run(&["event.send", &mark]).ok();
            self.0.stdout().contains(&mark)
        });
    }

    /// The data of the events so far whose tags match.
    pub fn all(&self, glob: &str) -> Vec<Json> {
        let printed = self.0.stdout();
        let events = printed.lines().filter_map(|line| line.split_once('\t'));
        let wanted = events.filter(|(tag, _)| natron_model::glob::matches(glob, tag));
        wanted.filter_map(|(_, data)| serde_json::from_str(data).ok()).collect()
    }

    pub fn first(&self, glob: &str) -> Json {
        wait_for(glob, || self.all(glob).into_iter().next())
    }
}

fn send(peer: &mut Peer, token: u64, tag: &str, data: &str) -> Result<(), String> {
    match peer.ask(JobRequest::Event(MinionEvent {
        is_from_beacon: false,
        token,
        tag: Redacted::by_shape(tag.to_owned()),
        data: Redacted::by_shape(data.into()),
    })) {
        Reply::Failed(errors) => Err(errors.to_string()),
        _ => Ok(()),
    }
}

#[test]
fn jobs_are_announced_without_their_secrets() {
    let fleet = Fleet::with(&["web1", "db1"]);
    fleet.minion("db1").stop();
    fleet.wait_down(&["db1"]);
    let watcher = Watcher::start(&fleet);
    let jid = fleet.submit(&["*", "test.arg", "plain", "password=hunter22"]);

    let new = watcher.first(&format!("salt/job/{jid}/new"));
    assert_eq!((&new["fun"], &new["tgt"], &new["minions"]), (&json!("test.arg"), &json!("*"), &json!(["db1", "web1"])));
    assert_eq!(new["arg"], json!(["plain", {"password": "**********", "__kwarg__": true}]));
    let ret = watcher.first(&format!("salt/job/{jid}/ret/web1"));
    assert_eq!(
        (&ret["id"], &ret["success"], &ret["return"]["args"]),
        (&json!("web1"), &json!(true), &json!(["plain"]))
    );
    assert_eq!(watcher.first(&format!("natron/job/{jid}/missing/db1"))["state"], "not connected");
    assert!(!watcher.0.stdout().contains("hunter22"));
}

#[test]
fn a_minion_is_announced_from_its_key_to_its_start_but_not_when_it_reconnects() {
    let fleet = Fleet::plan(&["web1"]).master_config("auto_accept: False");
    fleet.master.start();
    let watcher = Watcher::start(&fleet);
    fleet.minion("web1").start();
    assert_eq!(watcher.first("salt/auth")["act"], "pend");
    fleet.key(&["-y", "-a", "web1"]).ok();
    assert_eq!(watcher.first("salt/minion/web1/start")["id"], "web1");
    assert_eq!(
        (&watcher.first("salt/key")["act"], &watcher.all("salt/auth")[1]["act"]),
        (&json!("accept"), &json!("accept"))
    );

    fleet.minion("web1").freeze();
    fleet.master.restart();
    let watcher = Watcher::start(&fleet);
    fleet.minion("web1").thaw();
    fleet.wait_up(&["web1"]);
    fleet.natron(&["web1", "test.ping"]).ok();
    watcher.first("salt/job/*/ret/web1");
    assert!(watcher.all("salt/minion/*").is_empty());
}

#[test]
fn jobs_states_and_calls_send_events_that_bear_their_origin() {
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [db]}");
    fleet.pillar("db.sls", "db_password: hunter22");
    fleet.state(
        "app.sls",
        "app/state:\n  event.send:\n    - data: {url: 'me:{{ pillar.db_password }}'}\n    - fire_event: done",
    );
    let watcher = Watcher::start(&fleet);

    fleet.natron(&["web1", "event.send", "app/job", "{id: db1}", "with_grains=[id]", "more=1"]).ok();
    let event = watcher.first("app/job");
    assert_eq!(
        (&event["id"], &event["data"]),
        (&json!("web1"), &json!({"grains": {"id": "web1"}, "more": 1, "id": "db1"}))
    );
    fleet.call("web1", &["event.fire_master", "hello", "app/call"]).ok();
    assert_eq!(watcher.first("app/call")["data"], "hello");

    fleet.natron(&["web1", "state.apply", "app", "test=True"]).ok().has("would have been fired");
    watcher.catch_up(&fleet);
    assert!(watcher.all("app/state").is_empty());
    fleet.natron(&["web1", "state.apply", "app"]).ok();
    assert_eq!(watcher.first("app/state")["data"], json!({"url": "me:**********"}));
    assert_eq!(watcher.first("salt/state_result/*/web1/done")["id"], "web1");

    fleet.call("web1", &["event.send", "salt/minion/db1/start"]).exits(1).has("belongs to the master");
    fleet.call("web1", &["--local", "event.send", "app/local"]).exits(1).has("False");
}

#[test]
fn a_minions_events_are_bounded_in_size_and_rate() {
    let fleet = Fleet::with(&[]);
    let mut peer = Peer::join(&fleet, "noisy", Map::new());
    assert!(send(&mut peer, 0, "big", &"x".repeat(2 << 20)).unwrap_err().contains("limit of 1 MiB"));
    let large = "x".repeat(1_000_000);
    let refusal = (0..500).find_map(|token| send(&mut peer, token, "many", &large).err());
    assert!(refusal.unwrap().contains("faster than the limit"));
    assert_eq!(send(&mut Peer::join(&fleet, "quiet", Map::new()), 0, "one", ""), Ok(()));
}

#[test]
fn a_repeated_request_fires_once_even_across_a_restart() {
    let fleet = Fleet::with(&[]);
    let key = KeyPair::generate();
    let fired = |tokens: &[u64]| {
        let watcher = Watcher::start(&fleet);
        let (mut peer, _) = Peer::enrol(&fleet, "web1", &key);
        peer.introduce(Map::new());
        tokens.iter().for_each(|token| send(&mut peer, *token, "app/x", &token.to_string()).unwrap());
        watcher.catch_up(&fleet);
        watcher.all("app/x").iter().map(|event| event["data"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(fired(&[1, 1, 2]), ["1", "2"]);
    fleet.master.kill();
    fleet.master.start();
    assert_eq!(fired(&[2, 3]), ["3"]);
}

#[test]
fn state_event_filters_counts_and_stops_with_its_client() {
    let fleet = Fleet::with(&[]);
    let watch = |args: &[&str]| {
        let mut watching = fleet.run_in_background(&[&["state.event"], args].concat());
        wait_until("state.event to end", || {
            for tag in ["app/b", "app/a1"] {
                fleet.run(&["event.send", tag, "{n: 1}"]).ok();
            }
            !watching.is_running()
        });
        watching.finish().ok()
    };
    let lines = watch(&["app/a*", "count=2"]).stdout;
    assert_eq!(
        lines.lines().map(|line| line.starts_with("app/a1\t{\"n\": 1, \"_stamp\": ")).collect::<Vec<_>>(),
        [true; 2]
    );
    watch(&[r"app/a\d", "count=1", "pretty=True"]).has("\n    \"n\": 1\n}").lacks("app/b");
    assert_eq!(watch(&["count=1", "quiet=True"]).stdout, "");

    // Each watcher has a thread, which a later one can take over only if the earlier one has stopped.
    let threads = || std::fs::read_dir(format!("/proc/{}/task", fleet.master.pid())).unwrap().count();
    let before = threads();
    for _ in 0..12 {
        let quiet = fleet.run_in_background(&["state.event", "never"]);
        fleet.run(&["manage.up"]).ok();
        drop(quiet);
    }
    assert!(threads() < before + 6);
}

#[test]
fn a_subscriber_that_stops_reading_is_dropped_and_holds_up_nobody() {
    // Past the backlog of 32 MiB, and past one minion's allowance.
    const EVENTS: u64 = 36;
    let fleet = Fleet::with(&[]);
    let endpoint = format!("ipc://{}", fleet.master.data_dir().join("events.sock").display());
    // A runtime that is not driven reads nothing.
    let subscribe = || {
        let runtime = runtime();
        let mut socket = SubSocket::new();
        runtime.block_on(async {
            socket.subscribe("app/").await.unwrap();
            socket.connect(&endpoint).await.unwrap();
        });
        wait_for("a first event", || {
            fleet.run(&["event.send", "app/ready"]).ok();
            runtime.block_on(async { tokio::time::timeout(Duration::from_millis(100), socket.recv()).await.ok() })
        })
        .unwrap();
        (runtime, socket)
    };
    let _stalled = subscribe();
    let (runtime, mut brisk) = subscribe();

    let text = "x".repeat(1_000_000);
    let mut peers: Vec<_> = (0..2).map(|number| Peer::join(&fleet, &format!("m{number}"), Map::new())).collect();
    for token in 0..EVENTS {
        send(&mut peers[token as usize % 2], token, &format!("app/{token}"), &text).unwrap();
        let frames = std::iter::repeat_with(|| {
            runtime.block_on(async { tokio::time::timeout(PATIENCE, brisk.recv()).await }).unwrap().unwrap().into_vec()
        })
        .find(|frames| frames[0] != "app/ready")
        .unwrap();
        assert_eq!(frames[0], format!("app/{token}"));
        assert!(frames[1].starts_with(b"{\"id\": \"m") && frames[1].len() > text.len());
    }
    fleet.master.wait_for_log("dropped a subscriber of the event socket");
}
