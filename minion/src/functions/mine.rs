//! `mine.*`: sharing functions' returns with other minions.

use std::sync::Arc;

use natron_bus::mine::{self, GetMine, MineChange, MineEntry};
use natron_model::target::{Target, TargetKind};
use natron_model::{Call, CallError, CallResult, Functions, Keywords, Minion, Registry, Rest, arguments};
use natron_value::{Map, Value, map};

use crate::master::LocalMine;
use crate::session::Session;

arguments! {
    /// Runs the `mine_functions` of the config and the pillar, and puts their returns in the mine.
    struct Update for "mine.update" {
        /// Whether to remove the minion's other entries.
        clear: bool = false,
        /// Functions to run in place of the configured ones: a list of names, or a mapping like `mine_functions`.
        mine_functions: Option<Value>,
    }

    /// Runs one function, and puts its return in the mine.
    struct SendToMine for "mine.send" {
        /// The function, or with `mine_function` the name to keep its return under.
        name: String,
        /// The function's arguments.
        args: Rest<Value>,
        /// Its keyword arguments, and `mine_function`, `allow_tgt` and `allow_tgt_type`.
        kwargs: Keywords,
    }

    /// Removes one of the minion's entries from the mine.
    struct Delete for "mine.delete" {
        /// The function or alias.
        fun: String,
    }

    /// Removes all of the minion's entries from the mine.
    struct Flush for "mine.flush" {}

    /// Lists the configured `mine_functions` that exist.
    #[nature(read_only)]
    struct Valid for "mine.valid" {}
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry
        .add(get)
        .add(update)
        .add(|session, SendToMine { name, args, kwargs }| {
            let given = args.0.into_iter().chain([kwargs.0.into()]).collect();
            let entry = Definition::parse(name, &given).and_then(|definition| definition.run(session))?;
            change(session, MineChange::Put { entries: vec![entry], clear: false })
        })
        .add(|session, Delete { fun }| change(session, MineChange::Delete(fun)))
        .add(|session, Flush {}| change(session, MineChange::Put { entries: Vec::new(), clear: true }))
        .add(valid);
}

/// One item of `mine_functions`.
struct Definition {
    name: String,
    call: Call,
    is_alias: bool,
    readers: Option<Target>,
}

impl Definition {
    /// `given` is a mapping of keyword arguments, or a list of positional arguments and such mappings.
    fn parse(name: String, given: &Value) -> CallResult<Definition> {
        let mut call = Call::new(&name);
        for item in if given.is_collection() { given.one_or_many() } else { &[] } {
            match item {
                Value::Map(keywords) => call.kwargs.update(keywords),
                positional => call.args.push(positional.clone()),
            }
        }
        let mut take = |key| call.kwargs.remove(key).filter(Value::is_truthy);
        let function = take("mine_function");
        let readers = take("allow_tgt");
        let kind = take("allow_tgt_type");
        let kind = kind.map_or(Ok(TargetKind::Glob), |kind| TargetKind::from_name(&kind.to_string()))?;
        let words = |readers: Value| readers.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>();
        let is_alias = function.is_some();
        let readers = readers.map(|readers| mine::target(kind, &words(readers)));
        call.function = function.map_or(call.function, |function| function.to_string());
        Ok(Definition { name, call, is_alias, readers })
    }

    fn run(self, session: &Session) -> CallResult<MineEntry> {
        let Definition { name, call, readers, .. } = self;
        if ["mine.update", "mine.send"].contains(&call.function.as_str()) {
            return Err(CallError::Failed(format!("{} cannot itself be a mine function", call.function)));
        }
        if let Some(readers) = &readers {
            readers.parse(session.opts().get("nodegroups").and_then(Value::as_map).unwrap_or(&Map::new()))?;
        }
        let value = session.call(&natron_domains::cmd::as_typed(&call))?.value;
        // Redacting would hand wrong data to other minions' templates without a word.
        let Some(value) = session.job.secrets.lock().redactor().check(value) else {
            return Err(CallError::failed("its return holds a secret (see `secret_keys`), which is never stored"));
        };
        Ok(MineEntry { name, value, readers })
    }
}

fn configured(session: &Session) -> CallResult<Value> {
    Ok(session.call(&Call::new("config.merge").arg("mine_functions").arg(Map::new()))?.value)
}

fn as_mapping(functions: Value) -> CallResult<Map> {
    match functions {
        Value::Map(functions) => Ok(functions),
        Value::List(names) if names.iter().all(|name| name.as_str().is_some()) => {
            Ok(names.into_iter().map(|name| (name, Map::new())).collect())
        }
        empty if !empty.is_truthy() => Ok(Map::new()),
        _ => Err(CallError::failed("mine_functions must be a mapping of functions to their arguments")),
    }
}

/// Stores what it can, and fails if any function did.
fn update(session: &Arc<Session>, Update { clear, mine_functions }: Update) -> CallResult<Value> {
    let functions = as_mapping(mine_functions.filter(Value::is_truthy).map_or_else(|| configured(session), Ok)?)?;
    if functions.is_empty() {
        return Ok(Value::Null);
    }
    let mut entries = Vec::new();
    let mut failures = Vec::new();
    for (name, given) in &functions {
        match Definition::parse(name.to_string(), given).and_then(|definition| definition.run(session)) {
            Ok(entry) => entries.push(entry),
            Err(error) => failures.push(format!("the mine function '{name}' failed: {error}")),
        }
    }
    let stored = change(session, MineChange::Put { entries, clear })?;
    if failures.is_empty() { Ok(stored) } else { Err(CallError::Failed(failures.join("\n"))) }
}

fn valid(session: &Arc<Session>, _: Valid) -> CallResult<Option<Map>> {
    let functions = as_mapping(configured(session)?)?;
    let mut valid = Map::new();
    for (name, given) in &functions {
        let Definition { call, is_alias, .. } = Definition::parse(name.to_string(), given)?;
        if session.has(&call.function) {
            let keywords = call.kwargs.iter().map(|(key, value)| map! { key => value }.into());
            let arguments: Value = call.args.iter().cloned().chain(keywords).collect();
            valid.insert(name, if is_alias { map! { call.function => arguments }.into() } else { given.clone() });
        }
    }
    Ok((!functions.is_empty()).then_some(valid))
}

fn get(session: &Arc<Session>, args: GetMine) -> CallResult<Value> {
    let query = args.into_query()?;
    match session.job.master.line() {
        Some(line) => Ok(line.ask(query)?),
        None => {
            LocalMine::new(&session.job.data_dir).get(&query, session.grains(), &session.opts(), || session.pillar())
        }
    }
}

fn change(session: &Session, change: MineChange) -> CallResult<Value> {
    match session.job.master.line() {
        Some(line) => Ok(line.ask(change)?),
        None => LocalMine::new(&session.job.data_dir).change(change).map(|()| true.into()),
    }
}
