//! The functions that run states.

use std::sync::Arc;

use natron_catalogue::resolver::{Found, Home, Place};
use natron_compile::Template;
use natron_jobs::ClearResult;
use natron_model::{
    Arguments, Bound, Call, CallError, CallResult, CompileRequest, Keywords, Registry, Return, Returned, Selection,
    Signature, arguments, nearest,
};
use natron_value::{Map, Value, map};

use super::OPTIONS;
use super::drift::RepairDrift;
use super::execute::{Work, execute, without_record};
use super::options::{Names, Run, RunArguments, named_sls};
use super::requests::{Request, RunRequest};
use super::template::{OfFile, OfText};
use super::undo::Undo;
use crate::session::Session;

arguments! {
    /// Applies SLS, or without any, everything that the top file assigns.
    #[nature(runs_states, applies_top_file, shares_options(OPTIONS))]
    struct Apply for "state.apply" {
        /// The SLS.
        mods: Option<Names>,
        /// `test`, `mock`, `pillar`, `saltenv`, `pillarenv`, `exclude`, `queue`, `concurrent`, `failhard`,
        /// `undo_on_failure` and `confirm_within`.
        options: Keywords,
    }

    /// `state.apply` with `test=True`.
    #[nature(runs_states, is_dry_run, shares_options(OPTIONS))]
    struct Test for "state.test" {
        /// The SLS.
        mods: Option<Names>,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Applies everything that the top file assigns.
    #[nature(runs_states, applies_top_file, shares_options(OPTIONS))]
    struct Highstate for "state.highstate" {
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Applies everything that another top file assigns.
    #[nature(runs_states, shares_options(OPTIONS))]
    struct Top for "state.top" {
        /// The top file's path in the tree.
        topfn: String,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Applies SLS.
    #[nature(runs_states, shares_options(OPTIONS))]
    struct Sls for "state.sls" {
        /// The SLS.
        mods: Names,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Applies one state of an SLS, and the states that it needs.
    #[nature(runs_states, shares_options(OPTIONS))]
    struct SlsId for "state.sls_id" {
        /// The state's ID.
        id_: String,
        /// The SLS that hold it.
        mods: Names,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Applies one state function.
    #[nature(runs_states, runs_named_state, shares_options(OPTIONS))]
    struct Single for "state.single" {
        /// The state function, such as `pkg.installed`.
        fun: String,
        /// The state's name.
        name: Value,
        /// The function's arguments, and the options of `state.apply`.
        arguments: Keywords,
    }

    /// Applies one low chunk and returns its result.
    #[nature(runs_states, shares_options(OPTIONS))]
    struct Low for "state.low" {
        /// The chunk: `state`, `fun`, `name` and the function's arguments.
        data: Map,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Applies high data.
    #[nature(runs_states, shares_options(OPTIONS))]
    struct High for "state.high" {
        /// States by ID, as `state.show_sls` returns them.
        data: Map,
        /// The options of `state.apply`.
        options: Keywords,
    }
}

/// A function that runs states. A job gets its record, and any other caller Salt's shape.
pub struct RunFunction {
    signature: &'static Signature,
    run: fn(&Arc<Session>, Bound) -> CallResult<ClearResult>,
    register: fn(&mut Registry<Arc<Session>>),
}

static FUNCTIONS: [RunFunction; 15] = [
    RunFunction::of::<Apply>(),
    RunFunction::of::<Test>(),
    RunFunction::of::<Highstate>(),
    RunFunction::of::<Top>(),
    RunFunction::of::<Sls>(),
    RunFunction::of::<SlsId>(),
    RunFunction::of::<Single>(),
    RunFunction::of::<Low>(),
    RunFunction::of::<High>(),
    RunFunction::of::<OfFile>(),
    RunFunction::of::<OfText>(),
    RunFunction::of::<Request>(),
    RunFunction::of::<RunRequest>(),
    RunFunction::of::<RepairDrift>(),
    RunFunction::of::<Undo>(),
];

pub(super) trait RunsStates: Arguments {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult>;
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    FUNCTIONS.iter().for_each(|function| (function.register)(registry));
}

impl RunFunction {
    const fn of<A: RunsStates>() -> RunFunction {
        RunFunction {
            signature: A::SIGNATURE,
            run: |caller, bound| A::from_bound(bound)?.run(caller),
            register: |registry| {
                registry.add(|caller, args: A| {
                    let result = args.run(caller)?;
                    Ok(Returned { retcode: result.retcode, value: result.into_value() })
                });
            },
        }
    }

    pub fn find(name: &str) -> Option<&'static RunFunction> {
        FUNCTIONS.iter().find(|function| function.signature.names.contains(&name))
    }

    /// It follows the same policy as any other call, so the tree's `_modules` may take its place.
    pub fn call_as_job(&self, session: &Arc<Session>, call: &Call) -> CallResult<ClearResult> {
        session.admit(&call.function)?;
        if let Some(returned) = session.call_in_tree(call, true)? {
            return Ok(without_record(returned));
        }
        session.admit_built_in(&call.function, &Found { home: Home::Place, signature: self.signature })?;
        let bound = self.signature.bind(&call.args, &call.kwargs)?;
        bound.refuse_unknown(|unknown| !unknown.collected)?;
        (self.run)(session, bound)
    }
}

impl RunsStates for Apply {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        apply(caller, self.options, sls_or_top(self.mods)?)
    }
}

impl RunsStates for Test {
    fn run(mut self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        self.options.0.insert("test", true);
        apply(caller, self.options, sls_or_top(self.mods)?)
    }
}

impl RunsStates for Highstate {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        apply(caller, self.options, Selection::Top(None))
    }
}

impl RunsStates for Top {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        apply(caller, self.options, Selection::Top(Some(self.topfn)))
    }
}

impl RunsStates for Sls {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        apply(caller, self.options, named_sls(self.mods)?)
    }
}

impl RunsStates for High {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        apply(caller, self.options, Selection::High(self.data))
    }
}

