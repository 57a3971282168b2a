//! Answers and refusals, in the format that the client accepts.

use http_body_util::channel::Channel;
use http_body_util::{Either, Full};
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use natron_model::CallError;
use natron_model::target::TargetError;
use natron_store::StoreError;
use natron_value::{Map, Value, json, map, yaml};

use crate::access::Refusal;

pub type Response = hyper::Response<Either<Full<Bytes>, Channel<Bytes>>>;

/// An error is a reply too.
pub type Answer<T = Reply> = Result<T, Reply>;

pub struct Reply {
    pub status: StatusCode,
    headers: Vec<(HeaderName, String)>,
    content: Content,
}

enum Content {
    Data(Value),
    Bytes(&'static str, Vec<u8>),
    Events(Channel<Bytes>),
}

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    /// The first that `Accept` names, or else JSON.
    pub fn accepted(headers: &HeaderMap) -> Format {
        let types = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is_yaml_first = types.find("yaml").is_some_and(|yaml| types.find("json").is_none_or(|json| yaml < json));
        if is_yaml_first { Format::Yaml } else { Format::Json }
    }
}

impl Reply {
    fn new(content: Content) -> Reply {
        Reply { status: StatusCode::OK, headers: Vec::new(), content }
    }

    pub fn data(data: impl Into<Value>) -> Reply {
        Reply::new(Content::Data(data.into()))
    }

    pub fn bytes(content_type: &'static str, bytes: impl Into<Vec<u8>>) -> Reply {
        Reply::new(Content::Bytes(content_type, bytes.into()))
    }

    pub fn events(stream: Channel<Bytes>) -> Reply {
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

    pub fn into_response(self, format: Format) -> Response {
        let whole = |bytes: Vec<u8>| Either::Left(Full::from(bytes));
        let (content_type, body) = match (self.content, format) {
            (Content::Data(data), Format::Json) => {
                ("application/json", whole(json::dump(&data, &json::Style::default()).into()))
            }
            (Content::Data(data), Format::Yaml) => {
                ("application/x-yaml", whole(yaml::dump(&data, &yaml::Style::default()).into()))
            }
            (Content::Bytes(content_type, bytes), _) => (content_type, whole(bytes)),
            (Content::Events(stream), _) => ("text/event-stream", Either::Right(stream)),
        };
        let mut response = Response::new(body);
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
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
