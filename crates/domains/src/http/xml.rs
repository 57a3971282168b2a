//! An XML answer as data, in Salt's shape: a list with a mapping for each child of the root. Attributes are left out.

use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};
use roxmltree::{Document, Node};

const DEEPEST: usize = 128;

pub fn load(text: &str) -> CallResult<Value> {
    let document = Document::parse(text)?;
    let describe = |item: Node| content(item, 1).map(|value| as_mapping(item, value));
    let items: CallResult<Vec<Value>> =
        document.root_element().children().filter(Node::is_element).map(describe).collect();
    Ok(items?.into())
}

/// Puts an element's text under its name.
fn as_mapping(element: Node, content: Value) -> Value {
    if content.as_map().is_some() { content } else { map! { element.tag_name().name() => content }.into() }
}

/// An element's children by name, or else its text. A repeated name has a list, whose later items are mappings.
fn content(element: Node, depth: usize) -> CallResult<Value> {
    if depth > DEEPEST {
        return Err(CallError::failed(format!("The XML is nested deeper than the limit of {DEEPEST} levels")));
    }
    let mut children = Map::new();
    for child in element.children().filter(Node::is_element) {
        let name = child.tag_name().name();
        let value = content(child, depth + 1)?;
        match children.get_mut(name) {
            Some(Value::List(items)) => items.push(as_mapping(child, value)),
            Some(first) => *first = vec![std::mem::take(first), as_mapping(child, value)].into(),
            None => drop(children.insert(name, value)),
        }
    }
    Ok(if children.is_empty() { element.text().into() } else { children.into() })
}
