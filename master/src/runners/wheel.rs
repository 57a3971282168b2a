//! `key.*`: the wheel functions, for the HTTP API, reactions and orchestrations. Rules for minions bound which keys a user has.

use std::sync::LazyLock;

use natron_bus::client::{KeyAction, KeyEntry};
use natron_bus::{KeyPair, PublicKey};
use natron_jobs::ClearResult;
use natron_model::KeyState::{self, Accepted, Denied, Pending, Rejected};
use natron_model::{
    Arguments, Call, CallError, CallResult, FromArgument, MinionId, OneOrMany, Registry, arguments, glob,
};
use natron_value::{Map, Value, map};

use super::{Identity, RunnerContext};
use crate::access::Rights;

const SECTIONS: [(KeyState, &str); 4] =
    [(Accepted, "minions"), (Pending, "minions_pre"), (Rejected, "minions_rejected"), (Denied, "minions_denied")];

arguments! {
    /// Lists all keys.
    struct ListAll for "key.list_all" {}

    /// Lists the keys in one state.
    struct List for "key.list" {
        /// `accepted`, `unaccepted`, `rejected`, `denied` or `all`.
        r#match: String,
    }

    /// Lists the keys that match.
    struct Match for "key.glob_match" | "key.name_match" {
        /// Globs, or ids by state.
        r#match: Choice,
    }

    /// Gives the public keys that match.
    struct Print for "key.print" | "key.key_str" {
        /// Globs, or ids by state.
        r#match: Choice,
    }

    /// Gives the fingerprints of the keys that match.
    #[unsupported(hash_type)]
    struct Finger for "key.finger" {
        /// Globs, or ids by state.
        r#match: Choice,
    }

    /// Gives the master's fingerprint.
    #[unsupported(hash_type)]
    struct FingerMaster for "key.finger_master" {}

    /// Accepts the unaccepted keys that match.
    struct Accept for "key.accept" | "key.accept_dict" {
        /// Globs, or ids by state.
        r#match: Choice,
        /// Also rejected keys.
        include_rejected: bool = false,
        /// Also denied keys.
        include_denied: bool = false,
    }

    /// Rejects the unaccepted keys that match.
    struct Reject for "key.reject" | "key.reject_dict" {
        /// Globs, or ids by state.
        r#match: Choice,
        /// Also accepted keys.
        include_accepted: bool = false,
        /// Also denied keys.
        include_denied: bool = false,
    }

    /// Deletes the keys that match.
    struct Delete for "key.delete" | "key.delete_dict" {
        /// Globs, or ids by state.
        r#match: Choice,
    }

    /// Makes a key for a new minion, accepts it, and gives it as `pub` and `priv`.
    struct Generate for "key.gen_accept" {
        /// The minion's id.
        id_: String,
        /// Has no effect: keys are Ed25519.
        _keysize: Option<usize>,
        /// Whether to replace a key that the id has.
        force: bool = false,
    }
}

