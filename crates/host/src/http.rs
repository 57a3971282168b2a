//! HTTP and HTTPS, trusting the system's certificate authorities.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

use crate::View;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a server may stay silent. A download as a whole may take any time.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// A user and password in it are sent as basic authentication.
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<Vec<u8>>,
    pub verify_tls: bool,
    /// For the whole exchange.
    pub timeout: Option<Duration>,
}

impl Request {
    pub fn new(method: &str, url: &str) -> Request {
        let (method, url) = (method.to_uppercase(), url.replace(' ', "%20"));
        Request { method, url, headers: Vec::new(), body: None, verify_tls: true, timeout: None }
    }
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Box<dyn Read + Send>,
}

impl Response {
    /// "HTTP 404: Not Found", unless the status means success.
    pub fn failure(&self) -> Option<String> {
        let reason = ureq::http::StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason());
        (self.status >= 300).then(|| format!("HTTP {}: {}", self.status, reason.unwrap_or("Unknown")))
    }
}

/// No answer came. The message never holds the URL's password.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct HttpError(String);

impl View {
    /// Sends a request and follows redirects. Any status is an answer. The usual proxy variables are honoured.
    pub fn http(&self, request: &Request) -> Result<Response, HttpError> {
        let response =
            send(request).map_err(|error| HttpError(error.to_string().replace(&request.url, &redact(&request.url))))?;
        let (head, body) = response.into_parts();
        let headers = head.headers.iter();
        let headers = headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
        Ok(Response { status: head.status.as_u16(), headers: headers.collect(), body: Box::new(body.into_reader()) })
    }
}

fn send(request: &Request) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
    // Deprecated only for lacking post-quantum key exchange.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .provider(TlsProvider::Rustls)
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::PlatformVerifier)
        .disable_verification(!request.verify_tls);
    let agent = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .user_agent(concat!("Natron/", env!("CARGO_PKG_VERSION")))
        .timeout_global(request.timeout)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(SILENCE_TIMEOUT))
        .timeout_per_write(Some(SILENCE_TIMEOUT))
        .build()
        .new_agent();
    let head = ureq::http::Request::builder().method(request.method.as_str()).uri(&request.url);
    let head = request.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
    match &request.body {
        Some(body) => agent.run(head.body(body.as_slice())?),
        None => agent.run(head.body(())?),
    }
}

/// A URL without its user and password, for messages.
pub fn redact(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    match authority.rfind('@') {
        Some(at) => format!("{scheme}://<redacted>{}", &rest[at..]),
        None => url.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn hides_only_credentials() {
        assert_eq!(super::redact("https://ann:p@ss@example.com/a@b"), "https://<redacted>@example.com/a@b");
        assert_eq!(super::redact("https://example.com/a@b"), "https://example.com/a@b");
    }
}
