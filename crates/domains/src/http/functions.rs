//! `http.query` and `http.wait_for_successful_query`.

use std::io::Read;
use std::time::{Duration, Instant};

use natron_engine::Context;
use natron_host::fs::Attributes;
use natron_host::http::Response;
use natron_model::{Arguments, CallError, CallResult, Keywords, Registry, arguments};
use natron_value::{Map, Value, json, map, yaml};

use super::request::Query;
use super::xml;
use crate::support::text::Encoding;

const LARGEST_BODY: u64 = 100 << 20;
/// The pause between tries, unless `request_interval` is given.
pub const DEFAULT_INTERVAL: f64 = 0.1;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(|context, args: Query| query(context, &args)).add(wait_for_successful_query);
}

arguments! {
    /// Repeats `http.query` until it gives no `error`, or the time is up. Returns the last answer.
    #[nature(varies)]
    struct WaitForSuccess for "http.wait_for_successful_query" {
        /// The URL.
        url: String,
        /// For how many seconds to try.
        wait_for: Duration = 300,
        /// The seconds between two tries.
        request_interval: Duration = DEFAULT_INTERVAL,
        /// The arguments of `http.query`.
        options: Keywords,
    }
}

/// How long and how often a request is repeated.
#[derive(Clone, Copy)]
pub struct Patience {
    pub limit: Duration,
    pub interval: Duration,
}

impl Patience {
    /// Gives the first answer that is good, or else the last. Wrong arguments get no second try.
    pub fn repeat(self, ask: impl Fn() -> CallResult<Map>, is_good: impl Fn(&Map) -> bool) -> CallResult<Map> {
        let began = Instant::now();
        loop {
            let answer = ask();
            let is_final = match &answer {
                Ok(answer) => is_good(answer),
                Err(error) => !matches!(error, CallError::Failed(_)),
            };
            if is_final || began.elapsed() >= self.limit {
                return answer;
            }
            std::thread::sleep(self.interval);
        }
    }
}

pub fn has_no_error(answer: &Map) -> bool {
    !answer.contains_key("error")
}

fn wait_for_successful_query(context: &Context, args: WaitForSuccess) -> CallResult<Map> {
    let request = Query::from_bound(Query::SIGNATURE.bind(&[args.url.into()], &args.options.0)?)?;
    let patience = Patience { limit: args.wait_for, interval: args.request_interval };
    patience.repeat(|| query(context, &request), has_no_error)
}

fn query(context: &Context, args: &Query) -> CallResult<Map> {
    let url = match &args.test_url {
        _ if !args.test => &args.url,
        Some(url) => url,
        None => return Ok(Map::new()),
    };
    let mut answer = match context.host.http(&args.request(context, url)?) {
        Ok(response) => describe(context, args, response)?,
        Err(error) if args.status => map! { "status" => 0, "error" => error.to_string() },
        Err(error) => map! { "error" => error.to_string() },
    };
    if args.test {
        answer.insert("test", true);
    }
    Ok(answer)
}

fn describe(context: &Context, args: &Query, mut response: Response) -> CallResult<Map> {
    let mut bytes = Vec::new();
    response.body.by_ref().take(LARGEST_BODY + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_BODY {
        return Err(CallError::failed(format!("The answer is larger than the limit of {} MiB", LARGEST_BODY >> 20)));
    }
    let failure = response.failure().filter(|_| args.raise_error);
    let copies = args.text_out.iter().chain(args.decode_out.iter().filter(|_| args.decode));
    for path in copies.filter(|_| failure.is_none()) {
        context.host.write_file(path, &bytes, Attributes::KEEP)?;
    }
    let text = read_text(&response, &bytes);
    let body = match &text {
        Some(text) if args.decode_body => Value::from(text),
        _ => Value::Bytes(bytes),
    };
    if let Some(error) = failure {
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
        Some(text) => parse(&args.decode_type, &response, &text)?,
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

fn parse(decode_type: &str, response: &Response, text: &str) -> CallResult<Option<Value>> {
    let has_type = |word| response.headers.iter().any(|(name, value)| name == "content-type" && value.contains(word));
    match decode_type {
        "plain" => Ok(None),
        "yaml" => Ok(Some(yaml::load(text)?)),
        "xml" => Ok(Some(xml::load(text)?)),
        "json" => Ok(Some(json::load(text)?)),
        "auto" if has_type("xml") => Ok(Some(xml::load(text)?)),
        "auto" if has_type("yaml") => Ok(Some(yaml::load(text)?)),
        "auto" => Ok(json::load(text).ok()),
        other => Err(CallError::arguments(format!("http.query: Natron does not support the decode_type '{other}'"))),
    }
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
