//! An authenticated connection: the wire, driven on a socket, with heartbeats.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};

use crate::minion::{FromMaster, FromMinion};
use crate::outbox::{Outbox, Sender};
use crate::wire::Wire;
use crate::zmtp::Socket;
use crate::{Acceptor, BusError, Connector, MAX_MESSAGE, PublicKey, Stream, decode, pieces};

/// The most that a handshake may take.
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(30);

/// How much is encrypted ahead of the socket, and read from it at a time.
const BUFFER_SIZE: usize = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// A heartbeat goes out after this long without another message.
    pub heartbeat: Duration,
    /// A peer that has been silent this long is taken for gone.
    pub patience: Duration,
}

impl Timing {
    /// The peer may miss three heartbeats.
    pub fn with_heartbeat(interval: Duration) -> Timing {
        let heartbeat = interval.clamp(Duration::from_millis(100), Duration::from_secs(3600));
        Timing { heartbeat, patience: heartbeat * 7 / 2 }
    }
}

impl Default for Timing {
    fn default() -> Timing {
        Timing::with_heartbeat(Duration::from_secs(10))
    }
}

/// Receives `In` and sends `Out`. Nothing moves in either direction unless [`Connection::receive`] is awaited.
pub struct Connection<In, Out> {
    pump: Box<Pump>,
    peer_key: PublicKey,
    messages: PhantomData<fn(Out) -> In>,
}

impl Connection<FromMinion, FromMaster> {
    /// The master's end. The peer has proved that it holds its key, but the key may be anybody's.
    pub async fn accept(stream: TcpStream, acceptor: &Acceptor) -> Result<Self, BusError> {
        Connection::shake_hands(stream.into(), Wire::new(Socket::Router, acceptor.start()?)).await
    }

    /// For a peer that ssh has authenticated. Its introduction may come with the end of the handshake.
    pub async fn accept_trusted(stream: Stream, acceptor: &Acceptor) -> Result<Self, BusError> {
        let mut wire = Wire::new(Socket::Router, acceptor.start()?);
        wire.inbound.limit = MAX_MESSAGE;
        Connection::shake_hands(stream, wire).await
    }
}

impl Connection<FromMaster, FromMinion> {
    /// The minion's end. `is_trusted` judges the master's key before anything is sent to it.
    pub async fn connect(
        stream: impl Into<Stream>,
        connector: &Connector,
        is_trusted: impl FnOnce(PublicKey) -> bool,
    ) -> Result<Self, BusError> {
        let wire = Wire::new(Socket::Dealer, connector.start()?);
        let mut connection = Connection::shake_hands(stream.into(), wire).await?;
        if !is_trusted(connection.peer_key) {
            return Err(BusError::WrongMasterKey(connection.peer_key));
        }
        connection.trust();
        Ok(connection)
    }
}

impl<In: DeserializeOwned, Out> Connection<In, Out> {
    async fn shake_hands(stream: Stream, wire: Wire) -> Result<Self, BusError> {
        stream.send_without_delay()?;
        let now = Instant::now();
        let outbox = Arc::default();
        let timing = Timing::default();
        let mut pump = Box::new(Pump { stream, wire, outbox, timing, last_heard: now, last_sent: now });
        let handshake = async {
            loop {
                match pump.wire.peer_key() {
                    Some(key) => return key,
                    None => pump.turn(Instant::now() + HANDSHAKE_TIME).await?,
                }
            }
        };
        let peer_key = timeout(HANDSHAKE_TIME, handshake).await.map_err(|_| BusError::SlowHandshake)??;
        pump.last_heard = Instant::now();
        Ok(Connection { pump, peer_key, messages: PhantomData })
    }

    pub fn peer_key(&self) -> PublicKey {
        self.peer_key
    }

    pub fn sender(&self) -> Sender<Out> {
        Sender::new(self.pump.outbox.clone())
    }

    /// Lets the peer send messages of the full size.
    pub fn trust(&mut self) {
        self.pump.wire.inbound.limit = MAX_MESSAGE;
    }

    pub fn set_timing(&mut self, timing: Timing) {
        self.pump.timing = timing;
    }

    /// The next message. It can be cancelled without loss.
    pub async fn receive(&mut self) -> Result<In, BusError> {
        let pump = &mut self.pump;
        loop {
            pump.outbox.check_open()?;
            if let Some(message) = pump.wire.inbound.complete.pop_front() {
                return decode(&message);
            }
            let deadline = pump.queue_outbound()?;
            pump.turn(deadline).await?;
            if pump.last_heard.elapsed() >= pump.timing.patience {
                return Err(BusError::Silent(pump.timing.patience.as_secs()));
            }
        }
    }
}

struct Pump {
    stream: Stream,
    wire: Wire,
    outbox: Arc<Outbox>,
    timing: Timing,
    last_heard: Instant,
    last_sent: Instant,
}

impl Pump {
    /// Encrypts what is waiting, or a heartbeat if one is due. Returns when to look again at the latest.
    fn queue_outbound(&mut self) -> Result<Instant, BusError> {
        let now = Instant::now();
        while self.wire.outbound.len() < BUFFER_SIZE
            && let Some(piece) = self.outbox.next_piece()
        {
            self.wire.send(&piece)?;
            self.last_sent = now;
        }
        if now >= self.last_sent + self.timing.heartbeat {
            if self.wire.outbound.is_empty() {
                self.wire.send(&pieces::HEARTBEAT_PIECE)?;
            }
            self.last_sent = now;
        }
        Ok((self.last_sent + self.timing.heartbeat).min(self.last_heard + self.timing.patience))
    }

    /// Waits for something to do, and moves bytes each way once.
    async fn turn(&mut self, deadline: Instant) -> Result<(), BusError> {
        let mut interest = Interest::READABLE;
        if !self.wire.outbound.is_empty() {
            interest |= Interest::WRITABLE;
        }
        // A peer that never pauses must not keep other connections from their turn.
        tokio::task::coop::consume_budget().await;
        tokio::select! {
            ready = self.stream.ready(interest) => ready?,
            () = self.outbox.wake.notified() => {}
            () = sleep_until(deadline) => {}
        }
        // Reading goes on after a failed write, since the peer may have said why it left.
        let written = self.write();
        if self.read()? { Ok(()) } else { written }
    }

    fn write(&mut self) -> Result<(), BusError> {
        // Only TLS's own replies can pile up like this.
        if self.wire.outbound.len() > 4 * BUFFER_SIZE {
            return Err(BusError::Overflow);
        }
        if !self.wire.outbound.is_empty() {
            match self.stream.try_write(&self.wire.outbound) {
                Ok(count) => self.wire.outbound = self.wire.outbound.split_off(count),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Returns whether there was anything to read.
    fn read(&mut self) -> Result<bool, BusError> {
        thread_local! {
            /// Shared, so that ten thousand idle connections hold no buffers.
            static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; BUFFER_SIZE]);
        }
        BUFFER.with_borrow_mut(|buffer| match self.stream.try_read(buffer) {
            Ok(0) => Err(BusError::Closed),
            Ok(count) => {
                if self.wire.receive(&buffer[..count])? {
                    self.last_heard = Instant::now();
                }
                Ok(true)
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(error.into()),
        })
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.outbox.close();
    }
}
