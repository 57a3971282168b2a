//! The functions that run states.

use std::collections::HashMap;
use std::sync::Arc;

use natron_engine::{RunOptions, Runner};
use natron_inputs::Compiled;
use natron_model::{
    Arguments, CallError, CallResult, CompileRequest, FileEntry, Keywords, Layer, LowState, Minion, Registry, Returned,
    SaltUrl, Selection, arguments, nearest,
};
use natron_secrets::Secrets;
use natron_value::{Map, Value, map};

use super::options::{Names, Run, RunArguments, is_set, named_sls};
use super::settings::StateSettings;
use super::{OPTIONS, disabled};
use crate::functions::switches;
use crate::overrides::Overrides;
use crate::run_lock::RunLock;
use crate::session::Session;

arguments! {
    /// Applies SLS, or without any, everything that the top file assigns.
    #[nature(runs_states, shares_options(OPTIONS))]
    struct Apply for "state.apply" {
        /// The SLS.
        mods: Option<Names>,
        /// `test`, `pillar`, `saltenv`, `pillarenv`, `exclude`, `queue`, `concurrent` and `failhard`.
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
    #[nature(runs_states, shares_options(OPTIONS))]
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

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry
        .add(|session, args: Apply| apply(session, args.options, sls_or_top(args.mods)?))
        .add(|session, mut args: Test| {
            args.options.0.insert("test", true);
            apply(session, args.options, sls_or_top(args.mods)?)
        })
        .add(|session, args: Highstate| apply(session, args.options, Selection::Top(None)))
        .add(|session, args: Top| apply(session, args.options, Selection::Top(Some(args.topfn))))
        .add(|session, args: Sls| apply(session, args.options, named_sls(args.mods)?))
        .add(|session, args: High| apply(session, args.options, Selection::High(args.data)))
        .add(sls_id)
        .add(single)
        .add(low);
}

fn sls_or_top(names: Option<Names>) -> CallResult<Selection> {
    names.map_or(Ok(Selection::Top(None)), named_sls)
}

fn apply(caller: &Session, options: Keywords, selection: Selection) -> CallResult {
    let run = Run::new(caller, options, true)?;
    execute(caller, &run, &run.request(selection, Layer::Low))
}

fn sls_id(caller: &Arc<Session>, args: SlsId) -> CallResult {
    let run = Run::new(caller, args.options, true)?;
    let whole = run.request(named_sls(args.mods)?, Layer::Low);
    execute(caller, &run, &CompileRequest { only_ids: vec![args.id_], ..whole })
}

fn single(caller: &Arc<Session>, args: Single) -> CallResult {
    let own: Vec<&str> = state_keywords(&args.fun).collect();
    let options: Vec<&str> = RunArguments::SIGNATURE.parameters.iter().map(|parameter| parameter.name()).collect();
    let is_option = |key: &Value| key.as_str().is_some_and(|key| options.contains(&key) && !own.contains(&key));
    let (run_options, arguments): (Vec<_>, Vec<_>) = args.arguments.0.into_iter().partition(|(key, _)| is_option(key));
    for name in arguments.iter().filter_map(|(key, _)| key.as_str()).filter(|name| !own.contains(name)) {
        if let Some(near) = nearest(name, own.iter().chain(&options).copied())
            && !crate::python::state_may_take(caller, &args.fun, name)?
        {
            return Err(CallError::Arguments(format!("{} has no argument '{name}'. Did you mean '{near}'?", args.fun)));
        }
    }
    let high = one_state(&args.name, &args.fun, &args.name, arguments)?;
    apply(caller, Keywords(run_options.into_iter().collect()), high)
}

fn state_keywords(function: &str) -> impl Iterator<Item = &'static str> {
    let signature = natron_domains::library().states().find(|(name, _)| *name == function);
    signature.into_iter().flat_map(|(_, signature)| signature.keywords())
}

fn low(caller: &Arc<Session>, Low { mut data, options }: Low) -> CallResult {
    let mut take = |key| data.remove(key).ok_or_else(|| CallError::Arguments(format!("the chunk has no '{key}'")));
    let (module, function, name) = (take("state")?, take("fun")?, take("name")?);
    let id = data.remove("__id__").unwrap_or_else(|| name.clone());
    data.retain(|key, _| !matches!(key.as_str(), Some("__sls__" | "__env__")));
    let results = apply(caller, options, one_state(&id, &format!("{module}.{function}"), &name, data)?)?;
    // Salt returns the one result without its tag.
    let only = results.value.as_map().filter(|all| all.len() == 1).and_then(Map::first).map(|(_, one)| one.clone());
    Ok(Returned { value: only.unwrap_or(results.value), ..results })
}

