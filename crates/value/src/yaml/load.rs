//! From the parser's events to a value.

use std::collections::HashMap;

use super::libyaml::{Event, Mark, Parser, Shape};
use super::scalar::{resolve_tagged, resolve_typed};
use super::{Error, misplaced_false_space};
use crate::{MAX_DEPTH, Map, Origin, Size, Value};

/// How much anchors and aliases may copy in one document.
const MAX_COPIED: Size = Size { values: 2_000_000, bytes: 64 << 20 };

const STANDARD_TAG: &str = "tag:yaml.org,2002:";

/// Loads one document. An empty one is `Null`. Its mappings [keep their order](Map::keeps_order).
pub fn load(text: &str) -> Result<Value, Error> {
    read(text, None, true)
}

/// Like [`load`], and records origins. `locate` turns a line of `text` into its origin.
pub fn load_located(text: &str, locate: &dyn Fn(u32) -> Origin) -> Result<Value, Error> {
    read(text, Some(locate), true)
}

/// Like [`load`], where Salt makes plain dicts (outside its renderer), which [`dump`](super::dump()) sorts.
pub fn load_unordered(text: &str) -> Result<Value, Error> {
    read(text, None, false)
}

/// Like [`load_located`], for a document with names in it. Under the paths of keys that `holds_names` picks,
/// `1.10`, `007` and `no` stay the text that was written, as keys too.
pub fn load_as_written(text: &str, locate: Locate, holds_names: &dyn Fn(&[Value]) -> bool) -> Result<Value, Error> {
    Loader { holds_names: Some(holds_names), ..Loader::new(text, locate, true) }.document()
}

/// Like [`load_located`], for Salt's yamlex. A key may be repeated, and `!aggregate` and `!reset` say how.
pub fn load_yamlex(text: &str, locate: &dyn Fn(u32) -> Origin) -> Result<Value, Error> {
    Loader { is_yamlex: true, ..Loader::new(text, Some(locate), true) }.document()
}

type HoldsNames<'a> = &'a dyn Fn(&[Value]) -> bool;

pub type Locate<'a> = Option<&'a dyn Fn(u32) -> Origin>;

fn read(text: &str, locate: Locate, keeps_order: bool) -> Result<Value, Error> {
    super::simple::read(text, locate, keeps_order).map_or_else(|| read_any(text, locate, keeps_order), Ok)
}

pub(super) fn read_any(text: &str, locate: Locate, keeps_order: bool) -> Result<Value, Error> {
    Loader::new(text, locate, keeps_order).document()
}

#[derive(Clone)]
struct Node {
    value: Value,
    at: Mark,
    /// Where each item was written, if this is a list and origins are wanted.
    items: Vec<Origin>,
    /// How many collections deep the value goes.
    height: usize,
    is_merge_key: bool,
    yamlex_tag: Option<YamlexTag>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum YamlexTag {
    /// On a value: it adds to an earlier one that has this tag too.
    Aggregate,
    /// On a key: its earlier value is dropped.
    Reset,
}

impl Node {
    fn new(value: Value, at: Mark, height: usize) -> Node {
        Node { value, at, items: Vec::new(), height, is_merge_key: false, yamlex_tag: None }
    }
}

struct Loader<'a> {
    text: &'a str,
    /// The lines of `text`, once one was needed.
    lines: Option<Vec<&'a str>>,
    parser: Parser<'a>,
    locate: Locate<'a>,
    keeps_order: bool,
    is_yamlex: bool,
    holds_names: Option<HoldsNames<'a>>,
    /// The keys above the current node, if `holds_names` needs them.
    path: Vec<Value>,
    anchors: HashMap<String, (Node, Size)>,
    /// The size of everything read so far, with aliases expanded.
    read: Size,
    copied: Size,
}

