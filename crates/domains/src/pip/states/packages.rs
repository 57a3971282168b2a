//! `pip.installed`, `pip.removed` and `pip.uptodate`.

use std::path::Path;

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_host::{HostResult, Output};
use natron_model::CallResult;
use natron_value::{Map, map};

use super::requirements_in;
use crate::accounts::user_exists;
use crate::pip::actions::{InstallPythonPackages, RemovePythonPackage, ResolveRequirements, UpgradePythonPackages};
use crate::pip::arguments::{pip_arguments, pip_install_arguments};
use crate::pip::client::{Pip, PipCommand, PythonVersions, Requirement, normalize, redact_urls};
use crate::pip::resources::{InstalledVersion, PythonPackage, environment_id, is_replaced};

pip_install_arguments! {
    /// Installs Python packages that are missing or have a version that is not allowed.
    #[nature(may_install_code, reads_tree_files(&["requirements"]))]
    struct Install for "pip.installed" {
        /// A package, such as `django >= 4.2, < 5`, a wheel or a URL.
        name: String,
        /// Several packages, in place of `name`.
        pkgs: Option<Vec<String>>,
        /// An older name of `bin_env`.
        pip_bin: Option<String>,
    }
}

pip_arguments! {
    /// Removes a Python package.
    #[nature(strict_arguments, may_install_code, reads_tree_files(&["requirements"]))]
    struct Removed for "pip.removed" {
        /// The package.
        name: String,
        /// Files that list further packages to remove with it.
        requirements: natron_engine::command::CommaList<String>,
    }

    /// Upgrades every Python package of an environment.
    #[nature(strict_arguments, may_install_code)]
    struct Uptodate for "pip.uptodate" {
        /// Only names the state.
        _name: String,
    }
}

/// pip's answer, or an empty one if only an earlier state of a dry run brings that pip or its user.
fn unless_awaited(state: Observer<'_>, pip: &Pip, answer: HostResult<PythonVersions>) -> CallResult<PythonVersions> {
    let disk = state.disk();
    let place = pip.bin_env.as_deref().map(Path::new).filter(|place| place.is_absolute());
    if let Some(place) = place
        && is_replaced(state, pip)
        && !disk.exists(place)?
    {
        return fail(format!("Could not find a pip binary at {}", place.display()));
    }
    let Err(error) = answer else { return Ok(answer?) };
    let awaits_pip = place.is_some_and(|place| disk.is_simulated_at_or_below(place).unwrap_or(false));
    let awaits_user = pip.user.as_ref().is_some_and(|user| state.view.user(user).is_none() && user_exists(state, user));
    if awaits_pip || awaits_user || state.expects_unknown_changes() {
        Ok(PythonVersions::new())
    } else {
        Err(error.into())
    }
}

