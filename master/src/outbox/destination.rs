//! Giving records to a returner, built in or in Python, in the shapes that Salt gives them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use natron_config::{Feed, Receiver};
use natron_model::{CallError, CallResult};
use natron_returners::Returner;
use natron_secrets::Redacted;
use natron_sources::Source;
use natron_value::{Map, Value, map};
use tokio::runtime::Handle;

use crate::Master;
use crate::access::User;
use crate::runners::{Caller, PythonReturners, RunnerContext};

/// How long the tree's Python is used before it is read again. After a failure it is read at once.
const FRESH_FOR: Duration = Duration::from_secs(60);

pub struct Destination {
    master: Arc<Master>,
    runtime: Handle,
    receiver: Receiver,
    built_in: Option<Returner>,
    python: Option<(PythonReturners, Instant)>,
}

impl Destination {
    pub fn new(master: &Arc<Master>, receiver: &Receiver, built_in: Option<Returner>) -> Destination {
        let runtime = Handle::current();
        Destination { master: master.clone(), runtime, receiver: receiver.clone(), built_in, python: None }
    }

    /// Each record is a tag and its data.
    pub fn deliver(&mut self, records: Vec<(String, Redacted<Map>)>) -> CallResult<()> {
        let Receiver { feed, returner } = &self.receiver;
        if let Some(built_in) = self.built_in.as_ref().filter(|_| !self.may_be_replaced()) {
            return built_in.send(&shaped(*feed, records)).map_err(CallError::Failed);
        }
        let kept = self.python.take().filter(|(_, since)| since.elapsed() < FRESH_FOR);
        let (python, since) = kept.map_or_else(|| self.load_python(), Ok)?;
        let function = format!("{returner}.{}", if *feed == Feed::Events { "event_return" } else { "returner" });
        match &self.built_in {
            Some(built_in) if !python.has(&function, true)? => {
                built_in.send(&shaped(*feed, records)).map_err(CallError::Failed)?;
            }
            _ if *feed == Feed::Events => python.call(&function, &[shaped(*feed, records).into()])?,
            _ => {
                for (tag, data) in records {
                    if *feed == Feed::Jobs {
                        save_load(&python, returner, &tag, &data)?;
                    }
                    if !is_new_job(&tag) {
                        python.call(&function, &[data.into_inner().into()])?;
                    }
                }
            }
        }
        self.python = Some((python, since));
        Ok(())
    }

    /// Otherwise a built-in returner needs no snapshot of the tree.
    fn may_be_replaced(&self) -> bool {
        let config = &self.master.config.common;
        let is_set = |key: &str| config.opts.get(key).is_some_and(Value::is_truthy);
        is_set("returner_dirs") || is_set("extension_modules") || Source::states_may_hold(config, "_returners")
    }

    fn load_python(&self) -> CallResult<(PythonReturners, Instant)> {
        let caller = Caller::new(&self.master, User::internal(&self.receiver.name()), None);
        let context = RunnerContext::new(&self.master, self.runtime.clone(), caller);
        Ok((PythonReturners::load(&context)?, Instant::now()))
    }
}

fn is_new_job(tag: &str) -> bool {
    matches!(tag.split('/').collect::<Vec<_>>()[..], ["salt", "job", _, "new"])
}

fn shaped(feed: Feed, records: Vec<(String, Redacted<Map>)>) -> Vec<Value> {
    let shape = |(tag, data): (String, Redacted<Map>)| match feed {
        Feed::Events => Some(map! { "data" => data.into_inner(), "tag" => tag }.into()),
        Feed::Jobs if is_new_job(&tag) => None,
        Feed::Jobs | Feed::Schedule => Some(data.into_inner().into()),
    };
    records.into_iter().filter_map(shape).collect()
}

/// Tells a job cache of a job. One of a minion's schedule is first heard of with its return.
fn save_load(python: &PythonReturners, returner: &str, tag: &str, data: &Map) -> CallResult<()> {
    let function = format!("{returner}.save_load");
    let is_first_word = is_new_job(tag) || data.contains_key("schedule");
    if !is_first_word || !python.has(&function, false)? {
        return Ok(());
    }
    let field = |key: &str| data.get(key).cloned().unwrap_or_default();
    let minions = data.get("minions").cloned().unwrap_or_else(|| vec![field("id")].into());
    python.call(&function, &[field("jid"), data.clone().into(), minions])
}
