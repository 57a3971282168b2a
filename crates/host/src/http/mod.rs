//! HTTP and HTTPS, trusting the system's certificate authorities.
//!
//! ureq makes each single exchange. Redirects, the choice of a proxy and the check of certificates are done here.

mod direct;
mod exchange;
mod proxy;
mod redirect;
mod resolver;
mod transport;

use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use natron_value::Map;

pub use self::direct::{DirectRequest, Listener};
use self::exchange::Exchange;
use self::proxy::ProxySettings;
use self::transport::TlsConnector;
use crate::View;

const MOST_REDIRECTS: usize = 20;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// A user and password in it are sent as basic authentication.
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<Vec<u8>>,
    pub verify_tls: bool,
    /// The file of the certificates to trust in place of the system's.
    pub ca_bundle: Option<PathBuf>,
    pub client_certificate: Option<ClientCertificate>,
    /// For the whole exchange, with its redirects.
    pub timeout: Option<Duration>,
    proxy: ProxySettings,
}

/// What a client proves itself with. Both are PEM files, and may be the same one.
#[derive(Clone, Debug)]
pub struct ClientCertificate {
    pub chain: PathBuf,
    pub key: PathBuf,
}

impl Request {
    /// `opts` say which proxy to use and which certificates to trust.
    pub fn new(method: &str, url: &str, opts: &Map) -> Request {
        Request {
            method: method.to_uppercase(),
            url: url.to_owned(),
            headers: Vec::new(),
            body: None,
            verify_tls: true,
            ca_bundle: opts.get_str("ca_bundle").filter(|path| !path.is_empty()).map(PathBuf::from),
            client_certificate: None,
            timeout: None,
            proxy: ProxySettings::from_opts(opts),
        }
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

/// No answer came. The message holds no password, be it the URL's or the proxy's.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct HttpError(String);

impl View {
    /// Sends a request and follows redirects. Any status is an answer.
    pub fn http(&self, request: &Request) -> Result<Response, HttpError> {
        let started = Instant::now();
        let tls = TlsConnector {
            verify: request.verify_tls,
            ca_bundle: request.ca_bundle.clone(),
            client_certificate: request.client_certificate.clone(),
        };
        let mut exchange = Exchange::first(request)?;
        for _ in 0..=MOST_REDIRECTS {
            let proxy = request.proxy.choose(&exchange.url, |name| self.env(name))?;
            let time_left = request.timeout.map(|timeout| timeout.saturating_sub(started.elapsed()));
            let response = exchange.send(proxy, tls.clone(), time_left)?;
            match redirect::location(&response) {
                Some(location) => exchange = redirect::follow(exchange, response.status(), location)?,
                None => return Ok(response.into()),
            }
        }
        Err(HttpError(format!("the server redirected more than {MOST_REDIRECTS} times")))
    }
}

impl From<ureq::http::Response<ureq::Body>> for Response {
    fn from(response: ureq::http::Response<ureq::Body>) -> Response {
        let (head, body) = response.into_parts();
        let headers = head.headers.iter();
        let headers = headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
        Response { status: head.status.as_u16(), headers: headers.collect(), body: Box::new(body.into_reader()) }
    }
}

/// The port of an HTTP or HTTPS URL.
fn port(url: &ureq::http::Uri) -> u16 {
    url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 })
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
