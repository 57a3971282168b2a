//! Packages, on apt and dnf.
//!
//! The package lists are a cache: states refresh them while they observe, so a dry run sees what a real one would.

mod held;
mod installed;
mod removed;
mod report;
mod survey;
mod upgraded;

use natron_engine::{Library, Observer, Outcome, Thing, fail};
use natron_model::CallResult;
use natron_value::Map;

use super::functions::{Done, Packages};

pub fn register(library: &mut Library) {
    library.add(installed::installed).add(upgraded::latest).add(upgraded::uptodate);
    library.add(removed::removed).add(held::held).add(held::unheld);
    library.repeat_on_watch("pkg");
}

/// What a previewed `pkgrepo` state leaves for the `pkg` states after it.
pub(super) fn repository_change() -> Thing {
    Thing::Other("repositories", String::new())
}

/// Whether a dry run has passed over a change of repositories, so that their lists say little.
fn repositories_will_change(state: Observer<'_>, packages: &Packages) -> bool {
    let folder = Thing::Directory(packages.provider.repository_folder().to_owned());
    [repository_change(), folder].iter().any(|thing| state.foresees(thing).is_some())
}

fn refresh(state: Observer<'_>, packages: &Packages, asked: Option<bool>) -> CallResult<()> {
    match packages.refresh_if(asked) {
        Err(error) if !repositories_will_change(state, packages) => {
            fail(format!("An error was encountered while refreshing the package lists: {error}"))
        }
        _ => Ok(()),
    }
}

/// Reports a failed transaction with what it changed, and lets `judge` look at one that ran to its end.
fn conclude(done: Done, judge: impl FnOnce(Map) -> CallResult<Outcome>) -> CallResult<Outcome> {
    match done.failure {
        Some(failure) => Ok(Outcome::failed(failure).with_changes(done.changes)),
        None => judge(done.changes),
    }
}

fn listed(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect::<Vec<_>>().join(", ")
}
