//! UTF-16 and UTF-32. `encoding_rs` writes neither, and the standard library has all that they need.

use natron_host::fs::stray;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Wide {
    /// The bytes in one code unit.
    width: usize,
    is_big_endian: bool,
}

impl Wide {
    pub const UTF16_LE: Wide = Wide { width: 2, is_big_endian: false };
    pub const UTF16_BE: Wide = Wide { width: 2, is_big_endian: true };
    pub const UTF32_LE: Wide = Wide { width: 4, is_big_endian: false };
    pub const UTF32_BE: Wide = Wide { width: 4, is_big_endian: true };

    /// The one whose byte-order mark starts `content`. That of UTF-32 begins with that of UTF-16, so it comes first.
    pub fn marked(content: &[u8]) -> Option<Wide> {
        let all = [Wide::UTF32_LE, Wide::UTF32_BE, Wide::UTF16_LE, Wide::UTF16_BE];
        all.into_iter().find(|wide| content.get(..wide.width).is_some_and(|first| wide.unit(first) == 0xfeff))
    }

    pub fn name(self) -> &'static str {
        if self.width == 2 { "utf-16" } else { "utf-32" }
    }

    pub fn mark(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode("\u{feff}", &mut bytes);
        bytes
    }

    fn unit(self, bytes: &[u8]) -> u32 {
        let shift_in = |unit: u32, byte: &u8| unit << 8 | u32::from(*byte);
        if self.is_big_endian { bytes.iter().fold(0, shift_in) } else { bytes.iter().rev().fold(0, shift_in) }
    }

    fn push_unit(self, unit: u32, bytes: &mut Vec<u8>) {
        if self.is_big_endian {
            bytes.extend(&unit.to_be_bytes()[4 - self.width..]);
        } else {
            bytes.extend(&unit.to_le_bytes()[..self.width]);
        }
    }

    /// `None` if the bytes are no whole number of code units.
    pub fn decode(self, mut bytes: &[u8]) -> Option<String> {
        let mut text = String::with_capacity(bytes.len() / self.width);
        while !bytes.is_empty() {
            let character = self.first_character(bytes).filter(|character| stray::byte_of(*character).is_none());
            let length = character.map_or(self.width, |character| self.width.max(2 * character.len_utf16()));
            let (taken, rest) = bytes.split_at_checked(length)?;
            match character {
                Some(character) => text.push(character),
                None => text.extend(taken.iter().copied().map(stray::stand_in)),
            }
            bytes = rest;
        }
        Some(text)
    }

    fn first_character(self, bytes: &[u8]) -> Option<char> {
        let mut units = bytes.chunks_exact(self.width).map(|unit| self.unit(unit));
        match self.width {
            2 => char::decode_utf16(units.map(|unit| unit as u16)).next()?.ok(),
            _ => char::from_u32(units.next()?),
        }
    }

    pub fn encode(self, text: &str, bytes: &mut Vec<u8>) {
        for character in text.chars() {
            if let Some(byte) = stray::byte_of(character) {
                bytes.push(byte);
            } else if self.width == 2 {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    self.push_unit(u32::from(*unit), bytes);
                }
            } else {
                self.push_unit(character.into(), bytes);
            }
        }
    }
}
