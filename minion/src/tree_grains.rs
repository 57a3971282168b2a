//! The grains of the tree's `_grains`, and noticing when some that the host had are lost.
//!
//! A function that has never worked on this host, as for want of a library that a state installs, is only logged.
//! One that has worked before and now fails takes away grains that states and pillar may depend on.

use std::io::ErrorKind;
use std::path::Path;

use natron_model::Facts;
use natron_python::TreeGrains;
use natron_value::Map;

/// The names of the functions that have given grains on this host, one to a line.
const GIVERS_FILE: &str = "grain-functions";

pub struct Collected {
    pub grains: Map,
    /// For each function whose grains are lost, what went wrong.
    pub losses: Vec<String>,
}

pub fn collect(data_dir: &Path, facts: Facts) -> Collected {
    let (TreeGrains { grains, mut givers, failures }, crash) = match crate::python::grains(data_dir, facts) {
        Ok(collected) => (collected, None),
        Err(error) => {
            tracing::error!("{error}");
            (TreeGrains::default(), Some(error.to_string()))
        }
    };
    let failure_of = |function: &str| {
        let module = function.split('.').next().unwrap_or(function);
        crash.as_deref().or(failures.get_str(function)).or(failures.get_str(module))
    };
    let path = data_dir.join(GIVERS_FILE);
    let earlier = std::fs::read_to_string(&path).unwrap_or_else(|error| {
        // A user other than root can still make calls that need nothing of the minion's folder.
        if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) {
            tracing::error!("cannot read {}: {error}", path.display());
        }
        String::new()
    });
    let mut losses = Vec::new();
    for function in earlier.lines() {
        if let Some(reason) = failure_of(function).filter(|_| !givers.iter().any(|giver| giver == function)) {
            losses.push(format!("the function {function} of _grains gave grains before, and now fails:\n{reason}"));
            givers.push(function.to_owned());
        }
    }
    givers.sort();
    let listing = givers.join("\n");
    if listing != earlier
        && let Err(error) = natron_fs::write_whole(&path, listing.as_bytes())
    {
        tracing::error!("cannot write {}: {error}", path.display());
    }
    Collected { grains, losses }
}
