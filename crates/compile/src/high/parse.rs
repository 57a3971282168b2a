//! Reading rendered data into states, whichever form of declaration it uses.

use indexmap::map::Entry;
use natron_model::Diagnostic;
use natron_value::{Map, Origin, Value};

use super::{Declaration, FileIndex, High, State};
use crate::report::{Problems, problem};

/// Where a mapping of states came from.
pub struct Source<'a> {
    pub sls: Option<&'a str>,
    pub environment: &'a str,
    pub file: Option<FileIndex>,
}

impl High {
    /// High data from a caller, in the form that [`High::to_map`] gives.
    pub fn given(data: &Map, environment: &str, report: &mut Problems) -> High {
        let mut high = High::default();
        let source = Source { sls: None, environment, file: None };
        for (key, value) in data {
            match key.as_str() {
                Some("__extend__") => {
                    value.one_or_many().iter().for_each(|each| high.add_extensions(each, None, &source, report));
                }
                Some("__exclude__") => high.add_exclusions(value, None, report),
                _ => high.add_state(key, value, data.origin(key), &source, report),
            }
        }
        high
    }

    pub(super) fn add_file(&mut self, data: &Map, source: &Source, report: &mut Problems) {
        const OWN_KEYS: [&str; 2] = ["__require__", "__chain__"];
        for (key, value) in data {
            let origin = data.origin(key);
            match key.as_str() {
                Some("extend") => self.add_extensions(value, origin, source, report),
                Some("exclude") => self.add_exclusions(value, origin, report),
                Some(key) if key == "include" || OWN_KEYS.contains(&key) => {}
                // Salt skips such IDs, so people keep YAML anchors under them.
                Some(key) if key.starts_with("__") && value.as_map().is_some() => {}
                Some(key) if key.starts_with("__") => {
                    report.add(problem(origin, format!("'{key}' is not a known directive")).suggesting(key, OWN_KEYS));
                }
                _ => self.add_state(key, value, origin, source, report),
            }
        }
    }

    fn add_state(&mut self, id: &Value, body: &Value, origin: Option<&Origin>, source: &Source, report: &mut Problems) {
        let Some(state) = parse_state(id, body, origin, source, report) else { return self.note_broken(id, body) };
        match self.states.entry(state.id.clone()) {
            Entry::Vacant(entry) => drop(entry.insert(state)),
            Entry::Occupied(first) => {
                if !report.is_full() {
                    report.add(conflict(first.get(), &state, report));
                }
                self.note_broken(id, body);
            }
        }
    }

    fn note_broken(&mut self, id: &Value, body: &Value) {
        let items = body.as_map().into_iter().flat_map(Map::values).flat_map(Value::one_or_many);
        let names = items.filter_map(|item| item.get("name").or(item.get("names"))).flat_map(Value::one_or_many);
        self.broken.extend(names.chain([id]).map(Value::to_string));
    }

    fn add_extensions(&mut self, value: &Value, origin: Option<&Origin>, source: &Source, report: &mut Problems) {
        let Value::Map(extensions) = value else {
            return report.error(origin, format!("'extend' must be a mapping of IDs, not {}", value.kind()));
        };
        let parsed =
            extensions.iter().filter_map(|(id, body)| parse_state(id, body, extensions.origin(id), source, report));
        self.extensions.get_or_insert_default().extend(parsed);
    }

    fn add_exclusions(&mut self, value: &Value, origin: Option<&Origin>, report: &mut Problems) {
        let Value::List(items) = value else {
            return report.error(origin, format!("'exclude' must be a list, not {}", value.kind()));
        };
        // An item that is passed over would let the state run that it was meant to leave out.
        let is_understood = |item: &&Value| {
            let name = item.get("sls").or(item.get("id")).unwrap_or(item);
            name.as_str().is_some() || name.is_null()
        };
        for item in items.iter().filter(|item| !is_understood(item)) {
            report.error(origin, format!("an item of 'exclude' must be 'sls: NAME' or 'id: ID', not {}", item.repr()));
        }
        self.exclusions.get_or_insert_default().extend(items.iter().cloned());
    }
}

fn conflict(first: &State, second: &State, report: &Problems) -> Diagnostic {
    let sls = |state: &State| format!("'{}:{}'", state.environment, state.sls.as_deref().unwrap_or_default());
    let message =
        format!("the ID '{}' is declared in both the SLS {} and the SLS {}", first.id, sls(first), sls(second));
    let hint = if first.origin.is_some() && first.origin == second.origin {
        "this line is rendered twice; name its file the same way everywhere, or make the ID differ"
    } else {
        "IDs must be unique in a run; rename one, or change the other with 'extend'"
    };
    let mut error = problem(second.origin.as_ref(), message).with_hint(hint.to_owned());
    error.excerpts.push(report.excerpt(first.origin.as_ref(), "first declared"));
    error
}

fn parse_state(
    id: &Value,
    body: &Value,
    origin: Option<&Origin>,
    source: &Source,
    report: &mut Problems,
) -> Option<State> {
    let declarations = match (id, body) {
        (Value::Str(_), Value::Str(function)) if function.contains('.') => Ok(vec![declare(function, &[], origin)]),
        (Value::Str(id), Value::Map(body)) => parse_declarations(id, body),
        (Value::Str(_), _) => {
            let message = format!("the ID '{id}' must hold a state such as 'pkg.installed', not {}", body.kind());
            Err(problem(origin, message).suggesting(&id.to_string(), ["include", "extend", "exclude"]))
        }
        _ => Err(problem(origin, format!("the ID '{id}' is {}, not text", id.kind())).with_hint("quote it".to_owned())),
    };
    let given = |key| body.get(key).and_then(Value::as_str);
    Some(State {
        declarations: declarations.map_err(|error| report.add(error)).ok()?,
        id: id.to_string(),
        sls: given("__sls__").or(source.sls).map(str::to_owned),
        environment: given("__env__").unwrap_or(source.environment).to_owned(),
        file: source.file,
        origin: origin.cloned(),
        extended_by: Vec::new(),
    })
}

fn parse_declarations(id: &str, body: &Map) -> Result<Vec<Declaration>, Diagnostic> {
    let mut plain = Vec::<Declaration>::new();
    let mut dotted = Vec::new();
    for (key, items) in body {
        let origin = body.origin(key);
        let key = key.to_string();
        if key.starts_with("__") {
            continue;
        }
        let Value::List(items) = items else {
            let hint = match items {
                Value::Null => format!("with no arguments, write '{key}' without the colon, or '{key}: []'"),
                _ => "start each argument on a line of its own with '- '".to_owned(),
            };
            let message = format!("'{key}' in the state '{id}' must hold a list, not {}", items.kind());
            return Err(problem(origin, message).with_hint(hint));
        };
        let declaration = declare(&key, items, origin);
        if plain.iter().chain(&dotted).any(|earlier| earlier.module == declaration.module) {
            let message = format!("the state '{id}' uses the module '{}' twice", declaration.module);
            return Err(problem(origin, message).with_hint("give the second an ID of its own".to_owned()));
        }
        if key.contains('.') { &mut dotted } else { &mut plain }.push(declaration);
    }
    // Salt numbers the `module.function` forms after the others.
    plain.append(&mut dotted);
    Ok(plain)
}

/// `key` is `module` or `module.function`.
fn declare(key: &str, items: &[Value], origin: Option<&Origin>) -> Declaration {
    let mut parts = key.split('.');
    let module = parts.next().unwrap_or_default().to_owned();
    let items = items.iter().cloned().chain(parts.next().map(Value::from)).collect();
    Declaration { module, origin: origin.cloned(), items }
}
