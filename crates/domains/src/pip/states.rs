//! Python's packages.

use std::path::Path;

use natron_engine::{Library, Observer, Outcome, Plan, Planned, Thing, fail};
use natron_host::{Host, HostResult, Output};
use natron_model::{CallError, CallResult};
use natron_value::{Map, map};

use super::client::{Installed, Pip, Requirement, normalize};
use super::functions::{Installation, Upgraded, redact_urls};
use crate::support::flags::Flags;
use crate::support::source::Fetcher;
use crate::{pip_arguments, pip_install_arguments};

pub fn register(library: &mut Library) {
    library.add(installed).add(removed).add(uptodate);
}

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

pub(super) fn run(
    state: Observer<'_>,
    host: &Host,
    job: &Installation,
    action: &str,
    packages: &[String],
) -> CallResult<Output> {
    job.run(host, Fetcher::new(host, state.minion, state.environment()), action, packages)
}

/// Pip's answer, or none if only an earlier state of a dry run brings that pip or its user.
fn ask(state: Observer<'_>, pip: &Pip, answer: HostResult<Installed>) -> HostResult<Installed> {
    let is_coming =
        pip.bin_env.as_ref().is_some_and(|place| matches!(state.foresees_at(Path::new(place)), Some(Some(_))))
            || pip.user.as_ref().is_some_and(|user| state.foresees(&Thing::User(user.clone())) == Some(true));
    answer.or_else(|error| if is_coming || state.expects_unknown_changes() { Ok(Installed::new()) } else { Err(error) })
}

fn installed(state: Observer<'_>, mut args: Install) -> Planned<'_> {
    args.bin_env = args.bin_env.or(args.pip_bin.take());
    let written = args.pkgs.clone().filter(|pkgs| !pkgs.is_empty()).unwrap_or_else(|| vec![args.name.clone()]);
    let name = written.join(";");
    let user_exists =
        |user: &&String| state.foresees(&Thing::User(user.to_string())).unwrap_or(state.view.user(user).is_some());
    let plan = match args.user.as_ref().filter(|user| !user_exists(user)) {
        Some(user) => fail(format!("User {user} does not exist")),
        None if args.requirements.0.is_empty() && args.editable.0.is_empty() => by_name(state, &args, &written),
        None => Ok(by_file(state, &args)),
    };
    Ok(plan.unwrap_or_else(|error| Plan::report(error.into())).named(name))
}

fn by_name<'a>(state: Observer<'a>, args: &Install, written: &[String]) -> Planned<'a> {
    let job = args.installation();
    let wanted = written.iter().map(|text| Requirement::parse(text)).collect::<Result<Vec<_>, _>>();
    let wanted = wanted.map_err(|mistake| CallError::arguments(redact_urls(&mistake)))?;
    let before = ask(state, &job.pip, job.pip.installed(state.view))
        .or_else(|error| fail(format!("Error installing '{}': {error}", redact_urls(&args.name))))?;
    let is_forced = args.force_reinstall || args.ignore_installed;
    let is_newest = |package: &Requirement, name: &str, version: &String| {
        let offered = job.pip.available(state.view, name, &job.index.0).unwrap_or_default();
        offered.iter().find(|offered| package.allows(offered)) == Some(version)
    };
    let (kept, lacking): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|package| {
        let Some((name, version)) = package.name.as_ref().and_then(|name| before.get_key_value(name)) else {
            return false;
        };
        !is_forced && package.allows(version) && (!args.upgrade || is_newest(package, name, version))
    });
    let kept: String =
        kept.iter().map(|package| format!("Python package {} was already installed\n", package.written)).collect();
    let kept = redact_urls(&kept);
    if lacking.is_empty() {
        let newest = if args.upgrade { " and up-to-date" } else { "" };
        return Ok(Plan::nothing(format!("{kept}All specified packages are already installed{newest}")));
    }
    let comment = match written {
        [package] => format!("Python package {package} is set to be installed"),
        packages => format!("Python package(s) set to be installed:\n{}", packages.join("\n")),
    };
    let step = move |host: &Host| {
        let packages: Vec<String> = lacking.iter().map(|package| package.written.clone()).collect();
        let output = run(state, host, &job, "install", &packages)?;
        if !output.success() {
            let (packages, Output { stdout, stderr, .. }) = (redact_urls(&packages.join(", ")), output);
            return fail(format!("{kept}Failed to install packages: {packages}. Error: {stdout} {stderr}"));
        }
        let after = job.pip.installed(host)?;
        let change = |package: &Requirement| match package.name.as_ref().and_then(|name| after.get_key_value(name)) {
            Some((name, version)) => {
                (is_forced || before.get(name) != Some(version)).then(|| format!("{name}=={version}"))
            }
            None => has_installed(&output).then(|| format!("{}==???", redact_urls(&package.written))),
        };
        let changes = lacking.iter().filter_map(change).map(|package| (package, "Installed")).collect();
        Ok(Outcome::changed(format!("{kept}All packages were successfully installed"), changes))
    };
    Ok(Plan::change(redact_urls(&comment), Map::new(), step).unpredictable())
}

