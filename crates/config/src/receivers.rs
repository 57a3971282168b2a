//! The returners that the master gives copies to: `event_return`, the job caches, and those of its `schedule`.

use std::time::Duration;

use natron_model::{FromArgument, OneOrMany, glob};

use crate::python::read_returners;
use crate::reader::Reader;

const MOST_RECEIVERS: usize = 16;
const LONGEST_QUEUE: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub struct ReceiversConfig {
    pub receivers: Vec<Receiver>,
    /// `event_return_whitelist`: globs. Without any, all tags pass.
    wanted_tags: Vec<String>,
    /// `event_return_blacklist`, which wins.
    barred_tags: Vec<String>,
    /// `event_return_queue`: how many events to gather before they are handed on.
    pub queue_length: usize,
    /// `event_return_queue_max_seconds`: the longest that an event waits for the others.
    pub longest_wait: Option<Duration>,
    /// `returner_backlog_mb`, in bytes: the most that is kept for one receiver.
    pub largest_backlog: u64,
    /// `returner_timeout`: how long a returner in Python may be silent.
    pub patience: Duration,
}

/// A returner in one role. It has a backlog of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Receiver {
    pub feed: Feed,
    pub returner: String,
}

/// What a receiver gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feed {
    Events,
    /// The jobs for minions, and their returns.
    Jobs,
    /// The results of the master's scheduled jobs that name it.
    Schedule,
}

impl Receiver {
    /// What the store, the log and the metrics call it, such as `event_return:syslog`.
    pub fn name(&self) -> String {
        let role = match self.feed {
            Feed::Events => "event_return",
            Feed::Jobs => "job_cache",
            Feed::Schedule => "schedule",
        };
        format!("{role}:{}", self.returner)
    }
}

impl ReceiversConfig {
    /// Those that get the events with this tag.
    pub fn of_tag(&self, tag: &str) -> impl Iterator<Item = &Receiver> {
        let matches = move |patterns: &[String]| patterns.iter().any(|pattern| glob::matches(pattern, tag));
        self.receivers.iter().filter(move |receiver| match receiver.feed {
            Feed::Events => (self.wanted_tags.is_empty() || matches(&self.wanted_tags)) && !matches(&self.barred_tags),
            Feed::Jobs => glob::matches("salt/job/*/new", tag) || glob::matches("salt/job/*/ret/*", tag),
            Feed::Schedule => false,
        })
    }
}

/// `schedule` is the master's.
pub(crate) fn read(reader: &mut Reader, schedule: &[crate::ScheduledJob]) -> ReceiversConfig {
    let mut named = Vec::new();
    for (key, feed) in [("event_return", Feed::Events), ("master_job_cache", Feed::Jobs), ("ext_job_cache", Feed::Jobs)]
    {
        let is_off = reader.opts.get(key).is_some_and(|value| !value.is_truthy());
        reader.used.push(key);
        let returners = if is_off { Vec::new() } else { read_returners(reader, key) };
        named.extend(returners.into_iter().map(|returner| (key, Receiver { feed, returner })));
    }
    let scheduled = schedule.iter().flat_map(|job| job.returners.iter().cloned());
    named.extend(scheduled.map(|returner| ("schedule", Receiver { feed: Feed::Schedule, returner })));

    let mut receivers = Vec::new();
    for (key, receiver) in named {
        // These are Salt's own job caches, whose place the store takes.
        let is_store = receiver.feed == Feed::Jobs && ["local_cache", "salt_cache"].contains(&&*receiver.returner);
        if is_store || receivers.contains(&receiver) {
            continue;
        }
        if !receiver.returner.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            reader.refuse(key, &format!("has {:?}, which is not the name of a returner", receiver.returner));
        } else if receivers.len() == MOST_RECEIVERS {
            reader.refuse(key, &format!("takes the master past its limit of {MOST_RECEIVERS} returners"));
        }
        receivers.push(receiver);
    }

    let mut globs = |key| reader.optional(key).map_or_else(Vec::new, |OneOrMany::<String>(globs)| globs);
    let wanted_tags = globs("event_return_whitelist");
    let barred_tags = globs("event_return_blacklist");
    let queue_length = reader.parsed("event_return_queue", |value| match usize::from_value(value)? {
        length @ ..=LONGEST_QUEUE => Ok(length),
        _ => Err(format!("must be at most {LONGEST_QUEUE}")),
    });
    let backlog_mb = reader.parsed("returner_backlog_mb", |value| match u32::from_value(value)? {
        0 => Err("must be at least 1".to_owned()),
        size => Ok(u64::from(size)),
    });
    ReceiversConfig {
        receivers,
        wanted_tags,
        barred_tags,
        queue_length: queue_length.unwrap_or(0),
        longest_wait: reader.optional::<Duration>("event_return_queue_max_seconds").filter(|time| !time.is_zero()),
        largest_backlog: backlog_mb.unwrap_or(1024) << 20,
        patience: reader.optional("returner_timeout").unwrap_or(Duration::from_secs(30)),
    }
}
