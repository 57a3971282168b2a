//! Matching a pattern against a file's bytes, as Salt does unless it is given an `encoding`.
//!
//! Natron matches characters, so that `.` or `[äö]` cannot split one. Only where a pattern speaks of bytes are they
//! matched: each byte beyond ASCII, in the file and in the pattern, is then spelled as its [stand-in](stray).

use natron_host::fs::stray;

pub const MARK: char = '\u{feff}';
/// An escape with this code or a higher one is taken to mean a byte. That includes `[^\x20-\x7e]` and `[^\x00-\x7f]`.
const END_OF_ASCII: u8 = 0x7e;

enum PatternToken<'p> {
    Byte(u8),
    /// Written as itself or as `\uXXXX`, and beyond ASCII.
    Character(char),
    Other(&'p str),
}

/// The first token of a pattern or a replacement, and its length.
fn first_token(source: &str) -> Option<(PatternToken<'_>, usize)> {
    let number = |start: usize, end: usize, radix: u32| {
        let digits = source.get(start..end).filter(|digits| digits.chars().all(|digit| digit.is_digit(radix)))?;
        Some((u32::from_str_radix(digits, radix).ok()?, end))
    };
    let byte = |(code, length): (u32, usize)| {
        let byte = u8::try_from(code).ok().filter(|byte| *byte >= END_OF_ASCII)?;
        Some((PatternToken::Byte(byte), length))
    };
    let character = |(code, length): (u32, usize)| {
        let character = char::from_u32(code).filter(|character| !character.is_ascii())?;
        Some((PatternToken::Character(character), length))
    };
    let other = |length: usize| (PatternToken::Other(&source[..length]), length);
    let special = match source.as_bytes() {
        [] => return None,
        [b'\\', b'x', ..] => number(2, 4, 16).and_then(byte),
        [b'\\', b'0'..=b'3', ..] => number(1, 4, 8).and_then(byte),
        [b'\\', b'u', ..] => number(2, 6, 16).and_then(character),
        [b'\\', b'U', ..] => number(2, 10, 16).and_then(character),
        [b'\\', b'\\', ..] => Some(other(2)),
        _ => source.chars().next().and_then(|first| character((first.into(), first.len_utf8()))),
    };
    Some(special.unwrap_or_else(|| other(1)))
}

fn tokens(mut source: &str) -> impl Iterator<Item = PatternToken<'_>> {
    std::iter::from_fn(move || {
        let (token, length) = first_token(source)?;
        source = &source[length..];
        Some(token)
    })
}

/// Whether a pattern or a replacement has an escape such as `\xe9` or `\351`.
pub fn names_bytes(source: &str) -> bool {
    tokens(source).any(|token| matches!(token, PatternToken::Byte(_)))
}

/// Whether it has the byte-order mark as a character.
pub fn names_mark(source: &str) -> bool {
    tokens(source).any(|token| matches!(token, PatternToken::Character(MARK)))
}

fn spell(byte: u8) -> char {
    if byte.is_ascii() { byte.into() } else { stray::stand_in(byte) }
}

/// A pattern or a replacement for the result of [`text`].
pub fn pattern(source: &str) -> String {
    let mut spelled = String::with_capacity(source.len());
    for token in tokens(source) {
        match token {
            PatternToken::Byte(byte) => spelled.push(spell(byte)),
            PatternToken::Character(character) => spelled.extend(character.to_string().bytes().map(spell)),
            PatternToken::Other(other) => spelled += other,
        }
    }
    spelled
}

/// Text with one character for each of its bytes.
pub fn text(text: &str) -> String {
    stray::encode(text).into_iter().map(spell).collect()
}

/// The reverse of [`text`].
pub fn characters(spelled: &str) -> String {
    stray::decode(&stray::encode(spelled))
}
