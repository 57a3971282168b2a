//! A scripted minion, which can say what a real one never would.

use natron_bus::minion::{Admission, FromMaster, FromMinion, JobRequest, MinionReport, Reply, Resumption};
use natron_bus::{BusError, Connection, Connector, KeyPair, encode};
use natron_model::{Jid, PillarRequest};
use natron_value::Map;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;

use super::{Fleet, PATIENCE};

pub type MinionEnd = Connection<FromMaster, FromMinion>;

/// What it sends leaves only while it receives.
pub struct Peer {
    connection: MinionEnd,
    runtime: Runtime,
}

pub fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

pub fn any_jid() -> Jid {
    "20200101000000000000".parse().unwrap()
}

pub async fn connect(port: u16, connector: &Connector) -> Result<MinionEnd, BusError> {
    Connection::connect(TcpStream::connect(("127.0.0.1", port)).await?, connector, |_| true).await
}

impl Peer {
    pub fn connect(fleet: &Fleet, key: &KeyPair) -> Peer {
        Peer::connect_to(fleet.port, key)
    }

    pub fn connect_to(port: u16, key: &KeyPair) -> Peer {
        let runtime = runtime();
        Peer { connection: runtime.block_on(connect(port, &Connector::new(key).unwrap())).unwrap(), runtime }
    }

    pub fn enrol(fleet: &Fleet, id: &str, key: &KeyPair) -> (Peer, Admission) {
        let mut peer = Peer::connect(fleet, key);
        peer.send(&FromMinion::Enrol { id: id.parse().unwrap(), autosign_grains: Default::default() });
        let Ok(FromMaster::Admission(admission)) = peer.receive() else { panic!("the enrolment was not answered") };
        (peer, admission)
    }

    /// Accepted and connected as a daemon, with `claims` as both its grains and its config.
    pub fn join(fleet: &Fleet, id: &str, claims: Map) -> Peer {
        let (mut peer, admission) = Peer::enrol(fleet, id, &KeyPair::generate());
        assert_eq!(admission, Admission::Accepted);
        peer.introduce(claims);
        assert!(matches!(peer.receive(), Ok(FromMaster::Welcome { .. })));
        peer
    }

    pub fn introduce(&self, claims: Map) {
        let report = MinionReport { grains: claims.clone(), opts: claims };
        self.send(&FromMinion::Introduce { report, daemon: Some(Resumption::default()) });
    }

    pub fn send(&self, message: &FromMinion) {
        self.connection.sender().send(message).unwrap();
    }

    /// Sends `message` with some of its bytes replaced, to get past the checks of its types.
    pub fn send_altered(&self, message: &FromMinion, from: &str, to: &str) {
        let mut bytes = encode(message).unwrap();
        let at = bytes.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        bytes[at..at + from.len()].copy_from_slice(to.as_bytes());
        self.connection.sender().send_encoded(bytes);
    }

    pub fn receive(&mut self) -> Result<FromMaster, BusError> {
        let receive = async { tokio::time::timeout(PATIENCE, self.connection.receive()).await };
        self.runtime.block_on(receive).expect("the master neither spoke nor hung up")
    }

    /// Lets what it has sent leave, when no answer can come.
    pub fn flush(&mut self) {
        let moment = std::time::Duration::from_millis(10);
        let _ = self.runtime.block_on(async { tokio::time::timeout(moment, self.connection.receive()).await });
    }

    /// Skips other messages. Once it returns, the master has also dealt with all that was sent before.
    pub fn ask(&mut self, request: JobRequest) -> Reply {
        self.send(&FromMinion::Ask { serial: 0, jid: any_jid(), request: Box::new(request) });
        loop {
            if let FromMaster::Reply { reply, .. } = self.receive().unwrap() {
                return *reply;
            }
        }
    }

    pub fn pillar(&mut self) -> Map {
        match self.ask(JobRequest::Pillar(PillarRequest::default())) {
            Reply::Pillar(pillar) => pillar,
            other => panic!("no pillar: {other:?}"),
        }
    }

    /// All that the master still says before it hangs up.
    pub fn last_words(mut self) -> Vec<FromMaster> {
        std::iter::from_fn(|| self.receive().ok()).collect()
    }
}
