//! Putting together a return that the master sends in parts.

use std::collections::HashMap;

use natron_bus::client::ClientReply;
use natron_value::Value;

use crate::master_socket::{self, Replies};

pub struct Parts<'a> {
    replies: &'a mut Replies,
    /// What each marker starts with.
    prefix: String,
    /// Those that came before they were needed.
    early: HashMap<String, Value>,
}

impl Parts<'_> {
    pub fn new(replies: &mut Replies, prefix: String) -> Parts<'_> {
        Parts { replies, prefix, early: HashMap::new() }
    }

    /// Replaces each marker in `value`, and waits for its part if it has to.
    pub fn fill(&mut self, value: &mut Value) -> anyhow::Result<()> {
        match value {
            Value::Str(marker) if marker.starts_with(&self.prefix) => {
                *value = self.take(marker)?;
                self.fill(value)
            }
            Value::List(items) => items.iter_mut().try_for_each(|item| self.fill(item)),
            Value::Map(map) => map.iter_mut().try_for_each(|(_, inner)| self.fill(inner)),
            _ => Ok(()),
        }
    }

    fn take(&mut self, wanted: &str) -> anyhow::Result<Value> {
        loop {
            if let Some(value) = self.early.remove(wanted) {
                return Ok(value);
            }
            let ClientReply::Part { marker, value } = self.replies.expect()? else {
                return Err(master_socket::unexpected());
            };
            self.early.insert(marker, value);
        }
    }
}
