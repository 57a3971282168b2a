//! What a connection's bytes travel on.

use std::io;

use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::net::unix::pipe;

pub enum Stream {
    Tcp(TcpStream),
    /// The two directions of an ssh session.
    Pipes(pipe::Receiver, pipe::Sender),
}

impl From<TcpStream> for Stream {
    fn from(stream: TcpStream) -> Stream {
        Stream::Tcp(stream)
    }
}

impl Stream {
    pub(crate) fn send_without_delay(&self) -> io::Result<()> {
        match self {
            Stream::Tcp(stream) => stream.set_nodelay(true),
            Stream::Pipes(..) => Ok(()),
        }
    }

    /// Waits until there may be something to read, or room to write if `interest` asks for that too.
    pub(crate) async fn ready(&self, interest: Interest) -> io::Result<()> {
        match self {
            Stream::Tcp(stream) => stream.ready(interest).await.map(drop),
            Stream::Pipes(incoming, outgoing) => {
                let poll = |context: &mut std::task::Context| match incoming.poll_read_ready(context) {
                    std::task::Poll::Pending if interest.is_writable() => outgoing.poll_write_ready(context),
                    polled => polled,
                };
                std::future::poll_fn(poll).await
            }
        }
    }

    pub(crate) fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Stream::Tcp(stream) => stream.try_read(buffer),
            Stream::Pipes(incoming, _) => incoming.try_read(buffer),
        }
    }

    pub(crate) fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Stream::Tcp(stream) => stream.try_write(bytes),
            Stream::Pipes(_, outgoing) => outgoing.try_write(bytes),
        }
    }
}
