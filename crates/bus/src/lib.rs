//! How Natron's processes talk to each other.
//!
//! The minion channel has four layers: ZMTP 3.0 frames on TCP (`zmtp`), TLS 1.3 with raw public keys
//! inside the frames (`tls`), messages cut into pieces inside TLS (`pieces`), and typed MessagePack
//! ([`minion`]). [`local`] frames messages between processes of one machine, such as those of [`client`].
//! [`ask`], [`layer`] and [`query`] pair each request with the type of its reply.
//! `natron-ssh` runs the same channel on the pipes of an ssh session, after the opening in [`agent`].
#![cfg_attr(test, allow(clippy::disallowed_methods))]

pub mod agent;
pub mod ask;
pub mod client;
mod codec;
mod connection;
mod error;
mod keys;
pub mod layer;
pub mod local;
pub mod mine;
pub mod minion;
mod outbox;
mod pieces;
pub mod push;
pub mod query;
mod stream;
mod tls;
mod wire;
mod zmtp;

pub use codec::{MAX_MESSAGE, decode, encode};
pub use connection::{Connection, HANDSHAKE_TIME, Timing};
pub use error::BusError;
pub use keys::{KeyPair, PublicKey};
pub use outbox::{Receiver, Sender};
pub use stream::Stream;
pub use tls::{Acceptor, Connector, crypto_provider};
#[doc(hidden)]
pub use zmtp::decode_all as decode_zmtp;

/// The version of the messages in [`minion`]. A master serves every version up to its own.
pub const PROTOCOL_VERSION: u16 = 1;

#[cfg(test)]
mod tests;
