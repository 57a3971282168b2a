//! The arguments that the `state.*` functions share.

use std::sync::Arc;

use natron_model::{
    Arguments, CallError, CallResult, CompileRequest, FromArgument, Keywords, Layer, Minion, Selection, TimeSpan,
    arguments,
};
use natron_value::yaml::Spelling;
use natron_value::{Map, Value, map};

use super::safeguards::Safeguards;
use crate::functions::switches;
use crate::python;
use crate::session::Session;

arguments! {
    /// The options of every function that compiles or runs states. They are given by name.
    #[unsupported(localconfig, pillar_enc, state_events, cache, cache_name, whitelist, force)]
    pub struct RunArguments for "state.*" {
        /// Shows what would change, and changes nothing.
        test: Option<bool>,
        /// Compiles the states and goes through them in order, but calls none of them, nor their guards.
        mock: bool = false,
        /// Pillar data that wins over the tree's, for this run only.
        pillar: Option<Map>,
        /// Uses only this environment of `file_roots`.
        saltenv: Option<String>,
        /// Uses only this environment of `pillar_roots`.
        pillarenv: Option<String>,
        /// SLS to leave out, separated by commas, or a list of `{sls: NAME}` and `{id: ID}`.
        exclude: Option<Exclusions>,
        /// Waits for a run that is under way, instead of failing.
        queue: Option<bool>,
        /// Runs even while another run is under way.
        concurrent: bool = false,
        /// Stops at the first state that fails.
        failhard: Option<bool>,
        /// Takes the run back if a state fails.
        undo_on_failure: bool = false,
        /// Takes the run back unless the minion then reaches its master, over a new connection, within this time.
        confirm_within: Option<TimeSpan>,
        /// Has no effect: every run syncs the tree's Python.
        _sync_mods: Option<Value>,
    }
}

impl RunArguments {
    fn parse(options: &Map) -> CallResult<RunArguments> {
        let bound = RunArguments::SIGNATURE.bind(&[], options)?;
        bound.refuse_unknown(|_| true)?;
        RunArguments::from_bound(bound)
    }
}

/// Names, separated by commas or in a list.
pub struct Names(pub Vec<String>);

impl FromArgument for Names {
    const SPELLING: Spelling = Spelling::Scalars;
    const EXPECTS: &'static str = "names, separated by commas";

    fn from_value(value: Value) -> Result<Names, String> {
        let lists = Vec::<String>::from_value(Value::List(value.one_or_many().to_vec()))?;
        let names = lists.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty());
        Ok(Names(names.map(str::to_owned).collect()))
    }
}

#[derive(Default)]
pub struct Exclusions {
    sls: Vec<String>,
    ids: Vec<String>,
}

impl FromArgument for Exclusions {
    const SPELLING: Spelling = Spelling::Scalars;
    const EXPECTS: &'static str = "SLS names or a list";

    fn from_value(value: Value) -> Result<Exclusions, String> {
        let mut exclusions = Exclusions::default();
        for item in value.one_or_many() {
            match (item.get("id"), item.get("sls")) {
                (Some(id), _) => exclusions.ids.push(id.to_string()),
                (None, sls) => exclusions.sls.extend(Names::from_value(sls.unwrap_or(item).clone())?.0),
            }
        }
        Ok(exclusions)
    }
}

/// A session for one compile or run, with what the caller asked of it.
pub struct Run {
    pub session: Arc<Session>,
    pub queue: bool,
    pub concurrent: bool,
    /// A mock run is also a dry run, so nothing is kept of it.
    pub is_mock: bool,
    pub safeguards: Safeguards,
    /// Whether it has the environments and the pillar that a run without options has.
    pub has_usual_inputs: bool,
    exclusions: Exclusions,
    is_test_given: bool,
    /// Whether the run's pillar says of `test` what the minion's usual one does.
    has_usual_pillar: bool,
}

