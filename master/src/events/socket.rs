//! The ZeroMQ PUB socket for programs on the master's host.
//!
//! The `zeromq` crate queues without limit for a subscriber that does not read, and cannot drop one. So its
//! socket is an inner one, and each subscriber reaches it through a relay that always reads, and that hangs up
//! on a subscriber who falls too far behind.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use natron_bus::local;
use natron_value::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Semaphore, mpsc};
use zeromq::{PubSocket, Socket, SocketSend, ZmqMessage};

use super::Hub;

/// How many bytes may wait for one subscriber.
const BACKLOG: usize = 32 << 20;
const MAX_SUBSCRIBERS: usize = 32;

pub struct EventSocket {
    listener: UnixListener,
    inner_path: PathBuf,
}

impl EventSocket {
    pub fn bind(data_dir: &Path) -> anyhow::Result<EventSocket> {
        let path = data_dir.join("events.sock");
        let listener = local::listen(&path).with_context(|| format!("cannot listen on {}", path.display()))?;
        Ok(EventSocket { listener, inner_path: data_dir.join(".events") })
    }

    pub async fn serve(self, hub: Hub) {
        let places = Arc::new(Semaphore::new(MAX_SUBSCRIBERS));
        let mut is_publishing = false;
        loop {
            let admit = async {
                let (subscriber, _) = self.listener.accept().await?;
                let place = places.clone().try_acquire_owned();
                let place = place.with_context(|| format!("there is a limit of {MAX_SUBSCRIBERS} subscribers"))?;
                // The crate's socket takes megabytes, so it waits for the first subscriber.
                if !is_publishing {
                    self.start_publishing(&hub, places.clone()).await?;
                    is_publishing = true;
                }
                let inner = local::connect(&self.inner_path)?;
                inner.set_nonblocking(true)?;
                let inner = UnixStream::from_std(inner)?;
                tokio::spawn(async move {
                    if let Err(error) = relay(inner, subscriber).await {
                        tracing::warn!("dropped a subscriber of the event socket: {error}");
                    }
                    drop(place);
                });
                anyhow::Ok(())
            };
            if let Err(error) = admit.await {
                tracing::warn!("cannot take a subscriber of the event socket: {error:#}");
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        }
    }

    async fn start_publishing(&self, hub: &Hub, places: Arc<Semaphore>) -> anyhow::Result<()> {
        let listener = local::listen(&self.inner_path).with_context(|| self.inner_path.display().to_string())?;
        let mut socket = PubSocket::new();
        socket.bind_listener(listener.into_std()?).await?;
        let mut events = hub.relay("the event socket", move || places.available_permits() < MAX_SUBSCRIBERS);
        tokio::spawn(async move {
            while let Some(event) = events.next().await {
                let mut message = ZmqMessage::from(event.tag.clone());
                message.push_back(json::dump(&event.data.clone().into_inner().into(), &json::Style::default()).into());
                if let Err(error) = socket.send(message).await {
                    tracing::warn!("cannot publish on the event socket: {error}");
                }
                // Lets the relays keep up, so that the crate's own queues stay short.
                tokio::task::yield_now().await;
            }
        });
        Ok(())
    }
}

/// Returns when either side has gone, and fails if the subscriber has fallen behind.
async fn relay(mut inner: UnixStream, mut subscriber: UnixStream) -> anyhow::Result<()> {
    let (mut from_inner, mut to_inner) = inner.split();
    let (mut from_subscriber, mut to_subscriber) = subscriber.split();
    let room = Semaphore::new(BACKLOG);
    let (queue, mut queued) = mpsc::unbounded_channel();
    let drain = async {
        let mut buffer = vec![0; 256 << 10];
        while let Ok(size @ 1..) = from_inner.read(&mut buffer).await {
            let Ok(share) = room.try_acquire_many(size as u32) else {
                bail!("it is more than {} MiB behind", BACKLOG >> 20);
            };
            let _ = queue.send((buffer[..size].to_vec(), share));
        }
        Ok(())
    };
    let deliver = async {
        while let Some((bytes, _share)) = queued.recv().await
            && to_subscriber.write_all(&bytes).await.is_ok()
        {}
    };
    tokio::select! {
        drained = drain => drained,
        () = deliver => Ok(()),
        _ = tokio::io::copy(&mut from_subscriber, &mut to_inner) => Ok(()),
    }
}
