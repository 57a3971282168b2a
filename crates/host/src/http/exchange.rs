//! One request and its answer.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use ureq::http::header::{AUTHORIZATION, PROXY_AUTHORIZATION};
use ureq::http::{self, HeaderMap, HeaderName, HeaderValue, Method, Uri};
use ureq::{Agent, Body, Proxy, Timeout};

use super::resolver::SystemResolver;
use super::transport::{self, TlsConnector};
use super::{HttpError, Request};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a server may stay silent. A download as a whole may take any time.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
/// What people and servers write in URLs though a request line cannot hold it, beside all that is not ASCII.
const UNFIT_FOR_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

pub(super) struct Exchange<'a> {
    pub method: Method,
    /// Without a user and password, which are among the headers.
    pub url: Uri,
    pub headers: HeaderMap,
    pub body: Option<&'a [u8]>,
}

impl<'a> Exchange<'a> {
    pub fn first(request: &'a Request) -> Result<Exchange<'a>, HttpError> {
        let method = request.method.parse().map_err(|_| HttpError(format!("{:?} is no method", request.method)))?;
        let mut headers = HeaderMap::new();
        for (name, value) in &request.headers {
            let invalid = || HttpError(format!("the header {name:?} has a character that HTTP does not allow"));
            let name = HeaderName::try_from(name).map_err(|_| invalid())?;
            let value = HeaderValue::try_from(value).map_err(|_| invalid())?;
            headers.try_append(name, value).map_err(|error| HttpError(error.to_string()))?;
        }
        let (url, login) = parse_url(request.url.as_bytes()).map_err(|flaw| HttpError(format!("the URL {flaw}")))?;
        if let Some(login) = login {
            headers.entry(AUTHORIZATION).or_insert(login);
        }
        Ok(Exchange { method, url, headers, body: request.body.as_deref() })
    }

    pub fn send(
        &self,
        proxy: Option<Proxy>,
        tls: TlsConnector,
        time_left: Option<Duration>,
    ) -> Result<http::Response<Body>, HttpError> {
        let mut head = http::Request::new(());
        *head.method_mut() = self.method.clone();
        *head.uri_mut() = self.url.clone();
        *head.headers_mut() = self.headers.clone();
        // In a tunnel this header would reach the server. There ureq logs in as it opens the tunnel.
        if let Some(proxy) = proxy.as_ref().filter(|proxy| transport::forwards(proxy, &self.url))
            && let Some(user) = proxy.username()
        {
            let login = basic_login(user, proxy.password().unwrap_or_default());
            head.headers_mut().insert(PROXY_AUTHORIZATION, login);
        }
        let config = Agent::config_builder()
            .proxy(proxy.clone())
            .max_redirects(0)
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .user_agent(concat!("Natron/", env!("CARGO_PKG_VERSION")))
            .timeout_global(time_left)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .timeout_per_write(Some(SILENCE_TIMEOUT))
            .build();
        let agent = Agent::with_parts(config, transport::connector(tls), SystemResolver);
        let response = match self.body {
            Some(body) => agent.run(head.map(|()| body)),
            None => agent.run(head),
        };
        response.map_err(|error| match &proxy {
            Some(proxy) => {
                HttpError(format!("{} (through the proxy {}:{})", describe(error), proxy.host(), proxy.port()))
            }
            None => HttpError(describe(error)),
        })
    }
}

/// Parts a URL from its user and password. An error completes "the URL", and quotes no part of it.
pub(super) fn parse_url(text: &[u8]) -> Result<(Uri, Option<HeaderValue>), &'static str> {
    const NOT_WEB: &str = "does not start with http:// or https://";
    let scheme_end = memchr::memmem::find(text, b"://").ok_or(NOT_WEB)?;
    let scheme = String::from_utf8_lossy(&text[..scheme_end]).to_ascii_lowercase();
    if scheme != "http" && scheme != "https" {
        return Err(NOT_WEB);
    }
    let mut rest = &text[scheme_end + "://".len()..];
    let authority = rest.split(|byte| b"/?#".contains(byte)).next().unwrap_or_default();
    let mut login = None;
    if let Some(at) = memchr::memrchr(b'@', authority) {
        let credentials = String::from_utf8_lossy(&authority[..at]);
        let (user, password) = credentials.split_once(':').unwrap_or((&credentials, ""));
        login = Some(basic_login(user, password));
        rest = &rest[at + 1..];
    }
    let url: Uri = format!("{scheme}://{}", escape(rest)).parse().map_err(|_| "is malformed")?;
    let after_host = url.authority().and_then(|authority| authority.as_str().strip_prefix(authority.host()));
    // ureq would use the default port in place of one that it cannot read.
    if url.port_u16().is_none() && !matches!(after_host, Some("" | ":")) {
        return Err("has an invalid port");
    }
    Ok((url, login))
}

pub(super) fn escape(text: &[u8]) -> String {
    percent_encode(text, UNFIT_FOR_URL).to_string()
}

fn basic_login(user: &str, password: &str) -> HeaderValue {
    let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
    HeaderValue::try_from(format!("Basic {encoded}")).expect("a header can hold Base64")
}

pub(super) fn describe(error: ureq::Error) -> String {
    match error {
        ureq::Error::Io(error) => natron_tls::explain(&error).unwrap_or_else(|| error.to_string()),
        ureq::Error::Timeout(Timeout::Connect) => format!("timeout: no connection within {CONNECT_TIMEOUT:?}"),
        ureq::Error::Timeout(_) => "timeout: the server did not answer in time".to_owned(),
        ureq::Error::ConnectProxyFailed(reason) => format!("the proxy opened no tunnel: {reason}"),
        ureq::Error::Other(reason) => reason.to_string(),
        other => other.to_string(),
    }
}
