//! Which proxy a request goes through.

use std::net::IpAddr;

use ipnet::IpNet;
use natron_value::{Map, Value};
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use super::HttpError;

/// Salt's `proxy_*` and `no_proxy` settings. It has no `Debug`, since it may hold a password.
#[derive(Clone)]
pub(super) struct ProxySettings {
    host: Option<String>,
    port: Option<String>,
    user: Option<String>,
    password: Option<String>,
    exceptions: Vec<String>,
}

impl ProxySettings {
    pub fn from_opts(opts: &Map) -> ProxySettings {
        let setting = |key: &str| opts.get(key).filter(|value| value.is_truthy());
        let text = |key: &str| setting(key).map(Value::to_string);
        let exceptions = match setting("no_proxy") {
            Some(Value::List(hosts)) => hosts.iter().map(Value::to_string).collect(),
            other => other.map(Value::to_string).into_iter().collect(),
        };
        ProxySettings {
            host: text("proxy_host"),
            port: text("proxy_port"),
            user: text("proxy_username"),
            password: text("proxy_password"),
            exceptions,
        }
    }

    /// The proxy of the settings, or else the one that the usual variables name for the URL's scheme.
    pub(super) fn choose(&self, url: &Uri, env: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>, HttpError> {
        if self.exceptions.iter().any(|list| is_excepted(list, url)) {
            return Ok(None);
        }
        if let Some(host) = &self.host {
            return self.configured(host).map(Some);
        }
        let variable = |name: &str| {
            let mut spellings = [name.to_owned(), name.to_uppercase()].into_iter();
            spellings.find_map(|name| env(&name).filter(|value| !value.is_empty()).map(|value| (name, value)))
        };
        if variable("no_proxy").is_some_and(|(_, list)| is_excepted(&list, url)) {
            return Ok(None);
        }
        let for_scheme = format!("{}_proxy", url.scheme_str().unwrap_or_default());
        let Some((name, value)) = variable(&for_scheme).or_else(|| variable("all_proxy")) else { return Ok(None) };
        let value = value.trim();
        let (scheme, after_scheme) = value.split_once("://").unwrap_or(("http", value));
        // Otherwise a part of the login would pass for the host, which errors name.
        if after_scheme.rsplit_once('@').is_some_and(|(login, _)| login.contains(['/', '?', '#'])) {
            return Err(HttpError(format!("a /, ? or # in the login of {name} must be written %2F, %3F or %23")));
        }
        let proxy = Proxy::new(&format!("{scheme}://{after_scheme}"));
        proxy.map(Some).map_err(|_| HttpError(format!("{name} is not the URL of a proxy")))
    }

    fn configured(&self, host: &str) -> Result<Proxy, HttpError> {
        let port = self.port.as_ref().and_then(|port| port.parse().ok());
        let port = port.ok_or_else(|| HttpError("proxy_host is set, so proxy_port must be a port's number".into()))?;
        let not_a_host = || HttpError("proxy_host must be a host's name or address, and nothing more".into());
        let host = match bare(host).parse() {
            Ok(IpAddr::V6(address)) => format!("[{address}]"),
            _ if host.contains(['/', ':', '@', '?', '#']) => return Err(not_a_host()),
            _ => host.to_owned(),
        };
        let mut proxy = Proxy::builder(ProxyProtocol::Http).host(&host).port(port);
        if let Some(user) = &self.user {
            proxy = proxy.username(user).password(self.password.as_deref().unwrap_or_default());
        }
        proxy.build().map_err(|_| not_a_host())
    }
}

/// Whether a `no_proxy` list covers a URL. Its entries are `*`, domains, addresses and networks, and may have a port.
fn is_excepted(list: &str, url: &Uri) -> bool {
    let host = bare(url.host().unwrap_or_default()).trim_end_matches('.').to_ascii_lowercase();
    let own_port = format!(":{}", super::port(url));
    list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty()).any(|entry| {
        let has_port = entry.matches(':').count() == 1 || entry.contains("]:");
        let entry = if has_port { entry.strip_suffix(&own_port) } else { Some(entry) };
        entry.is_some_and(|entry| covers(&bare(entry).to_ascii_lowercase(), &host))
    })
}

