//! Who has sent a request. Each type here is an argument of a handler, which then runs only for a known user.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use natron_bus::client::Credentials;
use natron_value::Map;

use super::Api;
use super::body::Body;
use super::reply::{Answer, Reply};
use crate::access::{Source, Token, User, log_in};

pub const COOKIE: &str = "session_id";
pub const TOKEN_HEADER: &str = "x-auth-token";
/// Each can cost a password check.
const MOST_DIFFERENT_PROOFS: usize = 16;

/// A user with a token in the header or in the cookie. It is checked before the body is read.
pub struct Session {
    pub user: User,
    pub token: Token,
}

/// A session, or basic authentication, since a scraper cannot log in.
pub struct Scraper(pub User);

/// The mappings of a body, each with the user whose password or token it holds.
pub struct Signed(pub Vec<(User, Map)>);

/// The user whose password is in the body. A token must not be a way to a newer one.
pub struct Password(pub User);

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn token_in_header(headers: &HeaderMap) -> Option<Token> {
    text(headers, TOKEN_HEADER).map(|token| Token(token.to_owned()))
}

pub fn token_in_cookie(headers: &HeaderMap) -> Option<Token> {
    // Another program's cookie on this host need not be ASCII.
    let cookies = String::from_utf8_lossy(headers.get(header::COOKIE)?.as_bytes());
    let token = cookies.split(';').find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='))?;
    Some(Token(token.to_owned()))
}

/// Whether a browser says that a page of another origin has made the request. `SameSite` does not stop a page on
/// another port or subdomain. Over plain HTTP, browsers name only the origin.
pub fn is_from_elsewhere(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, host)| Some(host) != text(headers, "host")),
        (None, None) => false,
    }
}

fn no_credentials() -> Reply {
    Reply::denied("No authentication credentials given")
}

fn source(head: &Parts) -> Answer<Source> {
    head.extensions.get().copied().ok_or_else(|| anyhow::anyhow!("a request has no source address").into())
}

impl FromRequestParts<Arc<Api>> for Session {
    type Rejection = Reply;

    async fn from_request_parts(head: &mut Parts, api: &Arc<Api>) -> Answer<Session> {
        let mut query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let token = match (token_in_header(&head.headers), token_in_cookie(&head.headers)) {
            (Some(token), _) => token,
            (None, Some(_)) if head.method != Method::GET && is_from_elsewhere(&head.headers) => {
                let reason = "a page of another origin cannot use the cookie; send the token as X-Auth-Token";
                return Err(Reply::error(StatusCode::FORBIDDEN, reason));
            }
            (None, Some(token)) => token,
            // Old releases of Salt took it there, where proxies log it.
            (None, None) if query.any(|(name, _)| name == "token" || name == "salt_token") => {
                return Err(Reply::bad_request(
                    "a token cannot be in the URL; send it as X-Auth-Token or in the cookie",
                ));
            }
            (None, None) => return Err(no_credentials()),
        };
        Ok(Session { user: token.user(&api.master).await?, token })
    }
}

impl FromRequestParts<Arc<Api>> for Scraper {
    type Rejection = Reply;

    async fn from_request_parts(head: &mut Parts, api: &Arc<Api>) -> Answer<Scraper> {
        let user = match basic_credentials(api, &head.headers) {
            Some(credentials) => log_in(&api.master, source(head)?, credentials).await.map_err(Reply::from),
            None => Session::from_request_parts(head, api).await.map(|session| session.user),
        };
        user.map(Scraper).map_err(|refusal| match refusal.status {
            StatusCode::UNAUTHORIZED => refusal.header("www-authenticate", "Basic realm=\"Natron\""),
            _ => refusal,
        })
    }
}

/// The header cannot name a back end. A scraper is no person, so the password file comes first.
fn basic_credentials(api: &Api, headers: &HeaderMap) -> Option<Credentials> {
    let (scheme, encoded) = text(headers, "authorization")?.split_once(' ')?;
    let decoded = BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (username, password) = str::from_utf8(&decoded).ok()?.split_once(':')?;
    let back_ends = api.master.config.access.back_end_names();
    let eauth = back_ends.iter().find(|name| **name == "file").or(back_ends.first())?;
    Some(Credentials { eauth: (*eauth).to_owned(), username: username.to_owned(), password: password.to_owned() })
}

impl FromRequest<Arc<Api>> for Signed {
    type Rejection = Reply;

    async fn from_request(request: Request, api: &Arc<Api>) -> Answer<Signed> {
        authenticate(api, request, true).await.map(Signed)
    }
}

impl FromRequest<Arc<Api>> for Password {
    type Rejection = Reply;

    async fn from_request(request: Request, api: &Arc<Api>) -> Answer<Password> {
        let (user, _) = Signed(authenticate(api, request, false).await?).only()?;
        Ok(Password(user))
    }
}

impl Signed {
    pub fn only(self) -> Answer<(User, Map)> {
        let [only] = self.0.try_into().map_err(|_| Reply::bad_request("this route takes one mapping"))?;
        Ok(only)
    }
}

#[derive(PartialEq)]
enum Proof {
    Password(Credentials),
    Token(Token),
}

/// Takes the credentials out of a mapping, so that they can never become a job's arguments.
fn take_proof(fields: &mut Map) -> Option<Proof> {
    let [token, eauth, username, password] = ["token", "eauth", "username", "password"]
        .map(|key| fields.remove(key).filter(|value| !value.is_null()).map(|value| value.to_string()));
    match (username, password) {
        (Some(username), Some(password)) => {
            Some(Proof::Password(Credentials { eauth: eauth.unwrap_or_default(), username, password }))
        }
        _ => token.map(|token| Proof::Token(Token(token))),
    }
}

pub fn drop_credentials(fields: &mut Map) {
    take_proof(fields);
}

async fn authenticate(api: &Arc<Api>, request: Request, takes_tokens: bool) -> Answer<Vec<(User, Map)>> {
    let (head, body) = request.into_parts();
    let source = source(&head)?;
    // Not the cookie, which a browser would add to a request that another site has made.
    let in_header = token_in_header(&head.headers);
    let body = Body::from_request(Request::from_parts(head, body), api).await?;
    let _turn = api.strangers.acquire().await;
    let mut proved = Vec::<(Proof, User)>::new();
    let mut signed = Vec::new();
    for mut fields in body.parse()? {
        let proof = take_proof(&mut fields).or_else(|| in_header.clone().map(Proof::Token));
        let proof = proof.ok_or_else(no_credentials)?;
        if let Some((_, user)) = proved.iter().find(|(known, _)| *known == proof) {
            signed.push((user.clone(), fields));
            continue;
        }
        if proved.len() >= MOST_DIFFERENT_PROOFS {
            return Err(Reply::bad_request(format!("a body can hold {MOST_DIFFERENT_PROOFS} different credentials")));
        }
        let user = match &proof {
            Proof::Password(credentials) => log_in(&api.master, source, credentials.clone()).await?,
            Proof::Token(token) if takes_tokens => token.user(&api.master).await?,
            Proof::Token(_) => return Err(Reply::denied("logging in takes `username`, `password` and `eauth`")),
        };
        signed.push((user.clone(), fields));
        proved.push((proof, user));
    }
    Ok(signed)
}
