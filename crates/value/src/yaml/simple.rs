//! A shortcut for the YAML that most files keep to, several times quicker than libyaml.
//!
//! It reads block mappings and lists, comments, and scalars and flow collections that stay on one line. At anything
//! else, every mistake included, it gives up with `None` and libyaml reads the text. So it has no errors of its own.

use super::load::Locate;
use super::scalar::resolve_plain;
use crate::{MAX_DEPTH, Map, Origin, Value};

/// libyaml looks no further than 1,024 bytes for the colon after a key.
const LONGEST_KEY: usize = 1000;

pub fn read(text: &str, locate: Locate, keeps_order: bool) -> Option<Value> {
    if !has_only_ordinary_characters(text) {
        return None;
    }
    let at = if text.starts_with("---\n") { "---".len() } else { 0 };
    let mut reader = Reader { text, at, line: 1, line_start: 0, depth: 0, locate, keeps_order };
    reader.skip_to_token();
    let root = reader.block()?.value;
    reader.column().is_none().then_some(root)
}

/// No tabs, no byte-order mark, no false spaces, no line breaks but `\n`, and nothing that YAML forbids.
fn has_only_ordinary_characters(text: &str) -> bool {
    // Without an early end, the compiler checks many bytes at once.
    let is_ascii = text.bytes().fold(true, |all, byte| all & ((byte == b'\n') | (byte.wrapping_sub(b' ') < 95)));
    let is_ordinary = |c| match c {
        '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => false,
        _ => matches!(c, '\n' | ' '..='~' | '\u{a0}'..) && super::false_space_name(c).is_none(),
    };
    is_ascii || text.chars().all(is_ordinary)
}

#[derive(Default)]
struct Node {
    value: Value,
    /// Where each item was written, if this is a list and origins are wanted.
    items: Vec<Origin>,
}

impl Node {
    fn of(value: impl Into<Value>) -> Node {
        Node { value: value.into(), items: Vec::new() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Block,
    /// Inside brackets or braces.
    Flow,
}

/// Each method for a block starts at a token, and leaves the reader at the first token of a later line.
struct Reader<'a> {
    text: &'a str,
    at: usize,
    line: u32,
    line_start: usize,
    depth: usize,
    locate: Locate<'a>,
    keeps_order: bool,
}

impl Reader<'_> {
    /// The end of the text reads as the end of a line.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    /// `None` at the end of the text, which so counts as less indented than anything.
    fn column(&self) -> Option<usize> {
        (self.at < self.text.len()).then(|| self.at - self.line_start)
    }

    fn is_at(&self, indicator: u8) -> bool {
        self.byte(self.at) == indicator && matches!(self.byte(self.at + 1), b' ' | b'\n')
    }

    fn skip_spaces(&mut self) {
        while self.byte(self.at) == b' ' {
            self.at += 1;
        }
    }

    /// Takes `byte` if it comes next on the line.
    fn take(&mut self, byte: u8) -> bool {
        self.skip_spaces();
        let is_next = self.byte(self.at) == byte;
        self.at += usize::from(is_next);
        is_next
    }

    /// Passes spaces, comments and line ends. Returns whether the line has ended.
    fn skip_to_token(&mut self) -> bool {
        let line = self.line;
        loop {
            self.skip_spaces();
            match self.text.as_bytes().get(self.at) {
                None => return true,
                Some(b'\n') => (self.at, self.line_start, self.line) = (self.at + 1, self.at + 1, self.line + 1),
                Some(b'#') if self.at == self.line_start || self.byte(self.at - 1) == b' ' => {
                    self.at = self.text[self.at..].find('\n').map_or(self.text.len(), |length| self.at + length);
                }
                Some(_) => return self.line > line,
            }
        }
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<Node>) -> Option<Node> {
        self.depth += 1;
        let node = if self.depth < MAX_DEPTH { read(self) } else { None };
        self.depth -= 1;
        node
    }

    fn block(&mut self) -> Option<Node> {
        let start = self.at;
        let column = self.column()?;
        if self.is_at(b'-') {
            return self.nested(|reader| reader.list(column));
        }
        let first = self.inline(Context::Block)?;
        if self.take_colon(start) {
            return self.nested(|reader| reader.mapping(column, first.value));
        }
        self.skip_to_token().then_some(first)
    }

