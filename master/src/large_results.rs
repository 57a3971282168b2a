//! Answering with a whole fleet's results, while the master holds only one of them at a time.
//!
//! An answer is built with a short *marker* in the place of each large result. Whoever sends the answer then reads the
//! results from the store one by one. An orchestration's own result is stored, so it holds lasting *references* instead.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Context;
use natron_model::{Jid, MinionId, Outcome};
use natron_store::{Store, StoreError};
use natron_value::{Map, Value, map};
use parking_lot::Mutex;

/// A result of up to this many bytes is always kept in place.
const SMALL: usize = 2 << 10;
/// How many bytes of larger results one answer keeps in place. It also bounds one message to a client.
const BUDGET: usize = 4 << 20;

/// The key of a reference's job and minion.
const REFERENCE: &str = "__stored__";

/// About how many bytes of memory a value takes. It stops counting soon after `most`.
fn weight(value: &Value, most: usize) -> usize {
    const OVERHEAD: usize = 48;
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

pub fn is_small(value: &Value) -> bool {
    weight(value, SMALL) <= SMALL
}

/// Counts the results that one answer keeps in place.
#[derive(Default)]
pub struct Budget(AtomicUsize);

impl Budget {
    /// One with secrets that only its caller gets is not in the store, so it is always kept.
    pub fn admits(&self, outcome: &Outcome) -> bool {
        if outcome.revealed.is_some() || is_small(&outcome.value) {
            return true;
        }
        let bytes = weight(&outcome.value, BUDGET);
        self.0.fetch_add(bytes, Ordering::Relaxed) + bytes <= BUDGET
    }
}

/// The values that markers stand for in one answer.
pub struct Parts {
    store: Arc<Store>,
    /// Random, so that no minion can put a marker into its result.
    prefix: String,
    budget: Budget,
    parts: Mutex<Vec<Part>>,
}

#[derive(Clone)]
enum Part {
    Stored(Jid, MinionId),
    Held(Value),
}

impl Parts {
    pub fn new(store: &Arc<Store>) -> Arc<Parts> {
        let prefix = format!("part-{}-", hex::encode(&natron_model::Moment::now().seed[..16]));
        Arc::new(Parts { store: store.clone(), prefix, budget: Budget::default(), parts: Mutex::default() })
    }

    /// What each marker starts with. Its number follows.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn count(&self) -> usize {
        self.parts.lock().len()
    }

    /// Blocks on the store.
    pub fn load(&self, number: usize) -> anyhow::Result<Value> {
        let part = self.parts.lock().get(number).cloned().context("a part of the answer is missing")?;
        match part {
            Part::Held(value) => Ok(value),
            Part::Stored(jid, minion) => {
                let outcome = self.store.outcome(&jid, &minion)?;
                Ok(outcome.with_context(|| format!("the job {jid} left the history while it was read"))?.value)
            }
        }
    }

    fn marker(&self, part: Part) -> Value {
        let mut parts = self.parts.lock();
        parts.push(part);
        format!("{}{}", self.prefix, parts.len() - 1).into()
    }

    /// A minion's outcome, with a marker for its value if that is too large to keep.
    pub fn outcome(&self, jid: &Jid, minion: &MinionId, outcome: Outcome) -> Outcome {
        if self.budget.admits(&outcome) {
            return outcome;
        }
        Outcome { value: self.marker(Part::Stored(jid.clone(), minion.clone())), ..outcome }
    }

    /// Puts markers in the place of the references in an orchestration's result. A minion could have written one, so
    /// only those to the orchestration's own steps count.
    pub fn follow_references(&self, orchestration: &Jid, value: &mut Value) -> Result<(), StoreError> {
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
                *inner = self.marker(Part::Held(std::mem::take(inner)));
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

/// Stands for a step's result in an orchestration's. It reads as a run of one state with the same verdict, both to the
/// step that judges it and to whoever sees it in an event.
pub fn reference(jid: &Jid, minion: &MinionId, outcome: &Outcome) -> Value {
    let states = || outcome.value.as_map().filter(|_| outcome.is_state_run).into_iter().flat_map(Map::values);
    let is_pending = states().any(|state| state.get("result").is_some_and(Value::is_null));
    let changed = states().filter(|state| state.get("changes").is_some_and(Value::is_truthy)).count();
    let mut changes = map! { "changed states" => changed as i64 };
    changes.retain(|_, count| count.is_truthy());
    let state = map! {
        "name" => jid,
        "result" => if is_pending && outcome.retcode == 0 { None } else { Some(outcome.retcode == 0) },
        "changes" => changes,
        "comment" => format!("This result is kept with its job. See: natron-run jobs.lookup_jid {jid} tgt={minion}"),
        "__run_num__" => 0,
        REFERENCE => vec![Value::from(jid), minion.into()],
    };
    map! { format!("natron_|-job_|-{jid}_|-result") => state }.into()
}

fn referred_to(value: &Value) -> Option<(Jid, MinionId)> {
    let (_, state) = value.as_map().filter(|states| states.len() == 1)?.first()?;
    let [jid, minion] = state.get(REFERENCE)?.as_list()? else { return None };
    Some((jid.as_str()?.parse().ok()?, minion.as_str()?.parse().ok()?))
}
