//! Seeing through the ways in which text is quoted and escaped.
//!
//! JSON, YAML, XML, URLs and shells each spell special characters in their own way, and templates nest them. So both
//! a secret and the text that may hold it are brought to one plain form, and compared there.

use std::ops::Range;

/// Each round takes off one layer of escapes.
const MOST_LAYERS: usize = 6;
/// Long text is worked on in overlapping windows, since a plain form takes twelve times its size.
const WINDOW: usize = 64 << 10;
const OVERLAP: usize = 8 << 10;

const ENTITIES: [(&str, char); 5] = [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')];

/// A text with its escapes resolved, and without the quotes, backslashes, plus signs and white space that quoting
/// and line folding add.
pub struct Plain {
    pub bytes: Vec<u8>,
    /// For each byte, the part of the text that it came from.
    origins: Vec<Range<u32>>,
    offset: usize,
}

/// Whether some format would spell the text in another way.
pub fn has_special_characters(text: &str) -> bool {
    text.bytes().any(|byte| !byte.is_ascii_alphanumeric() && !b"_-.".contains(&byte))
}

/// Whether the text may have been escaped or folded.
pub fn may_hide_something(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memchr3(b'\\', b'%', b'&', bytes).or_else(|| memchr::memchr3(b'\'', b'+', b'\n', bytes)).is_some()
}

pub fn plain_bytes(text: &str) -> Vec<u8> {
    Plain::of(text.as_bytes(), 0, false).bytes
}

/// The plain forms of the text's windows. In a diff, the mark before each line is left out too.
pub fn windows(text: &str, is_diff: bool) -> impl Iterator<Item = Plain> {
    let bytes = text.as_bytes();
    let starts = (0..bytes.len()).step_by(WINDOW);
    starts.map(move |start| Plain::of(&bytes[start..bytes.len().min(start + WINDOW + OVERLAP)], start, is_diff))
}

impl Plain {
    fn of(text: &[u8], offset: usize, is_diff: bool) -> Plain {
        let mut plain = Plain { bytes: Vec::new(), origins: Vec::new(), offset };
        for (at, byte) in text.iter().enumerate() {
            let is_mark = is_diff && *byte == b'-' && (at == 0 || text[at - 1] == b'\n');
            if !is_mark {
                plain.push(*byte, at as u32..at as u32 + 1);
            }
        }
        for _ in 0..MOST_LAYERS {
            let length = plain.bytes.len();
            if plain.bytes.iter().any(|byte| b"\\%&".contains(byte)) {
                plain = plain.unescaped();
            }
            if plain.bytes.len() == length {
                break;
            }
        }
        let is_kept = |byte: &u8| !byte.is_ascii_whitespace() && !b"\\'\"+".contains(byte);
        let mut kept = plain.bytes.iter().map(is_kept);
        plain.origins.retain(|_| kept.next().unwrap_or_default());
        plain.bytes.retain(is_kept);
        plain
    }

    fn push(&mut self, byte: u8, origin: Range<u32>) {
        self.bytes.push(byte);
        self.origins.push(origin);
    }

    fn unescaped(&self) -> Plain {
        let mut next = Plain { bytes: Vec::new(), origins: Vec::new(), offset: self.offset };
        let mut at = 0;
        while let Some(byte) = self.bytes.get(at) {
            let (meaning, length) = escape(&self.bytes[at..]).unwrap_or((Meaning::Byte(*byte), 1));
            let origin = self.origins[at].start..self.origins[at + length - 1].end;
            match meaning {
                Meaning::Byte(byte) => next.push(byte, origin),
                Meaning::Character(c) => c.to_string().bytes().for_each(|byte| next.push(byte, origin.clone())),
            }
            at += length;
        }
        next
    }

    /// The part of `text` that these bytes came from. They must not be empty.
    pub fn origin(&self, bytes: Range<usize>, text: &str) -> Range<usize> {
        let start = self.offset + self.origins[bytes.start].start as usize;
        let end = self.offset + self.origins[bytes.end - 1].end as usize;
        text.floor_char_boundary(start)..text.ceil_char_boundary(end)
    }
}

enum Meaning {
    Byte(u8),
    Character(char),
}

/// The meaning and the length of the escape with which `text` starts.
fn escape(text: &[u8]) -> Option<(Meaning, usize)> {
    let character = |code, length| Some((Meaning::Character(char::from_u32(code)?), length));
    match text {
        [b'%', ..] => Some((Meaning::Byte(number(text.get(1..3)?, 16)? as u8), 3)),
        [b'\\', b'x', ..] => character(number(text.get(2..4)?, 16)?, 4),
        [b'\\', b'U', ..] => character(number(text.get(2..10)?, 16)?, 10),
        [b'\\', b'u', ..] => match number(text.get(2..6)?, 16)? {
            high @ 0xd800..0xdc00 => {
                let low = number(text.get(6..12)?.strip_prefix(b"\\u")?, 16)?;
                let c = char::decode_utf16([high as u16, low as u16]).next()?.ok()?;
                Some((Meaning::Character(c), 12))
            }
            code => character(code, 6),
        },
        [b'\\', b'n' | b'r' | b't', ..] => Some((Meaning::Byte(b' '), 2)),
        [b'\\', b'\\', ..] => Some((Meaning::Byte(b'\\'), 2)),
        [b'&', rest @ ..] => {
            let name = &rest[..rest.iter().take(10).position(|byte| *byte == b';')?];
            let code = match name {
                [b'#', b'x' | b'X', digits @ ..] => number(digits, 16)?,
                [b'#', digits @ ..] => number(digits, 10)?,
                _ => ENTITIES.iter().find(|(known, _)| known.as_bytes() == name)?.1.into(),
            };
            character(code, name.len() + 2)
        }
        _ => None,
    }
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?, radix).ok()
}
