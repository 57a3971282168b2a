//! The master's own events, and the rule that keeps minions from forging them.

use natron_bus::PublicKey;
use natron_bus::client::{KeyAction, KeyEntry};
use natron_bus::minion::Admission;
use natron_jobs::{JobResult, Order};
use natron_model::condition::Drift;
use natron_model::{Jid, JobStatus, MinionId, to_data};
use natron_secrets::Redacted;
use natron_value::{Map, Value, map};

use crate::ledger::Batch;

/// Tags that are the master's, with all below them.
const MASTERS_OWN: &[&str] =
    &["natron", "salt/auth", "salt/cloud", "salt/job", "salt/key", "salt/presence", "salt/run", "salt/wheel"];

/// Whether a minion may send this tag. Where Salt's tags hold a minion's id, it must be the sender's.
pub fn is_open_to(minion: &MinionId, tag: &str) -> bool {
    let is_below = |own: &&str| tag.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    match tag.split('/').collect::<Vec<_>>()[..] {
        // A glob's `*` crosses slashes, so `salt/minion/*/start` would match these too.
        ["salt", "minion", .., "start"] => false,
        ["salt", "minion" | "beacon", id, ..] | ["salt", "state_result", _, id, ..] => id == minion.as_str(),
        _ => !MASTERS_OWN.iter().any(is_below),
    }
}

/// The data of an event from a minion. `id` is what its key proved, whatever `data` claims.
pub fn from_minion(minion: &MinionId, tag: Redacted<String>, data: Redacted<Value>) -> Redacted<Map> {
    Redacted::derive((minion, tag, data), |(minion, tag, data)| {
        map! {
            "id" => minion,
            "tag" => tag.into_inner(),
            "data" => data.into_inner(),
            "cmd" => "_minion_event",
            "pretag" => (),
        }
    })
}

/// The data of a beacon's event, with the `id` that the minion's key proved.
pub fn from_beacon(minion: &MinionId, data: Redacted<Value>) -> Redacted<Map> {
    Redacted::derive((minion, data), |(minion, data)| {
        let mut data = data.as_map().cloned().unwrap_or_default();
        data.insert("id", minion);
        data
    })
}

pub fn started(batch: &mut Batch, minion: &MinionId) {
    let tag = Redacted::derive(minion, |minion| format!("salt/minion/{minion}/start"));
    let message = Redacted::derive((minion, batch.now), |(minion, now)| {
        format!("Minion {minion} started at {}", now.strftime("%a %b %e %T %Y")).into()
    });
    batch.publish(tag.to_string(), || from_minion(minion, tag, message));
}

pub fn auth(batch: &mut Batch, minion: &MinionId, key: PublicKey, admission: &Admission) {
    let (act, result) = match admission {
        Admission::Accepted => ("accept", true),
        Admission::Pending => ("pend", true),
        Admission::Rejected => ("reject", false),
        Admission::Denied => ("denied", false),
        Admission::Deferred(_) => ("full", false),
    };
    batch.publish("salt/auth".to_owned(), || {
        Redacted::derive((minion, act, result, key), |(minion, act, result, key)| {
            map! { "id" => minion, "act" => act, "result" => result, "pub" => key.to_pem() }
        })
    });
}

pub fn key_changed(batch: &mut Batch, action: KeyAction, entry: &KeyEntry) {
    let act = match action {
        KeyAction::Accept => "accept",
        KeyAction::Reject => "reject",
        KeyAction::Delete => "delete",
    };
    batch.publish("salt/key".to_owned(), || {
        Redacted::derive((&entry.id, act), |(minion, act)| map! { "id" => minion, "act" => act, "result" => true })
    });
}

pub fn job_started(batch: &mut Batch, jid: &Jid, order: &Redacted<Order>, minions: &[MinionId]) {
    batch.publish(format!("salt/job/{jid}/new"), || {
        Redacted::derive((jid, order, minions), |(jid, order, minions)| {
            map! {
                "jid" => jid,
                "tgt" => &order.target.expression,
                "tgt_type" => order.target.kind.name(),
                "user" => &order.user,
                "fun" => &order.call.function,
                "arg" => order.call.listed_arguments(),
                "minions" => minions.iter().collect::<Value>(),
                "missing" => Vec::<Value>::new(),
            }
        })
    });
}

/// As in Salt, `ret` means that the minion returned. The other statuses have a tag of Natron's own.
pub fn result_tag(jid: &Jid, minion: &MinionId, status: JobStatus) -> String {
    if status.has_returned() {
        format!("salt/job/{jid}/ret/{minion}")
    } else {
        format!("natron/job/{jid}/missing/{minion}")
    }
}

pub fn result_data(jid: &Jid, minion: &MinionId, order: &Redacted<Order>, result: &JobResult) -> Redacted<Map> {
    Redacted::derive((jid, minion, order, result), |(jid, minion, order, result)| {
        let mut data = map! {
            "jid" => jid,
            "id" => minion,
            "fun" => &order.call.function,
            "fun_args" => order.call.listed_arguments(),
            "return" => result.value.to_value(),
            "retcode" => result.retcode,
            "success" => result.status == JobStatus::Succeeded,
            "state" => result.status.name(),
            "cmd" => "_return",
        };
        if let Some(metadata) = &order.metadata {
            data.insert("metadata", metadata);
        }
        data
    })
}

/// `stage` is `begin` or `end`.
pub fn drift(batch: &mut Batch, minion: &MinionId, stage: &str, drift: &Redacted<Vec<Drift>>) {
    if !drift.is_empty() {
        batch.publish(format!("natron/drift/{minion}/{stage}"), || {
            Redacted::derive((minion, drift), |(minion, drift)| {
                map! { "id" => minion, "drift" => to_data(&**drift).unwrap_or_default() }
            })
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minion_has_only_its_own_tags() {
        let web1 = "web1".parse().unwrap();
        for open in ["app/deployed", "salt/keystone", "salt/minion/web1/ready", "salt/state_result/1/web1/a/b", "salt"]
        {
            assert!(is_open_to(&web1, open), "{open}");
        }
        let closed = "salt/auth salt/key salt/key/x salt/job/1/ret/web1 salt/minion/web1/start salt/minion/db1/ready \
                      salt/minion/web1/x/start salt/beacon/db1/x salt/state_result/1/db1/a natron/job/1/missing/db1";
        for tag in closed.split_whitespace() {
            assert!(!is_open_to(&web1, tag), "{tag}");
        }
    }
}
