//! Giving files the labels that the policy has for them.

use std::path::PathBuf;

use natron_engine::{
    Action, Actor, Context, Library, Observer, Outcome, Planned, Proposal, Resources, Simulator, fail,
};
use natron_host::{Command, View};
use natron_model::{CallResult, ResourceId, ResourceState, Returned, Undo, arguments};
use natron_regex::{Flags, Regex};
use natron_value::{Map, map};

use super::contexts::ChangedPatterns;
use super::mode::Mode;
use super::{context_to_map, run_all};

pub fn register(library: &mut Library) {
    library.functions.add(fcontext_policy_is_applied).add(fcontext_apply_policy);
    library.add(fcontext_policy_applied);
}

arguments! {
    /// Gives a path the label that the policy has for it.
    struct Applied for "selinux.fcontext_policy_applied" {
        /// The path.
        name: PathBuf,
        /// Whether to include all that a folder holds.
        recursive: bool = false,
    }

    /// Returns what `restorecon` would change, which is empty text if a path has the right label.
    #[nature(read_only, needs_program("semanage"))]
    struct IsApplied for "selinux.fcontext_policy_is_applied" {
        /// The path.
        name: PathBuf,
        /// Whether to include all that a folder holds.
        recursive: bool = false,
    }

    /// Gives a path the label that the policy has for it.
    #[nature(needs_program("semanage"))]
    struct ApplyPolicy for "selinux.fcontext_apply_policy" {
        /// The path.
        name: PathBuf,
        /// Whether to include all that a folder holds.
        recursive: bool = false,
    }
}

/// Each path that `restorecon -v` names, with its old and its new context.
fn parse(printed: &str) -> Vec<[&str; 3]> {
    fn entry(line: &str) -> Option<[&str; 3]> {
        let (rest, new) = line.rsplit_once(" to ").or_else(|| line.rsplit_once("->"))?;
        let (rest, old) = rest.rsplit_once(" from ").or_else(|| rest.rsplit_once(" context "))?;
        let starts = ["Would relabel ", "Relabeled ", "restorecon reset "];
        Some([starts.iter().find_map(|start| rest.strip_prefix(start))?, old, new])
    }
    printed.lines().filter_map(entry).collect()
}

/// For each path, the parts of its context that differ.
fn changes(printed: &str) -> Map {
    let differing = |ours: &str, theirs: &str| {
        let theirs = context_to_map(theirs);
        context_to_map(ours).into_iter().filter(|(part, value)| theirs.get(part) != Some(value)).collect::<Map>()
    };
    let change = |[path, old, new]: [&str; 3]| {
        (path.to_owned(), map! { "old" => differing(old, new), "new" => differing(new, old) })
    };
    parse(printed).into_iter().map(change).collect()
}

#[derive(Clone)]
struct Relabel {
    path: PathBuf,
    recursive: bool,
}

impl Relabel {
    /// `option` is `-n` to change nothing, or `-F` to reset the whole context.
    fn command(&self, view: &View, option: &str) -> CallResult<Command> {
        // restorecon would do nothing, and report success.
        if Mode::running(view)? == Mode::Disabled {
            return fail("SELinux is disabled, so files cannot be labelled");
        }
        Ok(Command::tool("restorecon")
            .args(["-v", option])
            .args(self.recursive.then_some("-R"))
            .arg("--")
            .arg(&self.path))
    }

    fn pending(&self, view: &View) -> CallResult<String> {
        Ok(view.query(&self.command(view, "-n")?)?.checked()?.trim_end().to_owned())
    }

    fn is_reached_by(&self, pattern: &str) -> bool {
        let path = self.path.to_string_lossy();
        let matches = Regex::new(&format!("(?:{pattern})$"), Flags::NONE).and_then(|regex| regex.is_at_start(&path));
        matches.unwrap_or(false) || (self.recursive && pattern.starts_with(&*path))
    }
}

impl Action for Relabel {
    /// Salt's changes.
    type Output = Map;

    /// The record comes from what `restorecon` prints.
    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator
            .state
            .scratch(|changed: &mut ChangedPatterns| changed.relabelled.push((self.path.clone(), self.recursive)));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Map> {
        let output = actor.host.run(&self.command(actor.host, "-F")?)?;
        let labelled = |context: &str| ResourceState::Present(map! { "context" => context });
        for [path, old, new] in parse(&output.stdout) {
            actor.record(ResourceId::new("selinux_label", path), labelled(old), labelled(new));
        }
        Ok(changes(&output.checked()?))
    }
}

fn fcontext_policy_applied(state: Observer<'_>, args: Applied) -> Planned<'_> {
    let action = Relabel { path: args.name, recursive: args.recursive };
    let subject = ResourceId::new("selinux_label", action.path.to_string_lossy());
    let (is_done, has_new_rule) = state.scratch(|changed: &mut ChangedPatterns| {
        let covers = |(path, recursive): &(PathBuf, bool)| match recursive {
            true => action.path.starts_with(path),
            false => action.path == *path && !action.recursive,
        };
        (changed.relabelled.iter().any(covers), changed.patterns.iter().any(|pattern| action.is_reached_by(pattern)))
    });
    let is_coming =
        !state.view.exists(&action.path) && (state.disk().exists(&action.path)? || state.expects_unknown_changes());
    let is_unknown = is_coming || state.awaits_program("restorecon");
    let pending = if is_unknown { String::new() } else { action.pending(state.view)? };
    if is_done || (pending.is_empty() && !is_unknown && !has_new_rule) {
        let comment = format!("SElinux policies are already applied for filespec \"{}\"", action.path.display());
        return Ok(Proposal::nothing(comment).about_all([subject]));
    }
    let mut proposal = Proposal::pending("", changes(&pending));
    let relabelling = proposal.push(action);
    Ok(proposal.done_with(|applied| Ok(Outcome::changed("", applied.output(relabelling)?))).about_all([subject]))
}

fn fcontext_policy_is_applied(context: &Context, args: IsApplied) -> CallResult<String> {
    Relabel { path: args.name, recursive: args.recursive }.pending(&context.host)
}

fn fcontext_apply_policy(context: &Context, args: ApplyPolicy) -> CallResult {
    let output =
        context.host.run(&Relabel { path: args.name, recursive: args.recursive }.command(&context.host, "-F")?)?;
    let mut value = run_all(&output);
    value.insert("changes", changes(&output.stdout));
    Ok(Returned { value: value.into(), retcode: output.code })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_restorecon_prints() {
        let change = map! { "old" => map! { "sel_type" => "var_t" }, "new" => map! { "sel_type" => "www_t" } };
        for line in [
            "Would relabel /srv/a b from u:r:var_t:s0:c1 to u:r:www_t:s0:c1",
            "Relabeled /srv/a b from u:r:var_t:s0 to u:r:www_t:s0",
            "restorecon reset /srv/a b context u:r:var_t:s0->u:r:www_t:s0",
        ] {
            assert_eq!(changes(line), map! { "/srv/a b" => change.clone() }, "{line}");
        }
    }
}
