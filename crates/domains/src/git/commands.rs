//! The `git` functions that each run one of git's commands, with a user's own options.

use natron_engine::Context;
use natron_engine::command::{CommaList, CommandLine};
use natron_host::fs::Attributes;
use natron_model::{CallError, CallResult, OneOrMany, Registry, arguments};
use natron_value::{Map, Value, map};

use super::client::{GitSetup, operand};
use super::functions::{append, command_line, options};
use super::remote::{GitLogin, RemoteRepository};
use crate::file::expand_home;
use crate::support::source::Fetcher;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(init).add(clone).add(fetch).add(pull).add(push).add(submodule);
    registry.add(add).add(remove).add(commit).add(branch).add(tag).add(merge).add(stash).add(diff);
}

/// Declares a function's arguments: its own before `opts`, and with `then` those that Salt has after `password`.
macro_rules! git_commands {
    ($(
        $(#[doc = $doc:literal])* $(#[secret $secret:tt])?
        struct $name:ident for $function:literal { $($before:tt)* } $(then { $($after:tt)* })?
    )*) => {$(
        arguments! {
            $(#[doc = $doc])*
            #[unsupported(output_encoding)]
            $(#[secret $secret])?
            struct $name for $function {
                /// The repository's folder.
                cwd: String,
                $($before)*
                /// Further options for this command of git.
                opts: Option<CommandLine>,
                /// Options for git itself.
                git_opts: Option<CommandLine>,
                /// The user to run git as.
                user: Option<String>,
                /// Has no effect outside Windows.
                _password: Option<Value>,
                $($($after)*)?
                /// Has no effect: failures are not logged.
                _ignore_retcode: bool = false,
            }
        }

        impl $name {
            fn invocation<'a>(&self, context: &'a Context) -> CallResult<Invocation<'a>> {
                Ok(Invocation {
                    context,
                    folder: expand_home(&context.host, &self.cwd),
                    user: self.user.clone(),
                    git_options: options(self.git_opts.as_ref())?,
                    own_options: options(self.opts.as_ref())?,
                })
            }
        }
    )*};
}
pub(super) use git_commands;

git_commands! {
    /// Makes a repository, and returns what git said.
    struct Init for "git.init" {
        /// Whether it is to have no working tree.
        bare: bool = false,
        /// The folder of templates.
        template: Option<String>,
        /// Where to keep what would be in `.git`.
        separate_git_dir: Option<String>,
        /// Who else may write to it, as `git init --shared` takes it.
        shared: Option<Value>,
    }

    /// Clones a repository.
    #[secret(https_pass)]
    struct CloneRepository for "git.clone" {
        /// The repository to clone.
        url: String,
        /// A folder inside `cwd` to clone into, in place of `cwd` itself.
        name: Option<String>,
    } then {
        /// SSH private keys, as paths or `salt://` URLs.
        identity: OneOrMany<String>,
        /// The user name for an HTTPS URL.
        https_user: Option<String>,
        /// The password for an HTTPS URL.
        https_pass: Option<String>,
        /// The environment of `salt://` URLs.
        saltenv: String = "base",
    }

    /// Fetches, and returns the `new branches`, `new tags`, `updated branches` and `updated tags`.
    struct Fetch for "git.fetch" {
        /// The remote.
        remote: Option<String>,
        /// Whether to move refs that cannot be fast-forwarded.
        force: bool = false,
        /// What to fetch.
        refspecs: CommaList<String>,
    } then {
        /// SSH private keys, as paths or `salt://` URLs.
        identity: OneOrMany<String>,
        /// The environment of `salt://` URLs.
        saltenv: String = "base",
    }

    /// Pulls, and returns what git said.
    struct Pull for "git.pull" {} then {
        /// SSH private keys, as paths or `salt://` URLs.
        identity: OneOrMany<String>,
        /// The environment of `salt://` URLs.
        saltenv: String = "base",
    }

    /// Pushes, and returns what git said.
    struct Push for "git.push" {
        /// The remote.
        remote: Option<String>,
        /// What to push.
        r#ref: Option<String>,
    } then {
        /// SSH private keys, as paths or `salt://` URLs.
        identity: OneOrMany<String>,
        /// The environment of `salt://` URLs.
        saltenv: String = "base",
    }

    /// Runs `git submodule`, and returns what it said.
    struct Submodule for "git.submodule" {
        /// Such as `update` or `sync`.
        command: String,
    } then {
        /// SSH private keys, as paths or `salt://` URLs.
        identity: OneOrMany<String>,
        /// The environment of `salt://` URLs.
        saltenv: String = "base",
    }

    /// Stages a file, and returns what git said.
    struct Add for "git.add" {
        /// The file or folder.
        filename: String,
    }

    /// Removes a file, and returns what git said.
    struct Remove for "git.rm" {
        /// The file or folder.
        filename: String,
    }

    /// Commits, and returns what git said.
    struct Commit for "git.commit" {
        /// The commit's message.
        message: String,
    } then {
        /// Only this file.
        filename: Option<String>,
    }

    /// Makes a branch, or with `opts` renames or deletes one.
    struct Branch for "git.branch" {
        /// The branch.
        name: Option<String>,
    }

    /// Makes a tag, or with `opts` deletes one, and returns what git said.
    struct Tag for "git.tag" {
        /// The tag.
        name: String,
        /// The revision.
        r#ref: String = "HEAD",
        /// The message, which makes it an annotated tag.
        message: Option<String>,
    }

    /// Merges, and returns what git said.
    struct Merge for "git.merge" {
        /// The revision. By default the branch's upstream.
        rev: Option<String>,
    }

    /// Runs `git stash`, and returns what it said.
    struct Stash for "git.stash" {
        /// Such as `save`, `pop` or `list`.
        action: String = "save",
    }

    /// Returns the output of `git diff`.
    struct Diff for "git.diff" {
        /// A revision.
        item1: Option<String>,
        /// Another to compare it with.
        item2: Option<String>,
    } then {
        /// Whether to compare two `paths` that need not be in a repository.
        no_index: bool = false,
        /// Whether to show what is staged.
        cached: bool = false,
        /// Only these files.
        paths: CommaList<String>,
    }
}

/// What all these calls have in common.
pub(super) struct Invocation<'a> {
    pub context: &'a Context,
    pub folder: String,
    pub user: Option<String>,
    pub git_options: Vec<String>,
    pub own_options: Vec<String>,
}

