//! The renderer `gpg` in a state tree, which has the minion's keys and not the master's.

use std::sync::Arc;

use natron_domains::gpg;
use natron_model::{CallResult, Minion};
use natron_value::Value;

use crate::session::Session;

pub fn render(session: &Arc<Session>, args: gpg::Render) -> CallResult<Vec<Value>> {
    let results = gpg::render(&session.host, &session.opts(), args, Vec::new())?;
    let mut secrets = session.job.secrets.lock();
    results.iter().filter(|result| !result.is_collection()).for_each(|plaintext| secrets.add_value(plaintext));
    Ok(results)
}
