//! The runners that concern the database: `store.migrate` and `manage.masters`.

use anyhow::{Context as _, ensure};
use natron_config::MasterConfig;
use natron_model::{Arguments, Call, CallError, Registry, arguments};
use natron_secrets::Secrets;
use natron_store::{Store, StoreError};
use natron_value::Map;

use super::RunnerContext;
use crate::ledger::cluster;
use crate::records;

arguments! {
    /// Moves this master's SQLite store, and its key, into PostgreSQL. It works whether or not the master runs.
    /// From then on the SQLite store takes no changes.
    struct Migrate for "store.migrate" {
        /// The database's URL. The default is `database` of the master's config.
        database: Option<String>,
    }

    /// Lists the masters of the database, with the minions that are connected to each.
    struct Masters for "manage.masters" {}
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry.add(|context, _: Masters| cluster::describe_masters(&context.master.store)).add(
        |context, args: Migrate| {
            let user = &context.caller.user;
            if !user.is_masters_own() {
                return Err(context.error(user.refusal("run store.migrate, which hands out the master's private key")));
            }
            migrate(context, args.database).map_err(|error| {
                CallError::Failed(match error.downcast_ref() {
                    Some(StoreError { is_uncertain: true, .. }) => {
                        format!("run the move again to complete it: {error:#}")
                    }
                    _ => format!("nothing was moved: {error:#}"),
                })
            })
        },
    );
}

/// Keeps the database's password out of the history, which a reaction's call enters.
pub(super) fn learn_url(secrets: &mut Secrets, call: &Call) {
    if Migrate::SIGNATURE.names.contains(&call.function.as_str()) {
        call.args.iter().chain(call.kwargs.values()).for_each(|url| secrets.add_value(url));
    }
}

fn migrate(context: &RunnerContext, url: Option<String>) -> anyhow::Result<Map> {
    let config = &context.master.config;
    let live = &context.master.store;
    // The line may have been added since the master started.
    let url = match url {
        Some(url) => url,
        None => MasterConfig::load(&config.common.dir)?.database.context("set `database`, or give a URL")?.0,
    };
    let path = records::sqlite_path(config);
    ensure!(path.exists(), "there is no store at {}", path.display());
    let unused = cluster::is_shared(live).then(|| Store::open(&path)).transpose()?;
    let identity = records::own_key(config)?.to_pem();
    let moved = unused.as_ref().unwrap_or(live).move_to(&records::connect(&url)?, identity.as_bytes())?;
    if unused.is_none() {
        context.caller.remark("Set `database` in the master's config if you haven't, and restart a running master.");
    }
    Ok(moved.into_iter().map(|(kind, count)| (kind, count as i64)).collect())
}