    /// Takes the colon that makes a key of what began at `start`.
    fn take_colon(&mut self, start: usize) -> bool {
        self.skip_spaces();
        self.at - start < LONGEST_KEY && self.is_at(b':') && self.take(b':')
    }

    fn key(&mut self, context: Context) -> Option<Value> {
        let start = self.at;
        self.inline(context).filter(|_| self.take_colon(start)).map(|key| key.value)
    }

    fn list(&mut self, column: usize) -> Option<Node> {
        let mut values = Vec::new();
        let mut items = Vec::new();
        while self.column() == Some(column) && self.is_at(b'-') {
            let dash_line = self.line;
            self.at += 1;
            self.skip_to_token();
            let (line, item) =
                if self.column() > Some(column) { (self.line, self.block()?) } else { (dash_line, Node::default()) };
            items.extend(self.locate.map(|locate| locate(line)));
            values.push(item.value);
        }
        (self.column() <= Some(column)).then_some(Node { value: Value::List(values), items })
    }

    /// Starts after the colon of its first key.
    fn mapping(&mut self, column: usize, mut key: Value) -> Option<Node> {
        let mut map = self.new_map();
        loop {
            let line = self.line;
            let value = self.value_of_key(column)?;
            self.insert(&mut map, key, line, value)?;
            if self.column() != Some(column) {
                return (self.column() < Some(column)).then(|| Node::of(map));
            }
            key = self.key(Context::Block)?;
        }
    }

    fn value_of_key(&mut self, key_column: usize) -> Option<Node> {
        if !self.skip_to_token() {
            self.inline(Context::Block).filter(|_| self.skip_to_token())
        } else if self.column() > Some(key_column) {
            self.block()
        } else if self.column() == Some(key_column) && self.is_at(b'-') {
            self.nested(|reader| reader.list(key_column))
        } else {
            Some(Node::default())
        }
    }

    fn new_map(&self) -> Map {
        let mut map = Map::new();
        map.set_keeps_order(self.keeps_order);
        map
    }

    fn insert(&self, map: &mut Map, key: Value, line: u32, Node { value, items }: Node) -> Option<()> {
        let is_scalar = !key.is_collection();
        let replaced = match self.locate {
            Some(locate) => map.insert_at(key, value, locate(line), items),
            None => map.insert(key, value),
        };
        (is_scalar && replaced.is_none()).then_some(())
    }

