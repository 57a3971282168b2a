//! Running `gem`, and its gems and sources as resources.

use std::path::PathBuf;

use indexmap::IndexMap;
use natron_engine::{Observer, Resource, fail};
use natron_host::fs::Attributes;
use natron_host::http::redact;
use natron_host::{Command, Host, View};
use natron_model::{CallResult, FromArgument, MinionView, ResourceId};
use natron_value::{Map, Value, map};

use super::requirement::Requirement;
use crate::accounts::user_exists;

/// The names of gems, or the paths of their files: a list, or text with spaces between them.
#[derive(Clone)]
pub struct Names(pub Vec<String>);

impl FromArgument for Names {
    const EXPECTS: &'static str = "the names of gems";

    fn from_value(value: Value) -> Result<Names, String> {
        let names = match value {
            Value::List(_) => Vec::<String>::from_value(value)?,
            other => String::from_value(other)?.split_whitespace().map(str::to_owned).collect(),
        };
        if names.is_empty() || names.iter().any(|name| name.is_empty() || name.starts_with('-')) {
            return Err("must name gems, and none of them may begin with -".to_owned());
        }
        Ok(Names(names))
    }
}

/// How to install a gem.
#[derive(Clone)]
pub struct Installation {
    pub version: Option<Requirement>,
    pub documents: bool,
    pub pre_releases: bool,
    pub proxy: Option<String>,
    pub source: Option<String>,
}

/// Which `gem` runs, and as whom.
#[derive(Clone)]
pub struct Gem {
    program: String,
    user: Option<String>,
}

impl Gem {
    /// Where there is rvm or rbenv, Salt uses its Ruby. The system's would be the wrong one.
    pub fn new(view: &View, gem_bin: Option<String>, user: Option<String>) -> CallResult<Gem> {
        let home = user.as_deref().and_then(|user| view.user(user)).map(|user| user.home.clone());
        for manager in ["rvm", "rbenv"].into_iter().filter(|_| gem_bin.is_none()) {
            let own = home.as_ref().map(|home| home.join(format!(".{manager}")));
            let mut folders = own.into_iter().chain([PathBuf::from("/usr/local").join(manager)]);
            if folders.any(|folder| view.exists(folder.join("bin").join(manager))) {
                return fail(format!("Natron does not support {manager}. Name the gem program to use with 'gem_bin'"));
            }
        }
        Ok(Gem { program: gem_bin.unwrap_or_else(|| "gem".to_owned()), user })
    }

    /// Whether a dry run has passed over what may make the program or the user.
    pub fn is_awaited(&self, state: Observer<'_>) -> bool {
        let missing_user = self.user.as_ref().filter(|user| state.view.user(user).is_none());
        state.awaits_program(&self.program) || missing_user.is_some_and(|user| user_exists(state, user))
    }

    /// `gem install` prefers a file in its folder to a published gem, so that folder is one which only root can write.
    fn command(&self, args: &[&str]) -> Command {
        // In the C locale, Ruby cannot read a gem's description that is not ASCII.
        Command::new(&self.program).env("LC_ALL", "C.UTF-8").runas(self.user.as_deref()).cwd("/").args(args)
    }

    pub fn query(&self, view: &View, args: &[&str]) -> CallResult<String> {
        Ok(view.query(&self.command(args))?.checked()?.trim_end().to_owned())
    }

    pub fn run(&self, host: &Host, args: &[&str], operands: &[String]) -> CallResult<String> {
        Ok(host.run(&self.command(args).args(operands))?.checked()?.trim_end().to_owned())
    }

    /// Each gem whose name matches a pattern, with its versions as `gem` shows them.
    pub fn list(&self, view: &View, pattern: &str) -> CallResult<IndexMap<String, Vec<String>>> {
        // The group keeps a pattern from being taken for an option.
        let listing = self.query(view, &["list", "--local", &format!("(?:{pattern})")])?;
        let gem = |line: &str| {
            let (name, versions) = line.strip_suffix(')')?.split_once(" (")?;
            Some((name.to_owned(), versions.split(", ").map(str::to_owned).collect()))
        };
        Ok(listing.lines().filter_map(gem).collect())
    }

    pub fn sources(&self, view: &View) -> CallResult<Vec<String>> {
        let listing = self.query(view, &["sources", "--list"])?;
        Ok(listing.lines().filter(|line| line.contains("://")).map(str::to_owned).collect())
    }

