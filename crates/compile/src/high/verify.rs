//! Checking the shape of declarations.

use natron_model::{Diagnostic, RequisiteKind};
use natron_value::{Map, Origin, Value, yaml};

use super::{Declaration, High, argument};
use crate::report::{Problems, problem};

/// Whether `extend` appends to this argument rather than replace it.
pub(super) fn is_requisite(key: &str) -> bool {
    RequisiteKind::from_keyword(key).is_some() || key == "onfail_stop"
}

/// An item of a requisite list as a module, if it names one, and an ID, name or glob. An empty name gives `None`.
pub fn parse_reference(item: &Value) -> Result<Option<(Option<&str>, &str)>, String> {
    let only = item.as_map().filter(|map| map.len() == 1).and_then(Map::first);
    match (item, only) {
        (Value::Str(name), _) => Ok(Some((None, name))),
        (_, Some((Value::Str(module), name))) => match (module.split_once('.'), name) {
            (Some((module, _)), _) => {
                Err(format!("a requisite names a module without its function: '{module}: {name}'"))
            }
            (None, Value::Null) => Ok(None),
            (None, Value::Str(name)) => Ok(Some(((module != "id").then_some(module), name))),
            (None, _) => Err(format!("the name in '{module}: {name}' must be text, not {}", name.kind())),
        },
        _ => Err(format!("a requisite must be 'module: name' or an ID, not {}", item.repr())),
    }
}

impl High {
    pub fn verify(&self, report: &mut Problems) {
        for (state, declaration) in self.declarations() {
            if let Err(error) = verify_function(&state.id, declaration) {
                report.add(error);
            }
            declaration.items.iter().for_each(|item| verify_argument(&state.id, item, report));
        }
    }
}

fn verify_function(id: &str, declaration: &Declaration) -> Result<(), Diagnostic> {
    let module = &declaration.module;
    let origin = declaration.origin.as_ref();
    for word in declaration.functions().chain([module.as_str()]) {
        refuse_false_space(word, origin)?;
    }
    if let Some(spaced) = declaration.functions().find(|function| function.trim().contains(' ')) {
        let message = format!("'{spaced}' in the state '{id}' is neither a function nor an argument");
        return Err(
            problem(origin, message).with_hint("an argument needs a colon and a space after its name".to_owned())
        );
    }
    match declaration.functions().count() {
        1 => Ok(()),
        0 => Err(problem(origin, format!("the state '{id}' names no function of the module '{module}'"))
            .with_hint(format!("write '{module}.FUNCTION'; if '{module}' is an argument, it needs a dash before it"))),
        _ => {
            let functions = declaration.functions().collect::<Vec<_>>().join(", ");
            Err(problem(origin, format!("the state '{id}' names more than one function of '{module}': {functions}"))
                .with_hint("an argument needs a colon and a space after its name".to_owned()))
        }
    }
}

/// No function or argument has such a character in its name, and an error about the name would not show it.
fn refuse_false_space(word: &str, origin: Option<&Origin>) -> Result<(), Diagnostic> {
    match word.chars().find_map(yaml::false_space_name) {
        Some(space) => Err(problem(origin, format!("'{word}' holds {space}, which does not count as a space"))),
        None => Ok(()),
    }
}

fn verify_argument(id: &str, item: &Value, report: &mut Problems) {
    let (Some(map), Some((key, value))) = (item.as_map(), argument(item)) else { return };
    if let Err(error) = refuse_false_space(key, map.origin(key)) {
        return report.add(error);
    }
    if key != "names" && !is_requisite(key) {
        return;
    }
    let Value::List(entries) = value else {
        return report
            .error(map.origin(key), format!("'{key}' in the state '{id}' must be a list, not {}", value.kind()));
    };
    if key == "names" {
        return;
    }
    if let Some(extra) = map.keys().nth(1) {
        report.error(map.origin(extra), format!("'{extra}' in the state '{id}' shares a list item with '{key}'"));
    }
    for (at, entry) in entries.iter().enumerate() {
        if let Err(reason) = parse_reference(entry) {
            report.error(map.item_origin(key, at), format!("in '{key}' of the state '{id}', {reason}"));
        }
    }
}
