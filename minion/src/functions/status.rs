//! The `status` functions that tell whether the minion reaches a master.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use natron_config::MasterAddress;
use natron_model::{Call, CallError, CallResult, FromArgument, Functions, Minion, Registry, arguments};
use natron_value::Value;

use crate::session::Session;

/// How each side of a ZMTP connection begins. Only the first and the last byte are fixed.
const SIGNATURE: [u8; 10] = [0xff, 0, 0, 0, 0, 0, 0, 0, 1, 0x7f];
const PATIENCE: Duration = Duration::from_secs(5);

arguments! {
    /// Tells whether this host has an open connection to a master. That is `None` if the name has no address.
    #[nature(read_only, varies)]
    struct Master for "status.master" {
        /// Its name or address. Without a port, that is `master_port`.
        master: Option<String>,
        /// Has no effect: the daemon notices a lost connection by itself.
        _connected: bool = true,
    }

    /// Tells whether something answers at a master's port as a master does. It does not log in, or check the key.
    #[nature(read_only, varies)]
    struct PingMaster for "status.ping_master" {
        /// Its name or address. Without a port, that is `master_port`.
        master: String,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(master).add(ping_master);
}

fn addresses(session: &Session, name: &str) -> CallResult<Vec<SocketAddr>> {
    if name.is_empty() {
        return Ok(Vec::new());
    }
    let usual_port = u16::from_value(session.opts().get("master_port").into());
    let master = usual_port.and_then(|port| MasterAddress::parse(name, port));
    let master = master.map_err(|reason| CallError::arguments(format!("the argument 'master' {reason}")))?;
    Ok(natron_nss::addresses(&master.host, master.port).unwrap_or_default())
}

fn master(session: &Arc<Session>, args: Master) -> CallResult<Option<bool>> {
    let addresses = addresses(session, &args.master.unwrap_or_default())?;
    if addresses.is_empty() {
        return Ok(None);
    }
    let leads_there = |connection: &Value| {
        addresses.iter().any(|address| {
            connection.get("remote_addr") == Some(&address.ip().to_string().into())
                && connection.get("remote_port") == Some(&address.port().into())
        })
    };
    let connections = session.call(&Call::new("network.active_tcp"))?.value;
    Ok(Some(connections.as_map().into_iter().flatten().any(|(_, connection)| leads_there(connection))))
}

fn ping_master(session: &Arc<Session>, args: PingMaster) -> CallResult<bool> {
    Ok(addresses(session, &args.master)?.iter().any(|address| greets(address).unwrap_or(false)))
}

/// The kernel takes a connection even for a master that hangs, so this waits for the start of its greeting.
fn greets(address: &SocketAddr) -> io::Result<bool> {
    let mut stream = TcpStream::connect_timeout(address, PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(&SIGNATURE)?;
    let mut answer = [0; SIGNATURE.len()];
    stream.read_exact(&mut answer)?;
    Ok(matches!(answer, [0xff, .., 0x7f]))
}