    pub fn install(&self, host: &Host, names: &[String], how: &Installation) -> CallResult<String> {
        let mut command = self.command(&["install"]).args(names);
        command = command.args(how.version.iter().flat_map(|version| ["--version", &version.written]));
        command = command.args((!how.documents).then_some("--no-document"));
        command = command.args(how.pre_releases.then_some("--prerelease"));
        // A proxy's URL may hold a password, so it stays off the command line.
        command = command.envs(how.proxy.iter().flat_map(|proxy| [("http_proxy", proxy), ("https_proxy", proxy)]));
        match &how.source {
            Some(source) => run_with_url(host, command, "--source", source),
            None => Ok(host.run(&command)?.checked()?.trim_end().to_owned()),
        }
    }

    /// Adds a source, or removes it.
    pub fn set_source(&self, host: &Host, url: &str, is_wanted: bool) -> CallResult<String> {
        run_with_url(host, self.command(&["sources"]), if is_wanted { "--add" } else { "--remove" }, url)
    }

    pub fn uninstall(&self, host: &Host, names: &[String]) -> CallResult<String> {
        self.run(host, &["uninstall", "--all", "--executables"], names)
    }

    fn scope(&self) -> String {
        self.user.as_ref().map_or_else(|| self.program.clone(), |user| format!("{} for {user}", self.program))
    }
}

/// Runs `gem` with one more option, which is a URL. One with a login stays off the command line: Ruby first loads a
/// script that takes the option from the environment.
fn run_with_url(host: &Host, command: Command, option: &str, url: &str) -> CallResult<String> {
    const SCRIPT: &str = "ARGV.concat([ENV.delete('NATRON_GEM_OPTION')&.dup].compact)\n";
    let option = format!("{option}={url}");
    let output = if redact(url) == url {
        host.run(&command.arg(option))?
    } else {
        let script = host.temporary_file(None, ".rb", SCRIPT.as_bytes(), Attributes::mode(0o444))?;
        let ruby_options = format!("{} -r{}", host.env("RUBYOPT").unwrap_or_default(), script.display());
        host.run(&command.env("RUBYOPT", ruby_options).env("NATRON_GEM_OPTION", option))?
    };
    Ok(output.checked()?.trim_end().to_owned())
}

#[derive(Clone)]
pub struct Package {
    pub gem: Gem,
    pub name: String,
}

#[derive(Clone)]
pub struct Version {
    pub number: String,
    /// Whether it is a part of Ruby, and so cannot be removed.
    pub is_default: bool,
}

impl Package {
    /// Its versions, after what the earlier states of a dry run would have done.
    pub fn current(&self, state: Observer<'_>) -> CallResult<Vec<Version>> {
        let versions =
            if self.gem.is_awaited(state) { state.simulated(self).flatten() } else { state.current(self)? };
        Ok(versions.unwrap_or_default())
    }
}

impl Resource for Package {
    type State = Vec<Version>;

    fn id(&self) -> ResourceId {
        ResourceId::new("gem", &self.name).within(self.gem.scope())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Vec<Version>>> {
        // A version may be followed by its platforms.
        let version = |shown: &String| Version {
            number: shown.trim_start_matches("default: ").split(' ').next().unwrap_or_default().to_owned(),
            is_default: shown.starts_with("default: "),
        };
        Ok(self.gem.list(view, "")?.get(&self.name).map(|versions| versions.iter().map(version).collect()))
    }

    fn describe(_: &View, versions: &Vec<Version>) -> Map {
        map! { "versions" => versions.iter().map(|version| &version.number).collect::<Value>() }
    }
}

/// A repository of gems.
#[derive(Clone)]
pub struct Source {
    pub gem: Gem,
    pub url: String,
}

impl Resource for Source {
    /// Its URL as `gem` lists it, which may differ in the final slash.
    type State = String;

    fn id(&self) -> ResourceId {
        ResourceId::new("gem_source", redact(self.url.trim_end_matches('/'))).within(self.gem.scope())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<String>> {
        let is_same = |url: &String| url.trim_end_matches('/') == self.url.trim_end_matches('/');
        Ok(self.gem.sources(view)?.into_iter().find(is_same))
    }

    fn describe(_: &View, url: &String) -> Map {
        map! { "url" => redact(url) }
    }
}
