//! What the log of a run holds: entries in MessagePack, one after the other.

use std::io::{self, Cursor};

use natron_engine::FollowUp;
use natron_model::ResourceId;
use natron_value::Origin;
use serde::{Deserialize, Serialize};

use crate::snapshot::{Key, SavedTarget, Snapshot};

/// Of a log and its folder. A later format gets another number, so that this release refuses it.
pub const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub enum Entry {
    /// The first entry.
    Format(u32),
    /// States are numbered in the order of these entries.
    State(SavedState),
    /// Written before the action starts. Steps are numbered in the order of these entries.
    Begin(Begin),
    End(End),
    /// The state with this number has said that it changed nothing.
    Dismissed(usize),
    /// How the resources other than paths stood when the run ended. One action may change another's, as `useradd`
    /// does a group.
    Last(Vec<(Key, Snapshot)>),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedState {
    /// Without secrets.
    pub id: String,
    pub module: String,
    pub function: String,
    pub sls: Option<String>,
    pub origin: Option<Origin>,
    /// Whether it has `no_log`.
    pub is_hidden: bool,
    /// The name under which a restart of its service is owed.
    pub reaction: String,
}

#[derive(Serialize, Deserialize)]
pub struct Begin {
    pub state: usize,
    /// Empty unless they were saved.
    pub targets: Vec<SavedTarget>,
    pub before: Vec<(Key, Snapshot)>,
    /// Why it cannot be taken back, or not all of it.
    pub obstacle: Option<String>,
    /// What stays even when it is taken back.
    pub caveat: Option<String>,
    pub follow_up: Option<FollowUp>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct End {
    pub step: usize,
    /// `None` if the targets could not be read.
    pub after: Option<Vec<(Key, Snapshot)>>,
    /// The resources that came with the targets, each with its snapshots before and after.
    pub unforeseen: Vec<(Key, Snapshot, Snapshot)>,
    /// Each with the reason.
    pub irreversible: Vec<(ResourceId, String)>,
}

impl Entry {
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        rmp_serde::to_vec_named(self).map_err(io::Error::other)
    }

    /// Also gives the length of the whole entries. A run that was killed may have left half of one after them.
    pub fn read_all(bytes: &[u8]) -> io::Result<(Vec<Entry>, u64)> {
        let mut cursor = Cursor::new(bytes);
        let mut entries = Vec::new();
        let mut length = 0;
        while let Ok(entry) = rmp_serde::from_read(&mut cursor) {
            if let Entry::Format(format) = entry
                && format > FORMAT
            {
                return Err(io::Error::other(format!("it has format {format}, and this Natron reads {FORMAT}")));
            }
            entries.push(entry);
            length = cursor.position();
        }
        Ok((entries, length))
    }
}
