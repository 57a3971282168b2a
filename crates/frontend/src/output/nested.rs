//! The default outputter: an indented tree.

use natron_value::{Map, Value};

use super::Options;
use super::page::{Color, Page, split_lines};

pub fn format(data: &Value, options: &Options) -> String {
    let mut page = Page::new(options.color);
    write(&mut page, data, 0, options.failed);
    page.into_text()
}

pub fn write(page: &mut Page, data: &Value, indent: usize, failed: bool) {
    Tree { page, failed }.value(data, indent, "");
}

struct Tree<'a> {
    page: &'a mut Page,
    failed: bool,
}

impl Tree<'_> {
    /// `bullet` goes before the first line.
    fn value(&mut self, value: &Value, indent: usize, bullet: &str) {
        match value {
            Value::Str(text) => self.text(text, indent, bullet),
            Value::Bytes(bytes) => self.text(str::from_utf8(bytes).unwrap_or(&value.repr()), indent, bullet),
            Value::List(items) => items.iter().for_each(|item| self.item(item, indent)),
            Value::Map(map) => self.mapping(map, indent),
            other => self.line(indent, Color::LightYellow, bullet, &other.repr()).end_line(),
        }
    }

    fn text(&mut self, text: &str, indent: usize, bullet: &str) {
        let margin = " ".repeat(bullet.len());
        for (index, line) in split_lines(text).enumerate() {
            self.line(indent, Color::Green, if index == 0 { bullet } else { &margin }, line).end_line();
        }
    }

    fn item(&mut self, item: &Value, indent: usize) {
        if item.is_collection() {
            self.line(indent, if self.failed { Color::Red } else { Color::Green }, "", "|_").end_line();
            self.value(item, indent + 2, "");
        } else {
            self.value(item, indent, "- ");
        }
    }

    fn mapping(&mut self, map: &Map, indent: usize) {
        let color = if self.failed { Color::Red } else { Color::Cyan };
        if indent > 0 {
            self.line(indent, color, "", "----------").end_line();
        }
        let mut entries = map.sorted();
        if !map.keys().all(|key| matches!(key, Value::Int(_) | Value::Float(_) | Value::Bool(_))) {
            entries.sort_by_cached_key(|(key, _)| key.to_string());
        }
        for (key, value) in entries {
            self.line(indent, color, "", &key.to_string()).plain(":").end_line();
            self.value(value, indent + 4, "");
        }
    }

    fn line(&mut self, indent: usize, color: Color, bullet: &str, text: &str) -> &mut Page {
        self.page.indent(indent).start(color).plain(bullet).plain(text).reset()
    }
}
