//! Files, folders and links.
//!
//! Every state here looks at a [`Disk`](disk::Disk) and makes a [`Proposal`](proposal::Proposal): two reports and a
//! list of steps. A real run takes the steps on the host. A dry run takes them on an overlay in memory, which is how
//! later states know what earlier ones would have made.

mod access;
mod accumulated;
mod clean;
mod directory;
mod edit;
pub mod intent;
mod managed;
mod presence;
mod proposal;
mod recurse;
mod serialize;
pub mod shared;
mod step;
mod symlink;
#[cfg(test)]
mod tests;
mod transfer;

use std::path::Path;

use natron_engine::{Library, fail};
use natron_model::CallResult;

pub fn register(library: &mut Library) {
    library.add(managed::managed).add(serialize::serialize).add(accumulated::accumulated);
    library.add(directory::directory).add(recurse::recurse).add(symlink::symlink);
    library.add(presence::absent).add(presence::exists).add(presence::missing).add(presence::touch);
    library.add(transfer::copy).add(transfer::rename);
    library.add_intent(|args, _, inputs| managed::intent(args, inputs));
    library.add_intent(|args, chunk, inputs| recurse::intent(&args, chunk, inputs));
    library.add_intent(|args, _, inputs| serialize::intent(&args, inputs));
    edit::register(library);
}

/// A state's name as a path.
fn absolute(name: &str) -> CallResult<&Path> {
    if name.starts_with('/') {
        Ok(Path::new(name))
    } else {
        fail(format!("Specified file {name} is not an absolute path"))
    }
}

fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
