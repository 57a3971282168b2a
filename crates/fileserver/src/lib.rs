//! Snapshots of a tree of files: a manifest per environment, and content by hash.
//!
//! A [`Tree`] takes [`Snapshot`]s of folders. Another process reads one through [`RemoteFiles`], which
//! sends [`FileRequest`]s. Those name hashes only, so no path from a peer is ever opened.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod cache;
mod digests;
mod evidence;
mod footprint;
mod known;
mod protocol;
mod remote;
mod roots;
mod scan;
mod snapshot;
mod stamp;
mod tree;
mod verify;
mod watch;

pub use cache::{Cache, DiskCache, MemoryCache};
pub use digests::Digests;
pub use protocol::{FileReply, FileRequest, Outline};
pub use remote::RemoteFiles;
pub use snapshot::Snapshot;
pub use tree::{Ignore, MemoryFiles, Tree};
pub use verify::Hashing;

/// Files up to this size are held in memory by a snapshot, fetched in batches and cached by readers.
const SMALL_FILE: u64 = 256 << 10;

/// The most content in one reply.
const REPLY_SIZE: u64 = 1 << 20;

#[cfg(test)]
mod tests;
