//! `pkg.installed`.

use std::collections::BTreeMap;

use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_model::CallResult;

use super::held::hold_obstacles;
use super::lists::{ListRefresh, repositories_will_change};
use super::report::{self, HoldReport};
use super::survey::{PackageNeed, PackageSurvey};
use super::{failed_after, listed, requested, subjects, taken_along};
use crate::debconf::LoadSelections;
use crate::pkg::actions::{InstallPackages, SetHolds};
use crate::pkg::arguments::package_arguments;
use crate::pkg::manager::{InstallOptions, PackageFiles, PackageList, PackageRequest};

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
        /// dnf and zypper: changes held packages too, and holds them again. apt always does.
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
        /// Has no effect outside Windows.
        _extra_install_flags: Option<natron_value::Value>,
        /// Has no effect: no suggestions are looked up.
        _skip_suggestions: bool = false,
    }
}

pub(super) fn installed(state: Observer<'_>, args: Installed) -> Planned<'_> {
    let packages = args.packages(state.view, state.minion)?;
    packages.expect_refresh();
    if args.pkgs.as_ref().is_some_and(|list| list.0.is_empty()) {
        return Ok(Proposal::nothing("No packages to install provided").about_nothing());
    }
    let named = PackageRequest::new(&args.name, args.version.as_deref());
    let requests = packages.select([named], args.pkgs.as_ref(), args.sources.as_ref())?;
    for request in &requests {
        // A version that makes no sense is a mistake in the arguments, whatever the host has.
        packages.constraint(request, args.ignore_epoch)?;
    }
    let how =
        InstallOptions { reinstall: args.reinstall, update_holds: args.update_holds, ignore_epoch: args.ignore_epoch };
    let refresh = ListRefresh::new(args.refresh);
    let companions = state.companions::<Installed>();
    let others = companions.iter().map(|it| requested(&packages, &it.name, it.version.as_deref(), it.pkgs.as_ref()));
    let others = taken_along(&requests, others, &packages);
    let proposal = state.propose(|state| {
        let mut survey = PackageSurvey::new(state, packages.seen_by(state), how, args.verify_ssl);
        survey.examine([requests.as_slice(), &others].concat(), args.allow_updates, &refresh)?;
        survey.leave_unavailable_after(requests.len())?;
        if survey.has_work() { install(survey, &args) } else { only_hold(&survey, args.hold) }
    });
    let names_a_version = requests.iter().any(|request| request.version.is_some() && !request.wants_latest());
    Ok(proposal.about_all(subjects(&requests)).ignoring(if names_a_version { &[] } else { &["version"] }))
}

fn only_hold<'a>(survey: &PackageSurvey, hold: Option<bool>) -> CallResult<Proposal<'a>> {
    let mut comment = "All specified packages are already installed".to_owned();
    if survey.requests().any(|request| request.version.is_some()) {
        comment += " and are at the desired version";
    }
    let Some(hold) = hold else { return Ok(Proposal::nothing(comment)) };
    let names = survey.names();
    let changes = survey.packages.hold_changes(&names, hold)?;
    let obstacles = hold_obstacles(&survey.packages, &changes)?;
    let holds = HoldReport::new(changes);
    let done = holds.alone(&comment);
    if done.changes.is_empty() {
        return Ok(Proposal::report(done));
    }
    let proposal = Proposal::pending(holds.preview_comment(&comment), Default::default());
    Ok(proposal.then(SetHolds { names, hold }).done(done).expect_failure(obstacles))
}

fn install<'a>(survey: PackageSurvey<'a>, args: &Installed) -> CallResult<Proposal<'a>> {
    let mut proposal = Proposal::previewed_as(report::preview(&survey)).expect_failure(obstacles(&survey)?);
    if let Some(url) = &args.debconf {
        proposal = match survey.with_fetcher(|fetcher| LoadSelections::fetch(survey.state.view, fetcher, url)) {
            Ok(selections) => proposal.then(selections),
            Err(error) => proposal.blocked_by(Some(error.to_string())),
        };
    }
    let installation = proposal.push(InstallPackages {
        requests: survey.targets().cloned().collect(),
        expected: expected_versions(&survey)?,
        how: survey.how,
        options: survey.packages.options.clone(),
        verify_tls: args.verify_ssl,
    });
    let holding = args.hold.map(|hold| proposal.push(SetHolds { names: survey.names(), hold }));

    let before = survey.packages.inventory()?;
    Ok(proposal.done_with(move |applied| {
        let changes = match applied.output(installation) {
            Ok(changes) => changes,
            Err(error) => return failed_after(error, survey.packages.installed_since(&before)),
        };
        match holding.map(|holding| applied.output(holding)).transpose() {
            Ok(holds) => report::result(&survey, changes, &HoldReport::new(holds.unwrap_or_default())),
            Err(error) => Ok(Outcome::from(error).with_changes(changes)),
        }
    }))
}

/// The version that each package will have, where that is known without further work.
fn expected_versions(survey: &PackageSurvey) -> CallResult<BTreeMap<String, String>> {
    let mut expected = BTreeMap::new();
    for request in survey.with(PackageNeed::Reinstall) {
        expected.insert(request.name.clone(), survey.packages.installed_version(&request.name)?);
    }
    for request in survey.with(PackageNeed::Install) {
        let is_exact = survey.constraint(request)?.is_some_and(|constraint| constraint.is_exact());
        let exact = request.version.as_deref().filter(|_| is_exact).map(|version| version.trim_start_matches('='));
        if let Some(version) = survey.version_on_offer(request).map(String::as_str).or(exact) {
            expected.insert(request.name.clone(), version.to_owned());
        }
    }
    Ok(expected)
}

/// Why the installation would fail as things stand.
fn obstacles(survey: &PackageSurvey) -> CallResult<Vec<String>> {
    let packages = &survey.packages;
    let mut reasons = Vec::new();
    let mut unknown = Vec::new();
    for request in survey.with(PackageNeed::Install) {
        match &request.source {
            Some(url) => {
                let error = survey.with_fetcher(|fetcher| fetcher.find(url).err());
                reasons.extend(error.map(|error| error.to_string()));
            }
            None if survey.version_on_offer(request).is_some() => {}
            None if repositories_will_change(survey.state, packages) => {}
            None if request.version.is_none() && packages.can_resolve(&request.name)? => {}
            None => unknown.push(request.label()),
        }
    }
    if !unknown.is_empty() {
        reasons.push(format!("no repository has {}", listed(unknown)));
    }
    for request in survey.targets() {
        reasons.extend(packages.refusal_of_held(&request.name, survey.how)?);
    }
    Ok(reasons)
}
