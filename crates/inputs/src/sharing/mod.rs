//! Reusing one minion's result for another.
//!
//! Work that reads only the tree and facts is a function of what it read. [`Inputs`](crate::Inputs) notes each
//! `inquiry` that it makes of the facts, and a `cache` gives the result to whoever answers all of them alike.

mod cache;
mod exact;
mod inquiry;

use std::sync::Arc;

use indexmap::IndexSet;
use natron_model::ContentHash;
use natron_value::Value;
use serde::{Deserialize, Serialize};

pub use self::cache::ResultCache;
pub(crate) use self::exact::{digest, weight};
pub(crate) use self::inquiry::Inquiry;
pub use self::inquiry::Respondent;

/// Asking another minion more than this would take about as long as the work itself.
const MOST_INQUIRY_BYTES: usize = 1 << 20;

/// Where the renders of one snapshot are shared.
#[derive(Clone)]
pub struct Renders {
    pub cache: Arc<ResultCache<Value>>,
    /// Differs between any two snapshots that differ.
    pub tree: ContentHash,
}

/// All that a finished piece of work took from a minion's facts, in order. It holds no answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reads(Vec<Inquiry>);

impl Reads {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Inquiry> {
        self.0.iter()
    }
}

/// What a piece of work has read so far.
#[derive(Default)]
pub(crate) struct Reading {
    inquiries: IndexSet<Inquiry>,
    bytes: usize,
    /// Whether it used or did something that no inquiry accounts for.
    pub is_private: bool,
}

impl Reading {
    pub fn note(&mut self, inquiry: &Inquiry) {
        if !self.is_private && !self.inquiries.contains(inquiry) {
            self.inquiries.insert(inquiry.clone());
            self.bytes += inquiry.weight();
            self.is_private = self.bytes > MOST_INQUIRY_BYTES;
        }
    }

    pub fn finish(self) -> Option<Reads> {
        (!self.is_private).then(|| Reads(self.inquiries.into_iter().collect()))
    }
}
