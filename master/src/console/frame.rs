//! What stands around every page: the navigation, the command line, and the headers that keep a browser safe.

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use natron_config::DEFAULT_DIR;

use super::address::Address;
use super::page::{Page, Problem, Section, SeeOther};
use super::visitor::Visitor;
use super::{PATH, assets};
use crate::api::{Api, ApiState, is_from_elsewhere};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'self'; frame-ancestors 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, a browser would not name the origin of the console's own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

const SECTIONS: [(Section, &str, &str); 5] = [
    (Section::Fleet, "fleet", "Fleet"),
    (Section::Jobs, "jobs", "Jobs"),
    (Section::Changes, "changes", "Changes"),
    (Section::Run, "run", "Run"),
    (Section::Keys, "keys", "Keys"),
];

pub async fn surround(State(api): ApiState, request: Request, next: Next) -> Response {
    let here = Address::of_request(request.uri());
    let mut response = if request.method() == Method::POST && is_from_elsewhere(request.headers()) {
        let reason = "A page of another origin has sent this form. A proxy must pass the Host header on unchanged.";
        Problem::new(StatusCode::FORBIDDEN, reason).into_response()
    } else {
        next.run(request).await
    };
    let root = format!("{}{PATH}/", api.config.root_prefix);
    let visitor = response.extensions_mut().remove::<Visitor>();
    if let Some(page) = response.extensions_mut().remove::<Page>() {
        *response.body_mut() = document(&api, &root, &here, visitor.as_ref(), &page).into_string().into();
        response.headers_mut().remove(header::CONTENT_LENGTH);
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    }
    if let Some(SeeOther(address)) = response.extensions_mut().remove() {
        let location = HeaderValue::try_from(format!("{root}{address}")).ok();
        response.headers_mut().extend(location.map(|location| (header::LOCATION, location)));
    }
    let headers = HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

fn document(api: &Api, root: &str, here: &Address, visitor: Option<&Visitor>, page: &Page) -> Markup {
    let config_dir = api.master.config.common.opts.get_str("config_dir").filter(|dir| *dir != DEFAULT_DIR);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · Natron" }
                base href=(root);
                link rel="icon" href=(assets::address("icon.svg"));
                link rel="stylesheet" href=(assets::address("console.css"));
                script src=(assets::address("console.js")) {}
            }
            body data-refresh=[page.refresh] {
                a.skip href={ (root) (here) "#main" } { "Skip to the content" }
                (bar(visitor, page.section))
                div #disconnected .banner role="alert" hidden {
                    strong { "The master does not answer." }
                    " This page may be out of date. It keeps trying; check that natron-master runs."
                }
                div #logged-out .banner role="alert" hidden {
                    strong { "Your login has ended." }
                    " " a href={ (root) (here) } { "Log in again" } " to see what is new."
                }
                div #loading role="status" hidden { "Loading…" }
                main #main tabindex="-1" { (page.content) }
                @if let Some(command) = &page.command {
                    footer.command {
                        span.quiet { "As a command" }
                        code #command { (command.line(config_dir)) }
                        button.small type="button" data-copy="command" hidden { "Copy" }
                    }
                }
            }
        }
    }
}

fn bar(visitor: Option<&Visitor>, current: Option<Section>) -> Markup {
    html! {
        header.bar {
            a.brand href="fleet" { img src=(assets::address("icon.svg")) alt="" width="20" height="20"; "Natron" }
            @if visitor.is_some() {
                nav aria-label="Screens" {
                    @for (section, path, name) in SECTIONS {
                        a href=(path) aria-current=[(current == Some(section)).then_some("page")] { (name) }
                    }
                }
            }
            div.account {
                button.plain #theme type="button" hidden { "Theme" }
                @if let Some(visitor) = visitor {
                    span.quiet.name { (visitor.user.name()) }
                    form method="post" action="logout" { button.plain { "Log out" } }
                }
            }
        }
    }
}
