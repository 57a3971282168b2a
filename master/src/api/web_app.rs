//! A site's own web client: the files that `app`, `static` and `favicon` name. They need no login.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use natron_config::ApiConfig;
use tower::ServiceExt;
use tower_http::services::{ServeDir, ServeFile};

use super::{Api, ApiState};

pub fn router(config: &ApiConfig) -> Router<Arc<Api>> {
    let mut router = Router::new();
    // At the root, `show_to_browsers` serves it.
    if let Some(app) = config.app.as_ref().filter(|app| !app.url_path.is_empty()) {
        router = router.nest_service(&app.url_path, ServeFile::new(&app.on_disk));
    }
    if let Some(folder) = &config.static_files {
        let files = ServeDir::new(&folder.on_disk).append_index_html_on_directories(false);
        router = router.nest_service(&folder.url_path, files);
    }
    if let Some(icon) = &config.favicon {
        router = router.route_service("/favicon.ico", ServeFile::new(icon));
    }
    router
}

/// As in Salt, a browser that opens any address of the API gets the `app`. Without one, the root leads to the console.
pub async fn show_to_browsers(State(api): ApiState, request: Request, next: Next) -> Response {
    let accepted = request.headers().get(header::ACCEPT);
    let wants_page =
        request.method() == Method::GET && accepted.is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    match &api.config.app {
        Some(app) if wants_page => ServeFile::new(&app.on_disk).oneshot(request).await.into_response(),
        None if wants_page && api.config.has_console && request.uri().path() == "/" => {
            Redirect::to(&format!("{}{}", api.config.root_prefix, crate::console::PATH)).into_response()
        }
        _ => next.run(request).await,
    }
}
