//! What a redirect keeps of a request.

use oxiri::{Iri, IriRef};
use ureq::http::header::{AUTHORIZATION, LOCATION};
use ureq::http::uri::Scheme;
use ureq::http::{HeaderName, Method, Response, StatusCode, Uri};

use super::HttpError;
use super::exchange::{Exchange, escape, parse_url};

/// Where an answer redirects to, if it does.
pub(super) fn location<Body>(response: &Response<Body>) -> Option<&[u8]> {
    let is_redirect = matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308);
    Some(response.headers().get(LOCATION).filter(|_| is_redirect)?.as_bytes())
}

pub(super) fn follow<'a>(
    mut exchange: Exchange<'a>,
    status: StatusCode,
    location: &[u8],
) -> Result<Exchange<'a>, HttpError> {
    let base = Iri::parse_unchecked(exchange.url.to_string());
    let target = base.resolve_unchecked(&IriRef::parse_unchecked(escape(location)));
    let (url, login) = parse_url(target.as_str().as_bytes())
        .map_err(|flaw| HttpError(format!("the server redirected to a URL that {flaw}")))?;

    let becomes_get = match status {
        StatusCode::SEE_OTHER => exchange.method != Method::HEAD,
        StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => exchange.method == Method::POST,
        _ => false,
    };
    if becomes_get {
        exchange.method = Method::GET;
        exchange.body = None;
        retain_headers(&mut exchange, |name| !name.starts_with("content-") && name != "transfer-encoding");
    }
    if !is_same_site(&exchange.url, &url) {
        retain_headers(&mut exchange, is_public);
    }
    if let Some(login) = login {
        exchange.headers.insert(AUTHORIZATION, login);
    }
    Ok(Exchange { url, ..exchange })
}

fn retain_headers(exchange: &mut Exchange<'_>, is_kept: impl Fn(&str) -> bool) {
    let dropped: Vec<HeaderName> = exchange.headers.keys().filter(|name| !is_kept(name.as_str())).cloned().collect();
    for name in dropped {
        exchange.headers.remove(name);
    }
}

/// Whether any server may see a header. Tokens go by many names, such as `X-Vault-Token`, so the harmless are listed.
fn is_public(header: &str) -> bool {
    let kinds = ["accept", "content-", "if-"];
    kinds.iter().any(|kind| header.starts_with(kind)) || ["cache-control", "range", "user-agent"].contains(&header)
}

/// Whether credentials may follow. As in curl, another port is another server, but a host may move up to HTTPS.
fn is_same_site(from: &Uri, to: &Uri) -> bool {
    let is_secure = |url: &Uri| url.scheme() == Some(&Scheme::HTTPS);
    let is_same_host = from.host().zip(to.host()).is_some_and(|(from, to)| from.eq_ignore_ascii_case(to));
    match (is_secure(from), is_secure(to)) {
        (true, false) => false,
        (false, true) => is_same_host,
        _ => is_same_host && super::port(from) == super::port(to),
    }
}