impl Invocation<'_> {
    pub fn words<'w>(&'w self, command: &[&'w str], operands: &[&'w str]) -> CallResult<Vec<&'w str>> {
        Ok([&command_line(&self.git_options, command, &self.own_options, None)?[..], operands].concat())
    }

    pub fn setup(&self) -> GitSetup {
        GitSetup::new(self.user.as_deref()).within(&self.folder)
    }

    pub fn run(&self, command: &[&str], operands: &[&str]) -> CallResult<String> {
        self.run_with(&self.setup(), command, operands)
    }

    fn run_with(&self, setup: &GitSetup, command: &[&str], operands: &[&str]) -> CallResult<String> {
        let host = &self.context.host;
        Ok(setup.on(host).run(host, &self.words(command, operands)?)?)
    }

    fn open(&self, login: GitLogin, saltenv: &str) -> CallResult<RemoteRepository> {
        let host = &self.context.host;
        let fetcher = Fetcher::new(host, self.context.minion_view(), saltenv);
        GitLogin { user: self.user.clone(), ..login }.open(host, fetcher)
    }

    /// Runs a command that may reach one of the repository's remotes.
    fn run_with_keys(&self, keys: &[String], saltenv: &str, command: &[&str], operands: &[&str]) -> CallResult<String> {
        let remote = self.open(GitLogin { identity: keys.to_vec(), ..GitLogin::default() }, saltenv)?;
        self.run_with(&remote.git.within(&self.folder), command, operands)
    }
}

/// Those of the names that are given. None of them can be taken for an option.
pub(super) fn names<'n>(given: impl IntoIterator<Item = &'n String>) -> CallResult<Vec<&'n str>> {
    given.into_iter().filter(|name| !name.is_empty()).map(|name| Ok(operand(name)?)).collect()
}

fn init(context: &Context, args: Init) -> CallResult<String> {
    let git = args.invocation(context)?;
    let shared = args.shared.filter(|shared| !shared.is_null()).map(|shared| match shared {
        // YAML has dropped the zero of an octal mode.
        Value::Int(mode) => format!("0{mode}"),
        other => other.to_string().to_lowercase(),
    });
    let settings = [("template", args.template), ("separate-git-dir", args.separate_git_dir), ("shared", shared)];
    let flags: Vec<_> = settings.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect();
    let mut command = vec!["init"];
    command.extend(args.bare.then_some("--bare"));
    command.extend(flags.iter().map(String::as_str));
    // Git's advice on standard error is no part of the answer.
    let setup = GitSetup::new(git.user.as_deref());
    Ok(setup.on(&context.host).run_for_output(&context.host, &git.words(&command, &["--", &git.folder])?)?)
}

fn clone(context: &Context, args: CloneRepository) -> CallResult<bool> {
    let git = args.invocation(context)?;
    let CloneRepository { url, https_user, https_pass, identity, .. } = args;
    let remote = git.open(GitLogin { url, user: None, identity: identity.0, https_user, https_pass }, &args.saltenv)?;
    match &args.name {
        Some(name) => {
            context.host.make_dirs(&git.folder, Attributes::KEEP)?;
            git.run_with(&remote.git.within(&git.folder), &["clone"], &["--", &remote.url, name])?
        }
        None => git.run_with(&remote.git, &["clone"], &["--", &remote.url, &git.folder])?,
    };
    Ok(true)
}

