//! Where Vault is, and making one request of it.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use natron_host::View;
use natron_host::http::{self, redact};
use natron_value::{Map, Value, json};
use tempfile::NamedTempFile;

use crate::error::{VaultError, VaultResult};
use crate::path::VaultPath;
use crate::settings::Section;

/// Vault takes no larger request, so no secret is larger.
const LARGEST_ANSWER_MIB: u64 = 32;
const LONGEST_REASON: usize = 400;
const TOO_MANY_REQUESTS: u16 = 429;

pub struct Server {
    pub url: String,
    pub namespace: Option<String>,
    verify: Verify,
    patience: Patience,
    /// For the proxy and the usual certificates.
    opts: Map,
}

enum Verify {
    Usual,
    Off,
    File(PathBuf),
    /// The config holds the certificates themselves.
    Given(NamedTempFile),
}

/// How long a request may take, and when it is repeated.
struct Patience {
    /// For all attempts together.
    timeout: Duration,
    retries: u32,
    first_pause: Duration,
    longest_pause: Duration,
    jitter: Duration,
    repeats_writes: bool,
    statuses: Vec<u16>,
    /// The longest `Retry-After` that is obeyed. `None` if that header is not.
    longest_asked_pause: Option<Duration>,
}

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub path: VaultPath,
    pub query: Option<String>,
    pub body: Option<Value>,
    /// Asks for the answer in a wrapping token that lasts so long.
    pub wrap: Option<Duration>,
}

impl Request {
    pub fn new(method: &str, path: VaultPath) -> Request {
        Request { method: method.to_uppercase(), path, query: None, body: None, wrap: None }
    }

    pub fn post(path: &str, body: Map) -> VaultResult<Request> {
        Ok(Request::new("POST", VaultPath::parse(path)?).with_body(body))
    }

    pub fn with_body(self, body: impl Into<Value>) -> Request {
        Request { body: Some(body.into()), ..self }
    }
}

struct Answer {
    status: u16,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

impl Server {
    pub fn read(mut server: Section, client: Section, opts: &Map) -> Result<Server, String> {
        let url = server.take::<String>("url")?.ok_or_else(|| server.problem("url", "is not set"))?;
        if !url.starts_with("https://") && !url.starts_with("http://") {
            return Err(server.problem("url", "must start with https:// or http://"));
        }
        let verify = match server.take::<Value>("verify")? {
            None | Some(Value::Bool(true)) => Verify::Usual,
            Some(Value::Bool(false)) => Verify::Off,
            Some(Value::Str(pem)) if pem.contains("-----BEGIN CERTIFICATE") => {
                let saved = NamedTempFile::new().and_then(|mut file| file.write_all(pem.as_bytes()).map(|()| file));
                Verify::Given(saved.map_err(|error| server.problem("verify", &format!("cannot be saved: {error}")))?)
            }
            Some(Value::Str(path)) if path.starts_with('/') => Verify::File(path.into()),
            Some(_) => return Err(server.problem("verify", "must be True, False, an absolute path or certificates")),
        };
        let namespace = server.take::<String>("namespace")?.filter(|name| !name.is_empty());
        server.take::<Vec<String>>("url_alts")?;
        server.finish(&[])?;
        let url = url.trim_end_matches('/').to_owned();
        Ok(Server { url, namespace, verify, patience: Patience::read(client)?, opts: opts.clone() })
    }

    pub fn timeout(&self) -> Duration {
        self.patience.timeout
    }

    /// Gives the answer's JSON, or null if it has none.
    pub fn send(&self, view: &View, request: &Request, token: Option<&str>) -> VaultResult<Value> {
        let started = Instant::now();
        let time_left = || self.patience.timeout.saturating_sub(started.elapsed());
        let mut retries = 0;
        loop {
            let answer = self.attempt(view, request, token, time_left());
            // Another attempt needs time of its own, or its timeout would hide what went wrong.
            match self.patience.pause(request, &answer, retries).filter(|pause| *pause * 2 < time_left()) {
                Some(pause) => std::thread::sleep(pause),
                None => return self.interpret(request, answer?),
            }
            retries += 1;
        }
    }

    fn attempt(&self, view: &View, request: &Request, token: Option<&str>, timeout: Duration) -> VaultResult<Answer> {
        let query = request.query.as_ref().map(|query| format!("?{query}")).unwrap_or_default();
        let url = format!("{}/v1/{}{query}", self.url, request.path.for_url());
        let mut outgoing = http::Request::new(&request.method, &url, &self.opts);
        let content_type = if request.method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let headers = [
            ("X-Vault-Request", Some("true".to_owned())),
            ("X-Vault-Token", token.map(str::to_owned)),
            ("X-Vault-Namespace", self.namespace.clone()),
            ("X-Vault-Wrap-TTL", request.wrap.map(|time| time.as_secs().to_string())),
            ("Content-Type", request.body.as_ref().map(|_| content_type.to_owned())),
        ];
        outgoing.headers = headers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        outgoing.body = request.body.as_ref().map(|body| json::dump(body, &json::Style::default()).into_bytes());
        outgoing.timeout = Some(timeout);
        match &self.verify {
            Verify::Usual => {}
            Verify::Off => outgoing.verify_tls = false,
            Verify::File(path) => outgoing.ca_bundle = Some(path.clone()),
            Verify::Given(file) => outgoing.ca_bundle = Some(file.path().to_owned()),
        }

        let unreachable = |reason: String| VaultError::Unreachable { url: redact(&self.url), reason };
        let response = view.http(&outgoing).map_err(|error| unreachable(error.to_string()))?;
        let retry_after = response.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("retry-after"));
        let retry_after = retry_after.and_then(|(_, seconds)| seconds.parse().ok()).map(Duration::from_secs);
        let limit = LARGEST_ANSWER_MIB << 20;
        let mut body = Vec::new();
        response.body.take(limit + 1).read_to_end(&mut body).map_err(|error| unreachable(error.to_string()))?;
        if body.len() as u64 > limit {
            return Err(format!("Vault's answer is larger than the limit of {LARGEST_ANSWER_MIB} MiB").into());
        }
        Ok(Answer { status: response.status, retry_after, body })
    }

