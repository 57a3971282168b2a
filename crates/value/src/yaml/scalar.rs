//! What the text of a scalar means.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::Value;

/// What an unquoted scalar means.
///
/// An integer that does not fit in 64 bits stays text, so that every digit survives.
pub fn resolve_plain(scalar: &str) -> Value {
    resolve_typed(scalar).unwrap_or_else(|| scalar.into())
}

/// The meaning of an unquoted scalar, unless it is text.
pub(super) fn resolve_typed(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(Value::Bool(true)),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(Value::Bool(false)),
        _ if !may_be_number(text) => None,
        _ if matches!(text.as_bytes(), [b'1'..=b'9', ..] | b"0")
            && let Ok(number) = text.parse() =>
        {
            Some(Value::Int(number))
        }
        _ if is_integer(text) => integer(text).map(Value::Int),
        _ if is_float(text) => float(text).map(Value::Float),
        _ => None,
    }
}

/// Whether text needs quotes to be read back as text, by Salt or by any YAML 1.1 reader.
pub(super) fn needs_quotes(text: &str) -> bool {
    matches!(text, "<<" | "=")
        || super::misplaced_false_space(text).is_some()
        || resolve_typed(text).is_some()
        || (may_be_number(text) && (is_integer(text) || is_timestamp(text)))
}

/// A scalar under an explicit tag, such as `int` for `!!int`. `None` if the text does not suit the tag.
pub(super) fn resolve_tagged(tag: &str, text: &str) -> Option<Value> {
    match tag {
        "str" | "python/unicode" | "timestamp" => Some(text.into()),
        "null" => Some(Value::Null),
        "bool" => resolve_typed(&text.to_lowercase()).filter(|value| value.as_bool().is_some()),
        "int" => integer(text.trim()).map(Value::Int),
        "float" => float(text.trim()).map(Value::Float),
        "binary" => binary(text).map(Value::Bytes),
        _ => None,
    }
}

fn may_be_number(text: &str) -> bool {
    matches!(text.as_bytes().first(), Some(b'0'..=b'9' | b'+' | b'-' | b'.'))
}

fn without_sign(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// One or more digits or underscores.
fn is_digits(text: &str, radix: u32) -> bool {
    !text.is_empty() && text.chars().all(|c| c == '_' || c.is_digit(radix))
}

/// A decimal number, then any number of base-60 places: `7`, `12:30`.
fn is_whole_part(text: &str) -> bool {
    let mut places = text.split(':');
    places.next().is_some_and(|first| starts_with_digit(first) && is_digits(first, 10))
        && places.all(|place| matches!(place.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
}

fn is_integer(text: &str) -> bool {
    let text = without_sign(text);
    match text.split_at_checked(2) {
        Some(("0b", digits)) => is_digits(digits, 2),
        Some(("0x", digits)) => is_digits(digits, 16),
        _ if text.starts_with('0') => is_digits(text, 8),
        _ => is_whole_part(text),
    }
}

fn integer(text: &str) -> Option<i64> {
    // Salt drops leading zeros so that a mode such as 0644 is not octal. After a sign it leaves them.
    let is_padded = text.starts_with('0') && !text.starts_with("0b") && !text.starts_with("0x");
    let text = if is_padded { text.trim_start_matches('0') } else { text };
    if is_padded && text.is_empty() {
        return Some(0);
    }
    let digits = without_sign(text).replace('_', "");
    let size = match digits.split_at_checked(2) {
        Some(("0b", digits)) => u64::from_str_radix(digits, 2).ok(),
        Some(("0x", digits)) => u64::from_str_radix(digits, 16).ok(),
        _ if digits.starts_with('0') => u64::from_str_radix(&digits, 8).ok(),
        _ => digits.split(':').try_fold(0u64, |sum, place| sum.checked_mul(60)?.checked_add(place.parse().ok()?)),
    }?;
    if text.starts_with('-') { 0i64.checked_sub_unsigned(size) } else { i64::try_from(size).ok() }
}

fn is_float(text: &str) -> bool {
    let unsigned = without_sign(text);
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN") {
        return true;
    }
    let Some((whole, rest)) = unsigned.split_once('.') else { return false };
    let (fraction, exponent) = rest.split_once(['e', 'E']).map_or((rest, None), |(left, right)| (left, Some(right)));
    let is_exponent = |exponent: &str| {
        exponent.strip_prefix(['+', '-']).is_some_and(|digits| is_digits(digits, 10) && !digits.contains('_'))
    };
    (if whole.is_empty() { text == unsigned && starts_with_digit(fraction) } else { is_whole_part(whole) })
        && (fraction.is_empty() || is_digits(fraction, 10))
        && exponent.is_none_or(|exponent| is_exponent(exponent) && !whole.contains(':'))
}

fn float(text: &str) -> Option<f64> {
    let size = match without_sign(text).replace('_', "").to_lowercase().as_str() {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        digits => {
            let add_place = |(sum, unit), place: &str| Some((sum + place.parse::<f64>().ok()? * unit, unit * 60.0));
            digits.rsplit(':').try_fold((0.0, 1.0), add_place)?.0
        }
    };
    Some(if text.starts_with('-') { -size } else { size })
}

fn binary(text: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let digits: String = text.split_whitespace().collect();
    GeneralPurpose::new(&base64::alphabet::STANDARD, LENIENT).decode(digits.trim_end_matches('=')).ok()
}

/// Salt reads these as text, but other readers make dates of them.
fn is_timestamp(text: &str) -> bool {
    fn digits(text: &str, least: usize, most: usize) -> Option<&str> {
        let count = text.bytes().take_while(u8::is_ascii_digit).count();
        (least..=most).contains(&count).then(|| &text[count..])
    }
    fn field(text: &str, separator: char, least: usize) -> Option<&str> {
        digits(text.strip_prefix(separator)?, least, 2)
    }
    let after_date = |least| field(field(digits(text, 4, 4)?, '-', least)?, '-', least);
    let after_time = || {
        let rest = after_date(1)?;
        let time = rest.strip_prefix(['T', 't']).unwrap_or(rest.trim_start_matches([' ', '\t']));
        let rest = field(field(digits(time, 1, 2)?, ':', 2)?, ':', 2)?;
        rest.strip_prefix('.').map_or(Some(rest), |fraction| digits(fraction, 0, usize::MAX))
    };
    let is_zone = |zone: &str| {
        let after_hours = zone.strip_prefix(['+', '-']).and_then(|hours| digits(hours, 1, 2));
        zone == "Z" || after_hours.is_some_and(|rest| rest.is_empty() || field(rest, ':', 2) == Some(""))
    };
    after_date(2) == Some("")
        || after_time().is_some_and(|rest| rest.is_empty() || is_zone(rest.trim_start_matches([' ', '\t'])))
}
