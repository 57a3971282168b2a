//! `git.config_set` and `git.config_unset`.

use natron_engine::command::CommaList;
use natron_engine::{Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_model::{CallError, CallResult, arguments};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value, map};

use super::awaits_earlier_states;
use crate::git::client::{ConfigScope, ConfigValues, redact};
use crate::git::config::{ConfigFile, SetConfig, UnsetConfig, wanted_values};

arguments! {
    /// Gives a setting of git its value.
    #[unsupported(output_encoding)]
    pub struct Set for "git.config_set" {
        /// The setting, such as `user.name`.
        name: String,
        /// Its one value.
        value: Option<String>,
        /// Several values, which replace all others.
        multivar: CommaList<String>,
        /// The repository whose setting it is.
        repo: Option<String>,
        /// The user to run git as.
        user: Option<String>,
        /// Whether it is the user's setting in place of a repository's.
        global: bool = false,
        /// Has no effect outside Windows.
        _password: Option<natron_value::Value>,
    }

    /// Removes settings of git.
    #[unsupported(output_encoding)]
    pub struct Unset for "git.config_unset" {
        /// A regular expression for the whole of their names.
        name: String,
        /// A regular expression for the values to remove.
        value_regex: Option<String>,
        /// The repository whose settings they are.
        repo: Option<String>,
        /// The user to run git as.
        user: Option<String>,
        /// Whether they are the user's settings in place of a repository's.
        global: bool = false,
        /// Whether several values of one setting may go.
        all: bool = false,
        /// Has no effect outside Windows.
        _password: Option<natron_value::Value>,
    }
}

fn config_file(state: Observer<'_>, repo: Option<&str>, user: Option<&str>, global: bool) -> CallResult<ConfigFile> {
    ConfigFile::choose(state.view, repo, user, global)
        .ok_or_else(|| CallError::failed("Non-global config options require the 'repo' argument to be set"))
}

/// Reads settings: from those that a dry run has simulated, or else by asking git.
fn read<T: Default>(
    state: Observer<'_>,
    file: &ConfigFile,
    user: Option<&str>,
    from_simulation: impl FnOnce(ConfigValues) -> CallResult<T>,
    from_git: impl FnOnce() -> CallResult<T>,
) -> CallResult<T> {
    let disk = state.disk();
    let repository = (file.scope == ConfigScope::Repository).then_some(file.owner.as_path());
    if let Some(folder) = repository.filter(|folder| folder.is_absolute())
        && disk.is_simulated_at_or_below(folder)?
        && !disk.exists(folder)?
    {
        return fail(format!("{}: No such file or directory", folder.display()));
    }
    if let Some(settings) = state.simulated(file).flatten() {
        return from_simulation(settings);
    }
    match from_git() {
        Err(_) if awaits_earlier_states(state, user, repository) => Ok(T::default()),
        read => read,
    }
}

fn shown(values: &[String]) -> Value {
    values.iter().map(|value| redact(value)).collect()
}

pub fn set(state: Observer<'_>, Set { name, value, multivar, repo, user, global, .. }: Set) -> Planned<'_> {
    let quoted = value.as_deref().map(|value| format!("'{}'", redact(value)));
    let new = wanted_values(value, multivar)?;
    let quoted = quoted.unwrap_or_else(|| shown(&new).repr());
    let file = config_file(state, repo.as_deref(), user.as_deref(), global)?;
    let key = file.key(&name);
    let shown_name = redact(&name);
    let label = if global { format!("Global key '{shown_name}'") } else { format!("'{shown_name}'") };

    let proposal = state.propose(|state| {
        let from_simulation = |mut settings: ConfigValues| Ok(settings.remove(&key.name));
        let old = read(state, &file, user.as_deref(), from_simulation, || file.values_of(state.view, &name))?;
        if old.as_ref() == Some(&new) {
            return Ok(Proposal::nothing(format!("{label} is already set to {quoted}")));
        }
        let verb = if old.is_none() { "added as" } else { "set to" };
        let change = map! { "old" => old.as_deref().map(shown), "new" => shown(&new) };
        let done = Outcome::changed(format!("{label} was {verb} {quoted}"), map! { &shown_name => change.clone() });
        let failure = format!("Failed to set {label} to {quoted}");
        Ok(Proposal::pending(format!("{label} would be {verb} {quoted}"), change)
            .then(SetConfig { file: file.clone(), key: name.clone(), values: new.clone() })
            .done_with(move |applied| match applied.check() {
                Ok(()) => Ok(done),
                Err(error) => fail(format!("{failure}: {error}")),
            }))
    });
    Ok(proposal.about(&key))
}

pub fn unset(state: Observer<'_>, args: Unset) -> Planned<'_> {
    let file = config_file(state, args.repo.as_deref(), args.user.as_deref(), args.global)?;
    let keys = args.name.trim_start_matches('^').trim_end_matches('$');
    let proposal = state.propose(|state| args.propose(state, &file, &format!("^{keys}$")));
    // The name is a pattern, but most often one that is spelled like its only key.
    Ok(proposal.about_all([file.key(&keys.replace("\\.", ".")).id()]))
}

impl Unset {
    fn propose(&self, state: Observer<'_>, file: &ConfigFile, keys: &str) -> CallResult<Proposal<'static>> {
        let value_regex = self.value_regex.as_deref();
        let from_git = || Ok(file.git.on(state.view).config_matching(file.scope, keys, value_regex)?);
        let from_simulation = |settings| matching(settings, &file.key(keys).name, value_regex);
        let found = read(state, file, self.user.as_deref(), from_simulation, from_git)?;
        if found.is_empty() {
            return Ok(Proposal::nothing("No matching keys are set"));
        }
        if !self.all {
            self.refuse_several_values(&found)?;
        }
        let changes: Map = found.iter().map(|(key, values)| (redact(key), shown(values))).collect();
        let preview = Outcome::pending(format!("{} key(s) would have value(s) unset", found.len()), changes.clone());
        let done = Outcome::changed("Value(s) successfully unset", changes);
        let unset = |(key, matched): (String, _)| UnsetConfig {
            key: file.key(&key),
            value_regex: self.value_regex.clone(),
            matched,
        };
        Ok(Proposal::new(preview, done).then_all(found.into_iter().map(unset)))
    }

    fn refuse_several_values(&self, found: &ConfigValues) -> CallResult<()> {
        let with_several = found.iter().filter(|(_, values)| values.len() > 1);
        let listed: Vec<String> =
            with_several.map(|(key, values)| redact(&format!("{key} ({})", values.join(", ")))).collect();
        if listed.is_empty() {
            return Ok(());
        }
        let problem = match self.value_regex {
            Some(_) => "Multiple values are matched by value_regex for the following keys",
            None => "Multivar(s) matched by the key expression",
        };
        fail(format!("{problem} (set 'all' to True to force removal): {}", listed.join("; ")))
    }
}

/// What `git config --get-regexp` would find in simulated settings. A `!` before the pattern for values negates it.
fn matching(settings: ConfigValues, keys: &str, values: Option<&str>) -> CallResult<ConfigValues> {
    let values = values.unwrap_or_default();
    let negated = values.strip_prefix('!');
    let key_regex = Regex::new(keys, Flags::NONE)?;
    let value_regex = Regex::new(negated.unwrap_or(values), Flags::NONE)?;

    let mut found = ConfigValues::new();
    for (key, values) in settings {
        for value in values {
            if key_regex.is_found(&key)? && value_regex.is_found(&value)? != negated.is_some() {
                found.entry(key.clone()).or_default().push(value);
            }
        }
    }
    Ok(found)
}
