//! Answering with a whole fleet's results, while the master holds only one of them at a time.
//!
//! An answer is built with a short *marker* in the place of each large result. Whoever sends the answer then reads the
//! results from the store one by one. An orchestration's own result is stored, so it holds lasting *references* instead.
//!
//! A runner's return is data. `natron-run` is given a marker for every state run in it, and so gets the record itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Context;
use natron_jobs::{FullResult, JobResult};
use natron_model::run::salt;
use natron_model::{Jid, MinionId, Return, StateResult, Verdict};
use natron_store::{Store, StoreError};
use natron_value::{Size, Value, map};
use parking_lot::Mutex;

/// A result of up to this many bytes is always kept in place.
const SMALL: usize = 2 << 10;
/// How many bytes of larger results one answer keeps in place. It also bounds one message to a client.
const BUDGET: usize = 4 << 20;

/// Well within the limits of a message.
const LARGEST_RECORD: Size = Size { values: 1 << 20, bytes: 16 << 20 };

/// What any value takes in memory, apart from its text.
const OVERHEAD: usize = 48;

/// The key of a reference's job and minion.
const REFERENCE: &str = "__stored__";

/// About how many bytes of memory a value takes. It stops counting soon after `most`.
fn weight(value: &Value, most: usize) -> usize {
    let sum = |values: &mut dyn Iterator<Item = &Value>| {
        let mut total = 0;
        while total <= most
            && let Some(value) = values.next()
        {
            total += weight(value, most - total);
        }
        total
    };
    OVERHEAD
        + match value {
            Value::Str(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(items) => sum(&mut items.iter()),
            Value::Map(map) => sum(&mut map.iter().flat_map(|(key, value)| [key, value])),
            _ => 0,
        }
}

fn weight_of_return(value: &Return, most: usize) -> usize {
    match value {
        Return::Data(data) => weight(data, most),
        Return::Run(_) => {
            let size = value.size();
            size.bytes + OVERHEAD * size.values
        }
    }
}

/// Whether only the store need hold it. One with secrets that only its caller gets is not in the store.
pub fn can_be_read_back(result: &FullResult) -> bool {
    result.clear().is_none() && weight_of_return(&result.redacted.value, SMALL) > SMALL
}

/// Counts the results that one answer keeps in place.
#[derive(Default)]
pub struct Budget(AtomicUsize);

impl Budget {
    pub fn admits(&self, result: &FullResult) -> bool {
        if !can_be_read_back(result) {
            return true;
        }
        let bytes = weight_of_return(&result.redacted.value, BUDGET);
        self.0.fetch_add(bytes, Ordering::Relaxed) + bytes <= BUDGET
    }
}

/// The values that markers stand for in one answer.
pub struct Parts {
    store: Arc<Store>,
    /// Random, so that no minion can put a marker into its result.
    prefix: String,
    /// Whether the client takes the record of a state run, rather than Salt's shape.
    takes_records: bool,
    budget: Budget,
    parts: Mutex<Vec<Part>>,
}

#[derive(Clone)]
enum Part {
    Stored(Jid, MinionId),
    Held(Return),
}

impl Parts {
    pub fn new(store: &Arc<Store>) -> Arc<Parts> {
        Parts::build(store, false)
    }

    pub fn for_terminal(store: &Arc<Store>) -> Arc<Parts> {
        Parts::build(store, true)
    }

    fn build(store: &Arc<Store>, takes_records: bool) -> Arc<Parts> {
        let prefix = format!("part-{}-", hex::encode(&natron_model::Moment::now().seed[..16]));
        Arc::new(Parts {
            store: store.clone(),
            prefix,
            takes_records,
            budget: Budget::default(),
            parts: Mutex::default(),
        })
    }

    /// What each marker starts with. Its number follows.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn count(&self) -> usize {
        self.parts.lock().len()
    }

    /// Blocks on the store.
    pub fn load(&self, number: usize) -> anyhow::Result<Return> {
        let part = self.parts.lock().get(number).cloned().context("a part of the answer is missing")?;
        match part {
            Part::Held(value) => Ok(value),
            Part::Stored(jid, minion) => {
                let result = self.store.result(&jid, &minion)?;
                Ok(result
                    .with_context(|| format!("the job {jid} left the history while it was read"))?
                    .value
                    .into_inner())
            }
        }
    }

    fn marker(&self, part: Part) -> Value {
        let mut parts = self.parts.lock();
        parts.push(part);
        format!("{}{}", self.prefix, parts.len() - 1).into()
    }

    /// What to put in the place of a minion's return, unless that can stand in the answer itself.
    pub fn marker_for(&self, jid: &Jid, minion: &MinionId, result: &FullResult) -> Option<Value> {
        if !self.budget.admits(result) {
            return Some(self.marker(Part::Stored(jid.clone(), minion.clone())));
        }
        let value = &result.redacted.value;
        let is_sent_apart = self.takes_records && value.as_run().is_some() && result.clear().is_none();
        is_sent_apart.then(|| self.marker(Part::Held(Return::clone(value))))
    }

    /// What stands in the answer for an orchestration's return, with markers in the place of its references.
    pub fn of_orchestration(&self, orchestration: &Jid, mut value: Return) -> Result<Value, StoreError> {
        match &mut value {
            Return::Data(data) => self.follow_references(orchestration, data)?,
            Return::Run(record) => {
                for (_, change) in record.states.iter_mut().flat_map(|state| state.changes.iter_mut()) {
                    self.follow_references(orchestration, change)?;
                }
            }
        }
        // A record that no message can carry goes as data, which can be split.
        let is_sent_apart = self.takes_records && value.as_run().is_some() && !value.size().exceeds(LARGEST_RECORD);
        Ok(if is_sent_apart { self.marker(Part::Held(value)) } else { value.into_value() })
    }

    /// A minion could have written a reference, so only those to the orchestration's own steps count.
    fn follow_references(&self, orchestration: &Jid, value: &mut Value) -> Result<(), StoreError> {
        if let Some((jid, minion)) = referred_to(value)
            && self.store.job(&jid)?.is_some_and(|job| job.order.parents.contains(orchestration))
            && matches!(self.store.standing(&jid, &minion)?, Some(natron_store::Standing::Ended(_)))
        {
            *value = self.marker(Part::Stored(jid, minion));
        }
        children(value).try_for_each(|inner| self.follow_references(orchestration, inner))
    }

    /// Makes parts of a value that is still too large for one message.
    pub fn split(&self, value: &mut Value) {
        if weight(value, BUDGET) <= BUDGET {
            return;
        }
        let mut kept = 0;
        for inner in children(value) {
            self.split(inner);
            kept += weight(inner, BUDGET);
            if kept > BUDGET && weight(inner, 256) > 256 {
                *inner = self.marker(Part::Held(std::mem::take(inner).into()));
            }
        }
    }
}