impl<'a> Loader<'a> {
    fn new(text: &'a str, locate: Locate<'a>, keeps_order: bool) -> Loader<'a> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let parser = Parser::new(text);
        let anchors = HashMap::new();
        Loader {
            text,
            lines: None,
            parser,
            locate,
            keeps_order,
            is_yamlex: false,
            holds_names: None,
            path: Vec::new(),
            anchors,
            read: Size::default(),
            copied: Size::default(),
        }
    }

    fn event(&mut self) -> Result<(Event, Mark), Error> {
        self.parser.next().map_err(|error| Error::from_syntax(error, self.text))
    }

    fn document(mut self) -> Result<Value, Error> {
        // libyaml also breaks lines at U+0085 and the like, so its count can run past the end.
        self.root().map_err(|error| Error { line: error.line.min(self.text.lines().count().max(1) as u32), ..error })
    }

    fn root(&mut self) -> Result<Value, Error> {
        let (Event::DocumentStart, _) = self.event()? else { return Ok(Value::Null) };
        let root = self.node(0)?;
        match self.event()? {
            (Event::DocumentStart, at) => {
                Err(Error::new("expected a single document, but another one starts", at).with_hint("remove this '---'"))
            }
            _ => Ok(root.map(|root| root.value).unwrap_or_default()),
        }
    }

    /// The next node, which lies inside `depth` collections, or `None` where the innermost one ends.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Error> {
        let (anchor, tag, shape, at) = match self.event()? {
            (Event::Node { anchor, tag, shape }, at) => (anchor, tag.filter(|tag| tag != "!"), shape, at),
            (Event::Alias(name), at) => return self.alias(&name, at, depth).map(Some),
            _ => return Ok(None),
        };
        let yamlex_tag = match tag.as_deref().filter(|_| self.is_yamlex) {
            Some("!aggregate") => Some(YamlexTag::Aggregate),
            Some("!reset") => Some(YamlexTag::Reset),
            _ => None,
        };
        let tag = tag.filter(|_| yamlex_tag.is_none());
        let before = self.read;
        self.read.values += 1;
        let mut node = match shape {
            // Under a yamlex tag the text decides the type, even in quotes.
            Shape::Scalar { text, plain } => self.scalar(text, plain || yamlex_tag.is_some(), tag.is_some(), at)?,
            _ if depth >= MAX_DEPTH => return Err(too_deep(at)),
            Shape::List => self.list(at, depth + 1)?,
            Shape::Map => self.mapping(at, depth + 1)?,
        };
        if let Some(tag) = tag {
            node.value = apply_tag(&tag, node.value, at)?;
        }
        node.yamlex_tag = yamlex_tag;
        if let Some(name) = anchor {
            let size = Size { values: self.read.values - before.values, bytes: self.read.bytes - before.bytes };
            self.define_anchor(name, &node, size)?;
        }
        Ok(Some(node))
    }

    fn scalar(&mut self, text: String, plain: bool, tagged: bool, at: Mark) -> Result<Node, Error> {
        if plain && self.locate.is_some() {
            self.refuse_false_space(&text, at)?;
        }
        self.read.bytes += text.len();
        let untyped = plain && !tagged;
        let is_merge_key = untyped && text == "<<";
        let typed = if untyped { resolve_typed(&text) } else { None };
        let is_name = || self.holds_names.is_some_and(|holds_names| holds_names(&self.path));
        let typed = typed.filter(|value| value.is_null() || !is_name());
        Ok(Node { is_merge_key, ..Node::new(typed.unwrap_or(Value::Str(text)), at, 0) })
    }

    /// In a file that people edit, such a line would load as other data than it seems to hold.
    fn refuse_false_space(&mut self, scalar: &str, at: Mark) -> Result<(), Error> {
        if misplaced_false_space(scalar).is_none() {
            return Ok(());
        }
        let lines = self.lines.get_or_insert_with(|| self.text.lines().collect());
        let line = lines.get(at.line as usize - 1).copied().unwrap_or_default();
        match misplaced_false_space(line) {
            Some(space) => Err(Error::new(format!("{space} stands where YAML needs a plain space"), at)
                .with_hint("replace it; if it is meant as text, put quotes around that")),
            None => Ok(()),
        }
    }

    fn list(&mut self, at: Mark, depth: usize) -> Result<Node, Error> {
        let mut values = Vec::new();
        let mut items = Vec::new();
        let mut height = 0;
        while let Some(item) = self.node(depth)? {
            height = height.max(item.height);
            items.extend(self.locate.map(|locate| locate(item.at.line)));
            values.push(item.value);
        }
        Ok(Node { items, ..Node::new(Value::List(values), at, height + 1) })
    }

    fn mapping(&mut self, at: Mark, depth: usize) -> Result<Node, Error> {
        let mut map = Map::new();
        let mut key_lines = Vec::new();
        let mut merges = Vec::new();
        let mut height = 0;
        while let Some(key) = self.node(depth)? {
            self.path.extend(self.holds_names.map(|_| key.value.clone()));
            let value = self.node(depth)?;
            self.path.pop();
            let Some(value) = value else { break };
            height = height.max(value.height);
            if key.is_merge_key {
                merges.push(value);
                continue;
            }
            if self.is_yamlex && !key.value.is_collection() {
                height = height.max(1);
                self.insert_yamlex(&mut map, key, value);
                continue;
            }
            check_key(&key, &map, &key_lines)?;
            key_lines.push(key.at.line);
            match self.locate {
                Some(locate) => map.insert_at(key.value, value.value, locate(key.at.line), value.items),
                None => map.insert(key.value, value.value),
            };
        }
        if !merges.is_empty() {
            map = with_merged(&map, &merges)?;
        }
        map.set_keeps_order(self.keeps_order);
        Ok(Node::new(Value::Map(map), at, height + 1))
    }

    fn insert_yamlex(&self, map: &mut Map, key: Node, value: Node) {
        let is_marked = [key.yamlex_tag, value.yamlex_tag].contains(&Some(YamlexTag::Aggregate));
        let mut new = match value.value {
            Value::Null if is_marked => Value::List(Vec::new()),
            scalar if is_marked && !scalar.is_collection() => Value::List(vec![scalar]),
            other => other,
        };
        let mut items = value.items;
        if map.contains_key(&key.value) && key.yamlex_tag != Some(YamlexTag::Reset) {
            new = map.aggregated(&key.value, new, is_marked);
            // The items no longer stand where they were written.
            items.clear();
        }
        map.set_aggregate(&key.value, is_marked);
        match self.locate {
            Some(locate) => map.insert_at(key.value, new, locate(key.at.line), items),
            None => map.insert(key.value, new),
        };
    }

    fn define_anchor(&mut self, name: String, node: &Node, size: Size) -> Result<(), Error> {
        if let Some((first, _)) = self.anchors.get(&name) {
            let error = Error::new(format!("found duplicate anchor '&{name}'"), node.at);
            return Err(error.with_related("first defined here", first.at.line));
        }
        self.count_copy(size, node.at)?;
        self.anchors.insert(name, (node.clone(), size));
        Ok(())
    }

    fn alias(&mut self, name: &str, at: Mark, depth: usize) -> Result<Node, Error> {
        let Some((node, size)) = self.anchors.get(name).cloned() else {
            return Err(Error::new(format!("found undefined alias '*{name}'"), at)
                .with_hint("an alias must follow the whole of its anchor; quote a value that starts with '*'"));
        };
        if depth + node.height > MAX_DEPTH {
            return Err(too_deep(at));
        }
        self.count_copy(size, at)?;
        self.read.values += size.values;
        self.read.bytes += size.bytes;
        Ok(Node { at, ..node })
    }

    fn count_copy(&mut self, size: Size, at: Mark) -> Result<(), Error> {
        self.copied.values += size.values;
        self.copied.bytes += size.bytes;
        if self.copied.values > MAX_COPIED.values || self.copied.bytes > MAX_COPIED.bytes {
            let values = MAX_COPIED.values;
            let mebibytes = MAX_COPIED.bytes >> 20;
            return Err(Error::new(format!("aliases expand past the limit of {values} values or {mebibytes} MiB"), at));
        }
        Ok(())
    }
}

