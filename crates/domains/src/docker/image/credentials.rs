//! Logging in to a registry. The login goes to the engine in one header of a pull or a build, and nowhere else.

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
    /// In the engine's form.
    Login(Map),
    /// The Docker client would ask this program.
    Helper(String),
}

impl Credentials {
    /// From Salt's `docker-registries` settings, or else from what `docker login` has stored.
    pub fn for_registry(view: &View, minion: MinionView<'_>, registry: &str) -> CallResult<Credentials> {
        let Some(login) = configured(minion)?.iter().find_map(|group| entry_for(group, registry)) else {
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

    /// The value of `X-Registry-Config`. A Dockerfile may name any registry, so a build gets all logins.
    pub fn header_for_build(view: &View, minion: MinionView<'_>) -> CallResult<String> {
        let mut groups = configured(minion)?;
        groups.push(client_config(view)?.section("auths"));
        let mut logins = Map::new();
        for address in groups.iter().flat_map(Map::keys).map(Value::to_string) {
            if let Credentials::Login(login) = Credentials::for_registry(view, minion, host_of(&address))? {
                logins.insert(login.text("serveraddress"), login);
            }
        }
        Ok(encoded(logins))
    }

    fn stored(view: &View, registry: &str) -> CallResult<Credentials> {
        let config = client_config(view)?;
        let login = entry_for(&config.section("auths"), registry).unwrap_or_default();
        if login.flag("identitytoken") {
            return Ok(Credentials::of(registry, map! { "identitytoken" => login.text("identitytoken") }));
        }
        if login.flag("auth") {
            let decoded =
                BASE64_STANDARD.decode(login.text("auth")).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let pair = decoded.as_deref().and_then(|pair| pair.split_once(':'));
            let (user, password) =
                pair.ok_or_else(|| flawed(view, format!("the login for {registry} is malformed")))?;
            return Ok(Credentials::of(registry, map! { "username" => user, "password" => password }));
        }
        let helper = entry_for(&config.section("credHelpers"), registry).or(config.get("credsStore").cloned());
        Ok(helper.map_or(Credentials::None, |helper| Credentials::Helper(helper.to_string())))
    }

    fn of(registry: &str, mut login: Map) -> Credentials {
        let address = if host_of(registry) == "docker.io" { "https://index.docker.io/v1/" } else { registry };
        login.insert("serveraddress", address);
        Credentials::Login(login)
    }

    /// The value of `X-Registry-Auth`.
    pub fn header(&self) -> Option<String> {
        if let Credentials::Login(login) = self { Some(encoded(login.clone())) } else { None }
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

fn encoded(document: Map) -> String {
    BASE64_URL_SAFE.encode(to_json(&document.into()))
}

/// Each of the `docker-registries` settings.
fn configured(minion: MinionView<'_>) -> CallResult<Vec<Map>> {
    let settings = minion.query(&Call::new("config.option").arg("*docker-registries").kwarg("wildcard", true))?;
    Ok(settings.as_map().into_iter().flat_map(Map::values).filter_map(Value::as_map).cloned().collect())
}

fn client_config_path(view: &View) -> PathBuf {
    let home = || view.env("HOME").map_or_else(|| "/root".into(), PathBuf::from);
    view.env("DOCKER_CONFIG").map_or_else(|| home().join(".docker"), PathBuf::from).join("config.json")
}

/// What the Docker client has stored.
fn client_config(view: &View) -> CallResult<Value> {
    let Some(text) = view.read_text(client_config_path(view))? else { return Ok(Value::Null) };
    json::load(text.trim_start_matches('\u{feff}')).map_err(|error| flawed(view, error.to_string()))
}

fn flawed(view: &View, flaw: String) -> CallError {
    CallError::failed(format!("{}: {flaw}", client_config_path(view).display()))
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
