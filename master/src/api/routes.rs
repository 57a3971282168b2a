//! The table of routes. A handler names its user among its arguments, and runs only if there is one.

use std::sync::Arc;

use axum::Router;
use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{MethodRouter, get, post};
use natron_config::DEFAULT_WEBHOOK_PATH;

use super::reply::{self, Reply};
use super::{Api, events, resources, sessions, statistics, web_app, webhook};
use crate::console;

/// A router cannot list its routes, and the tests try each of them with too few rights.
pub struct Route {
    method: Method,
    path: String,
    handler: MethodRouter<Arc<Api>>,
}

impl Route {
    pub fn get<T: 'static>(path: &str, handler: impl Handler<T, Arc<Api>>) -> Route {
        Route { method: Method::GET, path: path.to_owned(), handler: get(handler) }
    }

    pub fn post<T: 'static>(path: &str, handler: impl Handler<T, Arc<Api>>) -> Route {
        Route { method: Method::POST, path: path.to_owned(), handler: post(handler) }
    }

    pub fn join(routes: Vec<Route>) -> Router<Arc<Api>> {
        routes.into_iter().fold(Router::new(), |router, route| router.route(&route.path, route.handler))
    }

    pub fn list(routes: Vec<Route>) -> Vec<(String, String)> {
        routes.into_iter().map(|route| (route.method.to_string(), route.path)).collect()
    }
}

fn routes(webhook_path: &str) -> Vec<Route> {
    vec![
        Route::get("/", resources::welcome),
        Route::post("/", resources::commands),
        Route::get("/login", sessions::ask_to_log_in),
        Route::post("/login", sessions::login),
        Route::post("/token", sessions::token),
        Route::post("/logout", sessions::logout),
        Route::post("/run", resources::signed_commands),
        Route::get("/minions", resources::minions),
        Route::get("/minions/{id}", resources::minions),
        Route::post("/minions", resources::start_jobs),
        Route::get("/jobs", resources::jobs),
        Route::get("/jobs/{jid}", resources::job),
        Route::get("/keys", resources::keys),
        Route::get("/keys/{id}", resources::keys),
        Route::post("/keys", resources::new_key),
        Route::get("/events", events::stream),
        Route::get("/metrics", statistics::metrics),
        Route::get("/stats", statistics::traffic),
        Route::post(webhook_path, webhook::receive),
        Route::post(&format!("{webhook_path}/{{*tag}}"), webhook::receive),
    ]
}

/// The method and path of every route of the HTTP API.
pub fn api_routes() -> Vec<(String, String)> {
    Route::list(routes(DEFAULT_WEBHOOK_PATH))
}

pub(super) fn router(api: Arc<Api>) -> Router {
    let not_found = async || Reply::error(StatusCode::NOT_FOUND, "Natron has no such route");
    let wrong_method =
        async || Reply::error(StatusCode::METHOD_NOT_ALLOWED, "this route takes only the methods that `Allow` lists");
    let mut router = Route::join(routes(&api.config.webhook_path))
        .method_not_allowed_fallback(wrong_method)
        .fallback(not_found)
        .layer(from_fn_with_state(api.clone(), web_app::show_to_browsers))
        .merge(web_app::router(&api.config));
    if api.config.has_console {
        router = router.nest(console::PATH, console::router(&api));
    }
    if !api.config.root_prefix.is_empty() {
        router = Router::new().nest(&api.config.root_prefix, router).fallback(not_found);
    }
    router
        .layer(from_fn(reply::in_accepted_format))
        .layer(from_fn_with_state(api.clone(), statistics::count))
        .with_state(api)
}
