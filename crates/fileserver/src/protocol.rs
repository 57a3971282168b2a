//! What a reader in another process asks of a snapshot.

use natron_model::ContentHash;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// A snapshot's environments in order, each with the hash of its encoded manifest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline(pub Vec<(String, ContentHash)>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FileRequest {
    /// Whole small files or manifests. The reply holds the first of them, and as many more as fit.
    Whole(Vec<ContentHash>),
    /// The next part of a file. An empty part is its end.
    Part { hash: ContentHash, offset: u64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileReply(pub Vec<ByteBuf>);
