//! Making an entry of the schedule from the arguments of `schedule.add` and its kin.

use std::sync::Arc;

use natron_config::Schedule;
use natron_model::{Arguments, CallResult, Diagnostics, Minion, arguments};
use natron_value::{Map, Value, map};

use super::failure;
use crate::daemon::schedule::{listing, whens};
use crate::session::Session;

arguments! {
    /// Returns the entry that `schedule.add` would make of these arguments, or what is wrong with them.
    #[unsupported(return_config, return_kwargs)]
    #[nature(read_only, serves_states)]
    pub struct Item for "schedule.build_schedule_item" {
        /// The job.
        name: String,
        /// What it runs.
        function: String,
        /// The function's positional arguments.
        job_args: Option<Vec<Value>>,
        /// Its keyword arguments.
        job_kwargs: Option<Map>,
        /// The time between starts. The four units add up.
        seconds: Option<Value>,
        /// See `seconds`.
        minutes: Option<Value>,
        /// See `seconds`.
        hours: Option<Value>,
        /// See `seconds`.
        days: Option<Value>,
        /// In place of an interval: a cron expression.
        cron: Option<String>,
        /// In place of an interval: a time such as `Monday 5:00pm` or a name in `whens`, or a list of them.
        when: Option<Value>,
        /// In place of an interval: the date and time of the only run.
        once: Option<String>,
        /// The `strptime` format of `once`.
        once_fmt: Option<String>,
        /// The `start` and `end` of the times at which it may start, and perhaps `invert`.
        range: Option<Map>,
        /// The `start` and `end` of the times at which it must not start.
        skip_during_range: Option<Map>,
        /// Whether it runs at the end of `skip_during_range`, if that has cost it a turn.
        run_after_skip_range: Option<bool>,
        /// The date or time of day before which it does not start.
        after: Option<Value>,
        /// The date or time of day from which it no longer starts.
        until: Option<Value>,
        /// It goes along with each result, to the `ret` event and to returners.
        metadata: Option<Map>,
        /// A random delay for each run: the most seconds, or a `start` and an `end`.
        splay: Option<Value>,
        /// While this many runs are under way, a turn is skipped.
        maxrunning: u32 = 1,
        /// Whether it runs when it is new and when the daemon starts. With an interval, the default is `True`.
        run_on_start: Option<bool>,
        /// Whether it runs at all.
        enabled: bool = true,
        /// Can only be `True`.
        jid_include: bool = true,
        /// `False` keeps its results out of the history and the events.
        return_job: Option<bool>,
        /// The returners that get its results.
        returner: Option<Value>,
    }
}

pub fn build_schedule_item(session: &Arc<Session>, item: Item) -> CallResult<Map> {
    Ok(item.into_entry(session).unwrap_or_else(failure))
}

impl Item {
    pub fn of(name: &str, keywords: &Map) -> CallResult<Item> {
        let bound = Item::SIGNATURE.bind(&[name.into()], keywords)?;
        bound.refuse_unknown(|_| true)?;
        Item::from_bound(bound)
    }

    /// The entry as it will be listed, or why the daemon could not follow it.
    pub fn into_entry(self, session: &Session) -> Result<Map, String> {
        let name = self.name;
        let has_when = self.when.is_some();
        if name.is_empty() {
            return Err("Job name is required.".to_owned());
        }
        if ["enabled", "skip_during_range", "skip_function", "splay"].contains(&name.as_str()) || name.starts_with("__")
        {
            return Err(format!("The name {name} is reserved."));
        }
        let written = map! {
            "function" => self.function,
            "seconds" => self.seconds,
            "minutes" => self.minutes,
            "hours" => self.hours,
            "days" => self.days,
            "return_job" => self.return_job,
            "args" => self.job_args,
            "kwargs" => self.job_kwargs,
            "maxrunning" => self.maxrunning,
            "name" => &name,
            "enabled" => self.enabled,
            "jid_include" => self.jid_include,
            "splay" => self.splay,
            "range" => self.range,
            "when" => self.when,
            "once" => self.once,
            "once_fmt" => self.once_fmt,
            "cron" => self.cron,
            "returner" => self.returner,
            "run_on_start" => self.run_on_start,
            "skip_during_range" => self.skip_during_range,
            "run_after_skip_range" => self.run_after_skip_range,
            "after" => self.after,
            "until" => self.until,
            "metadata" => self.metadata,
        };
        session.job.secrets.lock().learn(&written);
        let mut schedule = Schedule::as_written(&map! { "schedule" => map! { &name => written } });
        if has_when {
            let pillar = session.pillar().map_err(|error| error.to_string())?;
            schedule = schedule.settled(&whens(&pillar, &session.grains()));
        }
        if !schedule.problems.is_empty() {
            return Err(Diagnostics(schedule.problems).to_string());
        }
        let entries = listing(&schedule);
        Ok(entries.get(&name).and_then(Value::as_map).cloned().unwrap_or_default())
    }
}