fn too_deep(at: Mark) -> Error {
    Error::new(format!("data nests deeper than {MAX_DEPTH} levels"), at)
}

fn conflict(key: &Value, at: Mark) -> Error {
    Error::new(format!("found conflicting ID '{key}'"), at)
}

/// `key_lines` has the line of each key that `map` already holds.
fn check_key(key: &Node, map: &Map, key_lines: &[u32]) -> Result<(), Error> {
    if key.value.is_collection() {
        let hint = match key.value {
            Value::Map(_) => "'{{ ... }}' may be Jinja that was not rendered; quote text that starts with '{'",
            _ => "quote a key that starts with '['",
        };
        return Err(Error::new(format!("{} cannot be a key", key.value.kind()), key.at).with_hint(hint));
    }
    if !map.contains_key(&key.value) {
        return Ok(());
    }
    let first = map.keys().zip(key_lines).find(|(known, _)| **known == key.value);
    Err(conflict(&key.value, key.at)
        .with_related("first set here", first.map_or(key.at.line, |(_, line)| *line))
        .with_hint("a key can appear only once in a mapping; this one is a duplicate"))
}

/// The keys that the values of `<<` bring, followed by the mapping's own.
fn with_merged(own: &Map, merges: &[Node]) -> Result<Map, Error> {
    let mut all = Map::new();
    for merge in merges {
        for source in merge.value.one_or_many().iter().rev() {
            let Value::Map(source) = source else {
                return Err(Error::new(format!("'<<' merges mappings, but found {}", source.kind()), merge.at));
            };
            for (key, value) in source.iter().filter(|(key, _)| !own.contains_key(*key)) {
                if all.insert_from(source, key, value.clone()).is_some() {
                    let hint = "two of the merged mappings have this key; set it beside '<<' to choose its value";
                    return Err(conflict(key, merge.at).with_hint(hint));
                }
            }
        }
    }
    all.update(own);
    own.keys().for_each(|key| all.set_aggregate(key, own.is_aggregate(key)));
    Ok(all)
}

fn apply_tag(tag: &str, value: Value, at: Mark) -> Result<Value, Error> {
    let Some(name) = tag.strip_prefix(STANDARD_TAG) else {
        let error = Error::new(format!("the tag '{tag}' is not supported"), at);
        return Err(error.with_hint("a value that starts with '!' must be quoted"));
    };
    let kind = value.kind();
    let pair = |item: &Value| {
        let (key, value) = item.as_map().filter(|map| map.len() == 1)?.first()?;
        Some(Value::from(vec![key, value]))
    };
    let tagged = match (name, value) {
        (_, Value::Str(text)) => resolve_tagged(name, &text),
        ("seq", list @ Value::List(_)) => Some(list),
        ("map" | "omap", map @ Value::Map(_)) => Some(map),
        ("set", Value::Map(map)) => Some(map.keys().collect()),
        ("pairs", Value::List(items)) => items.iter().map(pair).collect(),
        _ => None,
    };
    tagged.ok_or_else(|| Error::new(format!("the tag '!!{name}' is not supported on this value, which is {kind}"), at))
}
