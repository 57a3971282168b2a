//! Logging in and out, and credentials that come in a body.

use natron_bus::client::Credentials;
use natron_store::TokenRecord;
use natron_value::{Map, Value, map};

use super::Api;
use super::reply::{Answer, Reply};
use super::request::{ApiRequest, COOKIE};
use super::routes::no_credentials;
use crate::access::{Token, User, log_in};

/// Each can cost a password check.
const MOST_DIFFERENT_PROOFS: usize = 16;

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

/// The mappings of the body, each with its user.
pub async fn authenticate(request: &mut ApiRequest<'_>, takes_tokens: bool) -> Answer<Vec<(User, Map)>> {
    let body = request.read_body().await?;
    let master = &request.api.master;
    let _turn = request.api.strangers.acquire().await;
    let mut proved = Vec::<(Proof, User)>::new();
    let mut signed = Vec::new();
    for mut fields in body.parse()? {
        // Not the cookie, which a browser would add to a request that another site has made.
        let in_header = || request.token_in_header().map(Proof::Token);
        let proof = take_proof(&mut fields).or_else(in_header).ok_or_else(no_credentials)?;
        if let Some((_, user)) = proved.iter().find(|(known, _)| *known == proof) {
            signed.push((user.clone(), fields));
            continue;
        }
        let user = match &proof {
            _ if proved.len() >= MOST_DIFFERENT_PROOFS => {
                return Err(Reply::bad_request(format!(
                    "a body can hold {MOST_DIFFERENT_PROOFS} different credentials"
                )));
            }
            Proof::Password(credentials) => log_in(master, request.source, credentials.clone()).await?,
            Proof::Token(token) if takes_tokens => token.user(master).await?,
            Proof::Token(_) => return Err(Reply::denied("logging in takes `username`, `password` and `eauth`")),
        };
        signed.push((user.clone(), fields));
        proved.push((proof, user));
    }
    Ok(signed)
}

pub async fn login(api: &Api, user: &User) -> Answer {
    let (token, record) = Token::issue(&api.master, user).await?;
    let mut session = describe(&token, &record);
    let rules = user.written_rules();
    session.insert("user", user.name());
    session.insert("perms", if rules.is_empty() { Value::from(Map::new()) } else { rules.into() });
    let cookie = cookie(api, &token.0, api.master.config.access.token_expire.as_secs());
    Ok(Reply::data(map! { "return" => vec![session] }).header("x-auth-token", token.0).header("set-cookie", cookie))
}

pub async fn token(api: &Api, user: &User) -> Answer {
    let (token, record) = Token::issue(&api.master, user).await?;
    let mut described = describe(&token, &record);
    described.insert("name", user.name());
    Ok(Reply::data(vec![described]))
}

pub async fn logout(api: &Api, token: &Token) -> Answer {
    token.revoke(&api.master).await?;
    Ok(Reply::data(map! { "return" => "Your token has been cleared" }).header("set-cookie", cookie(api, "", 0)))
}

fn describe(token: &Token, record: &TokenRecord) -> Map {
    let [start, expire] = [record.start, record.expires].map(|time| time.as_duration().as_secs_f64());
    map! { "token" => &token.0, "expire" => expire, "start" => start, "eauth" => &record.eauth }
}

fn cookie(api: &Api, value: &str, seconds: u64) -> String {
    let secure = if api.config.tls.is_some() { "; Secure" } else { "" };
    format!("{COOKIE}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{secure}")
}