pub(super) static FUNCTIONS: LazyLock<Registry<RunnerContext>> = LazyLock::new(|| {
    let mut registry = Registry::default();
    registry
        .add(|context, _: ListAll| list(context, "all"))
        .add(|context, args: List| list(context, &args.r#match))
        .add(|context, args: Match| Ok(ids(&visible(context, &args.r#match)?)))
        .add(|context, args: Print| Ok(described(&visible(context, &args.r#match)?, PublicKey::to_pem)))
        .add(|context, args: Finger| Ok(described(&visible(context, &args.r#match)?, |key| key.fingerprint())))
        .add(|context: &RunnerContext, _: FingerMaster| {
            let key = crate::daemon::read_public_key(&context.master.config).map_err(|error| context.error(error))?;
            Ok(map! { "local" => map! { "master.pub" => key.fingerprint() } })
        })
        .add(|context, Accept { r#match, include_rejected, include_denied }| {
            let states = [Some(Pending), include_rejected.then_some(Rejected), include_denied.then_some(Denied)];
            change(context, KeyAction::Accept, &r#match, |state| states.contains(&Some(state)))
        })
        .add(|context, Reject { r#match, include_accepted, include_denied }| {
            let states = [Some(Pending), include_accepted.then_some(Accepted), include_denied.then_some(Denied)];
            change(context, KeyAction::Reject, &r#match, |state| states.contains(&Some(state)))
        })
        .add(|context, args: Delete| change(context, KeyAction::Delete, &args.r#match, |_| true))
        .add(generate);
    super::web::register_wheel(&mut registry);
    registry
});

pub(super) fn returns_private_key(function: &str) -> bool {
    Generate::SIGNATURE.names.contains(&function)
}

enum Choice {
    Globs(Vec<String>),
    Listed(std::collections::BTreeSet<(KeyState, String)>),
}

impl FromArgument for Choice {
    const EXPECTS: &'static str = "globs, or a mapping of states to ids";

    fn from_value(value: Value) -> Result<Choice, String> {
        let texts = |value: &Value| OneOrMany::<String>::from_value(value.clone()).map(|list| list.0);
        let Some(sections) = value.as_map() else {
            return Ok(Choice::Globs(texts(&value)?.join(",").split(',').map(str::to_owned).collect()));
        };
        let mut listed = std::collections::BTreeSet::new();
        for (name, ids) in sections {
            let section = SECTIONS.iter().find(|section| name.as_str() == Some(section.1));
            let (state, _) = section.ok_or_else(|| format!("has '{name}', which is not a state of keys"))?;
            listed.extend(texts(ids)?.into_iter().map(|id| (*state, id)));
        }
        Ok(Choice::Listed(listed))
    }
}

impl Choice {
    fn has(&self, key: &KeyEntry) -> bool {
        match self {
            Choice::Globs(globs) => globs.iter().any(|glob| glob::matches(glob, key.id.as_str())),
            Choice::Listed(listed) => listed.contains(&(key.state, key.id.to_string())),
        }
    }
}

fn rights(context: &RunnerContext) -> CallResult<Rights> {
    context.wait(context.caller.user.for_roster().rights(&context.master))
}

fn visible(context: &RunnerContext, choice: &Choice) -> CallResult<Vec<KeyEntry>> {
    let rights = rights(context)?;
    let mut keys = context.read(|ledger| ledger.keys.entries())?;
    keys.retain(|key| choice.has(key) && rights.reaches(&key.id));
    Ok(keys)
}

/// Without the states that have no keys.
fn by_state(keys: &[KeyEntry], show: impl Fn(Vec<&KeyEntry>) -> Value) -> Map {
    let sections = SECTIONS.map(|(state, name)| (name, Vec::from_iter(keys.iter().filter(|key| key.state == state))));
    sections.into_iter().filter(|(_, keys)| !keys.is_empty()).map(|(name, keys)| (name, show(keys))).collect()
}

fn ids(keys: &[KeyEntry]) -> Map {
    by_state(keys, |keys| keys.iter().map(|key| &key.id).collect())
}

fn described(keys: &[KeyEntry], describe: impl Fn(PublicKey) -> String) -> Map {
    by_state(keys, |keys| keys.iter().map(|key| (&key.id, describe(key.key))).collect::<Map>().into())
}

fn list(context: &RunnerContext, state: &str) -> CallResult<Map> {
    let sections = match state.get(..3).unwrap_or(state) {
        "all" => &SECTIONS[..],
        "acc" => &SECTIONS[..1],
        short if short == "pre" || short.starts_with("un") => &SECTIONS[1..2],
        "rej" => &SECTIONS[2..3],
        "den" => &SECTIONS[3..],
        _ => return Err(CallError::arguments("key.list: use accepted, unaccepted, rejected, denied or all")),
    };
    let mut lists: Map = sections.iter().map(|(_, name)| (*name, Vec::<Value>::new())).collect();
    let mut keys = visible(context, &Choice::Globs(vec!["*".to_owned()]))?;
    keys.retain(|key| sections.iter().any(|(state, _)| *state == key.state));
    lists.update(&ids(&keys));
    if sections.len() > 1 {
        lists.insert("local", vec!["master.pem", "master.pub"]);
    }
    Ok(lists)
}

/// As in Salt, it gives the keys that match afterwards.
fn change(
    context: &RunnerContext,
    action: KeyAction,
    choice: &Choice,
    takes: impl Fn(KeyState) -> bool,
) -> CallResult<Map> {
    let mut keys = context.read(|ledger| ledger.keys.entries())?;
    keys.retain(|key| choice.has(key) && takes(key.state));
    let minions: Vec<_> = keys.iter().map(|key| key.id.clone()).collect();
    let function = match action {
        KeyAction::Accept => "key.accept",
        KeyAction::Reject => "key.reject",
        KeyAction::Delete => "key.delete",
    };
    recorded(context, function, &minions, || {
        let changed =
            context.wait(context.master.ledger.ask(move |ledger, batch| ledger.change_keys(batch, action, keys)))?;
        match changed.len() == minions.len() {
            true => Ok(()),
            false => Err(CallError::failed("Some keys changed meanwhile, and were left alone.")),
        }
    })?;
    let globs = match choice {
        Choice::Globs(_) => return Ok(ids(&visible(context, choice)?)),
        Choice::Listed(listed) => listed.iter().flat_map(|(_, id)| SECTIONS.map(|(state, _)| (state, id.clone()))),
    };
    Ok(ids(&visible(context, &Choice::Listed(globs.collect()))?))
}

fn generate(context: &RunnerContext, Generate { id_, force, .. }: Generate) -> CallResult<Map> {
    let id: MinionId = id_.parse().map_err(CallError::Arguments)?;
    let pair = KeyPair::generate();
    let entry = KeyEntry { id: id.clone(), key: pair.public(), state: Pending };
    recorded(context, "key.gen_accept", &[id], || {
        context.wait(context.master.ledger.ask(move |ledger, batch| {
            let mut held = ledger.keys.entries();
            held.retain(|key| key.id == entry.id);
            if !held.is_empty() && !force {
                return Err(CallError::Failed(format!("{} has a key; `force` replaces it", entry.id)));
            }
            ledger.change_keys(batch, KeyAction::Delete, held);
            ledger.keys.enrol(batch, entry.id.clone(), entry.key, crate::autosign::KeyVerdict::Undecided);
            ledger.change_keys(batch, KeyAction::Accept, vec![entry.clone()]);
            match ledger.keys.is_accepted(&entry.id, entry.key) {
                true => Ok(()),
                false => Err(CallError::failed("the master has its limit of unaccepted keys (`max_pending_keys`)")),
            }
        }))?
    })?;
    // An orchestration would otherwise store it with its result.
    context.caller.secrets.lock().add(&pair.to_pem());
    Ok(map! { "pub" => pair.public().to_pem(), "priv" => pair.to_pem() })
}

/// Changes the keys of `minions` if the user may, as a job of the history.
fn recorded(
    context: &RunnerContext,
    function: &str,
    minions: &[MinionId],
    work: impl FnOnce() -> CallResult<()>,
) -> CallResult<()> {
    let rights = rights(context)?;
    if !minions.iter().all(|minion| rights.reaches(minion)) {
        return Err(context.error(context.caller.user.refusal("change the key of a minion that no rule covers")));
    }
    if minions.is_empty() {
        return Ok(());
    }
    let call = Call::new(format!("wheel.{function}")).arg(minions.iter().collect::<Value>());
    let (_, result) = context.record(Identity::of(&context.master)?.id.clone(), &call, |_, _| match work() {
        Ok(()) => ClearResult::returned(true, 0),
        Err(error) => ClearResult::returned(error.to_string(), 1),
    })?;
    if result.retcode == 0 { Ok(()) } else { Err(CallError::Failed(result.value.to_value().to_string())) }
}
