//! The packet filter, through `iptables` and `ip6tables`.

mod actions;
mod build;
mod client;
mod functions;
mod report;
mod restore;
mod rule;
mod rule_states;
mod ruleset;
mod save;
mod states;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    rule_states::register(library);
    library.restore::<client::ChainName>().watch::<client::PlacedRule>();
}
