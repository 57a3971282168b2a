//! The `pkg` states.

mod held;
mod installed;
mod lists;
mod removed;
mod report;
mod survey;
mod upgraded;

use std::collections::HashSet;

use natron_engine::{Aggregator, Library, Outcome, Resource};
use natron_model::{CallResult, ResourceId};
use natron_value::Map;

use super::manager::{PackageList, PackageRequest, Packages};
use super::resources::Package;

pub fn register(library: &mut Library) {
    library.add(installed::installed).add(upgraded::latest).add(upgraded::uptodate);
    library.add(removed::removed).add(held::held).add(held::unheld);
    library.repeat_on_watch("pkg");
    let aggregator = Aggregator {
        functions: &["installed", "latest", "removed", "purged"],
        subject_keywords: &["pkgs", "version"],
        solitary_keywords: &["sources", "hold", "debconf", "reinstall"],
        barriers: &["pkgrepo", "debconf"],
    };
    library.aggregate("pkg", aggregator);
}

/// What a state's name, `version` and `pkgs` ask for. An empty list asks for nothing.
fn requested(
    packages: &Packages,
    name: &str,
    version: Option<&str>,
    pkgs: Option<&PackageList>,
) -> CallResult<Vec<PackageRequest>> {
    if pkgs.is_some_and(|list| list.0.is_empty()) {
        return Ok(Vec::new());
    }
    packages.select([PackageRequest::new(name, version)], pkgs, None)
}

/// The packages of aggregated states that a state can take along. The first request for a name counts, and whatever is
/// left out here gets its turn with its own state.
fn taken_along(
    own: &[PackageRequest],
    others: impl Iterator<Item = CallResult<Vec<PackageRequest>>>,
    packages: &Packages,
) -> Vec<PackageRequest> {
    let mut names: HashSet<_> = own.iter().map(|request| request.name.clone()).collect();
    let is_sound = |request: &PackageRequest| packages.constraint(request, None).is_ok();
    others.flatten().flatten().filter(|request| is_sound(request) && names.insert(request.name.clone())).collect()
}

fn subjects(requests: &[PackageRequest]) -> Vec<ResourceId> {
    requests.iter().map(|request| Package::named(&request.name).id()).collect()
}

/// The report of a transaction that failed, with what it changed before that, if that can still be read.
fn failed_after(error: impl Into<Outcome>, changes: CallResult<Map>) -> CallResult<Outcome> {
    Ok(error.into().with_changes(changes.unwrap_or_default()))
}

fn listed(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    names.join(", ")
}
