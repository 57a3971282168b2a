//! `http.query`.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use natron_engine::Context;
use natron_host::http::{Request, Response};
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, Value, json, map, yaml};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::support::text::Encoding;

const LARGEST_BODY: u64 = 100 << 20;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub fn register(registry: &mut Registry<Context>) {
    registry.add(query);
}

arguments! {
    /// Sends an HTTP request, and gives the answer's `body`. A failure gives `error` instead of stopping the caller.
    #[unsupported(
        data_file, header_file, auth, cookies, cookie_jar, persist_session, data_render, header_render, template_dict,
        test, cert, text_out, headers_out, decode_out, stream, formdata, opts,
    )]
    #[nature(varies)]
    struct Query for "http.query" {
        /// The URL.
        url: String,
        /// The method.
        method: String = "GET",
        /// Values for the query string.
        params: Option<Map>,
        /// The body: text, or a mapping to send as a form.
        data: Option<Value>,
        /// Request headers.
        header_dict: Option<Map>,
        /// Request headers, each as `Name: value`.
        header_list: Option<Vec<String>>,
        /// The user for basic authentication.
        username: Option<String>,
        /// That user's password.
        password: Option<String>,
        /// Adds the parsed body, as `dict`.
        decode: bool = false,
        /// `json`, `yaml` or `plain`. `auto` goes by the content type.
        decode_type: String = "auto",
        /// Adds the `status` code.
        status: bool = false,
        /// Adds the answer's `headers`.
        headers: bool = false,
        /// Adds the body again, as `text`.
        text: bool = false,
        /// Whether the body is text and not bytes, if it is UTF-8 or in the `charset` that the server names.
        decode_body: bool = true,
        /// Whether a status of 400 or more is an `error`.
        raise_error: bool = true,
        /// Whether to check an HTTPS server's certificate.
        verify_ssl: bool = true,
        /// A file of the certificates to trust, in place of the setting `ca_bundle` or the system's.
        ca_bundle: Option<PathBuf>,
        /// How long the whole exchange may take.
        timeout: Duration = 3600,
        /// Has no effect.
        _backend: Option<String>,
        /// Has no effect: requests are never logged.
        _hide_fields: Option<Value>,
    }
}

/// Encodes fields for a query string or a form.
fn form(fields: &Map) -> String {
    let escaped = |value: &Value| utf8_percent_encode(&value.to_string(), RESERVED).to_string().replace("%20", "+");
    let pairs: Vec<_> = fields.iter().map(|(name, value)| format!("{}={}", escaped(name), escaped(value))).collect();
    pairs.join("&")
}

impl Query {
    fn request(&self, opts: &Map) -> Request {
        let mut request = Request::new(&self.method, &self.url, opts);
        request.ca_bundle = self.ca_bundle.clone().or(request.ca_bundle);
        request.verify_tls = self.verify_ssl;
        request.timeout = Some(self.timeout);
        if let Some(params) = self.params.as_ref().filter(|params| !params.is_empty()) {
            request.url.push(if self.url.contains('?') { '&' } else { '?' });
            request.url += &form(params);
        }
        for (name, value) in self.header_dict.iter().flatten() {
            request.headers.push((name.to_string(), value.to_string()));
        }
        for (name, value) in self.header_list.iter().flatten().filter_map(|line| line.split_once(':')) {
            request.headers.push((name.trim().into(), value.trim().into()));
        }
        if let (Some(user), Some(password)) = (&self.username, &self.password) {
            let credentials = base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"));
            request.headers.push(("Authorization".into(), format!("Basic {credentials}")));
        }
        request.body = self.data.as_ref().map(|data| match data {
            Value::Bytes(bytes) => bytes.clone(),
            Value::Map(fields) => form(fields).into_bytes(),
            other => other.to_string().into_bytes(),
        });
        let has_content_type = request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        if request.body.is_some() && !has_content_type {
            request.headers.push(("Content-Type".into(), "application/x-www-form-urlencoded".into()));
        }
        request
    }

    fn parse(&self, response: &Response, text: &str) -> CallResult<Option<Value>> {
        let is_yaml = |(name, value): &(String, String)| name == "content-type" && value.contains("yaml");
        match self.decode_type.as_str() {
            "plain" => Ok(None),
            "yaml" => Ok(Some(yaml::load(text)?)),
            "auto" if response.headers.iter().any(is_yaml) => Ok(Some(yaml::load(text)?)),
            "auto" => Ok(json::load(text).ok()),
            "json" => Ok(Some(json::load(text)?)),
            other => {
                Err(CallError::arguments(format!("http.query: Natron does not support the decode_type '{other}'")))
            }
        }
    }
}

fn query(context: &Context, args: Query) -> CallResult<Map> {
    let request = args.request(&context.minion.opts());
    let mut response = match context.host.http(&request) {
        Ok(response) => response,
        Err(error) if args.status => return Ok(map! { "status" => 0, "error" => error.to_string() }),
        Err(error) => return Ok(map! { "error" => error.to_string() }),
    };
    let mut bytes = Vec::new();
    response.body.by_ref().take(LARGEST_BODY + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_BODY {
        return Err(CallError::failed(format!("The answer is larger than the limit of {} MiB", LARGEST_BODY >> 20)));
    }
    let text = read_text(&response, &bytes);
    let body = match &text {
        Some(text) if args.decode_body => Value::from(text),
        _ => Value::Bytes(bytes),
    };
    if let Some(error) = response.failure().filter(|_| args.raise_error) {
        return Ok(map! { "status" => response.status, "error" => error, "body" => body });
    }
    let mut answer = map! { "body" => &body };
    if args.status {
        answer.insert("status", response.status);
    }
    if args.headers {
        let headers: Map = response.headers.iter().map(|(name, value)| (capitalised(name), value)).collect();
        answer.insert("headers", headers);
    }
    let parsed = match text.filter(|_| args.decode) {
        Some(text) => args.parse(&response, &text)?,
        None => None,
    };
    if args.text || args.decode && parsed.is_none() {
        answer.insert("text", body);
    }
    if let Some(parsed) = parsed {
        answer.insert("dict", parsed);
    }
    Ok(answer)
}

/// As in Salt, UTF-8 is taken as such whatever the server calls it. Anything else needs a `charset`.
fn read_text(response: &Response, body: &[u8]) -> Option<String> {
    if let Ok(text) = str::from_utf8(body) {
        return Some(text.to_owned());
    }
    let (_, content_type) = response.headers.iter().find(|(name, _)| name == "content-type")?;
    let mut parameters = content_type.split(';').filter_map(|parameter| parameter.trim().split_once('='));
    let (_, charset) = parameters.find(|(name, _)| name.eq_ignore_ascii_case("charset"))?;
    let (text, _) = Encoding::named(charset.trim_matches('"'))?.read(body).ok()?;
    Some(text)
}

/// `Content-Type`, from `content-type`.
fn capitalised(header: &str) -> String {
    let mut starts_word = true;
    let mut text = String::with_capacity(header.len());
    for letter in header.chars() {
        text.push(if starts_word { letter.to_ascii_uppercase() } else { letter });
        starts_word = letter == '-';
    }
    text
}
