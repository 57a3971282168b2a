//! What a job is to do, and where.

use std::ops::Range;
use std::time::Duration;

use natron_model::target::Target;
use natron_model::{Call, Jid};
use natron_secrets::{Redact, Redactor};
use natron_value::Value;
use serde::{Deserialize, Serialize};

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
    /// The returners to which each minion also gives its result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub returners: Vec<String>,
    /// For a job that a minion started itself: the id that it has there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local_jid: Option<Jid>,
    /// What the operator has noted about it, to find it by later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
}

impl Order {
    pub fn new(target: Target, call: Call, user: impl Into<String>) -> Order {
        Order {
            target,
            call,
            user: user.into(),
            rollout: Rollout::default(),
            parents: Vec::new(),
            returners: Vec::new(),
            local_jid: None,
            metadata: None,
        }
    }
}

impl Redact for Order {
    fn redacted(&self, redactor: &Redactor) -> Option<Order> {
        match (self.call.redacted(redactor), self.metadata.redacted(redactor)) {
            (None, None) => None,
            (call, metadata) => Some(Order {
                call: call.unwrap_or_else(|| self.call.clone()),
                metadata: metadata.unwrap_or_else(|| self.metadata.clone()),
                ..self.clone()
            }),
        }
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
    /// How many minions have had their turn by the end of each wave. Any others form a last one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waves: Vec<BatchSize>,
    /// An SLS that each minion applies after the job. The job has succeeded there only if that does too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_check: Option<String>,
    /// Whether a failure takes the job back on all minions that it has changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undoes_on_failure: bool,
}

impl Rollout {
    /// Whether some minions get their turn only after others.
    pub fn is_gradual(&self) -> bool {
        self.batch.is_some() || !self.waves.is_empty()
    }

    /// Which of a job's minions, in the order of their ids, make up each wave. No wave is empty.
    pub fn wave_ranges(&self, minions: usize) -> Vec<Range<usize>> {
        let end_of = |size: &BatchSize| match *size {
            BatchSize::Minions(count) => count,
            BatchSize::Percent(share) => (minions as f64 * share / 100.0).ceil() as usize,
        };
        let mut ranges = Vec::new();
        let mut start = 0;
        for end in self.waves.iter().map(end_of).chain([minions]) {
            let end = end.clamp(start, minions);
            ranges.extend((end > start).then_some(start..end));
            start = end;
        }
        ranges
    }

    /// Whether it goes on only while its minions succeed. One that is silent or offline then counts as a failure.
    pub fn is_guarded(&self) -> bool {
        !self.waves.is_empty() || self.health_check.is_some() || self.undoes_on_failure
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum BatchSize {
    Minions(usize),
    Percent(f64),
}

impl std::fmt::Display for BatchSize {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            BatchSize::Minions(count) => write!(f, "{count}"),
            BatchSize::Percent(share) => write!(f, "{share}%"),
        }
    }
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
