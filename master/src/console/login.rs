//! Coming in, with a password or with a link that works once, and leaving.

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use maud::html;
use natron_bus::client::Credentials;

use super::address::{Address, Fields};
use super::page::{Page, Problem, SeeOther, Shown};
use super::visitor::Visitor;
use crate::access::{self, Source, Token, User};
use crate::api::{Api, ApiState, cookie, ended_cookie};

/// Answers a request that has no login.
pub fn ask(api: &Api, request: &Request, here: Address) -> Response {
    let is_get = request.method() == Method::GET;
    let page = form(api, &if is_get { here.to_string() } else { String::new() }, "", None);
    // A browser keeps the cookie back when a link on another site leads here. It sends it if the page loads itself again.
    let has_followed_link = is_get && request.headers().get("sec-fetch-site").is_some_and(|site| site == "cross-site");
    (has_followed_link.then_some([(header::REFRESH, "0")]), page).into_response()
}

fn form(api: &Api, next: &str, username: &str, problem: Option<Problem>) -> Page {
    let back_ends = api.master.config.access.back_end_names();
    let content = html! {
        section.card.login {
            h1 { "Log in" }
            @if let Some(problem) = &problem { p.notice.bad role="alert" { (problem.reason) } }
            @if back_ends.is_empty() {
                p { "This master has no " code { "external_auth" } ", so nobody has a password." }
            } @else {
                form method="post" action="login" {
                    input type="hidden" name="next" value=(next);
                    label { "User" input name="username" value=(username) autocomplete="username" required autofocus; }
                    label { "Password" input name="password" type="password" autocomplete="current-password" required; }
                    label hidden[back_ends.len() == 1] {
                        "Checked by" select name="eauth" { @for name in &back_ends { option { (name) } } }
                    }
                    button.primary { "Log in" }
                }
            }
            p.quiet { "On the master, " code { "natron-run console.link" } " prints a link that logs in once." }
        }
    };
    let status = problem.map(|problem| problem.status).filter(|status| *status != StatusCode::FORBIDDEN);
    Page { status: status.unwrap_or(StatusCode::UNAUTHORIZED), ..Page::new(None, "Log in", content) }
}

pub async fn log_in(State(api): ApiState, Extension(source): Extension<Source>, fields: Fields) -> Shown<Response> {
    let [next, eauth, username, password] =
        ["next", "eauth", "username", "password"].map(|name| fields.get(name).unwrap_or_default().to_owned());
    let credentials = Credentials { eauth, username: username.clone(), password };
    match access::log_in(&api.master, source, credentials).await {
        // It is only ever put after the console's root, so it cannot lead to another host.
        Ok(user) => let_in(&api, &user, format!("/{next}").parse().ok()).await,
        Err(error) => Ok(form(&api, &next, &username, Some(error.into())).into_response()),
    }
}

pub async fn enter(State(api): ApiState, uri: Uri) -> Shown<Response> {
    let here = Address::of_request(&uri);
    match api.master.access.links.redeem(here.query.get("code").unwrap_or_default()) {
        Some(user) => let_in(&api, &user, None).await,
        None => {
            let problem = Problem::new(StatusCode::UNAUTHORIZED, "This link has been used, or has expired.");
            Ok(form(&api, "", "", Some(problem)).into_response())
        }
    }
}

async fn let_in(api: &Api, user: &User, next: Option<Uri>) -> Shown<Response> {
    let (token, _) = Token::issue(&api.master, user).await?;
    let next = next.as_ref().map(Address::of_request).filter(|address| !address.path.is_empty());
    let way = SeeOther(next.unwrap_or_else(|| Address::to("fleet")));
    Ok(([(header::SET_COOKIE, cookie(api, &token))], way).into_response())
}

pub async fn log_out(visitor: Visitor) -> Shown<Response> {
    visitor.token.revoke(visitor.master()).await?;
    Ok(([(header::SET_COOKIE, ended_cookie(&visitor.api))], SeeOther(Address::to("fleet"))).into_response())
}