fn fetch(context: &Context, args: Fetch) -> CallResult<Map> {
    let command: &[&str] = if args.force { &["fetch", "--force"] } else { &["fetch"] };
    let operands = names(args.remote.iter().chain(&args.refspecs.0))?;
    let said = args.invocation(context)?.run_with_keys(&args.identity.0, &args.saltenv, command, &operands)?;
    Ok(fetched(&said))
}

/// Reads lines such as `* [new tag]  v1 -> v1` and `1a2b..3c4d  main -> origin/main`.
fn fetched(said: &str) -> Map {
    let mut changes = Map::new();
    let mut moved = Map::new();
    for (before_arrow, _) in said.lines().filter_map(|line| line.split_once(" -> ")) {
        let Some((summary, name)) = before_arrow.trim_end().rsplit_once(' ') else { continue };
        match summary.trim_start_matches([' ', '*', '+', 't']).trim_end() {
            "[new branch]" => append(&mut changes, "new branches", name),
            "[new tag]" => append(&mut changes, "new tags", name),
            "[tag update]" => append(&mut changes, "updated tags", name),
            range => {
                // A forced update has three dots.
                if let Some((old, new)) = range.split_once("..") {
                    moved.insert(name, map! { "old" => old, "new" => new.trim_start_matches('.') });
                }
            }
        }
    }
    if !moved.is_empty() {
        changes.insert("updated branches", moved);
    }
    changes
}

fn pull(context: &Context, args: Pull) -> CallResult<String> {
    args.invocation(context)?.run_with_keys(&args.identity.0, &args.saltenv, &["pull"], &[])
}

fn push(context: &Context, args: Push) -> CallResult<String> {
    if args.r#ref.is_some() && names(&args.remote)?.is_empty() {
        return Err(CallError::arguments("git.push: 'ref' needs a 'remote'"));
    }
    let operands = names(args.remote.iter().chain(&args.r#ref))?;
    args.invocation(context)?.run_with_keys(&args.identity.0, &args.saltenv, &["push"], &operands)
}

fn submodule(context: &Context, args: Submodule) -> CallResult<String> {
    let command = ["submodule", operand(&args.command)?];
    args.invocation(context)?.run_with_keys(&args.identity.0, &args.saltenv, &command, &[])
}

fn add(context: &Context, args: Add) -> CallResult<String> {
    args.invocation(context)?.run(&["add", "--verbose"], &["--", &args.filename])
}

fn remove(context: &Context, args: Remove) -> CallResult<String> {
    args.invocation(context)?.run(&["rm"], &["--", &args.filename])
}

fn commit(context: &Context, args: Commit) -> CallResult<String> {
    let only: Vec<&str> = args.filename.iter().flat_map(|name| ["--", name]).collect();
    args.invocation(context)?.run(&["commit", "-m", &args.message], &only)
}

fn branch(context: &Context, args: Branch) -> CallResult<bool> {
    args.invocation(context)?.run(&["branch"], &names(&args.name)?).map(|_| true)
}

fn tag(context: &Context, args: Tag) -> CallResult<String> {
    let git = args.invocation(context)?;
    let deletes = git.own_options.iter().any(|option| option == "-d" || option == "--delete");
    let mut command = vec!["tag"];
    command.extend(args.message.iter().flat_map(|message| ["-a", "-m", message]));
    let mut operands = vec![operand(&args.name)?];
    operands.extend((!deletes).then_some(operand(&args.r#ref)?));
    git.run(&command, &operands)
}

fn merge(context: &Context, args: Merge) -> CallResult<String> {
    args.invocation(context)?.run(&["merge"], &names(&args.rev)?)
}

fn stash(context: &Context, args: Stash) -> CallResult<String> {
    args.invocation(context)?.run(&["stash", operand(&args.action)?], &[])
}

fn diff(context: &Context, args: Diff) -> CallResult<String> {
    let command: &[&str] = match (args.no_index, args.cached) {
        (true, true) => return Err(CallError::arguments("git.diff: 'no_index' and 'cached' exclude each other")),
        (true, false) => &["diff", "--no-index"],
        (false, true) => &["diff", "--cached"],
        (false, false) => &["diff"],
    };
    let mut operands = names(args.item1.iter().chain(&args.item2))?;
    operands.extend((!args.paths.0.is_empty()).then_some("--"));
    operands.extend(args.paths.0.iter().map(String::as_str));
    let git = args.invocation(context)?;
    Ok(git.setup().on(&context.host).difference(&git.words(command, &operands)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_a_fetch_has_brought() {
        let said = "From /srv/origin\n   1a2b..3c4d  main       -> origin/main\n + 5e...6f topic -> origin/topic  (forced \
                    update)\n * [new branch]      next -> origin/next\n t [tag update]      v1 -> v1\n * branch  x -> FETCH_HEAD";
        let moved = map! { "main" => map! { "old" => "1a2b", "new" => "3c4d" }, "topic" => map! { "old" => "5e", "new" => "6f" } };
        let expected =
            map! { "new branches" => vec!["next"], "updated tags" => vec!["v1"], "updated branches" => moved };
        assert_eq!(fetched(said), expected);
    }
}
