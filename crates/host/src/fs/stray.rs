//! Text that carries the bytes which are no characters, so that an edit can write them back as they were.
//!
//! Each such stray byte stands in the text as one of the last 256 code points, which are for private use. A file that
//! really holds one of those has it carried as bytes too. Text goes through [`shown`] before anybody sees it.

use std::borrow::Cow;

const FIRST_STAND_IN: u32 = 0x10_ff00;
/// How each stand-in starts in UTF-8.
const LEAD_BYTE: u8 = 0xf4;

pub fn stand_in(byte: u8) -> char {
    char::from_u32(FIRST_STAND_IN + u32::from(byte)).expect("the stand-ins end at the last code point")
}

/// The byte that a character stands for, if it is a stand-in.
pub fn byte_of(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(FIRST_STAND_IN)?).ok()
}

fn may_hold_stand_ins(text: &str) -> bool {
    text.as_bytes().contains(&LEAD_BYTE)
}

/// Reads UTF-8. [`encode`] gives the same bytes back, whatever they were.
pub fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        if may_hold_stand_ins(chunk.valid()) {
            for character in chunk.valid().chars() {
                match byte_of(character) {
                    Some(_) => text.extend(character.to_string().bytes().map(stand_in)),
                    None => text.push(character),
                }
            }
        } else {
            text.push_str(chunk.valid());
        }
        text.extend(chunk.invalid().iter().copied().map(stand_in));
    }
    text
}

/// Writes UTF-8, and the stray bytes as they were.
pub fn encode(text: &str) -> Vec<u8> {
    if !may_hold_stand_ins(text) {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match byte_of(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

/// The text with the Latin-1 character for each stray byte, as Salt shows it in the diff of a whole file.
pub fn shown_as_latin1(text: &str) -> String {
    text.chars().map(|character| byte_of(character).map_or(character, char::from)).collect()
}

/// The text with a replacement character for each stray byte.
pub fn shown(text: &str) -> Cow<'_, str> {
    if may_hold_stand_ins(text) { text.replace(|c| byte_of(c).is_some(), "\u{fffd}").into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_and_the_rest_is_text() {
        let bytes = [b"caf\xe9 ", "Zürich \u{10ffe9} \u{100000}".as_bytes(), b"\xe2\x82"].concat();
        let text = decode(&bytes);
        assert_eq!(encode(&text), bytes);
        assert!(shown(&text).starts_with("caf\u{fffd} Zürich "));
    }
}
