//! The HTTP API, as the clients of Salt's `rest_cherrypy` know it.
//!
//! - `server` bounds connections and speaks TLS; `routes` has the one table of routes, and authenticates.
//! - `request` and `reply` read and write the formats.
//! - `commands` reads Salt's "lowstate", and `clients` carries it out.
//! - `sessions`, `resources` and `events` are the routes' handlers.
//!
//! What a user may do is decided in `access`, exactly as for the local sockets.

mod clients;
mod commands;
mod events;
mod reply;
mod request;
mod resources;
mod routes;
mod server;
mod sessions;

use std::sync::Arc;

use natron_config::ApiConfig;
use tokio::sync::Semaphore;

pub use self::routes::api_routes;
pub use self::server::bind;
use crate::Master;

/// What all connections share.
struct Api {
    master: Arc<Master>,
    config: ApiConfig,
    /// Held from parsing a body until its credentials are checked, since a little YAML can stand for much data.
    strangers: Semaphore,
}
