//! Answers and refusals, in the format that the client accepts.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http_body_util::channel::{Channel, Sender};
use natron_model::CallError;
use natron_model::target::TargetError;
use natron_store::StoreError;
use natron_value::{Map, Value, json, map, yaml};

use crate::access::Refusal;
use crate::large_results::Parts;

/// A body that is sent piece by piece. An error cuts the connection, so that no client takes it for whole.
pub type Stream = Channel<Bytes, anyhow::Error>;

/// An error is a reply too.
pub type Answer<T = Reply> = Result<T, Reply>;

pub struct Reply {
    pub status: StatusCode,
    headers: Vec<(HeaderName, String)>,
    content: Content,
    /// What the markers in its data stand for.
    parts: Option<Arc<Parts>>,
}

enum Content {
    Data(Value),
    Bytes(&'static str, Vec<u8>),
    Events(Stream),
}

/// A reply's data, on its way to [`in_accepted_format`].
#[derive(Clone)]
struct Document {
    data: Value,
    parts: Option<Arc<Parts>>,
}

/// Writes the data of each reply as the request's `Accept` asks.
pub async fn in_accepted_format(request: Request, next: Next) -> Response {
    let format = Format::accepted(request.headers());
    let mut response = next.run(request).await;
    if let Some(Document { data, parts }) = response.extensions_mut().remove() {
        *response.body_mut() = match parts {
            Some(parts) => Body::new(in_parts(format, &data, parts)),
            None => format.dump(&data).into(),
        };
        response.headers_mut().remove(header::CONTENT_LENGTH);
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(format.content_type()));
    }
    response
}

#[derive(Clone, Copy)]
enum Format {
    Json,
    Yaml,
}

impl Format {
    /// The first that `Accept` names, or else JSON.
    fn accepted(headers: &HeaderMap) -> Format {
        let types = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is_yaml_first = types.find("yaml").is_some_and(|yaml| types.find("json").is_none_or(|json| yaml < json));
        if is_yaml_first { Format::Yaml } else { Format::Json }
    }

    fn content_type(self) -> &'static str {
        match self {
            Format::Json => "application/json",
            Format::Yaml => "application/x-yaml",
        }
    }

    fn dump(self, data: &Value) -> String {
        match self {
            Format::Json => json::dump(data, &json::Style::default()),
            Format::Yaml => yaml::dump(data, &yaml::Style::default()),
        }
    }

    /// A value as it can stand in a document, in the place of a text that begins in `column`.
    fn dump_within(self, value: Value, column: usize) -> String {
        let Format::Yaml = self else { return self.dump(&value) };
        // What is written for the inside of a list in flow style can stand anywhere, if it is indented far enough.
        let style = yaml::Style { flow: yaml::Flow::Always, ..yaml::Style::default() };
        let list = yaml::dump(&vec![value].into(), &style);
        let list = list.trim_end();
        list[1..list.len() - 1].replace('\n', &format!("\n{}", " ".repeat(column)))
    }
}

/// Sends data with markers, and reads each part only when the client is ready for it.
fn in_parts(format: Format, data: &Value, parts: Arc<Parts>) -> Stream {
    let (mut client, body) = Channel::new(1);
    let document = format.dump(data);
    tokio::spawn(async move {
        if let Err(error) = send_parts(&mut client, format, &document, &parts).await {
            tracing::warn!("the HTTP API could not finish an answer: {error:#}");
            client.abort(error);
        }
    });
    body
}

async fn send_parts(
    client: &mut Sender<Bytes, anyhow::Error>,
    format: Format,
    document: &str,
    parts: &Parts,
) -> anyhow::Result<()> {
    let mut rest = document;
    while let Some((before, after)) = rest.split_once(parts.prefix()) {
        let (number, after) = after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len()));
        let column = before.rsplit('\n').next().map_or(0, str::len);
        let part = tokio::task::block_in_place(|| {
            anyhow::Ok(format.dump_within(parts.load(number.parse()?)?.into_value(), column))
        })?;
        // JSON has put the marker in quotes.
        client.send_data(format!("{}{part}", before.strip_suffix('"').unwrap_or(before)).into()).await?;
        rest = after.strip_prefix('"').unwrap_or(after);
    }
    Ok(client.send_data(rest.to_owned().into()).await?)
}