fn has_installed(output: &Output) -> bool {
    output.stdout.contains("Successfully installed ")
}

/// Only pip can tell what a requirements file or an editable project calls for, so it runs every time.
fn by_file<'a>(state: Observer<'a>, args: &Install) -> Plan<'a> {
    let (job, is_forced) = (args.installation(), args.force_reinstall || args.ignore_installed);
    let [files, projects] = [&args.requirements, &args.editable]
        .map(|list| Some(redact_urls(&list.0.join(", "))).filter(|list| !list.is_empty()));
    let sentences = |parts: [Option<String>; 2]| parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let comment = sentences([
        files.as_ref().map(|files| format!("Requirements file '{files}' will be processed.")),
        projects.as_ref().map(|projects| {
            format!("Package will be installed in editable mode (i.e. setuptools \"develop mode\") from {projects}.")
        }),
    ]);
    let step = move |host: &Host| {
        let before = job.pip.freeze(host)?;
        let output = run(state, host, &job, "install", &[])?;
        if !output.success() {
            let subject = sentences([
                files.map(|files| format!("Unable to process requirements file \"{files}\"")),
                projects.map(|projects| format!("Unable to install from VCS checkout {projects}.")),
            ]);
            return fail(format!("{subject} Error: {} {}", output.stdout, output.stderr));
        }
        let is_changed =
            is_forced || job.pip.freeze(host)? != before || (job.pip.target.is_some() && has_installed(&output));
        let kinds = [("requirements", &files), ("editable", &projects)].into_iter();
        let changes = kinds.filter(|(_, list)| is_changed && list.is_some()).map(|(kind, _)| (kind, true)).collect();
        let comment = sentences([
            files.map(|files| match is_changed {
                true => format!("Successfully processed requirements file {files}."),
                false => "Requirements were already installed.".to_owned(),
            }),
            projects.map(|projects| format!("Package successfully installed from VCS checkout {projects}.")),
        ]);
        Ok(Outcome::changed(comment, changes))
    };
    Plan::change(comment, Map::new(), step).unpredictable()
}

fn removed(state: Observer<'_>, args: Removed) -> Planned<'_> {
    let (pip, name) = (args.pip(), args.name);
    let present = ask(state, &pip, pip.installed(state.view))
        .or_else(|error| fail(format!("Error uninstalling '{name}': {error}")))?;
    if !present.contains_key(&normalize(&name)) {
        return Ok(Plan::nothing("Package is not installed."));
    }
    let options = Flags::default().flag("yes", true);
    let job = Installation { pip, options, requirements: args.requirements.0, ..Installation::default() };
    Ok(Plan::change(format!("Package {name} is set to be removed"), Map::new(), move |host| {
        let output = run(state, host, &job, "uninstall", std::slice::from_ref(&name))?;
        // Pip exits 0 when it declines to remove a package that is outside its environment.
        if !output.success() || job.pip.installed(host)?.contains_key(&normalize(&name)) {
            return fail(format!("Could not remove package. {} {}", output.stdout, output.stderr));
        }
        Ok(Outcome::changed("Package was successfully removed.", map! { name => "Removed" }))
    }))
}

fn uptodate(state: Observer<'_>, args: Uptodate) -> Planned<'_> {
    let pip = args.pip();
    let outdated = ask(state, &pip, pip.outdated(state.view))?;
    if outdated.is_empty() {
        return Ok(Plan::nothing("System is already up-to-date."));
    }
    Ok(Plan::change("System update will be performed", Map::new(), move |host| {
        let upgraded = Upgraded::run(host, &pip, outdated.into_keys())?;
        let failure = (!upgraded.failures.is_empty()).then(|| Outcome::failed(&upgraded.failures));
        Ok(failure.unwrap_or_else(|| Outcome::unchanged("Upgrade successful.")).with_changes(upgraded.report()))
    }))
}
