//! `file.accumulated`: lines that several states contribute to one file.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use natron_engine::{Observer, Planned, Proposal, fail};
use natron_model::arguments;
use natron_value::{Map, Value};

use crate::file::path_id;

arguments! {
    /// Gathers text for a later `file.blockreplace`, or for a template, which reads it as `accumulator[name]`.
    /// It needs a `require_in` or `watch_in` that names the file's state.
    #[nature(serves_later_states)]
    pub struct Accumulated for "file.accumulated" {
        /// The accumulator.
        name: String,
        /// The file that it is for.
        filename: String,
        /// A line or a list of lines. Those that the accumulator already has are dropped.
        text: Value,
    }
}

/// The accumulators of a run, by the path of their file and then by their name.
#[derive(Default)]
struct Accumulators(HashMap<String, IndexMap<String, Accumulator>>);

#[derive(Default)]
struct Accumulator {
    lines: IndexSet<Value>,
    /// What its `require_in` and `watch_in` name.
    readers: IndexSet<String>,
}

pub fn accumulated(state: Observer<'_>, Accumulated { name, filename, text }: Accumulated) -> Planned<'_> {
    if text.is_null() {
        return fail("No text supplied for accumulator");
    }
    let requisites = ["require_in", "watch_in"].into_iter().filter_map(|key| state.chunk.args.get(key));
    // A bare ID names a state of any module.
    let readers =
        requisites.flat_map(Value::one_or_many).filter_map(|item| item.get("file").or(item.as_str().map(|_| item)));
    let readers: Vec<String> = readers.map(Value::to_string).collect();
    if readers.is_empty() {
        let sls = state.chunk.sls.as_deref().unwrap_or("None");
        return fail(format!("Orphaned accumulator {name} in {sls}:{}", state.chunk.id));
    }
    let comment = format!("Accumulator {name} for file {filename} was charged by text");
    let subject = path_id(&filename);
    let is_charged = state.scratch(|all: &mut Accumulators| {
        let accumulator = all.0.entry(filename).or_default().entry(name).or_default();
        let before = accumulator.lines.len();
        accumulator.readers.extend(readers);
        accumulator.lines.extend(text.one_or_many().iter().cloned());
        accumulator.lines.len() > before
    });
    let comment = if is_charged { comment } else { String::new() };
    Ok(Proposal::nothing(comment).about_all([subject]).watching([]))
}

/// The `accumulator` variable of a file's template.
pub fn for_template(state: Observer<'_>, file: &str) -> Option<Map> {
    state.scratch(|all: &mut Accumulators| {
        let of_file = all.0.get(file)?;
        Some(of_file.iter().map(|(name, accumulator)| (name, Value::from_iter(&accumulator.lines))).collect())
    })
}

/// The lines for a block: of the accumulators that name this state by its ID, or else of all that the file has.
pub fn for_block(state: Observer<'_>, file: &str) -> Vec<String> {
    state.scratch(|all: &mut Accumulators| {
        let of_file = || all.0.get(file).into_iter().flat_map(IndexMap::values);
        let is_own = |accumulator: &Accumulator| accumulator.readers.contains(&state.chunk.id);
        let takes_all = !of_file().any(is_own);
        let chosen = of_file().filter(|accumulator| takes_all || is_own(accumulator));
        chosen.flat_map(|accumulator| &accumulator.lines).map(Value::to_string).collect()
    })
}
