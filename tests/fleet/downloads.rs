//! Fetching over HTTP and TLS: proxies, redirects and certificates.
