//! Reading a request's body.

use std::borrow::Cow;
use std::sync::Arc;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use natron_model::Call;
use natron_model::spelling::Typed;
use natron_value::{Map, Value, json, yaml};

use super::Api;
use super::reply::{Answer, Reply};
use super::server::PATIENCE;
use crate::spelling;

pub const FORM: &str = "application/x-www-form-urlencoded";

/// A whole body, within the limits of size and time.
pub struct Body {
    pub(super) content_type: String,
    pub bytes: Bytes,
}

impl FromRequest<Arc<Api>> for Body {
    type Rejection = Reply;

    async fn from_request(request: Request, api: &Arc<Api>) -> Answer<Body> {
        let limit = api.config.max_request_body_size;
        let too_large = || {
            let reason = format!("the body is larger than the limit of {limit} bytes (`max_request_body_size`)");
            Reply::error(StatusCode::PAYLOAD_TOO_LARGE, reason)
        };
        let (head, body) = request.into_parts();
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let bytes = match tokio::time::timeout(PATIENCE, Limited::new(body, limit).collect()).await {
            Ok(Ok(collected)) => collected.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
            Ok(Err(error)) => return Err(Reply::bad_request(format!("cannot read the body: {error}"))),
            Err(_) => {
                return Err(Reply::error(StatusCode::REQUEST_TIMEOUT, format!("the body took over {PATIENCE:?}")));
            }
        };
        let declared = head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let content_type = declared.and_then(|text| text.split(';').next()).unwrap_or_default();
        Ok(Body { content_type: content_type.trim().to_ascii_lowercase(), bytes })
    }
}

impl Body {
    /// A body holds one mapping, or a list of them.
    pub fn parse(&self) -> Answer<Vec<Map>> {
        let items = match tokio::task::block_in_place(|| self.data())? {
            Value::List(items) => items,
            one => vec![one],
        };
        let maps = items.into_iter().map(|item| if let Value::Map(map) = item { Some(map) } else { None });
        let maps = maps.collect::<Option<Vec<_>>>().filter(|maps| !maps.is_empty());
        maps.ok_or_else(|| Reply::bad_request("the body must be a mapping, or a list of mappings"))
    }

    pub(super) fn text(&self) -> Answer<&str> {
        str::from_utf8(&self.bytes).map_err(|_| Reply::bad_request("the body is not UTF-8"))
    }

    pub(super) fn data(&self) -> Answer<Value> {
        let text = self.text()?;
        match self.content_type.as_str() {
            _ if text.is_empty() => Ok(Map::new().into()),
            "application/json" | "text/plain" => {
                json::load(text).map_err(|error| Reply::bad_request(format!("Invalid JSON document: {error}")))
            }
            "application/x-yaml" | "application/yaml" | "text/yaml" => yaml::load(text)
                .map_err(|it| Reply::bad_request(format!("Invalid YAML document: {} at line {}", it.message, it.line))),
            FORM => form(text).map(Value::from),
            other => Err(Reply::error(StatusCode::NOT_ACCEPTABLE, format!("Content type not supported: '{other}'"))),
        }
    }
}

/// A name that is repeated gives a list. As in Salt, `arg` and `kwarg` are YAML, and all else is text.
fn form(text: &str) -> Answer<Map> {
    let mut fields = Map::new();
    let mut arguments = Vec::new();
    for (name, text) in form_urlencoded::parse(text.as_bytes()).filter(|(_, text)| !text.is_empty()) {
        let value = if name == "arg" || name == "kwarg" { argument(&text)? } else { Value::from(&*text) };
        arguments.extend((name == "arg").then_some(text));
        if let Value::List(values) = fields.get_or_insert_with(&*name, || Value::List(Vec::new())) {
            values.push(value);
        }
    }
    for (name, values) in fields.iter_mut() {
        if let (Some([one]), false) = (values.as_list(), name.as_str() == Some("arg")) {
            *values = one.clone();
        }
    }
    restore_spelling(&mut fields, &arguments);
    Ok(fields)
}

/// Gives the positional ones among a form's arguments their spelling back, where the function takes text.
fn restore_spelling(fields: &mut Map, texts: &[Cow<str>]) {
    let mut call = Call::new(fields.get_str("fun").unwrap_or_default());
    let is_for_minions = fields.get_str("client").is_some_and(|client| client.starts_with("local"));
    let Some(Value::List(values)) = fields.get_mut("arg") else { return };
    let is_keyword =
        |value: &Value| value.as_str().and_then(yaml::split_keyword).is_some() || value.get("__kwarg__").is_some();
    let positional: Vec<_> = values.iter_mut().zip(texts).filter(|(value, _)| !is_keyword(value)).collect();
    let mut typed = Typed::default();
    for (position, (value, text)) in positional.iter().enumerate() {
        call.args.push(Value::clone(value));
        typed.positional(position, text);
    }
    typed.restore(&mut call, if is_for_minions { natron_catalogue::signatures_for } else { spelling::signatures_for });
    for ((value, _), restored) in positional.into_iter().zip(call.args) {
        *value = restored;
    }
}

/// The YAML of one argument. Aliases are bounded for each document, and a body can hold thousands of documents.
pub fn argument(text: &str) -> Answer<Value> {
    let value = yaml::load_argument(text);
    if weight(&value) > 16 * (text.len() + 1) {
        return Err(Reply::bad_request("the YAML aliases of an argument make it over 16 times as large"));
    }
    Ok(value)
}

fn weight(value: &Value) -> usize {
    match value {
        Value::Str(text) => 1 + text.len(),
        Value::Bytes(bytes) => 1 + bytes.len(),
        Value::List(items) => 1 + items.iter().map(weight).sum::<usize>(),
        Value::Map(map) => 1 + map.keys().chain(map.values()).map(weight).sum::<usize>(),
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;

    #[test]
    fn a_form_types_only_its_arguments() {
        let fields = form("password=0123&tgt=a&tgt=b&arg=[1]&kwarg={test:+true}&ret=").ok().unwrap();
        let arg = vec![Value::from(vec![1])];
        let kwarg = map! { "test" => true };
        assert_eq!(fields, map! { "password" => "0123", "tgt" => vec!["a", "b"], "arg" => arg, "kwarg" => kwarg });
    }

    #[test]
    fn aliases_cannot_blow_an_argument_up() {
        assert!(argument("[&a [x, y], *a]").is_ok());
        let levels: String = (1..5).map(|n| format!(", &a{n} [{}]", format!("*a{},", n - 1).repeat(9))).collect();
        assert!(argument(&format!("[&a0 [x]{levels}]")).is_err());
    }
}
