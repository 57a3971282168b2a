//! State functions that the tree defines. They make no plan: each is told whether the run is a dry one.

use std::cell::RefCell;

use natron_host::Host;
use natron_model::{Call, CallError, CallResult, Chunk, ChunkIndex, Verdict};
use natron_value::{Map, Value, map};

use super::call::{Effects, EntryPoint, Mode};
use super::{Engine, keywords};
use crate::{Library, Outcome, fail};

/// The tree's own state functions, which win over the library's.
pub trait TreeStates: Send + Sync {
    /// Fails with the reason if the tree should have the function, but its file does not load.
    /// `is_built_in` says that the library has the chunk's function, so that only what looks like an override matters.
    fn defines(&self, function: &str, is_built_in: bool) -> CallResult<bool>;

    /// Whatever the function returns.
    fn run(&self, call: TreeCall) -> CallResult<Value>;

    /// Has the tree's files loaded anew when they are next needed, since what they look for may now be there.
    fn reload(&self);
}

pub struct TreeCall<'a> {
    pub function: &'a str,
    /// The chunk as Salt's flat mapping.
    pub low: Map,
    /// The keys of `low` that are meant for the engine.
    pub for_engine: Vec<String>,
    pub test: bool,
    pub umask: Option<u32>,
    /// Has the chunk's `runas`.
    pub host: &'a Host,
    /// Runs a state of the library and gives its result. The flag asks for a preview.
    pub built_in: &'a dyn Fn(&Call, bool) -> CallResult<Value>,
}

impl Engine<'_> {
    /// The tree's function for this entry of a chunk, if it has one.
    pub(super) fn tree_function(&self, chunk: &Chunk, entry: EntryPoint) -> CallResult<Option<String>> {
        let Some(tree) = &self.options.tree_states else { return Ok(None) };
        let is_watcher = entry == EntryPoint::Watcher;
        let name = if is_watcher { format!("{}.mod_watch", chunk.module) } else { chunk.full_function() };
        let is_built_in =
            self.library.state(&chunk.full_function()).is_some() || self.library.behind_mod_watch(chunk).is_some();
        Ok(tree.defines(&name, is_built_in)?.then_some(name))
    }

    /// Whether a `watch` does more for this chunk than a `require`.
    pub(super) fn reacts(&self, chunk: &Chunk) -> bool {
        let is_watching = || chunk.requisites.iter().any(|item| item.kind.keyword().starts_with("watch"));
        (self.library.has_watcher(&chunk.module) && self.library.state(&chunk.full_function()).is_some())
            || (is_watching() && matches!(self.tree_function(chunk, EntryPoint::Watcher), Ok(Some(_))))
    }

    /// Calls `function` for a chunk whose slots are filled in.
    pub(super) fn call_tree(
        &self,
        function: &str,
        chunk: &Chunk,
        host: &Host,
        (turn, mode): (ChunkIndex, Mode),
        test: bool,
    ) -> CallResult<(Outcome, Effects)> {
        let Some(tree) = &self.options.tree_states else { return fail("the run has no states of the tree") };
        let mut low = chunk.args.clone();
        low.update(&map! {
            "state" => &chunk.module,
            "fun" => &chunk.function,
            "name" => &chunk.name,
            "__id__" => &chunk.id,
            "__sls__" => chunk.sls.clone(),
            "__env__" => &chunk.environment,
        });
        if function != chunk.full_function() {
            low.update(&map! { "sfun" => &chunk.function, "fun" => "mod_watch" });
        }
        let for_engine = low.keys().map(Value::to_string).filter(|key| keywords::is_global(key)).collect();
        let effects = RefCell::new(Effects::default());
        let built_in = |call: &Call, previews: bool| {
            let inner = inner_chunk(self.library, chunk, call, test || previews)?;
            let attempt = self.call_library(&inner, turn, EntryPoint::Function, mode);
            effects.borrow_mut().add(attempt.effects);
            let Outcome { verdict, comment, changes, warnings, name, is_cosmetic, extra } = attempt.outcome;
            let name = name.or_else(|| call.args.first().or(call.kwargs.get("name")).cloned());
            let mut result = map! { "name" => name, "changes" => changes, "result" => verdict, "comment" => comment };
            if !warnings.is_empty() {
                result.insert("warnings", warnings);
            }
            result.update(&extra);
            if is_cosmetic {
                result.insert("skip_req", true);
            }
            Ok(result.into())
        };
        let umask = keywords::umask(chunk)?;
        let outcome = match tree.run(TreeCall { function, low, for_engine, test, umask, host, built_in: &built_in }) {
            Ok(returned) => outcome(&returned).unwrap_or_else(|reason| Outcome::failed(format!("{function} {reason}"))),
            Err(CallError::Failed(reason)) => Outcome::failed(format!("An exception occurred in this state: {reason}")),
            Err(other) => return Err(other),
        };
        Ok((outcome, effects.take()))
    }

    /// Whether a chunk asks for a reload, or may have installed a library or a program.
    pub(super) fn calls_for_reload(&self, chunk: &Chunk, has_changes: bool) -> bool {
        let asks = |keyword| keywords::flag(chunk, keyword) == Some(true);
        let installs_code = || {
            let nature = self.library.state_nature(&chunk.full_function());
            (nature.installs_code)(chunk.name.as_str().unwrap_or_default())
        };
        asks("force_reload_modules")
            || (has_changes && (installs_code() || asks("reload_modules") || asks("reload_grains")))
    }
}

