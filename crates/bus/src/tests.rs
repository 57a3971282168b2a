use std::net::SocketAddr;
use std::time::Duration;

use natron_model::{Call, Jid};
use natron_value::Value;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use zeromq::{Socket as _, SocketRecv, SocketSend};

use crate::minion::{FromMaster, FromMinion, Offer};
use crate::zmtp::{self, Socket};
use crate::*;

type MasterEnd = Connection<FromMinion, FromMaster>;
type MinionEnd = Connection<FromMaster, FromMinion>;

async fn listen() -> (SocketAddr, impl Future<Output = Result<MasterEnd, BusError>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let acceptor = Acceptor::new(&KeyPair::generate()).unwrap();
    (listener.local_addr().unwrap(), async move { Connection::accept(listener.accept().await?.0, &acceptor).await })
}

fn jid() -> Jid {
    "20260101000000000000".parse().unwrap()
}

/// The minion's last handshake message goes out only while it receives, so it runs until the master is done.
async fn pair(connector: Connector) -> (Result<MasterEnd, BusError>, MinionEnd) {
    let (address, accepting) = listen().await;
    let master = tokio::spawn(accepting);
    let stream = TcpStream::connect(address).await.unwrap();
    let mut minion = Connection::connect(stream, &connector, |_| true).await.unwrap();
    let receiving = async {
        let _ = minion.receive().await;
        std::future::pending().await
    };
    let master = tokio::select! { master = master => master.unwrap(), () = receiving => unreachable!() };
    (master, minion)
}

async fn honest_pair() -> (MasterEnd, MinionEnd) {
    let key = KeyPair::generate();
    let (master, minion) = pair(Connector::new(&key).unwrap()).await;
    assert_eq!(master.as_ref().unwrap().peer_key(), key.public());
    (master.unwrap(), minion)
}

async fn refusal_of(bytes: Vec<u8>) -> String {
    let (address, accepting) = listen().await;
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(&bytes).await.unwrap();
    accepting.await.err().unwrap().to_string()
}

#[tokio::test]
async fn large_messages_arrive_whole_but_only_from_a_trusted_peer() {
    let (mut master, mut minion) = honest_pair().await;
    let call = Call::new("test.echo").arg("x".repeat(3 << 20));
    master.sender().send(&FromMaster::Offer(Offer::new(jid(), call.clone()))).unwrap();
    let received = tokio::select! { message = minion.receive() => message, _ = master.receive() => unreachable!() };
    assert!(matches!(received, Ok(FromMaster::Offer(offer)) if *offer.call.expose() == call));

    minion.sender().send(&FromMinion::Progress { jid: jid(), activity: "x".repeat(5000) }).unwrap();
    let received = tokio::select! { message = master.receive() => message, _ = minion.receive() => unreachable!() };
    assert!(matches!(received, Err(BusError::TooLarge(4096))));
}

#[tokio::test]
async fn claiming_anothers_key_fails_the_handshake() {
    let connector = Connector::claiming(&KeyPair::generate(), KeyPair::generate().public()).unwrap();
    assert!(matches!(pair(connector).await.0, Err(BusError::Tls(_))));
}

#[tokio::test]
async fn a_peer_that_does_not_read_is_dropped() {
    let (mut master, _minion) = honest_pair().await;
    let offer = FromMaster::Offer(Offer::new(jid(), Call::new("test.echo").arg("x".repeat(2 << 20))));
    (0..40).for_each(|_| master.sender().send(&offer).unwrap());
    assert!(matches!(master.receive().await, Err(BusError::Overflow)));
}

#[tokio::test]
async fn heartbeats_keep_a_link_up_and_silence_ends_it() {
    let (mut master, mut minion) = honest_pair().await;
    let timing = Timing { heartbeat: Duration::from_millis(20), patience: Duration::from_millis(500) };
    master.set_timing(timing);
    minion.set_timing(timing);
    let both = async {
        tokio::select! { _ = master.receive() => {}, _ = minion.receive() => {} }
    };
    assert!(tokio::time::timeout(2 * timing.patience, both).await.is_err());
    assert!(matches!(master.receive().await, Err(BusError::Silent(_))));
}

