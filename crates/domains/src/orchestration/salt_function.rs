//! `salt.function`.

use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_model::{Call, OneOrMany, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::actions::RunOnMinions;
use super::require_master;
use super::returns::{MinionReturn, Tolerance, by_minion, names};

arguments! {
    /// In an orchestration, runs a function on minions. It fails if one fails, returns `False` or is missing, or if
    /// none matches.
    #[unsupported(ssh, roster, ret, ret_config, ret_kwargs, expr_form)]
    pub struct SaltFunction for "salt.function" {
        /// The function, such as `cmd.run`.
        name: String,
        /// The minions.
        tgt: Value,
        /// The kind of target, such as `grain` or `compound`.
        _tgt_type: Option<String>,
        /// With `False`, minions that are not connected give only a warning.
        expect_minions: bool = true,
        /// Minions whose failure gives only a warning.
        fail_minions: OneOrMany<String>,
        /// A function that is called on the master with each return. Unless it gives a true value, that minion failed.
        fail_function: Option<String>,
        /// The function's positional arguments.
        arg: Option<Value>,
        /// The function's keyword arguments.
        kwarg: Option<Map>,
        /// How many seconds to wait for a minion that gives no sign of life.
        _timeout: Option<f64>,
        /// How many minions run at a time: a number, or a share such as `25%`.
        _batch: Option<String>,
        /// How many seconds to pause before the next minion of a batch starts.
        _batch_wait: Option<f64>,
        /// Runs on only this many of the connected minions, chosen at random.
        _subset: Option<usize>,
        /// After a failure, starts no further minion of a batch and no further step.
        _failhard: Option<bool>,
    }
}

pub fn plan(state: Observer<'_>, args: SaltFunction) -> Planned<'_> {
    require_master(state)?;
    if let Some(judge) = args.fail_function.as_ref().filter(|judge| !state.minion.has(judge)) {
        return fail(format!("The fail_function '{judge}' is not available."));
    }
    let mut job = Call { kwargs: args.kwarg.clone().unwrap_or_default(), ..Call::new(&args.name) };
    job.args = match &args.arg {
        Some(Value::Str(words)) => words.split_whitespace().map(Value::from).collect(),
        Some(list) => list.one_or_many().to_vec(),
        None => Vec::new(),
    };
    let preview = format!("Function {} would be executed on target {}", args.name, args.tgt);
    let mut proposal = Proposal::pending(preview, Map::new());
    if matches!(args.arg, Some(Value::Str(_))) {
        proposal = proposal.warn("Please specify 'arg' as a list of arguments.");
    }
    let returns = proposal.push(RunOnMinions::new(state.chunk, &args.tgt, job, args.fail_function.clone()));
    Ok(proposal.done_with(move |applied| Ok(outcome(&args, applied.output(returns)?))).about_nothing())
}

fn outcome(args: &SaltFunction, mut returns: Vec<MinionReturn>) -> Outcome {
    let mut tolerance = Tolerance::new(args.expect_minions, &args.fail_minions);
    tolerance.drop_absent(&mut returns);
    if returns.is_empty() {
        return Outcome { warnings: tolerance.warnings, ..Outcome::failed("No minions responded") };
    }
    let function = &args.name;
    let failed = tolerance.unexcused(returns.iter().filter(|one| !one.is_success()));
    let (verdict, mut comment) = match failed.as_slice() {
        [] => (Verdict::Succeeded, "Function ran successfully.".to_owned()),
        _ => (Verdict::Failed, format!("Running function {function} failed on minions: {}", names(failed))),
    };
    let returned: Vec<_> = returns.iter().filter(|one| one.has_returned()).collect();
    if !returned.is_empty() {
        comment += &format!(" Function {function} ran on {}.", names(returned));
    }
    let changes = map! { "ret" => by_minion(&returns) };
    Outcome { warnings: tolerance.warnings, ..Outcome::new(verdict, comment, changes) }
}
