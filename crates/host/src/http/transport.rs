//! The two links in ureq's chain of connectors that Natron brings itself: plain HTTP through a proxy, and TLS.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use natron_tls::{Check, NameRules, Verifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::http::Uri;
use ureq::http::uri::Scheme;
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, SocksConnector,
    TcpConnector, Transport, TransportAdapter,
};
use ureq::{Agent, Error, Proxy, ProxyProtocol};

use super::ClientCertificate;

/// The first link that applies opens the connection, and the last adds TLS to it.
pub(super) fn connector(tls: TlsConnector) -> impl Connector {
    ForwardingConnector
        .chain(SocksConnector::default())
        .chain(ConnectProxyConnector::default())
        .chain(TcpConnector::default())
        .chain(tls)
}

/// Whether the proxy is sent the request itself. Proxies commonly allow tunnels to port 443 alone.
pub(super) fn forwards(proxy: &Proxy, url: &Uri) -> bool {
    url.scheme() == Some(&Scheme::HTTP) && matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https)
}

#[derive(Debug)]
struct ForwardingConnector;

impl Connector for ForwardingConnector {
    type Out = Forwarding;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<Forwarding>, Error> {
        let Some(proxy) = details.config.proxy().filter(|proxy| forwards(proxy, details.uri)) else { return Ok(None) };
        let direct = Agent::config_builder().proxy(None).build();
        let to_proxy = ConnectionDetails {
            uri: proxy.uri(),
            addrs: details.resolver.resolve(proxy.uri(), &direct, details.timeout)?,
            config: &direct,
            current_time: details.current_time.clone(),
            run_connector: details.run_connector.clone(),
            register_shutdown: details.register_shutdown.clone(),
            ..*details
        };
        Ok(Some(Forwarding {
            proxy: TransportAdapter::new((details.run_connector)(&to_proxy)?, details.current_time.clone()),
            origin: details.uri.authority().map(|authority| format!("http://{authority}")),
        }))
    }
}

/// A connection to a proxy for one request, whose first line it turns from `GET /path` into `GET http://host/path`.
struct Forwarding {
    proxy: TransportAdapter,
    /// Taken once it has been sent.
    origin: Option<String>,
}

impl Transport for Forwarding {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.proxy.get_mut().buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let Some(origin) = self.origin.take() else { return self.proxy.get_mut().transmit_output(amount, timeout) };
        let start = &self.buffers().output()[..amount];
        let path_start = memchr::memchr(b' ', start).map_or(0, |space| space + 1);
        let absolute = [&start[..path_start], origin.as_bytes(), &start[path_start..]].concat();
        self.proxy.set_timeout(timeout);
        Ok(self.proxy.write_all(&absolute)?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.proxy.get_mut().await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.proxy.get_mut().is_open()
    }
}

impl std::fmt::Debug for Forwarding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Forwarding")
    }
}

/// ureq's own takes no verifier of certificates.
#[derive(Clone, Debug)]
pub(super) struct TlsConnector {
    pub verify: bool,
    pub ca_bundle: Option<PathBuf>,
    pub client_certificate: Option<ClientCertificate>,
}

impl TlsConnector {
    fn start(&self, host: &str) -> Result<ClientConnection, Error> {
        let name = ServerName::try_from(super::proxy::bare(host).to_owned());
        let name = name.map_err(|_| Error::Tls("the URL's host is neither a valid name nor an address"))?;
        // Deprecated only for lacking post-quantum key exchange.
        #[allow(deprecated)]
        let provider = rustls::crypto::ring::default_provider();
        let verifier = if self.verify {
            let trusted = natron_tls::trusted_certificates(self.ca_bundle.as_deref());
            let setting = if self.ca_bundle.is_some() { "the ca_bundle" } else { "SSL_CERT_FILE" };
            let trusted = trusted.map_err(|reason| Error::Other(format!("cannot use {setting} {reason}").into()))?;
            Verifier::new(Check::IssuerAndName(NameRules::Curl), trusted, &provider)
        } else {
            Verifier::new(Check::Nothing, Vec::new(), &provider)
        };
        let identity = self.client_certificate.as_ref().map(|files| load_identity(files, &provider)).transpose();
        let identity = identity.map_err(|reason| Error::Other(format!("cannot use the cert {reason}").into()))?;
        let config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match identity {
            Some(identity) => config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => config.with_no_client_auth(),
        };
        Ok(ClientConnection::new(Arc::new(config), name)?)
    }
}

/// The certificate is left to the server to judge, since rustls would refuse one of version 1. An error names the file.
fn load_identity(files: &ClientCertificate, provider: &CryptoProvider) -> Result<CertifiedKey, String> {
    let chain = natron_tls::read_certificates(&files.chain)?;
    let of_key = |reason: String| format!("{}: {reason}", files.key.display());
    let key = PrivateKeyDer::from_pem_file(&files.key).map_err(|error| of_key(format!("no private key: {error}")))?;
    let key = provider.key_provider.load_private_key(key).map_err(|error| of_key(error.to_string()))?;
    Ok(CertifiedKey::new(chain, key))
}

impl<In: Transport> Connector<In> for TlsConnector {
    type Out = Either<In, Tls>;

    fn connect(&self, details: &ConnectionDetails, chained: Option<In>) -> Result<Option<Self::Out>, Error> {
        let plain = match chained {
            Some(plain) if details.needs_tls() => plain,
            other => return Ok(other.map(Either::A)),
        };
        let mut session = self.start(details.uri.host().unwrap_or_default())?;
        let mut socket = TransportAdapter::new(plain.boxed(), details.current_time.clone());
        socket.set_timeout(details.timeout);
        session.complete_io(&mut socket)?;
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Either::B(Tls { buffers, stream: StreamOwned::new(session, socket) })))
    }
}

pub(super) struct Tls {
    buffers: LazyBuffers,
    stream: StreamOwned<ClientConnection, TransportAdapter>,
}

impl Transport for Tls {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let received = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(received);
        Ok(received > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for Tls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Tls")
    }
}
