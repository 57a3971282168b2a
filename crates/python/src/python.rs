//! Calling into a library, or into an installed Salt.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::ThreadId;
use std::time::Duration;

use natron_model::salt_modules::{ModuleKind, explain_missing};
use natron_model::{Call, CallError, CallResult, Facts, Jid, Returned, arguments};
use natron_render::Renderer;
use natron_value::{Map, Value, map};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::caller::{answer, log};
use crate::interpreter::Interpreter;
use crate::process::Process;
use crate::protocol::{FromHelper, Task, ToHelper};
use crate::{Caller, Folder, Library};

/// How deep Python and Natron may call each other in turn.
const DEEPEST_NESTING: usize = 20;

arguments! {
    /// Runs the source of a `#!py` file and returns what its `run()` returns. The renderer `py` calls this.
    #[nature(is_plumbing)]
    pub struct Render for "python.render" {
        /// The Python source.
        source: String,
        /// The file's name in messages.
        place: String = "<inline template>",
        /// Further global variables, such as `saltenv` and `sls`.
        variables: Map = Map::new(),
    }

    /// Calls a renderer of `_renderers`, or one that `salt_python` has. A pipeline that names one calls this.
    #[nature(is_plumbing)]
    pub struct RunRenderer for "python.renderer" {
        /// The renderer.
        name: String,
        /// The file's text, or what the renderer before this one gave.
        source: Value,
        /// What follows the renderer's name in the pipeline.
        options: String = "",
        /// The file's name in messages.
        place: String = "<inline template>",
        /// The file's variables, such as `saltenv` and `sls`.
        variables: Map = Map::new(),
    }
}

/// Whose Python has a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supplier {
    Tree,
    /// The Salt of `salt_python`, or one of its extensions.
    Salt,
}

/// A file of the tree that does not load.
#[derive(Debug, Deserialize)]
pub struct LoadFailure {
    /// The file's name in messages.
    pub place: String,
    pub reason: String,
    /// Whether it does load, but with a stand-in for a name of `salt` that fails when it is used.
    pub is_partial: bool,
}

/// The functions of a beacon's module.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BeaconStep {
    Validate,
    Beacon,
    Close,
}

/// One call of a state function of the tree.
#[derive(Serialize)]
pub struct StateCall<'a> {
    pub function: &'a str,
    /// The chunk as Salt's flat mapping.
    pub low: Map,
    /// The keys of `low` that the function gets only if it names them.
    pub for_engine: Vec<String>,
    pub umask: Option<u32>,
}

type Shared = Arc<Mutex<Process>>;

/// A library that can be run. Python starts at the first call that needs it, and ends when this is dropped.
pub struct Python {
    library: Library,
    reads_pillar: bool,
    pub(crate) interpreter: Interpreter,
    patience: Option<Duration>,
    /// How often a reload has been asked for.
    reloads: AtomicUsize,
    idle: Mutex<Vec<Shared>>,
    /// A call from within a call goes to the same process, and one from another thread to another. With the depth.
    busy: Mutex<HashMap<ThreadId, (Shared, usize)>>,
}

/// What came of calling `_grains`.
#[derive(Default, Deserialize)]
pub struct TreeGrains {
    pub grains: Map,
    /// The functions that gave any, such as `rack.position`.
    pub givers: Vec<String>,
    /// What went wrong, by function, or by module if its file did not load.
    pub failures: Map,
}

impl Python {
    pub fn new(library: Library) -> Python {
        let reads_pillar = library.mentions("__pillar__");
        let (reloads, idle, busy) = Default::default();
        Python { library, reads_pillar, interpreter: Interpreter::of_host(), patience: None, reloads, idle, busy }
    }

    /// Follows `salt_python`, if this config has it.
    #[must_use]
    pub fn configured_by(self, opts: &Map) -> Python {
        Python { interpreter: Interpreter::configured(opts), ..self }
    }

