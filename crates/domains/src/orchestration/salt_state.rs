//! `salt.state`.

use std::rc::Rc;

use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_model::{Call, CallResult, JobStatus, OneOrMany, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::actions::RunOnMinions;
use super::require_master;
use super::returns::{MinionReturn, Tolerance, by_minion, names};

arguments! {
    /// In an orchestration, applies states on minions. It fails if one fails or is missing, or if none matches.
    #[unsupported(ssh, roster, ret, ret_config, ret_kwargs, expr_form)]
    pub struct SaltState for "salt.state" {
        /// Has no effect.
        _name: Value,
        /// The minions.
        tgt: Value,
        /// The kind of target, such as `grain` or `compound`.
        _tgt_type: Option<String>,
        /// Applies everything that the top file assigns.
        highstate: bool = false,
        /// The SLS to apply.
        sls: OneOrMany<String>,
        /// Applies everything that this top file assigns.
        top: Option<String>,
        /// Uses only this environment of `file_roots`.
        saltenv: Option<String>,
        /// Makes this step a dry run. `False` never makes it a real one within a dry run.
        test: Option<bool>,
        /// Pillar data for the minions' run.
        pillar: Option<Map>,
        /// Uses only this environment of `pillar_roots`.
        pillarenv: Option<String>,
        /// With `False`, minions that are not connected and a target that matches none give only a warning.
        expect_minions: bool = true,
        /// The SLS or IDs to leave out.
        exclude: Option<Value>,
        /// Minions whose failure gives only a warning.
        fail_minions: OneOrMany<String>,
        /// How many other minions may fail.
        allow_fail: usize = 0,
        /// Runs even while another run is under way on a minion.
        concurrent: bool = false,
        /// How many seconds to wait for a minion that gives no sign of life.
        _timeout: Option<f64>,
        /// How many minions run at a time: a number, or a share such as `25%`.
        _batch: Option<String>,
        /// How many seconds to pause before the next minion of a batch starts.
        _batch_wait: Option<f64>,
        /// Waits for a run that is under way on a minion, instead of failing.
        queue: bool = false,
        /// Runs on only this many of the connected minions, chosen at random.
        _subset: Option<usize>,
        /// After a failure, starts no further minion of a batch and no further step.
        _failhard: Option<bool>,
    }
}

pub fn plan(state: Observer<'_>, args: SaltState) -> Planned<'_> {
    require_master(state)?;
    let job = job(&args)?;
    let dry_run = RunOnMinions::new(state.chunk, &args.tgt, job.clone().kwarg("test", true), None);
    let real_run = RunOnMinions::new(state.chunk, &args.tgt, job, None);

    let args = Rc::new(args);
    let preview_args = args.clone();
    let mut proposal = Proposal::pending("", Map::new());
    let returns = proposal.push(real_run);
    let proposal = proposal
        .previewed_by(dry_run, move |returns| Ok(outcome(&preview_args, returns?)))
        .done_with(move |applied| Ok(outcome(&args, applied.output(returns)?)));
    Ok(proposal.about_nothing())
}

fn job(args: &SaltState) -> CallResult<Call> {
    let mut call = match (args.highstate, &args.top, args.sls.0.as_slice()) {
        (true, ..) => Call::new("state.highstate"),
        (_, Some(top), _) => Call::new("state.top").arg(top),
        (.., []) => return fail("No highstate or sls specified, no execution made"),
        (.., names) => Call::new("state.sls").arg(names.join(",")),
    };
    call.kwargs = map! {
        "test" => args.test,
        "pillar" => args.pillar.clone(),
        "pillarenv" => args.pillarenv.clone(),
        "saltenv" => args.saltenv.clone(),
        "exclude" => args.exclude.clone(),
        "queue" => args.queue,
        "concurrent" => args.concurrent,
    };
    call.kwargs.retain(|_, value| !value.is_null());
    Ok(call)
}

fn outcome(args: &SaltState, mut returns: Vec<MinionReturn>) -> Outcome {
    let mut tolerance = Tolerance::new(args.expect_minions, &args.fail_minions);
    if returns.is_empty() {
        let reason = format!("No minions matched the target {}.", args.tgt);
        if args.expect_minions {
            return Outcome::failed(format!("No minions returned\n{reason}"));
        }
        tolerance.warnings.push(reason);
    }
    tolerance.drop_absent(&mut returns);
    let failed = tolerance.unexcused(returns.iter().filter(|one| has_failed(one)));
    let (changed, unchanged): (Vec<_>, Vec<_>) = returns.iter().partition(|one| has_failed(one) || has_changed(one));
    let changes = match changed.as_slice() {
        [] => Map::new(),
        _ => map! { "out" => "highstate", "ret" => by_minion(changed.iter().copied()) },
    };
    if failed.len() > args.allow_fail {
        let details: String =
            failed.iter().filter_map(|one| failure_detail(one)).map(|line| format!("\n{line}")).collect();
        let comment = format!("Run failed on minions: {}{details}", names(failed));
        return Outcome { warnings: tolerance.warnings, ..Outcome::new(Verdict::Failed, comment, changes) };
    }
    if !failed.is_empty() {
        tolerance.warnings.push(format!("Failed, as allow_fail allows: {}", names(failed)));
    }
    let mut comment = "States ran successfully.".to_owned();
    for (words, minions) in [("Updating", changed), ("No changes made to", unchanged)] {
        if !minions.is_empty() {
            comment += &format!(" {words} {}.", names(minions));
        }
    }
    let verdict = if returns.iter().any(|one| one.is_pending) { Verdict::Pending } else { Verdict::Succeeded };
    Outcome { warnings: tolerance.warnings, ..Outcome::new(verdict, comment, changes) }
}

fn has_failed(run: &MinionReturn) -> bool {
    run.status != JobStatus::Succeeded || run.value.as_map().is_none()
}

fn has_changed(run: &MinionReturn) -> bool {
    run.has_changes || run.is_pending
}

/// Why a minion failed, unless its states' results tell.
fn failure_detail(run: &MinionReturn) -> Option<String> {
    let MinionReturn { minion, value, .. } = run;
    let errors = || value.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>().join("; ");
    match value {
        _ if !run.has_returned() => Some(format!("Minion {minion} did not return a state result.")),
        Value::Map(_) => None,
        _ => Some(format!("Minion {minion} returned errors: {}", errors())),
    }
}
