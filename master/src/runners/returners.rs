//! `returners.*`: what waits for the master's returners.

use natron_model::{CallError, CallResult, Registry, arguments, did_you_mean};
use natron_value::{Map, map};

use super::RunnerContext;

arguments! {
    /// Shows how many records wait for each of the master's returners, and since when.
    struct Backlog for "returners.backlog" {}

    /// Gives up the oldest records of a returner, such as one that it will never take. Returns their number.
    struct Skip for "returners.skip" {
        /// As `returners.backlog` names it, such as `event_return:mysql`.
        name: String,
        /// How many records.
        count: usize = 1,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(|context, _: Backlog| backlog(context)).add(skip);
}

fn backlog(context: &RunnerContext) -> CallResult<Map> {
    let nothing = map! { "records" => 0, "size" => 0, "since" => () };
    let configured = context.master.config.receivers.receivers.iter();
    let mut all: Map = configured.map(|receiver| (receiver.name(), nothing.clone())).collect();
    for backlog in context.master.store.backlogs().map_err(|error| context.error(error))? {
        let since = format!("{:.0}", backlog.oldest);
        let figures = map! { "records" => backlog.records as i64, "size" => backlog.size as i64, "since" => since };
        all.insert(backlog.receiver, figures);
    }
    Ok(all)
}

fn skip(context: &RunnerContext, Skip { name, count }: Skip) -> CallResult<usize> {
    let known = backlog(context)?;
    if !known.contains_key(name.as_str()) {
        let hint = did_you_mean(&name, known.keys().filter_map(|key| key.as_str()));
        return Err(CallError::Failed(format!("`returners.backlog` does not list '{name}'.{hint}")));
    }
    let mut left = 0..count;
    let dropped = crate::outbox::drop_oldest(&context.master.store, &name, |_| left.next().is_some());
    let dropped = dropped.map_err(|error| context.error(error))?;
    tracing::warn!("{} has given up {dropped} records of the returner {name}", context.caller.user.name());
    Ok(dropped)
}
