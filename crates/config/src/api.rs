//! The HTTP API's settings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_model::{FromArgument, OneOrMany, did_you_mean};
use natron_value::{Map, Value};

use crate::reader::Reader;

/// What `netapi_enable_clients` can allow.
pub const API_CLIENTS: &[&str] =
    &["local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "wheel", "wheel_async"];
pub const DEFAULT_WEBHOOK_PATH: &str = "/hook";

const KEYS: &str = "
    app app_path console disable_ssl favicon host max_request_body_size port root_prefix ssl_chain ssl_crt ssl_key
    static static_path stats_disable_auth webhook_disable_auth webhook_url
";
/// How the paths of the API's own routes begin.
const OWN_PATHS: &str = "console events favicon.ico jobs keys login logout metrics minions run stats token";
/// These tune CherryPy, and change no answer.
const WITHOUT_EFFECT: &[&str] =
    &["collect_stats", "debug", "expire_responses", "queue_size", "socket_queue_size", "thread_pool"];
/// What Natron lacks and can safely go without. Any other key may restrict access, so it stops start-up.
const LEFT_OUT: &[&str] = &["log_access_file", "log_error_file", "websockets"];

/// `rest_cherrypy`.
#[derive(Clone, Debug)]
pub struct ApiConfig {
    pub host: String,
    pub port: u16,
    /// `None` with `disable_ssl`.
    pub tls: Option<TlsFiles>,
    pub max_request_body_size: usize,
    /// What stands before each route: nothing, or a path without a final slash.
    pub root_prefix: String,
    /// `netapi_enable_clients`.
    pub clients: Vec<String>,
    /// `rest_timeout`: how long a request waits for a runner.
    pub runner_timeout: Duration,
    pub has_console: bool,
    /// `webhook_url`.
    pub webhook_path: String,
    pub webhook_disable_auth: bool,
    pub stats_disable_auth: bool,
    /// The page of a site's own web client, and the folder with its other files.
    pub app: Option<ServedPath>,
    pub static_files: Option<ServedPath>,
    pub favicon: Option<PathBuf>,
    /// What the config asks for, and the API goes without.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub chain: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct ServedPath {
    pub url_path: String,
    pub on_disk: PathBuf,
}

pub(crate) fn read(reader: &mut Reader) -> Option<ApiConfig> {
    let dir = PathBuf::from(reader.opts.get_str("config_dir").unwrap_or_default());
    reader.used.extend(["rest_cherrypy", "netapi_enable_clients", "rest_timeout"]);
    reader.opts.get("rest_cherrypy").filter(|value| !value.is_null())?;
    let clients = reader.optional::<OneOrMany<String>>("netapi_enable_clients").map(|list| list.0).unwrap_or_default();
    let lacking = clients.iter().filter(|client| !API_CLIENTS.contains(&client.as_str()));
    let mut warnings: Vec<_> = lacking
        .map(|client| format!("'netapi_enable_clients' has '{client}', which Natron lacks; its requests are refused"))
        .collect();
    let runner_timeout = reader.optional("rest_timeout").unwrap_or(Duration::from_secs(300));
    reader.parsed("rest_cherrypy", |value| {
        let section = Map::from_value(value)?;
        for (key, value) in &section {
            warnings.extend(check_key(&key.to_string(), value)?);
        }
        let file = |key| Ok::<_, String>(setting::<PathBuf>(&section, key)?.map(|path| dir.join(path)));
        let served = |key, path_key, default| {
            let url_path = url_path(&section, path_key, default)?;
            Ok::<_, String>(file(key)?.map(|on_disk| ServedPath { url_path, on_disk }))
        };
        let app = served("app", "app_path", "/app")?;
        let static_files = served("static", "static_path", "/static")?;
        let webhook_path = url_path(&section, "webhook_url", DEFAULT_WEBHOOK_PATH)?;
        let mut paths = vec![("webhook_url", webhook_path.as_str())];
        paths.extend(static_files.iter().map(|it| ("static_path", it.url_path.as_str())));
        paths.extend(app.iter().map(|it| ("app_path", it.url_path.as_str())).filter(|(_, path)| !path.is_empty()));
        check_apart(&paths)?;
        Ok(ApiConfig {
            host: setting(&section, "host")?.unwrap_or_else(|| "0.0.0.0".to_owned()),
            port: setting(&section, "port")?.unwrap_or(8000),
            tls: tls_files(&section, &dir)?,
            max_request_body_size: setting(&section, "max_request_body_size")?.unwrap_or(1 << 20),
            root_prefix: url_path(&section, "root_prefix", "")?,
            has_console: switch(&section, "console")?.unwrap_or(true),
            webhook_path,
            webhook_disable_auth: switch(&section, "webhook_disable_auth")?.unwrap_or(false),
            stats_disable_auth: switch(&section, "stats_disable_auth")?.unwrap_or(false),
            app,
            static_files,
            favicon: file("favicon")?,
            clients,
            runner_timeout,
            warnings,
        })
    })
}

/// Gives a warning, if the key needs one.
fn check_key(key: &str, value: &Value) -> Result<Option<String>, String> {
    let asks_for_nothing = match key {
        "enable_sessions" => value.is_truthy(),
        _ => !value.is_truthy(),
    };
    if KEYS.split_whitespace().any(|name| name == key) || WITHOUT_EFFECT.contains(&key) || asks_for_nothing {
        return Ok(None);
    }
    if LEFT_OUT.contains(&key) {
        return Ok(Some(format!("'rest_cherrypy' has '{key}', which Natron lacks and ignores")));
    }
    Err(format!("has '{key}', which Natron does not support.{}", did_you_mean(key, KEYS.split_whitespace())))
}

fn setting<T: FromArgument>(section: &Map, key: &str) -> Result<Option<T>, String> {
    let value = section.get(key).cloned().unwrap_or(Value::Null);
    Option::from_value(value).map_err(|reason| format!("has a '{key}' that {reason}"))
}

/// Each of these bears on safety, so a text such as "no" must not pass for true.
fn switch(section: &Map, key: &str) -> Result<Option<bool>, String> {
    match section.get(key) {
        Some(Value::Bool(is_on)) => Ok(Some(*is_on)),
        None | Some(Value::Null) => Ok(None),
        Some(other) => Err(format!("has a '{key}' that must be True or False, not {}", other.repr())),
    }
}

/// Gives nothing for the root, and otherwise a path with a slash at its start and none at its end.
fn url_path(section: &Map, key: &str, default: &str) -> Result<String, String> {
    let path = setting(section, key)?.unwrap_or_else(|| default.to_owned());
    if let Some(odd) = path.chars().find(|letter| !letter.is_ascii_alphanumeric() && !"/-._~%@+".contains(*letter)) {
        return Err(format!("has a '{key}' with {odd:?}, which cannot stand in the path of a route"));
    }
    Ok(path.split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect())
}

/// No path may lie within another, or within one of the API's own.
fn check_apart(paths: &[(&str, &str)]) -> Result<(), String> {
    let is_within = |inner: &str, outer: &str| format!("{inner}/").starts_with(&format!("{outer}/"));
    let mut taken: Vec<_> = OWN_PATHS.split_whitespace().map(|name| format!("/{name}")).collect();
    for (key, path) in paths {
        if let Some(other) = taken.iter().find(|other| is_within(path, other) || is_within(other, path)) {
            return Err(format!("has a '{key}' that overlaps with the route {other}"));
        }
        taken.push((*path).to_owned());
    }
    Ok(())
}

fn tls_files(section: &Map, dir: &Path) -> Result<Option<TlsFiles>, String> {
    if switch(section, "disable_ssl")? == Some(true) {
        return Ok(None);
    }
    let path = |key| Ok::<_, String>(setting::<PathBuf>(section, key)?.map(|path| dir.join(path)));
    let (certificate, key) =
        path("ssl_crt")?.zip(path("ssl_key")?).ok_or("needs 'ssl_crt' and 'ssl_key', or else 'disable_ssl: True'")?;
    Ok(Some(TlsFiles { certificate, key, chain: path("ssl_chain")? }))
}
