//! How `cp.push` sends a file to the master.

use serde::{Deserialize, Serialize};

/// A stretch of a file. A file's pieces come in order, and each waits for the answer to the one before.
#[derive(Clone, Serialize, Deserialize)]
pub struct PushedPiece {
    /// Random, and the same for all pieces of one file.
    pub token: u64,
    /// The names on the way from the minion's folder to the file.
    pub path: Vec<String>,
    /// How large the file seems to be, so that one which is too large is refused at once.
    pub size: u64,
    pub offset: u64,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    pub is_last: bool,
}

impl std::fmt::Debug for PushedPiece {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PushedPiece").field("path", &self.path).field("offset", &self.offset).finish_non_exhaustive()
    }
}
