//! The keys that may log in as a user.

use std::collections::HashSet;

use indexmap::IndexMap;
use natron_engine::{Library, Observer, Outcome, Plan, Planned, Thing, fail};
use natron_host::Host;
use natron_model::{CallResult, OneOrMany, Verdict, arguments};
use natron_value::{Map, map};

use super::functions::{AuthorizedKey, AuthorizedKeys, KeyStatus};
use crate::accounts::user_states::expects_user;
use crate::support::source::{Fetcher, SourceError};

pub fn register(library: &mut Library) {
    library.add(present).add(absent).add(manage);
}

/// Declares states with the arguments that they share.
macro_rules! key_states {
    ($($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $function:literal { $($own:tt)* })*) => {$(
        arguments! {
            $(#[doc = $doc])*
            $(#[nature $nature])?
            struct $name for $function {
                $($own)*
                /// The user whom the keys log in as.
                user: String,
                /// The type of a key that is given without one.
                enc: String = "ssh-rsa",
                /// The comment of a key that is given without one.
                comment: String = "",
                /// A file of keys, in place of `name`: a `salt://` path, a local path or a URL.
                source: String = "",
                /// The keys' options, such as `no-pty`.
                options: OneOrMany<String>,
                /// The file, relative to the home. `%u` is the user and `%h` the home.
                config: String = ".ssh/authorized_keys",
                /// Has no effect: keys are compared whole.
                _fingerprint_hash_type: Option<String>,
            }
        }

        impl $name {
            /// The keys of `source`, or else those that `texts` spell out.
            fn keys(&self, state: Observer<'_>, texts: &[String]) -> CallResult<Vec<AuthorizedKey>> {
                if self.source.is_empty() {
                    let key = |text: &String| AuthorizedKey::new(text, &self.enc, &self.comment, &self.options.0);
                    return texts.iter().map(key).collect::<CallResult<_>>().map(distinct);
                }
                let fetcher = Fetcher::new(state.view, state.minion, state.environment());
                AuthorizedKey::fetch(&fetcher, state.view, &self.source, &self.options.0).map(distinct)
            }
        }
    )*};
}

key_states! {
    /// Authorizes a key, or corrects its options and comment. Other keys stay.
    struct Present for "ssh_auth.present" {
        /// The key in base64, or a whole line of `authorized_keys`.
        name: String,
    }

    /// Withdraws a key.
    #[nature(strict_arguments)]
    struct Absent for "ssh_auth.absent" {
        /// The key in base64, or a whole line of `authorized_keys`.
        name: String,
    }

    /// Authorizes some keys and withdraws all others.
    struct Manage for "ssh_auth.manage" {
        /// Names the state.
        _name: String,
        /// The keys, each in base64 or as a whole line of `authorized_keys`.
        ssh_keys: Vec<String>,
    }
}

const INVALID: &str = "Invalid public ssh key, most likely has spaces or invalid syntax";

/// Of a key that is listed twice the last line counts, or no run could ever be done with it.
fn distinct(keys: Vec<AuthorizedKey>) -> Vec<AuthorizedKey> {
    keys.into_iter().map(|key| (key.key.clone(), key)).collect::<IndexMap<_, _>>().into_values().collect()
}

/// The user's file, or `None` while there is no such user.
struct Target(Option<AuthorizedKeys>);

impl Target {
    fn status(&self, key: &AuthorizedKey) -> KeyStatus {
        self.0.as_ref().map_or(KeyStatus::Add, |file| file.status(key))
    }

    /// Why the keys cannot be written.
    fn obstacle(&self, state: Observer<'_>, user: &str, keys: &[AuthorizedKey]) -> Option<String> {
        let is_foreseen = |home: &&std::path::Path| state.foresees(&Thing::Directory(home.into())) == Some(true);
        if !expects_user(state, user) {
            Some(format!("Failed to add the ssh key. User '{user}' does not exist"))
        } else if let Some(home) =
            self.0.as_ref().and_then(|file| file.missing_home()).filter(|home| !is_foreseen(home))
        {
            Some(format!("Failed to add the ssh key. The home folder {} does not exist", home.display()))
        } else {
            keys.iter().any(|key| !key.is_valid()).then(|| INVALID.to_owned())
        }
    }

    /// Plans to remove `unwanted` and set `keys`, with `done` as the report.
    fn rewrite<'a>(self, preview: Outcome, keys: Vec<AuthorizedKey>, unwanted: Vec<String>, done: Outcome) -> Plan<'a> {
        let path = self.0.as_ref().map(|file| Thing::File(file.path().into()));
        let step = move |host: &Host| {
            let Some(file) = self.0 else { return fail("The user does not exist") };
            let mut file = file.remove(unwanted.iter().map(String::as_str));
            for key in &keys {
                file.set(key);
            }
            file.save(host).map(|()| done)
        };
        path.into_iter().fold(Plan::new(preview, step), Plan::creates)
    }
}

/// What is said of one key: in a dry run, in a real one, and in `changes`.
fn wording(status: KeyStatus, name: &str, user: &str) -> (String, String, Option<&'static str>) {
    let (verb, change) = match status {
        KeyStatus::Exists => {
            let comment = format!("The authorized host key {name} is already present for user {user}");
            return (comment.clone(), comment, None);
        }
        KeyStatus::Add => ("added", "New"),
        KeyStatus::Update => ("updated", "Updated"),
    };
    let preview = format!("Key {name} for user {user} is set to be {verb}");
    (preview, format!("The authorized host key {name} for user {user} was {verb}"), Some(change))
}

/// What reports call the keys: the state's name if they come from a file, and otherwise the key itself.
fn label<'a>(name: &'a str, source: &str, keys: &'a [AuthorizedKey]) -> &'a str {
    keys.first().filter(|_| source.is_empty()).map_or(name, |key| &key.key)
}

/// Whether `source` is a local file that only an earlier state of this dry run would make.
fn is_yet_to_come(state: Observer<'_>, source: &str) -> bool {
    let path = source.strip_prefix("file://").unwrap_or(source);
    path.starts_with('/') && !state.view.exists(path) && matches!(state.foresees_at(path.as_ref()), Some(Some(_)))
}

/// The plan for a `source` that does not exist. Salt's dry run takes it for a file without keys.
fn without_source<'a>(state: Observer<'_>, source: &str, wanted: &str) -> Option<Plan<'a>> {
    let fetcher = Fetcher::new(state.view, state.minion, state.environment());
    match (!source.is_empty()).then(|| fetcher.find(source))? {
        Err(SourceError::NotFound(reason)) => {
            Some(Plan::nothing(format!("All host keys in file {source} are already {wanted}")).doomed_by(Some(reason)))
        }
        _ => None,
    }
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let Present { name, user, source, config, .. } = &args;
    if is_yet_to_come(state, source) {
        return Ok(Plan::report(Outcome::pending(format!("The keys in {source} are set to be added"), Map::new())));
    }
    if let Some(plan) = without_source(state, source, "present") {
        return Ok(plan);
    }
    let keys = args.keys(state, std::slice::from_ref(name))?;
    let target = Target(AuthorizedKeys::read(state.view, user, config)?);
    let status = keys.iter().map(|key| target.status(key)).max().unwrap_or(KeyStatus::Exists);
    let label = label(name, source, &keys);
    let (mut preview, comment, change) = wording(status, label, user);
    if !source.is_empty() {
        preview = source_preview(&target, source, &keys);
    }
    let Some(change) = change else { return Ok(Plan::nothing(comment).preview_comment(preview)) };
    let obstacle = target.obstacle(state, user, &keys);
    let done = Outcome::changed(comment, map! { label => change });
    Ok(target.rewrite(Outcome::pending(preview, Map::new()), keys, Vec::new(), done).doomed_by(obstacle))
}