#[tokio::test]
async fn bad_openings_are_refused_by_name() {
    let opening = |socket, then: &[u8]| {
        let mut bytes = Vec::new();
        zmtp::write_opening(socket, &mut bytes);
        [&bytes, then].concat()
    };
    for (bytes, reason) in [
        (b"GET / HTTP/1.1\r\n".to_vec(), "greeting"),
        (opening(Socket::Router, b""), "wrong type"),
        (opening(Socket::Dealer, b"\x02\xff\xff\xff\xff\xff\xff\xff\xff"), "larger than the limit"),
        (opening(Socket::Dealer, b"\x01\x00"), "multipart"),
        (opening(Socket::Dealer, b"\x00\x04salt"), "not a Natron daemon"),
        (opening(Socket::Dealer, b"\x00\x08natron\x00\x09"), "version 9"),
    ] {
        let refusal = refusal_of(bytes).await;
        assert!(refusal.contains(reason), "{refusal}");
    }
}

/// The whole handshake runs through the `zeromq` crate's sockets: minion, its ROUTER, its DEALER, master.
#[tokio::test]
async fn speaks_zmtp_with_an_independent_implementation() {
    let (address, accepting) = listen().await;
    let master = tokio::spawn(async { accepting.await?.receive().await });
    let mut router = zeromq::RouterSocket::new();
    let mut dealer = zeromq::DealerSocket::new();
    let front = router.bind("tcp://127.0.0.1:0").await.unwrap().to_string();
    dealer.connect(&format!("tcp://{address}")).await.unwrap();
    tokio::spawn(async move {
        let mut first = router.recv().await.unwrap();
        dealer.send(first.split_off(1)).await.unwrap();
        loop {
            tokio::select! {
                Ok(mut up) = router.recv() => dealer.send(up.split_off(1)).await.unwrap(),
                Ok(mut down) = dealer.recv() => {
                    down.prepend(&first);
                    router.send(down).await.unwrap();
                }
            }
        }
    });
    let stream = TcpStream::connect(front.trim_start_matches("tcp://")).await.unwrap();
    let connector = Connector::new(&KeyPair::generate()).unwrap();
    let mut minion = Connection::connect(stream, &connector, |_| true).await.unwrap();
    minion.sender().send(&FromMinion::Claim(jid())).unwrap();
    tokio::spawn(async move { minion.receive().await });
    assert!(matches!(master.await.unwrap(), Ok(FromMinion::Claim(got)) if got == jid()));
}

#[test]
fn messages_that_would_cost_too_much_are_refused() {
    let many = [&[0xdd, 0, 0x50, 0, 0][..], &vec![0x80; 0x50_0000]].concat();
    assert!(decode::<Value>(&many).unwrap_err().to_string().contains("limit of 4000000 values"));
    assert!(decode::<Value>(&[0x91; 100_000]).unwrap_err().to_string().contains("nests deeper"));
    let bad_id = encode(&Value::from(natron_value::map! { "Enrol" => natron_value::map! { "id" => "../x" } })).unwrap();
    assert!(decode::<FromMinion>(&bad_id).unwrap_err().to_string().contains("no slash"));
}

#[test]
fn a_key_survives_being_saved() {
    let dir = tempfile::tempdir().unwrap();
    let private = dir.path().join("key.pem");
    let public = dir.path().join("key.pub");
    let key = KeyPair::load_or_create(&private).unwrap().public();
    key.save_new(&public).unwrap();
    assert_eq!(KeyPair::load_or_create(&private).unwrap().public(), key);
    assert_eq!(PublicKey::load(&public).unwrap(), Some(key));
    assert!(PublicKey::load(&private).unwrap_err().to_string().contains("key.pem"));
}

#[test]
fn an_offer_and_an_enrolment_keep_their_form_on_the_wire() {
    use natron_value::{Value, map};

    let offer: Value = decode(&encode(&FromMaster::Offer(Offer::new(jid(), Call::new("test.ping")))).unwrap()).unwrap();
    assert_eq!(offer.get("Offer").and_then(|offer| offer.get("jid")), Some(&Value::from(&jid())));
    let bare = encode(&map! { "Enrol" => map! { "id" => "web1" } }).unwrap();
    assert!(matches!(decode(&bare), Ok(FromMinion::Enrol { .. })));
}