impl Reply {
    fn new(content: Content) -> Reply {
        Reply { status: StatusCode::OK, headers: Vec::new(), content, parts: None }
    }

    pub fn data(data: impl Into<Value>) -> Reply {
        Reply::new(Content::Data(data.into()))
    }

    pub fn bytes(content_type: &'static str, bytes: impl Into<Vec<u8>>) -> Reply {
        Reply::new(Content::Bytes(content_type, bytes.into()))
    }

    pub fn events(stream: Stream) -> Reply {
        // Or nginx would hold the events back.
        Reply::new(Content::Events(stream)).header("x-accel-buffering", "no")
    }

    pub fn error(status: StatusCode, reason: impl Into<String>) -> Reply {
        Reply::data(map! { "status" => i64::from(status.as_u16()), "return" => reason.into() }).status(status)
    }

    pub fn bad_request(reason: impl Into<String>) -> Reply {
        Reply::error(StatusCode::BAD_REQUEST, reason)
    }

    /// As in Salt, a lack of rights has the same status as a lack of credentials.
    pub fn denied(reason: impl Into<String>) -> Reply {
        Reply::error(StatusCode::UNAUTHORIZED, reason)
    }

    pub fn status(self, status: StatusCode) -> Reply {
        Reply { status, ..self }
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Reply {
        self.headers.push((HeaderName::from_static(name), value.into()));
        self
    }

    /// Adds keys to its data.
    pub fn with(mut self, more: &Map) -> Reply {
        if let Content::Data(Value::Map(data)) = &mut self.content {
            data.update(more);
        }
        self
    }

    pub fn with_parts(self, parts: Arc<Parts>) -> Reply {
        Reply { parts: Some(parts).filter(|parts| parts.count() > 0), ..self }
    }

    /// What an error says.
    pub fn reason(&self) -> Option<&str> {
        if let Content::Data(data) = &self.content { data.get("return")?.as_str() } else { None }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let of_type = |content_type, body: Body| ([(header::CONTENT_TYPE, content_type)], body).into_response();
        let mut response = match self.content {
            Content::Data(data) => axum::Extension(Document { data, parts: self.parts }).into_response(),
            Content::Bytes(content_type, bytes) => of_type(content_type, bytes.into()),
            Content::Events(stream) => of_type("text/event-stream", Body::new(stream)),
        };
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.extend(self.headers.into_iter().filter_map(|(name, value)| Some((name, value.try_into().ok()?))));
        response
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Reply {
        let reason = refusal.to_string();
        match refusal {
            Refusal::Denied(_) => Reply::denied(reason),
            Refusal::TooManyFailures(wait) => Reply::error(StatusCode::TOO_MANY_REQUESTS, reason)
                .header("retry-after", (wait.as_secs() + 1).to_string()),
            Refusal::Busy(_) => Reply::error(StatusCode::SERVICE_UNAVAILABLE, reason),
        }
    }
}

impl From<anyhow::Error> for Reply {
    fn from(error: anyhow::Error) -> Reply {
        match error.downcast::<Refusal>() {
            Ok(refusal) => refusal.into(),
            Err(error) if error.is::<TargetError>() => Reply::bad_request(error.to_string()),
            // The cause can name the database, and a stranger can get this answer.
            Err(error) => {
                tracing::error!("the HTTP API: {error:#}");
                let mut reason = "the master cannot use its records now; its log says why".to_owned();
                if matches!(error.downcast_ref(), Some(StoreError { is_uncertain: true, .. })) {
                    reason += ". The request may have taken effect, so look at /jobs before you repeat it";
                }
                Reply::error(StatusCode::SERVICE_UNAVAILABLE, reason)
            }
        }
    }
}

impl From<CallError> for Reply {
    fn from(error: CallError) -> Reply {
        Reply::bad_request(error.to_string())
    }
}
