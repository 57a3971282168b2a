//! What `natron-cp` tells a minion. A copy is a row of jobs, each of which carries some pieces of files.

use serde::{Deserialize, Serialize};

/// The function that takes the pieces. Its arguments are the destination, a [`CopyStep`] and the pieces' bytes.
pub const COPY_FUNCTION: &str = "cp.recv_pieces";

/// One job of a copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyStep {
    /// Random, and the same for all jobs of one copy.
    pub token: u32,
    /// Whether the destination must be a folder. Otherwise it is taken for one only if it is one.
    pub needs_folder: bool,
    pub makes_folders: bool,
    /// Whether a file that is replaced gets the mode of its source too.
    pub sets_modes: bool,
    pub entries: Vec<CopyEntry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyEntry {
    /// Its path below a destination that is a folder.
    pub name: String,
    pub mode: u32,
    /// `None` for a folder.
    pub piece: Option<Piece>,
}

/// A stretch of a file. Its bytes follow those of the step's previous piece.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub offset: u64,
    pub length: usize,
    pub is_last: bool,
}
