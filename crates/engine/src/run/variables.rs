//! Telling a template's variable, given as a plain argument of its state, from a misspelt argument.

use natron_model::{Chunk, ParameterKind, SaltUrl, nearest};
use natron_value::Value;

use super::keywords;
use crate::api::StateFunction;

/// Gives the text of a file of the tree, by environment and path.
pub type ReadTree<'a> = &'a dyn Fn(&str, &str) -> Option<String>;

/// Whether an argument that the function does not declare is meant for its template.
/// One that looks like a slip for a declared argument counts only if the template uses that word.
pub(super) fn is_for_template(chunk: &Chunk, function: &StateFunction, key: &str, read: ReadTree) -> bool {
    let collects_keywords = function.signature.parameters().iter().any(|it| it.kind == ParameterKind::Keywords);
    let has_template = function.declares("template") && chunk.args.get("template").is_some_and(Value::is_truthy);
    if !collects_keywords || !has_template {
        return false;
    }
    let known = function.signature.keywords().chain(keywords::all());
    let uses_it = |text: String| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == key);
    nearest(key, known.map(|name| -> &str { name })).is_none() || templates(chunk, read).any(uses_it)
}

/// The texts that the state may render, as far as they are in the SLS or the tree.
fn templates<'a>(chunk: &'a Chunk, read: ReadTree<'a>) -> impl Iterator<Item = String> + 'a {
    let sources = chunk.args.get("source").unwrap_or(&chunk.name).one_or_many();
    let urls = sources.iter().filter_map(Value::as_str).filter_map(SaltUrl::parse);
    let in_tree = urls.filter_map(move |url| read(url.environment.as_ref().unwrap_or(&chunk.environment), &url.path));
    chunk.args.get("contents").map(Value::to_string).into_iter().chain(in_tree)
}
