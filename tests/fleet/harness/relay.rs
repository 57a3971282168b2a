//! A link between a minion and its master that a test can silence and cut.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::Fleet;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Flow {
    #[default]
    BothWays,
    OnlyToMinion,
    OnlyToMaster,
    /// Not even the end of a connection gets through.
    Silent,
}

pub struct Relay {
    pub port: u16,
    flow: watch::Sender<Flow>,
    cuts: watch::Sender<()>,
    _runtime: Runtime,
}

impl Relay {
    /// Makes the minion go through a relay, from its next start.
    pub fn before(fleet: &Fleet, id: &str) -> Relay {
        let relay = Relay::new(fleet);
        fleet.minion(id).configure(&format!("master_port: {}", relay.port));
        relay
    }

    pub fn new(fleet: &Fleet) -> Relay {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let flow = watch::Sender::default();
        let cuts = watch::Sender::default();
        runtime.spawn(serve(listener, fleet.port, flow.clone(), cuts.clone()));
        Relay { port, flow, cuts, _runtime: runtime }
    }

    /// What may not pass is held back until it may.
    pub fn allow(&self, flow: Flow) {
        self.flow.send_replace(flow);
    }

    /// Closes the connections, loses what was held back, and lets new ones through.
    pub fn cut(&self) {
        self.cuts.send_replace(());
        self.allow(Flow::BothWays);
    }
}

async fn serve(listener: TcpListener, port: u16, flow: watch::Sender<Flow>, cuts: watch::Sender<()>) {
    while let Ok((minion, _)) = listener.accept().await {
        let Ok(master) = TcpStream::connect(("127.0.0.1", port)).await else { continue };
        let _ = [&minion, &master].map(|stream| stream.set_nodelay(true));
        let (from_minion, to_minion) = minion.into_split();
        let (from_master, to_master) = master.into_split();
        let up = pass(from_minion, to_master, flow.subscribe(), Flow::OnlyToMaster);
        let down = pass(from_master, to_minion, flow.subscribe(), Flow::OnlyToMinion);
        let mut cuts = cuts.subscribe();
        tokio::spawn(async move {
            tokio::select! { biased; _ = cuts.changed() => {} _ = up => {} _ = down => {} }
        });
    }
}

async fn pass(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut flow: watch::Receiver<Flow>,
    this_way: Flow,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let read = from.read(&mut buffer).await;
        let _ = flow.wait_for(|flow| [Flow::BothWays, this_way].contains(flow)).await;
        match read? {
            0 => return Ok(()),
            count => to.write_all(&buffer[..count]).await?,
        }
    }
}
