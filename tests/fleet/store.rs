//! The store. Each test runs on SQLite and on PostgreSQL.

use jiff::Timestamp;
use natron_jobs::{JobResult, Order};
use natron_model::target::{Target, TargetKind};
use natron_model::{
    Answer, Call, Change, Jid, JobStatus, KeyState, MinionId, ResourceId, ResourceState, Return, Revision, RunRecord,
    StateResult, Undo, Verdict,
};
use natron_secrets::Redacted;
use natron_store::{
    Address, Answered, JobRecord, KeyRecord, MineRecord, MinionRecord, Receipt, Standing, StatusSample, Store,
    TokenRecord, Write,
};
use natron_value::map;

use crate::harness::postgres::Postgres;

macro_rules! on_both {
    ($($test:ident,)*) => {
        mod sqlite {$(
            #[test]
            fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&|| natron_store::Store::open(&folder.path().join("store")).unwrap());
            }
        )*}

        mod postgres {$(
            #[test]
            #[ignore = "needs PostgreSQL"]
            fn $test() {
                let server = super::Postgres::started();
                super::$test(&|| super::connect(&server.url()).unwrap());
            }
        )*}
    };
}

on_both! {
    only_an_interruption_is_replaced,
    a_failed_commit_changes_nothing_and_pruning_spares_unfinished_jobs,
    the_newest_answer_to_each_call_is_kept_within_bounds,
    writes_count_in_their_order_and_ids_sort_by_their_bytes,
    grains_mine_tokens_and_revisions_come_back_whole,
    changes_are_kept_only_with_the_result_that_counts_and_outlast_the_job,
    tables_of_many_pages_are_read_whole_and_in_order,
    a_series_keeps_the_first_sample_of_each_of_its_latest_steps,
}

pub fn connect(url: &str) -> Result<Store, natron_store::StoreError> {
    Store::connect(&Address::parse(url, natron_bus::crypto_provider())?)
}

fn id(name: &str) -> MinionId {
    name.parse().unwrap()
}

pub fn returned(value: impl Into<Return>) -> JobResult {
    JobResult::new(Redacted::by_shape(value.into()), 0)
}

