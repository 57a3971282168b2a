//! `pillar.explain`. The answer is for the operator: it tells of files that the minion is never shown.

use std::sync::Arc;

use foldhash::HashSet;
use natron_inputs::Inputs;
use natron_model::provenance::{FileRead, Provenance, Question};
use natron_model::{Diagnostics, PillarRequest};
use natron_value::Map;

use super::{DataLayer, elsewhere, values};
use crate::pillar::Trace;
use crate::report::Problems;
use crate::tree::Tree;

/// Gives the pillar too, so that its host calls need not run again. `inputs` serves `pillar_roots`.
pub fn pillar(
    inputs: &Arc<Inputs>,
    request: &PillarRequest,
    question: &Question,
) -> Result<(Provenance, Map), Diagnostics> {
    let tree = Tree::new(inputs)?;
    let mut report = Problems::new(&tree);
    let mut trace = Trace::default();
    let (merged, plaintexts) = natron_render::guard_pillar(inputs, request, || {
        let merged = crate::pillar::compile(&tree, request, &mut report, Some(&mut trace));
        (merged, report.finish(|_| Vec::new()))
    })?;
    // The answer shows overridden values too.
    let mut shown = merged.clone();
    shown.set_secrets(plaintexts);

    trace.layers.push(DataLayer::new("pillar= on the command line", request.overrides.clone()));
    let mut answer = values::value(question, &shown, &trace.layers);
    if !answer.found {
        let mut seen = HashSet::default();
        let files = trace.layers.iter().filter_map(|layer| Some((&layer.start.as_ref()?.file, &layer.route)));
        let files = files.filter(|(file, _)| seen.insert(*file));
        answer.files_read =
            files.map(|(file, route)| FileRead { file: file.to_string(), route: route.clone() }).collect();
        answer.elsewhere = elsewhere::search(&tree, &trace, question)?;
    }
    Ok((answer, merged))
}
