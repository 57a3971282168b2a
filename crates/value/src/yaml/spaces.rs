//! Characters that look like a space, or like nothing, and that YAML takes for part of a word.
//! They come with text that is pasted from a web page or a chat.

/// How a message names such a character, or `None` for any other.
pub fn false_space_name(character: char) -> Option<String> {
    let kind = match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => "a no-break space",
        '\u{200b}' | '\u{2060}' | '\u{feff}' => "a zero-width space",
        '\u{2000}'..='\u{200a}' | '\u{205f}' | '\u{3000}' => "a typographic space",
        _ => return None,
    };
    Some(format!("{kind} (U+{:04X})", u32::from(character)))
}

/// Names a false space that stands where a line needs a real one: in its indentation, after a dash, or after the
/// colon of its key.
pub fn misplaced_false_space(line: &str) -> Option<String> {
    if line.is_ascii() {
        return None;
    }
    let content = line.trim_start_matches([' ', '-']);
    let after_key = content.split_once(':').filter(|(key, _)| !key.contains(' ')).map(|(_, rest)| rest);
    [content].into_iter().chain(after_key).find_map(|text| false_space_name(text.chars().next()?))
}
