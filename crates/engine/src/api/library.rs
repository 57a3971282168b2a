//! The table in which domains register their functions and states.

use std::collections::BTreeMap;
use std::sync::Arc;

use natron_host::{Host, View};
use natron_inputs::Inputs;
use natron_model::{
    Arguments, Bound, CallResult, Chunk, Minion, MinionView, Nature, Registry, ResourceId, ResourceState, Signature,
};

use super::kinds::{self, Reader};
use super::{Findable, Observer, Planned, Restorable, Restorer};
use crate::files::IntendedFile;

/// What an execution function of a domain is called with.
#[derive(Clone)]
pub struct Context {
    pub host: Host,
    pub minion: Arc<dyn Minion>,
}

impl Context {
    /// For the code that functions share with states.
    pub fn minion_view(&self) -> MinionView<'_> {
        MinionView::new(self.minion.as_ref())
    }
}

type Body = Box<dyn for<'a> Fn(Observer<'a>, Bound) -> Planned<'a> + Send + Sync>;
type Intent = Box<dyn Fn(&Chunk, &Inputs) -> CallResult<Vec<IntendedFile>> + Send + Sync>;

pub(crate) struct StateFunction {
    pub signature: &'static Signature,
    /// Converts the arguments and drops them.
    pub validate: fn(Bound) -> CallResult<()>,
    pub body: Body,
    /// Whether undeclared keywords are data, not mistakes.
    pub takes_any_keyword: bool,
}

impl StateFunction {
    fn new<A: Arguments>(function: fn(Observer<'_>, A) -> Planned<'_>, takes_any_keyword: bool) -> StateFunction {
        StateFunction {
            signature: A::SIGNATURE,
            validate: |bound| A::from_bound(bound).map(drop),
            body: Box::new(move |state, bound| function(state, A::from_bound(bound)?)),
            takes_any_keyword,
        }
    }

    pub fn declares(&self, keyword: &str) -> bool {
        self.signature.keywords().any(|declared| declared == keyword)
    }
}

/// How the states of one module react to `watch` and `listen`.
#[derive(Default)]
struct Watcher {
    /// `None` runs the state again.
    handler: Option<StateFunction>,
    /// The function that reacts when `mod_watch` is written as a state without `sfun`.
    default_function: Option<&'static str>,
}

/// Which states of a module can do each other's work under `state_aggregate`. See [`Observer::companions`].
pub struct Aggregator {
    pub functions: &'static [&'static str],
    /// The arguments, besides the name, that say what a state is about.
    pub subject_keywords: &'static [&'static str],
    /// A state with one of these arguments works alone.
    pub solitary_keywords: &'static [&'static str],
    /// No work is moved ahead of a state of these modules.
    pub barriers: &'static [&'static str],
}

impl Aggregator {
    pub(crate) fn takes(&self, chunk: &Chunk) -> bool {
        let is_solitary = self.solitary_keywords.iter().any(|keyword| chunk.args.contains_key(*keyword));
        self.functions.contains(&chunk.function.as_str()) && !is_solitary
    }

    pub(crate) fn is_ended_by(&self, chunk: &Chunk) -> bool {
        self.barriers.contains(&chunk.module.as_str())
    }
}

