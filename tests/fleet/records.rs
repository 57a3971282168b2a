//! The record of a state run, on its way from the engine to the store.

use jiff::Timestamp;
use natron_bus::minion::{FromMaster, FromMinion};
use natron_model::{Jid, ResourceId, ResourceState, RunRecord};
use natron_store::{ChangeRecord, Store};
use natron_value::yaml;

use crate::events::Watcher;
use crate::harness::peer::Peer;
use crate::harness::postgres::Postgres;
use crate::harness::{Fleet, gate, json, wait_for, wait_until};
use crate::stopping::orchestrate;
use crate::store::{connect, returned};

const SECRET: &str = "Zx81-hunter2";
const SETS_VARIABLE: &str = "quiet: test.nop\nstage:\n  environ.setenv: [name: STAGE, value: live]\n";

fn sqlite(fleet: &Fleet) -> Store {
    Store::open(&fleet.master.data_dir().join("store.sqlite")).unwrap()
}

fn run(fleet: &Fleet, args: &[&str]) -> Jid {
    let (client, jid) = fleet.follow(args);
    client.finish().ok();
    jid.parse().unwrap()
}

fn record(store: &Store, jid: &Jid) -> RunRecord {
    let (minion, _) = store.standings(jid).unwrap().remove(0);
    let result = store.result(jid, &minion).unwrap().unwrap();
    result.value.as_run().unwrap_or_else(|| panic!("no record: {result:?}")).clone()
}

fn changes(store: &Store, jid: &Jid) -> Vec<ChangeRecord> {
    store.changes(jid).map(Result::unwrap).collect()
}

fn check_record_and_changes(fleet: &Fleet, store: &Store) {
    fleet.state("app.sls", SETS_VARIABLE);
    let before = Timestamp::now();
    let jid = run(fleet, &["web1", "state.apply", "app"]);
    let applied = record(store, &jid);
    let state = &applied.states[1];
    let timing = state.timing.unwrap();
    assert!([before, applied.started, timing.started, applied.finished, Timestamp::now()].is_sorted());
    assert_eq!((state.full_function().as_str(), state.sls.as_deref()), ("environ.setenv", Some("app")));
    let origin = state.origin.as_ref().unwrap();
    assert!(origin.file.ends_with("/salt/app.sls") && origin.line > 1, "{origin}");
    assert!(!applied.is_dry_run);

    let [row] = &changes(store, &jid)[..] else { panic!("not one change: {:?}", changes(store, &jid)) };
    assert_eq!((row.minion.as_str(), row.time, row.details.state.id.as_str()), ("web1", timing.started, "stage"));
    assert_eq!(row.details.state.place, Some(format!("{}:{}", origin.file, origin.line)));
    assert_eq!(state.subjects, [ResourceId { name: "STAGE".to_owned(), ..row.details.change.resource.clone() }]);
    assert_eq!(row.details.change.before, ResourceState::Absent);
    assert!(matches!(row.details.change.after, ResourceState::Present(_)));

    let dry = run(fleet, &["web1", "state.apply", "app", "test=True"]);
    assert!(record(store, &dry).is_dry_run && changes(store, &dry).is_empty());
    assert!(applied.revision.is_some() && record(store, &dry).revision == applied.revision);

    fleet.state("app.sls", "quiet: test.nop");
    let converged = run(fleet, &["web1", "state.apply", "app"]);
    assert_eq!(changes(store, &converged), []);
    assert_ne!(record(store, &converged).revision, applied.revision);
}

#[test]
fn a_run_is_stored_with_its_times_its_tree_and_a_row_for_each_change() {
    let fleet = Fleet::with(&["web1"]);
    check_record_and_changes(&fleet, &sqlite(&fleet));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_is_stored_the_same_way_in_postgres() {
    let database = Postgres::started();
    let fleet = Fleet::plan(&["web1"]).master_config(&format!("database: {}", database.url())).start();
    check_record_and_changes(&fleet, &connect(&database.url()).unwrap());
}

#[test]
fn a_scheduled_run_and_an_orchestration_have_records_too() {
    let schedule = "schedule: {app: {function: state.apply, args: [app], seconds: 3600, run_on_start: true}}";
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", schedule);
    fleet.state("app.sls", SETS_VARIABLE);
    let fleet = fleet.start();
    let store = sqlite(&fleet);
    let scheduled = wait_for("the scheduled run is stored", || store.latest_job().unwrap());
    assert_eq!(changes(&store, &scheduled.jid).len(), 1);

    fleet.state("o.sls", &format!("{SETS_VARIABLE}step:\n  salt.state: [tgt: web1, sls: app]\n"));
    let (client, jid) = orchestrate(&fleet, &["o"]);
    let shown = client.finish().ok().has("Updating web1").has("Summary for web1").stdout;
    assert_eq!(fleet.run(&["jobs.lookup_jid", &jid]).ok().stdout, shown);
    let jid = jid.parse().unwrap();
    let orchestration = record(&store, &jid);
    assert!(orchestration.revision.is_some() && orchestration.states.len() == 3);
    assert_eq!(changes(&store, &jid)[0].details.state.id, "stage");
}

#[test]
fn a_journalled_record_holds_no_secret_and_reaches_the_store_and_events_after_a_restart() {
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [db]}");
    fleet.pillar("db.sls", &format!("db_password: {SECRET}"));
    let secret = "{{ pillar.db_password }}";
    let waits = json!(gate("run"));
    let states = format!(
        "for-{secret}:\n  environ.setenv: [name: 'A{secret}', value: 'as {secret}']\nwait:\n  cmd.run: [name: {waits}]\n"
    );
    fleet.state("app.sls", &states);
    let watcher = Watcher::start(&fleet);
    let jid = fleet.submit(&["web1", "state.apply", "app"]);
    let minion = fleet.minion("web1");
    minion.wait_at_gate("run");
    minion.kill();
    minion.open_gate("run");
    wait_until("the result is journalled", || minion.data_dir().join(format!("jobs/{jid}.result")).exists());
    assert_eq!(minion.files_holding("as **********").len(), 1);
    assert_eq!(minion.files_holding(SECRET), [""; 0]);

    minion.start();
    let event = watcher.first("salt/job/*/ret/web1");
    let result = &event["return"]["environ_|-for-**********_|-A**********_|-setenv"];
    assert!(result["start_time"].is_string() && !event.to_string().contains(SECRET), "{event}");
    assert_eq!(changes(&sqlite(&fleet), &jid.parse().unwrap())[0].details.change.resource.name, "A**********");
    assert_eq!(fleet.master.files_holding(SECRET), [""; 0]);
}

#[test]
fn a_run_that_comes_in_salts_shape_is_shown_and_judged_like_any_other() {
    let fleet = Fleet::plan(&[]).start();
    let mut minion = Peer::join(&fleet, "old1", Default::default());
    fleet.state("o.sls", "step:\n  salt.state: [tgt: old1, sls: app]\n");
    let (client, _) = orchestrate(&fleet, &["o"]);
    let Ok(FromMaster::Offer(offer)) = minion.receive() else { panic!("no job was offered") };
    let run = "cmd_|-a_|-make_|-run: {result: true, comment: Ran, changes: {retcode: 0}, start_time: '10:00:00.5'}";
    let mut result = returned(yaml::load(run).unwrap());
    result.is_state_run = true;
    minion.send(&FromMinion::Finished { jid: offer.jid.clone(), result: result.into() });
    minion.pillar();
    client.finish().ok().has("Updating old1");
    fleet.run(&["jobs.lookup_jid", offer.jid.as_str()]).ok().has("Name: make").has("Started: 10:00:00.5");
}
