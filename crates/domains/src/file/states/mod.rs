//! The `file` states.

pub mod access;
mod accumulated;
mod cached;
pub mod clean;
mod decode;
mod directory;
mod edit;
mod hardlink;
pub mod managed;
mod mknod;
pub mod patch;
mod presence;
mod pruned;
mod recurse;
mod retention;
mod serialize;
mod shortcut;
mod symlink;
mod tidied;
mod transfer;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    library.add(managed::managed).add(serialize::serialize).add(accumulated::accumulated);
    library.add(directory::directory).add(recurse::recurse).add(symlink::symlink);
    library.add(presence::absent).add(presence::exists).add(presence::missing).add(presence::touch);
    library.add(transfer::copy).add(transfer::rename).add(patch::patch).add(decode::decode);
    library.add(hardlink::hardlink).add(mknod::mknod).add_open(shortcut::shortcut);
    library.add(tidied::tidied).add(pruned::pruned).add(retention::retention_schedule);
    library.add(cached::cached).add(cached::not_cached);
    library.add_intent(|args, _, inputs| managed::intent(args, inputs));
    library.add_intent(|args, chunk, inputs| recurse::intent(&args, chunk, inputs));
    library.add_intent(|args, _, inputs| serialize::intent(&args, inputs));
    edit::register(library);
}
