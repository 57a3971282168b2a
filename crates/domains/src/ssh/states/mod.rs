//! `ssh_auth.*` and `ssh_known_hosts.*`.

mod authorized_keys;
mod known_hosts;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    library.add(authorized_keys::present).add(authorized_keys::absent).add(authorized_keys::manage);
    library.add(known_hosts::present).add(known_hosts::absent);
}
