//! The web console. Its pages are made on the master from the store, and no page asks a minion anything.
//!
//! - `visitor` finds a request's user and asks `access` what they may do; `login` lets them in.
//! - `fleet`, `minion`, `jobs`, `job`, `changes`, `run` and `keys` are the screens. Each handler gives a [`page::Page`].
//! - `frame` puts the navigation and the safety headers around a page, and `widgets` are the parts that pages share.
//! - `address` reads and makes URLs, `command` shows the same thing as a command line, and `confirm` asks first.
//!
//! All HTML comes from `maud`, which escapes every text. The script in `assets` only adds comfort, such as live updates.

mod address;
mod assets;
mod changes;
mod command;
mod confirm;
mod fleet;
mod frame;
mod job;
mod jobs;
mod keys;
mod login;
mod minion;
mod page;
mod run;
mod visitor;
mod widgets;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;

pub use self::fleet::take_samples;
use crate::api::{Api, Route};

pub const PATH: &str = "/console";

/// The routes that need a login. Only a `POST` changes anything.
fn screens() -> Vec<Route> {
    vec![
        Route::get("/", fleet::lead_there),
        Route::get("/fleet", fleet::show),
        Route::get("/fleet.csv", fleet::export),
        Route::get("/minions/{id}", minion::overview),
        Route::get("/minions/{id}/changes", minion::changes),
        Route::get("/minions/{id}/jobs", minion::jobs),
        Route::get("/minions/{id}/grains", minion::grains),
        Route::post("/minions/{id}/grains", minion::reveal_grains),
        Route::get("/minions/{id}/pillar", minion::pillar),
        Route::post("/minions/{id}/pillar", minion::reveal_pillar),
        Route::get("/minions/{id}/states", minion::states),
        Route::get("/jobs", jobs::show),
        Route::get("/jobs/{jid}", job::show),
        Route::get("/jobs/{jid}/minions/{id}", job::show_result),
        Route::post("/jobs/{jid}/cancel", job::cancel),
        Route::post("/jobs/{jid}/undo", job::undo),
        Route::get("/changes", changes::show),
        Route::get("/run", run::show),
        Route::post("/run", run::submit),
        Route::get("/keys", keys::show),
        Route::post("/keys", keys::change),
        Route::post("/keys/approve", keys::approve),
        Route::post("/logout", login::log_out),
    ]
}

/// The method and path, below `/console`, of every route that needs a login.
pub fn console_routes() -> Vec<(String, String)> {
    Route::list(screens())
}

pub fn router(api: &Arc<Api>) -> Router<Arc<Api>> {
    let open = vec![Route::post("/login", login::log_in), Route::get("/enter", login::enter)];
    Route::join(screens())
        .fallback(page::not_found)
        .layer(from_fn_with_state(api.clone(), visitor::admit))
        .merge(Route::join(open))
        .layer(from_fn_with_state(api.clone(), frame::surround))
        .merge(Route::join(vec![Route::get("/assets/{name}", assets::serve)]))
}