/// The chunk for a call that the state `outer` makes through `__states__`.
fn inner_chunk(library: &Library, outer: &Chunk, call: &Call, previews: bool) -> CallResult<Chunk> {
    let (module, function) = call.function.split_once('.').unwrap_or_default();
    // An argument that Natron lacks may leave a gap in the positions, so the later ones are not trusted.
    let mut args = call.kwargs.clone();
    let declared = library.state(&call.function).into_iter().flat_map(|function| function.signature.keywords());
    let others = declared.filter(|keyword| *keyword != "name");
    let mut keywords = ["name"].into_iter().chain(others.filter(|_| call.args.len() <= 2));
    for value in &call.args {
        let Some(keyword) = keywords.next() else {
            return Err(CallError::Arguments(format!("{}: give the arguments after 'name' by name", call.function)));
        };
        args.insert(keyword, value);
    }
    let name = args.remove("name").ok_or_else(|| CallError::Arguments(format!("{} needs a name", call.function)))?;
    for inherited in ["runas", "umask"] {
        if let Some(value) = outer.args.get(inherited) {
            args.get_or_insert_with(inherited, || value.clone());
        }
    }
    if previews {
        args.insert("test", true);
    }
    Ok(Chunk {
        module: module.to_owned(),
        function: function.to_owned(),
        name,
        args,
        requisites: Vec::new(),
        ..outer.clone()
    })
}

/// An error continues a sentence that starts with the function's name.
fn outcome(returned: &Value) -> Result<Outcome, String> {
    let Value::Map(result) = returned else { return Err(format!("must return a mapping, not {}", returned.kind())) };
    let field = |key| result.get(key).ok_or_else(|| format!("returned no '{key}'"));
    let verdict = match field("result")? {
        Value::Null => Verdict::Pending,
        Value::Bool(true) => Verdict::Succeeded,
        Value::Bool(false) => Verdict::Failed,
        other => return Err(format!("must return True, False or None as its 'result', not {}", other.kind())),
    };
    let changes = field("changes")?;
    let changes =
        changes.as_map().ok_or_else(|| format!("must return a mapping as its 'changes', not {}", changes.kind()))?;
    let lines = |value: &Value| value.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>();
    Ok(Outcome {
        name: Some(field("name")?.clone()),
        warnings: result.get("warnings").map(lines).unwrap_or_default(),
        is_cosmetic: result.get("skip_req").is_some_and(Value::is_truthy),
        ..Outcome::new(verdict, lines(field("comment")?).join("\n"), changes.clone())
    })
}
