//! `pkgrepo.managed` and `pkgrepo.absent`.

use natron_engine::files::parent_of;
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::{Attributes, Links};
use natron_model::{Arguments, CallError, CallResult, arguments, did_you_mean};
use natron_value::{Map, map};

use super::actions::{AddPpa, InstallSigningKey, RefreshPackageLists, RemoveSharedKey};
use super::{Repositories, RepositoryComparison, RepositoryDefinition, RepositoryUpdate};
use crate::file::actions::{RemovePath, WriteFile};
use crate::pkg::client::FileUpdate;
use crate::pkg::manager::PackageManager;

const CAVEAT: &str = "This may cause pkg states to behave differently than stated if this action is repeated without \
                      test=True, due to the differences in the configured repositories.";

arguments! {
    /// Removes a package repository, and its file if that defines no other.
    #[unsupported(copr, ppa_auth, keyid_ppa, basedir)]
    pub struct Absent for "pkgrepo.absent" {
        /// apt: the `deb ...` line. dnf and zypper: the repository's id.
        name: String,
        /// apt on Ubuntu: a Launchpad archive as `owner/name`. Replaces `name`.
        ppa: Option<String>,
        /// apt: a key to remove from the keyring for all repositories along with it.
        keyid: Option<String>,
        /// Has no effect: every file is searched.
        _file: Option<String>,
    }
}

pub fn managed(state: Observer<'_>, mut args: RepositoryDefinition) -> Planned<'_> {
    if args.settings.0.contains_key("repo") {
        return fail(
            "'repo' is not a supported argument for this state. The 'name' argument is probably what was intended.",
        );
    }
    if args.disabled.is_none() {
        args.enabled.get_or_insert(true);
    }
    args.humanname.get_or_insert_with(|| args.name.clone());
    let repositories = Repositories::seen_by(state)?;
    let failure = |error| CallError::failed(not_configured(&args.name, &error));
    let subject = repositories.id(&args.name_or_ppa()).map_err(failure)?;
    let mut proposal = state.propose(|state| {
        let name = &args.name;
        Ok(match Repositories::seen_by(state)?.compare(&args).map_err(failure)? {
            RepositoryComparison::Configured { verbatim: true } => {
                Proposal::nothing(format!("Package repo '{name}' already configured"))
            }
            RepositoryComparison::Configured { verbatim: false } => Proposal::nothing(configured(name)),
            RepositoryComparison::Differs(update) => configure(state, &args, update),
        })
    });
    if repositories.manager == PackageManager::Apt {
        for warning in near_misses(&args) {
            proposal = proposal.warn(warning);
        }
    }
    Ok(proposal.about_all([subject]))
}

fn configured(name: &str) -> String {
    format!("Configured package repo '{name}'")
}

fn not_configured(name: &str, error: &CallError) -> String {
    format!("Failed to configure repo '{name}': {error}")
}

fn configure<'a>(state: Observer<'a>, args: &RepositoryDefinition, update: RepositoryUpdate) -> Proposal<'a> {
    let name = args.name.clone();
    let mut changes = update.changes;
    if changes.is_empty() {
        changes.insert("repo", args.name_or_ppa());
    }
    let comment = format!("Package repo '{name}' would be configured. {CAVEAT}");
    let mut proposal = Proposal::pending(comment, changes.clone()).then_all(update.key.map(InstallSigningKey));
    if let Some(archive) = update.ppa {
        let release = state.minion.grains().get_str("oscodename").unwrap_or("unknown").to_owned();
        proposal.push(AddPpa { archive, release });
    }
    for file in &update.files {
        let folder = parent_of(&file.path);
        if !state.disk().is_dir(folder).unwrap_or(true) {
            proposal = proposal.expect_failure([format!("there is no folder {}", folder.display())]);
        }
    }
    let unwritable = push_files(&mut proposal, update.files).err().map(|error| not_configured(&name, &error));
    let refresh = match update.renewal {
        Some(renewal) => Some(proposal.push(renewal)),
        None => args.wants_refresh().then(|| proposal.push(RefreshPackageLists)),
    };
    proposal.blocked_by(unwritable).done_with(move |applied| match applied.check() {
        Ok(()) => Ok(Outcome::changed(configured(&name), changes)),
        Err(error) if refresh.is_some_and(|refresh| applied.was_applied(&refresh)) => {
            Ok(Outcome::failed(not_configured(&name, &error)).with_changes(changes))
        }
        Err(error) => fail(not_configured(&name, &error)),
    })
}

/// Each file is replaced in one step, so that a package manager never reads half of it.
fn push_files(proposal: &mut Proposal<'_>, files: Vec<FileUpdate>) -> CallResult<()> {
    for file in files {
        match file.content()? {
            Some(content) => {
                let content = content.into();
                proposal.push(WriteFile {
                    path: file.path,
                    content,
                    attributes: Attributes::KEEP,
                    links: Links::Follow,
                })
            }
            None => proposal.push(RemovePath { path: file.path }),
        };
    }
    Ok(())
}

/// One state often carries dnf's settings too, so only what looks like a slip gets a warning.
fn near_misses(args: &RepositoryDefinition) -> Vec<String> {
    let mut warnings = Vec::new();
    for key in args.settings.0.keys() {
        let hint = did_you_mean(&key.to_string(), RepositoryDefinition::SIGNATURE.keywords());
        if !hint.is_empty() {
            warnings.push(format!("pkgrepo.managed has no argument '{key}'.{hint}"));
        }
    }
    warnings
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let repositories = Repositories::seen_by(state)?;
    let name = args.ppa.map_or(args.name, |archive| format!("ppa:{}", archive.trim_start_matches("ppa:")));
    if args.keyid.is_some() && repositories.manager != PackageManager::Apt {
        return fail("Repo key management is not implemented for this platform");
    }
    let subject = repositories.id(&name)?;
    Ok(state.propose(|state| remove(state, name.clone(), args.keyid.clone())).about_all([subject]))
}

fn remove(state: Observer<'_>, name: String, keyid: Option<String>) -> CallResult<Proposal<'_>> {
    let files = Repositories::seen_by(state)?.without(&name)?;
    if files.is_empty() {
        return Ok(Proposal::nothing(format!("Package repo {name} is absent")));
    }
    let mut proposal = Proposal::pending(format!("Package repo '{name}' will be removed. {CAVEAT}"), Map::new());
    let unwritable = push_files(&mut proposal, files).err().map(|error| error.to_string());
    let key_removal = keyid.clone().map(|id| proposal.push(RemoveSharedKey { id }));
    let refresh = proposal.push(RefreshPackageLists);
    Ok(proposal.blocked_by(unwritable).done_with(move |applied| {
        let files_are_saved = applied.was_applied(key_removal.as_ref().unwrap_or(&refresh));
        if !files_are_saved {
            applied.check()?;
        }
        let mut comment = format!("Removed repo {name}");
        let mut changes = map! { "repo" => &name };
        if let Some(id) = keyid.filter(|_| applied.was_applied(&refresh)) {
            comment += &format!(", and keyid {id}");
            changes.insert("keyid", id);
        }
        Ok(match applied.check() {
            Ok(()) => Outcome::changed(comment, changes),
            Err(error) => Outcome::failed(format!("{comment}, but {error}")).with_changes(changes),
        })
    }))
}
