//! The packet filter, through `nft`.

mod actions;
mod build;
mod client;
mod functions;
mod restore;
mod ruleset;
mod states;
mod syntax;
#[cfg(test)]
mod tests;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    states::register(library);
    library.restore::<client::TableName>().watch::<client::ChainName>();
}