/// A run with one state, which has made as many files as it is told.
pub fn run_that_made(files: usize) -> JobResult {
    let made = |number| Change {
        resource: ResourceId::new("path", format!("/srv/\0{number}")).within("é"),
        before: ResourceState::Absent,
        after: ResourceState::Present(map! { "mode" => 420 }),
        undo: Undo::best_effort("why"),
    };
    let state = StateResult {
        applied: (0..files).map(made).collect(),
        ..StateResult::stand_in("file", "recurse", "tree", "/srv", Verdict::Succeeded)
    };
    let states = vec![state];
    let record = RunRecord::of_states(states, Default::default(), at(7), at(8));
    JobResult { is_state_run: true, ..returned(record) }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

pub fn add_job(second: i64, minions: &[MinionId]) -> (Jid, Write) {
    let target = Target::new(TargetKind::Glob, "*");
    let call = Call::new("test.ping");
    let order = Redacted::by_shape(Order::new(target, call, "root"));
    let job = JobRecord { jid: Jid::at(at(second)), created: at(second), order, is_redacted: false };
    (job.jid.clone(), Write::AddJob(Box::new(job), minions.to_vec()))
}

fn only_an_interruption_is_replaced(open: &dyn Fn() -> Store) {
    let web = id("web");
    let db = id("db");
    let (jid, add) = add_job(1, &[web.clone(), db.clone()]);
    let end = |minion: &MinionId, result| Write::Ended(jid.clone(), minion.clone(), result);
    let late = |minion: &MinionId, text| Write::EndedLate(jid.clone(), minion.clone(), JobResult::failed(text));
    let result = returned("done");
    let interrupted = JobResult::missing(JobStatus::Interrupted, "");
    let for_web = [
        late(&web, "too soon"),
        end(&web, interrupted.clone()),
        end(&web, result.clone()),
        end(&web, interrupted.clone()),
    ];
    open().commit(&[&[add][..], &for_web, &[end(&db, interrupted), late(&db, "late")]].concat()).unwrap();
    assert_eq!(open().result(&jid, &web).unwrap(), Some(result));
    assert_eq!(open().result(&jid, &db).unwrap(), Some(JobResult::failed("late")));
}

fn a_failed_commit_changes_nothing_and_pruning_spares_unfinished_jobs(open: &dyn Fn() -> Store) {
    let store = open();
    let minions = [id("web")];
    let (old, add_old) = add_job(1, &minions);
    let (open, add_open) = add_job(2, &minions);
    assert!(!store.commit(&[add_old.clone(), add_old.clone()]).unwrap_err().is_uncertain);
    assert!(store.jobs().next().is_none());

    store.commit(&[add_old, add_open, Write::JobFinished(old.clone(), at(0)), Write::Prune(Timestamp::MAX)]).unwrap();
    assert_eq!(store.jobs().map(|job| job.unwrap().jid).collect::<Vec<_>>(), [open]);
    assert_eq!(store.standings(&old).unwrap(), []);
}

fn the_newest_answer_to_each_call_is_kept_within_bounds(open: &dyn Fn() -> Store) {
    let answer =
        |command: usize, output: &str| Answer::new(Call::new("cmd.run").arg(command.to_string()), Ok(output.into()));
    let openly = |answer| Answered::Openly(Redacted::by_shape(answer));
    let store = open();
    let web = id("web");
    let db = id("db");
    let record = |minion: &MinionId, calls| store.commit(&[Write::Answers(minion.clone(), calls)]).unwrap();
    record(&db, [answer(1, "old"), answer(2, "old"), answer(1, "new")].map(openly).into());
    record(&db, vec![Answered::Secretly(answer(2, "").call)]);
    record(&web, (0..30).map(|number| openly(answer(number, &"x".repeat(100_000)))).collect());
    assert_eq!(store.answers(&db).unwrap(), [answer(1, "new")]);
    let kept: Vec<_> = store.answers(&web).unwrap().into_iter().map(|answer| answer.call).collect();
    assert_eq!(kept.len(), 10);
    assert!(kept.contains(&answer(29, "").call));
    store.commit(&[Write::ForgetMinion(web.clone())]).unwrap();
    assert_eq!(store.answers(&web).unwrap(), []);
}

fn writes_count_in_their_order_and_ids_sort_by_their_bytes(open: &dyn Fn() -> Store) {
    let store = open();
    let key = |byte, state| KeyRecord { minion: id("wéb"), state, public_key: [byte; 32] };
    let churn = |round: usize| {
        let pending = key(round as u8, KeyState::Pending);
        [Write::AddKey(pending.clone()), Write::DeleteKey(pending)]
    };
    let last = [Write::PutKey(key(1, KeyState::Accepted)), Write::AddKey(key(2, KeyState::Pending))];
    store.commit(&(0..600).flat_map(churn).chain(last).collect::<Vec<_>>()).unwrap();
    assert_eq!(store.keys().unwrap(), [key(1, KeyState::Accepted)]);
    assert_eq!(store.keys_of(&[id("other"), id("wéb")]).unwrap().len(), 1);

    let minions = ["B", "a-2", "a1", "é"].map(id);
    let (jid, add) = add_job(1, &[3, 1, 0, 2].map(|index| minions[index].clone()));
    store.commit(&[add, Write::Running(jid.clone(), id("a1"))]).unwrap();
    let standings = [Standing::Waiting, Standing::Waiting, Standing::Running, Standing::Waiting];
    assert_eq!(store.standings(&jid).unwrap(), minions.into_iter().zip(standings).collect::<Vec<_>>());
}

fn grains_mine_tokens_and_revisions_come_back_whole(open: &dyn Fn() -> Store) {
    let store = open();
    let web = id("web");
    let report = MinionRecord {
        minion: web.clone(),
        grains: Redacted::by_shape(map! { "a" => "\0" }),
        opts: Redacted::by_shape(map! {}),
        last_seen: at(1),
    };
    let entry = MineRecord {
        minion: web.clone(),
        name: "odd\0name".into(),
        value: Redacted::by_shape(1.into()),
        readers: None,
    };
    let groups = vec!["admins".into()];
    let token =
        TokenRecord { hash: [7; 32], eauth: "pam".into(), user: "me".into(), groups, start: at(1), expires: at(9) };
    let revision = Revision { remote: "file:///srv".into(), reference: "main".into(), commit: "0a".into() };
    let (jid, add) = add_job(1, std::slice::from_ref(&web));
    store
        .commit(&[
            Write::PutMinion(report.clone()),
            Write::Seen(web.clone(), at(5)),
            Write::PutMine(entry.clone().into()),
            Write::PutToken(token.clone()),
            Write::Receipt(Receipt { minion: web.clone(), token: "once".into(), expires: at(9) }),
            add,
            Write::Revisions(jid.clone(), vec![revision.clone(), revision.clone()]),
            Write::Revisions(Jid::at(at(2)), vec![revision.clone()]),
        ])
        .unwrap();
    let mut reports = Vec::new();
    store.minions(None, |record| reports.push(record)).unwrap();
    assert_eq!(reports, [MinionRecord { last_seen: at(5), ..report }]);
    assert_eq!(store.mine(&entry.name, |_| true).unwrap(), std::slice::from_ref(&entry));
    assert!(store.mine_sizes(&web).unwrap()[&entry.name] > entry.name.len());
    assert_eq!(store.revisions(&jid).unwrap(), [revision]);
    let kept = || (store.token(&token.hash).unwrap(), store.has_receipt(&web, "once").unwrap());
    assert_eq!(kept(), (Some(token.clone()), true));
    store.commit(&[Write::PruneExpired(at(10)), Write::DeleteMine(web.clone(), Some(entry.name))]).unwrap();
    assert_eq!((kept(), store.mine_sizes(&web).unwrap().len()), ((None, false), 0));
}

fn changes_are_kept_only_with_the_result_that_counts_and_outlast_the_job(open: &dyn Fn() -> Store) {
    let store = open();
    let minions = ["first", "late", "quiet", "unasked"].map(id);
    let [first, late, quiet, unasked] = minions.clone();
    let (jid, add) = add_job(1, &minions);
    let end = |minion: &MinionId, result| Write::Ended(jid.clone(), minion.clone(), result);
    let end_late = |minion: &MinionId, result| Write::EndedLate(jid.clone(), minion.clone(), result);
    let writes = [
        add,
        end(&first, run_that_made(1)),
        end(&first, run_that_made(3)),
        end(&late, JobResult::missing(JobStatus::Interrupted, "")),
        end_late(&late, run_that_made(2)),
        end_late(&late, run_that_made(3)),
        end(&quiet, run_that_made(0)),
        end_late(&unasked, run_that_made(1)),
        end(&id("stranger"), run_that_made(1)),
    ];
    store.commit(&writes).unwrap();
    let changes: Vec<_> = store.changes(&jid).map(Result::unwrap).collect();
    assert_eq!(changes.iter().map(|row| row.minion.as_str()).collect::<Vec<_>>(), ["first", "late", "late"]);
    let stored = store.result(&jid, &late).unwrap().unwrap();
    assert_eq!(stored, run_that_made(2));
    assert_eq!(changes[2].details.change, stored.value.as_run().unwrap().states[0].applied[1]);
    assert_eq!((changes[2].time, changes[2].details.state.function.as_str()), (at(7), "file.recurse"));

    store.commit(&[Write::JobFinished(jid.clone(), at(9)), Write::Prune(Timestamp::MAX)]).unwrap();
    assert!(store.job(&jid).unwrap().is_none());
    assert_eq!(store.changed_minions(&jid).unwrap(), [first, late]);
    assert_eq!(store.changing_jobs(&[&jid]).unwrap().len(), 1);
    store.commit(&[Write::PruneHistory(at(7))]).unwrap();
    assert_eq!(store.changes(&jid).count(), 3);
    store.commit(&[Write::PruneHistory(at(8))]).unwrap();
    assert!(store.changes(&jid).next().is_none() && store.changing_jobs(&[&jid]).unwrap().is_empty());
}

fn tables_of_many_pages_are_read_whole_and_in_order(open: &dyn Fn() -> Store) {
    let store = open();
    // Two keys for each id but the first, so that a page ends between the two of one id.
    let minions: Vec<_> = (0..2001).map(|number| id(&format!("m{number:04}"))).collect();
    let key = |minion: &MinionId, state| KeyRecord { minion: minion.clone(), state, public_key: [0; 32] };
    let mut keys: Vec<_> =
        minions.iter().flat_map(|id| [key(id, KeyState::Accepted), key(id, KeyState::Denied)]).collect();
    keys.remove(1);
    let mut writes: Vec<_> = keys.iter().cloned().map(Write::PutKey).collect();

    let some = &minions[..400];
    let empty = || Redacted::by_shape(map! {});
    for minion in some.iter().cloned() {
        let value = Redacted::by_shape(1.into());
        writes
            .push(Write::PutMine(MineRecord { minion: minion.clone(), name: "n".into(), value, readers: None }.into()));
        writes.push(Write::PutMinion(MinionRecord { minion, grains: empty(), opts: empty(), last_seen: at(1) }));
    }
    let (jids, adds): (Vec<_>, Vec<_>) =
        (0..401).map(|second| add_job(second, if second == 0 { &minions } else { &[] })).unzip();
    writes.extend(adds);
    writes.extend(minions[..3].iter().map(|minion| Write::Ended(jids[0].clone(), minion.clone(), run_that_made(150))));
    store.commit(&writes).unwrap();

    assert!(store.keys().unwrap() == keys);
    assert!(store.standings(&jids[0]).unwrap().iter().map(|(minion, _)| minion).eq(&minions));
    assert!(store.jobs().map(|job| job.unwrap().jid).eq(jids.clone()));
    assert!(store.unfinished_jobs().map(|job| job.unwrap().jid).eq(jids.clone()));
    assert_eq!(store.jobs_to_deliver().unwrap().len(), jids.len());
    assert!(store.mine("n", |_| true).unwrap().iter().map(|entry| &entry.minion).eq(some));
    for wanted in [None, Some(&minions[..])] {
        let mut reported = Vec::new();
        store.minions(wanted, |record| reported.push(record.minion)).unwrap();
        assert!(reported == some);
    }
    let paths = store.changes(&jids[0]).map(|row| row.unwrap().details.change.resource.name);
    assert!(paths.eq((0..450).map(|number| format!("/srv/\0{}", number % 150))));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_of_the_first_schema_has_its_stored_grains_approved() {
    let server = Postgres::started();
    server.query(include_str!("../../crates/store/src/postgres/1.sql"));
    server.query(
        r"CREATE TABLE schema_versions (version bigint PRIMARY KEY);
          INSERT INTO schema_versions VALUES (1);
          INSERT INTO keys VALUES ('web1', 0, 'accepted', decode(repeat('07', 32), 'hex'));
          INSERT INTO minions VALUES ('web1', 0, '\x81a4726f6c65a3776562', '\x80')",
    );
    let store = connect(&server.url()).unwrap();
    assert_eq!(store.approval(&id("web1")).unwrap().unwrap().grains, map! { "role" => "web" });
    let (jid, add) = add_job(1, &[id("web1")]);
    store.commit(&[add, Write::Ended(jid.clone(), id("web1"), run_that_made(1))]).unwrap();
    assert_eq!(store.changes(&jid).map(Result::unwrap).count(), 1);
}

#[test]
fn a_newer_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    drop(Store::open(&path).unwrap());
    // Where SQLite keeps `user_version`.
    let file = std::fs::File::options().write(true).open(&path).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&file, &99u32.to_be_bytes(), 60).unwrap();
    assert!(Store::open(&path).err().unwrap().to_string().contains("schema version 99"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_newer_database_is_refused() {
    let server = Postgres::started();
    drop(connect(&server.url()).unwrap());
    server.query("INSERT INTO schema_versions VALUES (99)");
    assert!(connect(&server.url()).err().unwrap().to_string().contains("schema version 99"));
}

fn a_series_keeps_the_first_sample_of_each_of_its_latest_steps(open: &dyn Fn() -> Store) {
    let store = open();
    let [minute, hour] = [60, 3600].map(std::time::Duration::from_secs);
    let sample = |step, second, minions: &str| {
        let time = Timestamp::from_second(second).unwrap();
        Write::StatusSample(StatusSample { step, time, minions: minions.into() })
    };
    let kept = |step| store.status_samples(step).unwrap().into_iter().map(|it| it.minions).collect::<Vec<_>>();
    store
        .commit(&[sample(minute, 0, "a"), sample(hour, 0, "b"), sample(minute, 60, "c"), sample(minute, 60, "d")])
        .unwrap();
    assert_eq!(kept(minute), [b"a", b"c"]);
    store.commit(&[sample(minute, 3660, "e")]).unwrap();
    assert_eq!(kept(minute), [b"c", b"e"]);
    assert_eq!(kept(hour), [b"b"]);
}
