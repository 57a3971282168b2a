//! How a host stands between its runs: what has drifted, and whether it is held.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{ResourceId, ResourceState, StateLabel};

/// What a minion tells its master whenever it changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    /// At most [`Condition::MOST_DRIFT`].
    pub drift: Vec<Drift>,
    pub hold: Option<Hold>,
}

impl Condition {
    pub const MOST_DRIFT: usize = 1000;
}

/// A resource that is no longer as the last run left it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    pub resource: ResourceId,
    /// When it was first noticed.
    pub since: Timestamp,
    pub expected: ResourceState,
    pub found: ResourceState,
    /// The state that answers for it.
    pub state: StateLabel,
}

/// Keeps the state runs that nobody typed from a minion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub user: String,
    pub reason: Option<String>,
    pub since: Timestamp,
    /// `None` lasts until it is released.
    pub until: Option<Timestamp>,
}

impl Hold {
    pub fn is_in_force(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

impl std::fmt::Display for Hold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "held by {}", self.user)?;
        if let Some(until) = self.until {
            write!(f, " until {}", until.strftime("%F %R UTC"))?;
        }
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

/// The return of `state.drift`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DriftReport {
    /// How many resources were looked at.
    pub watched: usize,
    pub drift: Vec<Drift>,
}
