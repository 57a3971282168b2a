//! Minions with an accepted key that break the rules.

use natron_bus::KeyPair;
use natron_bus::minion::{Compile, FromMaster, FromMinion, JobRequest, MinionReport, Reply};
use natron_fileserver::FileRequest;
use natron_jobs::JobResult;
use natron_model::{CompileRequest, ContentHash, Layer, Moment, PillarRequest, Selection};
use natron_value::{Map, map};

use crate::harness::peer::{Peer, any_jid};
use crate::harness::relay::{Flow, Relay};
use crate::harness::{Fleet, gate, json, wait_until, write};
use crate::store::returned;

const DB_PILLAR: &str = "db_key: only-for-db1";

fn fleet_with_secrets() -> Fleet {
    let fleet = Fleet::with(&["db1"]);
    fleet.pillar("top.sls", "base:\n  '*': [who]\n  db1: [db]\n  'id:db1': [match: grain, db]");
    fleet.pillar("who.sls", "who: {{ grains.id }} {{ opts.id }} {{ salt['config.get']('id') }}");
    fleet.pillar("db.sls", DB_PILLAR);
    fleet
}

/// Compiles an SLS as a peer that says it is `db1`, and gives all that comes back.
fn compile(peer: &mut Peer, selection: Selection, saltenv: Option<&str>) -> String {
    let request = CompileRequest { saltenv: saltenv.map(String::from), ..CompileRequest::new(selection, Layer::High) };
    let roots = map! { "base" => vec!["/"] };
    let opts = map! { "id" => "db1", "file_roots" => roots };
    let grains = map! { "id" => "db1" };
    let pillar = PillarRequest::default();
    let moment = Moment::now();
    let compile =
        Compile { request, pillar, opts, grains, moment, overridden: None, answers: Vec::new(), can_resume: false };
    format!("{:?}", peer.ask(JobRequest::Compile(Box::new(compile))))
}

#[test]
fn a_forged_id_gets_no_other_minions_pillar_or_jobs() {
    let fleet = fleet_with_secrets();
    fleet.natron(&["db1", "pillar.items"]).ok().has("only-for-db1");
    fleet.state("dump.sls", "dump: {test.nop: [name: {{ (grains.id ~ opts.id ~ pillar) | json }}]}");
    let forged = map! { "id" => "db1" };
    let mut rogue = Peer::join(&fleet, "rogue", forged.clone());
    assert_eq!(rogue.pillar(), map! { "who" => "rogue rogue rogue" });
    rogue.send(&FromMinion::Report(MinionReport { grains: forged.clone(), opts: forged }));
    assert_eq!(fleet.natron_json(&["--preview-target", "-G", "id:db1"]), json!(["db1"]));

    let dump = compile(&mut rogue, Selection::Sls(vec!["dump".into()]), None);
    assert!(dump.contains("roguerogue") && !dump.contains("db1"), "{dump}");
}

#[test]
fn no_name_path_or_hash_leads_out_of_the_state_tree() {
    let fleet = fleet_with_secrets();
    fleet.natron(&["db1", "pillar.items"]).ok();
    let mut rogue = Peer::join(&fleet, "rogue", Map::new());
    let hash = ContentHash::of(DB_PILLAR.as_bytes());
    for request in [FileRequest::Whole(vec![hash]), FileRequest::Part { hash, offset: 0 }] {
        assert!(matches!(rogue.ask(JobRequest::Files(request)), Reply::Failed(_)));
    }
    let absolute = fleet.path("pillar/db").display().to_string();
    for (selection, saltenv) in [
        (Selection::Sls(vec!["../pillar/db".into()]), None),
        (Selection::Sls(vec![absolute.clone()]), None),
        (Selection::Sls(vec!["db".into()]), Some("../pillar")),
        (Selection::Top(Some("../pillar/db.sls".into())), None),
        (Selection::Top(Some(absolute + ".sls")), None),
    ] {
        let answer = compile(&mut rogue, selection, saltenv);
        assert!(!answer.contains("only-for-db1"), "{answer}");
    }
    let elsewhere = PillarRequest { pillarenv: Some("../pillar".into()), ..PillarRequest::default() };
    assert!(!format!("{:?}", rogue.ask(JobRequest::Pillar(elsewhere))).contains("only-for-db1"));

    write(&fleet.path("outside.txt"), "beside the tree");
    fleet.natron(&["db1", "cp.get_file_str", "salt://../outside.txt"]).lacks("beside the tree");

    rogue.send_altered(&FromMinion::Claim(any_jid()), "202001", "../../");
    rogue.last_words();
    fleet.master.wait_for_log("rogue was disconnected: a message cannot be read");
}

