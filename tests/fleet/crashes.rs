//! `kill -9` at each stage of a job, and links that fail.

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, getpgid};

use self::Stage::*;
use crate::events::Watcher;
use crate::harness::relay::{Flow, Relay};
use crate::harness::{Background, Fleet, gate, wait_until};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Stage {
    /// The minion's claim has not reached the master.
    Claimed,
    /// The master's permit has not reached the minion.
    Permitted,
    Compiling,
    Running,
    /// The result has not reached the master.
    Finished,
    /// The master's receipt has not reached the minion.
    Stored,
}

/// One job that has been brought to a stage, and is held there.
struct Scene {
    client: Background,
    jid: String,
    relay: Relay,
    fleet: Fleet,
}

impl Scene {
    fn at(stage: Stage) -> Scene {
        let fleet = Fleet::plan(&["web1"]).minion_config("web1", "log_level: debug");
        let relay = Relay::before(&fleet, "web1");
        let fleet = fleet.start();
        fleet.state(
            "job.sls",
            &format!("# {{{{ salt['cmd.shell']('{}') }}}}\n'{}': cmd.run", gate("compile"), gate("run")),
        );
        // Its answer shows that the welcome has arrived.
        fleet.natron(&["web1", "test.ping"]).ok();
        relay.allow(Flow::OnlyToMinion);
        let (client, jid) = fleet.follow(&["-t", "60", "web1", "state.apply", "job"]);
        let minion = fleet.minion("web1");
        minion.wait_for_log(&format!("job {jid}: claimed"));
        if stage >= Permitted {
            relay.allow(Flow::OnlyToMaster);
            fleet.wait_for_standing(&jid, "web1", "running");
        }
        if stage >= Compiling {
            relay.allow(Flow::BothWays);
            minion.wait_at_gate("compile");
        }
        if stage >= Running {
            minion.open_gate("compile");
            minion.wait_at_gate("run");
        }
        if stage >= Finished {
            relay.allow(Flow::Silent);
            minion.open_gate("run");
            wait_until("the result is journalled", || minion.data_dir().join(format!("jobs/{jid}.result")).exists());
        }
        if stage >= Stored {
            relay.allow(Flow::OnlyToMaster);
            fleet.wait_for_standing(&jid, "web1", "succeeded");
        }
        Scene { client, jid, relay, fleet }
    }

    /// Lets everything go on, and checks how the job ended and how often its two commands ran.
    fn ends(self, status: &str, runs: [usize; 2]) {
        let Scene { client, jid, fleet, relay: _relay } = self;
        let minion = fleet.minion("web1");
        ["compile", "run"].iter().for_each(|name| minion.open_gate(name));
        let code = i32::from(status != "succeeded");
        client.finish().exits(code);
        assert_eq!(fleet.standing(&jid, "web1"), status);
        fleet.run(&["jobs.lookup_jid", &jid]).exits(code);

        // A repeat of the job would come before this one.
        fleet.wait_up(&["web1"]);
        fleet.natron(&["web1", "cmd.run", "true"]).ok();
        wait_until("the journal is empty", || minion.data_dir().join("jobs").read_dir().unwrap().next().is_none());
        assert_eq!(["compile", "run"].map(|name| minion.runs(name)), runs);
    }
}

fn kill_master(stage: Stage) -> Scene {
    let scene = Scene::at(stage);
    scene.fleet.master.kill();
    scene.relay.cut();
    scene.fleet.master.start();
    scene
}

fn kill_minion(stage: Stage) -> Scene {
    with_minion_dead(Scene::at(stage), |_| {})
}

/// As in a power cut, the job's processes die with the daemon.
fn kill_host(stage: Stage) -> Scene {
    with_minion_dead(Scene::at(stage), |scene| {
        let shell = scene.fleet.minion("web1").host_file(if stage == Compiling { "compile.runs" } else { "run.runs" });
        let group = getpgid(Some(Pid::from_raw(shell.trim().parse().unwrap()))).unwrap();
        assert_ne!(group, getpgid(None).unwrap());
        killpg(group, Signal::SIGKILL).unwrap();
    })
}

fn with_minion_dead(scene: Scene, meanwhile: impl FnOnce(&Scene)) -> Scene {
    scene.fleet.minion("web1").kill();
    meanwhile(&scene);
    scene.relay.cut();
    scene.fleet.wait_down(&["web1"]);
    scene.fleet.minion("web1").start();
    scene
}

macro_rules! crashes {
    ($($name:ident: $crash:ident($stage:ident) => $status:literal, $runs:expr;)*) => {$(
        #[test]
        fn $name() {
            $crash($stage).ends($status, $runs);
        }
    )*};
}

crashes! {
    master_dies_before_the_claim: kill_master(Claimed) => "succeeded", [1, 1];
    master_dies_after_the_permit: kill_master(Permitted) => "succeeded", [1, 1];
    master_dies_during_the_compile: kill_master(Compiling) => "succeeded", [1, 1];
    master_dies_during_the_run: kill_master(Running) => "succeeded", [1, 1];
    master_dies_before_the_result: kill_master(Finished) => "succeeded", [1, 1];
    master_dies_after_storing_the_result: kill_master(Stored) => "succeeded", [1, 1];

    minion_dies_before_its_claim_arrives: kill_minion(Claimed) => "not connected", [0, 0];
    minion_dies_before_the_permit_arrives: kill_minion(Permitted) => "interrupted", [0, 0];
    minion_dies_during_the_compile: kill_minion(Compiling) => "succeeded", [1, 1];
    minion_dies_during_the_run: kill_minion(Running) => "succeeded", [1, 1];
    minion_dies_before_its_result_arrives: kill_minion(Finished) => "succeeded", [1, 1];
    minion_dies_before_the_receipt_arrives: kill_minion(Stored) => "succeeded", [1, 1];

    host_dies_during_the_compile: kill_host(Compiling) => "interrupted", [1, 0];
    host_dies_during_the_run: kill_host(Running) => "interrupted", [1, 1];
}

#[test]
fn both_ends_notice_a_silent_link_and_the_result_still_arrives() {
    let fleet = Fleet::plan(&["web1"]).master_config("heartbeat_interval: 0.8");
    let relay = Relay::before(&fleet, "web1");
    let fleet = fleet.start();
    let minion = fleet.minion("web1");
    let (client, jid) = fleet.follow(&["-t", "2", "web1", "cmd.run", &gate("job")]);
    minion.wait_at_gate("job");
    relay.allow(Flow::Silent);
    fleet.master.wait_for_log("web1 was disconnected: the peer has been silent");
    minion.wait_for_log("the peer has been silent");
    client.finish().exits(1).has("[Interrupted]").has("may still be running");

    let watcher = Watcher::start(&fleet);
    minion.open_gate("job");
    relay.cut();
    fleet.wait_for_standing(&jid, "web1", "succeeded");
    fleet.run(&["jobs.lookup_jid", &jid]).ok().has("passed");
    assert_eq!(minion.runs("job"), 1);
    watcher.catch_up(&fleet);
    let announced = watcher.all(&format!("salt/job/{jid}/ret/web1"));
    assert_eq!(announced.iter().map(|data| &data["state"]).collect::<Vec<_>>(), ["succeeded"]);
}
