//! `fleet.*`: what the tree would do to the fleet.

use std::path::PathBuf;

use natron_model::{CallError, CallResult, OneOrMany, Registry, Returned, Selection, arguments, to_data};

use super::RunnerContext;
use crate::review::{Asker, ProposedTrees, Survey};

arguments! {
    /// Compiles for each minion from its cached grains, and reports each distinct problem once. Nothing runs on any
    /// minion. It fails on an error, and if a minion could not be checked to the end.
    struct Check for "fleet.check" {
        /// The minions to check.
        tgt: String = "*",
        /// The kind of target, such as `grain` or `compound`.
        tgt_type: String = "glob",
        /// SLS to check in place of the highstate, separated by commas.
        mods: OneOrMany<String>,
    }

    /// Shows how states and files would change if the `salt/` and `pillar/` of a folder, or a git ref,
    /// replaced the live trees.
    /// No state runs on any minion. Commands in that pillar's templates run on the master, as the live pillar's do.
    struct Diff for "fleet.diff" {
        /// The folder. What is not the path of one counts as `ref`.
        dir: Option<PathBuf>,
        /// The minions to compare for.
        tgt: String = "*",
        /// The kind of target, such as `grain` or `compound`.
        tgt_type: String = "glob",
        /// SLS to compare in place of the highstate, separated by commas.
        mods: OneOrMany<String>,
        /// In place of a folder: a branch, tag or commit. It becomes `base` in each git remote and checkout that has it.
        r#ref: Option<String>,
        /// Whether connected minions are asked the read-only calls of templates that have no recorded answer.
        ask: bool = true,
    }
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(check).add(diff);
}

fn check(context: &RunnerContext, Check { tgt, tgt_type, mods }: Check) -> CallResult {
    let Some(survey) = survey(context, &tgt, &tgt_type, mods)? else { return Ok(no_match()) };
    let report = finish(context, survey.check())?;
    Ok(Returned { value: to_data(&report)?, retcode: (!report.ok).into() })
}

fn diff(context: &RunnerContext, Diff { dir, tgt, tgt_type, mods, r#ref, ask }: Diff) -> CallResult {
    let proposal = match (dir, r#ref) {
        (Some(dir), None) if dir.is_absolute() => ProposedTrees::Folder(dir),
        (Some(name), None) => ProposedTrees::Ref(name.display().to_string()),
        (None, Some(reference)) => ProposedTrees::Ref(reference),
        _ => return Err(CallError::arguments("fleet.diff needs either a folder ('dir') or ref=")),
    };
    let Some(survey) = survey(context, &tgt, &tgt_type, mods)? else { return Ok(no_match()) };
    let asker = ask.then(|| Asker { user: context.caller.user.clone(), parents: context.caller.parents.clone() });
    let report = finish(context, survey.diff(proposal, asker))?;
    Ok(Returned { value: to_data(&report)?, retcode: (!report.check.ok).into() })
}

fn survey(context: &RunnerContext, target: &str, kind: &str, mods: OneOrMany<String>) -> CallResult<Option<Survey>> {
    let minions = context.select(
        target,
        kind,
        Some(if mods.0.is_empty() { "state.show_highstate" } else { "state.show_sls" }),
    )?;
    let names: Vec<_> = mods.0.iter().flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect();
    let selection = if names.is_empty() { Selection::Top(None) } else { Selection::Sls(names) };
    let has_minions = !minions.matched.is_empty() || !minions.excluded.is_empty();
    let includes_reactor = context.caller.user.is_unlimited();
    Ok(has_minions.then(|| Survey { master: context.master.clone(), selection, minions, includes_reactor }))
}

fn finish<T>(context: &RunnerContext, survey: impl Future<Output = anyhow::Result<T>>) -> CallResult<T> {
    context.wait_unless_stopped(survey).map_err(CallError::Failed)?.map_err(|error| context.error(error))
}

pub(super) fn no_match() -> Returned {
    Returned { value: "No minions matched the target.".into(), retcode: 2 }
}
