//! Running git. What it says is cleared of the credentials in URLs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use natron_host::{Command, Host, HostError, HostResult, Output, View};

/// Where git runs, as whom, and with which keys.
#[derive(Clone)]
pub struct GitSetup {
    folder: Option<PathBuf>,
    user: Option<String>,
    keys: Vec<PathBuf>,
    /// The folder in which git stops looking upwards for a repository.
    ceiling: Option<String>,
}

/// Git on a host. Its reading methods leave even the index alone.
#[derive(Clone, Copy)]
pub struct GitClient<'a> {
    view: &'a View,
    setup: &'a GitSetup,
}

/// Settings by their keys. A key can have several values.
pub type ConfigValues = BTreeMap<String, Vec<String>>;

/// Whose settings are meant.
#[derive(Clone, Copy, PartialEq)]
pub enum ConfigScope {
    Repository,
    User,
}

impl ConfigScope {
    fn option(self) -> &'static str {
        if self == ConfigScope::User { "--global" } else { "--local" }
    }
}

impl GitSetup {
    pub fn new(user: Option<&str>) -> GitSetup {
        let user = user.filter(|user| !user.is_empty()).map(str::to_owned);
        GitSetup { folder: None, user, keys: Vec::new(), ceiling: None }
    }

    /// Works on the repository that holds a folder.
    #[must_use]
    pub fn within(&self, folder: impl Into<PathBuf>) -> GitSetup {
        GitSetup { folder: Some(folder.into()), ..self.clone() }
    }

    /// Works on the repository at exactly this folder, and never on one above it.
    #[must_use]
    pub fn at(&self, view: &View, folder: &Path) -> GitSetup {
        let real = view.real_path(folder).unwrap_or_else(|_| folder.to_owned());
        let ceiling = real.parent().map(|parent| parent.to_string_lossy().into_owned());
        GitSetup { ceiling, ..self.within(folder) }
    }

    /// Offers these private keys to SSH servers.
    #[must_use]
    pub fn with_keys(self, keys: Vec<PathBuf>) -> GitSetup {
        GitSetup { keys, ..self }
    }

    pub fn on<'a>(&'a self, view: &'a View) -> GitClient<'a> {
        GitClient { view, setup: self }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::tool("git")
            .args(args)
            .runas(self.user.as_deref())
            .envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0")]);
        if let Some(ceiling) = &self.ceiling {
            command = command.env("GIT_CEILING_DIRECTORIES", ceiling);
        }
        if let Some(folder) = &self.folder {
            command = command.cwd(folder);
        }
        if !self.keys.is_empty() {
            // Git hands this line to a shell, so the paths travel in variables.
            let mut ssh = "ssh -oBatchMode=yes -oStrictHostKeyChecking=accept-new".to_owned();
            for (index, key) in self.keys.iter().enumerate() {
                ssh += &format!(" -i \"$NATRON_KEY_{index}\"");
                command = command.env(format!("NATRON_KEY_{index}"), key.to_string_lossy());
            }
            command = command.env("GIT_SSH_COMMAND", ssh);
        }
        command
    }
}

