//! Which of the packages that `pkg.installed` names need work.

use std::collections::BTreeMap;
use std::path::Path;

use natron_engine::Observer;
use natron_model::CallResult;

use super::lists::ListRefresh;
use crate::pkg::client::AvailableVersions;
use crate::pkg::manager::{InstallOptions, PackageRequest, Packages, VersionConstraint};
use crate::support::source::Fetcher;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PackageNeed {
    Nothing,
    Install,
    Reinstall,
}

pub(super) struct PackageSurvey<'a> {
    pub state: Observer<'a>,
    pub packages: Packages<'a>,
    pub how: InstallOptions,
    verify_tls: bool,
    needs: Vec<(PackageRequest, PackageNeed)>,
    /// What the repositories have of those that need installing.
    offers: BTreeMap<String, AvailableVersions>,
}

impl<'a> PackageSurvey<'a> {
    pub fn new(state: Observer<'a>, packages: Packages<'a>, how: InstallOptions, verify_tls: bool) -> Self {
        PackageSurvey { state, packages, how, verify_tls, needs: Vec::new(), offers: BTreeMap::new() }
    }

    /// Refreshes the package lists only if something is missing, or is wanted in its `latest` version.
    pub fn examine(
        &mut self,
        mut requests: Vec<PackageRequest>,
        allow_updates: bool,
        refresh: &ListRefresh,
    ) -> CallResult<()> {
        if requests.iter().any(PackageRequest::wants_latest) {
            refresh.run(self.state, &self.packages)?;
            resolve_latest(&self.packages, &mut requests)?;
        }
        for request in requests {
            let need = self.need(&request, allow_updates)?;
            self.needs.push((request, need));
        }
        if !self.has_work() {
            return Ok(());
        }

        refresh.run(self.state, &self.packages)?;
        let from_repositories = self.with(PackageNeed::Install).filter(|request| request.source.is_none());
        let names: Vec<_> = from_repositories.map(|request| request.name.as_str()).collect();
        self.offers = self.packages.offers(&names)?;
        let mut needs = std::mem::take(&mut self.needs);
        for (request, need) in &mut needs {
            if *need == PackageNeed::Install && self.is_provided(request)? {
                *need = PackageNeed::Nothing;
            }
        }
        self.needs = needs;
        Ok(())
    }

    /// Drops the requests after the first `own` ones that would fail the whole transaction.
    pub fn leave_unavailable_after(&mut self, own: usize) -> CallResult<()> {
        for (request, need) in self.needs.split_off(own) {
            let is_possible = need == PackageNeed::Nothing
                || (self.version_on_offer(&request).is_some()
                    && self.packages.refusal_of_held(&request.name, self.how)?.is_none());
            if is_possible {
                self.needs.push((request, need));
            }
        }
        Ok(())
    }

    fn need(&self, request: &PackageRequest, allow_updates: bool) -> CallResult<PackageNeed> {
        let had = self.packages.installed_versions(&request.name)?;
        if had.is_empty() {
            return Ok(PackageNeed::Install);
        }
        if self.how.reinstall {
            return Ok(PackageNeed::Reinstall);
        }
        let is_met = match (&request.source, self.constraint(request)?) {
            (Some(url), _) => self.version_in(url)?.is_some_and(|version| had.contains(&version)),
            (None, Some(constraint)) if allow_updates => constraint.or_newer().is_met_by_any(&had),
            (None, Some(constraint)) => constraint.is_met_by_any(&had),
            (None, None) => true,
        };
        Ok(if is_met { PackageNeed::Nothing } else { PackageNeed::Install })
    }

    /// `None` for a file that only the earlier states of a dry run would bring, and whose content is not known.
    fn version_in(&self, url: &str) -> CallResult<Option<String>> {
        match self.with_fetcher(|fetcher| self.packages.version_in(fetcher, url)) {
            Err(_) if url.starts_with('/') && self.state.disk().is_simulated_at_or_below(Path::new(url))? => Ok(None),
            version => version.map(Some),
        }
    }

    /// Lends a fetcher that sees local files as the state does.
    pub fn with_fetcher<T>(&self, work: impl FnOnce(Fetcher) -> T) -> T {
        let disk = self.state.disk();
        let local_files = |path: &Path| disk.source(path);
        let fetcher = Fetcher::new(self.state.view, self.state.minion, self.state.environment());
        work(fetcher.verify_tls(self.verify_tls).with_local_files(&local_files))
    }

    pub fn constraint(&self, request: &PackageRequest) -> CallResult<Option<VersionConstraint>> {
        self.packages.constraint(request, self.how.ignore_epoch)
    }

    /// Whether an installed package stands in for a missing one, which it may do by having obsoleted it.
    ///
    /// A provider stands in only for a name that is no real package: `vim-gtk3` provides `vim` and is not it.
    fn is_provided(&self, request: &PackageRequest) -> CallResult<bool> {
        if request.source.is_some() || request.version.is_some() {
            Ok(false)
        } else if self.offers.contains_key(&request.name) {
            Ok(self.packages.successor(&request.name)?.is_some())
        } else {
            self.packages.is_provided(&request.name)
        }
    }

    pub fn has_work(&self) -> bool {
        self.targets().next().is_some()
    }

    pub fn requests(&self) -> impl Iterator<Item = &PackageRequest> {
        self.needs.iter().map(|(request, _)| request)
    }

    pub fn names(&self) -> Vec<String> {
        self.requests().map(|request| request.name.clone()).collect()
    }

    pub fn with(&self, wanted: PackageNeed) -> impl Iterator<Item = &PackageRequest> {
        self.needs.iter().filter(move |(_, need)| *need == wanted).map(|(request, _)| request)
    }

    /// The packages that are handed to the package manager.
    pub fn targets(&self) -> impl Iterator<Item = &PackageRequest> {
        self.with(PackageNeed::Install).chain(self.with(PackageNeed::Reinstall))
    }

    /// The version that installing would bring, if the repositories have one.
    pub fn version_on_offer(&self, request: &PackageRequest) -> Option<&String> {
        let offer = self.offers.get(&request.name)?;
        match self.constraint(request).ok()? {
            Some(constraint) => constraint.best_of(offer),
            None => offer.candidate.as_ref(),
        }
    }

    /// Whether a package is now as it was asked for.
    pub fn is_installed(&self, request: &PackageRequest) -> CallResult<bool> {
        let had = self.packages.installed_versions(&request.name)?;
        let is_met = match self.constraint(request)? {
            Some(constraint) => constraint.is_met_by_any(&had),
            None => !had.is_empty(),
        };
        Ok(is_met || self.is_provided(request)?)
    }
}

/// Puts the version that `latest` stands for in its place.
fn resolve_latest(packages: &Packages, requests: &mut [PackageRequest]) -> CallResult<()> {
    let mut latest: Vec<_> = requests.iter_mut().filter(|request| request.wants_latest()).collect();
    for request in &mut latest {
        if let Some(successor) = packages.successor(&request.name)? {
            request.name = successor;
        }
    }
    let names: Vec<_> = latest.iter().map(|request| request.name.as_str()).collect();
    let mut newer = packages.newer_versions(&names)?;
    for request in latest {
        let installed = packages.installed_versions(&request.name)?.pop();
        request.version = newer.remove(&request.name).or(installed);
    }
    Ok(())
}
