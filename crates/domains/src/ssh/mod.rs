//! OpenSSH's files of keys: `authorized_keys`, which says who may log in, and `known_hosts`, by which SSH recognises
//! other hosts. These are the modules `ssh`, `ssh_auth` and `ssh_known_hosts`.

mod actions;
mod authorized_keys;
mod functions;
mod key;
mod key_file;
mod known_hosts;
mod resources;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    library.watch::<resources::KnownHostResource>();
}
