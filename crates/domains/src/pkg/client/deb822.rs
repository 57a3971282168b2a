//! A paragraph of a deb822 file, read by the rules of apt's own parser.

use super::config_text::meaning;

/// A field with its continuation lines, or a comment that stands between fields.
struct StanzaPart {
    /// `None` for a comment, and for a line that is no field.
    name: Option<String>,
    value: String,
    /// As they are in the file. New ones have no ending yet.
    lines: Vec<String>,
}

#[derive(Default)]
pub(super) struct Stanza(Vec<StanzaPart>);

/// Only an empty line ends a paragraph. To apt, one of spaces continues the field before it.
pub(super) fn is_separator(line: &str) -> bool {
    meaning(line).is_empty()
}

impl Stanza {
    pub fn parse(lines: &[String]) -> Stanza {
        let mut parts: Vec<StanzaPart> = Vec::new();
        for raw in lines {
            let line = meaning(raw);
            let last_field = parts.iter().rposition(|part| part.name.is_some());
            if let Some(position) = last_field.filter(|_| line.starts_with([' ', '\t'])) {
                // A comment in the middle of a value becomes part of that field.
                let comments: Vec<_> = parts.drain(position + 1..).flat_map(|part| part.lines).collect();
                let field = &mut parts[position];
                field.lines.extend(comments);
                field.lines.push(raw.clone());
                field.value = format!("{}\n{line}", field.value).trim_end().to_owned();
                continue;
            }
            let field = line.split_once(':').filter(|_| !line.starts_with('#'));
            parts.push(StanzaPart {
                name: field.map(|(name, _)| name.trim().to_owned()),
                value: field.map(|(_, value)| value.trim().to_owned()).unwrap_or_default(),
                lines: vec![raw.clone()],
            });
        }
        Stanza(parts)
    }

    /// Names and values. A name's case makes no difference, and of a repeated field the last counts.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|part| Some((part.name.as_deref()?, part.value.as_str())))
    }

    /// The comments between fields, without their `#`.
    pub fn comments(&self) -> Vec<String> {
        let comment = |part: &StanzaPart| Some(meaning(part.lines.first()?).strip_prefix('#')?.to_owned());
        self.0.iter().filter_map(comment).collect()
    }

    /// Puts one comment at the top, in place of all others.
    pub fn set_comment(&mut self, comment: &str) {
        self.0.retain(|part| part.name.is_some());
        if !comment.is_empty() {
            let lines = format!("#{comment}").lines().map(str::to_owned).collect();
            self.0.insert(0, StanzaPart { name: None, value: String::new(), lines });
        }
    }

    /// Changes a field in its place, or adds it at the end. `None` removes it.
    pub fn set(&mut self, name: &str, value: Option<&str>) {
        let is_it = |part: &StanzaPart| part.name.as_deref().is_some_and(|known| known.eq_ignore_ascii_case(name));
        let position = self.0.iter().position(is_it).unwrap_or(self.0.len());
        self.0.retain(|part| !is_it(part));
        if let Some(value) = value {
            let gap = if value.starts_with('\n') { "" } else { " " };
            let lines = format!("{name}:{gap}{value}").lines().map(str::to_owned).collect();
            self.0.insert(position, StanzaPart { name: Some(name.to_owned()), value: value.to_owned(), lines });
        }
    }

    pub fn into_lines(self) -> Vec<String> {
        self.0.into_iter().flat_map(|part| part.lines).collect()
    }
}