/// The functions and states of all domains.
#[derive(Default)]
pub struct Library {
    /// The execution functions.
    pub functions: Registry<Context>,
    states: BTreeMap<&'static str, StateFunction>,
    watchers: BTreeMap<&'static str, Watcher>,
    aggregators: BTreeMap<&'static str, Aggregator>,
    intents: BTreeMap<&'static str, Intent>,
    readers: Vec<(&'static str, Reader)>,
    restorers: BTreeMap<&'static str, Restorer>,
}

impl Library {
    /// Adds a state function under the names that its argument struct declares.
    ///
    /// The engine reports undeclared keywords, also when a `Keywords` field collects them. It keeps the global ones
    /// (`runas`, `saltenv`, …) to itself unless the struct declares them, and leaves a declared `check_cmd` to the state.
    pub fn add<A: Arguments>(&mut self, function: fn(Observer<'_>, A) -> Planned<'_>) -> &mut Library {
        self.insert(function, false)
    }

    /// Adds a state function to which any keyword is data, as with `module.run`.
    pub fn add_open<A: Arguments>(&mut self, function: fn(Observer<'_>, A) -> Planned<'_>) -> &mut Library {
        self.insert(function, true)
    }

    fn insert<A: Arguments>(&mut self, function: fn(Observer<'_>, A) -> Planned<'_>, open: bool) -> &mut Library {
        for name in A::SIGNATURE.names {
            let earlier = self.states.insert(name, StateFunction::new(function, open));
            debug_assert!(earlier.is_none(), "{name} is registered twice");
        }
        self
    }

    /// For a state that sets the whole content of files: tells that content without a host, so that `state.check`
    /// and `fleet.diff` can look at it.
    pub fn add_intent<A: Arguments>(
        &mut self,
        intent: fn(A, &Chunk, &Inputs) -> CallResult<Vec<IntendedFile>>,
    ) -> &mut Library {
        let of_chunk = move |chunk: &Chunk, inputs: &Inputs| {
            let mut arguments = chunk.args.clone();
            arguments.insert("name", &chunk.name);
            intent(A::from_bound(A::SIGNATURE.bind(&[], &arguments)?)?, chunk, inputs)
        };
        for name in A::SIGNATURE.names {
            self.intents.insert(name, Box::new(of_chunk));
        }
        self
    }

    /// Sets what a module's states do when something they watch has changed and they changed nothing themselves.
    ///
    /// The handler gets those of the chunk's arguments that it declares; `chunk.function` is the state's function.
    pub fn on_watch<A: Arguments>(
        &mut self,
        module: &'static str,
        handler: fn(Observer<'_>, A) -> Planned<'_>,
    ) -> &mut Library {
        self.watchers.entry(module).or_default().handler = Some(StateFunction::new(handler, true));
        self
    }

    /// Has a module's states react to `watch` and `listen` by running once more.
    pub fn repeat_on_watch(&mut self, module: &'static str) -> &mut Library {
        self.watchers.entry(module).or_default();
        self
    }

    /// Lets a tree write the module's `mod_watch` as a state without `sfun`. It then reacts as `function` would.
    pub fn watch_by_default_as(&mut self, module: &'static str, function: &'static str) -> &mut Library {
        self.watchers.entry(module).or_default().default_function = Some(function);
        self
    }

    pub fn aggregate(&mut self, module: &'static str, aggregator: Aggregator) -> &mut Library {
        self.aggregators.insert(module, aggregator);
        self
    }

    /// Has the subjects of this type watched for drift.
    pub fn watch<R: Findable>(&mut self) -> &mut Library {
        self.readers.push((R::KIND, kinds::read::<R>));
        self
    }

    /// Has them watched, and lets undo put them back.
    pub fn restore<R: Restorable>(&mut self) -> &mut Library {
        self.restorers.insert(R::KIND, Restorer::of::<R>());
        self.watch::<R>()
    }

    /// How a resource other than a path stands now. `None` if its kind is not watched.
    pub fn read(&self, id: &ResourceId, view: &View, minion: MinionView<'_>) -> Option<ResourceState> {
        let mut readers = self.readers.iter().filter(|(kind, _)| *kind == id.kind);
        readers.find_map(|(_, read)| read(id, view, minion))
    }

    pub fn restorer(&self, id: &ResourceId) -> Option<Restorer> {
        self.restorers.get(&*id.kind).copied()
    }

    /// Every state function, aliases included, in alphabetical order.
    pub fn states(&self) -> impl Iterator<Item = (&'static str, &'static Signature)> {
        self.states.iter().map(|(name, function)| (*name, function.signature))
    }

    pub fn state_signature(&self, name: &str) -> Option<&'static Signature> {
        self.state(name).map(|function| function.signature)
    }

    /// Also for a state that only the tree defines.
    pub fn state_nature(&self, name: &str) -> Nature {
        Nature::of(name, self.state_signature(name))
    }

    /// Whether the states of a module react to `watch` and `listen`.
    pub fn has_watcher(&self, module: &str) -> bool {
        self.watchers.contains_key(module)
    }

    /// `None` for a state that does not set whole files. An error is the one that the state would fail with.
    pub fn intended_files(&self, chunk: &Chunk, inputs: &Inputs) -> Option<CallResult<Vec<IntendedFile>>> {
        let intent = self.intents.get(chunk.full_function().as_str())?;
        Some(intent(chunk, inputs))
    }

    pub(crate) fn state(&self, name: &str) -> Option<&StateFunction> {
        self.states.get(name)
    }

    pub(crate) fn aggregator(&self, module: &str) -> Option<&Aggregator> {
        self.aggregators.get(module)
    }

    pub(crate) fn ends_aggregation(&self, chunk: &Chunk) -> bool {
        self.aggregators.values().any(|aggregator| aggregator.is_ended_by(chunk))
    }

    /// What reacts for a function of a module.
    pub(crate) fn watcher<'a>(&'a self, module: &str, function: &'a StateFunction) -> Option<&'a StateFunction> {
        Some(self.watchers.get(module)?.handler.as_ref().unwrap_or(function))
    }

    pub(crate) fn default_watch_function(&self, module: &str) -> Option<&'static str> {
        self.watchers.get(module)?.default_function
    }
}
