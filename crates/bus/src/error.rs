//! Why a connection ended.

use crate::PublicKey;

#[derive(Debug, thiserror::Error)]
pub enum BusError {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("the peer closed the connection")]
    Closed,
    #[error("the connection was dropped")]
    Dropped,
    #[error("the peer has been silent for {0} s")]
    Silent(u64),
    #[error("the peer does not read what it is sent")]
    Overflow,
    #[error("the handshake took too long")]
    SlowHandshake,
    #[error("the peer does not speak Natron's protocol: {0}")]
    Protocol(&'static str),
    #[error("the minion speaks protocol version {minion} and the master only up to {master}; upgrade the master first")]
    Version { minion: u16, master: u16 },
    #[error("a message is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("a message cannot be read: {0}")]
    Malformed(String),
    #[error("TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("the master's key has the fingerprint {}, which is not the expected one", .0.fingerprint())]
    WrongMasterKey(PublicKey),
}
