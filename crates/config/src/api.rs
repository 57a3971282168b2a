//! The HTTP API's settings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_model::{FromArgument, OneOrMany, did_you_mean};
use natron_value::{Map, Value};

use crate::reader::Reader;

/// What `netapi_enable_clients` can allow.
pub const API_CLIENTS: &[&str] = &["local", "local_async", "local_batch", "local_subset", "runner", "wheel"];

const KEYS: &[&str] =
    &["host", "port", "disable_ssl", "ssl_crt", "ssl_key", "ssl_chain", "max_request_body_size", "root_prefix"];
/// These tune CherryPy, and change no answer.
const WITHOUT_EFFECT: &[&str] = &["debug", "expire_responses", "queue_size", "socket_queue_size", "thread_pool"];
/// What Natron lacks and can safely go without. Any other key may restrict access, so it stops start-up.
const LEFT_OUT: &str = "
    app app_path collect_stats log_access_file log_error_file static static_path stats_disable_auth
    webhook_disable_auth webhook_url websockets
";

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
    /// What the config asks for, and the API goes without.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub chain: Option<PathBuf>,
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
        let prefix: String = setting(&section, "root_prefix")?.unwrap_or_default();
        Ok(ApiConfig {
            host: setting(&section, "host")?.unwrap_or_else(|| "0.0.0.0".to_owned()),
            port: setting(&section, "port")?.unwrap_or(8000),
            tls: tls_files(&section, &dir)?,
            max_request_body_size: setting(&section, "max_request_body_size")?.unwrap_or(1 << 20),
            root_prefix: prefix.split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect(),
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
    if KEYS.contains(&key) || WITHOUT_EFFECT.contains(&key) || asks_for_nothing {
        return Ok(None);
    }
    if LEFT_OUT.split_whitespace().any(|name| name == key) {
        return Ok(Some(format!("'rest_cherrypy' has '{key}', which Natron lacks and ignores")));
    }
    Err(format!("has '{key}', which Natron does not support.{}", did_you_mean(key, KEYS.iter().copied())))
}

fn setting<T: FromArgument>(section: &Map, key: &str) -> Result<Option<T>, String> {
    let value = section.get(key).cloned().unwrap_or(Value::Null);
    Option::from_value(value).map_err(|reason| format!("has a '{key}' that {reason}"))
}

fn tls_files(section: &Map, dir: &Path) -> Result<Option<TlsFiles>, String> {
    match section.get("disable_ssl") {
        Some(Value::Bool(true)) => return Ok(None),
        None | Some(Value::Null | Value::Bool(false)) => {}
        Some(other) => return Err(format!("has a 'disable_ssl' that must be True or False, not {}", other.repr())),
    }
    let path = |key| Ok::<_, String>(setting::<PathBuf>(section, key)?.map(|path| dir.join(path)));
    let (certificate, key) =
        path("ssl_crt")?.zip(path("ssl_key")?).ok_or("needs 'ssl_crt' and 'ssl_key', or else 'disable_ssl: True'")?;
    Ok(Some(TlsFiles { certificate, key, chain: path("ssl_chain")? }))
}
