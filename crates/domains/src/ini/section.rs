//! A header and the lines under it.

use natron_host::fs::lines::content;
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value};

use super::document::before_and_after;
use super::syntax::{self, depth, indentation, is_assignment, is_blank, is_remark, is_under};

#[derive(Default)]
pub struct Section {
    /// `None` for the part above all headers.
    pub name: Option<String>,
    header: Option<String>,
    items: Vec<SectionItem>,
}

/// An option, a comment, a blank line or any other line.
struct SectionItem {
    /// Its lines as they were written. Those from the file have their endings. Only an option has more than one line.
    lines: Vec<String>,
    /// Its name and value, if it is an option.
    option: Option<(String, String)>,
    is_assignment: bool,
}

/// How options are written.
pub struct OptionStyle<'s> {
    pub separator: &'s str,
    /// The separator with the spaces around it.
    pub spaced: String,
}

impl Section {
    pub fn new(name: &str) -> Section {
        Section { name: Some(name.to_owned()), header: Some(format!("[{name}]")), items: Vec::new() }
    }

    pub fn parse(lines: &[String], separator: &str) -> Section {
        let name = lines.first().and_then(|first| syntax::header(first, separator));
        let (header, mut rest) = lines.split_at(usize::from(name.is_some()));
        let mut items = Vec::new();
        while let Some((line, below)) = rest.split_first() {
            let mut item = SectionItem::parse(line, separator);
            let length = syntax::continuation(content(line), below.iter().map(|next| content(next)), separator);
            below[..length].iter().for_each(|next| item.continue_with(next));
            rest = &below[length..];
            items.push(item);
        }
        Section { name: name.map(str::to_owned), header: header.first().cloned(), items }
    }

    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &String> {
        self.header.iter().chain(self.items.iter().flat_map(|item| &item.lines))
    }

    pub fn options(&self) -> Map {
        self.items.iter().filter_map(|item| item.option.clone()).collect()
    }

    /// The options as Salt reads them: a value takes in the lines under it that are no options. An empty one takes all.
    pub fn options_with_blocks(&self) -> Map {
        let with_block = |(index, item): (usize, &SectionItem)| {
            let (name, mut value) = item.option.clone()?;
            let takes_all = value.is_empty();
            let block = self.items_under(index).iter().take_while(|next| takes_all || !next.is_assignment);
            value.extend(block.flat_map(|item| &item.lines).flat_map(|line| ["\n", content(line)]));
            Some((name, value))
        };
        self.items.iter().enumerate().filter_map(with_block).collect()
    }

    fn items_under(&self, index: usize) -> &[SectionItem] {
        let below = &self.items[index + 1..];
        &below[..below.iter().take_while(|next| is_under(self.items[index].line(), next.line())).count()]
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.items.iter().rposition(|item| item.value_of(name).is_some())
    }

    /// If an option is about to get a value of several lines, takes the lines that are indented under it for its old
    /// value. A line like `  A=1` could be an option of its own, so it is taken only if the new value has such lines too.
    pub fn claim_continuation(&mut self, name: &str, value: &Value, separator: &str) {
        let further: Vec<_> = value.as_str().unwrap_or_default().trim_end().lines().skip(1).collect();
        let Some(index) = self.position(name).filter(|_| !further.is_empty()) else { return };
        let takes_all = further.iter().any(|line| is_assignment(line, separator));
        let claimed = self.items_under(index).iter().take_while(|next| takes_all || !next.is_assignment);
        let end = index + 1 + claimed.count();
        let block: Vec<String> = self.items.drain(index + 1..end).flat_map(|item| item.lines).collect();
        block.iter().for_each(|line| self.items[index].continue_with(line));
    }

    /// Gives the change, if it is one. A new option takes the place of a comment such as `#name = old`.
    pub fn set(&mut self, name: &str, value: &Value, style: &OptionStyle<'_>) -> CallResult<Option<Map>> {
        self.claim_continuation(name, value, style.separator);
        let position = self.position(name);
        let model = position.or_else(|| self.items.iter().position(|item| item.option.is_some()));
        let model = model.map(|index| self.items[index].line()).or(self.header.as_deref());
        let new = SectionItem::option(model.map_or("", indentation), name, value, style)?;
        let before = position.and_then(|index| self.items[index].value_of(name));
        if before == new.value_of(name) {
            return Ok(None);
        }
        let change = before_and_after(before, new.value_of(name));
        let replaced = position.or_else(|| self.commented_out(name, &new, style.separator));
        let index = replaced.unwrap_or_else(|| self.end_of_content());
        self.items.splice(index..index + usize::from(replaced.is_some()), [new]);
        self.keep_apart(index + 1, style.separator);
        self.keep_apart(index, style.separator);
        Ok(Some(change))
    }

