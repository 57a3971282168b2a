//! Recognising a message that a minion has supplied.
//!
//! A pillar template may repeat a grain. Were that decrypted, any minion could read any ciphertext that it has seen.
//! So messages are looked for in the minion's data, in pieces, and as YAML's escapes or base64 would change it.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use natron_value::Value;

/// The length of a piece. Past their first piece, two messages to one key never have this many letters in common.
const PIECE: usize = 20;

/// The positions of those `bodies` of which a piece occurs in `claims`.
pub fn found_in<'a>(claims: &[Value], bodies: impl Iterator<Item = &'a str>) -> HashSet<usize> {
    let mut pieces = HashMap::<Vec<u8>, Vec<usize>>::new();
    for (at, body) in bodies.enumerate() {
        for piece in body.as_bytes().chunks_exact(PIECE).skip(1) {
            pieces.entry(piece.to_vec()).or_default().push(at);
        }
    }
    let mut keys = Vec::new();
    let mut values = Vec::new();
    for claim in claims {
        gather(claim, &mut keys, &mut values);
    }
    let mut found = HashSet::new();
    for reading in [keys, values].iter().flat_map(|text| readings(text)) {
        found.extend(reading.windows(PIECE).filter_map(|window| pieces.remove(window)).flatten());
    }
    found
}

/// Runs all the keys of a value together into one text, and all its other scalars into another.
fn gather(value: &Value, keys: &mut Vec<u8>, values: &mut Vec<u8>) {
    match value {
        Value::Str(text) => values.extend_from_slice(text.as_bytes()),
        Value::Bytes(bytes) => values.extend_from_slice(bytes),
        Value::List(items) => items.iter().for_each(|item| gather(item, keys, values)),
        Value::Map(map) => {
            for (key, inner) in map {
                keys.extend_from_slice(key.to_string().as_bytes());
                gather(inner, keys, values);
            }
        }
        other => values.extend_from_slice(other.to_string().as_bytes()),
    }
}

/// The base64 letters of `text`: as it is, with escapes resolved once or more, and decoded from each alignment.
fn readings(text: &[u8]) -> Vec<Vec<u8>> {
    let deeper = |text: &Vec<u8>| text.contains(&b'\\').then(|| unescaped(text));
    let levels = |text: Vec<u8>| std::iter::successors(Some(text), deeper).take(4).map(|text| letters(&text));
    let plain: Vec<_> = levels(text.to_vec()).collect();
    let aligned = plain.iter().flat_map(|text| (0..4).filter_map(|skipped| text.get(skipped..)));
    let decoded = aligned.filter_map(|text| BASE64_STANDARD.decode(&text[..text.len() / 4 * 4]).ok());
    decoded.flat_map(levels).chain(plain.iter().cloned()).collect()
}

fn letters(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte)).collect()
}

/// Escapes that stand for no letter are dropped.
fn unescaped(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        if byte != b'\\' {
            out.push(byte);
            continue;
        }
        let digits = match bytes.next() {
            Some(b'x') => 2,
            Some(b'u') => 4,
            Some(b'U') => 8,
            Some(plain @ (b'\\' | b'/')) => {
                out.push(plain);
                continue;
            }
            _ => continue,
        };
        let number: String = bytes.by_ref().take(digits).map(char::from).collect();
        out.extend(u8::from_str_radix(&number, 16).ok());
    }
    out
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;

    #[test]
    fn a_message_is_recognised_however_it_is_written() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut body = || format!("hF4DAAAAAAAAAAASAQdA{}", (0..120).map(|_| rng.alphanumeric()).collect::<String>());
        let innocent = body();
        let body = body();
        let scraps: Vec<String> =
            body.as_bytes().chunks(7).map(|scrap| String::from_utf8_lossy(scrap).into()).collect();
        for claim in [
            Value::from(format!("a\n{body}\nb")),
            scraps.clone().into(),
            scraps.join("\\n").into(),
            scraps.join("\\x5cn").into(),
            body.bytes().map(|byte| format!("\\u{byte:04x}")).collect::<String>().into(),
            format!("!!binary {}", BASE64_STANDARD.encode(scraps.join("\n"))).into(),
            map! { body.as_str() => 1 }.into(),
        ] {
            let claims = [map! { "os" => "Debian", "motd" => claim }.into()];
            assert_eq!(found_in(&claims, [innocent.as_str(), &body].into_iter()), [1].into(), "{claims:?}");
        }
    }
}
