//! The package lists, as states see them.
//!
//! States refresh them while they observe, in a dry run too, so that it sees what a real one would. The lists are only
//! a cache, and nothing else is written before the actions.

use std::cell::Cell;
use std::path::Path;

use natron_engine::{Observer, fail};
use natron_model::CallResult;

use crate::pkg::manager::Packages;

/// The one refresh that a state may make, however often it is asked for its proposal.
pub(super) struct ListRefresh {
    /// The state's `refresh` argument.
    asked: Option<bool>,
    is_done: Cell<bool>,
}

impl ListRefresh {
    pub fn new(asked: Option<bool>) -> ListRefresh {
        ListRefresh { asked, is_done: Cell::new(false) }
    }

    pub fn run(&self, state: Observer<'_>, packages: &Packages) -> CallResult<()> {
        // A key that zypper has imported is trusted from then on, which is more than a cache.
        let would_trust_keys = state.is_dry_run() && packages.options.imports_keys;
        if self.is_done.replace(true) || would_trust_keys {
            return Ok(());
        }
        match packages.refresh_if(self.asked) {
            Err(error) if !repositories_will_change(state, packages) => {
                fail(format!("An error was encountered while refreshing the package lists: {error}"))
            }
            _ => Ok(()),
        }
    }
}

/// Whether a dry run has passed over a change of repositories, so that their lists say little.
pub(super) fn repositories_will_change(state: Observer<'_>, packages: &Packages) -> bool {
    let disk = state.disk();
    let would_change = |path: &&str| disk.is_simulated_at_or_below(Path::new(path)).unwrap_or(false);
    packages.provider.repository_paths().iter().any(would_change)
}
