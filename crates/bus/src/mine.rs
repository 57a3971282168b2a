//! The mine: data that minions leave with the master for each other.

use natron_model::target::{Target, TargetKind};
use natron_model::{Arguments, Call, CallResult, MinionId, OneOrMany, arguments};
use natron_secrets::Redacted;
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MineEntry {
    /// A function's name, or an alias.
    pub name: String,
    pub value: Redacted<Value>,
    /// The minions that may read it. `None` is all.
    pub readers: Option<Target>,
}

/// A change to the sender's own entries.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum MineChange {
    /// With `clear`, all other entries go.
    Put {
        entries: Vec<MineEntry>,
        clear: bool,
    },
    Delete(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MineQuery {
    pub target: Target,
    pub names: Vec<String>,
    /// Whether the answer has a level of names above the minions' ids.
    pub is_by_name: bool,
    pub excludes_asker: bool,
}

arguments! {
    /// Returns what the targeted minions have put in the mine, by minion.
    #[nature(read_only)]
    pub struct GetMine for "mine.get" {
        /// The minions whose data to return.
        tgt: OneOrMany<String>,
        /// The function or alias. With a list, or several separated by commas, the data is by function and then by minion.
        fun: Value,
        /// The kind of target, such as `grain` or `compound`.
        tgt_type: String = "glob",
        /// Whether to leave out the minion that asks.
        exclude_minion: bool = false,
    }
}

impl GetMine {
    pub fn into_query(self) -> CallResult<MineQuery> {
        let kind = TargetKind::from_name(&self.tgt_type)?;
        let mut names: Vec<String> = match &self.fun {
            Value::Str(names) => names.split(',').map(str::to_owned).collect(),
            Value::List(names) => names.iter().map(Value::to_string).collect(),
            other => {
                let reason = format!("mine.get: the argument 'fun' must be text or a list, not {}", other.kind());
                return Err(natron_model::CallError::Arguments(reason));
            }
        };
        names.sort();
        names.dedup();
        let is_by_name = names.len() > 1 || self.fun.as_list().is_some();
        Ok(MineQuery { target: target(kind, &self.tgt.0), names, is_by_name, excludes_asker: self.exclude_minion })
    }
}

/// A target that may have been given as a list.
pub fn target(kind: TargetKind, words: &[String]) -> Target {
    Target::new(kind, words.join(if kind == TargetKind::List { "," } else { " " }))
}

impl MineQuery {
    /// From a call of `mine.get`.
    pub fn of(call: &Call) -> CallResult<MineQuery> {
        let bound = GetMine::SIGNATURE.bind(&call.args, &call.kwargs)?;
        bound.refuse_unknown(|_| true)?;
        GetMine::from_bound(bound)?.into_query()
    }

    /// What was found, in the shape that `mine.get` returns.
    pub fn answer(&self, found: impl IntoIterator<Item = (MinionId, MineEntry)>) -> Value {
        let mut answer = Map::new();
        for (minion, MineEntry { name, value, .. }) in found {
            let value = value.into_inner();
            if !self.is_by_name {
                answer.insert(&minion, value);
            } else if let Value::Map(by_minion) = answer.get_or_insert_with(name, || Map::new().into()) {
                by_minion.insert(&minion, value);
            }
        }
        answer.into()
    }
}
