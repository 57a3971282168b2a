//! The table of state functions.

use std::collections::BTreeMap;

use natron_model::{Arguments, Bound, CallResult, Signature};

use super::{Observer, Planned};

type Body = Box<dyn for<'a> Fn(Observer<'a>, Bound) -> Planned<'a> + Send + Sync>;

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

#[derive(Default)]
pub(crate) struct Library {
    functions: BTreeMap<&'static str, StateFunction>,
    /// `None` where a module's states react by running again.
    watchers: BTreeMap<&'static str, Option<StateFunction>>,
}

impl Library {
    /// Adds a state function under the names that its argument struct declares.
    ///
    /// The engine reports undeclared keywords, also when a `Keywords` field collects them. It keeps the global ones
    /// (`runas`, `saltenv`, …) to itself unless the struct declares them, and leaves a declared `check_cmd` to the state.
    pub fn add<A: Arguments>(&mut self, function: fn(Observer<'_>, A) -> Planned<'_>) -> &mut Library {
        self.insert(function, false)
    }

    /// Adds a function to which any keyword is data, as with `module.run`.
    pub fn add_open<A: Arguments>(&mut self, function: fn(Observer<'_>, A) -> Planned<'_>) -> &mut Library {
        self.insert(function, true)
    }

    fn insert<A: Arguments>(&mut self, function: fn(Observer<'_>, A) -> Planned<'_>, open: bool) -> &mut Library {
        for name in A::SIGNATURE.names {
            let earlier = self.functions.insert(name, StateFunction::new(function, open));
            debug_assert!(earlier.is_none(), "{name} is registered twice");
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
        self.watchers.insert(module, Some(StateFunction::new(handler, true)));
        self
    }

    /// Has a module's states react to `watch` and `listen` by running once more.
    pub fn repeat_on_watch(&mut self, module: &'static str) -> &mut Library {
        self.watchers.insert(module, None);
        self
    }

    pub fn function(&self, name: &str) -> Option<&StateFunction> {
        self.functions.get(name)
    }

    pub fn has_watcher(&self, module: &str) -> bool {
        self.watchers.contains_key(module)
    }

    /// What reacts for a function of a module.
    pub fn watcher<'a>(&'a self, module: &str, function: &'a StateFunction) -> Option<&'a StateFunction> {
        Some(self.watchers.get(module)?.as_ref().unwrap_or(function))
    }

    pub fn signatures(&self) -> impl Iterator<Item = (&'static str, &'static Signature)> {
        self.functions.iter().map(|(name, function)| (*name, function.signature))
    }
}
