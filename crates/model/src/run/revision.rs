//! Which tree a run came from.

use serde::{Deserialize, Serialize};

use crate::ContentHash;

/// What the state tree was at one moment. It says nothing of pillar, whose files no minion may learn about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeRevision {
    /// Of all names and content, wherever they come from.
    pub digest: ContentHash,
    /// Those of the tree's git remotes.
    pub commits: Vec<Revision>,
}

/// A commit of a git tree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision {
    /// Without credentials.
    pub remote: String,
    pub reference: String,
    pub commit: String,
}
