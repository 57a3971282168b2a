//! Logging in to a registry. The login goes to the engine in one header of a pull, and nowhere else.

use std::path::PathBuf;

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use natron_engine::fail;
use natron_host::View;
use natron_model::{Call, CallError, CallResult, MinionView};
use natron_value::{Map, Value, json, map};

use crate::docker::client::{Document, to_json};

/// It has no `Debug`, since it may hold a password.
pub enum Credentials {
    None,
    /// The value of `X-Registry-Auth`.
    Header(String),
    /// The Docker client would ask this program.
    Helper(String),
}

impl Credentials {
    /// From Salt's `docker-registries` settings, or else from what `docker login` has stored.
    pub fn for_registry(view: &View, minion: MinionView<'_>, registry: &str) -> CallResult<Credentials> {
        let call = Call::new("config.option").arg("*docker-registries").kwarg("wildcard", true);
        let settings = minion.query(&call)?;
        let mut groups = settings.as_map().into_iter().flat_map(Map::values).filter_map(Value::as_map);
        let Some(login) = groups.find_map(|group| entry_for(group, registry)) else {
            return Credentials::stored(view, registry);
        };
        match (login.get("username"), login.get("password")) {
            (Some(user), Some(password)) => Ok(Credentials::of(
                registry,
                map! { "username" => user.to_string(), "password" => password.to_string() },
            )),
            _ => fail(format!("The registry '{registry}' needs a username and a password in docker-registries")),
        }
    }

    fn stored(view: &View, registry: &str) -> CallResult<Credentials> {
        let home = || view.env("HOME").map_or_else(|| "/root".into(), PathBuf::from);
        let path = view.env("DOCKER_CONFIG").map_or_else(|| home().join(".docker"), PathBuf::from).join("config.json");
        let Some(text) = view.read_text(&path)? else { return Ok(Credentials::None) };
        let flawed = |flaw: String| CallError::failed(format!("{}: {flaw}", path.display()));
        let config = json::load(text.trim_start_matches('\u{feff}')).map_err(|error| flawed(error.to_string()))?;

        let login = entry_for(&config.section("auths"), registry).unwrap_or_default();
        if login.flag("identitytoken") {
            return Ok(Credentials::of(registry, map! { "identitytoken" => login.text("identitytoken") }));
        }
        if login.flag("auth") {
            let decoded =
                BASE64_STANDARD.decode(login.text("auth")).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let pair = decoded.as_deref().and_then(|pair| pair.split_once(':'));
            let (user, password) = pair.ok_or_else(|| flawed(format!("the login for {registry} is malformed")))?;
            return Ok(Credentials::of(registry, map! { "username" => user, "password" => password }));
        }
        let helper = entry_for(&config.section("credHelpers"), registry).or(config.get("credsStore").cloned());
        Ok(helper.map_or(Credentials::None, |helper| Credentials::Helper(helper.to_string())))
    }

    fn of(registry: &str, mut login: Map) -> Credentials {
        let address = if host_of(registry) == "docker.io" { "https://index.docker.io/v1/" } else { registry };
        login.insert("serveraddress", address);
        Credentials::Header(BASE64_URL_SAFE.encode(to_json(&login.into())))
    }

    pub fn header(&self) -> Option<&str> {
        if let Credentials::Header(value) = self { Some(value) } else { None }
    }

    /// Adds to the error of a pull why it was made without a login.
    pub fn explain(&self, error: CallError) -> CallError {
        match self {
            Credentials::Helper(helper) => CallError::failed(format!(
                "{error} (Natron does not support the credential helper '{helper}', and so did not log in)"
            )),
            _ => error,
        }
    }
}

fn entry_for(entries: &Map, registry: &str) -> Option<Value> {
    entries
        .iter()
        .find(|(address, _)| host_of(&address.to_string()) == host_of(registry))
        .map(|(_, entry)| entry.clone())
}

fn host_of(address: &str) -> &str {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    match address.split('/').next().unwrap_or_default() {
        "hub" | "index.docker.io" | "registry-1.docker.io" => "docker.io",
        host => host,
    }
}
