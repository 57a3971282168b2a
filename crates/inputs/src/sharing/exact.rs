//! A value's identity and size.

use natron_model::ContentHash;
use natron_value::{Origin, Value};

/// The same only for values that no template can tell apart. Unlike `==`, it minds the order of keys.
pub fn digest(value: Option<&Value>) -> ContentHash {
    let mut spelling = Vec::with_capacity(256);
    value.into_iter().for_each(|value| spell(value, &mut spelling));
    ContentHash::of(&spelling)
}

fn spell(value: &Value, out: &mut Vec<u8>) {
    let mut head = |kind: u8, number: u64| {
        out.push(kind);
        out.extend(number.to_le_bytes());
    };
    match value {
        Value::Null => head(b'n', 0),
        Value::Bool(flag) => head(b'b', u64::from(*flag)),
        Value::Int(number) => head(b'i', number.cast_unsigned()),
        Value::Float(number) => head(b'f', number.to_bits()),
        Value::Str(text) => {
            head(b's', text.len() as u64);
            out.extend(text.as_bytes());
        }
        Value::Bytes(bytes) => {
            head(b'y', bytes.len() as u64);
            out.extend(bytes);
        }
        Value::List(items) => {
            head(b'l', items.len() as u64);
            items.iter().for_each(|item| spell(item, out));
        }
        Value::Map(map) => {
            head(if map.keeps_order() { b'o' } else { b'm' }, map.len() as u64);
            map.iter().flat_map(|(key, value)| [key, value]).for_each(|part| spell(part, out));
            spell(&Value::List(map.secrets().to_vec()), out);
        }
    }
}

/// About the bytes of memory that a value and its origins take, rather more than less.
pub fn weight(value: &Value) -> usize {
    /// A mapping's tables, which have room for a few entries from the start.
    const MAP: usize = 640;
    const ALLOCATION: usize = 32;
    let inside = match value {
        Value::Str(text) => ALLOCATION + text.capacity(),
        Value::Bytes(bytes) => ALLOCATION + bytes.capacity(),
        Value::List(items) => ALLOCATION + items.iter().map(weight).sum::<usize>(),
        Value::Map(map) => MAP + map.iter().map(|(key, value)| weight(key) + weight(value)).sum::<usize>(),
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Float(_) => 0,
    };
    2 * size_of::<Value>() + size_of::<Origin>() + inside
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use natron_value::{Map, map, yaml};

    use super::*;

    #[test]
    fn tells_apart_what_python_takes_for_equal() {
        let spelt =
            "[1, 1.0, true, '1', 0, 0.0, -0.0, false, null, '', [], {}, [[]], [a, b], [ab], [[a], b], [[a, b]]]";
        let mut values = yaml::load(spelt).unwrap().one_or_many().to_vec();
        let mut ordered: Map = map! { "a" => 1, "b" => 2 };
        ordered.set_keeps_order(true);
        values.extend([map! { "a" => 1, "b" => 2 }, map! { "b" => 2, "a" => 1 }, ordered].map(Value::from));
        values.push(Value::Bytes(b"1".to_vec()));
        let digests: HashSet<_> = values.iter().map(Some).chain([None]).map(digest).collect();
        assert_eq!(digests.len(), values.len() + 1);
    }
}