fn children(value: &mut Value) -> Box<dyn Iterator<Item = &mut Value> + '_> {
    match value {
        Value::List(items) => Box::new(items.iter_mut()),
        Value::Map(map) => Box::new(map.iter_mut().map(|(_, inner)| inner)),
        _ => Box::new(std::iter::empty()),
    }
}

/// What a minion's states did, as far as an orchestration's step goes by it.
pub struct RunSummary {
    pub changed_states: usize,
    /// Whether a dry run left a change undone.
    pub is_pending: bool,
}

impl RunSummary {
    pub fn of(result: &JobResult) -> RunSummary {
        let states = result.value.states().filter(|_| result.is_state_run).unwrap_or_default();
        RunSummary {
            changed_states: states.iter().filter(|state| state.has_changes()).count(),
            is_pending: states.iter().any(|state| state.verdict == Verdict::Pending),
        }
    }
}

/// Stands for a step's result in an orchestration's. In an event it reads as a run of one state with the same verdict.
pub fn reference(jid: &Jid, minion: &MinionId, result: &JobResult) -> Value {
    let summary = RunSummary::of(result);
    let verdict = match result.retcode {
        0 if summary.is_pending => Verdict::Pending,
        0 => Verdict::Succeeded,
        _ => Verdict::Failed,
    };
    let mut state = StateResult::stand_in("natron", "result", "job", jid.as_str(), verdict);
    state.comment = format!("This result is kept with its job. See: natron-run jobs.lookup_jid {jid} tgt={minion}");
    state.extra = map! { REFERENCE => vec![Value::from(jid), minion.into()] };
    if summary.changed_states > 0 {
        state.changes.insert("changed states", summary.changed_states);
    }
    salt::write(vec![state]).into()
}

fn referred_to(value: &Value) -> Option<(Jid, MinionId)> {
    let (_, state) = value.as_map().filter(|states| states.len() == 1)?.first()?;
    let [jid, minion] = state.get(REFERENCE)?.as_list()? else { return None };
    Some((jid.as_str()?.parse().ok()?, minion.as_str()?.parse().ok()?))
}