fn covers(entry: &str, host: &str) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(address) = host.parse::<IpAddr>() {
        let network = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from));
        let is_wildcard_match = entry.strip_suffix('*').is_some_and(|start| host.starts_with(start));
        return is_wildcard_match || network.is_ok_and(|network| network.contains(&address));
    }
    let domain = entry.trim_start_matches('*').trim_matches('.');
    host.strip_suffix(domain).is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

/// An IPv6 address without its brackets.
pub(super) fn bare(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;

    #[test]
    fn no_proxy_covers_domains_addresses_and_networks() {
        for (list, host, is_covered) in [
            ("site.test", "site.test", true),
            ("site.test", "a.b.SITE.test.", true),
            ("site.test", "website.test", false),
            ("other.test, .Site.test", "site.test", true),
            ("*.site.test", "www.site.test", true),
            ("*", "10.0.0.1", true),
            (",.", "site.test", false),
            ("10.0.0.0/8", "10.2.3.4", true),
            ("10.0.0.0/8", "11.2.3.4", false),
            ("10.2.*", "10.2.3.4", true),
            ("3.4", "10.2.3.4", false),
            ("::1", "[0::1]:8080", true),
            ("[::1]:8080", "[::1]:8080", true),
            ("site.test:80", "site.test", true),
            ("site.test:80", "site.test:8080", false),
        ] {
            assert_eq!(is_excepted(list, &format!("http://{host}/").parse().unwrap()), is_covered, "{list} {host}");
        }
    }

    #[test]
    fn settings_come_before_variables_and_each_scheme_has_its_own() {
        let chosen = |opts: Map, variables: &[(&str, &str)], url: &str| {
            let env = |wanted: &str| variables.iter().find(|(name, _)| *name == wanted).map(|it| it.1.to_owned());
            match ProxySettings::from_opts(&opts).choose(&url.parse().unwrap(), env) {
                Ok(proxy) => proxy.map_or("direct".to_owned(), |proxy| proxy.host().to_owned()),
                Err(error) => error.to_string(),
            }
        };
        let variables = [("https_proxy", "secure:1"), ("HTTPS_PROXY", "upper:1"), ("http_proxy", "")];
        assert_eq!(chosen(Map::new(), &variables, "https://a/"), "secure");
        assert_eq!(chosen(Map::new(), &variables, "http://a/"), "direct");
        assert_eq!(chosen(Map::new(), &[("ALL_PROXY", "socks5h://any")], "http://a/"), "any");
        assert_eq!(chosen(map! { "proxy_host" => "", "proxy_port" => 0 }, &variables, "https://a/"), "secure");
        assert_eq!(chosen(map! { "proxy_host" => "::1", "proxy_port" => 1 }, &variables, "https://a/"), "[::1]");
        assert_eq!(chosen(map! { "no_proxy" => vec!["a"] }, &variables, "https://a/"), "direct");
        assert!(chosen(map! { "proxy_host" => "own" }, &[], "http://a/").contains("proxy_port"));
        assert!(chosen(Map::new(), &[("http_proxy", "http://me:12/34@p")], "http://a/").contains("%2F"));
        for value in ["p:1", "p:1/", " p:1/ ", "p/", "me:word@p:1/", "http://p:1/"] {
            assert_eq!(chosen(Map::new(), &[("http_proxy", value)], "http://a/"), "p", "{value}");
        }
        let mistyped = [("http_proxy", "htp://me:hunter2@p")];
        assert_eq!(chosen(Map::new(), &mistyped, "http://a/"), "http_proxy is not the URL of a proxy");
    }
}