pub fn installed(state: Observer<'_>, mut args: Install) -> Planned<'_> {
    args.bin_env = args.bin_env.or(args.pip_bin.take());
    let written = args.pkgs.clone().filter(|pkgs| !pkgs.is_empty()).unwrap_or_else(|| vec![args.name.clone()]);
    let is_by_name = args.requirements.0.is_empty() && args.editable.0.is_empty();
    let proposal = state.propose(|state| match &args.user {
        Some(user) if !user_exists(state, user) => fail(format!("User {user} does not exist")),
        _ if is_by_name => by_name(state, &args, &written),
        _ => Ok(by_file(state, &args)),
    });

    let pip = args.command().pip;
    let mut subjects = Vec::new();
    for text in written.iter().filter(|_| is_by_name) {
        let package = Requirement::parse(text).ok().and_then(|requirement| PythonPackage::of(&pip, &requirement));
        subjects.extend(package.map(|package| package.id()));
    }
    if subjects.len() < written.len() {
        subjects.push(environment_id(&pip));
    }
    Ok(proposal.named(written.join(";")).about_all(subjects))
}

impl Install {
    fn is_forced(&self) -> bool {
        self.force_reinstall || self.ignore_installed
    }

    /// Whether pip has nothing to do for a requirement.
    fn is_met(&self, state: Observer<'_>, requirement: &Requirement, on_host: &PythonVersions) -> bool {
        let PipCommand { pip, index, .. } = self.command();
        let Some(name) = &requirement.name else { return false };
        let Some(installed) = PythonPackage::new(&pip, name).version(state, on_host.get(name)) else { return false };
        if self.is_forced() || !installed.meets(requirement) {
            return false;
        }
        match installed {
            InstalledVersion::Known(version) if self.upgrade => {
                let offered = pip.available(state.view, name, &index.0).unwrap_or_default();
                offered.iter().find(|offered| requirement.allows(offered)) == Some(&version)
            }
            _ => true,
        }
    }
}

fn by_name<'a>(state: Observer<'a>, args: &Install, written: &[String]) -> CallResult<Proposal<'a>> {
    let command = args.command();
    let pip = command.pip.clone();
    let requirements = written.iter().map(|text| Requirement::parse(text)).collect::<Result<Vec<_>, _>>();
    let requirements = requirements.or_else(|mistake| fail(redact_urls(&mistake)))?;
    let before = unless_awaited(state, &pip, pip.installed(state.view))
        .or_else(|error| fail(format!("Error installing '{}': {error}", redact_urls(&args.name))))?;
    let mut kept = String::new();
    let mut lacking = Vec::new();
    for requirement in requirements {
        if args.is_met(state, &requirement, &before) {
            kept += &format!("Python package {} was already installed\n", redact_urls(&requirement.written));
        } else {
            lacking.push(requirement);
        }
    }
    if lacking.is_empty() {
        let newest = if args.upgrade { " and up-to-date" } else { "" };
        return Ok(Proposal::nothing(format!("{kept}All specified packages are already installed{newest}")));
    }

    let comment = match written {
        [package] => format!("Python package {package} is set to be installed"),
        packages => format!("Python package(s) set to be installed:\n{}", packages.join("\n")),
    };
    let is_forced = args.is_forced();
    let mut proposal = Proposal::pending(redact_urls(&comment), Map::new());
    let installation = proposal.push(InstallPythonPackages { command, requirements: lacking.clone(), is_forced });
    Ok(proposal.done_with(move |applied| {
        let output = applied.output(installation)?;
        if !output.success() {
            let packages: Vec<_> = lacking.iter().map(|requirement| redact_urls(&requirement.written)).collect();
            let Output { stdout, stderr, .. } = output;
            return fail(format!(
                "{kept}Failed to install packages: {}. Error: {stdout} {stderr}",
                packages.join(", ")
            ));
        }
        let after = pip.installed(applied.view)?;
        let mut changes = Map::new();
        for requirement in &lacking {
            let package = match requirement.name.as_ref().and_then(|name| after.get_key_value(name)) {
                Some((name, version)) if is_forced || before.get(name) != Some(version) => format!("{name}=={version}"),
                None if has_installed(&output) => format!("{}==???", redact_urls(&requirement.written)),
                _ => continue,
            };
            changes.insert(package, "Installed");
        }
        Ok(Outcome::changed(format!("{kept}All packages were successfully installed"), changes))
    }))
}

fn has_installed(output: &Output) -> bool {
    output.stdout.contains("Successfully installed ")
}

/// A list as comments show it, unless it is empty.
fn shown(list: &[String]) -> Option<String> {
    Some(redact_urls(&list.join(", "))).filter(|list| !list.is_empty())
}

fn sentences(about_files: Option<String>, about_projects: Option<String>) -> String {
    let sentences: Vec<_> = about_files.into_iter().chain(about_projects).collect();
    sentences.join(" ")
}

