//! Feeding the master's returners from the store, so that one which is slow or away loses nothing.
//!
//! The ledger writes a record for each receiver in the commit that causes its event. On the leading master, a `courier`
//! for each receiver hands them to its `destination`, and deletes them afterwards. `backlog` keeps them within bounds.

mod backlog;
mod courier;
mod destination;

use std::sync::Arc;

use anyhow::anyhow;
use natron_returners::Returner;
use tokio::runtime::Handle;

use crate::Master;

pub use self::backlog::drop_oldest;

/// Fails if the settings of a built-in returner are wrong.
pub fn start(master: &Arc<Master>) -> anyhow::Result<()> {
    let thread = |name: &str| std::thread::Builder::new().name(name.to_owned()).stack_size(crate::ledger::STACK_SIZE);
    for receiver in &master.config.receivers.receivers {
        let built_in = Returner::configure(&receiver.returner, &[&master.config.common.opts]).transpose();
        let built_in = built_in.map_err(|reason| anyhow!(reason))?;
        let destination = destination::Destination::new(master, receiver, built_in);
        let courier = courier::Courier::new(master, receiver, destination);
        thread("courier").spawn(move || courier.run())?;
    }
    let master = master.clone();
    let runtime = Handle::current();
    thread("backlogs").spawn(move || backlog::watch(&master, &runtime))?;
    Ok(())
}
