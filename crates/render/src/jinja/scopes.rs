//! Grains, pillar and opts as the templates of one renderer see and change them.

use std::sync::Arc;

use minijinja::Value;
use natron_inputs::Inputs;
use natron_model::Scope;
use parking_lot::Mutex;

use super::python::Dict;

/// Salt keeps two copies of each scope, and what a template does to one lasts for the rest of the compile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    /// `pillar`
    Variable,
    /// `salt['pillar.get']`
    Functions,
}

#[derive(Default)]
pub struct Scopes(Mutex<Vec<(Holder, Scope, Arc<Dict>)>>);

impl Scopes {
    pub fn get(&self, inputs: &Arc<Inputs>, holder: Holder, scope: Scope) -> Value {
        let mut held = self.0.lock();
        let found = held.iter().find(|entry| (entry.0, entry.1) == (holder, scope)).map(|entry| entry.2.clone());
        Value::from_dyn_object(found.unwrap_or_else(|| {
            let dict = Arc::new(Dict::of_scope(inputs.clone(), scope));
            held.push((holder, scope, dict.clone()));
            dict
        }))
    }

    /// Forgets all copies unless a template has written to one, and tells whether it did. The next template then
    /// reads everything through [`Inputs`] again, so that its own reads are known.
    pub fn forget_if_untouched(&self) -> bool {
        let mut held = self.0.lock();
        if held.iter().all(|(_, _, dict)| dict.is_untouched()) {
            held.clear();
        }
        held.is_empty()
    }

    /// Forgets the copies whose original has changed, as pillar does while it is compiled.
    pub fn refresh(&self) {
        self.0.lock().retain(|(_, _, dict)| !dict.is_stale());
    }
}
