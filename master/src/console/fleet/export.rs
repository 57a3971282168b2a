//! The fleet's list as CSV, with all of its pages.

use axum::http::header;
use axum::response::{IntoResponse, Response};

use super::columns::GrainColumns;
use super::selection::Selection;
use crate::console::page::Shown;
use crate::console::visitor::Visitor;

const HEADINGS: [&str; 7] = ["minion", "status", "connected", "reason", "last_run", "jid", "revision"];

pub async fn export(visitor: Visitor) -> Shown<Response> {
    let selection = Selection::of(&visitor).await?;
    let listed = selection.listed(&visitor.here.query);
    let columns = GrainColumns::read(&visitor, &selection.rights, &listed).await?;
    // Without the mark, Excel would not take it for UTF-8.
    let mut file = "\u{feff}".to_owned() + &line(HEADINGS.map(str::to_owned).into_iter().chain(columns.names));
    for (minion, grains) in listed.into_iter().zip(columns.values) {
        let own = [
            minion.id.to_string(),
            minion.status.name().to_owned(),
            minion.connected.to_string(),
            minion.reason.clone().unwrap_or_default(),
            minion.last_run.map(|time| time.strftime("%FT%TZ").to_string()).unwrap_or_default(),
            minion.jid.as_ref().map(ToString::to_string).unwrap_or_default(),
            minion.revision.clone().unwrap_or_default(),
        ];
        file += &line(own.into_iter().chain(grains));
    }
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"fleet.csv\""),
    ];
    Ok((headers, file).into_response())
}

fn line(cells: impl Iterator<Item = String>) -> String {
    cells.map(|text| cell(&text)).collect::<Vec<_>>().join(",") + "\r\n"
}

/// An apostrophe keeps a spreadsheet from taking a minion's text for a formula.
fn cell(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
