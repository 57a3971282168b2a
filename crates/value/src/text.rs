//! Turning a file's bytes into text.

/// A file is not UTF-8. It prints as the part of a message that follows `file:`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}: the file is not UTF-8 text (byte 0x{byte:02x}); save it as UTF-8")]
pub struct NotUtf8 {
    pub line: u32,
    pub byte: u8,
}

/// The text of a UTF-8 file, without its byte-order mark.
pub fn decode_text(bytes: Vec<u8>) -> Result<String, NotUtf8> {
    let text = String::from_utf8(bytes).map_err(|error| {
        let (valid, rest) = error.as_bytes().split_at(error.utf8_error().valid_up_to());
        NotUtf8 { line: 1 + valid.iter().filter(|byte| **byte == b'\n').count() as u32, byte: rest[0] }
    })?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}
