//! `state.orchestrate`: the ordinary engine, run by the master on itself.

mod host;
mod python;
mod returners;
mod saltutil;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use natron_bus::layer::{self, CompileLayer};
use natron_engine::RunOptions;
use natron_jobs::ClearResult;
use natron_model::{
    Call, CallResult, CompileRequest, Diagnostics, Jid, Layer, LowState, Minion, OneOrMany, Registry, Returned,
    Selection, Unsupported, arguments,
};
use natron_value::{Map, Value, map};

use super::RunnerContext;

pub use self::host::{Identity, MasterHost};
pub use self::python::OnMaster;
pub use self::returners::PythonReturners;

arguments! {
    /// Runs SLS on the master. Their `salt.state` and `salt.function` states send jobs to minions, in order.
    #[unsupported(orchestration_jid)]
    pub struct Orchestrate for "state.orchestrate" | "state.orch" | "state.sls" {
        /// The SLS, separated by commas.
        mods: OneOrMany<String>,
        /// The environment of `file_roots` that holds them.
        saltenv: String = "base",
        /// Shows what would change, and changes nothing.
        test: Option<bool>,
        /// SLS to leave out, separated by commas, or a list of `{sls: NAME}` and `{id: ID}`.
        exclude: OneOrMany<Value>,
        /// Pillar data for the orchestration's own templates.
        pillar: Option<Map>,
        /// Uses only this environment of `pillar_roots`.
        pillarenv: Option<String>,
        _pillar_enc: Unsupported,
    }

    /// Shows an orchestration's states, without running them.
    struct Show for "state.orchestrate_show_sls" | "state.orch_show_sls" {
        /// The SLS, separated by commas.
        mods: OneOrMany<String>,
        /// The environment of `file_roots` that holds them.
        saltenv: String = "base",
        /// What the templates see as `opts.test`.
        test: Option<bool>,
        /// Has no effect: orchestrations never wait for each other.
        _queue: Option<bool>,
        /// Pillar data for the orchestration's own templates.
        pillar: Option<Map>,
        /// Uses only this environment of `pillar_roots`.
        pillarenv: Option<String>,
        _pillar_enc: Unsupported,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(orchestrate).add(show);
}

fn orchestrate(context: &RunnerContext, args: Orchestrate) -> CallResult {
    let id = Identity::of(&context.master)?.id.clone();
    let request = args.request()?;
    let (jid, result) = context.record(id.clone(), &args.to_call(), |context, jid| {
        context.caller.remark(&format!("Orchestration {jid} has started. It goes on if this terminal closes."));
        let result = match compile::<layer::Low>(context, &args, request, Some(jid)) {
            Ok((host, low)) => run(context, host, &low),
            Err(errors) => ClearResult::returned(listed(&errors), 1),
        };
        ClearResult { is_state_run: true, ..result }
    })?;
    context.show_as_states();
    let retcode = result.retcode;
    let value = context.with_steps(&jid, result)?;
    let value = map! { "data" => map! { &id => value }, "outputter" => "highstate", "retcode" => retcode };
    Ok(Returned { value: value.into(), retcode })
}

fn show(context: &RunnerContext, Show { mods, saltenv, test, pillar, pillarenv, _pillar_enc, .. }: Show) -> CallResult {
    let args = Orchestrate { mods, saltenv, test, exclude: OneOrMany(Vec::new()), pillar, pillarenv, _pillar_enc };
    let (value, retcode) = match compile::<layer::High>(context, &args, args.request()?, None) {
        Ok((_, high)) => (high.into(), 0),
        Err(errors) => (context.caller.redact(&listed(&errors)).into_inner(), 1),
    };
    Ok(Returned { value: map! { &Identity::of(&context.master)?.id => value }.into(), retcode })
}

impl Orchestrate {
    fn request(&self) -> CallResult<CompileRequest> {
        let split = |names: &str| -> Vec<String> {
            names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
        };
        let names = split(&self.mods.0.join(","));
        if names.is_empty() {
            return Err(natron_model::CallError::arguments("no SLS was named"));
        }
        let mut request = CompileRequest::new(Selection::Sls(names), Layer::Low);
        request.saltenv = Some(self.saltenv.clone());
        for item in &self.exclude.0 {
            match item.get("id") {
                Some(id) => request.exclude_ids.push(id.to_string()),
                None => request.exclude_sls.extend(split(&item.get("sls").unwrap_or(item).to_string())),
            }
        }
        Ok(request)
    }

    /// For the history.
    fn to_call(&self) -> Call {
        let mut kwargs = map! {
            "saltenv" => Some(self.saltenv.clone()).filter(|name| name != "base"),
            "test" => self.test,
            "exclude" => self.exclude.0.clone(),
            "pillar" => self.pillar.clone(),
            "pillarenv" => self.pillarenv.clone(),
        };
        kwargs.retain(|_, value| value.is_truthy());
        Call { kwargs, ..Call::new("state.orchestrate") }.arg(self.mods.0.join(","))
    }
}

fn compile<L: CompileLayer>(
    context: &RunnerContext,
    args: &Orchestrate,
    request: CompileRequest,
    jid: Option<&Jid>,
) -> Result<(Arc<MasterHost>, L::Output), Diagnostics> {
    let mut opts = map! { "saltenv" => &args.saltenv, "pillarenv" => args.pillarenv.clone(), "jid" => jid };
    opts.insert("test", args.test);
    opts.retain(|_, value| !value.is_null());
    let host = MasterHost::new(context, &opts, Some(args.pillar.clone().unwrap_or_default()))?;
    let compiled = host.compile::<L>(request)?;
    Ok((host, compiled))
}

fn listed(Diagnostics(errors): &Diagnostics) -> Value {
    errors.iter().map(ToString::to_string).collect()
}

fn run(context: &RunnerContext, host: Arc<MasterHost>, low: &LowState) -> ClearResult {
    let started = jiff::Timestamp::now();
    // A `state` slot may read any part of an earlier step's result.
    let has_slots =
        low.chunks.iter().any(|chunk| chunk.args.values().any(|value| value.to_string().contains("__slot__:state:")));
    host.keeps_all_results.store(has_slots, Ordering::Relaxed);
    let opts = host.opts();
    let caller = context.caller.clone();
    let total = low.chunks.len();
    let is_set = |key| opts.get(key).is_some_and(Value::is_truthy);
    let options = RunOptions {
        test: is_set("test"),
        failhard: is_set("failhard"),
        strict_arguments: is_set("strict_arguments"),
        tree_states: Some(Box::new(python::States(host.clone()))),
        on_start: Some(Box::new(move |chunk, number| {
            caller.remark(&format!("{}/{total} {} {}", number + 1, chunk.full_function(), chunk.id));
        })),
        ..RunOptions::default()
    };
    let library = natron_domains::library();
    let report =
        natron_engine::Runner { library, host: &host.machine, executor: host.as_ref(), options: &options }.run(low);
    let retcode = (!report.succeeded() || report.results.is_empty()).into();
    ClearResult::returned(report.into_record(low, &options, started), retcode)
}
