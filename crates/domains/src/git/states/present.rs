//! `git.cloned` and `git.present`: repositories that only have to exist.

use std::path::{Path, PathBuf};

use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_model::{CallResult, OneOrMany, arguments};
use natron_value::map;

use super::join_sentences;
use crate::git::actions::{CloneRepository, InitRepository, SwitchBranch};
use crate::git::client::{GitClient, GitSetup, operand, redact};
use crate::git::remote::GitLogin;
use crate::git::repository::{CHECKOUT_MARK, GitRepository, RepositoryPresence};

arguments! {
    /// Clones a repository once, and never updates it.
    #[unsupported(output_encoding)]
    #[nature(strict_arguments)]
    pub struct Cloned for "git.cloned" {
        /// The repository's URL.
        name: String,
        /// The checkout's folder.
        target: PathBuf,
        /// The branch to have checked out.
        branch: Option<String>,
        /// The user to run git as.
        user: Option<String>,
        /// SSH private keys, as paths or `salt://` URLs.
        identity: OneOrMany<String>,
        /// The user name for an HTTPS URL.
        https_user: Option<String>,
        /// The password for an HTTPS URL. Git keeps it in the checkout's settings.
        https_pass: Option<String>,
        /// Has no effect outside Windows.
        _password: Option<natron_value::Value>,
    }

    /// Makes an empty repository where there is none.
    #[unsupported(output_encoding)]
    #[nature(strict_arguments)]
    pub struct Present for "git.present" {
        /// Its folder.
        name: String,
        /// Whether to empty a folder that is not a repository.
        force: bool = false,
        /// Whether it has no working tree.
        bare: bool = true,
        /// The folder of templates.
        template: Option<String>,
        /// Where its data goes, in place of `.git`.
        separate_git_dir: Option<String>,
        /// Who else may write to it: `group`, `all` or an octal mode.
        shared: Option<String>,
        /// The user to run git as.
        user: Option<String>,
        /// Has no effect outside Windows.
        _password: Option<natron_value::Value>,
    }
}

