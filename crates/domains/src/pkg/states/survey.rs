//! Which of the packages that `pkg.installed` names need work.

use std::collections::BTreeMap;

use natron_engine::{Observer, Thing};
use natron_model::CallResult;

use crate::pkg::client::Offer;
use crate::pkg::functions::{Installation, Packages, Requirement, Wanted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    Nothing,
    Install,
    Reinstall,
}

pub(super) struct Survey<'a> {
    pub packages: Packages<'a>,
    pub how: Installation<'a>,
    pub entries: Vec<(Wanted, Need)>,
    /// What the repositories have of those that need installing.
    offers: BTreeMap<String, Offer>,
}

impl<'a> Survey<'a> {
    /// Refreshes the package lists only if something is missing, or is wanted in its `latest` version.
    pub fn take(
        state: Observer<'a>,
        packages: Packages<'a>,
        how: Installation<'a>,
        mut wanted: Vec<Wanted>,
        allow_updates: bool,
        mut refresh: Option<bool>,
    ) -> CallResult<Survey<'a>> {
        if wanted.iter().any(wants_latest) {
            super::refresh(state, &packages, refresh.replace(false))?;
            resolve_latest(&packages, &mut wanted)?;
        }
        let mut survey = Survey { packages, how, entries: Vec::new(), offers: BTreeMap::new() };
        for package in wanted {
            let need = survey.need(state, &package, allow_updates)?;
            survey.entries.push((package, need));
        }
        if survey.has_work() {
            super::refresh(state, &survey.packages, refresh)?;
            let names = survey.with(Need::Install).filter(|package| package.source.is_none());
            survey.offers = survey.packages.offers(&names.map(|package| package.name.as_str()).collect::<Vec<_>>())?;
            for index in 0..survey.entries.len() {
                if survey.entries[index].1 == Need::Install && survey.is_provided(&survey.entries[index].0)? {
                    survey.entries[index].1 = Need::Nothing;
                }
            }
        }
        Ok(survey)
    }

    fn need(&self, state: Observer<'_>, package: &Wanted, allow_updates: bool) -> CallResult<Need> {
        let requirement = self.requirement(package)?.map(|asked| if allow_updates { asked.or_newer() } else { asked });
        let had = self.packages.installed_versions(&package.name)?;
        let is_met = match (&package.source, requirement) {
            _ if had.is_empty() => return Ok(Need::Install),
            _ if self.how.reinstall => return Ok(Need::Reinstall),
            (Some(path), _) if state.foresees(&Thing::File(path.into())) == Some(true) && !state.view.exists(path) => {
                false
            }
            (Some(url), _) => had.contains(&self.packages.version_in(self.how.fetcher, url)?),
            (None, requirement) => requirement.is_none_or(|asked| asked.first_of(&had).is_some()),
        };
        Ok(if is_met { Need::Nothing } else { Need::Install })
    }

    fn requirement(&self, package: &Wanted) -> CallResult<Option<Requirement>> {
        package
            .version
            .as_ref()
            .map(|text| Requirement::parse(text, self.packages.manager, self.how.ignore_epoch))
            .transpose()
    }

    /// Whether an installed package stands in for a missing one, which it may do by having obsoleted it.
    ///
    /// A provider stands in only for a name that is no real package: `vim-gtk3` provides `vim` and is not it.
    fn is_provided(&self, package: &Wanted) -> CallResult<bool> {
        if package.source.is_some() || package.version.is_some() {
            Ok(false)
        } else if self.offers.contains_key(&package.name) {
            Ok(self.packages.successor(&package.name)?.is_some())
        } else {
            self.packages.is_provided(&package.name)
        }
    }

    pub fn has_work(&self) -> bool {
        self.entries.iter().any(|(_, need)| *need != Need::Nothing)
    }

    pub fn with(&self, need: Need) -> impl Iterator<Item = &Wanted> {
        self.entries.iter().filter(move |entry| entry.1 == need).map(|(package, _)| package)
    }

    /// The version that installing would bring, if the repositories have one.
    pub fn version_on_offer(&self, package: &Wanted) -> Option<&String> {
        let offer = self.offers.get(&package.name)?;
        self.requirement(package).ok()?.map_or(offer.candidate.as_ref(), |asked| asked.best_of(offer))
    }

    /// Whether a package is now as it was asked for.
    pub fn is_installed(&self, package: &Wanted) -> CallResult<bool> {
        let had = self.packages.installed_versions(&package.name)?;
        let is_met = self.requirement(package)?.map_or(!had.is_empty(), |asked| asked.first_of(&had).is_some());
        Ok(is_met || self.is_provided(package)?)
    }
}

fn wants_latest(package: &Wanted) -> bool {
    package.version.as_deref() == Some("latest")
}

fn resolve_latest(packages: &Packages, wanted: &mut [Wanted]) -> CallResult<()> {
    for package in wanted.iter_mut().filter(|package| wants_latest(package)) {
        if let Some(successor) = packages.successor(&package.name)? {
            package.name = successor;
        }
    }
    let names: Vec<_> =
        wanted.iter().filter(|package| wants_latest(package)).map(|package| package.name.as_str()).collect();
    let newer = packages.newer_versions(&names)?;
    for package in wanted.iter_mut().filter(|package| wants_latest(package)) {
        package.version = newer.get(&package.name).cloned().or(packages.installed_versions(&package.name)?.pop());
    }
    Ok(())
}
