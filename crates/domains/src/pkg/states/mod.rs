//! The `pkg` states.

mod held;
mod installed;
mod lists;
mod removed;
mod report;
mod survey;
mod upgraded;

use natron_engine::{Library, Outcome, Resource};
use natron_model::{CallResult, ResourceId};
use natron_value::Map;

use super::manager::PackageRequest;
use super::resources::Package;

pub fn register(library: &mut Library) {
    library.add(installed::installed).add(upgraded::latest).add(upgraded::uptodate);
    library.add(removed::removed).add(held::held).add(held::unheld);
    library.repeat_on_watch("pkg");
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
