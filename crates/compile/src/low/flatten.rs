//! Turning each declaration into a chunk, or into one for each of its `names`.

use foldhash::HashSet;
use indexmap::IndexMap;
use natron_model::Chunk;
use natron_value::{Map, Size, Value};

use super::LowEntry;
use crate::high::{Declaration, High, State};
use crate::report::Problems;

pub fn flatten(high: &High, report: &mut Problems) -> Vec<LowEntry> {
    let mut steps = Vec::with_capacity(high.states.len());
    for (state, declaration) in high.declarations() {
        let mut shared = base_chunk(state, declaration);
        let mut names = Vec::new();
        for item in declaration.items.iter().filter_map(Value::as_map) {
            set_arguments(&mut shared, item);
            let entries = item.get("names").and_then(Value::as_list).unwrap_or_default();
            names.extend(entries.iter().enumerate().map(|(at, entry)| (entry, item.item_origin("names", at))));
        }
        if names.is_empty() {
            steps.push(LowEntry { chunk: shared, file: state.file, name_position: 0, written_order: None });
            continue;
        }
        let copies = (Size::of_map(&shared.args) + Size::of_text(&state.id)).times(names.len() - 1);
        if !report.admit(copies, &format!("the 'names' of the state '{}'", state.id), state.origin.as_ref()) {
            return Vec::new();
        }
        // A result's key must be unique, so a name that comes again with other arguments replaces the first.
        let mut seen = HashSet::default();
        let mut by_name = IndexMap::new();
        for (at, (entry, origin)) in names.into_iter().filter(|(entry, _)| seen.insert(entry.repr())).enumerate() {
            let Some(mut chunk) = named(&shared, entry) else {
                let message = format!("in 'names' of the state '{}', a name's own arguments must be a list", state.id);
                report.error(origin, message);
                continue;
            };
            chunk.argument_origins.retain(|(key, _)| key != "name");
            chunk.argument_origins.extend(origin.map(|origin| ("name".to_owned(), origin.clone())));
            by_name.insert(
                chunk.name.to_string(),
                LowEntry { chunk, file: state.file, name_position: at + 1, written_order: None },
            );
        }
        steps.extend(by_name.into_values());
    }
    for LowEntry { chunk, .. } in &mut steps {
        let placed = chunk.args.keys().filter_map(|key| Some((key.to_string(), chunk.args.origin(key)?.clone())));
        chunk.argument_origins.extend(placed);
    }
    steps
}

fn base_chunk(state: &State, declaration: &Declaration) -> Chunk {
    Chunk {
        id: state.id.clone(),
        sls: state.sls.clone(),
        environment: state.environment.clone(),
        module: declaration.module.clone(),
        function: declaration.functions().next().unwrap_or_default().to_owned(),
        name: Value::from(&state.id),
        origin: state.origin.clone(),
        args: Map::with_capacity(declaration.items.len()),
        ..Chunk::default()
    }
}

fn set_arguments(chunk: &mut Chunk, item: &Map) {
    for (key, value) in item {
        match key.as_str() {
            Some("names" | "state" | "fun") => {}
            Some("name") => {
                // Salt falls back on the ID for a name that is not text.
                chunk.name = value.as_str().unwrap_or(&chunk.id).into();
                chunk.argument_origins =
                    item.origin(key).map(|origin| ("name".to_owned(), origin.clone())).into_iter().collect();
            }
            _ => drop(chunk.args.insert_from(item, key, value.clone())),
        }
    }
}

/// The chunk for one entry of `names`: a name, or a name with a list of arguments of its own.
fn named(shared: &Chunk, entry: &Value) -> Option<Chunk> {
    let mut chunk = shared.clone();
    let Value::Map(entry) = entry else {
        chunk.name = entry.clone();
        return Some(chunk);
    };
    let (name, own) = entry.first()?;
    chunk.name = name.clone();
    for item in own.as_list()? {
        set_arguments(&mut chunk, item.as_map()?);
    }
    Some(chunk)
}