#[test]
fn claims_and_results_for_anothers_job_change_nothing() {
    let fleet = Fleet::with(&["web1"]);
    let mut rogue = Peer::join(&fleet, "rogue", Map::new());
    let (client, jid) = fleet.follow(&["web1", "cmd.run", &gate("job")]);
    let mut forge = || {
        rogue.send(&FromMinion::Claim(jid.parse().unwrap()));
        assert!(matches!(rogue.receive(), Ok(FromMaster::Permit { granted: false, .. })));
        rogue.send(&FromMinion::Finished { jid: jid.parse().unwrap(), result: returned("forged").into() });
        rogue.ask(JobRequest::Outline);
    };
    fleet.minion("web1").wait_at_gate("job");
    forge();
    assert_eq!(fleet.standing(&jid, "web1"), "running");
    fleet.minion("web1").open_gate("job");
    client.finish().ok().lacks("forged").lacks("rogue");
    forge();
    assert_eq!(fleet.run_json(&["jobs.lookup_jid", &jid]), json!({"web1": "passed"}));
}

#[test]
fn a_minion_cannot_rewrite_its_own_history() {
    let fleet = Fleet::plan(&[]).start();
    let mut rogue = Peer::join(&fleet, "rogue", Map::new());
    let jid = fleet.submit(&["rogue", "test.ping"]);
    for result in [JobResult::failed("first"), returned("second")] {
        rogue.send(&FromMinion::Finished { jid: jid.parse().unwrap(), result: result.into() });
        rogue.ask(JobRequest::Outline);
    }
    fleet.run(&["jobs.lookup_jid", &jid]).exits(1).has("first");
}

#[test]
fn a_minion_that_stops_reading_is_dropped_and_the_others_go_on() {
    let fleet = Fleet::with(&["web1"]);
    let content = "x".repeat(1 << 20);
    let relay = Relay::new(&fleet);
    fleet.state("large.txt", &content);
    let mut deaf = Peer::connect_to(relay.port, &KeyPair::generate());
    deaf.send(&FromMinion::Enrol { id: "deaf".parse().unwrap(), autosign_grains: Default::default() });
    deaf.receive().unwrap();
    deaf.introduce(Map::new());
    relay.allow(Flow::OnlyToMaster);
    let request =
        Box::new(JobRequest::Files(FileRequest::Part { hash: ContentHash::of(content.as_bytes()), offset: 0 }));
    let ask = FromMinion::Ask { serial: 0, jid: any_jid(), request };
    wait_until("the master gives up on it", || {
        (0..30).for_each(|_| deaf.send(&ask));
        deaf.flush();
        fleet.natron(&["web1", "test.ping"]).ok();
        fleet.master.log().contains("deaf was disconnected: the peer does not read")
    });
    assert!(fleet.master.peak_memory() < 400);
}

#[test]
fn one_key_holds_only_so_many_connections() {
    let fleet = Fleet::with(&["web1"]);
    let key = KeyPair::generate();
    let _silent: Vec<_> = (0..40).map(|_| Peer::enrol(&fleet, "rogue", &key)).collect();
    let extra = Peer::connect(&fleet, &key);
    extra.send(&FromMinion::Enrol { id: "rogue".parse().unwrap(), autosign_grains: Default::default() });
    assert!(extra.last_words().is_empty());
    fleet.master.wait_for_log("rogue was disconnected: it has its limit of 40 connections");
    fleet.natron(&["web1", "test.ping"]).ok();
}
