//! Listening, TLS, and the bounds on a connection.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::Router;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use natron_config::{ApiConfig, MasterConfig, TlsFiles};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutStream;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, rustls};
use tower::ServiceExt;
use tower_http::normalize_path::NormalizePath;

use super::{Api, routes};
use crate::Master;
use crate::access::{Seats, Source};

/// For the handshake, for a request's headers and for its body, and for a client that takes nothing of an answer.
pub const PATIENCE: Duration = Duration::from_secs(30);
const LARGEST_HEADERS: usize = 32 << 10;
const MOST_STRANGERS: usize = 4;
const LINGER: Duration = Duration::from_secs(5);

/// The API's port and its TLS key, which may both need root.
pub struct Port {
    config: ApiConfig,
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
}

/// `None` unless the config asks for the API.
pub async fn bind(config: &MasterConfig) -> anyhow::Result<Option<Port>> {
    let Some(config) = config.api.clone() else { return Ok(None) };
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let tls = config.tls.as_ref().map(acceptor).transpose().context("cannot set up TLS for `rest_cherrypy`")?;
    let host = config.host.trim_matches(['[', ']']);
    let port = config.port;
    let listener = TcpListener::bind((host, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on {host}:{port} for `rest_cherrypy`"))?;
    Ok(Some(Port { config, listener, tls }))
}

impl Port {
    /// Serves in the background.
    pub fn serve(self, master: &Arc<Master>) -> anyhow::Result<()> {
        let Port { config, listener, tls } = self;
        tracing::info!("the HTTP API is on {}", listener.local_addr()?);
        if master.config.access.back_ends.is_empty() {
            tracing::warn!("nobody can log in to the HTTP API, since `external_auth` is not set");
        }
        if config.has_console {
            crate::console::take_samples(master);
        }
        let strangers = Semaphore::new(MOST_STRANGERS);
        let api = Api { master: master.clone(), config, strangers, traffic: Default::default() };
        tokio::spawn(accept(listener, tls, routes::router(api.into())));
        Ok(())
    }
}

fn acceptor(files: &TlsFiles) -> anyhow::Result<TlsAcceptor> {
    let read = |path: &Path| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let mut chain = Vec::new();
    for path in [&files.certificate].into_iter().chain(&files.chain) {
        let found: Vec<_> = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<_, _>>().unwrap_or_default();
        ensure!(!found.is_empty(), "{} holds no certificate in PEM form", path.display());
        chain.extend(found);
    }
    let key = PrivateKeyDer::from_pem_slice(&read(&files.key)?).ok();
    let key = key.with_context(|| format!("{} holds no unencrypted private key in PEM form", files.key.display()))?;
    let config = rustls::ServerConfig::builder_with_provider(natron_bus::crypto_provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .with_context(|| format!("cannot use {} with {}", files.certificate.display(), files.key.display()))?;
    Ok(Arc::new(config).into())
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let seats = Seats::default();
    loop {
        let Ok((stream, address)) =
            listener.accept().await.inspect_err(|error| tracing::warn!("the HTTP API: {error}"))
        else {
            tokio::time::sleep(Duration::from_millis(500)).await;
            continue;
        };
        let source = Source::from(address.ip());
        let tls = tls.clone();
        let router = router.clone();
        let Some(seat) = seats.take(source) else { continue };
        tokio::spawn(async move {
            if let Err(error) = serve(stream, tls, router, source).await {
                tracing::debug!("the HTTP client {address}: {error:#}");
            }
            drop(seat);
        });
    }
}

async fn serve(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router, source: Source) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(PATIENCE));
    let stream = Box::pin(stream);
    match tls {
        Some(tls) => converse(timeout(PATIENCE, tls.accept(stream)).await??, router, source).await,
        None => converse(stream, router, source).await,
    }
}

async fn converse(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    source: Source,
) -> anyhow::Result<()> {
    let routes = NormalizePath::trim_trailing_slash(router);
    let service = service_fn(move |mut request: hyper::Request<Incoming>| {
        request.extensions_mut().insert(source);
        routes.clone().oneshot(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LARGEST_HEADERS);
    let served = builder.title_case_headers(true).serve_connection(TokioIo::new(&mut stream), service).await;
    // Closing on unread data resets the connection, and a client that is still sending would lose its refusal.
    let drain = async {
        let _ = stream.shutdown().await;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = timeout(LINGER, drain).await;
    Ok(served?)
}
