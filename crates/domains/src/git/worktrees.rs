//! The `git` functions for a repository's further working trees.

use std::path::Path;

use natron_engine::command::CommandLine;
use natron_engine::{Context, fail};
use natron_host::View;
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, Value, map};

use super::client::{GitSetup, operand};
use super::commands::{Invocation, git_commands, names};
use super::functions::{in_repository, options};
use crate::file::expand_home;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list).add(add).add(prune).add(remove);
}

git_commands! {
    /// Makes a further working tree, and returns what git said.
    struct Add for "git.worktree_add" {
        /// Its folder.
        worktree_path: String,
        /// The revision to start from. By default `HEAD`.
        r#ref: Option<String>,
        /// Whether a branch that exists already is moved to that revision.
        reset_branch: bool = false,
        /// Whether to go on if another working tree has the branch.
        force: bool = false,
        /// Whether to make no branch.
        detach: bool = false,
    } then {
        /// The new branch. By default it is named like the folder.
        branch: Option<String>,
    }

    /// Forgets the working trees whose folders are gone, and returns what git said.
    struct Prune for "git.worktree_prune" {
        /// Whether to only tell of them.
        dry_run: bool = false,
        /// Whether to name them.
        verbose: bool = true,
        /// Only those that are older than this, such as `1.day.ago`.
        expire: Option<String>,
    }
}

in_repository! {
    /// Returns the `HEAD` and `branch` of each working tree, and whether it is `detached` or `stale`.
    #[nature(read_only)]
    struct List for "git.list_worktrees" {
        /// Whether to list only those whose folders are gone, in place of the others.
        stale: bool = false,
        /// Whether to list both kinds.
        all: bool = false,
    }

    /// Removes the folder of a further working tree, with any uncommitted changes. `git.worktree_prune` then forgets it.
    struct Remove for "git.worktree_rm" {}
}

pub(super) fn is_in_further_worktree(view: &View, setup: &GitSetup) -> bool {
    let own_folder = setup.on(view).read(&["rev-parse", "--absolute-git-dir"]);
    own_folder.is_ok_and(|folder| view.is_file(format!("{folder}/commondir")))
}

fn list(context: &Context, args: List) -> CallResult<Map> {
    if args.all && args.stale {
        return fail("'all' and 'stale' cannot both be set to True");
    }
    let setup = args.setup(context);
    let git = setup.on(&context.host);
    let mut worktrees = Map::new();
    for entry in git.read(&["worktree", "list", "--porcelain"])?.split("\n\n") {
        let field = |start: &str| entry.lines().find_map(|line| line.strip_prefix(start));
        // A bare repository is listed too, and has no `HEAD`.
        let (Some(folder), Some(head)) = (field("worktree "), field("HEAD ")) else { continue };
        let is_stale = !context.host.is_dir(folder);
        if is_stale != args.stale && !args.all {
            continue;
        }
        let branch = field("branch refs/heads/");
        let mut worktree =
            map! { "stale" => is_stale, "HEAD" => head, "detached" => branch.is_none(), "branch" => branch };
        let tags = if branch.is_none() { git.read(&["tag", "--points-at", operand(head)?])? } else { String::new() };
        if !tags.is_empty() {
            worktree.insert("tags", tags.lines().collect::<Value>());
        }
        worktrees.insert(folder, worktree);
    }
    Ok(worktrees)
}

fn add(context: &Context, args: Add) -> CallResult<String> {
    let folder_name = Path::new(&args.worktree_path).file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let mut command = vec!["worktree", "add"];
    match (args.branch.as_deref(), args.detach) {
        (Some(_), true) => return Err(CallError::arguments("Only one of 'branch' and 'detach' is allowed")),
        (None, true) => command.push("--detach"),
        (branch, false) => {
            command.extend([if args.reset_branch { "-B" } else { "-b" }, operand(branch.unwrap_or(folder_name))?]);
        }
    }
    command.extend(args.force.then_some("--force"));
    let operands = [vec!["--", &args.worktree_path], names(&args.r#ref)?].concat();
    args.invocation(context)?.run(&command, &operands)
}

fn prune(context: &Context, args: Prune) -> CallResult<String> {
    let mut command = vec!["worktree", "prune"];
    command.extend(args.dry_run.then_some("--dry-run"));
    command.extend(args.verbose.then_some("--verbose"));
    command.extend(args.expire.iter().flat_map(|age| ["--expire", age]));
    args.invocation(context)?.run(&command, &[])
}

fn remove(context: &Context, args: Remove) -> CallResult<bool> {
    let host = &context.host;
    let given = expand_home(host, &args.cwd);
    if !host.exists(&given) {
        return fail(format!("{given} does not exist"));
    }
    let folder = host.real_path(&given)?;
    // A folder within a working tree has no `.git` of its own.
    if !host.is_file(folder.join(".git")) || !is_in_further_worktree(host, &args.setup(context)) {
        return fail(format!("{given} is not a git worktree"));
    }
    host.remove(folder)?;
    Ok(true)
}
