use jiff::Timestamp;
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, Ending, Jid, MinionId, Order, Outcome, Rollout};

use crate::*;

fn add_job(second: i64, minion: &MinionId) -> (Jid, Write) {
    let created = Timestamp::from_second(second).unwrap();
    let (target, call) = (Target::new(TargetKind::Glob, "*"), Call::new("test.ping"));
    let order = Order { target, call, user: "root".into(), rollout: Rollout::default() };
    let job = JobRecord { jid: Jid::at(created), created, order, is_redacted: false };
    (job.jid.clone(), Write::AddJob(Box::new(job), vec![minion.clone()]))
}

#[test]
fn only_an_interruption_is_replaced_and_no_secret_is_kept() {
    let dir = tempfile::tempdir().unwrap();
    let (store, minion) = (Store::open(&dir.path().join("db")).unwrap(), "web1".parse().unwrap());
    let (jid, add) = add_job(1, &minion);
    let end = |outcome| Write::Ended(jid.clone(), minion.clone(), outcome);
    let result = Outcome::returned("***".into(), 0);
    let with_secret = Outcome { revealed: Some("hunter2".into()), ..result.clone() };
    let unowed = Write::EndedLate(jid.clone(), minion.clone(), Outcome::failed("too soon"));
    let writes =
        [add, unowed, end(Outcome::missing(Ending::Interrupted, "")), end(with_secret), end(Outcome::failed("again"))];
    store.commit(&writes).unwrap();
    drop(store);
    assert_eq!(Store::open(&dir.path().join("db")).unwrap().outcome(&jid, &minion).unwrap(), Some(result));
}

#[test]
fn a_failed_commit_changes_nothing_and_pruning_spares_unfinished_jobs() {
    let dir = tempfile::tempdir().unwrap();
    let (store, minion) = (Store::open(&dir.path().join("db")).unwrap(), "web1".parse().unwrap());
    let ((old, add_old), (open, add_open)) = (add_job(1, &minion), add_job(2, &minion));
    assert!(store.commit(&[add_old.clone(), add_old.clone()]).is_err());
    assert!(store.jobs().unwrap().is_empty());

    let finish = Write::JobFinished(old.clone(), Timestamp::UNIX_EPOCH);
    store.commit(&[add_old, add_open, finish, Write::Prune(Timestamp::MAX)]).unwrap();
    assert_eq!(store.jobs().unwrap().into_iter().map(|job| job.jid).collect::<Vec<_>>(), [open]);
    assert_eq!(store.standings(&old).unwrap(), []);
}

#[test]
fn a_newer_store_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(Store::open(&path).err().unwrap().to_string().contains("schema version 99"));
}
