//! The lines under one heading.

use natron_model::{CallError, CallResult};
use natron_value::{Map, Value};

use super::{before_and_after, header};

#[derive(Default)]
pub struct Section(Vec<Item>);

struct Item {
    /// As written. Only an option has more than one line.
    text: String,
    /// Its name and value, if it is an option.
    option: Option<(String, String)>,
}

fn split_option<'t>(line: &'t str, separator: &str) -> Option<(&'t str, &'t str)> {
    let line = line.trim_start();
    let (name, value) = if separator == " " { line.split_once([' ', '\t']) } else { line.split_once(separator) }?;
    (!name.is_empty()).then(|| (name.trim_end(), value.trim()))
}

impl Section {
    pub fn parse(lines: &[&str], separator: &str) -> Section {
        let start = lines.iter().position(|line| !line.is_empty()).unwrap_or_default();
        let end = lines.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1);
        let (mut items, mut option_indent) = (Vec::<Item>::new(), usize::MAX);
        for line in &lines[start..end] {
            let content = line.trim_start();
            let (indent, is_remark) =
                (line.len() - content.len(), content.is_empty() || content.starts_with(['#', ';']));
            let continues = !is_remark && indent > option_indent;
            if continues && let Some(Item { text, option: Some((_, value)) }) = items.last_mut() {
                [text, value].into_iter().for_each(|so_far| so_far.extend(["\n", line]));
                continue;
            }
            let option = split_option(line, separator).filter(|_| !is_remark && !continues);
            option_indent = if option.is_some() { indent } else { option_indent };
            items.push(Item { text: (*line).into(), option: option.map(|(name, value)| (name.into(), value.into())) });
        }
        Section(items)
    }

    /// With `spacing`, options are laid out afresh.
    pub fn lines(&self, spacing: Option<&str>) -> Vec<String> {
        let texts = self.0.iter().map(|item| match (&item.option, spacing) {
            (Some((name, value)), Some(spacing)) => format!("{name}{spacing}{value}"),
            _ => item.text.clone(),
        });
        texts.flat_map(|text| text.split('\n').map(str::to_owned).collect::<Vec<_>>()).collect()
    }

    pub fn options(&self) -> Map {
        self.0.iter().filter_map(|item| item.option.clone()).collect()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rev().find_map(|item| item.value_of(name))
    }

    /// Gives the change, if it is one. A new option takes the place of a comment such as `#name = old`.
    pub fn set(&mut self, name: &str, value: &Value, separator: &str) -> CallResult<Option<Map>> {
        let new = Item::option(name, value, separator)?;
        let (before, after) = (self.get(name), new.value_of(name));
        if before == after {
            return Ok(None);
        }
        let change = before_and_after(before, after);
        let is_commented = |item: &Item| {
            let hidden =
                item.text.strip_prefix('#').and_then(|text| split_option(text.trim_start_matches('#'), separator));
            hidden.is_some_and(|(hidden, _)| hidden == name)
        };
        let place = self.0.iter().rposition(|item| item.value_of(name).is_some());
        match place.or_else(|| self.0.iter().position(is_commented)) {
            Some(place) => self.0[place] = new,
            None => self.0.push(new),
        }
        Ok(Some(change))
    }

    pub fn remove(&mut self, name: &str) -> Option<String> {
        Some(self.0.extract_if(.., |item| item.value_of(name).is_some()).last()?.option?.1)
    }
}

impl Item {
    /// Refuses what would not read back as this one option.
    fn option(name: &str, value: &Value, separator: &str) -> CallResult<Item> {
        if let Value::Map(_) = value {
            return Err(CallError::failed(format!("The option '{name}' is a mapping, but sections do not nest")));
        }
        let text = format!("{name}{separator}{}", value.to_string().trim_end());
        let lines: Vec<_> = text.lines().collect();
        match <[Item; 1]>::try_from(Section::parse(&lines, separator).0) {
            Ok([item]) if item.value_of(name).is_some() && lines.iter().all(|line| header(line).is_none()) => Ok(item),
            _ => Err(CallError::failed(format!(
                "The option '{name}' cannot be written: its name must not hold the separator or start a comment, \
                 and further lines of its value must be indented"
            ))),
        }
    }

    fn value_of(&self, name: &str) -> Option<&str> {
        self.option.as_ref().filter(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}
