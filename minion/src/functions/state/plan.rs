//! Why this order: `state.plan`, `state.graph` and `state.why`.

use std::sync::Arc;

use natron_bus::layer;
use natron_compile::explain;
use natron_model::plan::{RunOrder, Why};
use natron_model::{CallError, CallResult, Keywords, Registry, Selection, arguments, to_data};
use serde::Serialize;

use super::OPTIONS;
use super::options::{Names, Run, named_sls};
use crate::session::Session;

arguments! {
    /// Lists the states in the order in which they run, each with its place and what it waits for. Runs nothing.
    #[nature(compiles_states, shares_options(OPTIONS))]
    struct ShowPlan for "state.plan" {
        /// The SLS. Without any, everything that the top file assigns.
        mods: Option<Names>,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Prints the states and their requisites in Graphviz's DOT language, grouped by SLS. Runs nothing.
    #[nature(compiles_states, shares_options(OPTIONS))]
    struct ShowGraph for "state.graph" {
        /// The SLS. Without any, everything that the top file assigns.
        mods: Option<Names>,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Tells what brought a state into the run, what extended it, and what comes before and after it. Given two
    /// states, tells why one runs before the other. Runs nothing.
    #[nature(compiles_states, shares_options(OPTIONS))]
    struct AskWhy for "state.why" {
        /// A state's ID, `module:ID`, name, or number in `state.plan`.
        state: String,
        /// A second state.
        other: Option<String>,
        /// The SLS of the run. Without any, everything that the top file assigns.
        mods: Option<Names>,
        /// The options of `state.apply`.
        options: Keywords,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry
        .add(|session, args: ShowPlan| answer(session, args.mods, args.options, Ok))
        .add(|session, args: ShowGraph| answer(session, args.mods, args.options, Ok))
        .add(|session, args: AskWhy| {
            answer(session, args.mods, args.options, |plan| match args.other {
                None => explain::why_state(&plan, &args.state).map(|why| Why::State(why.into())),
                Some(other) => explain::why_order(&plan, &args.state, &other).map(|why| Why::Order(why.into())),
            })
        });
}

fn answer<T: Serialize>(
    caller: &Session,
    mods: Option<Names>,
    options: Keywords,
    read: impl FnOnce(RunOrder) -> Result<T, String>,
) -> CallResult {
    let run = Run::new(caller, options, false)?;
    let selection = mods.map_or(Ok(Selection::Top(None)), named_sls)?;
    let plan = match super::compile::<layer::Plan>(&run.session, &run.request(selection)) {
        Ok(plan) => plan,
        Err(errors) => return Ok(errors),
    };
    let data = to_data(&read(plan).map_err(CallError::Failed)?)?;
    // Redacted here, since the caller would otherwise be shown the secrets in names and IDs.
    Ok(caller.job.secrets.lock().redactor().value(&data).into())
}
