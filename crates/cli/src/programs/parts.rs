//! Putting together a return that the master sends in parts.

use std::collections::HashMap;

use natron_bus::query::Part;
use natron_model::Return;
use natron_value::Value;

use crate::master_socket::Replies;

pub struct IncomingParts {
    replies: Replies<Part>,
    /// What each marker starts with.
    prefix: String,
    /// Those that came before they were needed.
    early: HashMap<String, Return>,
}

impl IncomingParts {
    pub fn new(replies: Replies<Part>, prefix: String) -> IncomingParts {
        IncomingParts { replies, prefix, early: HashMap::new() }
    }

    /// The whole return that `value` stands for. It is the record of a state run if it is a marker for one.
    pub fn resolve(&mut self, value: Value) -> anyhow::Result<Return> {
        let mut whole = match value {
            Value::Str(marker) if marker.starts_with(&self.prefix) => self.take(&marker)?,
            data => Return::Data(data),
        };
        match &mut whole {
            Return::Data(data) => self.fill(data)?,
            Return::Run(record) => {
                for (_, change) in record.states.iter_mut().flat_map(|state| state.changes.iter_mut()) {
                    self.fill(change)?;
                }
            }
        }
        Ok(whole)
    }

    /// Replaces each marker in `value`, and waits for its part if it has to.
    fn fill(&mut self, value: &mut Value) -> anyhow::Result<()> {
        match value {
            Value::Str(marker) if marker.starts_with(&self.prefix) => {
                *value = self.resolve(std::mem::take(value))?.into_value();
                Ok(())
            }
            Value::List(items) => items.iter_mut().try_for_each(|item| self.fill(item)),
            Value::Map(map) => map.iter_mut().try_for_each(|(_, inner)| self.fill(inner)),
            _ => Ok(()),
        }
    }

    fn take(&mut self, wanted: &str) -> anyhow::Result<Return> {
        loop {
            if let Some(value) = self.early.remove(wanted) {
                return Ok(value);
            }
            let Part { marker, value } = self.replies.expect()?;
            self.early.insert(marker, value.into_exposed());
        }
    }
}