impl GitClient<'_> {
    /// The output of a command that changes nothing.
    pub fn read(&self, args: &[&str]) -> HostResult<String> {
        printed(self.view.query(&self.setup.command(args))?)
    }

    /// Like [`GitClient::read`], for a command whose exit code 1 means "no" or "none".
    pub fn find(&self, args: &[&str]) -> HostResult<Option<String>> {
        let output = self.view.query(&self.setup.command(args))?;
        if output.code == 1 { Ok(None) } else { printed(output).map(Some) }
    }

    /// Runs a command that changes something, and gives all that it printed.
    pub fn run(&self, host: &Host, args: &[&str]) -> HostResult<String> {
        printed(host.run(&self.setup.command(args).merge_stderr(true))?).map(|text| redact(&text))
    }

    /// Like [`GitClient::run`], but gives only standard output.
    pub fn run_for_output(&self, host: &Host, args: &[&str]) -> HostResult<String> {
        printed(host.run(&self.setup.command(args))?).map(|text| redact(&text))
    }

    /// The output of a `diff`, which may exit with 1 to say that there is one.
    pub fn difference(&self, args: &[&str]) -> HostResult<String> {
        let output = self.view.query(&self.setup.command(args))?;
        let differs = output.code == 1 && !output.stdout.is_empty();
        printed(if differs { Output { code: 0, ..output } } else { output })
    }

    /// The commit that a revision names, if the repository has it.
    pub fn commit(&self, revision: &str) -> HostResult<Option<String>> {
        self.find(&["rev-parse", "--quiet", "--verify", &format!("{}^{{commit}}", operand(revision)?)])
    }

    /// `HEAD` when detached, and `None` before the first commit.
    pub fn branch(&self) -> HostResult<Option<String>> {
        self.commit("HEAD")?.map(|_| self.read(&["rev-parse", "--abbrev-ref", "HEAD"])).transpose()
    }

    /// The branch that a local one tracks.
    pub fn upstream(&self, branch: &str) -> Option<String> {
        self.read(&["rev-parse", "--abbrev-ref", &format!("{}@{{upstream}}", operand(branch).ok()?)]).ok()
    }

    /// The first URL of a remote, with any credentials.
    pub fn remote_url(&self, remote: &str) -> HostResult<Option<String>> {
        let urls = self.config(Some(ConfigScope::Repository), &format!("remote.{remote}.url"))?;
        Ok(urls.and_then(|urls| urls.into_iter().next()))
    }

    /// Whether a tracked file has uncommitted changes.
    pub fn is_dirty(&self) -> HostResult<bool> {
        Ok(!self.read(&["status", "--porcelain", "--untracked-files=no"])?.is_empty())
    }

    /// A line for each submodule. It starts with a space if the submodule is at the commit that it should be at.
    pub fn submodule_status(&self) -> HostResult<String> {
        self.read(&["submodule", "status", "--recursive"])
    }

    /// `HEAD` and each ref of this repository, with its commit.
    pub fn refs(&self) -> HostResult<BTreeMap<String, String>> {
        let listing = self.find(&["show-ref", "--head"])?.unwrap_or_default();
        let pairs = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(pairs.map(|(commit, name)| (name.to_owned(), commit.to_owned())).collect())
    }

    /// The names under `refs/heads`, `refs/tags` or `refs/remotes`.
    pub fn names(&self, kind: &str) -> HostResult<Vec<String>> {
        let listing = self.read(&["for-each-ref", "--format=%(refname:strip=2)", &format!("refs/{kind}/")])?;
        Ok(listing.lines().map(str::to_owned).collect())
    }

    /// Each ref of another repository with its commit, in git's order.
    pub fn remote_refs(&self, url: &str, options: &[&str]) -> HostResult<Vec<(String, String)>> {
        let listing = self.read(&[&["ls-remote"], options, &[operand(url)?]].concat())?;
        let pairs = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(pairs.map(|(commit, name)| (name.to_owned(), commit.to_owned())).collect())
    }

    /// A key's values. Without a scope, those of all files count.
    pub fn config(&self, scope: Option<ConfigScope>, key: &str) -> HostResult<Option<Vec<String>>> {
        let scope = scope.map(ConfigScope::option);
        let found = self.find(&[&["config", "-z"], scope.as_slice(), &["--get-all", operand(key)?]].concat())?;
        Ok(found.map(|values| values.split_terminator('\0').map(str::to_owned).collect()))
    }

    /// How many values a key has, or how many of them match a regular expression.
    pub fn count_config(&self, scope: ConfigScope, key: &str, values: Option<&str>) -> HostResult<usize> {
        let mut args = vec!["config", "-z", scope.option(), "--get-all", "--", key];
        args.extend(values);
        Ok(self.find(&args)?.unwrap_or_default().matches('\0').count())
    }

    /// The keys that match a regular expression, each with those of its values that match another.
    pub fn config_matching(&self, scope: ConfigScope, keys: &str, values: Option<&str>) -> HostResult<ConfigValues> {
        let mut args = vec!["config", "-z", scope.option(), "--get-regexp", "--", keys];
        args.extend(values);
        let mut found = ConfigValues::new();
        for entry in self.find(&args)?.unwrap_or_default().split_terminator('\0') {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
            found.entry(key.to_owned()).or_default().push(value.to_owned());
        }
        Ok(found)
    }

    /// Gives a key these values, after its present ones if `add`.
    pub fn set_config(
        &self,
        host: &Host,
        scope: ConfigScope,
        key: &str,
        values: &[String],
        add: bool,
    ) -> HostResult<()> {
        for (index, value) in values.iter().enumerate() {
            let action = if index == 0 && !add { "--replace-all" } else { "--add" };
            self.run(host, &["config", scope.option(), action, "--", key, value])?;
        }
        Ok(())
    }

    /// Removes a key's values, or those that match a regular expression.
    pub fn unset_config(&self, host: &Host, scope: ConfigScope, key: &str, values: Option<&str>) -> HostResult<()> {
        let mut args = vec!["config", scope.option(), "--unset-all", "--", key];
        args.extend(values);
        self.run(host, &args).map(drop)
    }
}

fn printed(output: Output) -> HostResult<String> {
    match output.checked() {
        Ok(text) => Ok(text.trim_end_matches('\n').to_owned()),
        Err(HostError::Exit { message, .. }) if !message.is_empty() => Err(HostError::Other(redact(&message))),
        Err(error) => Err(error),
    }
}

/// Refuses a name that git would take for an option.
pub fn operand(name: &str) -> HostResult<&str> {
    if name.starts_with('-') {
        return Err(HostError::other(format!("'{}' cannot be given to git: it starts with '-'", redact(name))));
    }
    Ok(name)
}

/// Hides what stands before the host in every URL of a text, unless that is only the name of an SSH user.
pub fn redact(text: &str) -> String {
    let hide = |word: &str| {
        let (scheme, rest) = word.split_once("://")?;
        // The last `@`, since people write passwords without escaping them.
        let (login, place) = rest.rsplit_once('@')?;
        let is_secret = scheme.to_ascii_lowercase().contains("http") || login.contains(':');
        is_secret.then(|| format!("{scheme}://<redacted>@{place}"))
    };
    text.split_inclusive(char::is_whitespace).map(|word| hide(word).unwrap_or_else(|| word.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_credentials_but_not_ssh_users() {
        assert_eq!(
            redact("from 'https://ann:p@s/s@example.com/x'\nto ssh://git@example.com/x"),
            "from 'https://<redacted>@example.com/x'\nto ssh://git@example.com/x"
        );
    }

    #[test]
    #[ignore = "needs git"]
    fn a_broken_checkout_is_not_taken_for_the_one_above() {
        let host = Host::new();
        let root = tempfile::tempdir().unwrap();
        let git = GitSetup::new(None);
        git.at(&host, root.path()).on(&host).run(&host, &["init"]).unwrap();
        let inner = root.path().join("inner");
        std::fs::create_dir_all(inner.join(".git")).unwrap();
        assert_eq!(git.within(&inner).on(&host).commit("HEAD").unwrap(), None);
        assert!(git.at(&host, &inner).on(&host).commit("HEAD").is_err());
        assert!(git.on(&host).remote_refs("--heads", &[]).unwrap_err().to_string().contains("starts with '-'"));
    }
}
