//! A minion's low state for people to read: in order, with its requisites, and without its secrets.

use std::collections::HashMap;
use std::sync::Arc;

use natron_inputs::{Compiled, Inputs};
use natron_model::plan::RunOrder;
use natron_model::{CompileRequest, Layer, LowState};
use natron_value::Map;
use serde::{Deserialize, Serialize};

use crate::Review;

#[derive(Serialize, Deserialize)]
pub struct Listing {
    pub order: RunOrder,
    /// Those of each step of the order.
    pub arguments: Vec<Map>,
}

impl Listing {
    /// `low` is what `request` has compiled to.
    pub(crate) fn of(
        low: &LowState,
        request: &CompileRequest,
        inputs: &Arc<Inputs>,
        review: &mut Review,
    ) -> Option<Listing> {
        let request = CompileRequest { layer: Layer::Plan, ..request.clone() };
        let Ok(Compiled::Plan(mut order)) = natron_compile::states(inputs, &request) else { return None };
        review.learn_secrets(inputs, Some(low));
        let redactor = review.secrets.redactor();
        let chunks: HashMap<_, _> =
            low.chunks.iter().map(|it| ((it.id.to_string(), it.full_function(), it.name.to_string()), it)).collect();
        let mut arguments = Vec::new();
        for step in &mut order.steps {
            let chunk = chunks.get(&(step.id.clone(), step.function.clone(), step.name.clone()));
            arguments.push(chunk.map(|chunk| redactor.map(&chunk.args)).unwrap_or_default());
            step.id = redactor.text(&step.id);
            step.name = redactor.text(&step.name);
        }
        Some(Listing { order, arguments })
    }
}
