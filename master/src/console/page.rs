//! What a handler gives: a page, a problem, or the way to another page. `frame` makes the response of it.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use natron_model::CallError;
use natron_model::target::TargetError;
use natron_store::StoreError;

use super::address::Address;
use super::command::Command;
use crate::access::Refusal;
use crate::api::Reply;

pub type Shown<T = Page> = Result<T, Problem>;

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Fleet,
    Jobs,
    Changes,
    Run,
    Keys,
}

#[derive(Clone)]
pub struct Page {
    pub status: StatusCode,
    pub title: String,
    pub section: Option<Section>,
    pub content: Markup,
    pub command: Option<Command>,
    /// After how many seconds the script fetches the page again, and replaces its parts that have `data-live`.
    pub refresh: Option<u32>,
}

impl Page {
    pub fn new(section: impl Into<Option<Section>>, title: impl ToString, content: Markup) -> Page {
        let title = title.to_string();
        Page { status: StatusCode::OK, title, section: section.into(), content, command: None, refresh: None }
    }

    pub fn same_as(self, command: Command) -> Page {
        Page { command: Some(command), ..self }
    }

    pub fn live(self, seconds: u32) -> Page {
        Page { refresh: Some(seconds), ..self }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

/// Sends the browser on, with a `GET`.
#[derive(Clone)]
pub struct SeeOther(pub Address);

impl IntoResponse for SeeOther {
    fn into_response(self) -> Response {
        (StatusCode::SEE_OTHER, axum::Extension(self)).into_response()
    }
}

/// Why a page cannot be shown, or why nothing was done.
pub struct Problem {
    pub status: StatusCode,
    pub reason: String,
}

impl Problem {
    pub fn new(status: StatusCode, reason: impl ToString) -> Problem {
        Problem { status, reason: reason.to_string() }
    }

    pub fn mistake(reason: impl ToString) -> Problem {
        Problem::new(StatusCode::BAD_REQUEST, reason)
    }

    pub fn missing(reason: impl ToString) -> Problem {
        Problem::new(StatusCode::NOT_FOUND, reason)
    }

    /// The heading, and what to do about it.
    fn words(&self) -> (&'static str, &'static str) {
        match self.status {
            StatusCode::FORBIDDEN => {
                ("Not allowed", "Narrow the target, or ask whoever keeps the master's config for the rule.")
            }
            StatusCode::NOT_FOUND => ("Not found", "Check the address, or start again from the fleet."),
            StatusCode::CONFLICT => ("Not done", "Go back, and look at how things stand now."),
            status if status.is_server_error() => {
                ("The master cannot answer now", "Try again in a moment. If it lasts, read the master's log.")
            }
            _ => ("That cannot be used", "Correct it, and try again."),
        }
    }

    pub fn notice(&self) -> Markup {
        let (heading, advice) = self.words();
        html! {
            div.notice.bad role="alert" { h2 { (heading) } p.text { (self.reason) } p.quiet { (advice) } }
        }
    }

    /// For a page whose form must stay, so that the mistake can be corrected.
    pub fn within(&self, section: Section, title: &str, form: Markup) -> Page {
        Page { status: self.status, ..Page::new(section, title, html! { (form) (self.notice()) }) }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (heading, _) = self.words();
        let content = html! { (self.notice()) p { a href="fleet" { "Go to the fleet" } } };
        Page { status: self.status, ..Page::new(None, heading, content) }.into_response()
    }
}

pub async fn not_found() -> Problem {
    Problem::missing("The console has no such page.")
}

/// The API decides how much an error may tell. Its 401 for too few rights would make a browser ask for a login.
impl From<Reply> for Problem {
    fn from(reply: Reply) -> Problem {
        let status = if reply.status == StatusCode::UNAUTHORIZED { StatusCode::FORBIDDEN } else { reply.status };
        Problem::new(status, reply.reason().unwrap_or_default())
    }
}

macro_rules! as_in_the_api {
    ($($error:ty),*) => {$(
        impl From<$error> for Problem {
            fn from(error: $error) -> Problem {
                Reply::from(anyhow::Error::from(error)).into()
            }
        }
    )*};
}

as_in_the_api!(anyhow::Error, Refusal, StoreError, TargetError);

impl From<CallError> for Problem {
    fn from(error: CallError) -> Problem {
        Problem::mistake(error)
    }
}
