//! The ids of jobs and minions, and how a job can end.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use natron_value::Value;
use serde::{Deserialize, Serialize};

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

/// How a job ended on one minion. Every targeted minion ends in one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum JobStatus {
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

impl JobStatus {
    pub const ALL: [JobStatus; 7] = {
        use JobStatus::*;
        [Succeeded, Failed, NotConnected, Expired, Interrupted, Killed, Skipped]
    };

    /// Whether the minion ran the function to its end.
    pub fn has_returned(self) -> bool {
        matches!(self, JobStatus::Succeeded | JobStatus::Failed)
    }

    /// Puts the status before the reason for it: `[Not connected] It has never connected.`
    pub fn explain(self, reason: &str) -> String {
        let (initial, rest) = self.name().split_at(1);
        format!("[{}{rest}] {reason}", initial.to_uppercase())
    }

    /// The name in output and in the store.
    pub fn name(self) -> &'static str {
        match self {
            JobStatus::Succeeded => "succeeded",
            JobStatus::Failed => "failed",
            JobStatus::NotConnected => "not connected",
            JobStatus::Expired => "expired",
            JobStatus::Interrupted => "interrupted",
            JobStatus::Killed => "killed",
            JobStatus::Skipped => "skipped",
        }
    }
}