impl Run {
    /// Refuses any keyword that is not an option of a run.
    pub fn new(caller: &Session, Keywords(options): Keywords, applies: bool) -> CallResult<Run> {
        let args = RunArguments::parse(&options).map_err(|error| {
            CallError::Arguments(error.to_string().replacen(RunArguments::SIGNATURE.name(), &caller.job.function, 1))
        })?;
        let opts = caller.opts();
        let usual_saltenv = opts.get_str("saltenv").map(str::to_owned);
        if is_set(&opts, "lock_saltenv") && args.saltenv.is_some() && args.saltenv != usual_saltenv {
            return Err(CallError::failed("lock_saltenv is enabled, saltenv cannot be changed"));
        }
        let is_usual = |given: &Option<String>, key| given.is_none() || given.as_deref() == opts.get_str(key);
        let has_usual_inputs = is_usual(&args.saltenv, "saltenv")
            && is_usual(&args.pillarenv, "pillarenv")
            && args.pillar.as_ref().unwrap_or(caller.pillar_overrides()).is_empty();
        if !caller.is_in_state_run {
            python::sync_for_states(caller, args.saltenv.clone().or(usual_saltenv))?;
        }
        let saltenv_picks_pillar = args.saltenv.is_some() && is_set(&opts, "pillarenv_from_saltenv");
        let has_usual_pillar = !saltenv_picks_pillar
            && args.pillarenv.is_none()
            && args.pillar.as_ref().is_none_or(|pillar| !pillar.contains_key("test"));
        let mut overrides: Map = [
            ("test", Value::from(args.test)),
            ("failhard", args.failhard.into()),
            ("saltenv", args.saltenv.into()),
            ("pillarenv", args.pillarenv.into()),
        ]
        .into_iter()
        .collect();
        overrides.retain(|_, value| !value.is_null());
        // `test=False` overrides the config, but a dry run never starts a real one.
        if args.mock || (caller.is_in_state_run && is_set(&opts, "test")) {
            overrides.insert("test", true);
        }
        let session = caller.nested(&overrides, args.pillar, applies);
        let mut overridden = python::overridden(caller.job.python().library());
        overridden.extend(switches::forbidden_in_runs(caller));
        session.set_overridden(overridden);
        Ok(Run {
            queue: args.queue.unwrap_or_else(|| is_set(&session.opts(), "state_queue")),
            // A run inside a run would otherwise wait for itself.
            concurrent: args.concurrent || caller.is_in_state_run,
            is_mock: args.mock,
            safeguards: Safeguards {
                undoes_on_failure: args.undo_on_failure,
                confirm_within: args.confirm_within.map(|TimeSpan(time)| time),
            },
            has_usual_inputs,
            exclusions: args.exclude.unwrap_or_default(),
            is_test_given: args.test.is_some(),
            has_usual_pillar,
            session,
        })
    }

    /// The session to apply states in. As in Salt, `test: True` in grains or pillar makes a dry run the default.
    pub fn applying_session(&self, caller: &Session) -> Arc<Session> {
        if self.is_test_given || caller.is_in_state_run || is_set(&self.session.opts(), "test") {
            return self.session.clone();
        }
        // If the run's own pillar is broken, its compile says so.
        let source = if self.has_usual_pillar { &self.session } else { caller };
        let in_pillar = || source.pillar().ok()?.get("test").cloned();
        if caller.grains().get("test").cloned().or_else(in_pillar).is_some_and(|test| matches!(test, Value::Bool(true)))
        {
            return self.session.nested(&map! { "test" => true }, None, true);
        }
        self.session.clone()
    }

    /// For the low chunks.
    pub fn request(&self, selection: Selection) -> CompileRequest {
        CompileRequest {
            saltenv: self.session.opts().get("saltenv").filter(|name| !name.is_null()).map(Value::to_string),
            exclude_sls: self.exclusions.sls.clone(),
            exclude_ids: self.exclusions.ids.clone(),
            ..CompileRequest::new(selection, Layer::Low)
        }
    }
}

/// Named SLS. An empty list must not fall back to the whole top file.
pub fn named_sls(Names(names): Names) -> CallResult<Selection> {
    if names.is_empty() { Err(CallError::arguments("no SLS was named")) } else { Ok(Selection::Sls(names)) }
}

pub fn is_set(opts: &Map, key: &str) -> bool {
    opts.get(key).is_some_and(Value::is_truthy)
}
