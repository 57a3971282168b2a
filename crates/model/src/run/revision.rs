//! Which tree a run came from.

use serde::{Deserialize, Serialize};

use crate::ContentHash;

/// What the state tree was at one moment. It says nothing of pillar, whose files no minion may learn about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeRevision {
    /// Of all names and content, wherever they come from.
    pub digest: ContentHash,
    /// Those of the tree's git remotes, and of the checkouts that its folders lie in.
    pub commits: Vec<Revision>,
}

impl TreeRevision {
    /// For people: the commits, or without git the start of the digest.
    pub fn label(&self) -> String {
        const DIGITS: usize = 12;
        if self.commits.is_empty() {
            return format!("tree:{}", &self.digest.to_string()[..DIGITS]);
        }
        let mut commits: Vec<&str> = self.commits.iter().map(|revision| revision.commit.as_str()).collect();
        commits.dedup();
        commits.join(",")
    }
}

/// A commit of a git tree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision {
    /// Without credentials.
    pub remote: String,
    pub reference: String,
    /// For a checkout whose files differ from the commit, it ends in `-dirty`.
    pub commit: String,
}
