//! Changing some lines of a text, while the others keep their own endings.

/// The lines, each with its ending.
pub fn split(text: &str) -> Vec<String> {
    text.split_inclusive('\n').map(str::to_owned).collect()
}

/// A line without its ending.
pub fn content(line: &str) -> &str {
    line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line))
}

/// What ends the first line: `\r\n`, or else `\n`.
pub fn ending(text: &str) -> &'static str {
    if text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" }
}

/// Joins lines that [`split`] took from `old`, and new ones without an ending, which get that of the first line.
/// If `old` lacks its final newline, so does the result for as long as the same line is the last.
pub fn join(lines: &[impl AsRef<str>], old: &str) -> String {
    let ending = ending(old);
    let unfinished = old.rsplit('\n').next().filter(|line| !line.is_empty());
    let mut text = String::with_capacity(old.len());
    for (index, line) in lines.iter().map(AsRef::as_ref).enumerate() {
        text += line;
        let stays_unfinished = index + 1 == lines.len() && Some(line) == unfinished;
        if !line.ends_with('\n') && !stays_unfinished {
            text += ending;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_lines_keep_their_endings() {
        let old = "a\r\nb\nc";
        let mut lines = split(old);
        lines[0] = "new".into();
        assert_eq!(join(&lines, old), "new\r\nb\nc");
        lines.push("d".into());
        assert_eq!(join(&lines, old), "new\r\nb\nc\r\nd\r\n");
    }
}
