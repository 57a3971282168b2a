//! `/hook`: makes an event of a request from a service that knows nothing of Salt.

use axum::extract::{FromRequest, Path, Request, State};
use axum::http::HeaderMap;
use natron_value::{Map, Value, json, map};

use super::ApiState;
use super::body::{Body, FORM};
use super::identity::{Session, TOKEN_HEADER};
use super::reply::{Answer, Reply};

const TAG: &str = "salt/netapi/hook";
const LONGEST_TAG: usize = 1024;

pub async fn receive(
    State(api): ApiState,
    session: Answer<Session>,
    path: Option<Path<String>>,
    request: Request,
) -> Answer {
    if !api.config.webhook_disable_auth {
        session?.user.authorise_any("call a webhook")?;
    }
    let tag = path.map_or_else(|| TAG.to_owned(), |Path(path)| format!("{TAG}/{path}"));
    if tag.len() > LONGEST_TAG || tag.contains(char::is_control) {
        return Err(Reply::bad_request(format!("a tag has at most {LONGEST_TAG} bytes, and no control characters")));
    }
    let headers = headers(request.headers());
    let body = Body::from_request(request, &api).await?;
    let _turn = api.strangers.acquire().await;
    let post = tokio::task::block_in_place(|| posted(&body))?;
    let post = if post.is_truthy() { post } else { Map::new().into() };
    let data = map! { "body" => body.text()?, "post" => post, "headers" => headers };
    crate::reactor::take_webhook(&api.master, tag, data).await?;
    Ok(Reply::data(map! { "success" => true }))
}

/// Unlike a command's, a form's values are all text, and plain text need not be JSON.
fn posted(body: &Body) -> Answer<Value> {
    let text = body.text()?;
    match body.content_type.as_str() {
        "text/plain" => Ok(json::load(text).unwrap_or_else(|_| text.into())),
        FORM => {
            let mut fields = Map::new();
            for (name, value) in form_urlencoded::parse(text.as_bytes()) {
                let value = Value::from(&*value);
                let all = match fields.remove(&*name) {
                    Some(Value::List(mut values)) => {
                        values.push(value);
                        values.into()
                    }
                    Some(first) => vec![first, value].into(),
                    None => value,
                };
                fields.insert(&*name, all);
            }
            Ok(fields.into())
        }
        _ => body.data(),
    }
}

/// With their names as Salt spells them, such as `X-Github-Event`. A login to this master is no part of the event.
fn headers(headers: &HeaderMap) -> Map {
    let capitalised = |word: &str| {
        let (initial, rest) = word.split_at(word.len().min(1));
        initial.to_ascii_uppercase() + rest
    };
    let mut spelled = Map::new();
    for (name, value) in headers.iter().filter(|(name, _)| !matches!(name.as_str(), TOKEN_HEADER | "cookie")) {
        let words: Vec<_> = name.as_str().split('-').map(capitalised).collect();
        spelled.insert(words.join("-"), &*String::from_utf8_lossy(value.as_bytes()));
    }
    spelled
}
