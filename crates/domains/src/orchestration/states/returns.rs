//! Sending a step's job, and sorting out what came back.

use natron_engine::Observer;
use natron_model::{Call, CallResult, Ending, OneOrMany};
use natron_value::{Map, Value};

/// The arguments that say where a job goes and how. The master checks them.
const ROUTING: [&str; 6] = ["tgt_type", "timeout", "batch", "batch_wait", "subset", "failhard"];

/// What a job gave on one minion.
pub struct Return {
    pub minion: String,
    /// The function's return, or the reason why there is none.
    pub value: Value,
    pub ending: Ending,
}

impl Return {
    pub fn has_returned(&self) -> bool {
        matches!(self.ending, Ending::Succeeded | Ending::Failed)
    }
}

/// Runs a job to its end, as the step's routing arguments say. Unless a `fail_function` is to judge them, large returns
/// may come as references, which have their verdict and whether they changed anything.
pub fn gather(state: Observer<'_>, target: &Value, job: Call) -> CallResult<Vec<Return>> {
    let mut call = Call::new("saltutil.cmd").arg(target).arg(job.function).arg(job.args).kwarg("kwarg", job.kwargs);
    call.kwargs.update(&ROUTING.into_iter().filter_map(|key| Some((key, state.chunk.args.get(key)?))).collect());
    call.kwargs.insert("by_reference", !state.chunk.args.contains_key("fail_function"));
    let read = |(minion, data): (&Value, &Value)| {
        let name = data.get("ending").and_then(Value::as_str);
        let ending = Ending::ALL.into_iter().find(|ending| Some(ending.name()) == name).unwrap_or(Ending::Failed);
        Return { minion: minion.to_string(), value: data.get("ret").cloned().unwrap_or_default(), ending }
    };
    Ok(state.call(call)?.as_map().unwrap_or(&Map::new()).iter().map(read).collect())
}

/// Which failures a step puts up with. Each one that it does becomes a warning.
pub struct Tolerance {
    expects_minions: bool,
    may_fail: Vec<String>,
    pub warnings: Vec<String>,
}

impl Tolerance {
    pub fn new(expects_minions: bool, OneOrMany(may_fail): &OneOrMany<String>) -> Tolerance {
        let may_fail = may_fail.iter().flat_map(|ids| ids.split(',')).map(|id| id.trim().to_owned()).collect();
        Tolerance { expects_minions, may_fail, warnings: Vec::new() }
    }

    /// Drops the minions that were offline, unless all are expected.
    pub fn drop_absent(&mut self, returns: &mut Vec<Return>) {
        let is_excused = |one: &mut Return| !self.expects_minions && one.ending == Ending::NotConnected;
        let absent: Vec<_> = returns.extract_if(.., is_excused).collect();
        if !absent.is_empty() {
            self.warnings.push(format!("Not connected, and left out under expect_minions: {}", names(&absent)));
        }
    }

    /// The failures that count.
    pub fn unexcused<'a>(&mut self, failed: impl IntoIterator<Item = &'a Return>) -> Vec<&'a Return> {
        let (excused, others): (Vec<_>, _) = failed.into_iter().partition(|one| self.may_fail.contains(&one.minion));
        if !excused.is_empty() {
            self.warnings.push(format!("Failed, as fail_minions allows: {}", names(excused)));
        }
        others
    }
}

pub fn names<'a>(returns: impl IntoIterator<Item = &'a Return>) -> String {
    returns.into_iter().map(|one| one.minion.as_str()).collect::<Vec<_>>().join(", ")
}

pub fn by_minion<'a>(returns: impl IntoIterator<Item = &'a Return>) -> Map {
    returns.into_iter().map(|one| (&one.minion, &one.value)).collect()
}
