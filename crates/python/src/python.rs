//! Calling into a library, and answering its calls back.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::ThreadId;
use std::time::Duration;

use natron_model::{Call, CallError, CallResult, Facts, Returned, arguments};
use natron_value::{Map, Value, yaml};
use parking_lot::Mutex;
use serde::Serialize;

use crate::process::Process;
use crate::protocol::{FromHelper, Question, Task, ToHelper, YamlDump};
use crate::{Folder, Library};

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
}

/// The side of Natron that the tree's code sees.
pub trait Caller {
    /// The pillar is left empty unless it is asked for, since it may have to be compiled.
    fn facts(&self, with_pillar: bool) -> CallResult<Facts>;

    /// The names of Natron's own execution or state functions.
    fn built_ins(&self, folder: Folder) -> Vec<String>;

    /// Calls one of Natron's own execution functions.
    fn call(&self, call: &Call) -> CallResult;

    /// What must stay out of the log.
    fn secrets(&self) -> natron_secrets::Secrets {
        natron_secrets::Secrets::default()
    }

    /// Runs one of Natron's own states, and gives its result.
    fn state(&self, call: &Call, _test: bool) -> CallResult<Value> {
        Err(CallError::Failed(format!("only a state can call __states__['{}']", call.function)))
    }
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

/// A library that can be run. `python3` starts at the first call that needs it, and ends when this is dropped.
pub struct Python {
    library: Library,
    reads_pillar: bool,
    pub(crate) program: &'static str,
    patience: Option<Duration>,
    /// How often a reload has been asked for.
    reloads: AtomicUsize,
    idle: Mutex<Vec<Shared>>,
    /// A call from within a call goes to the same process, and one from another thread to another. With the depth.
    busy: Mutex<HashMap<ThreadId, (Shared, usize)>>,
}

/// What came of calling `_grains`.
#[derive(Default, serde::Deserialize)]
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
        Python { library, reads_pillar, program: "python3", patience: None, reloads, idle, busy }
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

    /// Whether the tree defines a function. It fails with the reason if a file that should does not load.
    ///
    /// For the name of a built-in function, Python is asked only if a file looks like an override.
    pub fn defines(&self, caller: &dyn Caller, folder: Folder, function: &str, is_built_in: bool) -> CallResult<bool> {
        if !(if is_built_in { self.library.may_define(folder, function) } else { self.library.has_any(folder) }) {
            return Ok(false);
        }
        Ok(self.perform(caller, function, &Task::Find { folder, function, is_built_in })?.is_truthy())
    }

    /// Every function of a folder, with its docstring.
    pub fn documentation(&self, caller: &dyn Caller, folder: Folder) -> CallResult<Map> {
        if !self.library.has_any(folder) {
            return Ok(Map::new());
        }
        let functions = self.perform(caller, &format!("_{}", folder.name()), &Task::Document { folder })?;
        Ok(functions.as_map().cloned().unwrap_or_default())
    }

    /// Calls a function of `_modules`.
    pub fn call(&self, caller: &dyn Caller, call: &Call) -> CallResult {
        let Value::List(mut pair) = self.perform(caller, &call.function, &Task::Call(call))? else {
            return Err(CallError::failed("the Python helper gave no return code"));
        };
        let retcode = pair.pop().and_then(|code| i32::try_from(code.as_int()?).ok()).unwrap_or(1);
        Ok(Returned { value: pair.pop().unwrap_or_default(), retcode })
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

    /// Calls the `ext_pillar` of a module of `_pillar`.
    pub fn pillar(&self, caller: &dyn Caller, name: &str, argument: &Value) -> CallResult<Value> {
        self.perform(caller, name, &Task::Pillar { name, argument })
    }

    /// `subject` is what a failure of the process itself is blamed on.
    fn perform(&self, caller: &dyn Caller, subject: &str, task: &Task) -> CallResult<Value> {
        let with_pillar = self.reads_pillar || matches!(task, Task::Render { .. } | Task::Pillar { .. });
        let facts = || caller.facts(with_pillar);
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
        let start = || Process::start(self.program, &self.library, self.patience).map(Mutex::new).map(Arc::new);
        let process = idle.map_or_else(start, Ok)?;
        self.busy.lock().insert(thread, (process.clone(), 1));
        Ok(Lease { python: self, process })
    }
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

fn answer(caller: &dyn Caller, question: Question) -> CallResult<Value> {
    match question {
        Question::Names { folder } => Ok(caller.built_ins(folder).into()),
        Question::Call { call } => caller.call(&call).map(|done| vec![done.value, done.retcode.into()].into()),
        Question::State { call, test } => caller.state(&call, test),
        Question::LoadYaml { text } => Ok(yaml::load(&text)?),
        Question::DumpYaml(YamlDump { data, flow, sort_keys, indent, width, allow_unicode, explicit_start }) => {
            let flow =
                flow.map_or(yaml::Flow::Leaves, |flow| if flow { yaml::Flow::Always } else { yaml::Flow::Never });
            let sort = if sort_keys { yaml::Sort::All } else { yaml::Sort::None };
            Ok(yaml::dump(&data, &yaml::Style { flow, sort, indent, width, allow_unicode, explicit_start }).into())
        }
    }
}

/// Logs at one of Python's levels, without secrets.
fn log(caller: &dyn Caller, level: i64, text: String) {
    let write: natron_render::Logger = match level {
        40.. => |text| tracing::error!("{text}"),
        30.. => |text| tracing::warn!("{text}"),
        20.. => |text| tracing::info!("{text}"),
        _ => |text| tracing::debug!("{text}"),
    };
    if let Some(text) = natron_render::hold_message(write, text) {
        write(&caller.secrets().redactor().text(&text));
    }
}
