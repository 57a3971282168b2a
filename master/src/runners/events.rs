//! Watching and sending events, and reading the mine.

use natron_bus::mine::GetMine;
use natron_model::{CallError, CallResult, Registry, Unsupported, arguments, glob};
use natron_regex::{Flags, Regex};
use natron_value::{Map, json, map};

use super::RunnerContext;
use crate::access::EventFilter;
use crate::mine;

arguments! {
    /// Prints events as they happen: the tag, a tab, and the data as JSON.
    struct Watch for "state.event" {
        /// A glob, or a regular expression for the whole tag.
        tagmatch: String = "*",
        /// How many events to wait for. Less than 0 goes on until interrupted.
        count: i64 = -1,
        /// Whether to print nothing, and only wait.
        quiet: bool = false,
        _sock_dir: Unsupported,
        /// Whether to indent the data and sort its keys.
        pretty: bool = false,
        /// Only `master`.
        node: String = "master",
    }

    /// Publishes an event on the master.
    struct Publish for "event.send" {
        /// The event's tag.
        tag: String,
        /// Its data.
        data: Option<Map>,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(watch).add(publish).add(|context, args: GetMine| {
        let query = args.into_query()?;
        context.wait(mine::get_for_operator(&context.master, &query))
    });
}

fn watch(context: &RunnerContext, Watch { tagmatch, count, quiet, pretty, node, .. }: Watch) -> CallResult<()> {
    if node != "master" {
        return Err(CallError::arguments("state.event: the argument 'node' can only be 'master'"));
    }
    let terminal = context.terminal.as_ref().ok_or_else(|| CallError::failed("state.event is only for natron-run"))?;
    let mut filter = context.wait(EventFilter::new(&context.master, &context.caller.user))?;
    let regex = Regex::new(&format!(r"(?:{tagmatch})\Z"), Flags::NONE).ok();
    let is_match = |tag: &str| {
        tag == tagmatch
            || glob::matches(&tagmatch, tag)
            || regex.as_ref().is_some_and(|it| it.is_at_start(tag) == Ok(true))
    };
    // A regular expression can be slow, so it is tried here rather than on the ledger's thread.
    let prefix = tagmatch.split(|c: char| !c.is_alphanumeric() && !"/_-".contains(c)).next().unwrap_or_default();
    let mut prefix = if tagmatch.contains('|') { String::new() } else { prefix.to_owned() };
    prefix.pop();
    let mut events = context.master.events.subscribe("state.event", move |tag| tag.starts_with(&prefix));
    let style = json::Style { indent: pretty.then_some(4), sort_keys: pretty, ..json::Style::default() };
    let print = async |tag: &str, data: &Map| {
        if !quiet {
            let _ = terminal.send(format!("{tag}\t{}", json::dump(&data.clone().into(), &style))).await;
        }
    };
    let follow = async {
        let mut left = u64::try_from(count).unwrap_or(u64::MAX).max(1);
        while left > 0
            && let Some(event) = events.next().await
        {
            if is_match(&event.tag) && filter.passes(&context.master, &event).await? {
                print(&event.tag, &event.data).await;
                left -= 1;
            }
            if let missed @ 1.. = events.take_missed() {
                print("natron/events/missed", &map! { "count" => missed }).await;
            }
        }
        Ok(())
    };
    context.wait(async {
        tokio::select! {
            followed = follow => followed,
            () = terminal.closed() => Ok(()),
        }
    })
}

fn publish(context: &RunnerContext, Publish { tag, data }: Publish) -> CallResult<bool> {
    context.publish(&tag, data.unwrap_or_default()).map(|()| true)
}

impl RunnerContext {
    /// Publishes an event of the caller's own, without the secrets that the caller has met.
    pub(super) fn publish(&self, tag: &str, data: Map) -> CallResult<()> {
        if tag.is_empty() || tag.contains(char::is_control) {
            return Err(CallError::arguments("event.send: a tag cannot be empty or hold control characters"));
        }
        self.caller.user.authorise_event(tag).map_err(|refusal| self.error(refusal))?;
        let mut secrets = self.caller.secrets.lock();
        secrets.learn_arguments(&data);
        let redactor = secrets.redactor();
        let tag = redactor.text(tag);
        let data = redactor.redact(data);
        drop(secrets);
        self.wait(self.master.ledger.ask(move |_, batch| batch.publish(tag, || data)))
    }
}
