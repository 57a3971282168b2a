//! Messages between processes of one machine, on a pipe or a Unix socket: a length, then MessagePack.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::UnixListener;

use crate::{BusError, MAX_MESSAGE, decode, encode};

/// Listens on a socket that only this user can open. The caller holds the lock that makes an old one stale.
pub fn listen(path: &Path) -> io::Result<UnixListener> {
    let _ = natron_fs::remove_file(path);
    let listener = by_short_name(path, |path| UnixListener::bind(path))?;
    natron_fs::set_mode(path, 0o600)?;
    Ok(listener)
}

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    by_short_name(path, |path| UnixStream::connect(path))
}

/// A socket's address holds only 107 bytes, so one in a deep folder is reached through that folder's descriptor.
fn by_short_name<T>(path: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) if SocketAddr::from_pathname(path).is_err() => {
            let folder = std::fs::File::open(folder)?;
            open(&Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name))
        }
        _ => open(path),
    }
}

fn frame(message: &impl Serialize) -> Result<Vec<u8>, BusError> {
    let body = encode(message)?;
    Ok([&(body.len() as u32).to_be_bytes()[..], &body].concat())
}

fn room_for(header: [u8; 4]) -> Result<Vec<u8>, BusError> {
    let size = u32::from_be_bytes(header) as usize;
    if size > MAX_MESSAGE { Err(BusError::TooLarge(MAX_MESSAGE)) } else { Ok(vec![0; size]) }
}

fn closed_at_end(error: io::Error) -> BusError {
    if error.kind() == ErrorKind::UnexpectedEof { BusError::Closed } else { error.into() }
}

pub fn write(stream: &mut impl Write, message: &impl Serialize) -> Result<(), BusError> {
    stream.write_all(&frame(message)?)?;
    Ok(stream.flush()?)
}

pub fn read<T: DeserializeOwned>(stream: &mut impl Read) -> Result<T, BusError> {
    let mut header = [0; 4];
    stream.read_exact(&mut header).map_err(closed_at_end)?;
    let mut body = room_for(header)?;
    stream.read_exact(&mut body).map_err(closed_at_end)?;
    decode(&body)
}

pub async fn send(stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> Result<(), BusError> {
    Ok(stream.write_all(&frame(message)?).await?)
}

/// Not safe to cancel.
pub async fn receive<T: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin)) -> Result<T, BusError> {
    let mut header = [0; 4];
    stream.read_exact(&mut header).await.map_err(closed_at_end)?;
    let mut body = room_for(header)?;
    stream.read_exact(&mut body).await.map_err(closed_at_end)?;
    decode(&body)
}
