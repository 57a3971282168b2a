//! The keys that may log in as a user.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use natron_engine::files::PathResource;
use natron_engine::{Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_model::{CallResult, OneOrMany, ResourceId, arguments};
use natron_value::{Map, map};

use crate::accounts::find_user;
use crate::ssh::actions::SaveAuthorizedKeys;
use crate::ssh::authorized_keys::{AuthorizedKey, AuthorizedKeys, KeyStatus, expand_path};
use crate::ssh::key_file::KeyReader;
use crate::ssh::resources::AuthorizedKeyResource;
use crate::support::source::{Fetcher, SourceError};

/// Declares states with the arguments that they share.
macro_rules! key_states {
    ($($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $function:literal { $($own:tt)* })*) => {$(
        arguments! {
            $(#[doc = $doc])*
            $(#[nature $nature])?
            pub struct $name for $function {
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
            /// `texts` spell out the keys, unless there is a `source`.
            fn key_arguments<'a>(&'a self, texts: &'a [String]) -> KeyArguments<'a> {
                KeyArguments {
                    texts,
                    user: &self.user,
                    enc: &self.enc,
                    comment: &self.comment,
                    source: &self.source,
                    options: &self.options.0,
                    config: &self.config,
                }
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

/// The arguments that the three states share.
struct KeyArguments<'a> {
    texts: &'a [String],
    user: &'a str,
    enc: &'a str,
    comment: &'a str,
    source: &'a str,
    options: &'a [String],
    config: &'a str,
}

#[derive(Clone)]
enum GivenKeys {
    Found(Vec<AuthorizedKey>),
    /// With the message that says so.
    SourceMissing(String),
}

impl KeyArguments<'_> {
    /// Finds the keys, and has `decide` make the proposal for them.
    fn plan<'a>(
        &self,
        state: Observer<'a>,
        decide: impl Fn(Observer<'a>, GivenKeys) -> CallResult<Proposal<'a>>,
    ) -> Planned<'a> {
        let given = self.keys(state);
        // An earlier state may make or change a local source, so Salt's preview can rest on other keys.
        let is_local = self.source.starts_with('/') || self.source.starts_with("file://");
        let proposal = state.propose(|state| {
            let given = if is_local { self.keys(state) } else { given.clone() };
            decide(state, given?)
        });
        // A key that nobody manages lets somebody in too, so the whole file is watched.
        let file = self.subjects(state, None)?;
        Ok(proposal.about_all(self.subjects(state, given.ok())?).watching(file))
    }

    fn keys(&self, state: Observer<'_>) -> CallResult<GivenKeys> {
        let keys = if self.source.is_empty() {
            let key = |text: &String| AuthorizedKey::new(text, self.enc, self.comment, self.options);
            self.texts.iter().map(key).collect::<CallResult<_>>()?
        } else {
            let disk = state.disk();
            let local_files = |path: &Path| disk.source(path);
            let fetcher = Fetcher::new(state.view, state.minion, state.environment()).with_local_files(&local_files);
            match fetcher.find(self.source) {
                Err(SourceError::NotFound(reason)) => return Ok(GivenKeys::SourceMissing(reason)),
                source => AuthorizedKey::fetch(&fetcher, state.view, &source?, self.options)?,
            }
        };
        // Of a key that is listed twice the last line counts, or else every run would change it twice.
        let distinct: IndexMap<_, _> = keys.into_iter().map(|entry| (entry.key.clone(), entry)).collect();
        Ok(GivenKeys::Found(distinct.into_values().collect()))
    }

    /// The keys, or the whole file if none is known. While the user does not exist, `~user` stands for the home.
    fn subjects(&self, state: Observer<'_>, given: Option<GivenKeys>) -> CallResult<Vec<ResourceId>> {
        let path = match find_user(state, self.user) {
            Some(user) => expand_path(self.config, &user)?,
            None => PathBuf::from(format!("~{}", self.user)).join(self.config),
        };
        Ok(match given {
            Some(GivenKeys::Found(keys)) if !keys.is_empty() => {
                let resource = |entry: AuthorizedKey| AuthorizedKeyResource { path: path.clone(), key: entry.key };
                keys.into_iter().map(|entry| resource(entry).id()).collect()
            }
            _ => vec![PathResource::new(path).id()],
        })
    }

    /// `None` while there is no such user.
    fn read_file(&self, state: Observer<'_>) -> CallResult<Option<AuthorizedKeys>> {
        AuthorizedKeys::read(KeyReader::State(state), self.user, self.config)
    }

    /// Adds the action that withdraws the keys `unwanted` and sets those of `wanted`, or the reason why it cannot.
    fn save<'a>(
        &self,
        proposal: Proposal<'a>,
        current: Option<AuthorizedKeys>,
        unwanted: &[String],
        wanted: &[AuthorizedKey],
    ) -> Proposal<'a> {
        let Some(current) = current else {
            return proposal
                .blocked_by(Some(format!("Failed to add the ssh key. User '{}' does not exist", self.user)));
        };
        let obstacle = match current.file.obstacle() {
            Some(reason) => Some(format!("Failed to add the ssh key. {reason}")),
            None => wanted.iter().any(|key| !key.is_valid()).then(|| INVALID.to_owned()),
        };
        proposal.then(SaveAuthorizedKeys::new(current, unwanted, wanted)).blocked_by(obstacle)
    }

    /// What reports call the keys: the state's name if they come from a file, and otherwise the key itself.
    fn label<'a>(&self, name: &'a str, keys: &'a [AuthorizedKey]) -> &'a str {
        match keys.first() {
            Some(first) if self.source.is_empty() => &first.key,
            _ => name,
        }
    }

    /// The preview for a `source` whose keys are all `present` or `absent`.
    fn nothing_in_source(&self, condition: &str) -> String {
        format!("All host keys in file {} are already {condition}", self.source)
    }

    /// Salt's dry run takes a missing source for a file without keys.
    fn without_source<'a>(&self, condition: &str, reason: String) -> Proposal<'a> {
        Proposal::nothing(self.nothing_in_source(condition)).blocked_by(Some(reason))
    }
}

fn status_in(current: Option<&AuthorizedKeys>, key: &AuthorizedKey) -> KeyStatus {
    current.map_or(KeyStatus::Add, |current| current.status(key))
}

/// What is said of one key.
struct KeyWording {
    preview: String,
    done: String,
    /// Its value in `changes`.
    change: Option<&'static str>,
}

impl KeyWording {
    fn new(status: KeyStatus, name: &str, user: &str) -> KeyWording {
        let (verb, change) = match status {
            KeyStatus::Exists => {
                let done = format!("The authorized host key {name} is already present for user {user}");
                return KeyWording { preview: done.clone(), done, change: None };
            }
            KeyStatus::Add => ("added", "New"),
            KeyStatus::Update => ("updated", "Updated"),
        };
        KeyWording {
            preview: format!("Key {name} for user {user} is set to be {verb}"),
            done: format!("The authorized host key {name} for user {user} was {verb}"),
            change: Some(change),
        }
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let shared = args.key_arguments(std::slice::from_ref(&args.name));
    shared.plan(state, |state, given| match given {
        GivenKeys::Found(keys) => propose_present(state, &shared, &args.name, &keys),
        GivenKeys::SourceMissing(reason) => Ok(shared.without_source("present", reason)),
    })
}

fn propose_present<'a>(
    state: Observer<'a>,
    args: &KeyArguments<'_>,
    name: &str,
    keys: &[AuthorizedKey],
) -> CallResult<Proposal<'a>> {
    let current = args.read_file(state)?;
    let status = keys.iter().map(|key| status_in(current.as_ref(), key)).max().unwrap_or(KeyStatus::Exists);
    let label = args.label(name, keys);
    let wording = KeyWording::new(status, label, args.user);
    let preview = if args.source.is_empty() { wording.preview } else { source_preview(args, current.as_ref(), keys) };
    let Some(change) = wording.change else { return Ok(Proposal::nothing(wording.done).preview_comment(preview)) };
    let done = Outcome::changed(wording.done, map! { label => change });
    Ok(args.save(Proposal::pending(preview, Map::new()).done(done), current, &[], keys))
}

fn source_preview(args: &KeyArguments<'_>, current: Option<&AuthorizedKeys>, keys: &[AuthorizedKey]) -> String {
    let line = |key: &AuthorizedKey| match status_in(current, key) {
        KeyStatus::Exists => None,
        KeyStatus::Add => Some(format!("Set to add: {}\n", key.key)),
        KeyStatus::Update => Some(format!("Set to update: {}\n", key.key)),
    };
    let lines: String = keys.iter().filter_map(line).collect();
    if lines.is_empty() { args.nothing_in_source("present") } else { lines }
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let shared = args.key_arguments(std::slice::from_ref(&args.name));
    shared.plan(state, |state, given| match given {
        GivenKeys::Found(keys) => propose_absent(state, &shared, &args.name, &keys),
        GivenKeys::SourceMissing(reason) => Ok(shared.without_source("absent", reason)),
    })
}

fn propose_absent<'a>(
    state: Observer<'a>,
    args: &KeyArguments<'_>,
    name: &str,
    keys: &[AuthorizedKey],
) -> CallResult<Proposal<'a>> {
    let current = args.read_file(state)?;
    let is_held = |key: &String| current.as_ref().is_some_and(|current| current.has(key));
    let held: Vec<_> = keys.iter().map(|entry| entry.key.clone()).filter(is_held).collect();
    let has_source = !args.source.is_empty();
    if held.is_empty() {
        let preview = if has_source { args.nothing_in_source("absent") } else { "Key is already absent".to_owned() };
        return Ok(Proposal::nothing("Key not present").preview_comment(preview));
    }
    let label = args.label(name, keys);
    let preview = if has_source {
        held.iter().map(|key| format!("Set to remove: {key}\n")).collect()
    } else {
        format!("Key {label} for user {} is set for removal", args.user)
    };
    let done = Outcome::changed("Key removed", map! { label => "Removed" });
    Ok(args.save(Proposal::pending(preview, Map::new()).done(done), current, &held, &[]))
}

pub fn manage(state: Observer<'_>, args: Manage) -> Planned<'_> {
    let shared = args.key_arguments(&args.ssh_keys);
    shared.plan(state, |state, given| match given {
        GivenKeys::Found(keys) => Ok(propose_only(state, &shared, &keys)?.named("")),
        GivenKeys::SourceMissing(reason) => fail(reason),
    })
}

fn propose_only<'a>(state: Observer<'a>, args: &KeyArguments<'_>, keys: &[AuthorizedKey]) -> CallResult<Proposal<'a>> {
    let current = args.read_file(state)?;
    let wanted: HashSet<_> = keys.iter().map(|entry| &entry.key).collect();
    let held: IndexSet<_> = current.iter().flat_map(AuthorizedKeys::keys).map(|entry| &entry.key).collect();
    let unwanted: Vec<_> = held.into_iter().filter(|key| !wanted.contains(key)).cloned().collect();

    let mut changes: Map = unwanted.iter().map(|key| (key, "Key removed")).collect();
    let mut preview_lines: Vec<_> = unwanted.iter().map(|key| format!("{key} Key set for removal")).collect();
    let mut done_lines = Vec::new();
    for entry in keys {
        let wording = KeyWording::new(status_in(current.as_ref(), entry), &entry.key, args.user);
        preview_lines.push(wording.preview);
        if let Some(change) = wording.change {
            changes.insert(&entry.key, change);
        } else {
            done_lines.push(wording.done);
        }
    }
    let done = Outcome::changed(done_lines.join("\n"), changes);
    if done.changes.is_empty() {
        return Ok(Proposal::report(done));
    }
    let proposal = Proposal::pending(preview_lines.join("\n"), Map::new()).done(done);
    Ok(args.save(proposal, current, &unwanted, keys))
}
