//! The master's own events, and the rule that keeps minions from forging them.

use natron_bus::PublicKey;
use natron_bus::client::{KeyAction, KeyEntry};
use natron_bus::minion::Admission;
use natron_model::{Call, Ending, Jid, MinionId, Order, Outcome};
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
pub fn from_minion(minion: &MinionId, tag: &str, data: Value) -> Map {
    map! { "id" => minion, "tag" => tag, "data" => data, "cmd" => "_minion_event", "pretag" => () }
}

pub fn started(batch: &mut Batch, minion: &MinionId) {
    let (tag, time) = (format!("salt/minion/{minion}/start"), batch.now.strftime("%a %b %e %T %Y"));
    batch.publish(tag.clone(), || from_minion(minion, &tag, format!("Minion {minion} started at {time}").into()));
}

pub fn auth(batch: &mut Batch, minion: &MinionId, key: PublicKey, admission: &Admission) {
    let (act, result) = match admission {
        Admission::Accepted => ("accept", true),
        Admission::Pending => ("pend", true),
        Admission::Rejected => ("reject", false),
        Admission::Denied => ("denied", false),
        Admission::Deferred(_) => ("full", false),
    };
    let data = || map! { "id" => minion, "act" => act, "result" => result, "pub" => key.to_pem() };
    batch.publish("salt/auth".to_owned(), data);
}

pub fn key_changed(batch: &mut Batch, action: KeyAction, entry: &KeyEntry) {
    let act = match action {
        KeyAction::Accept => "accept",
        KeyAction::Reject => "reject",
        KeyAction::Delete => "delete",
    };
    batch.publish("salt/key".to_owned(), || map! { "id" => &entry.id, "act" => act, "result" => true });
}

/// `order` is redacted.
pub fn job_started(batch: &mut Batch, jid: &Jid, order: &Order, minions: &[MinionId]) {
    batch.publish(format!("salt/job/{jid}/new"), || {
        map! {
            "jid" => jid,
            "tgt" => &order.target.expression,
            "tgt_type" => order.target.kind.name(),
            "user" => &order.user,
            "fun" => &order.call.function,
            "arg" => arguments(&order.call),
            "minions" => minions.iter().collect::<Value>(),
            "missing" => Vec::<Value>::new(),
        }
    });
}

/// As in Salt, `ret` means that the minion returned. The other endings have a tag of Natron's own.
pub fn ending_tag(jid: &Jid, minion: &MinionId, ending: Ending) -> String {
    match ending {
        Ending::Succeeded | Ending::Failed => format!("salt/job/{jid}/ret/{minion}"),
        _ => format!("natron/job/{jid}/missing/{minion}"),
    }
}

/// `call` is redacted.
pub fn ending_data(jid: &Jid, minion: &MinionId, call: &Call, outcome: &Outcome) -> Map {
    map! {
        "jid" => jid,
        "id" => minion,
        "fun" => &call.function,
        "fun_args" => arguments(call),
        "return" => &outcome.value,
        "retcode" => outcome.retcode,
        "success" => outcome.ending == Ending::Succeeded,
        "state" => outcome.ending.name(),
        "cmd" => "_return",
    }
}

fn arguments(call: &Call) -> Value {
    let keywords = (!call.kwargs.is_empty()).then(|| {
        let mut keywords = call.kwargs.clone();
        keywords.insert("__kwarg__", true);
        keywords.into()
    });
    call.args.iter().cloned().chain(keywords).collect()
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
