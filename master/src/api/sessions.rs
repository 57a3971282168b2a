//! Logging in and out.

use axum::extract::State;
use natron_store::TokenRecord;
use natron_value::{Map, Value, map};

use super::identity::{COOKIE, Password, Session, TOKEN_HEADER};
use super::reply::{Answer, Reply};
use super::{Api, ApiState};
use crate::access::Token;

pub async fn ask_to_log_in() -> Reply {
    Reply::data(map! { "status" => (), "return" => "Please log in" }).header("www-authenticate", "Session")
}

pub async fn login(State(api): ApiState, Password(user): Password) -> Answer {
    let (token, record) = Token::issue(&api.master, &user).await?;
    let mut session = describe(&token, &record);
    let rules = user.written_rules();
    session.insert("user", user.login_name());
    session.insert("perms", if rules.is_empty() { Value::from(Map::new()) } else { rules.into() });
    let reply = Reply::data(map! { "return" => vec![session] }).header("set-cookie", cookie(&api, &token));
    Ok(reply.header(TOKEN_HEADER, token.0))
}

pub async fn token(State(api): ApiState, Password(user): Password) -> Answer {
    let (token, record) = Token::issue(&api.master, &user).await?;
    let mut described = describe(&token, &record);
    described.insert("name", user.login_name());
    Ok(Reply::data(vec![described]))
}

pub async fn logout(State(api): ApiState, session: Session) -> Answer {
    session.token.revoke(&api.master).await?;
    Ok(Reply::data(map! { "return" => "Your token has been cleared" }).header("set-cookie", ended_cookie(&api)))
}

fn describe(token: &Token, record: &TokenRecord) -> Map {
    let [start, expire] = [record.start, record.expires].map(|time| time.as_duration().as_secs_f64());
    map! { "token" => &token.0, "expire" => expire, "start" => start, "eauth" => &record.eauth }
}

pub fn cookie(api: &Api, token: &Token) -> String {
    cookie_for(api, &token.0, api.master.config.access.token_expire.as_secs())
}

/// Makes a browser forget its token.
pub fn ended_cookie(api: &Api) -> String {
    cookie_for(api, "", 0)
}

fn cookie_for(api: &Api, value: &str, seconds: u64) -> String {
    let secure = if api.config.tls.is_some() { "; Secure" } else { "" };
    format!("{COOKIE}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{secure}")
}
