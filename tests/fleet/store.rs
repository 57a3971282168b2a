//! The store. Each test runs on SQLite and on PostgreSQL.

use jiff::Timestamp;
use natron_model::target::{Target, TargetKind};
use natron_model::{Answer, Call, Ending, Jid, KeyState, MinionId, Order, Outcome};
use natron_store::{
    Address, Answered, JobRecord, KeyRecord, MineRecord, MinionRecord, Receipt, Revision, Standing, Store, TokenRecord,
    Write,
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
    only_an_interruption_is_replaced_and_no_secret_is_kept,
    a_failed_commit_changes_nothing_and_pruning_spares_unfinished_jobs,
    the_newest_answer_to_each_call_is_kept_within_bounds,
    writes_count_in_their_order_and_ids_sort_by_their_bytes,
    grains_mine_tokens_and_revisions_come_back_whole,
}

pub fn connect(url: &str) -> Result<Store, natron_store::StoreError> {
    Store::connect(&Address::parse(url, natron_bus::crypto_provider())?)
}

fn id(name: &str) -> MinionId {
    name.parse().unwrap()
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

pub fn add_job(second: i64, minions: &[MinionId]) -> (Jid, Write) {
    let (target, call) = (Target::new(TargetKind::Glob, "*"), Call::new("test.ping"));
    let order = Order::new(target, call, "root");
    let job = JobRecord { jid: Jid::at(at(second)), created: at(second), order, is_redacted: false };
    (job.jid.clone(), Write::AddJob(Box::new(job), minions.to_vec()))
}

fn only_an_interruption_is_replaced_and_no_secret_is_kept(open: &dyn Fn() -> Store) {
    let (web, db) = (id("web"), id("db"));
    let (jid, add) = add_job(1, &[web.clone(), db.clone()]);
    let end = |minion: &MinionId, outcome| Write::Ended(jid.clone(), minion.clone(), outcome);
    let late = |minion: &MinionId, text| Write::EndedLate(jid.clone(), minion.clone(), Outcome::failed(text));
    let (result, interrupted) = (Outcome::returned("***".into(), 0), Outcome::missing(Ending::Interrupted, ""));
    let with_secret = Outcome { revealed: Some("hunter2".into()), ..result.clone() };
    let for_web = [
        late(&web, "too soon"),
        end(&web, interrupted.clone()),
        end(&web, with_secret),
        end(&web, interrupted.clone()),
    ];
    open().commit(&[&[add][..], &for_web, &[end(&db, interrupted), late(&db, "late")]].concat()).unwrap();
    assert_eq!(open().outcome(&jid, &web).unwrap(), Some(result));
    assert_eq!(open().outcome(&jid, &db).unwrap(), Some(Outcome::failed("late")));
}

fn a_failed_commit_changes_nothing_and_pruning_spares_unfinished_jobs(open: &dyn Fn() -> Store) {
    let (store, minions) = (open(), [id("web")]);
    let ((old, add_old), (open, add_open)) = (add_job(1, &minions), add_job(2, &minions));
    assert!(!store.commit(&[add_old.clone(), add_old.clone()]).unwrap_err().is_uncertain);
    assert!(store.jobs().unwrap().is_empty());

    store.commit(&[add_old, add_open, Write::JobFinished(old.clone(), at(0)), Write::Prune(Timestamp::MAX)]).unwrap();
    assert_eq!(store.jobs().unwrap().into_iter().map(|job| job.jid).collect::<Vec<_>>(), [open]);
    assert_eq!(store.standings(&old).unwrap(), []);
}

fn the_newest_answer_to_each_call_is_kept_within_bounds(open: &dyn Fn() -> Store) {
    let answer =
        |command: usize, output: &str| Answer::new(Call::new("cmd.run").arg(command.to_string()), Ok(output.into()));
    let (store, web, db) = (open(), id("web"), id("db"));
    let record = |minion: &MinionId, calls| store.commit(&[Write::Answers(minion.clone(), calls)]).unwrap();
    record(&db, [answer(1, "old"), answer(2, "old"), answer(1, "new")].map(Answered::Openly).into());
    record(&db, vec![Answered::Secretly(answer(2, "").call)]);
    record(&web, (0..30).map(|number| Answered::Openly(answer(number, &"x".repeat(100_000)))).collect());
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
    let (store, web) = (open(), id("web"));
    let report = MinionRecord { minion: web.clone(), grains: map! { "a" => "\0" }, opts: map! {}, last_seen: at(1) };
    let entry = MineRecord { minion: web.clone(), name: "odd\0name".into(), value: 1.into(), readers: None };
    let token = TokenRecord { hash: [7; 32], eauth: "file".into(), user: "me".into(), start: at(1), expires: at(9) };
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
