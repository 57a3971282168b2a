//! `network.connect`.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, UdpSocket};
use std::time::Duration;

use natron_engine::Context;
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

arguments! {
    /// Tells whether a port answers, as `result` and `comment`.
    #[nature(read_only, varies)]
    pub struct Connect for "network.connect" {
        /// The name or address.
        host: String,
        /// The port.
        port: Option<u16>,
        /// `tcp`, or `udp` for a port that answers any datagram.
        proto: String = "tcp",
        /// How many seconds to wait.
        timeout: Duration = 5,
        /// `ipv4` or `ipv6`.
        family: Option<String>,
    }
}

pub fn connect(_: &Context, args: Connect) -> CallResult<Map> {
    let answer = |result: bool, comment: &str| Ok(map! { "result" => result, "comment" => comment });
    let host = &args.host;
    if host.is_empty() {
        return answer(false, "Required argument, host, is missing.");
    }
    let Some(port) = args.port.filter(|port| *port != 0) else {
        return answer(false, "Required argument, port, is missing.");
    };
    let protocol = if args.proto == "udp" { "udp" } else { "tcp" };
    let is_of_family = |address: &SocketAddr| match args.family.as_deref() {
        Some("ipv4") => address.is_ipv4(),
        Some("ipv6") => address.is_ipv6(),
        _ => true,
    };
    let Some(address) = natron_nss::addresses(host.as_str(), port).into_iter().flatten().find(is_of_family) else {
        return answer(false, &format!("Unable to resolve host {host} on {protocol} port {port}"));
    };
    let reached = match protocol {
        "udp" => exchange_datagram(address, args.timeout),
        _ => TcpStream::connect_timeout(&address, args.timeout).map(drop),
    };
    let verdict = if reached.is_ok() { "Successfully connected" } else { "Unable to connect" };
    answer(reached.is_ok(), &format!("{verdict} to {host} ({}) on {protocol} port {port}", address.ip()))
}

fn exchange_datagram(address: SocketAddr, timeout: Duration) -> io::Result<()> {
    let any: IpAddr = if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(address)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.send(b"natron")?;
    socket.recv(&mut [0; 255]).map(drop)
}
