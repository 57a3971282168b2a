//! The variables that a template and all its imports see.

use minijinja::Value;
use natron_model::Scope;
use natron_value::Map;
use parking_lot::Mutex;

use super::library;
use super::python::convert::from_data;
use super::scopes::Holder;
use crate::Renderer;

/// The caller's come before Salt's own. They are converted when they are first used, which most never are.
pub struct Variables {
    given: Map,
    converted: Mutex<foldhash::HashMap<String, Value>>,
    salts: [(&'static str, Value); 4],
}

impl Variables {
    pub fn new(renderer: &Renderer, given: &Map) -> Variables {
        renderer.scopes().refresh();
        let scope = |scope| renderer.scopes().get(renderer.inputs(), Holder::Variable, scope);
        let salts = [
            ("grains", scope(Scope::Grains)),
            ("pillar", scope(Scope::Pillar)),
            ("opts", scope(Scope::Opts)),
            ("salt", library::salt(renderer)),
        ];
        Variables { given: given.clone(), converted: Mutex::default(), salts }
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        let Some(data) = self.given.get(name) else {
            return self.salts.iter().find(|(own, _)| *own == name).map(|(_, value)| value.clone());
        };
        if data.as_number().is_some() {
            return Some(from_data(data));
        }
        let mut converted = self.converted.lock();
        let known = converted.get(name).cloned();
        known.or_else(|| Some(converted.entry(name.to_owned()).or_insert(from_data(data)).clone()))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let salts = self.salts.iter().map(|(name, _)| *name).filter(|name| !self.given.contains_key(*name));
        self.given.keys().filter_map(natron_value::Value::as_str).chain(salts)
    }
}
