//! The Engine API. An [`Engine`] only reads; a [`Control`] needs a `Host`, and can change things too.

use std::io::Read;
use std::ops::Deref;
use std::time::Duration;

use natron_engine::{Actor, Context, fail};
use natron_host::http::{DirectRequest, Listener, Response};
use natron_host::{Host, View};
use natron_model::{Call, CallError, CallResult, MinionView};
use natron_value::{Map, Value, json};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

const DEFAULT_URL: &str = "unix:///var/run/docker.sock";
/// The newest version of the API that this code is written for.
const NEWEST_VERSION: (u32, u32) = (1, 47);
/// How long the engine may stay silent, unless a request says otherwise.
pub const PATIENCE: Duration = Duration::from_secs(60);
const LARGEST_ANSWER: u64 = 256 << 20;

/// Where the engine is expected.
pub struct Address {
    url: String,
    listener: Listener,
    /// The version of the API, if the user has chosen one.
    version: Option<(u32, u32)>,
}

impl Address {
    pub fn configured(view: &View, minion: MinionView<'_>) -> CallResult<Address> {
        let setting = |name: &str| -> CallResult<Option<String>> {
            let value = minion.query(&Call::new("config.option").arg(name))?;
            Ok(value.is_truthy().then(|| value.to_string()))
        };
        let variable = |name| view.env(name).filter(|value| !value.is_empty());
        if setting("docker.machine")?.is_some() {
            return fail("Natron does not support the setting 'docker.machine'");
        }
        let url = setting("docker.url")?.or_else(|| variable("DOCKER_HOST")).unwrap_or_else(|| DEFAULT_URL.to_owned());
        let listener = parse_url(&url)?;
        if matches!(listener, Listener::Tcp(_)) && variable("DOCKER_TLS_VERIFY").is_some() {
            return fail("Natron does not support DOCKER_TLS_VERIFY: it cannot reach a container engine over TLS");
        }
        let not_a_version =
            || CallError::failed("The setting 'docker.version' must be 'auto' or a version such as 1.44");
        let version = setting("docker.version")?.filter(|version| version != "auto");
        let version = version.map(|version| parse_version(&version).ok_or_else(not_a_version)).transpose()?;
        Ok(Address { url, listener, version })
    }

    /// An error means that no engine answers there.
    pub fn connect(self, view: &View) -> CallResult<Engine<'_>> {
        let down =
            |reason: &str| CallError::failed(format!("Cannot reach the container engine at {}: {reason}", self.url));
        let ping =
            DirectRequest { method: "GET", target: "/_ping", headers: &[], body: None, patience: Some(PATIENCE) };
        let response = view.http_direct(&self.listener, ping).map_err(|error| down(&error.to_string()))?;
        if let Some(failure) = response.failure() {
            return Err(down(&failure));
        }
        let header = |wanted: &str| response.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value);
        let offered = header("api-version").and_then(|version| parse_version(version));
        let offered = offered.ok_or_else(|| down("what answers there does not speak the Engine API"))?;
        Ok(Engine {
            view,
            version: self.version.unwrap_or(offered.min(NEWEST_VERSION)),
            is_podman: header("libpod-api-version").is_some(),
            listener: self.listener,
        })
    }
}

pub fn parse_url(url: &str) -> CallResult<Listener> {
    match url.split_once("://") {
        Some(("unix" | "http+unix", path)) => Ok(Listener::Unix(format!("/{}", path.trim_start_matches('/')).into())),
        Some(("tcp" | "http", authority)) => {
            let authority = authority.trim_end_matches('/');
            let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            if !has_port || authority.contains(['@', '/', '?', '#']) {
                return fail("The container engine's address must have a host and a port, and nothing else");
            }
            Ok(Listener::Tcp(authority.to_owned()))
        }
        Some((scheme, _)) => fail(format!("Natron does not support {scheme}:// as a container engine's address")),
        None => fail("The container engine's address must start with unix:// or tcp://"),
    }
}

fn parse_version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// A path of the API with its query.
#[must_use]
#[derive(Debug, PartialEq)]
pub struct Route(String);

impl Route {
    /// For a path that holds nothing of a user's but a checked name or reference.
    pub fn new(path: impl Into<String>) -> Route {
        Route(path.into())
    }

    pub fn with(self, name: &str, value: impl ToString) -> Route {
        let separator = if self.0.contains('?') { '&' } else { '?' };
        let value = value.to_string();
        Route(format!("{}{separator}{name}={}", self.0, utf8_percent_encode(&value, NON_ALPHANUMERIC)))
    }

