//! `network.netstat` and `network.active_tcp`, from the kernel's tables of sockets.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use natron_engine::Context;
use natron_host::View;
use natron_model::{CallResult, Registry, arguments};
use natron_value::{Map, map};

use crate::ps::Process;
use crate::support::procfs;

/// In the order of the kernel's numbers, which start at 1.
const TCP_STATES: &str =
    "ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING";

pub fn register(registry: &mut Registry<Context>) {
    registry.add(netstat).add(active_tcp);
}

arguments! {
    /// Lists the TCP and UDP sockets, each with its addresses, user and program.
    #[nature(read_only, varies)]
    struct Netstat for "network.netstat" {}

    /// Returns the established TCP connections, numbered from 0.
    #[nature(read_only, varies)]
    struct ActiveTcp for "network.active_tcp" {}
}

struct Socket {
    protocol: &'static str,
    local: SocketAddr,
    remote: SocketAddr,
    state: &'static str,
    send_queue: u64,
    receive_queue: u64,
    uid: String,
    inode: String,
}

impl Socket {
    /// `None` for the heading.
    fn parse(protocol: &'static str, line: &str) -> Option<Socket> {
        let words: Vec<_> = line.split_whitespace().collect();
        let [_, local, remote, state, queues, _, _, uid, _, inode, ..] = words[..] else { return None };
        let (to_send, received) = queues.split_once(':')?;
        let state = usize::from_str_radix(state, 16).ok()?.checked_sub(1)?;
        Some(Socket {
            protocol,
            local: address(local)?,
            remote: address(remote)?,
            state: TCP_STATES.split(' ').nth(state).unwrap_or("UNKNOWN"),
            send_queue: u64::from_str_radix(to_send, 16).ok()?,
            receive_queue: u64::from_str_radix(received, 16).ok()?,
            uid: uid.to_owned(),
            inode: inode.to_owned(),
        })
    }
}

/// The kernel prints each four bytes of an address as a number of this processor's.
fn address(text: &str) -> Option<SocketAddr> {
    let (digits, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..digits.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(digits.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let ip = match <[u8; 4]>::try_from(bytes.as_slice()) {
        Ok(short) => IpAddr::from(short),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes.as_slice()).ok()?),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

fn sockets(view: &View, protocols: &[&'static str]) -> CallResult<Vec<Socket>> {
    let mut found = Vec::new();
    for &protocol in protocols {
        let path = format!("/proc/net/{protocol}");
        // A kernel may be without IPv6.
        if !protocol.ends_with('6') || view.exists(&path) {
            found.extend(procfs::read(view, &path)?.lines().filter_map(|line| Socket::parse(protocol, line)));
        }
    }
    Ok(found)
}

/// As `netstat` writes it.
fn endpoint(address: SocketAddr) -> String {
    let ip = address.ip().to_canonical();
    if address.port() == 0 { format!("{ip}:*") } else { format!("{ip}:{}", address.port()) }
}

fn netstat(context: &Context, _: Netstat) -> CallResult<Vec<Map>> {
    let sockets = sockets(&context.host, &["tcp", "tcp6", "udp", "udp6"])?;
    let mut programs = HashMap::new();
    for process in Process::all(&context.host)? {
        for target in process.descriptors().into_iter().flatten().filter(|target| target.starts_with("socket:")) {
            programs.entry(target).or_insert_with(|| format!("{}/{}", process.id, process.name));
        }
    }
    let describe = |socket: Socket| {
        let mut entry = map! {
            "proto" => socket.protocol,
            "recv-q" => socket.receive_queue.to_string(),
            "send-q" => socket.send_queue.to_string(),
            "local-address" => endpoint(socket.local),
            "remote-address" => endpoint(socket.remote),
            "user" => &socket.uid,
            "inode" => &socket.inode,
            "program" => programs.get(&format!("socket:[{}]", socket.inode)).map_or("-", String::as_str),
        };
        if socket.protocol.starts_with("tcp") {
            entry.insert("state", socket.state);
        }
        entry
    };
    Ok(sockets.into_iter().map(describe).collect())
}

fn active_tcp(context: &Context, _: ActiveTcp) -> CallResult<Map> {
    let describe = |socket: Socket| {
        map! {
            "local_addr" => socket.local.ip().to_canonical().to_string(),
            "local_port" => socket.local.port(),
            "remote_addr" => socket.remote.ip().to_canonical().to_string(),
            "remote_port" => socket.remote.port(),
        }
    };
    let sockets = sockets(&context.host, &["tcp", "tcp6"])?.into_iter();
    Ok(sockets.filter(|socket| socket.state == "ESTABLISHED").map(describe).enumerate().collect())
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use natron_model::{Call, Functions};
    use natron_value::Value;

    use super::*;
    use crate::testing::TestMinion;

    #[test]
    fn a_listener_and_its_connection_are_listed() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let client = TcpStream::connect(server).unwrap();
        let ask = |function: &str| TestMinion::default().call(&Call::new(function)).unwrap().value;

        let all = ask("network.netstat");
        let has = |entry: &Value, key: &str, text: &str| entry.get(key).and_then(Value::as_str) == Some(text);
        let mut ours = all.as_list().unwrap().iter().filter(|entry| has(entry, "local-address", &server.to_string()));
        let listening = ours.find(|entry| has(entry, "state", "LISTEN")).unwrap();
        assert!(has(listening, "remote-address", "0.0.0.0:*") && has(listening, "recv-q", "1"), "{listening}");
        assert!(listening.get("program").unwrap().to_string().contains("/natron_domains"), "{listening}");

        let connection = Value::from(map! {
            "local_addr" => "127.0.0.1",
            "local_port" => client.local_addr().unwrap().port(),
            "remote_addr" => "127.0.0.1",
            "remote_port" => server.port(),
        });
        assert!(ask("network.active_tcp").as_map().unwrap().values().any(|entry| *entry == connection));
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn reads_the_kernels_form_of_an_ipv6_address() {
        let shown = |text| address(text).map(endpoint);
        assert_eq!(shown("B80D0120000000000000000001000000:0016").unwrap(), "2001:db8::1:22");
        assert_eq!(shown("0000000000000000FFFF00000100007F:0000").unwrap(), "127.0.0.1:*");
        assert_eq!(shown("0100:16"), None);
    }
}
