//! INI files.
//!
//! Setting an option lays the whole file out as Salt does: one blank line before each section, and the same spacing
//! around every separator. Comments, repeated options and lines that are not options stay.

mod functions;
mod section;

pub(super) use functions::register;
use natron_model::{CallError, CallResult, FromArgument};
use natron_value::{Map, Value, map};
use section::Section;

use super::{join_lines, one_line};
use crate::text::TextFile;

/// An `encoding` argument. Files are written as UTF-8, or as Latin-1 if they are that already.
pub struct Utf8;

impl FromArgument for Utf8 {
    const EXPECTS: &'static str = "utf-8";

    fn from_value(value: Value) -> Result<Utf8, String> {
        match value.to_string().to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" | "ascii" => Ok(Utf8),
            _ => Err(format!("must be utf-8: Natron does not support {}", value.repr())),
        }
    }
}

pub struct Ini {
    /// The options before the first section.
    top: Section,
    sections: Vec<(String, Section)>,
    separator: String,
    /// What is to stand between every option and its value, once one has been set.
    spacing: Option<String>,
}

pub fn before_and_after(before: impl Into<Value>, after: impl Into<Value>) -> Map {
    map! { "before" => before.into(), "after" => after.into() }
}

fn header(line: &str) -> Option<&str> {
    line.trim().strip_prefix('[')?.strip_suffix(']').filter(|name| !name.is_empty())
}

impl Ini {
    pub fn parse(file: &TextFile, separator: &str) -> CallResult<Ini> {
        let separator = Some(one_line("separator", separator)?.trim()).filter(|text| !text.is_empty()).unwrap_or(" ");
        let lines: Vec<_> = file.text.lines().collect();
        let mut ini = Ini { top: Section::default(), sections: Vec::new(), separator: separator.into(), spacing: None };
        for block in lines.chunk_by(|_, next| header(next).is_none()) {
            match block.split_first().and_then(|(first, body)| Some((header(first)?, body))) {
                Some((name, body)) => ini.sections.push((name.to_owned(), Section::parse(body, separator))),
                None => ini.top = Section::parse(block, separator),
            }
        }
        Ok(ini)
    }

    pub fn text(&self, file: &TextFile) -> String {
        let mut lines = self.top.lines(self.spacing.as_deref());
        for (name, section) in &self.sections {
            lines.extend((!lines.is_empty()).then(String::new));
            lines.push(format!("[{name}]"));
            lines.extend(section.lines(self.spacing.as_deref()));
        }
        join_lines(&lines, file)
    }

    /// Each section's options, by its name. A section that is opened twice counts as one.
    pub fn sections(&self) -> Map {
        let mut all = Map::new();
        for (name, section) in &self.sections {
            if let Value::Map(options) = all.get_or_insert_with(name, || Map::new().into()) {
                options.update(&section.options());
            }
        }
        all
    }

    fn blocks<'s>(&'s mut self, name: &'s str) -> impl Iterator<Item = &'s mut Section> {
        self.sections.iter_mut().filter(move |(known, _)| known == name).map(|(_, section)| section)
    }

    /// The options of a section, or with `None` those above all sections.
    pub fn options(&self, section: Option<&str>) -> Map {
        let Some(name) = section else { return self.top.options() };
        self.sections.iter().filter(|(known, _)| known == name).flat_map(|(_, block)| block.options()).collect()
    }

    /// Tells whether the section is new.
    pub fn add_section(&mut self, name: &str) -> CallResult<bool> {
        if one_line("section", name)?.is_empty() {
            return Err(CallError::failed("A section needs a name"));
        }
        let is_new = self.blocks(name).next().is_none();
        self.sections.extend(is_new.then(|| (name.to_owned(), Section::default())));
        Ok(is_new)
    }

    /// Gives the `before` and `after` of each option that changed, or of the whole section if that is new.
    pub fn set_options(&mut self, section: Option<&str>, options: &Map, no_spaces: bool) -> CallResult<Map> {
        let separator = self.separator.clone();
        self.spacing = Some(if no_spaces || separator == " " { separator.clone() } else { format!(" {separator} ") });
        let is_new = section.map_or(Ok(false), |name| self.add_section(name))?;
        let mut blocks = match section {
            Some(name) => self.blocks(name).collect(),
            None => vec![&mut self.top],
        };
        let mut changes = Map::new();
        for (key, value) in options {
            let option = key.to_string();
            let holder = blocks.iter().rposition(|block| block.get(&option).is_some()).unwrap_or_default();
            if let Some(change) = blocks[holder].set(&option, value, &separator)? {
                changes.insert(key, change);
            }
        }
        Ok(if is_new { before_and_after((), blocks[0].options()) } else { changes })
    }

    /// Sets options and sections of options, and gives the changes in the same shape.
    fn update(&mut self, wanted: &Map, no_spaces: bool) -> CallResult<Map> {
        let mut changes = Map::new();
        for (name, value) in wanted {
            changes.update(&match value {
                Value::Map(options) => map! { name => self.set_options(Some(&name.to_string()), options, no_spaces)? },
                _ => self.set_options(None, &map! { name => value }, no_spaces)?,
            });
        }
        changes.retain(|_, change| change.is_truthy());
        Ok(changes)
    }

    /// Removes an option from a section, or with `None` from the top. Gives its value.
    pub fn remove_option(&mut self, section: Option<&str>, option: &str) -> Option<String> {
        match section {
            Some(name) => self.blocks(name).filter_map(|block| block.remove(option)).last(),
            None => self.top.remove(option),
        }
    }

    /// Gives the options that the section had.
    pub fn remove_section(&mut self, name: &str) -> Option<Map> {
        let removed = self.sections.extract_if(.., |(known, _)| known == name);
        removed.map(|(_, block)| block.options()).reduce(|all, more| all.into_iter().chain(more).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(text: &str, value: &str) -> CallResult<String> {
        let file = TextFile::from_bytes("f".as_ref(), Some(text.into()));
        let mut ini = Ini::parse(&file, "=")?;
        ini.update(&map! { "s" => map! { "k" => value } }, false)?;
        Ok(ini.text(&file))
    }

    #[test]
    fn keeps_repeated_options_and_line_endings() {
        assert_eq!(
            set("[s]\r\n; c\r\n  e=1\r\n  e=2\r\n  k=0", "1").unwrap(),
            "[s]\r\n; c\r\ne = 1\r\ne = 2\r\nk = 1\r\n"
        );
    }

    #[test]
    fn a_value_can_only_continue_on_indented_lines() {
        assert_eq!(set("", "a\n  b\n").unwrap(), "[s]\nk = a\n  b\n");
        assert!(set("", "a\nother = 1").is_err() && set("", "a\n  [other]").is_err());
    }
}
