//! A whole INI file, and the edits that can be made to it.

use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};

use super::section::{OptionStyle, Section};
use super::syntax;
use crate::support::fields::one_line;
use crate::support::text::TextFile;

pub struct Ini {
    /// In the file's order. The first is the part above all headers, and is there even if that is empty.
    blocks: Vec<Section>,
    separator: String,
}

pub fn before_and_after(before: impl Into<Value>, after: impl Into<Value>) -> Map {
    map! { "before" => before.into(), "after" => after.into() }
}

impl Ini {
    pub fn parse(file: &TextFile, separator: &str) -> CallResult<Ini> {
        let separator = match one_line("separator", separator)?.trim() {
            "" => " ",
            trimmed => trimmed,
        };
        let lines = file.lines();
        let blocks = lines.chunk_by(|_, next| syntax::header(next, separator).is_none());
        let mut blocks: Vec<_> = blocks.map(|block| Section::parse(block, separator)).collect();
        if blocks.first().is_none_or(|first| first.name.is_some()) {
            blocks.insert(0, Section::default());
        }
        Ok(Ini { blocks, separator: separator.into() })
    }

    pub fn text(&self, file: &TextFile) -> String {
        file.join(&self.blocks.iter().flat_map(Section::lines).collect::<Vec<_>>())
    }

    pub fn blocks(&self) -> &[Section] {
        &self.blocks
    }

    /// Each section's options, by its name. A section that is opened twice counts as one.
    pub fn sections(&self) -> Map {
        self.by_section(Section::options)
    }

    /// The options above all sections, and then the sections.
    pub fn contents(&self) -> Map {
        let top = self.blocks[0].options_with_blocks();
        top.into_iter().chain(self.by_section(Section::options_with_blocks)).collect()
    }

    fn by_section(&self, options_of: impl Fn(&Section) -> Map) -> Map {
        let mut all = Map::new();
        for block in &self.blocks {
            let Some(name) = &block.name else { continue };
            if let Value::Map(options) = all.get_or_insert_with(name, || Map::new().into()) {
                options.update(&options_of(block));
            }
        }
        all
    }

    fn blocks_of<'s>(&'s mut self, section: Option<&'s str>) -> impl Iterator<Item = &'s mut Section> {
        self.blocks.iter_mut().filter(move |block| block.name.as_deref() == section)
    }

    /// The options of a section, or with `None` those above all sections.
    pub fn options(&self, section: Option<&str>) -> Map {
        self.blocks.iter().filter(|block| block.name.as_deref() == section).flat_map(Section::options).collect()
    }

    /// Tells whether the section is new.
    pub fn add_section(&mut self, name: &str) -> CallResult<bool> {
        if one_line("section", name)?.is_empty() {
            return Err(CallError::failed("A section needs a name"));
        }
        if self.blocks_of(Some(name)).next().is_some() {
            return Ok(false);
        }
        if syntax::header(&format!("[{name}]"), &self.separator) != Some(name) {
            return Err(CallError::failed(format!("The section '{name}' cannot be written: its name would end early")));
        }
        if let Some(last) = self.blocks.last_mut() {
            last.end_with_blank_line();
        }
        self.blocks.push(Section::new(name));
        Ok(true)
    }

    /// An indented line can be an option, or a part of the value above it. This settles that for the options that are
    /// about to be set, as [`Section::claim_continuation`] explains.
    pub fn claim_continuations(&mut self, section: Option<&str>, options: &Map) {
        let separator = self.separator.clone();
        for block in self.blocks_of(section) {
            options.iter().for_each(|(key, value)| block.claim_continuation(&key.to_string(), value, &separator));
        }
    }

    /// Gives the `before` and `after` of each option that changed, or of the whole section if that is new.
    pub fn set_options(&mut self, section: Option<&str>, options: &Map, no_spaces: bool) -> CallResult<Map> {
        let separator = &self.separator.clone();
        let spaced = if no_spaces || separator == " " { separator.clone() } else { format!(" {separator} ") };
        let style = OptionStyle { separator, spaced };
        let is_new = section.map_or(Ok(false), |name| self.add_section(name))?;
        let starts_file = section.is_none() && self.blocks[0].is_empty() && self.blocks.len() > 1;
        let mut blocks: Vec<_> = self.blocks_of(section).collect();
        let mut changes = Map::new();
        for (key, value) in options {
            let option = key.to_string();
            let holder = blocks.iter().rposition(|block| block.position(&option).is_some()).unwrap_or_default();
            if let Some(change) = blocks[holder].set(&option, value, &style)? {
                changes.insert(key, change);
            }
        }
        if starts_file {
            blocks[0].end_with_blank_line();
        }
        Ok(if is_new { before_and_after((), blocks[0].options()) } else { changes })
    }

    /// Sets options and sections of options, and gives the changes in the same shape.
    pub fn update(&mut self, wanted: &Map, no_spaces: bool) -> CallResult<Map> {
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
        let separator = self.separator.clone();
        self.blocks_of(section).filter_map(|block| block.remove(option, &separator)).last()
    }

