//! Where a database is and how to reach it, from a URL as libpq reads it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::crypto::CryptoProvider;
use tokio_postgres::config::{Config, Host, SslMode, TargetSessionAttrs};

use super::tls::{Check, TlsSettings};
use crate::{Failure, StoreError};

#[derive(Clone)]
pub struct Address {
    pub(super) config: Config,
    pub(super) tls: TlsSettings,
}

impl Address {
    /// An error never quotes the URL, which may hold a password.
    pub fn parse(url: &str, provider: Arc<CryptoProvider>) -> Result<Address, StoreError> {
        parse(url, provider).map_err(|failure| StoreError::new("the database's URL", failure))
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
    let (mut mode, mut others) = ("prefer", Vec::new());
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
        "verify-full" => (SslMode::Require, Check::IssuerAndName),
        "prefer" | "require" | "verify-ca" if is_system => (SslMode::Require, Check::IssuerAndName),
        "prefer" => (SslMode::Prefer, unasked),
        "require" => (SslMode::Require, unasked),
        "verify-ca" if tls.authorities.is_some() => (SslMode::Require, Check::Issuer),
        "verify-ca" => return Err("sslmode=verify-ca needs sslrootcert".into()),
        _ => return Err("sslmode must be disable, prefer, require, verify-ca or verify-full".into()),
    };
    tls.check = mode.1;
    // A standby would take the connection and then refuse every commit.
    config.ssl_mode(mode.0).target_session_attrs(TargetSessionAttrs::ReadWrite);
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        config.host_path("/var/run/postgresql");
    }
    if config.get_application_name().is_none() {
        config.application_name("natron");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(3));
    }
    config.keepalives_idle(Duration::from_secs(10));
    Ok(Address { config, tls })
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
        let name = |host: &Host| match host {
            Host::Tcp(name) => name.clone(),
            Host::Unix(path) => path.display().to_string(),
        };
        let hosts: Vec<_> = self.config.get_hosts().iter().map(name).collect();
        let database = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        write!(f, "the database '{database}' on {}", hosts.join(", "))
    }
}
