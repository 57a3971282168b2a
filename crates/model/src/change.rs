//! The things on a host that states manage, and what a run did to them.

use std::borrow::Cow;
use std::fmt;

use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::run::MASK;

/// Names one resource of a host, such as a path, a package, a unit or an account.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ResourceId {
    /// A word such as `path` or `cron_job`. It is stored, so it never changes.
    pub kind: Cow<'static, str>,
    pub name: String,
    /// What the name is unique in, such as the owner of a crontab or the file that holds a key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
}

impl ResourceId {
    pub fn new(kind: &'static str, name: impl Into<String>) -> ResourceId {
        ResourceId { kind: kind.into(), name: name.into(), scope: None }
    }

    #[must_use]
    pub fn within(self, scope: impl Into<String>) -> ResourceId {
        ResourceId { scope: Some(scope.into()), ..self }
    }

    /// Leaves only the kind, for `no_log`.
    pub fn mask(&mut self) {
        self.name = MASK.to_owned();
        self.scope = None;
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)?;
        match &self.scope {
            Some(scope) => write!(f, " in {scope}"),
            None => Ok(()),
        }
    }
}

/// How a resource stood at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ResourceState {
    Absent,
    /// Each kind of resource has its own attributes. File content and passwords stand here only as fingerprints.
    Present(Map),
    /// It could not be read, it is hidden by `no_log`, or the action was opaque.
    Unknown,
}

impl ResourceState {
    pub fn attribute(&self, key: &str) -> Option<&Value> {
        if let ResourceState::Present(attributes) = self { attributes.get(key) } else { None }
    }

    /// In words, what sets `later` apart from this, such as `mode: 0644 -> 0600`.
    pub fn differences(&self, later: &ResourceState) -> Vec<String> {
        use ResourceState::{Absent, Present, Unknown};
        let (old, new) = match (self, later) {
            (Present(old), Present(new)) => (old, new),
            (Absent, Present(_)) => return vec!["created".to_owned()],
            (Present(_), Absent) => return vec!["removed".to_owned()],
            (Absent, Absent) | (Unknown, _) | (_, Unknown) => return Vec::new(),
        };
        let keys = old.keys().chain(new.keys().filter(|key| old.get(*key).is_none()));
        let difference = |key: &Value| match (old.get(key), new.get(key)) {
            (old, new) if old == new => None,
            // These are fingerprints and ids, whose values tell a reader nothing.
            _ if matches!(key.as_str(), Some("content" | "hash" | "invocation")) => Some(format!("{key} changed")),
            (old, new) => {
                let [old, new] = [old, new].map(|value| value.map_or("none".to_owned(), Value::to_string));
                Some(format!("{key}: {old} -> {new}"))
            }
        };
        keys.filter_map(difference).collect()
    }
}

/// How far a change can be taken back. Anything short of exactly comes with the reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Undo {
    /// Putting back what was there before leaves no trace of the change.
    Exact,
    BestEffort(Cow<'static, str>),
    Impossible(Cow<'static, str>),
    /// The action only checks something or refreshes a cache, and so counts as no change.
    NotNeeded,
}

impl Undo {
    pub fn best_effort(reason: &'static str) -> Undo {
        Undo::BestEffort(reason.into())
    }

    pub fn impossible(reason: &'static str) -> Undo {
        Undo::Impossible(reason.into())
    }
}

/// What one action did to one resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub resource: ResourceId,
    pub before: ResourceState,
    pub after: ResourceState,
    pub undo: Undo,
}

impl Change {
    /// For `no_log`.
    pub fn mask(&mut self) {
        self.resource.mask();
        self.before = ResourceState::Unknown;
        self.after = ResourceState::Unknown;
    }
}
