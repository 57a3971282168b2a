//! A label that tells with which settings Natron created a container or a network.
//!
//! An engine does not report a setting as it was asked for: it adds its defaults, rewords some and drops others.
//! Nearly all are fixed at creation, so a digest of each one that was asked for tells whether it still holds.

use natron_value::{Map, Value, json};
use ring::digest::{SHA256, digest};

use super::client::to_json;

pub const LABEL: &str = "natron.settings";

/// A digest for each field of the request.
pub struct Stamp(Map);

impl Stamp {
    pub fn of<'a>(fields: impl IntoIterator<Item = (&'a Value, &'a Value)>) -> Stamp {
        Stamp(fields.into_iter().map(|(field, value)| (field, summary(&field.to_string(), value))).collect())
    }

    /// Takes it out of a thing's labels. `None` means that something else created the thing.
    pub fn take_from(labels: &mut Map) -> Option<Stamp> {
        let label = labels.remove(LABEL)?;
        json::load(label.as_str()?).ok()?.as_map().cloned().map(Stamp)
    }

    pub fn added_to(&self, mut labels: Map) -> Map {
        labels.insert(LABEL, to_json(&self.0.clone().into()));
        labels
    }

    pub fn fields(&self) -> impl Iterator<Item = String> {
        self.0.keys().map(Value::to_string)
    }

    /// Whether the field was asked for like this, or was left out then as now.
    pub fn holds(&self, field: &str, wanted: Option<&Value>) -> bool {
        self.0.get_str(field) == wanted.map(|value| summary(field, value)).as_deref()
    }
}

/// Monitoring tools pass labels on, and a weak password can be guessed from its digest. So of the environment only
/// the names count.
fn summary(field: &str, value: &Value) -> String {
    let name = |entry: &Value| entry.to_string().split('=').next().map(str::to_owned);
    let names: Value;
    let counted = if field == "Env" {
        names = value.one_or_many().iter().map(name).collect();
        &names
    } else {
        value
    };
    digest(&SHA256, to_json(counted).as_bytes()).as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