pub fn cloned(state: Observer<'_>, args: Cloned) -> Planned<'_> {
    if args.target.is_relative() {
        return fail("'target' path must be absolute");
    }
    if args.branch.as_deref().map(operand).transpose()? == Some("") {
        return fail("Invalid 'branch' argument");
    }
    let repository = GitRepository::new(state.view, &GitSetup::new(args.user.as_deref()), &args.target, "origin");
    let proposal = state.propose(|state| {
        let is_empty = repository.emptying(&state.disk())?.is_empty();
        if is_empty { Ok(args.propose_clone(&repository)) } else { args.propose_branch(state, &repository) }
    });
    Ok(proposal.about(&repository))
}

impl Cloned {
    fn propose_clone(&self, repository: &GitRepository) -> Proposal<'static> {
        let url = redact(&self.name);
        let target = self.target.display();
        let with_branch = self.branch.as_ref().map(|branch| format!(" with branch '{branch}'")).unwrap_or_default();
        let changes = map! { "new" => format!("{url} => {target}") };
        let preview = Outcome::pending(format!("{url} would be cloned to {target}{with_branch}"), changes.clone());
        let done = Outcome::changed(format!("{url} cloned to {target}{with_branch}"), changes);
        let login = GitLogin {
            url: self.name.clone(),
            user: self.user.clone(),
            identity: self.identity.0.clone(),
            https_user: self.https_user.clone(),
            https_pass: self.https_pass.clone(),
        };
        let clone =
            CloneRepository { repository: repository.clone(), login, branch: self.branch.clone(), is_bare: false };
        Proposal::new(preview, done).then(clone)
    }

    fn propose_branch(&self, state: Observer<'_>, repository: &GitRepository) -> CallResult<Proposal<'static>> {
        let target = self.target.display();
        let git = repository.git.on(state.view);
        let presence = match repository.presence(state, CHECKOUT_MARK)? {
            RepositoryPresence::Missing => repository.presence(state, "HEAD")?,
            found => found,
        };
        let current = match presence {
            RepositoryPresence::Simulated(simulated) => simulated.branch,
            // Where there is no repository, git says so in its own words.
            _ => git.branch().or_else(|error| fail(format!("{target}: {error}")))?,
        };
        let existing = format!("Repository already exists at {target}");
        let Some(branch) = &self.branch else { return Ok(Proposal::nothing(existing)) };
        let is_detached = current.as_deref() == Some("HEAD");
        if current.as_ref() == Some(branch) || (is_detached && is_at_tag(git, branch)) {
            return Ok(Proposal::nothing(format!("{existing} and is checked out to branch '{branch}'")));
        }
        let changes = map! { "branch" => map! { "old" => current, "new" => branch } };
        let preview = Outcome::pending(format!("Branch would be changed to '{branch}'"), changes.clone());
        let done = Outcome::changed(format!("Branch changed to '{branch}'"), changes);
        Ok(Proposal::new(preview, done).then(SwitchBranch { repository: repository.clone(), branch: branch.clone() }))
    }
}

fn is_at_tag(git: GitClient<'_>, tag: &str) -> bool {
    let Ok(Some(tagged)) = git.commit(&format!("refs/tags/{tag}")) else { return false };
    git.commit("HEAD").is_ok_and(|head| head == Some(tagged))
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let folder = Path::new(&args.name);
    if folder.is_relative() {
        return fail(format!("'{}' is not an absolute path", args.name));
    }
    let repository = GitRepository::new(state.view, &GitSetup::new(args.user.as_deref()), folder, "origin");
    Ok(state.propose(|state| args.propose(state, &repository)).about(&repository))
}

impl Present {
    fn propose(&self, state: Observer<'_>, repository: &GitRepository) -> CallResult<Proposal<'static>> {
        let name = &self.name;
        let mark = if self.bare { "HEAD" } else { CHECKOUT_MARK };
        if !matches!(repository.presence(state, mark)?, RepositoryPresence::Missing) {
            return Ok(Proposal::nothing(""));
        }
        let disk = state.disk();
        let removals = repository.emptying(&disk)?;
        let kind = if self.bare { "bare repository" } else { "repository" };
        let mut changes = map! { "new" => name };
        let comment = if self.force && disk.exists(&repository.folder)? {
            changes.insert("forced init", true);
            format!(
                "Target directory {name} exists. Since force=True, the contents of {name} would be deleted, and a {kind} \
                 would be initialized in its place."
            )
        } else if !removals.is_empty() {
            return fail(format!(
                "Target '{name}' exists, is non-empty, and is not a git repository. Set the 'force' option to True to \
                 remove this directory's contents and proceed with initializing a repository"
            ));
        } else {
            format!("New {kind} would be created")
        };

        let mut sentences = vec![format!("Initialized {kind} in {name}")];
        sentences.extend(self.template.as_ref().map(|folder| format!("Template directory set to {folder}")));
        sentences.extend(self.separate_git_dir.as_ref().map(|folder| format!("Gitdir set to {folder}")));
        let done = Outcome::changed(join_sentences(&sentences), changes.clone());
        let init = InitRepository {
            repository: repository.clone(),
            user: self.user.clone(),
            is_bare: self.bare,
            template: self.template.clone(),
            separate_git_dir: self.separate_git_dir.clone(),
            shared: self.shared.as_deref().map(sharing),
        };
        Ok(Proposal::pending(comment, changes).then_all(removals).then(init).done(done))
    }
}

/// YAML drops the zero before a mode, and gives booleans a capital.
fn sharing(shared: &str) -> String {
    if shared.len() == 3 && shared.parse::<u16>().is_ok() { format!("0{shared}") } else { shared.to_lowercase() }
}
