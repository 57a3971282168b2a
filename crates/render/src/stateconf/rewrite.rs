//! What `stateconf` does to the states of a file.

use std::collections::HashSet;

use natron_model::Diagnostic;
use natron_value::{Map, Origin, Value, map};

use crate::jinja::RenderRequest;

const FUNCTION: &str = "stateconf.set";
const NOT_STATES: [&str; 3] = ["include", "exclude", "extend"];
/// These and `use` may name a local ID, also with `_in`.
const ORDERING: [&str; 5] = ["require", "watch", "listen", "onchanges", "onfail"];

/// The file that is being rendered.
pub struct Sls<'a> {
    pub name: &'a str,
    environment: &'a str,
    top: Origin,
}

impl<'a> Sls<'a> {
    pub fn of(job: &RenderRequest<'a>) -> Sls<'a> {
        let name = job.variables.get_str("sls").unwrap_or_default();
        Sls { name, environment: job.environment, top: Origin { file: job.file.clone(), line: 1 } }
    }

    /// The variable `sls_dir`.
    pub fn folder(&self) -> String {
        match self.name.rsplit_once('.') {
            Some((package, _)) => package.replace('.', "/"),
            None if self.name.is_empty() => ".".to_owned(),
            None => self.name.to_owned(),
        }
    }

    fn problem(&self, place: Option<&Origin>, message: String) -> Diagnostic {
        Diagnostic::new(message).at(place.unwrap_or(&self.top).clone())
    }

    /// Each leading dot takes one part off `base`.
    fn resolve(&self, relative: &str, base: &str) -> Result<String, Diagnostic> {
        let rest = relative.trim_start_matches('.');
        let mut parts: Vec<&str> = base.split('.').collect();
        let Some(kept) = parts.len().checked_sub(relative.len() - rest.len()) else {
            return Err(self.problem(None, format!("'{relative}' leads above the top of the tree")));
        };
        parts.truncate(kept);
        parts.push(rest);
        Ok(parts.join("."))
    }

    /// `.conf` in `web.nginx` is `web.nginx::conf`, and `.php::conf` is `web.php::conf`.
    fn full_id(&self, local: &str) -> Result<String, Diagnostic> {
        if local.contains("::") {
            return self.resolve(local, self.name);
        }
        let dotted = self.resolve(local, &format!("{}.", self.name))?;
        Ok(dotted.rsplit_once('.').map_or_else(|| dotted.clone(), |(sls, id)| format!("{sls}::{id}")))
    }

    pub fn resolve_includes(&self, states: &mut Map) -> Result<(), Diagnostic> {
        for item in items_mut(states.get_mut("include")) {
            let (environment, name) = match item.as_map().and_then(Map::first) {
                Some((environment, name)) => (environment.clone(), name),
                None => (self.environment.into(), &*item),
            };
            if let Some(relative) = local(name) {
                *item = map! { environment => self.resolve(relative, self.name)? }.into();
            }
        }
        for item in items_mut(states.get_mut("exclude")) {
            if let Some(relative) = item.get("sls").and_then(local) {
                *item = map! { "sls" => self.resolve(relative, self.name)? }.into();
            }
        }
        Ok(())
    }

    /// Has each state require the one before it. One whose own requisites say otherwise is an error.
    pub fn chain(&self, states: &mut Map) -> Result<(), Diagnostic> {
        let written = states.clone();
        let mut later: HashSet<Map> = declarations(&written).map(|(id, function, _)| reference(function, id)).collect();
        let mut earlier: HashSet<Map> = HashSet::new();
        let mut previous: Option<Map> = None;
        for (id, function, items) in declarations(&written) {
            let refuse = |reason: &str| Err(self.problem(written.origin(id), format!("with -o, '{id}' {reason}")));
            let this = reference(function, id);
            later.remove(&this);
            for (keyword, value) in arguments_of(items) {
                let keyword = keyword.as_str().unwrap_or_default();
                let names_any = |set: &HashSet<Map>| {
                    value.one_or_many().iter().filter_map(Value::as_map).any(|target| set.contains(target))
                };
                if keyword == "names" {
                    return refuse("cannot have 'names'; write a loop");
                } else if ORDERING.contains(&keyword) && names_any(&later) {
                    return refuse("cannot wait for a state that stands after it");
                } else if keyword.strip_suffix("_in").is_some_and(|kind| ORDERING.contains(&kind))
                    && names_any(&earlier)
                {
                    return refuse("cannot hold up a state that stands before it");
                }
            }
            if let Some(Value::Map(body)) = states.get_mut(id)
                && let Some(items) = body.get_mut(function)
                && let Some(previous) = previous.replace(this.clone())
            {
                require_first(items, previous);
            }
            earlier.insert(this);
        }
        Ok(())
    }

    pub fn add_start(&self, states: &mut Map) -> Result<(), Diagnostic> {
        let Some(first) = declarations(states).next().map(|(id, function, _)| reference(function, id)) else {
            return Ok(());
        };
        self.add_state(states, ".start", "require_in", vec![first.into()])
    }

    /// A state that requires all others, so that another SLS can wait for this one.
    pub fn add_goal(&self, states: &mut Map) -> Result<(), Diagnostic> {
        let all = declarations(states).map(|(id, function, _)| reference(function, id).into()).collect();
        self.add_state(states, ".goal", "require", all)
    }

    fn add_state(&self, states: &mut Map, id: &str, requisite: &str, targets: Vec<Value>) -> Result<(), Diagnostic> {
        if states.contains_key(id) {
            return Err(self.problem(states.origin(id), format!("the renderer 'stateconf' makes '{id}' itself")));
        }
        let body = map! { FUNCTION => vec![map! { requisite => targets }] };
        states.insert_at(id.into(), body.into(), self.top.clone(), Vec::new());
        Ok(())
    }

    /// Gives each local ID its full name, wherever it stands. As in Salt, those states move behind the others.
    pub fn with_own_ids(&self, mut states: Map) -> Result<Map, Diagnostic> {
        if let Some(Value::Map(extensions)) = states.get_mut("extend") {
            *extensions = self.rename(std::mem::take(extensions))?;
        }
        self.rename(states)
    }

    fn rename(&self, mut states: Map) -> Result<Map, Diagnostic> {
        for (id, body) in states.iter_mut().filter(|(id, _)| is_state(id)) {
            let Value::Map(body) = body else { continue };
            for (function, items) in body.iter_mut() {
                self.rename_targets(items)?;
                if let Some(id) = local(id).filter(|_| module_of(function) != "stateconf") {
                    name_by_default(items, &id[1..]);
                }
            }
        }
        let mut renamed = states.clone();
        renamed.retain(|id, _| local(id).is_none());
        for (id, body) in &states {
            let Some(full_id) = local(id).map(|id| self.full_id(id)).transpose()? else { continue };
            let place = states.origin(id).unwrap_or(&self.top);
            if renamed.insert_at(full_id.as_str().into(), body.clone(), place.clone(), Vec::new()).is_some() {
                return Err(self.problem(Some(place), format!("'{id}' stands for '{full_id}', which exists already")));
            }
        }
        Ok(renamed)
    }

    fn rename_targets(&self, items: &mut Value) -> Result<(), Diagnostic> {
        let is_requisite = |keyword: &Value| {
            let keyword = keyword.as_str().unwrap_or_default();
            let kind = keyword.strip_suffix("_in").unwrap_or(keyword);
            kind == "use" || ORDERING.contains(&kind)
        };
        for (_, targets) in pairs_mut(items).filter(|(keyword, _)| is_requisite(keyword)) {
            for (_, target) in pairs_mut(targets) {
                if let Some(id) = local(target) {
                    *target = self.full_id(id)?.into();
                }
            }
        }
        Ok(())
    }
}

/// A name that starts with a dot.
fn local(name: &Value) -> Option<&str> {
    name.as_str().filter(|name| name.starts_with('.'))
}

fn is_state(id: &Value) -> bool {
    id.as_str().is_none_or(|id| !id.starts_with("__") && !NOT_STATES.contains(&id))
}

fn module_of(function: &Value) -> &str {
    function.as_str().unwrap_or_default().split('.').next().unwrap_or_default()
}

/// How a requisite names a state.
fn reference(function: &Value, id: &Value) -> Map {
    map! { module_of(function) => id }
}

/// Each state's ID, its module or function, and the items under that.
fn declarations(states: &Map) -> impl Iterator<Item = (&Value, &Value, &Value)> {
    states.iter().filter(|(id, _)| is_state(id)).flat_map(|(id, body)| {
        let functions = body.as_map().into_iter().flatten().filter(|(function, _)| is_state(function));
        functions.map(move |(function, items)| (id, function, items))
    })
}

/// The `key: value` items of a list.
pub fn arguments_of(items: &Value) -> impl Iterator<Item = (&Value, &Value)> {
    items.as_list().into_iter().flatten().filter_map(|item| item.as_map()?.first())
}

fn items_mut(list: Option<&mut Value>) -> &mut [Value] {
    match list {
        Some(Value::List(items)) => items,
        _ => &mut [],
    }
}

fn pairs_mut(list: &mut Value) -> impl Iterator<Item = (&Value, &mut Value)> {
    items_mut(Some(list)).iter_mut().filter_map(|item| match item {
        Value::Map(pair) => pair.iter_mut().next(),
        _ => None,
    })
}

fn name_by_default(items: &mut Value, name: &str) {
    let has_name = arguments_of(items).any(|(key, _)| key.as_str() == Some("name"));
    if let Value::List(items) = items
        && !has_name
    {
        items.insert(0, map! { "name" => name }.into());
    }
}

fn require_first(items: &mut Value, target: Map) {
    let written = pairs_mut(items).find(|(key, _)| key.as_str() == Some("require"));
    if let Some((_, Value::List(targets))) = written {
        return targets.insert(0, target.into());
    }
    if let Value::List(items) = items {
        items.push(map! { "require" => vec![target] }.into());
    }
}