/// Only pip can tell what a requirements file or an editable project calls for, so it runs every time.
fn by_file<'a>(state: Observer<'a>, args: &Install) -> Proposal<'a> {
    let files = shown(&args.requirements.0);
    let projects = shown(&args.editable.0);
    let comment = sentences(
        files.as_ref().map(|files| format!("Requirements file '{files}' will be processed.")),
        projects.as_ref().map(|projects| {
            format!("Package will be installed in editable mode (i.e. setuptools \"develop mode\") from {projects}.")
        }),
    );
    let mut proposal = Proposal::pending(comment, Map::new());
    let expected = Some(requirements_in(state, &args.requirements.0));
    let resolution = proposal.push(ResolveRequirements { command: args.command(), packages: Vec::new(), expected });

    let is_forced = args.is_forced();
    let has_target = args.target.is_some();
    proposal.done_with(move |applied| {
        let resolved = applied.output(resolution)?;
        let output = &resolved.output;
        if !output.success() {
            let subject = sentences(
                files.map(|files| format!("Unable to process requirements file \"{files}\"")),
                projects.map(|projects| format!("Unable to install from VCS checkout {projects}.")),
            );
            return fail(format!("{subject} Error: {} {}", output.stdout, output.stderr));
        }
        let is_changed = is_forced || resolved.after != resolved.before || (has_target && has_installed(output));
        let mut changes = Map::new();
        for (kind, list) in [("requirements", &files), ("editable", &projects)] {
            if is_changed && list.is_some() {
                changes.insert(kind, true);
            }
        }
        let about_files = files.map(|files| match is_changed {
            true => format!("Successfully processed requirements file {files}."),
            false => "Requirements were already installed.".to_owned(),
        });
        let about_projects =
            projects.map(|projects| format!("Package successfully installed from VCS checkout {projects}."));
        Ok(Outcome::changed(sentences(about_files, about_projects), changes))
    })
}

pub fn removed(state: Observer<'_>, args: Removed) -> Planned<'_> {
    let pip = args.pip();
    let name = &args.name;
    let package = PythonPackage::new(&pip, &normalize(name));
    let proposal = state.propose(|state| {
        let on_host = unless_awaited(state, &pip, pip.installed(state.view))
            .or_else(|error| fail(format!("Error uninstalling '{name}': {error}")))?;
        if package.version(state, on_host.get(&normalize(name))).is_none() {
            return Ok(Proposal::nothing("Package is not installed."));
        }
        let removal = RemovePythonPackage {
            command: PipCommand::uninstalling(pip.clone(), args.requirements.0.clone()),
            name: name.clone(),
            others: requirements_in(state, &args.requirements.0),
        };
        let done = Outcome::changed("Package was successfully removed.", map! { name => "Removed" });
        Ok(Proposal::pending(format!("Package {name} is set to be removed"), Map::new()).then(removal).done(done))
    });
    Ok(proposal.about(&package))
}

pub fn uptodate(state: Observer<'_>, args: Uptodate) -> Planned<'_> {
    let pip = args.pip();
    let outdated = unless_awaited(state, &pip, pip.outdated(state.view))?;
    let proposal = state.propose(|state| {
        let mut newer = PythonVersions::new();
        for (name, offer) in &outdated {
            let version = offer.split(' ').next().unwrap_or(offer);
            let is_behind = match state.simulated(&PythonPackage::new(&pip, name)) {
                Some(Some(InstalledVersion::Known(simulated))) => simulated != version,
                Some(Some(InstalledVersion::ChosenFor(_))) => true,
                Some(None) => false,
                None => !is_replaced(state, &pip),
            };
            if is_behind {
                newer.insert(name.clone(), version.to_owned());
            }
        }
        if newer.is_empty() {
            return Ok(Proposal::nothing("System is already up-to-date."));
        }
        let mut proposal = Proposal::pending("System update will be performed", Map::new());
        let upgrade = proposal.push(UpgradePythonPackages { pip: pip.clone(), newer });
        Ok(proposal.done_with(|applied| {
            let upgrade = applied.output(upgrade)?;
            let outcome = match upgrade.failures.as_str() {
                "" => Outcome::unchanged("Upgrade successful."),
                failures => Outcome::failed(failures),
            };
            Ok(outcome.with_changes(upgrade.report()))
        }))
    });
    Ok(proposal.about_all([environment_id(&pip)]))
}
