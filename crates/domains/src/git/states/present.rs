//! Repositories that only have to exist.

use std::path::{Path, PathBuf};

use natron_engine::{Observer, Outcome, Plan, Planned, Thing, fail};
use natron_model::{OneOrMany, arguments};
use natron_value::map;

use super::{Progress, clone, empty, exists, has_content, holds};
use crate::git::client::{Git, operand, redact};
use crate::git::functions::Login;
use crate::support::flags::Flags;
use crate::support::source::Fetcher;

arguments! {
    /// Clones a repository once, and never updates it.
    #[unsupported(password, output_encoding)]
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
    }

    /// Makes an empty repository where there is none.
    #[unsupported(password, output_encoding)]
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
    }
}

pub fn cloned(state: Observer<'_>, args: Cloned) -> Planned<'_> {
    if args.target.is_relative() {
        return fail("'target' path must be absolute");
    }
    if args.branch.as_deref().map(operand).transpose()? == Some("") {
        return fail("Invalid 'branch' argument");
    }
    if has_content(state, &args.target)? {
        return on_branch(state, args);
    }
    let (url, folder) = (redact(&args.name), args.target.clone());
    let with_branch = args.branch.as_ref().map(|branch| format!(" with branch '{branch}'")).unwrap_or_default();
    let place = format!("cloned to {}{with_branch}", folder.display());
    let changes = map! { "new" => format!("{url} => {}", folder.display()) };
    let plan = Plan::change(format!("{url} would be {place}"), changes.clone(), move |host| {
        let [user, https_user, https_pass] = [&args.user, &args.https_user, &args.https_pass].map(Option::as_deref);
        let login = Login { url: &args.name, user, identity: &args.identity.0, https_user, https_pass };
        let remote = login.open(host, Fetcher::new(host, state.minion, state.environment()))?;
        let options: Vec<String> = args.branch.iter().map(|branch| format!("--branch={branch}")).collect();
        clone::run(host, &remote, &options, &args.target.to_string_lossy())?;
        Ok(Outcome::changed(format!("{url} {place}"), changes))
    });
    Ok(plan.creates(Thing::Directory(folder)).unpredictable())
}

fn on_branch(state: Observer<'_>, Cloned { target, branch, user, .. }: Cloned) -> Planned<'_> {
    let git = Git::new(state.view, user.as_deref()).at(&target);
    let current = git.branch().or_else(|error| fail(format!("{}: {error}", target.display())))?;
    let existing = format!("Repository already exists at {}", target.display());
    let Some(branch) = branch else { return Ok(Plan::nothing(existing)) };
    let is_at_tag = || Some(git.commit(&format!("refs/tags/{branch}")).ok()?? == git.commit("HEAD").ok()??);
    if current.as_ref() == Some(&branch) || (current.as_deref() == Some("HEAD") && is_at_tag() == Some(true)) {
        return Ok(Plan::nothing(format!("{existing} and is checked out to branch '{branch}'")));
    }
    let changes = map! { "branch" => map! { "old" => current, "new" => &branch } };
    Ok(Plan::change(format!("Branch would be changed to '{branch}'"), changes.clone(), move |host| {
        let switched = match git.commit(&branch)? {
            Some(_) => git.run(host, &["checkout", &branch, "--"]),
            None => git.run(host, &["checkout", "-b", &branch, &format!("origin/{branch}"), "--"]),
        };
        switched.or_else(|error| fail(format!("Failed to change branch to '{branch}': {error}")))?;
        Ok(Outcome::changed(format!("Branch changed to '{branch}'"), changes))
    }))
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let (name, folder) = (&args.name, Path::new(&args.name).to_owned());
    if folder.is_relative() {
        return fail(format!("'{name}' is not an absolute path"));
    }
    if holds(state, &folder, if args.bare { "HEAD" } else { ".git" }) {
        return Ok(Plan::nothing(""));
    }
    let kind = if args.bare { "bare repository" } else { "repository" };
    let is_forced = args.force && exists(state, &folder);
    let mut changes = map! { "new" => name };
    let comment = if is_forced {
        changes.insert("forced init", true);
        format!(
            "Target directory {name} exists. Since force=True, the contents of {name} would be deleted, and a {kind} \
             would be initialized in its place."
        )
    } else if has_content(state, &folder)? {
        return fail(format!(
            "Target '{name}' exists, is non-empty, and is not a git repository. Set the 'force' option to True to \
             remove this directory's contents and proceed with initializing a repository"
        ));
    } else {
        format!("New {kind} would be created")
    };
    let plan = Plan::change(comment, changes.clone(), move |host| {
        if is_forced {
            empty(host, Path::new(&args.name))?;
        }
        let options = Flags::default()
            .flag("bare", args.bare)
            .values("template", &args.template)
            .values("separate-git-dir", &args.separate_git_dir)
            .values("shared", args.shared.as_deref().map(sharing));
        let words: Vec<&str> =
            ["init"].into_iter().chain(options.0.iter().map(String::as_str)).chain([&*args.name]).collect();
        Git::new(host, args.user.as_deref()).run(host, &words)?;
        let mut done = Progress::default();
        done.did(format!("Initialized {kind} in {}", args.name));
        done.actions.extend(args.template.map(|folder| format!("Template directory set to {folder}")));
        done.actions.extend(args.separate_git_dir.map(|folder| format!("Gitdir set to {folder}")));
        Ok(Outcome::changed(done.summary(), changes))
    });
    Ok(plan.creates(Thing::Directory(folder)))
}

/// YAML drops the zero before a mode, and gives booleans a capital.
fn sharing(shared: &str) -> String {
    if shared.len() == 3 && shared.parse::<u16>().is_ok() { format!("0{shared}") } else { shared.to_lowercase() }
}
