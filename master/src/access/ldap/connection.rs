//! A connection to a directory's server.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use ldap3::{Ldap, LdapConnAsync, LdapConnSettings, LdapError, LdapResult, Scope, SearchEntry};
use natron_config::LdapConfig;
use natron_tls::{Check, NameRules, Verifier};
use rustls::ClientConfig;

/// The results of a bind that say nothing of the password: the server wants encryption, is busy or is unavailable.
const SERVER_TROUBLES: [u32; 4] = [8, 13, 51, 52];

pub struct Directory(Ldap);

impl Directory {
    /// Takes the first server that answers. Each has an equal share of the time, and one share is left for the login.
    pub async fn connect(config: &LdapConfig) -> anyhow::Result<Directory> {
        let share = config.timeout.div_f64(config.urls.len() as f64 + 1.0);
        let settings = LdapConnSettings::new().set_starttls(config.starttls).set_conn_timeout(share);
        let settings = settings.set_config(tls_config(config)?);
        let mut failures = Vec::new();
        for url in &config.urls {
            match LdapConnAsync::with_settings(settings.clone(), url).await {
                Ok((connection, ldap)) => {
                    tokio::spawn(connection.drive());
                    return Ok(Directory(ldap));
                }
                Err(error) => failures.push(format!("{url}: {}", explain(error))),
            }
        }
        bail!("cannot connect to {}", failures.join("; "))
    }

    /// The inner error is why the server refuses. The password must not be empty, or the bind would be anonymous.
    pub async fn bind(&mut self, dn: &str, password: &str) -> anyhow::Result<Result<(), String>> {
        let result = self.0.simple_bind(dn, password).await.map_err(explain)?;
        match result.rc {
            0 => Ok(Ok(())),
            code if SERVER_TROUBLES.contains(&code) => bail!(describe(&result)),
            _ => Ok(Err(describe(&result))),
        }
    }

    /// Referrals are not followed.
    pub async fn search(
        &mut self,
        base: &str,
        scope: Scope,
        filter: &str,
        attributes: &[&str],
    ) -> anyhow::Result<Vec<SearchEntry>> {
        let found = self.0.search(base, scope, filter, attributes).await.and_then(|found| found.success());
        let (entries, _) = found.map_err(explain).with_context(|| format!("cannot search under '{base}'"))?;
        Ok(entries.into_iter().map(SearchEntry::construct).collect())
    }
}

pub fn tls_config(config: &LdapConfig) -> anyhow::Result<Arc<ClientConfig>> {
    let check = if config.no_verify { Check::Nothing } else { Check::IssuerAndName(NameRules::Curl) };
    let trusted = natron_tls::trusted_certificates(config.ca_bundle.as_deref());
    let trusted = trusted.map_err(|reason| anyhow!("cannot use 'auth.ldap.ca_bundle': {reason}"))?;
    let provider = natron_bus::crypto_provider();
    let verifier = Arc::new(Verifier::new(check, trusted, &provider));
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth().into())
}

fn describe(result: &LdapResult) -> String {
    format!("the directory says: {result}")
}

fn explain(error: LdapError) -> anyhow::Error {
    anyhow!(match error {
        LdapError::Io { source } => natron_tls::explain(&source).unwrap_or_else(|| source.to_string()),
        LdapError::LdapResult { result } => describe(&result),
        LdapError::Timeout { .. } => "there was no answer in time".to_owned(),
        LdapError::OpSend { .. } | LdapError::ResultRecv { .. } | LdapError::EndOfStream => {
            "the server closed the connection, or does not speak LDAP".to_owned()
        }
        other => other.to_string(),
    })
}
