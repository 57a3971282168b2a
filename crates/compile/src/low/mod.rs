//! Low chunks: one per function call, with requisites resolved, in the order in which they run.

mod cycles;
mod flatten;
mod graph;
mod order;
mod plan;
mod resolve;
mod select;
mod show;
mod sls_order;
mod targets;

use natron_model::plan::RunOrder;
use natron_model::{Chunk, ChunkIndex, DanglingListen, GroupIndex, LowState, RequisiteKind};
use natron_value::{Origin, Value};

pub use self::show::show_chunks;
use crate::high::{FileIndex, High};
use crate::report::Problems;

/// How many states all requisites together may name. Those that name the same set count once.
const MOST_TARGETS: usize = 20_000_000;

/// A run whose chunks are still in the order of definition.
#[derive(Default)]
struct Draft {
    steps: Vec<LowEntry>,
    groups: Groups,
    /// For each step.
    links: Vec<Vec<Link>>,
    dangling_listens: Vec<DanglingListen>,
}

struct LowEntry {
    chunk: Chunk,
    file: Option<FileIndex>,
    /// Its position in `names`, from 1, or 0.
    name_position: usize,
    /// Its `order` before that became a number.
    written_order: Option<Value>,
}

/// A resolved item of a requisite list.
#[derive(Clone)]
struct Link {
    kind: RequisiteKind,
    group: GroupIndex,
    /// What users wrote to get it, for messages.
    keyword: &'static str,
    origin: Option<Origin>,
}

#[derive(Default)]
struct Groups {
    all: Vec<Group>,
    /// The members of all groups, counted against [`MOST_TARGETS`].
    spent: usize,
}

#[derive(Default)]
struct Group {
    /// Sorted.
    members: Vec<ChunkIndex>,
    /// The members that an `sls:` requisite covers only through includes. Sorted.
    included: Vec<ChunkIndex>,
}

impl Group {
    fn of(mut members: Vec<ChunkIndex>) -> Group {
        members.sort_unstable();
        members.dedup();
        Group { members, included: Vec::new() }
    }
}

impl Groups {
    fn add(&mut self, group: Group) -> GroupIndex {
        self.spent += group.members.len();
        self.all.push(group);
        self.all.len() - 1
    }

    fn is_over_limit(&self) -> bool {
        self.spent > MOST_TARGETS
    }
}

/// With `only_ids`, keeps just those states and what they need. After an error the result means nothing.
pub fn compile(high: &High, only_ids: &[String], disabled: &[String], report: &mut Problems) -> LowState {
    sort(high, only_ids, disabled, report)
        .map(|(draft, sequence)| select::arrange(draft, &sequence))
        .unwrap_or_default()
}

/// The same run, with the reasons for its order.
pub fn plan(high: &High, only_ids: &[String], disabled: &[String], report: &mut Problems) -> RunOrder {
    sort(high, only_ids, disabled, report)
        .map(|(draft, sequence)| plan::build(draft, &sequence, high))
        .unwrap_or_default()
}

/// The chunks, and the order in which they run.
fn sort(
    high: &High,
    only_ids: &[String],
    disabled: &[String],
    report: &mut Problems,
) -> Option<(Draft, Vec<ChunkIndex>)> {
    let mut draft = Draft { steps: flatten::flatten(high, report), ..Draft::default() };
    resolve::resolve(&mut draft, high, disabled, report);
    let priorities = order::Priorities::settle(&mut draft.steps);
    let mut sequence = None;
    if !draft.groups.is_over_limit() {
        sequence = order::sort(&draft, &priorities).or_else(|| {
            cycles::drop_included_edges(&mut draft);
            order::sort(&draft, &priorities)
        });
    }
    if draft.groups.is_over_limit() {
        report.error(
            None,
            format!("the requisites of this run name more than the limit of {MOST_TARGETS} states in all"),
        );
        return None;
    }
    let Some(mut sequence) = sequence else {
        cycles::report_cycles(&draft, report);
        return None;
    };
    if !only_ids.is_empty() {
        let needed = select::needed_by(&mut draft, only_ids, high, report);
        sequence.retain(|step| needed[*step]);
    }
    Some((draft, sequence))
}
