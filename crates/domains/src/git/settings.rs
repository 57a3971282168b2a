//! The `git` functions that search and remove settings, and that set and ask a repository's remotes.

use natron_engine::command::CommandLine;
use natron_engine::{Context, fail};
use natron_model::{CallResult, OneOrMany, Registry, arguments};
use natron_value::{Map, Value};

use super::client::{ConfigScope, GitSetup, operand};
use super::commands::names;
use super::functions::{command_line, config_file, options, urls};
use super::remote::GitLogin;
use crate::file::expand_home;
use crate::support::source::Fetcher;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(config_get_regexp).add(config_unset).add(remote_set).add(ls_remote);
}

arguments! {
    /// Returns the settings whose keys match, each with a list of its values.
    #[unsupported(output_encoding)]
    #[nature(read_only)]
    struct ConfigGetRegexp for "git.config_get_regexp" | "git.config_get_regex" {
        /// A regular expression, as git reads them.
        key: String,
        /// Only the values that match this one.
        value_regex: Option<String>,
        /// A folder of the repository.
        cwd: Option<String>,
        /// The user to run git as.
        user: Option<String>,
        /// Has no effect outside Windows.
        _password: Option<Value>,
        /// Has no effect: failures are not logged.
        _ignore_retcode: bool = false,
        /// Whether to read the user's settings in place of a repository's.
        global: bool = false,
    }

    /// Removes a setting.
    #[unsupported(output_encoding)]
    struct ConfigUnset for "git.config_unset" {
        /// The setting, such as `user.name`.
        key: String,
        /// Only the values that match this regular expression.
        value_regex: Option<String>,
        /// A folder of the repository.
        cwd: Option<String>,
        /// The user to run git as.
        user: Option<String>,
        /// Has no effect outside Windows.
        _password: Option<Value>,
        /// Has no effect: failures are not logged.
        _ignore_retcode: bool = false,
        /// Whether to change the user's settings in place of a repository's.
        global: bool = false,
        /// Whether several values may go. Without it, that is an error.
        all: bool = false,
    }

    /// Adds a remote or changes its URLs, and returns them. Its branches stay.
    #[unsupported(output_encoding)]
    #[secret(https_pass, push_https_pass)]
    struct RemoteSet for "git.remote_set" {
        /// A folder of the repository.
        cwd: String,
        /// The URL.
        url: String,
        /// The remote.
        remote: String = "origin",
        /// The user to run git as.
        user: Option<String>,
        /// Has no effect outside Windows.
        _password: Option<Value>,
        /// The user name for an HTTPS URL.
        https_user: Option<String>,
        /// The password for an HTTPS URL.
        https_pass: Option<String>,
        /// Another URL to push to.
        push_url: Option<String>,
        /// The user name for `push_url`.
        push_https_user: Option<String>,
        /// The password for `push_url`.
        push_https_pass: Option<String>,
        /// Has no effect: failures are not logged.
        _ignore_retcode: bool = false,
    }

    /// The refs of a remote, each with its commit.
    #[unsupported(output_encoding)]
    #[secret(https_pass)]
    struct LsRemote for "git.ls_remote" {
        /// A folder of the repository. A `remote` that is a URL needs none.
        cwd: Option<String>,
        /// The name of a remote, or a URL.
        remote: String = "origin",
        /// Only the refs that match this glob.
        r#ref: Option<String>,
        /// Further options for this command of git.
        opts: Option<CommandLine>,
        /// Options for git itself.
        git_opts: Option<CommandLine>,
        /// The user to run git as.
        user: Option<String>,
        /// Has no effect outside Windows.
        _password: Option<Value>,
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
}

fn config_get_regexp(context: &Context, args: ConfigGetRegexp) -> CallResult<Map> {
    let file = config_file(context, args.cwd.as_deref(), args.user.as_deref(), args.global)?;
    let found = file.git.on(&context.host).config_matching(file.scope, &args.key, args.value_regex.as_deref())?;
    Ok(found.into_iter().collect())
}

fn config_unset(context: &Context, args: ConfigUnset) -> CallResult<bool> {
    let host = &context.host;
    let key = &args.key;
    let pattern = args.value_regex.as_deref();
    let file = config_file(context, args.cwd.as_deref(), args.user.as_deref(), args.global)?;
    let git = file.git.on(host);
    match git.count_config(file.scope, key, pattern)? {
        0 if pattern.is_some() => return fail(format!("Key '{key}' has no value that value_regex matches")),
        0 => return fail(format!("Key '{key}' does not exist")),
        2.. if !args.all => return fail(format!("Multiple values exist for key '{key}'")),
        _ => git.unset_config(host, file.scope, key, pattern)?,
    }
    Ok(true)
}

fn remote_set(context: &Context, args: RemoteSet) -> CallResult<Map> {
    let host = &context.host;
    let with_login =
        |url, https_user, https_pass| GitLogin { url, https_user, https_pass, ..GitLogin::default() }.full_url();
    let url = with_login(args.url, args.https_user, args.https_pass)?;
    let push_url = args.push_url.filter(|url| !url.is_empty());
    let push_url = push_url.map(|url| with_login(url, args.push_https_user, args.push_https_pass)).transpose()?;
    let remote = operand(&args.remote)?;
    let setup = GitSetup::new(args.user.as_deref()).within(expand_home(host, &args.cwd));
    let git = setup.on(host);
    let scope = ConfigScope::Repository;
    if git.remote_url(remote)?.is_some() {
        git.set_config(host, scope, &format!("remote.{remote}.url"), &[url], false)?;
    } else {
        git.run(host, &["remote", "add", "--", remote, &url])?;
    }
    let push_key = format!("remote.{remote}.pushurl");
    match push_url {
        Some(url) => git.set_config(host, scope, &push_key, &[url], false)?,
        None if git.count_config(scope, &push_key, None)? > 0 => git.unset_config(host, scope, &push_key, None)?,
        None => {}
    }
    urls(git, remote, true)
}

fn ls_remote(context: &Context, args: LsRemote) -> CallResult<Map> {
    let host = &context.host;
    let LsRemote { remote: url, user, identity, https_user, https_pass, .. } = args;
    let login = GitLogin { url, user, identity: identity.0, https_user, https_pass };
    let remote = login.open(host, Fetcher::new(host, context.minion_view(), &args.saltenv))?;
    let folder = args.cwd.map_or_else(|| "/".to_owned(), |folder| expand_home(host, &folder));
    let git_options = options(args.git_opts.as_ref())?;
    let own_options = options(args.opts.as_ref())?;
    let mut words = command_line(&git_options, &["ls-remote"], &own_options, Some(&remote.url))?;
    words.extend(names(&args.r#ref)?);
    let listing = remote.git.within(folder).on(host).read(&words)?;
    Ok(listing.lines().filter_map(|line| line.split_once('\t')).map(|(commit, name)| (name, commit)).collect())
}