    pub fn with_optional(self, name: &str, value: Option<impl ToString>) -> Route {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    /// The API wants a list of texts for each filter.
    pub fn with_filters(self, filters: &Map) -> Route {
        let text = |value: &Value| value.as_bool().map_or_else(|| value.to_string(), |flag| flag.to_string());
        let texts = |values: &Value| values.one_or_many().iter().map(text).collect::<Value>();
        let filters: Map = filters.iter().map(|(name, values)| (name, texts(values))).collect();
        self.with_optional("filters", (!filters.is_empty()).then(|| to_json(&filters.into())))
    }
}

/// With sorted keys, so that equal values give equal text.
pub fn to_json(value: &Value) -> String {
    json::dump(value, &json::Style { sort_keys: true, ..json::Style::default() })
}

/// The engine's status and content.
pub struct Answer {
    status: u16,
    content: Vec<u8>,
}

impl Answer {
    fn read(response: Response) -> CallResult<Answer> {
        let mut content = Vec::new();
        let outcome = response.body.take(LARGEST_ANSWER + 1).read_to_end(&mut content);
        match outcome {
            Ok(size) if size as u64 > LARGEST_ANSWER => fail("The container engine's answer is larger than 256 MiB"),
            Ok(_) => Ok(Answer { status: response.status, content }),
            Err(error) => fail(format!("The container engine's answer broke off: {error}")),
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.status == 404
    }

    /// The content, or the engine's complaint as an error. 304 means that a container was already as asked.
    pub fn bytes(self) -> CallResult<Vec<u8>> {
        if self.status < 300 || self.status == 304 {
            return Ok(self.content);
        }
        let text = String::from_utf8_lossy(&self.content);
        let message = json::load(&text).ok().and_then(|error| error.get("message").map(Value::to_string));
        fail(format!("Error {}: {}", self.status, message.as_deref().unwrap_or(&text).trim()))
    }

    pub fn check(self) -> CallResult<()> {
        self.bytes().map(drop)
    }

    pub fn value(self) -> CallResult<Value> {
        parse(&String::from_utf8_lossy(&self.bytes()?))
    }

    pub fn map(self) -> CallResult<Map> {
        match self.value()? {
            Value::Map(map) => Ok(map),
            other => fail(format!("The container engine answered with {}, not a mapping", other.kind())),
        }
    }

    /// A list of mappings.
    pub fn maps(self) -> CallResult<Vec<Map>> {
        Ok(self.value()?.one_or_many().iter().filter_map(Value::as_map).cloned().collect())
    }

    /// The lines of a progress report. Its status is sent first, so a later failure is one of these.
    pub fn events(self) -> CallResult<Vec<Value>> {
        let events = self.unchecked_events()?;
        failure_among(&events).map_or(Ok(events), fail)
    }

    pub fn unchecked_events(self) -> CallResult<Vec<Value>> {
        let content = self.bytes()?;
        String::from_utf8_lossy(&content).lines().filter(|line| !line.trim().is_empty()).map(parse).collect()
    }
}

/// An engine may send either of the two fields alone.
pub fn failure_among(events: &[Value]) -> Option<String> {
    let mut messages =
        events.iter().flat_map(|event| [event.section("errorDetail").text("message"), event.text("error")]);
    messages.find(|message| !message.is_empty())
}

fn parse(text: &str) -> CallResult<Value> {
    json::load(text).map_err(|error| CallError::failed(format!("The container engine's answer is not JSON: {error}")))
}

/// An engine that has just answered.
pub struct Engine<'a> {
    pub view: &'a View,
    listener: Listener,
    version: (u32, u32),
    pub is_podman: bool,
}

impl<'a> Engine<'a> {
    pub fn connect(view: &'a View, minion: MinionView<'_>) -> CallResult<Engine<'a>> {
        Address::configured(view, minion)?.connect(view)
    }

    pub fn for_function(context: &'a Context) -> CallResult<Engine<'a>> {
        Engine::connect(&context.host, context.minion_view())
    }

    pub fn get(&self, route: Route) -> CallResult<Answer> {
        self.send("GET", &route, &[], None, Some(PATIENCE))
    }

    /// `None` if the engine says that there is no such thing.
    pub fn find(&self, route: Route) -> CallResult<Option<Map>> {
        let answer = self.get(route)?;
        if answer.is_not_found() { Ok(None) } else { answer.map().map(Some) }
    }

    fn send(
        &self,
        method: &str,
        route: &Route,
        headers: &[(&str, &str)],
        body: Option<(&mut dyn Read, u64)>,
        patience: Option<Duration>,
    ) -> CallResult<Answer> {
        let (major, minor) = self.version;
        let target = &format!("/v{major}.{minor}{}", route.0);
        let body = body.map(|(content, size)| (content as &mut dyn Read, size));
        match self.view.http_direct(&self.listener, DirectRequest { method, target, headers, body, patience }) {
            Ok(response) => Answer::read(response),
            Err(error) => fail(format!("The container engine did not answer: {error}")),
        }
    }
}

pub struct Control<'a> {
    engine: Engine<'a>,
    pub minion: MinionView<'a>,
}

