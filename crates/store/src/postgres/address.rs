//! Where a database is and how to reach it, from a URL as libpq reads it.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use natron_tls::{Check, NameRules};
use percent_encoding::percent_decode_str;
use rustls::crypto::CryptoProvider;
use tokio_postgres::config::{Config, Host, LoadBalanceHosts, SslMode};

use super::tls::TlsSettings;
use crate::{Failure, StoreError};

const DEFAULT_PORT: u16 = 5432;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long the database's machine may acknowledge nothing before a connection counts as lost.
const TCP_USER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Address {
    config: Config,
    pub(super) tls: TlsSettings,
}

impl Address {
    /// An error never quotes the URL, which may hold a password.
    pub fn parse(url: &str, provider: Arc<CryptoProvider>) -> Result<Address, StoreError> {
        parse(url, provider).map_err(|failure| StoreError::new("the database's URL", failure))
    }

    /// How long one server may take from the first packet to the end of the login.
    pub(super) fn connect_timeout(&self) -> Duration {
        self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT)
    }

    /// In the order in which to try them.
    pub(super) fn servers(&self) -> Vec<Server> {
        let addresses = self.config.get_hostaddrs();
        let ports = self.config.get_ports();
        let server = |(place, host): (usize, &Host)| Server {
            host: host.clone(),
            address: addresses.get(place).copied(),
            port: ports.get(place).or(ports.first()).copied().unwrap_or(DEFAULT_PORT),
        };
        let mut servers: Vec<_> = self.config.get_hosts().iter().enumerate().map(server).collect();
        if self.config.get_load_balance_hosts() == LoadBalanceHosts::Random {
            fastrand::shuffle(&mut servers);
        }
        servers
    }

    /// The settings for one server, without the password. The driver cannot take hosts out of a `Config`.
    pub(super) fn without_password(&self, server: &Server) -> Config {
        let all = &self.config;
        let mut one = Config::new();
        match &server.host {
            Host::Tcp(name) => one.host(name),
            Host::Unix(path) => one.host_path(path),
        };
        if let Some(address) = server.address {
            one.hostaddr(address);
        }
        if let Some(user) = all.get_user() {
            one.user(user);
        }
        if let Some(database) = all.get_dbname() {
            one.dbname(database);
        }
        if let Some(options) = all.get_options() {
            one.options(options);
        }
        if let Some(retries) = all.get_keepalives_retries() {
            one.keepalives_retries(retries);
        }
        // As in libpq, a Unix socket needs no TLS.
        let is_local = matches!(server.host, Host::Unix(_)) && server.address.is_none();
        one.port(server.port)
            .application_name(all.get_application_name().unwrap_or("natron"))
            .ssl_mode(if is_local { SslMode::Disable } else { all.get_ssl_mode() })
            .ssl_negotiation(all.get_ssl_negotiation())
            .channel_binding(all.get_channel_binding())
            .tcp_user_timeout(all.get_tcp_user_timeout().copied().unwrap_or(TCP_USER_TIMEOUT))
            .keepalives(all.get_keepalives())
            .keepalives_idle(all.get_keepalives_idle().min(TCP_USER_TIMEOUT / 2))
            .keepalives_interval(all.get_keepalives_interval().unwrap_or(Duration::from_secs(1)));
        one
    }

    pub(super) fn password(&self) -> Option<&[u8]> {
        self.config.get_password()
    }
}

/// One of the hosts of a URL.
#[derive(Clone)]
pub(super) struct Server {
    host: Host,
    address: Option<IpAddr>,
    port: u16,
}

impl Server {
    /// The same, once for each address of its name.
    pub async fn resolve(&self) -> std::io::Result<Vec<Server>> {
        let (Host::Tcp(name), None) = (&self.host, self.address) else { return Ok(vec![self.clone()]) };
        let addresses = tokio::net::lookup_host((name.as_str(), self.port)).await?;
        Ok(addresses.map(|address| Server { address: Some(address.ip()), ..self.clone() }).collect())
    }
}

