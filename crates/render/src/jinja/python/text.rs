//! Python's operations on text that both methods and filters use.

use std::borrow::Cow;

use minijinja::Value;

use crate::jinja::error::Result;
use crate::jinja::limits;

pub fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

/// What `strip` removes: these characters, or else white space.
pub fn strippable(chars: Option<&str>) -> impl Fn(char) -> bool + Copy {
    move |c| chars.map_or_else(|| is_space(c), |chars| chars.contains(c))
}

pub fn repeat(text: &str, times: usize) -> Result<String> {
    limits::check_text(text.len().saturating_mul(times))?;
    Ok(text.repeat(times))
}

pub fn replace(text: &str, old: &str, new: &str, most: usize) -> Result<String> {
    if new.len() > old.len() {
        let growth = text.matches(old).take(most).count().saturating_mul(new.len() - old.len());
        limits::check_text(text.len().saturating_add(growth))?;
    }
    Ok(text.replacen(old, new, most))
}

pub fn join<'a>(parts: impl IntoIterator<Item = Result<Cow<'a, str>>>, separator: &str) -> Result<String> {
    let mut joined = String::new();
    for (index, part) in parts.into_iter().enumerate() {
        joined.extend([if index > 0 { separator } else { "" }, &part?]);
        limits::check_text(joined.len())?;
    }
    Ok(joined)
}

/// Pads to `width` characters. `left` says how many of the missing ones go before the text.
pub fn pad(text: &str, width: usize, fill: &str, left: impl FnOnce(usize) -> usize) -> Result<String> {
    let missing = width.saturating_sub(text.chars().count());
    let left = left(missing);
    Ok([&repeat(fill, left)?, text, &repeat(fill, missing - left)?].concat())
}

pub fn center(text: &str, width: usize, fill: &str) -> Result<String> {
    pad(text, width, fill, |missing| missing / 2 + (missing & width & 1))
}

pub fn capitalize(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).collect::<String>() + &chars.as_str().to_lowercase()
}

pub fn is_lower(text: &str) -> bool {
    text.chars().any(char::is_lowercase) && !text.chars().any(char::is_uppercase)
}

pub fn is_upper(text: &str) -> bool {
    text.chars().any(char::is_uppercase) && !text.chars().any(char::is_lowercase)
}

/// Python's `splitlines`.
pub fn lines(mut text: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    let is_break = |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        let (end, line_break) = text.match_indices(is_break).next().unwrap_or((text.len(), ""));
        let next = end + if text[end..].starts_with("\r\n") { 2 } else { line_break.len() };
        let line = (!text.is_empty()).then(|| &text[..if keep_ends { next } else { end }]);
        text = &text[next..];
        line
    })
}

/// Python's `int(text, base)`, where base 0 follows the prefix.
pub fn parse_int(text: &str, base: u32) -> Option<Result<Value>> {
    let text = text.trim_matches(is_space).to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().filter(|(_, radix)| base == 0 || base == *radix);
    let (digits, base) = prefixed
        .filter_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix)))
        .next()
        .unwrap_or((unsigned, if base == 0 { 10 } else { base }));
    let sign = if text.starts_with('-') { "-" } else { "" };
    let digits = without_underscores(digits)?;
    let is_number = (2..=36).contains(&base) && digits.chars().all(|digit| digit.is_digit(base));
    is_number.then(|| super::huge::parse(&[sign, &digits].concat(), base))
}

pub fn parse_float(text: &str) -> Option<f64> {
    without_underscores(text.trim_matches(is_space))?.parse().ok()
}

fn without_underscores(digits: &str) -> Option<String> {
    digits.split('_').all(|group| !group.is_empty()).then(|| digits.replace('_', ""))
}
