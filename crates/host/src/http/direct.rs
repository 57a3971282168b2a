//! Requests to a service's own API, over a Unix socket or plain TCP. No proxy is asked and no redirect is followed.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use ureq::config::Config;
use ureq::http::Uri;
use ureq::http::header::CONTENT_LENGTH;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, TcpConnector, Transport,
};
use ureq::{Agent, Error, SendBody};

use super::exchange::{CONNECT_TIMEOUT, describe};
use super::resolver::SystemResolver;
use super::{HttpError, Response};
use crate::View;

/// Where a service listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listener {
    Unix(PathBuf),
    /// A host and a port, as in a URL.
    Tcp(String),
}

pub struct DirectRequest<'a> {
    pub method: &'a str,
    /// The path and the query, already escaped.
    pub target: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    /// The content and its size.
    pub body: Option<(&'a mut dyn Read, u64)>,
    /// How long the service may stay silent. `None` waits for ever.
    pub patience: Option<Duration>,
}

impl View {
    /// Sends one request. Any status is an answer.
    pub fn http_direct(&self, listener: &Listener, request: DirectRequest<'_>) -> Result<Response, HttpError> {
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(request.patience)
            .timeout_per_write(request.patience)
            .build();
        let (agent, authority) = match listener {
            Listener::Unix(path) => (Agent::with_parts(config, UnixConnector(path.clone()), NoResolver), "localhost"),
            Listener::Tcp(authority) => {
                (Agent::with_parts(config, TcpConnector::default(), SystemResolver), authority.as_str())
            }
        };
        let url = format!("http://{authority}{}", request.target);
        let mut head = ureq::http::Request::builder().method(request.method).uri(url);
        for (name, value) in request.headers {
            head = head.header(*name, *value);
        }
        let response = match request.body {
            Some((content, size)) => {
                head.header(CONTENT_LENGTH, size).body(SendBody::from_reader(content)).map(|whole| agent.run(whole))
            }
            None => head.body(()).map(|whole| agent.run(whole)),
        };
        let response = response.map_err(|error| HttpError(error.to_string()))?;
        response.map(Response::from).map_err(|error| HttpError(describe(error)))
    }
}

/// ureq wants an address for every request, though a Unix socket has no use for one.
#[derive(Debug)]
struct NoResolver;

impl Resolver for NoResolver {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, Error> {
        let mut addresses = self.empty();
        addresses.push(SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)));
        Ok(addresses)
    }
}

#[derive(Debug)]
struct UnixConnector(PathBuf);

impl Connector for UnixConnector {
    type Out = UnixTransport;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<UnixTransport>, Error> {
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(UnixTransport { stream: UnixStream::connect(&self.0)?, buffers }))
    }
}

#[derive(Debug)]
struct UnixTransport {
    stream: UnixStream,
    buffers: LazyBuffers,
}

impl Transport for UnixTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let timeout = timeout.for_write();
        self.stream.set_write_timeout(timeout.not_zero().map(|left| *left))?;
        self.stream.write_all(&self.buffers.output()[..amount]).map_err(|error| failure(error, timeout))
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let timeout = timeout.for_read();
        self.stream.set_read_timeout(timeout.not_zero().map(|left| *left))?;
        let received = loop {
            match self.stream.read(self.buffers.input_append_buf()) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => break result.map_err(|error| failure(error, timeout))?,
            }
        };
        self.buffers.input_appended(received);
        Ok(received > 0)
    }

    /// ureq asks this before it uses a connection again, and each serves one request.
    fn is_open(&mut self) -> bool {
        false
    }
}

fn failure(error: io::Error, timeout: NextTimeout) -> Error {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => Error::Timeout(timeout.reason),
        _ => Error::Io(error),
    }
}