impl std::fmt::Display for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let host = self.address.map_or_else(|| host_name(&self.host), |address| address.to_string());
        write!(f, "{host} port {}", self.port)
    }
}

fn host_name(host: &Host) -> String {
    match host {
        Host::Tcp(name) => name.clone(),
        Host::Unix(path) => path.display().to_string(),
    }
}

fn parse(url: &str, provider: Arc<CryptoProvider>) -> Result<Address, Failure> {
    if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
        return Err("it must start with postgres://".into());
    }
    // The driver knows nothing of certificates, so those parameters are taken out here.
    let (base, query) = split_query(url);
    // Otherwise the rest of the password would pass for the host, which errors name.
    if base.matches('@').count() > 1 {
        return Err("an @ in the user or the password must be written %40".into());
    }
    let mut tls = TlsSettings { provider, check: Check::Nothing, authorities: None, certificate: None, key: None };
    let mut mode = "prefer";
    let mut others = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let path = |value| percent_decode_str(value).decode_utf8().map(|path| Some(PathBuf::from(&*path)));
        match parameter.split_once('=') {
            Some(("sslmode", value)) => mode = value,
            Some(("sslrootcert", value)) => tls.authorities = path(value)?,
            Some(("sslcert", value)) => tls.certificate = path(value)?,
            Some(("sslkey", value)) => tls.key = path(value)?,
            _ => others.push(parameter),
        }
    }
    let mut config: Config = format!("{base}?{}", others.join("&")).parse()?;
    let is_system = tls.authorities.take_if(|path| path.as_os_str() == "system").is_some();
    let unasked = if tls.authorities.is_some() { Check::Issuer } else { Check::Nothing };
    let mode = match mode {
        "disable" => (SslMode::Disable, Check::Nothing),
        "verify-full" => (SslMode::Require, Check::IssuerAndName(NameRules::Libpq)),
        "prefer" | "require" | "verify-ca" if is_system => (SslMode::Require, Check::IssuerAndName(NameRules::Libpq)),
        "prefer" => (SslMode::Prefer, unasked),
        "require" => (SslMode::Require, unasked),
        "verify-ca" if tls.authorities.is_some() => (SslMode::Require, Check::Issuer),
        "verify-ca" => return Err("sslmode=verify-ca needs sslrootcert".into()),
        _ => return Err("sslmode must be disable, prefer, require, verify-ca or verify-full".into()),
    };
    tls.check = mode.1;
    config.ssl_mode(mode.0);
    complete_hosts(&mut config)?;
    Ok(Address { config, tls })
}

/// Sees that there is a host for each address, and at least one.
fn complete_hosts(config: &mut Config) -> Result<(), Failure> {
    let addresses = config.get_hostaddrs().to_vec();
    if config.get_hosts().is_empty() {
        for address in &addresses {
            config.host(address.to_string());
        }
        if addresses.is_empty() {
            config.host_path("/var/run/postgresql");
        }
    }
    let hosts = config.get_hosts().len();
    if ![0, hosts].contains(&addresses.len()) || ![0, 1, hosts].contains(&config.get_ports().len()) {
        return Err("hostaddr and port must each list as many as there are hosts".into());
    }
    Ok(())
}

/// A `?` in the password starts no query.
fn split_query(url: &str) -> (&str, &str) {
    let authority = url.split('/').nth(2).unwrap_or_default();
    let in_credentials = authority.split_once('@').map_or(0, |(credentials, _)| credentials.matches('?').count());
    url.match_indices('?').nth(in_credentials).map_or((url, ""), |(at, _)| (&url[..at], &url[at + 1..]))
}

/// Without the user and the password.
impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let hosts: Vec<_> = self.config.get_hosts().iter().map(host_name).collect();
        let database = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        write!(f, "the database '{database}' on {}", hosts.join(", "))
    }
}