    /// Gives the options that the section had.
    pub fn remove_section(&mut self, name: &str) -> Option<Map> {
        self.blocks_of(Some(name)).next()?;
        let options = self.blocks_of(Some(name)).flat_map(|block| block.options_with_blocks()).collect();
        while let Some(index) = self.blocks.iter().rposition(|block| block.name.as_deref() == Some(name)) {
            let removed = self.blocks.remove(index);
            let was_last = index == self.blocks.len();
            let previous = &mut self.blocks[index - 1];
            if was_last {
                previous.drop_final_blank_lines();
            } else {
                previous.adopt_closing_comments(removed);
            }
        }
        Some(options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(text: &str, change: impl FnOnce(&mut Ini) -> CallResult<()>) -> CallResult<String> {
        let file = TextFile::holding(text.as_bytes());
        let mut ini = Ini::parse(&file, "=")?;
        change(&mut ini)?;
        Ok(ini.text(&file))
    }

    /// Sets `k` in `[s]`, and checks that doing so again changes nothing.
    fn set(text: &str, value: &str) -> CallResult<String> {
        let wanted = map! { "s" => map! { "k" => value } };
        let new = edit(text, |ini| ini.update(&wanted, false).map(drop))?;
        let mut again = Ini::parse(&TextFile::holding(new.as_bytes()), "=")?;
        assert_eq!(again.update(&wanted, false)?, Map::new(), "{new}");
        Ok(new)
    }

    #[test]
    fn other_lines_stay_as_written() {
        let new = set("[s]\r\n; c\n  e=1\r\n  e=2\r\n  k=0\r\n\r\n\r\n[t]\r\nk=0", "1").unwrap();
        assert_eq!(new, "[s]\r\n; c\n  e=1\r\n  e=2\r\n  k = 1\r\n\r\n\r\n[t]\r\nk=0");
    }

    #[test]
    fn a_header_may_have_text_after_it() {
        let remarks = [" ; see [u]", "# x = 1", "\t;", " // see [u]", "//a=b", " remark", " bare = true", " ; a = [1]"];
        for header in remarks.into_iter().flat_map(|remark| [format!("[t]{remark}"), format!("  [t]{remark}")]) {
            assert_eq!(syntax::header(&header, "="), Some("t"), "{header}");
            assert_eq!(set(&format!("[s]\n{header}\nk=0\n"), "1").unwrap(), format!("[s]\nk = 1\n{header}\nk=0\n"));
        }
        assert_eq!(set("[s]\n[x] = 1\n[y]z=2\nk=0\n", "1").unwrap(), "[s]\n[x] = 1\n[y]z=2\nk = 1\n");
        for name in ["a[0]", "[sub]", "a][b", "host [::1] x", "remote \"a] b\""] {
            assert_eq!(syntax::header(&format!("[{name}] ; [u]"), "="), Some(name));
        }
        for line in ["[x] = [1]", "[x][y]=[1]", "  [Ee]rror", "  [1, 2],"] {
            assert_eq!(syntax::header(line, "="), None, "{line}");
        }
    }

    #[test]
    fn what_could_be_an_option_outlives_the_option_above_it() {
        let options = ["\te = vi\n", "  flag\n  e=1\n", "  e = http://x/?a=b\n", "  key = YQ==\n"];
        let others = ["  skip-networking\n", "  !include /x\n", "  user: bob\n", "  https://r.example/:token = abc\n"];
        for below in options.into_iter().chain(others) {
            let old = format!("[s]\nk = 0\n{below}");
            assert_eq!(set(&old, "1").unwrap(), format!("[s]\nk = 1\n{below}"));
            let removed = edit(&old, |ini| {
                ini.remove_option(Some("s"), "k");
                Ok(())
            });
            assert_eq!(removed.unwrap(), format!("[s]\n{below}"));
        }
    }

    #[test]
    fn an_edit_does_not_make_a_flag_a_part_of_a_value() {
        for value in ["", "a,", "a\\"] {
            assert_eq!(set("[s]\nk = 0\n  flag\n", value).unwrap(), format!("[s]\nk = {value}\n\n  flag\n"));
        }
        let removed = edit("[s]\nk =\nj = 1\n  flag\n", |ini| {
            ini.remove_option(Some("s"), "j");
            Ok(())
        });
        assert_eq!(set(&removed.unwrap(), "1").unwrap(), "[s]\nk = 1\n\n  flag\n");
    }

    #[test]
    fn a_continued_value_is_replaced_whole() {
        assert_eq!(set("[s]\nk = a,\n  b,\n  c\n  flag\n", "d").unwrap(), "[s]\nk = d\n  flag\n");
        assert_eq!(set("[s]\nk = a \\\n  --x=1\n  e=1\n", "d").unwrap(), "[s]\nk = d\n  e=1\n");
        assert_eq!(set("[s]\nk = a\n  b\n  e=1\n", "c\n  d").unwrap(), "[s]\nk = c\n  d\n  e=1\n");
        assert_eq!(set("[s]\nk =\n  a>=1\n  b==2\n  http://x/?a=b\nz=1\n", "c").unwrap(), "[s]\nk = c\nz=1\n");
        assert_eq!(set("[s]\nk =\n  A=1\n  B=2\nz=1\n", "\n  A=3").unwrap(), "[s]\nk = \n  A=3\nz=1\n");
    }

    #[test]
    fn a_value_can_only_continue_on_indented_lines() {
        assert_eq!(set("", "a\n  b\n").unwrap(), "[s]\nk = a\n  b\n");
        assert!(set("", "a\nother = 1").is_err() && set("", "a\n  [other]").is_err());
    }

    #[test]
    fn removing_a_section_spares_the_comment_of_the_next() {
        let new = edit("[a]\nk=1\n\n[s] ; old\nk=1\n\n# About b\n[b]\n", |ini| {
            ini.remove_section("s");
            Ok(())
        });
        assert_eq!(new.unwrap(), "[a]\nk=1\n\n# About b\n[b]\n");
    }
}
