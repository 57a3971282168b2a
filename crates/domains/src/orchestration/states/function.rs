//! `salt.function`.

use natron_engine::{Observer, Outcome, Plan, Planned, fail};
use natron_model::{Call, CallResult, Ending, OneOrMany, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::returns::{Return, Tolerance, by_minion, gather, names};

arguments! {
    /// In an orchestration, runs a function on minions. It fails if one fails, returns `False` or is missing, or if
    /// none matches.
    #[unsupported(ssh, roster, ret, ret_config, ret_kwargs, expr_form)]
    pub struct Function for "salt.function" {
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

pub fn plan(state: Observer<'_>, args: Function) -> Planned<'_> {
    super::require_master(state)?;
    if let Some(judge) = args.fail_function.as_ref().filter(|judge| !state.minion.has(judge)) {
        return fail(format!("The fail_function '{judge}' is not available."));
    }
    let mut job = Call { kwargs: args.kwarg.clone().unwrap_or_default(), ..Call::new(&args.name) };
    let is_text = matches!(args.arg, Some(Value::Str(_)));
    job.args = match &args.arg {
        Some(Value::Str(words)) => words.split_whitespace().map(Value::from).collect(),
        Some(list) => list.one_or_many().to_vec(),
        None => Vec::new(),
    };
    let preview = format!("Function {} would be executed on target {}", args.name, args.tgt);
    let plan = Plan::change(preview, Map::new(), move |_| judge(state, &args, gather(state, &args.tgt, job)?));
    Ok(if is_text { plan.warn("Please specify 'arg' as a list of arguments.") } else { plan })
}

fn judge(state: Observer<'_>, args: &Function, mut returns: Vec<Return>) -> CallResult<Outcome> {
    let mut tolerance = Tolerance::new(args.expect_minions, &args.fail_minions);
    tolerance.drop_absent(&mut returns);
    if returns.is_empty() {
        return Ok(Outcome { warnings: tolerance.warnings, ..Outcome::failed("No minions responded") });
    }
    let mut failed = Vec::new();
    for one in &returns {
        let has_succeeded = one.ending == Ending::Succeeded && one.value != Value::Bool(false);
        let is_approved = |judge| state.call(Call::new(judge).arg(&one.value)).map(|verdict| verdict.is_truthy());
        if !has_succeeded || args.fail_function.as_ref().map(is_approved).transpose()? == Some(false) {
            failed.push(one);
        }
    }
    let (function, failed) = (&args.name, tolerance.unexcused(failed));
    let (verdict, mut comment) = match failed.as_slice() {
        [] => (Verdict::Succeeded, "Function ran successfully.".to_owned()),
        _ => (Verdict::Failed, format!("Running function {function} failed on minions: {}", names(failed))),
    };
    if returns.iter().any(Return::has_returned) {
        comment += &format!(" Function {function} ran on {}.", names(returns.iter().filter(|one| one.has_returned())));
    }
    let changes = map! { "ret" => by_minion(&returns) };
    Ok(Outcome { warnings: tolerance.warnings, ..Outcome::new(verdict, comment, changes) })
}
