//! The minions' port: accepts connections, and bounds those that have not yet shown an accepted key.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use natron_bus::Acceptor;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;

use crate::{Master, link};

const BACKLOG: u32 = 4096;
const MAX_STRANGERS: usize = 512;

/// When all places are taken, a stranger who has had this long makes way. So half-open connections can't lock minions out.
const FAIR_CHANCE: Duration = Duration::from_secs(2);

const PAUSE: Duration = Duration::from_millis(10);

/// The connections that are still in their handshake, oldest first. Dropping a sender evicts its connection.
type Strangers = Arc<Mutex<BTreeMap<u64, (Instant, oneshot::Sender<()>)>>>;

/// A stranger's place, given back on drop.
pub struct Place {
    strangers: Strangers,
    number: u64,
    eviction: oneshot::Receiver<()>,
}

impl Place {
    pub async fn evicted(&mut self) {
        let _ = (&mut self.eviction).await;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.strangers.lock().remove(&self.number);
    }
}

pub fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub async fn serve(listener: TcpListener, acceptor: Acceptor, master: Arc<Master>) {
    let strangers = Strangers::default();
    for number in 0.. {
        let (stream, address) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(50 * PAUSE).await;
                continue;
            }
        };
        while !make_room(&strangers) {
            tokio::time::sleep(PAUSE).await;
        }
        let (evict, eviction) = oneshot::channel();
        strangers.lock().insert(number, (Instant::now(), evict));
        let place = Place { strangers: strangers.clone(), number, eviction };
        tokio::spawn(link::serve(stream, address, place, acceptor.clone(), master.clone()));
    }
}

fn make_room(strangers: &Strangers) -> bool {
    let mut strangers = strangers.lock();
    if strangers.len() >= MAX_STRANGERS
        && let Some(oldest) = strangers.first_entry().filter(|oldest| oldest.get().0.elapsed() >= FAIR_CHANCE)
    {
        oldest.remove();
    }
    strangers.len() < MAX_STRANGERS
}
