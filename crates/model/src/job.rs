//! Jobs, the minions that they go to, and how they end.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use natron_value::Value;
use serde::{Deserialize, Serialize};

use crate::Call;
use crate::target::Target;

/// Declares a name that is checked wherever it is made or received, so that it is safe in paths, logs and tags.
macro_rules! checked_name {
    ($(#[$doc:meta])* $name:ident, $check:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<$name, String> {
                $check(text).map(|()| $name(text.into()))
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<$name, String> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl From<&$name> for Value {
            fn from(name: &$name) -> Value {
                name.as_str().into()
            }
        }
    };
}

checked_name! {
    /// A minion's id.
    MinionId, check_minion_id
}

checked_name! {
    /// A job's id: its time of creation in UTC, as twenty digits.
    Jid, check_jid
}

fn check_minion_id(text: &str) -> Result<(), String> {
    let is_forbidden = |c: char| c.is_control() || matches!(c, '/' | '\\');
    if text.is_empty() || text.len() > 255 || text.contains(is_forbidden) || matches!(text, "." | "..") {
        return Err("a minion id has 1 to 255 bytes, and no slash or control character".to_owned());
    }
    Ok(())
}

fn check_jid(text: &str) -> Result<(), String> {
    let is_valid = text.len() == 20 && text.bytes().all(|byte| byte.is_ascii_digit());
    if is_valid { Ok(()) } else { Err("a job id has twenty digits".to_owned()) }
}

impl Jid {
    pub fn at(time: Timestamp) -> Jid {
        Jid(time.strftime("%Y%m%d%H%M%S%6f").to_string().into())
    }

    pub fn time(&self) -> Option<Timestamp> {
        let time = jiff::civil::DateTime::strptime("%Y%m%d%H%M%S%f", self.as_str()).ok()?;
        jiff::tz::Offset::UTC.to_timestamp(time).ok()
    }
}

/// Where a minion's key stands with the master.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum KeyState {
    Accepted,
    /// A second key for an id that has one.
    Denied,
    Pending,
    Rejected,
}

/// A job as it is asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub target: Target,
    pub call: Call,
    pub user: String,
    pub rollout: Rollout,
    /// The orchestrations that it is a step of, outermost first.
    #[serde(default)]
    pub parents: Vec<Jid>,
}

impl Order {
    pub fn new(target: Target, call: Call, user: impl Into<String>) -> Order {
        Order { target, call, user: user.into(), rollout: Rollout::default(), parents: Vec::new() }
    }
}

/// How a job is spread over its minions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    /// How long to wait for a minion that gives no sign of life. `None` is the master's `timeout`.
    pub timeout: Option<Duration>,
    /// How long to hold the job for minions that are offline.
    pub deliver_within: Option<Duration>,
    pub batch: Option<BatchSize>,
    /// The pause before a finished minion's place in the batch is taken.
    pub batch_wait: Duration,
    /// No further minion starts once more than this many have failed.
    pub max_failures: Option<usize>,
    /// Only this many of the connected minions, chosen at random.
    pub subset: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum BatchSize {
    Minions(usize),
    Percent(f64),
}

impl std::str::FromStr for BatchSize {
    type Err = String;

    fn from_str(text: &str) -> Result<BatchSize, String> {
        let size = match text.strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|share| *share > 0.0 && *share <= 100.0).map(BatchSize::Percent),
            None => text.parse().ok().filter(|count| *count > 0).map(BatchSize::Minions),
        };
        size.ok_or_else(|| "give a number of minions above 0, or a percentage such as 10%".to_owned())
    }
}

/// How a job ended on one minion. Every targeted minion ends in one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Ending {
    Succeeded,
    Failed,
    /// The minion did not take the job, and never will.
    NotConnected,
    /// The minion stayed away for all of `--deliver-within`.
    Expired,
    /// The job started, and nobody knows how far it came. A result that arrives later replaces this.
    Interrupted,
    Killed,
    /// The rollout stopped, or the job was cancelled, before this minion's turn.
    Skipped,
}

impl Ending {
    pub const ALL: [Ending; 7] = {
        use Ending::*;
        [Succeeded, Failed, NotConnected, Expired, Interrupted, Killed, Skipped]
    };

    /// The name in output and in the store.
    pub fn name(self) -> &'static str {
        match self {
            Ending::Succeeded => "succeeded",
            Ending::Failed => "failed",
            Ending::NotConnected => "not connected",
            Ending::Expired => "expired",
            Ending::Interrupted => "interrupted",
            Ending::Killed => "killed",
            Ending::Skipped => "skipped",
        }
    }
}

/// What a job gave on one minion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    /// The function's return, or the reason why there is none. Secrets in it are redacted.
    pub value: Value,
    pub retcode: i32,
    /// Whether `value` is state results or a compile's errors, which the `highstate` outputter shows.
    pub is_state_run: bool,
    /// Whether the caller who asked is owed more than `value` shows.
    pub withholds_secrets: bool,
    /// `value` with its secrets, for that caller. It never goes to disk.
    pub revealed: Option<Value>,
    /// Whether commands of a job that was interrupted or killed may still be running.
    #[serde(default)]
    pub is_at_work: bool,
}

impl Outcome {
    pub fn returned(value: Value, retcode: i32) -> Outcome {
        let ending = if retcode == 0 { Ending::Succeeded } else { Ending::Failed };
        Outcome {
            ending,
            value,
            retcode,
            is_state_run: false,
            withholds_secrets: false,
            revealed: None,
            is_at_work: false,
        }
    }

    pub fn failed(reason: impl Into<String>) -> Outcome {
        Outcome::returned(Value::Str(reason.into()), 1)
    }

    /// The outcome of a minion that returned nothing.
    pub fn missing(ending: Ending, reason: &str) -> Outcome {
        let name = ending.name();
        let label = name[..1].to_uppercase() + &name[1..];
        Outcome { ending, ..Outcome::failed(format!("Minion did not return. [{label}] {reason}")) }
    }

    /// The outcome as it may be written to disk.
    pub fn without_secrets(&self) -> Outcome {
        Outcome { value: self.value.clone(), revealed: None, ..*self }
    }

    /// What the caller who asked gets to see.
    pub fn into_value(self) -> Value {
        self.revealed.unwrap_or(self.value)
    }
}
