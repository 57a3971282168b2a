//! The HTTP API, as the clients of Salt's `rest_cherrypy` know it. The [console](crate::console) shares its port.
//!
//! - `server` bounds connections and speaks TLS; `routes` has the one table of routes.
//! - `identity` finds a request's user, and `body` and `reply` read and write the formats.
//! - `commands` reads Salt's "lowstate", and `clients` carries it out.
//! - `sessions`, `resources`, `events`, `webhook`, `statistics` and `web_app` are the routes' handlers.
//!
//! What a user may do is decided in `access`, exactly as for the local sockets.

mod body;
mod clients;
mod commands;
mod events;
mod identity;
mod reply;
mod resources;
mod routes;
mod server;
mod sessions;
mod statistics;
mod web_app;
mod webhook;

use std::sync::Arc;

use natron_config::ApiConfig;
use tokio::sync::Semaphore;

pub use self::body::{Body, argument};
pub use self::identity::{is_from_elsewhere, token_in_cookie};
pub use self::reply::Reply;
pub use self::routes::{Route, api_routes};
pub use self::server::bind;
pub use self::sessions::{cookie, ended_cookie};
use crate::Master;

/// What all connections share.
pub struct Api {
    pub master: Arc<Master>,
    pub config: ApiConfig,
    /// Held from parsing a body until its credentials are checked, since a little YAML can stand for much data.
    strangers: Semaphore,
    traffic: statistics::Traffic,
}

/// How a handler is given the [`Api`].
pub type ApiState = axum::extract::State<Arc<Api>>;
