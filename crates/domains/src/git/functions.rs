//! `git.*`: questions about repositories, their settings, and what is checked out.

use natron_engine::Context;
use natron_engine::command::{CommaList, CommandLine};
use natron_model::{CallError, CallResult, OneOrMany, Registry, arguments};
use natron_value::{Map, Value};

use super::client::{GitClient, GitSetup, operand, redact};
use super::config::{ConfigFile, wanted_values};
use super::remote::GitLogin;
use super::worktrees::is_in_further_worktree;
use crate::file::expand_home;
use crate::support::source::Fetcher;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version).add(current_branch).add(revision).add(describe).add(is_worktree).add(status);
    registry.add(list_branches).add(list_tags).add(remotes).add(remote_refs).add(config_get).add(config_set);
    registry.add(checkout).add(reset).add(rev_parse).add(remote_get);
}

/// Declares the arguments of functions that work in a repository.
macro_rules! in_repository {
    ($($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $function:literal { $($fields:tt)* })*) => {$(
        arguments! {
            $(#[doc = $doc])*
            #[unsupported(output_encoding)]
            $(#[nature $nature])?
            struct $name for $function {
                /// A folder of the repository.
                cwd: String,
                $($fields)*
                /// The user to run git as.
                user: Option<String>,
                /// Has no effect: failures are not logged.
                _ignore_retcode: bool = false,
                /// Has no effect outside Windows.
                _password: Option<natron_value::Value>,
            }
        }

        impl $name {
            fn setup(&self, context: &Context) -> GitSetup {
                GitSetup::new(self.user.as_deref()).within(expand_home(&context.host, &self.cwd))
            }
        }
    )*};
}
pub(super) use in_repository;

in_repository! {
    /// The branch that is checked out, or `HEAD` if none is.
    #[nature(read_only)]
    struct CurrentBranch for "git.current_branch" {}

    /// The commit that a revision names.
    #[nature(read_only)]
    struct Revision for "git.revision" {
        /// A branch, a tag or any other revision.
        rev: String = "HEAD",
        /// Whether to abbreviate it.
        short: bool = false,
    }

    /// A revision named after the nearest annotated tag.
    #[nature(read_only)]
    struct Describe for "git.describe" {
        /// The revision.
        rev: String = "HEAD",
    }

    /// Whether a folder is in a further working tree, as `git worktree add` makes.
    #[nature(read_only)]
    struct IsWorktree for "git.is_worktree" {}

    /// The files that are `modified`, `new`, `deleted` or `untracked`.
    #[nature(read_only)]
    struct Status for "git.status" {}

    /// The names of the branches.
    #[nature(read_only)]
    struct ListBranches for "git.list_branches" {
        /// Whether to list the remotes' branches in place of the local ones.
        remote: bool = false,
    }

    /// The names of the tags.
    #[nature(read_only)]
    struct ListTags for "git.list_tags" {}

    /// Each remote's `fetch` and `push` URL.
    #[nature(read_only)]
    struct Remotes for "git.remotes" {
        /// Whether to hide user names and passwords.
        redact_auth: bool = true,
    }

    /// One remote's `fetch` and `push` URL.
    #[nature(read_only)]
    struct RemoteGet for "git.remote_get" {
        /// The remote.
        remote: String = "origin",
        /// Whether to hide user names and passwords.
        redact_auth: bool = true,
    }

    /// Checks a revision out, and returns what git said.
    struct Checkout for "git.checkout" {
        /// A branch, a tag or a commit. With `-b` or `-B` in `opts` it may be left out.
        rev: Option<String>,
        /// Whether to discard uncommitted changes.
        force: bool = false,
        /// Further options for this command of git.
        opts: Option<CommandLine>,
        /// Options for git itself.
        git_opts: Option<CommandLine>,
    }

    /// Runs `git reset`, and returns what it said.
    struct Reset for "git.reset" {
        /// Further options for this command of git.
        opts: Option<CommandLine>,
        /// Options for git itself.
        git_opts: Option<CommandLine>,
    }

    /// Runs `git rev-parse`.
    struct RevParse for "git.rev_parse" {
        /// A revision.
        rev: Option<String>,
        /// Further options for this command of git.
        opts: Option<CommandLine>,
        /// Options for git itself.
        git_opts: Option<CommandLine>,
    }
}

arguments! {
    /// The version of git.
    #[nature(read_only)]
    struct Version for "git.version" {
        /// Whether to return a list of its parts.
        versioninfo: bool = false,
    }

    /// The refs of a remote repository, each with its commit.
    #[unsupported(output_encoding, filter)]
    #[secret(https_pass)]
    struct RemoteRefs for "git.remote_refs" {
        /// The repository.
        url: String,
        /// Whether to list only branches.
        heads: bool = false,
        /// Whether to list only tags.
        tags: bool = false,
        /// The user to run git as.
        user: Option<String>,
        /// SSH private keys, as paths or `salt://` URLs.
        identity: OneOrMany<String>,
        /// The user name for an HTTPS URL.
        https_user: Option<String>,
        /// The password for an HTTPS URL.
        https_pass: Option<String>,
        /// Has no effect: failures are not logged.
        _ignore_retcode: bool = false,
        /// The environment of `salt://` URLs.
        saltenv: String = "base",
        /// Has no effect outside Windows.
        _password: Option<natron_value::Value>,
    }

    /// A setting's value, or `None`.
    #[unsupported(output_encoding)]
    #[nature(read_only)]
    struct ConfigGet for "git.config_get" {
        /// The setting, such as `user.name`.
        key: String,
        /// A folder of the repository.
        cwd: Option<String>,
        /// The user to run git as.
        user: Option<String>,
        /// Has no effect: failures are not logged.
        _ignore_retcode: bool = false,
        /// Whether to read the user's settings in place of a repository's.
        global: bool = false,
        /// Whether to return a list of all its values.
        all: bool = false,
        /// Has no effect outside Windows.
        _password: Option<natron_value::Value>,
    }

    /// Changes a setting, and returns its values.
    #[unsupported(output_encoding)]
    struct ConfigSet for "git.config_set" {
        /// The setting, such as `user.name`.
        key: String,
        /// Its one value.
        value: Option<String>,
        /// Several values.
        multivar: CommaList<String>,
        /// A folder of the repository.
        cwd: Option<String>,
        /// The user to run git as.
        user: Option<String>,
        /// Whether to keep its present values.
        add: bool = false,
        /// Whether to change the user's settings in place of a repository's.
        global: bool = false,
        /// Has no effect outside Windows.
        _password: Option<natron_value::Value>,
    }
}

fn version(context: &Context, args: Version) -> CallResult<Value> {
    let printed = GitSetup::new(None).on(&context.host).read(&["--version"])?;
    let version = printed.split(' ').nth(2).unwrap_or_default();
    let part = |part: &str| part.parse::<i64>().map_or_else(|_| Value::from(part), Value::from);
    Ok(if args.versioninfo { version.split('.').map(part).collect() } else { version.into() })
}

fn current_branch(context: &Context, args: CurrentBranch) -> CallResult<String> {
    Ok(args.setup(context).on(&context.host).read(&["rev-parse", "--abbrev-ref", "HEAD"])?)
}

fn revision(context: &Context, args: Revision) -> CallResult<String> {
    let form = if args.short { "--short" } else { "--verify" };
    Ok(args.setup(context).on(&context.host).read(&["rev-parse", form, operand(&args.rev)?])?)
}

fn describe(context: &Context, args: Describe) -> CallResult<String> {
    Ok(args.setup(context).on(&context.host).read(&["describe", "--always", operand(&args.rev)?])?)
}

/// A user's own options. A final `--` is dropped, since it would turn the revision into a path.
pub(super) fn options(given: Option<&CommandLine>) -> CallResult<Vec<String>> {
    let words = given.map(CommandLine::words).transpose();
    let mut words = words.map_err(|reason| CallError::arguments(format!("An option {reason}")))?.unwrap_or_default();
    words.pop_if(|last| last == "--");
    Ok(words)
}

/// git's arguments, in their order.
pub(super) fn command_line<'a>(
    git_options: &'a [String],
    command: &[&'a str],
    options: &'a [String],
    revision: Option<&'a str>,
) -> CallResult<Vec<&'a str>> {
    let mut words: Vec<_> = git_options.iter().map(String::as_str).collect();
    words.extend(command);
    words.extend(options.iter().map(String::as_str));
    words.extend(revision.map(operand).transpose()?);
    Ok(words)
}

fn checkout(context: &Context, args: Checkout) -> CallResult<String> {
    let git_options = options(args.git_opts.as_ref())?;
    let own_options = options(args.opts.as_ref())?;
    if args.rev.is_none() && !own_options.iter().any(|option| option == "-b" || option == "-B") {
        return Err(CallError::arguments("'rev' argument is required unless -b or -B in opts"));
    }
    let command: &[&str] = if args.force { &["checkout", "--force"] } else { &["checkout"] };
    let words = command_line(&git_options, command, &own_options, args.rev.as_deref())?;
    Ok(args.setup(context).on(&context.host).run(&context.host, &words)?)
}

fn reset(context: &Context, args: Reset) -> CallResult<String> {
    let git_options = options(args.git_opts.as_ref())?;
    let own_options = options(args.opts.as_ref())?;
    let words = command_line(&git_options, &["reset"], &own_options, None)?;
    Ok(args.setup(context).on(&context.host).run(&context.host, &words)?)
}

fn rev_parse(context: &Context, args: RevParse) -> CallResult<String> {
    let git_options = options(args.git_opts.as_ref())?;
    let own_options = options(args.opts.as_ref())?;
    let words = command_line(&git_options, &["rev-parse"], &own_options, args.rev.as_deref())?;
    Ok(args.setup(context).on(&context.host).read(&words)?)
}

fn is_worktree(context: &Context, args: IsWorktree) -> CallResult<bool> {
    Ok(is_in_further_worktree(&context.host, &args.setup(context)))
}

/// Adds to the list under a key.
pub(super) fn append(lists: &mut Map, key: &str, item: &str) {
    if let Value::List(items) = lists.get_or_insert_with(key, || Value::List(Vec::new())) {
        items.push(item.into());
    }
}

fn status(context: &Context, args: Status) -> CallResult<Map> {
    let mut files = Map::new();
    let listing = args.setup(context).on(&context.host).read(&["status", "-z", "--porcelain"])?;
    let mut entries = listing.split('\0');
    while let Some((code, name)) = entries.next().and_then(|entry| entry.split_at_checked(3)) {
        let kind = match code.trim() {
            "M" => "modified",
            "A" => "new",
            "D" => "deleted",
            "??" => "untracked",
            other => other,
        };
        append(&mut files, kind, name);
        if code.contains(['R', 'C']) {
            // A renamed or copied file is followed by its former name.
            entries.next();
        }
    }
    Ok(files)
}

fn list_branches(context: &Context, args: ListBranches) -> CallResult<Vec<String>> {
    Ok(args.setup(context).on(&context.host).names(if args.remote { "remotes" } else { "heads" })?)
}

fn list_tags(context: &Context, args: ListTags) -> CallResult<Vec<String>> {
    Ok(args.setup(context).on(&context.host).names("tags")?)
}

pub(super) fn urls(git: GitClient<'_>, remote: &str, hides_login: bool) -> CallResult<Map> {
    let url = |(action, option)| {
        let url = git.read(&["remote", "get-url", option, "--", remote])?;
        Ok((action, if hides_login { redact(&url) } else { url }))
    };
    [("fetch", "--no-push"), ("push", "--push")].into_iter().map(url).collect()
}

fn remotes(context: &Context, args: Remotes) -> CallResult<Map> {
    let setup = args.setup(context);
    let git = setup.on(&context.host);
    git.read(&["remote"])?.lines().map(|remote| Ok((remote, urls(git, remote, args.redact_auth)?))).collect()
}

fn remote_get(context: &Context, args: RemoteGet) -> CallResult<Map> {
    urls(args.setup(context).on(&context.host), &args.remote, args.redact_auth)
}

fn remote_refs(context: &Context, args: RemoteRefs) -> CallResult<Map> {
    let host = &context.host;
    let login = GitLogin {
        url: args.url,
        user: args.user,
        identity: args.identity.0,
        https_user: args.https_user,
        https_pass: args.https_pass,
    };
    let remote = login.open(host, Fetcher::new(host, context.minion_view(), &args.saltenv))?;
    let mut options = Vec::new();
    options.extend(args.heads.then_some("--heads"));
    options.extend(args.tags.then_some("--tags"));
    Ok(remote.git.on(host).remote_refs(&remote.url, &options)?.into_iter().collect())
}

pub(super) fn config_file(
    context: &Context,
    cwd: Option<&str>,
    user: Option<&str>,
    global: bool,
) -> CallResult<ConfigFile> {
    ConfigFile::choose(&context.host, cwd, user, global)
        .ok_or_else(|| CallError::failed("'cwd' argument required unless global=True"))
}

fn config_get(context: &Context, args: ConfigGet) -> CallResult<Value> {
    let file = config_file(context, args.cwd.as_deref(), args.user.as_deref(), args.global)?;
    let values = file.values_of(&context.host, &args.key)?;
    Ok(if args.all { values.into() } else { values.and_then(|mut values| values.pop()).into() })
}

fn config_set(context: &Context, args: ConfigSet) -> CallResult<Option<Vec<String>>> {
    let host = &context.host;
    let file = config_file(context, args.cwd.as_deref(), args.user.as_deref(), args.global)?;
    let values = wanted_values(args.value, args.multivar)?;
    file.git.on(host).set_config(host, file.scope, &args.key, &values, args.add)?;
    file.values_of(host, &args.key)
}
