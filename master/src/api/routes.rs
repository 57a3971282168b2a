//! The table of routes. A route's kind says how its user is found, so no handler can forget to.

use hyper::body::Incoming;
use hyper::{Method, StatusCode};
use natron_config::API_CLIENTS;
use natron_value::map;

use super::reply::{Answer, Format, Reply, Response};
use super::request::ApiRequest;
use super::{Api, events, resources, sessions};
use crate::access::{Source, Token, User, log_in};

const ROUTES: &[(Method, &str, Route)] = &[
    (Method::GET, "/", Route::Welcome),
    (Method::POST, "/", Route::Session(SessionRoute::Commands)),
    (Method::GET, "/login", Route::AskToLogIn),
    (Method::POST, "/login", Route::Credentials(Credentials::Login)),
    (Method::POST, "/token", Route::Credentials(Credentials::Token)),
    (Method::POST, "/logout", Route::Session(SessionRoute::Logout)),
    (Method::POST, "/run", Route::Credentials(Credentials::Run)),
    (Method::GET, "/minions", Route::Session(SessionRoute::Minions)),
    (Method::GET, "/minions/{id}", Route::Session(SessionRoute::Minions)),
    (Method::POST, "/minions", Route::Session(SessionRoute::StartJobs)),
    (Method::GET, "/jobs", Route::Session(SessionRoute::Jobs)),
    (Method::GET, "/jobs/{jid}", Route::Session(SessionRoute::Jobs)),
    (Method::GET, "/keys", Route::Session(SessionRoute::Keys)),
    (Method::GET, "/keys/{id}", Route::Session(SessionRoute::Keys)),
    (Method::POST, "/keys", Route::Credentials(Credentials::NewKey)),
    (Method::GET, "/events", Route::Session(SessionRoute::Events)),
    (Method::GET, "/metrics", Route::Metrics),
];

#[derive(Clone, Copy)]
enum Route {
    Welcome,
    AskToLogIn,
    /// The token is checked before the body is read.
    Session(SessionRoute),
    /// Each mapping of the body has a password or a token.
    Credentials(Credentials),
    Metrics,
}

#[derive(Clone, Copy)]
enum SessionRoute {
    Commands,
    Logout,
    Minions,
    StartJobs,
    Jobs,
    Keys,
    Events,
}

#[derive(Clone, Copy, PartialEq)]
enum Credentials {
    Login,
    Token,
    Run,
    NewKey,
}

/// The method and path of every route of the HTTP API.
pub fn api_routes() -> impl Iterator<Item = (&'static str, &'static str)> {
    ROUTES.iter().map(|(method, path, _)| (method.as_str(), *path))
}

pub(super) async fn answer(api: &Api, source: Source, http: hyper::Request<Incoming>) -> Response {
    let format = Format::accepted(http.headers());
    let reply = match find(&api.config.root_prefix, http.method(), http.uri().path()) {
        // Boxed, so that an idle connection does not carry the room for any request.
        Ok((route, parameter)) => Box::pin(follow(route, ApiRequest { api, source, parameter, http })).await,
        Err(refusal) => Err(refusal),
    };
    reply.unwrap_or_else(|refusal| refusal).into_response(format)
}

fn find(prefix: &str, method: &Method, path: &str) -> Answer<(Route, Option<String>)> {
    let not_found = || Reply::error(StatusCode::NOT_FOUND, "Natron has no such route");
    let path = path.strip_prefix(prefix).ok_or_else(not_found)?.trim_end_matches('/');
    let mut allowed = Vec::new();
    for (its_method, pattern, route) in ROUTES {
        let parameter = match pattern.split_once('{') {
            None if pattern.trim_end_matches('/') == path => None,
            Some((start, _)) if path.starts_with(start) => path.strip_prefix(start),
            _ => continue,
        };
        if its_method == method {
            let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
            return Ok((*route, parameter.map(decode)));
        }
        allowed.push(its_method.as_str());
    }
    if allowed.is_empty() {
        return Err(not_found());
    }
    let reason = format!("this route takes {}", allowed.join(" and "));
    Err(Reply::error(StatusCode::METHOD_NOT_ALLOWED, reason).header("allow", allowed.join(", ")))
}

async fn follow(route: Route, mut request: ApiRequest<'_>) -> Answer {
    let api = request.api;
    match route {
        Route::Welcome => Ok(Reply::data(map! { "return" => "Welcome", "clients" => API_CLIENTS.to_vec() })),
        Route::AskToLogIn => {
            Ok(Reply::data(map! { "status" => (), "return" => "Please log in" }).header("www-authenticate", "Session"))
        }
        // Old releases of Salt took it there, where proxies log it.
        Route::Session(SessionRoute::Events) if request.has_token_in_query() => {
            Err(Reply::bad_request("a token cannot be in the URL; send it as X-Auth-Token or in the cookie"))
        }
        Route::Session(route) => {
            let token = request.token().ok_or_else(no_credentials)?;
            let user = token.user(&api.master).await?;
            in_session(route, request, user, token).await
        }
        Route::Credentials(route) => {
            // A token must not be a way to a newer one.
            let takes_tokens = matches!(route, Credentials::Run | Credentials::NewKey);
            let signed = sessions::authenticate(&mut request, takes_tokens).await?;
            match (route, signed.as_slice()) {
                (Credentials::Run, _) => resources::run(api, signed).await,
                (Credentials::Token, [(user, _)]) => sessions::token(api, user).await,
                (Credentials::Login, [(user, _)]) => sessions::login(api, user).await,
                (Credentials::NewKey, [(user, fields)]) => resources::new_key(api, user, fields).await,
                _ => Err(Reply::bad_request("this route takes one mapping")),
            }
        }
        Route::Metrics => metrics(&request).await.map_err(|refusal| match refusal.status {
            StatusCode::UNAUTHORIZED => refusal.header("www-authenticate", "Basic realm=\"Natron\""),
            _ => refusal,
        }),
    }
}

async fn in_session(route: SessionRoute, mut request: ApiRequest<'_>, user: User, token: Token) -> Answer {
    let api = request.api;
    let parameter = request.parameter.take();
    match route {
        SessionRoute::Commands => {
            let commands = request.read_body().await?.parse()?;
            resources::run(api, commands.into_iter().map(|fields| (user.clone(), fields)).collect()).await
        }
        SessionRoute::Logout => sessions::logout(api, &token).await,
        SessionRoute::Minions => resources::minions(api, &user, parameter).await,
        SessionRoute::StartJobs => resources::start_jobs(api, &user, request.read_body().await?.parse()?).await,
        SessionRoute::Jobs => resources::jobs(api, &user, parameter).await,
        SessionRoute::Keys => resources::keys(api, &user, parameter).await,
        SessionRoute::Events => events::stream(&api.master, &user, token).await,
    }
}

/// A scraper cannot log in, so this route also takes basic authentication.
async fn metrics(request: &ApiRequest<'_>) -> Answer {
    let master = &request.api.master;
    let user = match (request.basic_credentials(), request.token()) {
        (Some(credentials), _) => log_in(master, request.source, credentials).await?,
        (None, token) => token.ok_or_else(no_credentials)?.user(master).await?,
    };
    user.authorise_metrics()?;
    Ok(Reply::bytes("text/plain; version=0.0.4; charset=utf-8", crate::metrics::report(master).await?))
}

pub(super) fn no_credentials() -> Reply {
    Reply::denied("No authentication credentials given")
}
