//! The `git` functions that compare, rewrite and export commits.

use std::path::Path;

use natron_engine::Context;
use natron_engine::command::{CommaList, CommandLine};
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::Value;

use super::client::{GitSetup, operand};
use super::commands::{Invocation, git_commands, names};
use super::functions::{command_line, in_repository, options};
use crate::file::expand_home;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(archive).add(discard_local_changes).add(merge_base).add(merge_tree).add(rebase).add(symbolic_ref);
}

git_commands! {
    /// Returns the commit from which some revisions have parted.
    struct MergeBase for "git.merge_base" {
        /// The revisions.
        refs: CommaList<String>,
        /// Whether to find the base for merging them all at once.
        octopus: bool = false,
        /// Whether to only tell if the first of two is an ancestor of the second.
        is_ancestor: bool = false,
        /// Whether to return the first one that no other leads to.
        independent: bool = false,
        /// A branch, to find where one revision, or else `HEAD`, has forked from it.
        fork_point: Option<String>,
    } then {
        /// Whether to return a list of all the best bases.
        all: bool = false,
    }

    /// Rebases the branch that is checked out, and returns what git said.
    struct Rebase for "git.rebase" {
        /// The new base, and perhaps the branch after it.
        rev: CommandLine = "master",
    }

    /// Returns what a symbolic ref points to, or changes it.
    struct SymbolicRef for "git.symbolic_ref" {
        /// Such as `HEAD`.
        r#ref: String,
        /// Its new target, such as `refs/heads/main`.
        value: Option<String>,
    }
}

in_repository! {
    /// Writes the files of a revision into an archive.
    struct Archive for "git.archive" {
        /// The archive. Its ending tells the format.
        output: String,
        /// The revision.
        rev: String = "HEAD",
        /// What each name in it starts with. By default the repository's folder and a slash.
        prefix: Option<String>,
        /// Options for git itself.
        git_opts: Option<CommandLine>,
        /// Such as `tar.gz` or `zip`, whatever the ending.
        format: Option<String>,
    }

    /// Takes back the changes that are not staged, and returns what git said.
    struct DiscardLocalChanges for "git.discard_local_changes" {
        /// Only in this file or folder.
        path: String = ".",
    }

    /// Returns what merging two revisions would change, as `git merge-tree` shows it.
    #[nature(read_only)]
    struct MergeTree for "git.merge_tree" {
        /// One revision.
        ref1: String,
        /// The other.
        ref2: String,
        /// Their common ancestor. By default the best one.
        base: Option<String>,
    }
}

fn archive(context: &Context, args: Archive) -> CallResult<bool> {
    let host = &context.host;
    let folder = expand_home(host, &args.cwd);
    let usual_prefix = || format!("{}/", Path::new(&folder).file_name().unwrap_or_default().display());
    let prefix = args.prefix.clone().unwrap_or_else(usual_prefix);
    let mut own_options = vec![format!("--output={}", expand_home(host, &args.output))];
    own_options.extend((!prefix.is_empty() && prefix != "/").then(|| format!("--prefix={prefix}")));
    own_options.extend(args.format.iter().map(|format| format!("--format={format}")));
    let git_options = options(args.git_opts.as_ref())?;
    let words = command_line(&git_options, &["archive"], &own_options, Some(&args.rev))?;
    let setup = args.setup(context);
    // Git empties the output before it looks for the revision.
    setup.on(host).read(&command_line(&git_options, &["rev-parse", "--verify"], &[], Some(&args.rev))?)?;
    setup.on(host).run(host, &words)?;
    Ok(true)
}

fn discard_local_changes(context: &Context, args: DiscardLocalChanges) -> CallResult<String> {
    Ok(args.setup(context).on(&context.host).run(&context.host, &["checkout", "--", &args.path])?)
}

fn merge_base(context: &Context, args: MergeBase) -> CallResult<Value> {
    let fork_point = names(&args.fork_point)?;
    let modes = [
        (args.octopus, "--octopus"),
        (args.is_ancestor, "--is-ancestor"),
        (args.independent, "--independent"),
        (!fork_point.is_empty(), "--fork-point"),
    ];
    let mut command = vec!["merge-base"];
    command.extend(modes.iter().filter(|(is_chosen, _)| *is_chosen).map(|(_, flag)| *flag));
    let revisions = names(&args.refs.0)?;
    let mistake = if command.len() > 2 {
        Some("Only one of 'octopus', 'independent', 'is_ancestor', and 'fork_point' is permitted")
    } else if args.all && command.len() > 1 && !args.octopus {
        Some("The 'all' argument is not compatible with 'independent', 'is_ancestor', or 'fork_point'")
    } else if args.is_ancestor && revisions.len() != 2 {
        Some("Two refs/commits are required if 'is_ancestor' is True")
    } else if !fork_point.is_empty() && revisions.len() > 1 {
        Some("At most one ref/commit can be passed if 'fork_point' is specified")
    } else {
        None
    };
    if let Some(mistake) = mistake {
        return Err(CallError::arguments(mistake));
    }
    command.extend(args.all.then_some("--all"));
    let git = args.invocation(context)?;
    let found = git.setup().on(&context.host).find(&git.words(&command, &[fork_point, revisions].concat())?)?;
    match found {
        _ if args.is_ancestor => Ok(found.is_some().into()),
        None => Err(CallError::failed("The revisions have no common ancestor")),
        Some(bases) if args.all => Ok(bases.lines().collect()),
        Some(bases) => Ok(bases.lines().next().into()),
    }
}

fn merge_tree(context: &Context, args: MergeTree) -> CallResult<String> {
    let setup = args.setup(context);
    let git = setup.on(&context.host);
    let one = operand(&args.ref1)?;
    let other = operand(&args.ref2)?;
    let base = match &args.base {
        Some(base) => Some(base.clone()),
        None => git.find(&["merge-base", one, other])?,
    };
    let base =
        base.ok_or_else(|| CallError::failed(format!("Unable to determine merge base for {one} and {other}")))?;
    Ok(git.read(&["merge-tree", operand(&base)?, one, other])?)
}

fn rebase(context: &Context, args: Rebase) -> CallResult<String> {
    let git = args.invocation(context)?;
    if git.own_options.iter().any(|option| option == "-i" || option == "--interactive") {
        return Err(CallError::arguments("Interactive rebases are not supported"));
    }
    git.run(&["rebase"], &names(&options(Some(&args.rev))?)?)
}

fn symbolic_ref(context: &Context, args: SymbolicRef) -> CallResult<String> {
    args.invocation(context)?.run(&["symbolic-ref"], &names([&args.r#ref].into_iter().chain(&args.value))?)
}
