//! One local client's connection.

use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use natron_bus::client::{ClientReply, ClientRequest, HEARTBEAT};
use natron_bus::{BusError, local};
use nix::sys::socket::{MsgFlags, recv};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufWriter};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::Mutex;

use crate::access::Peer;
use crate::ledger;
use crate::stop::OwnedTask;

/// The bounds on a request from another user than the master's own.
const LARGEST_REQUEST: u32 = 1 << 20;
const REQUEST_TIME: Duration = Duration::from_secs(30);

pub struct Client {
    pub peer: Peer,
    input: Mutex<OwnedReadHalf>,
    output: Arc<Mutex<BufWriter<OwnedWriteHalf>>>,
    _heartbeat: OwnedTask<Result<(), BusError>>,
}

impl Client {
    pub fn new(stream: UnixStream, peer: Peer, ledger: ledger::Handle) -> Client {
        let (input, output) = stream.into_split();
        let output = Arc::new(Mutex::new(BufWriter::new(output)));
        let heartbeat = OwnedTask(tokio::spawn(keep_beating(output.clone(), ledger)));
        Client { peer, input: Mutex::new(input), output, _heartbeat: heartbeat }
    }

    pub async fn receive(&self) -> anyhow::Result<ClientRequest> {
        let input = &mut *self.input.lock().await;
        if self.peer.is_masters_own() {
            return Ok(local::receive(input).await?);
        }
        let bounded = async {
            let size = input.read_u32().await?;
            ensure!(size <= LARGEST_REQUEST, "the request is larger than the limit of {LARGEST_REQUEST} bytes");
            let mut body = Vec::new();
            input.take(size.into()).read_to_end(&mut body).await?;
            Ok(natron_bus::decode(&body)?)
        };
        tokio::time::timeout(REQUEST_TIME, bounded).await.context("the request did not arrive in time")?
    }

    /// Whether it has hung up by now, as it does when it takes the master for frozen.
    pub async fn has_gone(&self) -> bool {
        let socket = self.input.lock().await.as_ref().as_raw_fd();
        recv(socket, &mut [0], MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT) == Ok(0)
    }

    /// Returns when it hangs up. It has nothing to say after its request.
    pub async fn gone(&self) {
        let _ = self.input.lock().await.read_u8().await;
    }

    pub async fn send(&self, reply: &ClientReply) -> Result<(), BusError> {
        self.send_with_more(reply, false).await
    }

    /// With `has_more`, the reply may wait in a buffer for those that follow.
    pub async fn send_with_more(&self, reply: &ClientReply, has_more: bool) -> Result<(), BusError> {
        let mut output = self.output.lock().await;
        local::send(&mut *output, reply).await?;
        if !has_more {
            output.flush().await?;
        }
        Ok(())
    }
}

async fn keep_beating(output: Arc<Mutex<BufWriter<OwnedWriteHalf>>>, ledger: ledger::Handle) -> Result<(), BusError> {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        if !ledger.is_stuck() {
            let mut output = output.lock().await;
            local::send(&mut *output, &ClientReply::Heartbeat).await?;
            output.flush().await?;
        }
    }
}