    fn interpret(&self, request: &Request, Answer { status, body, .. }: Answer) -> VaultResult<Value> {
        let path = request.path.to_string();
        let failure = |reason| VaultError::Status { url: redact(&self.url), path: path.clone(), status, reason };
        if status == 204 {
            return Ok(Value::Null);
        }
        let data = std::str::from_utf8(&body).ok().and_then(|text| json::load(text).ok());
        let Some(data @ Value::Map(_)) = data else {
            // Vault says nothing when it is to patch a secret that it lacks.
            if status == 404 && body.is_empty() && request.method == "PATCH" {
                return Err(VaultError::Absent { path, deleted_version: None });
            }
            return Err(failure("the answer is not Vault's JSON".to_owned()));
        };
        let errors = data.get("errors").and_then(Value::as_list);
        let deleted_version = dig(&data, &["data", "metadata", "version"]).or(dig(&data, &["data", "version"]));
        let deleted_version = deleted_version.and_then(Value::as_int);
        match status {
            200..300 => Ok(data),
            // A wrong URL or mount gives 404 too, but with other words.
            404 if errors.is_some_and(<[Value]>::is_empty) || deleted_version.is_some() => {
                Err(VaultError::Absent { path, deleted_version })
            }
            403 => Err(VaultError::Denied { path, reason: reason_in(&data) }),
            _ => Err(failure(reason_in(&data))),
        }
    }
}

/// Follows keys through nested mappings. Null counts as missing.
pub fn dig<'a>(data: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().try_fold(data, |value, key| value.get(key)).filter(|value| !value.is_null())
}

/// Vault's complaints, on one line.
fn reason_in(answer: &Value) -> String {
    let complaints = ["errors", "warnings"].into_iter().filter_map(|key| answer.get(key)?.as_list()).flatten();
    let text = complaints.map(Value::to_string).collect::<Vec<_>>().join("; ");
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line: String = words.collect::<Vec<_>>().join(" ").chars().take(LONGEST_REASON).collect();
    if line.is_empty() { "it gives no reason".to_owned() } else { line }
}

impl Patience {
    fn read(mut client: Section) -> Result<Patience, String> {
        let mut time = |key, usual| Ok::<_, String>(client.time(key)?.unwrap_or(Duration::from_secs_f64(usual)));
        let timeout = time("connect_timeout", 9.2)? + time("read_timeout", 30.0)?;
        let first_pause = time("backoff_factor", 0.1)?;
        let longest_pause = time("backoff_max", 10.0)?;
        let jitter = time("backoff_jitter", 0.2)?;
        let longest_asked_pause = time("retry_after_max", 60.0)?;
        let patience = Patience {
            timeout,
            first_pause,
            longest_pause,
            jitter,
            retries: client.take("max_retries")?.unwrap_or(5),
            repeats_writes: client.switch("retry_post")?.unwrap_or(false),
            statuses: client.take("retry_status")?.unwrap_or(vec![412, 500, 502, 503, 504]),
            longest_asked_pause: client.switch("respect_retry_after")?.unwrap_or(true).then_some(longest_asked_pause),
        };
        client.finish(&[])?;
        Ok(patience)
    }

    /// How long to wait before the next attempt. `None` if there is to be none.
    fn pause(&self, request: &Request, answer: &VaultResult<Answer>, retries: u32) -> Option<Duration> {
        let may_repeat = self.repeats_writes || matches!(request.method.as_str(), "GET" | "LIST");
        let is_worth_it = match answer {
            // The server has done nothing with such a request.
            Ok(answer) if answer.status == TOO_MANY_REQUESTS => true,
            Ok(answer) => may_repeat && self.statuses.contains(&answer.status),
            Err(error) => may_repeat && matches!(error, VaultError::Unreachable { .. }),
        };
        if !is_worth_it || retries >= self.retries {
            return None;
        }
        let asked = answer.as_ref().ok().and_then(|answer| answer.retry_after).zip(self.longest_asked_pause);
        let growing = self.first_pause.saturating_mul(1 << retries.min(16)) + self.jitter.mul_f64(fastrand::f64());
        Some(asked.map_or(growing.min(self.longest_pause), |(asked, longest)| asked.min(longest)))
    }
}