    /// A node that ends on the line that it starts on.
    fn inline(&mut self, context: Context) -> Option<Node> {
        match (self.byte(self.at), self.byte(self.at + 1)) {
            (b'[', _) => self.nested(Self::flow_list),
            (b'{', _) => self.nested(Self::flow_mapping),
            (quote @ (b'\'' | b'"'), _) => self.quoted(quote).map(Node::of),
            (b'-', b'-') | (b'.', b'.') if self.at == self.line_start => None,
            (b'-', b'-' | b'.' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z') => self.plain(context).map(Node::of),
            (b'-' | b'?' | b':' | b',' | b']' | b'}' | b'#' | b'&' | b'*' | b'!', _) => None,
            (b'|' | b'>' | b'<' | b'%' | b'@' | b'`' | b' ' | b'\n', _) => None,
            _ => self.plain(context).map(Node::of),
        }
    }

    fn plain(&mut self, context: Context) -> Option<Value> {
        let start = self.at;
        loop {
            match self.byte(self.at) {
                b'\n' => break,
                b'#' if self.byte(self.at - 1) == b' ' => break,
                b':' if self.is_at(b':') => break,
                b',' | b'[' | b']' | b'{' | b'}' if context == Context::Flow => break,
                b':' | b'?' if context == Context::Flow => return None,
                _ => self.at += 1,
            }
        }
        Some(resolve_plain(self.text[start..self.at].trim_ascii_end()))
    }

    /// Text without escapes. A doubled `'` reads as two scalars in a row, at which every caller gives up.
    fn quoted(&mut self, quote: u8) -> Option<Value> {
        let inside = &self.text[self.at + 1..];
        let length =
            inside.bytes().position(|byte| byte == quote || byte == b'\n' || (byte, quote) == (b'\\', b'"'))?;
        self.at += length + 2;
        (inside.as_bytes()[length] == quote).then(|| inside[..length].into())
    }

    /// Calls `member` at each member of the flow collection that opens here.
    fn flow(&mut self, close: u8, mut member: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.at += 1;
        while !self.take(close) {
            member(self)?;
            if !self.take(b',') {
                return self.take(close).then_some(());
            }
        }
        Some(())
    }

    fn flow_list(&mut self) -> Option<Node> {
        let mut values = Vec::new();
        self.flow(b']', |reader| reader.inline(Context::Flow).map(|item| values.push(item.value)))?;
        let items = self.locate.map_or_else(Vec::new, |locate| vec![locate(self.line); values.len()]);
        Some(Node { value: Value::List(values), items })
    }

    fn flow_mapping(&mut self) -> Option<Node> {
        let mut map = self.new_map();
        self.flow(b'}', |reader| {
            let key = reader.key(Context::Flow)?;
            reader.skip_spaces();
            let value = reader.inline(Context::Flow)?;
            reader.insert(&mut map, key, reader.line, value)
        })?;
        Some(Node::of(map))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::super::load::read_any;
    use super::*;
    use crate::arbitrary;

    /// All that there is to know about loaded data.
    fn spelt_out(value: &Value) -> String {
        match value {
            Value::List(items) => format!("[{}]", items.iter().map(spelt_out).collect::<Vec<_>>().join(", ")),
            Value::Map(map) => map.iter().fold(format!("ordered: {}", map.keeps_order()), |out, (key, value)| {
                let lines: Vec<_> = (0..=value.one_or_many().len()).map(|item| map.item_origin(key, item)).collect();
                format!("{out} ({key:?} {lines:?} {})", spelt_out(value))
            }),
            scalar => scalar.repr(),
        }
    }

    /// One of the choices, with a scalar for each `K` and any one-line value for each `V`.
    fn pick(rng: &mut Rng, choices: &str) -> String {
        const SCALARS: &str = "a¦b c¦d¦e.f¦-1¦0644¦yes¦~¦'g: h'¦\"i # j\"¦''¦é¦/k#l¦m:n¦--o¦<<¦...¦p, q";
        const FLOWS: &str = "[]¦{}¦[K, V]¦[ K,K, ]¦{K: V}¦{ K: K, K: V, }";
        let chosen = rng.choice(choices.split('¦').collect::<Vec<_>>()).unwrap();
        let fill = |c| match c {
            'V' if rng.u8(..3) == 0 => pick(rng, FLOWS),
            'K' | 'V' => pick(rng, SCALARS),
            _ => c.to_string(),
        };
        chosen.chars().map(fill).collect()
    }

    /// Lines that often fit together, with a stray piece of syntax here and there.
    fn document(rng: &mut Rng) -> String {
        const LINES: &str = "K:¦K:¦K: V¦K: V¦K : V # c¦- V¦- K: V¦- K:¦-¦-   K: V¦- - V¦V¦¦# c¦---";
        let mut text = String::new();
        for line in 0..rng.usize(1..7) {
            let indent = [0, 0, 0, 2, 2, 2, 4, 1][if line == 0 { 0 } else { rng.usize(..8) }];
            text += &format!("{}{}\n", " ".repeat(indent), pick(rng, LINES));
        }
        text.truncate(text.len() - rng.usize(..2));
        if rng.bool() {
            text.insert_str(text.floor_char_boundary(rng.usize(..=text.len())), &arbitrary::text(rng, 2));
        }
        text
    }

    #[test]
    fn reads_what_libyaml_reads_or_gives_up() {
        const ROUNDS: usize = 20_000;
        let locate: Locate = Some(&|line| Origin { file: "f".into(), line });
        let mut rng = Rng::with_seed(11);
        let mut taken = 0;
        for _ in 0..ROUNDS {
            let text = document(&mut rng);
            let keeps_order = rng.bool();
            if let Some(quick) = read(&text, locate, keeps_order) {
                let full = read_any(&text, locate, keeps_order).map(|full| spelt_out(&full)).ok();
                assert_eq!(Some(spelt_out(&quick)), full, "{text:?}");
                taken += 1;
            }
        }
        assert!(taken > ROUNDS / 10, "only {taken} documents were compared");
    }

    #[test]
    fn takes_an_ordinary_sls() {
        let text = "# web\nconf:\n  file.managed:\n  - name: /é\n  - context: {\"a\": [1, 'b']}\n\n  - use:\n    - x\n";
        let expected = "{'conf': {'file.managed': [{'name': '/é'}, {'context': {'a': [1, 'b']}}, {'use': ['x']}]}}";
        assert_eq!(read(text, None, true).unwrap().repr(), expected);
    }
}
