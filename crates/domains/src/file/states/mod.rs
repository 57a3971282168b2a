//! The `file` states.

pub mod access;
mod accumulated;
mod clean;
mod directory;
mod edit;
pub mod managed;
mod presence;
mod recurse;
mod serialize;
mod symlink;
mod transfer;

use natron_engine::Library;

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
