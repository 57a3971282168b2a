//! `git.*`: questions about repositories and their settings, and access to remote ones.

use std::path::PathBuf;

use natron_engine::Context;
use natron_engine::command::CommaList;
use natron_host::View;
use natron_host::fs::TemporaryFile;
use natron_model::{CallError, CallResult, OneOrMany, Registry, arguments};
use natron_value::{Map, Value};

use super::client::{ConfigScope, Git, operand, redact};
use crate::file::functions::expand_home;
use crate::support::source::Fetcher;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version).add(current_branch).add(revision).add(describe).add(is_worktree).add(status);
    registry.add(list_branches).add(list_tags).add(remotes).add(remote_refs).add(config_get).add(config_set);
}

/// Declares the arguments of functions that work in a repository.
macro_rules! in_repository {
    ($($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $function:literal { $($fields:tt)* })*) => {$(
        arguments! {
            $(#[doc = $doc])*
            #[unsupported(password, output_encoding)]
            $(#[nature $nature])?
            struct $name for $function {
                /// A folder of the repository.
                cwd: String,
                $($fields)*
                /// The user to run git as.
                user: Option<String>,
                /// Has no effect: failures are not logged.
                _ignore_retcode: bool = false,
            }
        }

        impl $name {
            fn git<'a>(&self, context: &'a Context) -> Git<'a> {
                Git::new(&context.host, self.user.as_deref()).within(expand_home(&context.host, &self.cwd))
            }
        }
    )*};
}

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
}

arguments! {
    /// The version of git.
    #[nature(read_only)]
    struct Version for "git.version" {
        /// Whether to return a list of its parts.
        versioninfo: bool = false,
    }

    /// The refs of a remote repository, each with its commit.
    #[unsupported(password, output_encoding, filter)]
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
    }

    /// A setting's value, or `None`.
    #[unsupported(password, output_encoding)]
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
    }

    /// Changes a setting, and returns its values.
    #[unsupported(password, output_encoding)]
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
    }
}

/// What it takes to reach a remote repository.
pub struct Login<'a> {
    pub url: &'a str,
    pub user: Option<&'a str>,
    pub identity: &'a [String],
    pub https_user: Option<&'a str>,
    pub https_pass: Option<&'a str>,
}

/// A remote repository, and a git that can reach it while this lasts.
pub struct Remote<'a> {
    /// With any credentials.
    pub url: String,
    pub git: Git<'a>,
    _keys: Vec<TemporaryFile>,
}

impl Login<'_> {
    pub fn open<'a>(&self, view: &'a View, fetcher: Fetcher) -> CallResult<Remote<'a>> {
        let mut lent = Vec::new();
        let mut keys = Vec::new();
        for key in self.identity.iter().map(|key| expand_home(view, key)) {
            if key.starts_with("salt://") {
                lent.push(fetcher.lend(&key, self.user)?);
            } else if key.starts_with('/') {
                keys.push(PathBuf::from(key));
            } else {
                return Err(CallError::failed(format!("identity '{key}' is not an absolute path")));
            }
        }
        keys.extend(lent.iter().map(|key| key.to_path_buf()));
        Ok(Remote { url: self.full_url()?, git: Git::new(view, self.user).with_keys(keys), _keys: lent })
    }

    fn full_url(&self) -> CallResult<String> {
        let url = operand(self.url)?;
        if self.https_user.or(self.https_pass).is_none() {
            return Ok(url.to_owned());
        }
        let place = url.strip_prefix("https://");
        let place = place.ok_or_else(|| CallError::failed("Basic Auth only supported for HTTPS"))?;
        let password = self.https_pass.map(|password| format!(":{password}")).unwrap_or_default();
        let login = format!("{}{password}", self.https_user.unwrap_or_default());
        // Only what would end the login early is escaped, since Salt's users have escaped the rest themselves.
        let escape = |login: String, sign: char| login.replace(sign, &format!("%{:02X}", u32::from(sign)));
        Ok(format!("https://{}@{place}", "@/?# \t\n".chars().fold(login, escape)))
    }
}

/// The git for the settings of a repository, or with `global` for those of the user.
pub fn settings<'a>(
    view: &'a View,
    repository: Option<&str>,
    user: Option<&str>,
    global: bool,
) -> Option<(Git<'a>, ConfigScope)> {
    let git = Git::new(view, user);
    match repository {
        _ if global => Some((git.within("/"), ConfigScope::User)),
        Some(folder) if !folder.is_empty() => Some((git.within(expand_home(view, folder)), ConfigScope::Repository)),
        _ => None,
    }
}

/// The values that `value` or `multivar` asks for.
pub fn values(value: Option<String>, multivar: CommaList<String>) -> CallResult<Vec<String>> {
    match (value, multivar.0) {
        (Some(value), others) if others.is_empty() => Ok(vec![value]),
        (Some(_), _) => Err(CallError::failed("Only one of 'value' and 'multivar' is permitted")),
        (None, values) if values.is_empty() => Err(CallError::failed("One of 'value' and 'multivar' is required")),
        (None, values) => Ok(values),
    }
}

