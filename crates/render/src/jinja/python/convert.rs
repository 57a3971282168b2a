//! Between a template's values and Natron's data.

use minijinja::Value;
use natron_value::{Map, Value as Data};

use super::{Dict, Missing, Py, Seq, SeqKind, is_undefined, none, print, view};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits::{self, Depth};

/// Starts the bytes that stand for an undefined value while it passes through a function.
const UNDEFINED: &[u8] = b"\xff\0undefined\0";

pub fn from_data(data: &Data) -> Value {
    match data {
        Data::Null => none(),
        Data::Bool(flag) => Value::from(*flag),
        Data::Int(number) => Value::from(*number),
        Data::Float(number) => Value::from(*number),
        Data::Str(text) => Value::from(text.as_str()),
        Data::Bytes(bytes) => match bytes.strip_prefix(UNDEFINED) {
            Some([]) => Missing::Blank.into(),
            Some(message) => Missing::described(String::from_utf8_lossy(message)),
            None => Value::from_bytes(bytes.clone()),
        },
        Data::List(items) => Seq::list(items.iter().map(from_data)),
        Data::Map(map) => Dict::of_data(map.clone()).into(),
    }
}

pub fn from_key(key: &Data) -> Value {
    match key {
        Data::List(items) => Seq::tuple(items.iter().map(from_key)),
        other => from_data(other),
    }
}

pub fn to_key(value: &Value) -> Result<Data> {
    match view(value)? {
        Py::Str(text) => Ok(text.into()),
        Py::Seq(seq) if seq.kind.is_tuple() => to_data(value),
        other @ (Py::Seq(_) | Py::Dict(_) | Py::Other) => fail!("{} cannot be the key of a mapping", other.kind()),
        _ => to_data(value),
    }
}

pub fn to_data(value: &Value) -> Result<Data> {
    Undefined::Refuse.convert(value, Depth::default())
}

/// The first undefined value that `data` carries.
pub fn carried(data: &Data) -> Option<Value> {
    match data {
        Data::Bytes(bytes) if bytes.starts_with(UNDEFINED) => Some(from_data(data)),
        Data::List(items) => items.iter().find_map(carried),
        Data::Map(map) => map.values().find_map(carried),
        _ => None,
    }
}

/// What a conversion does with an undefined value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Undefined {
    Refuse,
    /// For functions that only pick and merge. In Salt an undefined value fails when it is used, not when it is passed.
    Carry,
}

impl Undefined {
    pub fn convert(self, value: &Value, depth: Depth) -> Result<Data> {
        if is_undefined(value) {
            return self.undefined(value);
        }
        Ok(match view(value)? {
            Py::Blank | Py::None => Data::Null,
            Py::Bool(flag) => Data::Bool(flag),
            Py::Int(number) => {
                Data::Int(number.try_into().map_err(|_| error(format!("{number} does not fit in 64 bits")))?)
            }
            Py::Float(number) => Data::Float(number),
            Py::Str(text) => limits::visit_text(text).map(|()| text.into())?,
            Py::Bytes(bytes) => limits::visit(bytes.len()).map(|()| Data::Bytes(bytes.to_vec()))?,
            Py::Seq(seq) => {
                let depth = depth.deeper()?;
                Data::List(seq.items()?.iter().map(|item| self.convert(item, depth)).collect::<Result<_>>()?)
            }
            Py::Dict(dict) => Data::Map(self.convert_dict(dict, depth)?),
            Py::Other => fail!("{} is not data", print::repr(value)?),
        })
    }

    fn undefined(self, value: &Value) -> Result<Data> {
        let message = match (self, view(value)) {
            (Undefined::Refuse, _) => return Missing::refuse(value).map(|()| Data::Null),
            (Undefined::Carry, Ok(_)) => String::new(),
            (Undefined::Carry, Err(error)) => error.detail().unwrap_or_default().to_owned(),
        };
        Ok(Data::Bytes([UNDEFINED, message.as_bytes()].concat()))
    }

    fn convert_dict(self, dict: &Dict, depth: Depth) -> Result<Map> {
        let (unread, entries) = dict.parts();
        let mut map = unread.unwrap_or_default();
        let depth = depth.deeper()?;
        limits::visit(map.len() + entries.len())?;
        let overlaid = Map::from_iter(entries.iter().filter(|_| !map.is_empty()).map(|(key, _)| (key.clone(), ())));
        for (_, data) in map.iter().filter(|(key, _)| overlaid.is_empty() || !overlaid.contains_key(*key)) {
            self.check(data, depth)?;
        }
        for (key, value) in entries {
            map.insert(key, self.convert(&value, depth)?);
        }
        if map.keeps_order() != dict.keeps_order {
            map.set_keeps_order(dict.keeps_order);
        }
        Ok(map)
    }

    /// Holds data that needs no conversion to the same rules.
    fn check(self, data: &Data, depth: Depth) -> Result<()> {
        match data {
            Data::Str(text) => limits::visit_text(text),
            Data::Bytes(_) if self == Undefined::Refuse => Missing::refuse(&from_data(data)),
            Data::List(items) => {
                let depth = limits::visit(items.len()).and(depth.deeper())?;
                items.iter().try_for_each(|item| self.check(item, depth))
            }
            Data::Map(map) => {
                let depth = limits::visit(map.len()).and(depth.deeper())?;
                map.values().try_for_each(|item| self.check(item, depth))
            }
            _ => Ok(()),
        }
    }
}

/// Makes `dict`, which converted to `before`, hold `after`. Mappings and lists inside it keep their identity.
pub fn write_back(dict: &Dict, before: &Map, after: &Map) {
    for (key, new) in after {
        let old = before.get(key);
        if old == Some(new) {
            continue;
        }
        let held = dict.get(key).unwrap_or_default();
        match (view(&held), old, new) {
            (Ok(Py::Dict(inner)), Some(Data::Map(old)), Data::Map(new)) => write_back(inner, old, new),
            (Ok(Py::Seq(list)), Some(Data::List(old)), Data::List(new))
                if list.kind == SeqKind::List && list.len() == old.len() && new.starts_with(old) =>
            {
                let added: Vec<Value> = new[old.len()..].iter().map(from_data).collect();
                list.change(|items| items.extend(added));
            }
            _ => dict.insert(key.clone(), from_data(new)),
        }
    }
    let moved = before.keys().zip(after.keys()).any(|(old, new)| old != new);
    if moved || before.len() > after.len() {
        dict.change(|entries| *entries = after.keys().filter_map(|key| entries.swap_remove_entry(key)).collect());
    }
}