impl RunsStates for SlsId {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        let run = Run::new(caller, self.options, true)?;
        let whole = run.request(named_sls(self.mods)?);
        execute(caller, &run, &CompileRequest { only_ids: vec![self.id_], ..whole }, Work::All)
    }
}

impl RunsStates for Single {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        let Single { fun, name, arguments: Keywords(mut given) } = self;
        let environment = given.remove("__env__").filter(|_| !given.contains_key("saltenv"));
        let own: Vec<&str> = state_keywords(&fun).collect();
        let options: Vec<&str> =
            RunArguments::SIGNATURE.parameters().iter().map(|parameter| parameter.name()).collect();
        let is_option = |key: &Value| key.as_str().is_some_and(|key| options.contains(&key) && !own.contains(&key));
        let (run_options, arguments): (Vec<_>, Vec<_>) = given.into_iter().partition(|(key, _)| is_option(key));
        for key in arguments.iter().filter_map(|(key, _)| key.as_str()).filter(|key| !own.contains(key)) {
            if let Some(near) = nearest(key, own.iter().chain(&options).copied())
                && !crate::python::state_may_take(caller, &fun, key)?
            {
                return Err(CallError::Arguments(format!("{fun} has no argument '{key}'. Did you mean '{near}'?")));
            }
        }
        let high = one_state(&name, &fun, &name, environment, arguments)?;
        apply(caller, Keywords(run_options.into_iter().collect()), high)
    }
}

impl RunsStates for Low {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        let Low { mut data, options } = self;
        let mut take = |key| data.remove(key).ok_or_else(|| CallError::Arguments(format!("the chunk has no '{key}'")));
        let function = format!("{}.{}", take("state")?, take("fun")?);
        let name = take("name")?;
        let id = data.remove("__id__").unwrap_or_else(|| name.clone());
        let environment = data.remove("__env__").filter(|_| !options.0.contains_key("saltenv"));
        data.remove("__sls__");
        let mut result = apply(caller, options, one_state(&id, &function, &name, environment, data)?)?;
        if let Return::Run(record) = result.value.expose_mut() {
            record.is_untagged = true;
        }
        Ok(result)
    }
}

pub(super) fn sls_or_top(names: Option<Names>) -> CallResult<Selection> {
    names.map_or(Ok(Selection::Top(None)), named_sls)
}

pub(super) fn apply(caller: &Session, options: Keywords, selection: Selection) -> CallResult<ClearResult> {
    let run = Run::new(caller, options, true)?;
    execute(caller, &run, &run.request(selection), Work::All)
}

pub(super) fn apply_template(caller: &Session, options: Keywords, template: &Template) -> CallResult<ClearResult> {
    let run = Run::new(caller, options, true)?;
    execute(caller, &run, &run.request(Selection::High(Map::new())), Work::Template(template))
}

fn state_keywords(function: &str) -> impl Iterator<Item = &'static str> {
    let signature = natron_domains::library().states().find(|(name, _)| *name == function);
    signature.into_iter().flat_map(|(_, signature)| signature.keywords())
}

fn one_state(
    id: &Value,
    function: &str,
    name: &Value,
    environment: Option<Value>,
    arguments: impl IntoIterator<Item = (Value, Value)>,
) -> CallResult<Selection> {
    let Some((module, function)) = function.split_once('.') else {
        return Err(CallError::Arguments(format!("'{function}' is not a state function such as pkg.installed")));
    };
    let mut body = vec![Value::from(function), map! { "name" => name }.into()];
    body.extend(arguments.into_iter().map(|(key, value)| map! { key => value }.into()));
    let mut state = map! { module => body };
    if let Some(environment) = environment {
        state.insert("__env__", environment);
    }
    Ok(Selection::High(map! { id.to_string() => state }))
}