    /// Puts a blank line before an item that a change has left where it would be read as more of the value above it.
    fn keep_apart(&mut self, index: usize, separator: &str) {
        let (above, below) = self.items.split_at(index);
        let Some(previous) = above.last() else { return };
        let lines = previous.lines[1..].iter().chain(below.iter().flat_map(|item| &item.lines));
        let length = syntax::continuation(content(previous.line()), lines.map(|line| content(line)), separator);
        if length >= previous.lines.len() {
            self.items.insert(index, SectionItem::blank());
        }
    }

    /// The comment that `new` can replace without the next line becoming a part of its value.
    fn commented_out(&self, name: &str, new: &SectionItem, separator: &str) -> Option<usize> {
        let is_commented = |item: &SectionItem| {
            let hidden = item.line().strip_prefix('#').map(|line| line.trim_start_matches('#'));
            hidden.and_then(|line| syntax::option(content(line), separator)).is_some_and(|(hidden, _)| hidden == name)
        };
        let index = self.items.iter().position(is_commented)?;
        let is_clear = self.items.get(index + 1).is_none_or(|next| !is_under(new.line(), next.line()));
        is_clear.then_some(index)
    }

    /// Where the blank lines at the end start.
    fn end_of_content(&self) -> usize {
        self.items.iter().rposition(|item| !is_blank(item.line())).map_or(0, |last| last + 1)
    }

    /// Gives the value that counted, which is the last.
    pub fn remove(&mut self, name: &str, separator: &str) -> Option<String> {
        let mut value = None;
        for index in (0..self.items.len()).rev() {
            if self.items.get(index).is_some_and(|item| item.value_of(name).is_some()) {
                let removed = self.items.remove(index);
                value = value.or(removed.option.map(|(_, value)| value));
                self.keep_apart(index, separator);
            }
        }
        value
    }

    pub fn is_empty(&self) -> bool {
        self.lines().next().is_none()
    }

    /// Sets it apart from a section that follows.
    pub fn end_with_blank_line(&mut self) {
        if self.lines().next_back().is_some_and(|last| !is_blank(last)) {
            self.items.push(SectionItem::blank());
        }
    }

    pub fn drop_final_blank_lines(&mut self) {
        self.items.truncate(self.end_of_content());
    }

    /// Takes over from a section that is being removed the comments that introduce the next one: those that stand
    /// between a blank line and its header.
    pub fn adopt_closing_comments(&mut self, mut removed: Section) {
        let is_comment = |item: &SectionItem| is_remark(item.line()) && !is_blank(item.line());
        let last_other = removed.items.iter().rposition(|item| !is_comment(item));
        if let Some(blank) = last_other.filter(|index| is_blank(removed.items[*index].line())) {
            self.items.extend(removed.items.drain(blank + 1..));
        }
    }
}

impl SectionItem {
    fn blank() -> SectionItem {
        SectionItem { lines: vec![String::new()], option: None, is_assignment: false }
    }

    fn parse(line: &str, separator: &str) -> SectionItem {
        let option = syntax::option(content(line), separator);
        SectionItem {
            lines: vec![line.to_owned()],
            option: option.map(|(name, value)| (name.into(), value.into())),
            is_assignment: is_assignment(content(line), separator),
        }
    }

    fn continue_with(&mut self, line: &str) {
        self.lines.push(line.to_owned());
        if let Some((_, value)) = &mut self.option {
            value.extend(["\n", content(line)]);
        }
    }

    /// Refuses what would not read back as this one option.
    fn option(indentation: &str, name: &str, value: &Value, style: &OptionStyle<'_>) -> CallResult<SectionItem> {
        if let Value::Map(_) = value {
            return Err(CallError::failed(format!("The option '{name}' is a mapping, but sections do not nest")));
        }
        let value = value.to_string();
        let mut lines = value.trim_end().lines();
        let first = format!("{name}{}{}", style.spaced, lines.next().unwrap_or_default().trim());
        // Its own indentation must leave the further lines deeper.
        let leaves_room = lines.clone().all(|line| depth(line) > depth(indentation));
        let first = if leaves_room { format!("{indentation}{first}") } else { first };
        let mut item = SectionItem::parse(&first, style.separator);
        let is_continued = lines.clone().all(|line| is_under(&first, line));
        lines.for_each(|line| item.continue_with(line));
        let has_header = item.lines.iter().any(|line| syntax::header(line, style.separator).is_some());
        if item.value_of(name).is_none() || !is_continued || has_header || first.contains(['\n', '\r']) {
            return Err(CallError::failed(format!(
                "The option '{name}' cannot be written: its name must not hold the separator or start a comment, \
                 and further lines of its value must be indented"
            )));
        }
        Ok(item)
    }

    /// The first line.
    fn line(&self) -> &str {
        &self.lines[0]
    }

    fn value_of(&self, name: &str) -> Option<&str> {
        self.option.as_ref().filter(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}
