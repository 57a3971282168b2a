//! What happens in the fleet, as Salt's tags and data, for whoever listens.

mod hub;
mod socket;
pub mod tags;

use jiff::Timestamp;
use natron_secrets::Redacted;
use natron_value::{Map, Value};

pub use self::hub::{Hub, Subscription};
pub use self::socket::EventSocket;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Event {
    pub tag: String,
    pub data: Redacted<Map>,
}

impl Event {
    pub fn new(tag: String, mut data: Redacted<Map>, time: Timestamp) -> Event {
        data.edit(time, |data, time| drop(data.insert("_stamp", time.strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string())));
        Event { tag, data }
    }

    /// Roughly the memory that it takes.
    fn size(&self) -> usize {
        self.tag.len() + size_of_map(&self.data)
    }
}

fn size_of_map(map: &Map) -> usize {
    map.iter().map(|(key, value)| size_of_value(key) + size_of_value(value)).sum()
}

fn size_of_value(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Str(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(items) => items.iter().map(size_of_value).sum(),
            Value::Map(map) => size_of_map(map),
            _ => 0,
        }
}