fn source_preview(target: &Target, source: &str, keys: &[AuthorizedKey]) -> String {
    let line = |key: &AuthorizedKey| match target.status(key) {
        KeyStatus::Exists => None,
        KeyStatus::Add => Some(format!("Set to add: {}\n", key.key)),
        KeyStatus::Update => Some(format!("Set to update: {}\n", key.key)),
    };
    let lines: String = keys.iter().filter_map(line).collect();
    if lines.is_empty() { format!("All host keys in file {source} are already present") } else { lines }
}

fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let Absent { name, user, source, config, .. } = &args;
    if is_yet_to_come(state, source) {
        return Ok(Plan::report(Outcome::pending(format!("The keys in {source} are set for removal"), Map::new())));
    }
    if let Some(plan) = without_source(state, source, "absent") {
        return Ok(plan);
    }
    let keys = args.keys(state, std::slice::from_ref(name))?;
    let file = AuthorizedKeys::read(state.view, user, config)?;
    let is_held = |key: &String| file.as_ref().is_some_and(|file| file.has(key));
    let held: Vec<_> = keys.iter().map(|key| key.key.clone()).filter(is_held).collect();
    let label = label(name, source, &keys);
    let preview = match (source.is_empty(), held.is_empty()) {
        (true, true) => "Key is already absent".to_owned(),
        (true, false) => format!("Key {label} for user {user} is set for removal"),
        (false, true) => format!("All host keys in file {source} are already absent"),
        (false, false) => held.iter().map(|key| format!("Set to remove: {key}\n")).collect(),
    };
    if held.is_empty() {
        return Ok(Plan::nothing("Key not present").preview_comment(preview));
    }
    let done = Outcome::changed("Key removed", map! { label => "Removed" });
    Ok(Target(file).rewrite(Outcome::pending(preview, Map::new()), Vec::new(), held, done))
}

fn manage(state: Observer<'_>, args: Manage) -> Planned<'_> {
    let keys = args.keys(state, &args.ssh_keys)?;
    let target = Target(AuthorizedKeys::read(state.view, &args.user, &args.config)?);
    let wanted: HashSet<_> = keys.iter().map(|key| &key.key).collect();
    let held = target.0.iter().flat_map(AuthorizedKeys::keys).map(|key| key.key.clone());
    let unwanted: Vec<_> = held.filter(|key| !wanted.contains(key)).collect();

    let mut changes: Map = unwanted.iter().map(|key| (key, "Key removed")).collect();
    let mut preview: Vec<_> = unwanted.iter().map(|key| format!("{key} Key set for removal")).collect();
    let mut unchanged = Vec::new();
    for key in &keys {
        let (line, comment, change) = wording(target.status(key), &key.key, &args.user);
        preview.push(line);
        match change {
            Some(change) => drop(changes.insert(&key.key, change)),
            None => unchanged.push(comment),
        }
    }
    let done = Outcome::changed(unchanged.join("\n"), changes);
    let plan = if done.changes.is_empty() {
        Plan::report(done)
    } else {
        let obstacle = target.obstacle(state, &args.user, &keys);
        let preview = Outcome::new(Verdict::Pending, preview.join("\n"), Map::new());
        target.rewrite(preview, keys, unwanted, done).doomed_by(obstacle)
    };
    Ok(plan.named(""))
}