fn version(context: &Context, args: Version) -> CallResult<Value> {
    let printed = Git::new(&context.host, None).read(&["--version"])?;
    let version = printed.split(' ').nth(2).unwrap_or_default();
    let part = |part: &str| part.parse::<i64>().map_or_else(|_| Value::from(part), Value::from);
    Ok(if args.versioninfo { version.split('.').map(part).collect() } else { version.into() })
}

fn current_branch(context: &Context, args: CurrentBranch) -> CallResult<String> {
    Ok(args.git(context).read(&["rev-parse", "--abbrev-ref", "HEAD"])?)
}

fn revision(context: &Context, args: Revision) -> CallResult<String> {
    Ok(args.git(context).read(&["rev-parse", if args.short { "--short" } else { "--verify" }, operand(&args.rev)?])?)
}

fn describe(context: &Context, args: Describe) -> CallResult<String> {
    Ok(args.git(context).read(&["describe", "--always", operand(&args.rev)?])?)
}

fn is_worktree(context: &Context, args: IsWorktree) -> CallResult<bool> {
    let own_folder = args.git(context).read(&["rev-parse", "--absolute-git-dir"]);
    Ok(own_folder.is_ok_and(|folder| context.host.is_file(format!("{folder}/commondir"))))
}

/// Adds to the list under a key.
fn append(lists: &mut Map, key: &str, item: &str) {
    if let Value::List(items) = lists.get_or_insert_with(key, || Value::List(Vec::new())) {
        items.push(item.into());
    }
}

fn status(context: &Context, args: Status) -> CallResult<Map> {
    let mut files = Map::new();
    let listing = args.git(context).read(&["status", "-z", "--porcelain"])?;
    let mut entries = listing.split('\0');
    while let Some((code, name)) = entries.next().and_then(|entry| entry.split_at_checked(3)) {
        let words = [("M", "modified"), ("A", "new"), ("D", "deleted"), ("??", "untracked")];
        append(&mut files, words.iter().find(|word| word.0 == code.trim()).map_or(code.trim(), |word| word.1), name);
        if code.contains(['R', 'C']) {
            // The former name.
            entries.next();
        }
    }
    Ok(files)
}

fn list_branches(context: &Context, args: ListBranches) -> CallResult<Vec<String>> {
    Ok(args.git(context).names(if args.remote { "remotes" } else { "heads" })?)
}

fn list_tags(context: &Context, args: ListTags) -> CallResult<Vec<String>> {
    Ok(args.git(context).names("tags")?)
}

fn remotes(context: &Context, args: Remotes) -> CallResult<Map> {
    let git = args.git(context);
    let urls = |remote: &str| -> CallResult<Map> {
        let url = |(action, option)| {
            let url = git.read(&["remote", "get-url", option, "--", remote])?;
            Ok((action, if args.redact_auth { redact(&url) } else { url }))
        };
        [("fetch", "--no-push"), ("push", "--push")].into_iter().map(url).collect()
    };
    git.read(&["remote"])?.lines().map(|remote| Ok((remote, urls(remote)?))).collect()
}

fn remote_refs(Context { host, minion }: &Context, args: RemoteRefs) -> CallResult<Map> {
    let [user, https_user, https_pass] = [&args.user, &args.https_user, &args.https_pass].map(Option::as_deref);
    let login = Login { url: &args.url, user, identity: &args.identity.0, https_user, https_pass };
    let remote = login.open(host, Fetcher::new(host, natron_model::MinionView::new(&**minion), &args.saltenv))?;
    let options: Vec<&str> = args.heads.then_some("--heads").into_iter().chain(args.tags.then_some("--tags")).collect();
    Ok(remote.git.remote_refs(&remote.url, &options)?.into_iter().collect())
}

fn needs_cwd() -> CallError {
    CallError::failed("'cwd' argument required unless global=True")
}

fn config_get(context: &Context, args: ConfigGet) -> CallResult<Value> {
    let (git, scope) =
        settings(&context.host, args.cwd.as_deref(), args.user.as_deref(), args.global).ok_or_else(needs_cwd)?;
    let values = git.config(Some(scope), &args.key)?;
    Ok(if args.all { values.into() } else { values.and_then(|mut values| values.pop()).into() })
}

fn config_set(Context { host, .. }: &Context, args: ConfigSet) -> CallResult<Option<Vec<String>>> {
    let (git, scope) = settings(host, args.cwd.as_deref(), args.user.as_deref(), args.global).ok_or_else(needs_cwd)?;
    git.set_config(host, scope, &args.key, &values(args.value, args.multivar)?, args.add)?;
    Ok(git.config(Some(scope), &args.key)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_cannot_end_the_login_early() {
        let url = "https://example.com/x";
        let login = Login { url, user: None, identity: &[], https_user: Some("ann"), https_pass: Some("a/b c@%21") };
        assert_eq!(login.full_url().unwrap(), "https://ann:a%2Fb%20c%40%21@example.com/x");
        assert!(Login { url: "http://example.com/x", ..login }.full_url().is_err());
    }
}
