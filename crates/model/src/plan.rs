//! The answers to "why this order?": what `state.plan`, `state.graph` and `state.why` return.

use natron_value::{Origin, Value};
use serde::{Deserialize, Serialize};

use crate::provenance::Route;

/// A run, with the reasons for its order and without its arguments.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunOrder {
    /// In the order in which they run.
    pub steps: Vec<OrderedChunk>,
    /// The sets of step numbers that requisites name. All who name the same set share it, so a plan stays linear.
    pub groups: Vec<Vec<usize>>,
    pub files: Vec<SlsRead>,
}

/// One low chunk.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OrderedChunk {
    /// From 1.
    pub number: usize,
    pub id: String,
    pub function: String,
    pub name: String,
    pub sls: Option<String>,
    /// A position in [`RunOrder::files`].
    pub file: Option<usize>,
    pub place: Option<Origin>,
    /// Its `order`, if a user wrote one.
    pub order: Option<WrittenOrder>,
    /// The number that its `order`, or its turn in the order of definition, stands for.
    pub priority: f64,
    pub requisites: Vec<Tie>,
    pub extended_by: Vec<Extension>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrittenOrder {
    pub value: Value,
    pub place: Origin,
}

/// One item of a requisite list, on the step that it holds back or triggers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tie {
    /// As it was written, such as `watch_in` or `__require__`.
    pub requisite: String,
    /// A position in [`RunOrder::groups`].
    pub group: usize,
    pub relation: Relation,
    pub place: Option<Origin>,
}

/// What a step does about the steps that a requisite names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    Waits,
    /// It has the `prereq`: it needs their dry run, and runs before them.
    Previews,
    /// It reacts to them at the end of the run.
    Listens,
}

/// An `extend` that changed a state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extension {
    pub arguments: Vec<String>,
    pub place: Option<Origin>,
}

/// An SLS of the run, and the first mention of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlsRead {
    pub sls: String,
    /// The position of the SLS that included it.
    pub included_by: Option<usize>,
    /// The top file's target that lists it.
    pub target: Option<String>,
    /// The line of that SLS or top file. `None` if the caller named it.
    pub place: Option<Origin>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Why {
    State(Box<WhyState>),
    Order(Box<WhyOrder>),
}

/// How a state came into the run, and where it stands in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WhyState {
    /// The state's chunks.
    pub steps: Vec<StepName>,
    pub total_steps: usize,
    pub sls: Option<String>,
    pub route: Route,
    pub extended_by: Vec<Extension>,
    /// What its requisites name.
    pub waits_for: Vec<Wait>,
    /// The steps whose requisites name it.
    pub needed_by: Vec<Wait>,
    pub previous: Option<StepName>,
    pub next: Option<StepName>,
}

/// Why one state runs before another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WhyOrder {
    pub first: StepName,
    pub second: StepName,
    pub reason: Reason,
    /// The requisites that `reason` speaks of, in the order of the run.
    pub chain: Vec<Wait>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The chain leads from the first to the second.
    Requisites,
    /// No requisite ties them, and one has an `order`.
    Order,
    /// No requisite ties them, and they run as they are defined.
    Definition,
    /// No requisite ties them, but those of other states moved them from the order of definition.
    OtherRequisites,
    /// No requisite ties them, and they have the same priority, as without `state_auto_order`.
    Name,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepName {
    pub number: usize,
    pub id: String,
    pub function: String,
    pub name: String,
    pub place: Option<Origin>,
    pub order: Option<WrittenOrder>,
}

/// A requisite between two steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wait {
    pub step: StepName,
    pub relation: Relation,
    pub target: StepName,
    pub requisite: String,
    /// Where the requisite was written.
    pub place: Option<Origin>,
}
