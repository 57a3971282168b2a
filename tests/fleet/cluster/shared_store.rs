//! What the store itself promises to masters that share it.

use std::time::Duration;

use jiff::Timestamp;
use natron_model::{JobStatus, MinionId};
use natron_store::{Cluster, MinionSession, Receipt, Standing, Store, Write};

use crate::harness::postgres::Postgres;
use crate::harness::wait_until;
use crate::store::{add_job, connect};

const LONG: Duration = Duration::from_secs(600);

fn member(server: &Postgres, lease: Duration) -> Store {
    let store = connect(&server.url()).unwrap();
    store.cluster().unwrap().join("master", &[0; 32], lease).unwrap();
    store
}

fn web() -> MinionId {
    "web".parse().unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replaced_master_and_an_old_session_are_fenced() {
    let server = Postgres::started();
    let [old, new] = [Duration::from_millis(1), LONG].map(|lease| member(&server, lease));
    let [olds, news] = [&old, &new].map(|it| it.cluster().unwrap());
    let (jid, add) = add_job(1, &[web()]);
    let [first, second] =
        [olds, news].map(|it| MinionSession { number: it.next_session_number().unwrap(), master: it.id() });
    new.commit(&[Write::Session(web(), second)]).unwrap();
    old.commit(&[add, Write::Session(web(), first), Write::QueueEvent(Timestamp::now(), vec![1], None)]).unwrap();
    assert_eq!(news.sessions().unwrap(), [(web(), second)]);
    assert!(news.take_event().unwrap().is_none() && olds.replace(news.id().unwrap()).unwrap().is_none());

    wait_until("the lease has run out", || news.replace(olds.id().unwrap()).unwrap().is_some());
    assert_eq!(new.jobs_to_deliver().unwrap().len(), 1);
    assert_eq!([(); 2].map(|()| news.take_event().unwrap().map(|(_, event)| event)), [Some(vec![1]), None]);
    assert!(old.commit(&[Write::Running(jid, web())]).unwrap_err().to_string().contains("taken over"));

    // The id has no key.
    new.commit(&[Write::PruneExpired(Timestamp::now())]).unwrap();
    assert_eq!(news.sessions().unwrap(), []);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn dead_masters_cannot_use_up_the_slots() {
    let server = Postgres::started();
    member(&server, Duration::ZERO).commit(&[add_job(1, &[web()]).1]).unwrap();
    server.query(&format!(
        "INSERT INTO masters (slot, name, mail_key, lease, seen)
         SELECT slot, name, mail_key, 600000000, seen FROM generate_series(1, {} - 1) slot,
         (SELECT name, mail_key, seen FROM masters) first",
        Cluster::SLOTS
    ));
    assert_eq!(member(&server, LONG).jobs_to_deliver().unwrap().len(), 1);
    let refusal = connect(&server.url()).unwrap().cluster().unwrap().join("one more", &[0; 32], LONG).unwrap_err();
    assert!(refusal.to_string().contains("limit of 100 masters"), "{refusal}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn of_two_masters_that_take_the_same_event_one_reacts() {
    let server = Postgres::started();
    let reacts = [1, 2].map(|second| {
        let store = member(&server, LONG);
        let time = Timestamp::from_second(second).unwrap();
        let receipt = Receipt { minion: web(), token: "event 1".into(), expires: time };
        store.commit(&[Write::Receipt(receipt.clone()), Write::QueueEvent(time, vec![1], Some(receipt))]).unwrap();
        store.cluster().unwrap().take_event().unwrap().is_some()
    });
    assert_eq!(reacts, [true, false]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn large_mail_comes_in_portions() {
    let server = Postgres::started();
    let store = member(&server, LONG);
    let cluster = store.cluster().unwrap();
    store.commit(&[17 << 20, 1, 1].map(|size| Write::PeerMessages(cluster.id().unwrap(), vec![0; size]))).unwrap();
    let portions = [(); 2].map(|()| {
        let news = cluster.news().unwrap();
        store.commit(&[Write::MailRead(news.mail.iter().map(|(id, _)| *id).collect())]).unwrap();
        (news.mail.len(), news.has_more_mail)
    });
    assert_eq!(portions, [(1, true), (2, false)]);
}

/// As after a move whose commit went through unheard.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_repeated_move_brings_what_has_run_since() {
    let server = Postgres::started();
    let folder = tempfile::tempdir().unwrap();
    let target = connect(&server.url()).unwrap();
    let (jid, add) = add_job(1, &[web()]);
    let ended = Write::Ended(jid.clone(), web(), crate::store::run_that_made(2));
    for (name, writes) in [("first", vec![add.clone()]), ("second", vec![add, ended])] {
        let source = Store::open(&folder.path().join(name)).unwrap();
        source.commit(&writes).unwrap();
        source.move_to(&target, b"key").unwrap();
    }
    assert_eq!(target.standings(&jid).unwrap(), [(web(), Standing::Ended(JobStatus::Succeeded))]);
    assert_eq!(target.changes(&jid).map(Result::unwrap).count(), 2);
}
