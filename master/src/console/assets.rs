//! The style sheet, the script and the icon, which are part of the program.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use natron_model::ContentHash;

use super::address::Address;

const STYLE: &str = concat!(
    include_str!("assets/style/base.css"),
    include_str!("assets/style/frame.css"),
    include_str!("assets/style/controls.css"),
    include_str!("assets/style/cards.css"),
    include_str!("assets/style/status.css"),
    include_str!("assets/style/pictures.css"),
    include_str!("assets/style/narrow.css"),
);

/// Each with its name and its type.
const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// The address changes with the content, so a browser may keep it for good.
pub fn address(name: &str) -> Address {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let all = ASSETS.map(|(_, _, content)| content).concat();
        hex::encode(&ContentHash::of(all.as_bytes()).0[..6])
    });
    Address::to("assets").below(name).with("v", &*VERSION)
}

pub async fn serve(Path(wanted): Path<String>) -> Response {
    let Some((_, content_type, content)) = ASSETS.into_iter().find(|(name, ..)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "max-age=31536000, immutable"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, content).into_response()
}
