//! Compiles pillar, top files and SLS into ordered low chunks.
//!
//! `top` picks a minion's SLS, `high` loads them and applies what they say about each other, and `low` turns the
//! result into chunks, resolves requisites and orders them. Every step adds to one `Problems` and carries on.
//! `explain` tells an operator where a value came from, and why states run in their order.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod decryption;
pub mod explain;
mod ext_pillar;
mod git_pillar;
mod high;
mod low;
mod name_index;
mod pillar;
mod remarks;
mod report;
#[cfg(test)]
mod tests;
mod top;
mod tree;

use std::sync::Arc;

use natron_inputs::{Compiled, Inputs};
use natron_model::{CompileRequest, Diagnostics, Layer, LowState, PillarRequest, Selection};
use natron_value::Map;

use crate::high::High;
use crate::report::Problems;
use crate::top::{Assignments, BadTarget, StateTop};
use crate::tree::Tree;

pub use crate::ext_pillar::KINDS as EXT_PILLAR_KINDS;
pub use crate::low::show_chunks;
pub use crate::remarks::{GrainMatch, Remarks, with_remarks};

/// The minion's pillar. `inputs` serves `pillar_roots`.
pub fn pillar(inputs: &Arc<Inputs>, request: &PillarRequest) -> Result<Map, Diagnostics> {
    let tree = Tree::new(inputs)?;
    let mut report = Problems::new(&tree);
    let compile = || {
        let pillar = pillar::compile(&tree, request, &mut report, None);
        (pillar, report.finish(|_| Vec::new()))
    };
    Ok(natron_render::guard_pillar(inputs, request, compile)?.0)
}

/// Compiles states as far as the request's layer. `inputs` serves `file_roots` and holds the pillar.
///
/// Once `inputs` waits for a host call this fails at once, and the error means nothing.
pub fn states(inputs: &Arc<Inputs>, request: &CompileRequest) -> Result<Compiled, Diagnostics> {
    inputs.traced(request, compile_states(inputs, request, Extent::Selection))
}

/// States whose text is not in the tree.
pub struct Template {
    /// The file that it was read from.
    pub path: Option<String>,
    pub source: String,
}

/// Like [`states`], with a template in the place of the request's selection.
pub fn template(inputs: &Arc<Inputs>, request: &CompileRequest, template: &Template) -> Result<Compiled, Diagnostics> {
    inputs.traced(request, compile_states(inputs, request, Extent::Template(template)))
}

/// The low chunks that remain if some SLS count as empty. They are for showing only, since requisites that name the
/// missing states are passed over. `None` if anything else is missing.
pub fn states_without(inputs: &Arc<Inputs>, request: &CompileRequest, left_out: &[String]) -> Option<LowState> {
    match compile_states(inputs, request, Extent::Without(left_out)) {
        Ok(Compiled::Low(low)) => Some(low),
        _ => None,
    }
}

/// What is compiled for a request.
#[derive(Clone, Copy)]
enum Extent<'a> {
    Selection,
    /// The selection, but for these SLS.
    Without(&'a [String]),
    Template(&'a Template),
}

fn compile_states(inputs: &Arc<Inputs>, request: &CompileRequest, extent: Extent) -> Result<Compiled, Diagnostics> {
    let tree = Tree::new(inputs)?;
    let mut report = Problems::new(&tree);
    let saltenv = request.saltenv.clone().or_else(|| tree.text_setting("saltenv"));
    let environment = saltenv.as_deref().unwrap_or("base");
    let top = match &request.selection {
        Selection::Top(name) => Some(StateTop { name: name.as_deref(), saltenv: saltenv.as_deref() }),
        _ => None,
    };
    // A run tells of this in its result, as Salt's does.
    if let Some(error) = top.filter(|_| request.layer != Layer::Low).and_then(|top| top.unknown_environment(&tree)) {
        return Err(error.into());
    }
    let bad_target = if request.layer == Layer::Top { BadTarget::Skip } else { BadTarget::Fail };
    let assignments = match (top, &request.selection) {
        (Some(top), _) => top.assignments(&tree, bad_target, &mut report),
        (None, Selection::Sls(names)) => Assignments::requested(environment, names),
        (None, _) => Assignments::default(),
    };
    if request.layer == Layer::Top {
        return report.finish(|_| Vec::new()).map(|()| Compiled::Top(assignments.to_map()));
    }
    let mut high = match (extent, &request.selection) {
        (Extent::Template(template), _) => High::of_template(&tree, template, environment, &mut report),
        (_, Selection::High(data)) => High::given(data, environment, &mut report),
        (Extent::Without(left_out), _) => {
            let mut high = High::load(&tree, &assignments, left_out, &mut report);
            let compiled = compile_high(&tree, &mut high, request, &mut Problems::new(&tree));
            return report.finish(|_| Vec::new()).map(|()| compiled);
        }
        (Extent::Selection, _) => High::load(&tree, &assignments, &[], &mut report),
    };
    if tree.is_suspended() {
        return Err(Diagnostics::default());
    }
    let why_no_states = top.filter(|_| high.states.is_empty()).map(|top| top.why_no_states(&tree, &assignments));
    let mut compiled = compile_high(&tree, &mut high, request, &mut report);
    if let Compiled::Low(low) = &mut compiled {
        low.why_no_states = why_no_states;
    }
    report.finish(|origin| high.files.chain_to_path(&origin.file)).map(|()| compiled)
}

fn compile_high(tree: &Tree, high: &mut High, request: &CompileRequest, report: &mut Problems) -> Compiled {
    let disabled = tree.list_setting("disabled_requisites");
    if matches!(request.layer, Layer::Low | Layer::Plan) {
        high.exclude_also(&request.exclude_sls, &request.exclude_ids);
        high.apply_extensions(report);
        high.verify(report);
        let excluded = high.excluded();
        high.apply_in_forms(&excluded, &disabled, report);
        high.remove(&excluded);
    } else if request.layer == Layer::LowAsWritten || !matches!(request.selection, Selection::Top(_)) {
        // Salt shows a highstate unchecked, since `extend` may yet complete a declaration.
        high.verify(report);
    }
    match request.layer {
        _ if report.has_too_much_data() => Compiled::High(Map::new()),
        Layer::Top | Layer::High => Compiled::High(high.to_map()),
        Layer::LowAsWritten | Layer::Low => Compiled::Low(low::compile(high, &request.only_ids, &disabled, report)),
        Layer::Plan => Compiled::Plan(low::plan(high, &request.only_ids, &disabled, report)),
    }
}
