//! `pkg.installed`.

use natron_engine::{Observer, Outcome, Plan, Planned, Thing};
use natron_host::Host;
use natron_model::CallResult;
use natron_value::Map;

use super::report::{self, Holds};
use super::survey::{Need, Survey};
use super::{conclude, listed, repositories_will_change};
use crate::package_arguments;
use crate::pkg::functions::{Installation, PackageFiles, PackageList, Wanted};
use crate::support::source::Fetcher;

package_arguments! {
    /// Makes sure that packages are installed. A virtual package counts as installed when one that provides it is.
    #[unsupported(pkg_verify, advisory_ids, diff_attr, downloadonly, branch)]
    #[nature(may_install_code)]
    pub(super) struct Installed for "pkg.installed" {
        /// A package.
        name: String,
        /// Its version: exact, with wildcards, comparisons such as `>=1.2,<2`, or `latest`.
        version: Option<String>,
        /// Whether to refresh the package lists before installing. By default a run does so once.
        refresh: Option<bool>,
        /// Packages, each with a version if it needs one. Replaces `name`.
        pkgs: Option<PackageList>,
        /// The URLs or paths of package files, each under its package's name. Replaces `name`.
        sources: Option<PackageFiles>,
        /// Holds the packages at their version, or with `False` releases them.
        hold: Option<bool>,
        /// dnf: changes held packages too, and holds them again. apt always does.
        update_holds: bool = false,
        /// Accepts a newer version than `version`.
        allow_updates: bool = false,
        /// Whether epochs are left out when versions are compared.
        ignore_epoch: Option<bool>,
        /// Installs the packages again on every run.
        reinstall: bool = false,
        /// apt: the URL or path of debconf answers to load before installing.
        debconf: Option<String>,
        /// Whether the certificate of an HTTPS source is checked.
        verify_ssl: bool = true,
        /// Has no effect: the machine's own architecture is always dropped from names.
        _normalize: bool = true,
        /// Has no effect: virtual packages and capabilities are always resolved.
        _resolve_capabilities: bool = false,
        /// Has no effect: no suggestions are looked up.
        _skip_suggestions: bool = false,
    }
}

pub(super) fn installed(state: Observer<'_>, args: Installed) -> Planned<'_> {
    let packages = args.packages(state.view, state.minion)?;
    packages.expect_refresh();
    if args.pkgs.as_ref().is_some_and(|list| list.0.is_empty()) {
        return Ok(Plan::nothing("No packages to install provided"));
    }
    let named = Wanted::new(&args.name, args.version.as_deref());
    let wanted = packages.select([named], args.pkgs.as_ref(), args.sources.as_ref())?;
    let fetcher = Fetcher::new(state.view, state.minion, state.environment()).verify_tls(args.verify_ssl);
    let Installed { reinstall, update_holds, ignore_epoch, hold, .. } = args;
    let how = Installation { fetcher, reinstall, update_holds, ignore_epoch };
    let survey = Survey::take(state, packages, how, wanted, args.allow_updates, args.refresh)?;
    if !survey.has_work() {
        return only_hold(survey, hold);
    }

    let obstacles = obstacles(state, &survey)?;
    let arriving: Vec<_> = survey.with(Need::Install).map(|package| Thing::Package(package.name.clone())).collect();
    let mut preview = report::preview(&survey);
    let is_brought = |package: &Wanted| {
        package.version.is_none() && state.foresees(&Thing::Package(package.name.clone())) == Some(true)
    };
    if !reinstall && survey.with(Need::Install).all(is_brought) {
        preview = preview.warn("A real run will find these packages installed by an earlier state");
    }
    let plan = Plan::new(preview, move |host| {
        if let Some(url) = &args.debconf {
            crate::debconf::functions::load(host, fetcher, url)?;
        }
        install(host, &survey, hold)
    });
    Ok(obstacles.into_iter().fold(arriving.into_iter().fold(plan, Plan::creates), Plan::expect_failure))
}

/// Why the installation would fail as things stand.
fn obstacles(state: Observer<'_>, survey: &Survey) -> CallResult<Vec<String>> {
    let mut reasons = Vec::new();
    let mut unknown = Vec::new();
    for package in survey.with(Need::Install) {
        match &package.source {
            Some(path) if state.foresees(&Thing::File(path.into())) == Some(true) => {}
            Some(url) => reasons.extend(survey.how.fetcher.find(url).err().map(|error| error.to_string())),
            None if survey.version_on_offer(package).is_some() => {}
            None if repositories_will_change(state, &survey.packages) => {}
            None if package.version.is_none() && survey.packages.can_resolve(&package.name)? => {}
            None => unknown.push(package.label()),
        }
    }
    if !unknown.is_empty() {
        reasons.push(format!("no repository has {}", listed(unknown)));
    }
    Ok(reasons)
}

fn holds(survey: &Survey, hold: Option<bool>) -> CallResult<Holds> {
    let names = survey.entries.iter().map(|(package, _)| &package.name);
    Ok(Holds::new(hold.map(|hold| survey.packages.plan_holds(names, hold)).transpose()?.unwrap_or_default()))
}

fn only_hold(survey: Survey<'_>, hold: Option<bool>) -> Planned<'_> {
    let versioned = survey.entries.iter().any(|(package, _)| package.version.is_some());
    let comment = format!(
        "All specified packages are already installed{}",
        if versioned { " and are at the desired version" } else { "" }
    );
    let holds = holds(&survey, hold)?;
    let outcome = holds.alone(&comment);
    if outcome.changes.is_empty() {
        return Ok(Plan::report(outcome));
    }
    Ok(Plan::change(holds.preview_comment(&comment), Map::new(), move |host| {
        survey.packages.apply_holds(host, &holds.0)?;
        Ok(outcome)
    }))
}

fn install(host: &Host, survey: &Survey, hold: Option<bool>) -> CallResult<Outcome> {
    let targets: Vec<_> = survey.with(Need::Install).chain(survey.with(Need::Reinstall)).cloned().collect();
    conclude(survey.packages.install(host, &targets, survey.how)?, |changes| {
        let held = holds(survey, hold).and_then(|holds| survey.packages.apply_holds(host, &holds.0).map(|()| holds));
        match held {
            Ok(holds) => report::result(survey, changes, &holds),
            Err(error) => Ok(Outcome::from(error).with_changes(changes)),
        }
    })
}