    /// Fails a call that is silent for longer than this.
    #[must_use]
    pub fn with_patience(self, patience: Duration) -> Python {
        Python { patience: Some(patience), ..self }
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Has each process import the tree's files anew before it goes on. `__context__` stays.
    pub fn reload(&self) {
        self.reloads.fetch_add(1, Ordering::SeqCst);
    }

    /// Whether Python may have a function of this kind that Natron lacks.
    pub fn may_add_to(&self, folder: Folder) -> bool {
        self.library.has_any(folder) || self.interpreter.has_salt()
    }

    /// Who has a function in Python. It fails with the reason if a file that should have it does not load.
    ///
    /// For the name of a built-in function only the tree counts, and is asked only if a file looks like an override.
    pub fn supplier(
        &self,
        caller: &dyn Caller,
        folder: Folder,
        function: &str,
        is_built_in: bool,
    ) -> CallResult<Option<Supplier>> {
        let may_have = if is_built_in { self.library.may_define(folder, function) } else { self.may_add_to(folder) };
        if !may_have {
            return Ok(None);
        }
        let found = self.perform(caller, function, &Task::Find { folder, function, is_built_in })?;
        Ok(found.as_str().map(|supplier| if supplier == "Salt" { Supplier::Salt } else { Supplier::Tree }))
    }

    /// Whether there is a [`Python::supplier`].
    pub fn defines(&self, caller: &dyn Caller, folder: Folder, function: &str, is_built_in: bool) -> CallResult<bool> {
        Ok(self.supplier(caller, folder, function, is_built_in)?.is_some())
    }

    /// Like [`Python::defines`], for a function that is about to be called. An error names it.
    pub fn takes(&self, caller: &dyn Caller, folder: Folder, function: &str, is_built_in: bool) -> CallResult<bool> {
        self.defines(caller, folder, function, is_built_in).map_err(|error| match error {
            CallError::NotAvailable(reason) => {
                CallError::NotAvailable(format!("'{function}' is not available: {reason}"))
            }
            other => other,
        })
    }

    /// Whether `_modules` or Salt adds a function. If Python itself fails, the call is left to say why.
    pub fn adds(&self, caller: &dyn Caller, function: &str) -> bool {
        let defined = self.defines(caller, Folder::Modules, function, false);
        defined.unwrap_or_else(|error| self.interpreter.has_salt() && matches!(error, CallError::Failed(_)))
    }

    /// Functions with their docstrings: all of the tree's, and Salt's in the modules that the `patterns` may mean.
    pub fn documentation(&self, caller: &dyn Caller, folder: Folder, patterns: &[String]) -> CallResult<Map> {
        if !self.may_add_to(folder) {
            return Ok(Map::new());
        }
        let mut modules: Vec<_> = patterns.iter().filter_map(|pattern| pattern.split('.').next()).collect();
        if modules.is_empty() {
            modules.push("*");
        }
        let functions = self.perform(caller, &format!("_{}", folder.name()), &Task::Document { folder, modules })?;
        Ok(functions.as_map().cloned().unwrap_or_default())
    }

    /// Imports every file of the library, and tells of those that fail. One whose `__virtual__` declines has not.
    pub fn load_failures(&self, caller: &dyn Caller) -> CallResult<Vec<LoadFailure>> {
        if self.library.files.is_empty() {
            return Ok(Vec::new());
        }
        let failures = self.perform(caller, "the tree's Python", &Task::Check {})?;
        natron_model::from_data(&failures).ok_or_else(|| CallError::failed("the Python helper's check cannot be read"))
    }

    /// Calls an execution function.
    pub fn call(&self, caller: &dyn Caller, call: &Call) -> CallResult {
        with_retcode(self.perform(caller, &call.function, &Task::Call(call))?)
    }

    /// Calls a runner for `user`.
    pub fn runner(&self, caller: &dyn Caller, call: &Call, user: &str, jid: &Jid) -> CallResult {
        with_retcode(self.perform(caller, &call.function, &Task::Runner { call, user, jid })?)
    }

    /// Calls a function of a returner, such as `mysql.event_return`.
    pub fn returner(&self, caller: &dyn Caller, function: &str, args: &[Value]) -> CallResult<()> {
        self.require(caller, ModuleKind::Returner, Folder::Returners, function)?;
        self.perform(caller, function, &Task::Returner { function, args }).map(drop)
    }

    /// Calls one of a beacon's functions, if it has that one. Only `beacon` gives anything: its events.
    pub fn beacon(&self, caller: &dyn Caller, module: &str, step: BeaconStep, config: &[Value]) -> CallResult<Value> {
        if let BeaconStep::Validate = step {
            self.require(caller, ModuleKind::Beacon, Folder::Beacons, &format!("{module}.beacon"))?;
        }
        self.perform(caller, module, &Task::Beacon { module, step, config })
    }

    pub fn renderer(&self, caller: &dyn Caller, args: &RunRenderer) -> CallResult<Value> {
        let RunRenderer { name, source, options, place, variables } = args;
        let function = format!("{name}.render");
        if Renderer::built_in_names().any(|built_in| built_in == name) {
            // This fails for a broken override. The helper turns to Natron's own for one that declines.
            self.takes(caller, Folder::Renderers, &function, true)?;
        } else {
            self.require(caller, ModuleKind::Renderer, Folder::Renderers, &function)?;
        }
        self.perform(caller, name, &Task::Renderer { name, source, options, place, variables })
    }

    /// Fails by name unless Python has the one function that makes a module of this kind.
    fn require(&self, caller: &dyn Caller, kind: ModuleKind, folder: Folder, function: &str) -> CallResult<()> {
        if self.takes(caller, folder, function, false)? {
            return Ok(());
        }
        let (module, name) = function.rsplit_once('.').unwrap_or_default();
        let built_in = Renderer::built_in_names().filter(|_| kind == ModuleKind::Renderer);
        let hint = explain_missing(kind, module, built_in);
        let nor_in_salt = if self.interpreter.has_salt() { ", and `salt_python` has no such module" } else { "" };
        let file = format!("{}/{module}.py", kind.folder());
        Err(CallError::NotAvailable(format!("there is no {file} with a function {name}{nor_in_salt}.{hint}")))
    }

    /// Whatever a function of `_states` returns.
    pub fn state(&self, caller: &dyn Caller, call: &StateCall) -> CallResult<Value> {
        self.perform(caller, call.function, &Task::State(call))
    }

    /// Calls the functions of `_grains`. One that fails is also logged.
    pub fn grains(&self, caller: &dyn Caller, known: &Map) -> CallResult<TreeGrains> {
        if !self.library.has_any(Folder::Grains) {
            return Ok(TreeGrains::default());
        }
        let collected = self.perform(caller, "_grains", &Task::Grains { known })?;
        natron_model::from_data(&collected).ok_or_else(|| CallError::failed("_grains gave data that cannot be read"))
    }

    pub fn render(&self, caller: &dyn Caller, Render { source, place, variables }: &Render) -> CallResult<Value> {
        self.perform(caller, place, &Task::Render { place, source, variables })
    }

    /// Calls a module's `ext_pillar`.
    pub fn pillar(&self, caller: &dyn Caller, name: &str, argument: &Value) -> CallResult<Value> {
        self.require(caller, ModuleKind::ExtPillar, Folder::Pillar, &format!("{name}.ext_pillar"))?;
        self.perform(caller, name, &Task::Pillar { name, argument })
    }

    fn facts(&self, caller: &dyn Caller, task: &Task) -> CallResult<Facts> {
        let renders = matches!(task, Task::Render { .. } | Task::Renderer { .. } | Task::Pillar { .. });
        if self.reads_pillar || renders || !self.interpreter.has_salt() {
            return caller.facts(self.reads_pillar || renders);
        }
        // Any of Salt's modules may read pillar, and few do. So they run without one that fails, as they do in Salt.
        caller.facts(true).or_else(|error| {
            Ok(Facts { pillar: map! { "_errors" => vec![error.to_string()] }, ..caller.facts(false)? })
        })
    }

    /// `subject` is what a failure of the process itself is blamed on.
    fn perform(&self, caller: &dyn Caller, subject: &str, task: &Task) -> CallResult<Value> {
        let facts = || self.facts(caller, task);
        let blame = |error| CallError::Failed(format!("{subject}: {error}"));
        let first_facts = facts()?;
        let lease = self.lease().map_err(blame)?;
        let process = &lease.process;
        let catch_up = || process.lock().catch_up(self.reloads.load(Ordering::SeqCst));
        let converse = || {
            catch_up()?;
            process.lock().tell(first_facts)?;
            process.lock().send(&ToHelper::Task(task))?;
            loop {
                let message = process.lock().receive()?;
                match message {
                    FromHelper::Done(result) => return Ok(result),
                    FromHelper::Log { level, text } => log(caller, level, text),
                    FromHelper::Print(line) => caller.print(line),
                    FromHelper::Arguments(arguments) => caller.learn_arguments(&arguments),
                    FromHelper::Ask(question) => {
                        let answer = answer(caller, question);
                        catch_up()?;
                        // The call may have set a grain, or run Python with other options.
                        if let Ok(facts) = facts() {
                            process.lock().tell(facts)?;
                        }
                        process.lock().send(&ToHelper::Answer(answer))?;
                    }
                }
            }
        };
        let result = converse().map_err(blame)?;
        let printed = process.lock().new_output();
        if !printed.is_empty() {
            log(caller, 20, format!("{subject} printed: {printed}"));
        }
        result
    }

    fn lease(&self) -> CallResult<Lease<'_>> {
        let thread = std::thread::current().id();
        if let Some((process, depth)) = self.busy.lock().get_mut(&thread) {
            if *depth >= DEEPEST_NESTING {
                return Err(CallError::Failed(format!("calls nest deeper than the limit of {DEEPEST_NESTING}")));
            }
            *depth += 1;
            return Ok(Lease { python: self, process: process.clone() });
        }
        let idle = self.idle.lock().pop();
        let start = || Process::start(&self.interpreter, &self.library, self.patience).map(Mutex::new).map(Arc::new);
        let process = idle.map_or_else(start, Ok)?;
        self.busy.lock().insert(thread, (process.clone(), 1));
        Ok(Lease { python: self, process })
    }
}

fn with_retcode(pair: Value) -> CallResult {
    let Value::List(mut pair) = pair else { return Err(CallError::failed("the Python helper gave no return code")) };
    let retcode = pair.pop().and_then(|code| i32::try_from(code.as_int()?).ok()).unwrap_or(1);
    Ok(Returned { value: pair.pop().unwrap_or_default(), retcode })
}

/// This thread's use of a process.
struct Lease<'a> {
    python: &'a Python,
    process: Shared,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut busy = self.python.busy.lock();
        let thread = std::thread::current().id();
        match busy.get_mut(&thread) {
            Some((_, depth)) if *depth > 1 => *depth -= 1,
            _ => {
                busy.remove(&thread);
                // After a panic it may be in the middle of a task.
                if self.process.lock().failure.is_none() && !std::thread::panicking() {
                    self.python.idle.lock().push(self.process.clone());
                }
            }
        }
    }
}