fn one_state(
    id: &Value,
    function: &str,
    name: &Value,
    arguments: impl IntoIterator<Item = (Value, Value)>,
) -> CallResult<Selection> {
    let Some((module, function)) = function.split_once('.') else {
        return Err(CallError::Arguments(format!("'{function}' is not a state function such as pkg.installed")));
    };
    let mut body = vec![Value::from(function), map! { "name" => name }.into()];
    body.extend(arguments.into_iter().map(|(key, value)| map! { key => value }.into()));
    Ok(Selection::High(map! { id.to_string() => map! { module => body } }))
}

fn execute(caller: &Session, run: &Run, request: &CompileRequest) -> CallResult {
    let _lock = match (!run.concurrent).then(|| RunLock::take(&caller.job, run.queue)).transpose() {
        Ok(lock) => lock,
        Err(reason) => return Ok(super::failure([reason])),
    };
    // The host may have been frozen while this run waited for its turn.
    switches::follow_grains_file(caller)?;
    if let Some(refusal) = disabled::refusal(caller, &request.selection) {
        // `module.run` would take a mere return for success.
        return if caller.is_in_state_run { Err(CallError::Failed(refusal.value.to_string())) } else { Ok(refusal) };
    }
    let session = &run.applying_session(caller);
    let mut low = match super::compile(session, request) {
        Ok(Compiled::Low(low)) => low,
        Ok(_) => return Err(CallError::failed("the master compiled another layer than was asked for")),
        Err(errors) => return Ok(errors),
    };
    if let Some(failure) = low.as_empty_run() {
        return Ok(failure);
    }
    let settings = StateSettings::of(session)?;
    settings.prepare(&mut low);
    session.job.master.prefetch(&sources(session, &low)?)?;

    let (opts, job, total) = (session.opts(), session.job.clone(), low.chunks.len());
    let hidden = redacted_ids(&job.secrets.lock(), &low);
    let options = RunOptions {
        test: is_set(&opts, "test"),
        failhard: is_set(&opts, "failhard"),
        strict_arguments: is_set(&opts, "strict_arguments"),
        tree_states: Some(Box::new(crate::python::States(session.clone()))),
        on_start: Some(Box::new(move |chunk, number| {
            let id = hidden.get(&chunk.id).unwrap_or(&chunk.id);
            job.daemon.report_progress(format!("{}/{total} {} {id}", number + 1, chunk.full_function()));
        })),
    };
    // A `reload_pillar` that fails must not lose the results.
    let pillar = session.pillar()?;
    let library = natron_domains::library();
    let runner = Runner { library, host: &session.host, executor: session.as_ref(), options: &options };
    let mut report = runner.run_barring(&low, &|chunk| settings.bar(chunk));
    session.hand_in_answers();
    let (overrides, given) = (Overrides::load(&session.job), session.pillar_overrides());
    overrides.warn(given, &pillar, &mut report.results);
    if !options.test {
        overrides.record(&session.job, &low, given, !request.only_ids.is_empty());
    }
    settings.trim(&request.selection, &mut report);
    Ok(Returned { retcode: if report.succeeded() { 0 } else { 2 }, value: report.into_value() })
}

/// What the progress line shows for each ID that holds a secret.
fn redacted_ids(secrets: &Secrets, low: &LowState) -> HashMap<String, String> {
    let redactor = secrets.redactor();
    let ids = low.chunks.iter().map(|chunk| (&chunk.id, redactor.text(&chunk.id)));
    ids.filter(|(id, shown)| *id != shown).map(|(id, shown)| (id.clone(), shown)).collect()
}

/// The templates that the run is sure to read. Plain sources are fetched only if the target differs.
fn sources(session: &Session, low: &LowState) -> CallResult<Vec<FileEntry>> {
    let mut entries = Vec::new();
    for chunk in low.chunks.iter().filter(|chunk| is_set(&chunk.args, "template")) {
        let sources = chunk.args.get("source").map(Value::one_or_many).unwrap_or_default();
        for url in sources.iter().filter_map(Value::as_str).filter_map(SaltUrl::parse) {
            let manifest = session.files()?.manifest(url.environment.as_ref().unwrap_or(&chunk.environment))?;
            entries.extend(manifest.files.get(&url.path).cloned());
        }
    }
    Ok(entries)
}
