//! The `pprint` outputter: Python's `pprint`, except that a long text stays on one line.

use natron_value::Value;

use super::page::printable;

const WIDTH: usize = 80;
const WIDEST_INDENT: usize = 16;

pub fn format(data: &Value, indent: Option<i32>) -> String {
    let step = indent.and_then(|indent| usize::try_from(indent).ok()).unwrap_or(1).clamp(1, WIDEST_INDENT);
    let mut writer = Writer { text: String::new(), step };
    writer.write(data, 0, 0);
    printable(&writer.text).into_owned()
}

struct Writer {
    text: String,
    step: usize,
}

impl Writer {
    /// `value` starts in `column`, and `following` characters come after it on its last line.
    fn write(&mut self, value: &Value, column: usize, following: usize) {
        let Some((open, items, close)) = items_of(value) else { return self.text.push_str(&value.repr()) };
        if let Some(line) = on_one_line(value, WIDTH.saturating_sub(column + following)) {
            return self.text.push_str(&line);
        }
        self.text.push(open);
        self.text.push_str(&" ".repeat(self.step - 1));
        let column = column + self.step;
        for (position, (label, item)) in items.iter().enumerate() {
            if position > 0 {
                self.text.push_str(",\n");
                self.text.push_str(&" ".repeat(column));
            }
            self.text.push_str(label);
            let following = if position + 1 == items.len() { following + 1 } else { 1 };
            // A minion's long key must not be paid for again on each line below it.
            let indented = (column + label.chars().count()).min(column.max(4 * WIDTH));
            self.write(item, indented, following);
        }
        self.text.push(close);
    }
}

/// Each item with the text of its key.
type Items<'a> = Vec<(String, &'a Value)>;

/// The brackets and items of a collection that has any.
fn items_of(value: &Value) -> Option<(char, Items<'_>, char)> {
    match value {
        Value::List(list) if !list.is_empty() => {
            Some(('[', list.iter().map(|item| (String::new(), item)).collect(), ']'))
        }
        Value::Map(map) if !map.is_empty() => {
            Some(('{', map.sorted().into_iter().map(|(key, item)| (key.repr() + ": ", item)).collect(), '}'))
        }
        _ => None,
    }
}

/// `None` if it takes more than `room` characters.
fn on_one_line(value: &Value, room: usize) -> Option<String> {
    let count = value.as_list().map(<[Value]>::len).or(value.as_map().map(|map| map.len())).unwrap_or_default();
    if count > room {
        return None;
    }
    let mut line = String::new();
    match items_of(value) {
        None => line = value.repr(),
        Some((open, items, close)) => {
            line.push(open);
            for (position, (label, item)) in items.iter().enumerate() {
                line.push_str(if position > 0 { ", " } else { "" });
                line.push_str(label);
                let item = on_one_line(item, room.checked_sub(line.chars().count())?)?;
                line.push_str(&item);
            }
            line.push(close);
        }
    }
    (line.chars().count() <= room).then_some(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_laid_out_as_python_does_it() {
        let (x, y) = ("x".repeat(30), "y".repeat(30));
        let text = format!("web1: {{z: [], list: [{x}, {y}, {{b: null, a: 1.5}}], short: {{b: true, a: [1, 2]}}}}");
        let expected = [
            "{'web1': {'list': ['xxxxxxxxxxxxxxxxxxxxxxxxxxxxxx',",
            "                   'yyyyyyyyyyyyyyyyyyyyyyyyyyyyyy',",
            "                   {'a': 1.5, 'b': None}],",
            "          'short': {'a': [1, 2], 'b': True},",
            "          'z': []}}",
        ];
        assert_eq!(format(&natron_value::yaml::load(&text).unwrap(), None), expected.join("\n"));
    }
}