impl<'a> Deref for Control<'a> {
    type Target = Engine<'a>;

    fn deref(&self) -> &Engine<'a> {
        &self.engine
    }
}

impl<'a> Control<'a> {
    fn open(host: &'a Host, minion: MinionView<'a>) -> CallResult<Control<'a>> {
        Ok(Control { engine: Engine::connect(host, minion)?, minion })
    }

    pub fn for_function(context: &'a Context) -> CallResult<Control<'a>> {
        Control::open(&context.host, context.minion_view())
    }

    pub fn for_action(actor: &Actor<'a>) -> CallResult<Control<'a>> {
        Control::open(actor.host, actor.minion)
    }

    /// Posts nothing.
    pub fn command(&self, route: Route) -> CallResult<Answer> {
        self.command_with(route, &[], Some(PATIENCE))
    }

    pub fn command_with(
        &self,
        route: Route,
        headers: &[(&str, &str)],
        patience: Option<Duration>,
    ) -> CallResult<Answer> {
        self.send("POST", &route, headers, Some((&mut std::io::empty(), 0)), patience)
    }

    pub fn post(&self, route: Route, content: Map) -> CallResult<Answer> {
        self.post_with(route, content, Some(PATIENCE))
    }

    pub fn post_with(&self, route: Route, content: Map, patience: Option<Duration>) -> CallResult<Answer> {
        let text = to_json(&content.into());
        let headers = [("content-type", "application/json")];
        self.send("POST", &route, &headers, Some((&mut text.as_bytes(), text.len() as u64)), patience)
    }

    /// The engine is silent while it unpacks or builds, however long that takes.
    pub fn post_archive(
        &self,
        route: Route,
        headers: &[(&str, &str)],
        archive: &mut dyn Read,
        size: u64,
    ) -> CallResult<Answer> {
        let headers = [headers, &[("content-type", "application/x-tar")]].concat();
        self.send("POST", &route, &headers, Some((archive, size)), None)
    }

    pub fn delete(&self, route: Route) -> CallResult<Answer> {
        self.send("DELETE", &route, &[], None, Some(PATIENCE))
    }
}

/// Reading the engine's documents, in which a field that is empty may also be null or missing.
pub trait Document {
    fn field(&self, name: &str) -> Value;

    fn text(&self, name: &str) -> String {
        self.field(name).as_str().unwrap_or_default().to_owned()
    }

    fn flag(&self, name: &str) -> bool {
        self.field(name).is_truthy()
    }

    fn section(&self, name: &str) -> Map {
        self.field(name).as_map().cloned().unwrap_or_default()
    }

    fn items(&self, name: &str) -> Vec<Value> {
        if let Value::List(items) = self.field(name) { items } else { Vec::new() }
    }

    fn texts(&self, name: &str) -> Vec<String> {
        self.items(name).iter().map(Value::to_string).collect()
    }
}

impl Document for Map {
    fn field(&self, name: &str) -> Value {
        self.get(name).cloned().unwrap_or_default()
    }
}

impl Document for Value {
    fn field(&self, name: &str) -> Value {
        self.get(name).cloned().unwrap_or_default()
    }
}

/// Says what was being done when an error came.
pub fn while_doing(what: impl Into<String>) -> impl FnOnce(CallError) -> CallError {
    move |error| CallError::failed(format!("{}: {error}", what.into()))
}

/// As the engine words it.
pub fn no_such(kind: &str, name: &impl std::fmt::Display) -> CallError {
    CallError::failed(format!("Error 404: No such {kind}: {name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_found_in_either_field() {
        let events = |content: &str| Answer { status: 200, content: content.into() }.events();
        assert!(events(r#"{"stream": "a", "errorDetail": {}}"#).is_ok());
        for failure in [r#"{"error": "full"}"#, r#"{"errorDetail": {"message": "full"}}"#] {
            assert_eq!(events(&format!("{{}}\r\n{failure}\r\n")).unwrap_err().to_string(), "full");
        }
    }
}
