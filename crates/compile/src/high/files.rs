//! The SLS that a compile read, and how each was reached.

use natron_value::Origin;

use crate::top::Listing;

/// A position in [`SlsFiles`].
pub type FileIndex = usize;

/// In the order in which they were first named.
#[derive(Default)]
pub struct SlsFiles {
    pub all: Vec<SlsFile>,
    /// The text of each file that could not be loaded; empty for a missing one.
    pub(super) failed: Vec<String>,
}

pub struct SlsFile {
    pub name: String,
    /// Empty if there is no such file.
    pub full_path: String,
    pub reached: Reached,
    pub failed: bool,
    pub declares_states: bool,
    pub includes: Vec<Reference>,
    /// `__require__`.
    pub requires: Vec<Reference>,
    /// `__chain__`.
    pub chain: Vec<Reference>,
}

/// The first mention of an SLS.
#[derive(Clone)]
pub enum Reached {
    Requested,
    Listed(Listing),
    /// The reference's `file` is the includer.
    Included(Reference),
}

/// A line of one SLS that names another.
#[derive(Clone)]
pub struct Reference {
    pub file: FileIndex,
    pub origin: Option<Origin>,
}

impl Reached {
    pub fn origin(&self) -> Option<&Origin> {
        match self {
            Reached::Requested => None,
            Reached::Listed(listing) => listing.origin.as_ref(),
            Reached::Included(reference) => reference.origin.as_ref(),
        }
    }
}

impl SlsFile {
    /// The file that included this one first.
    pub fn includer(&self) -> Option<FileIndex> {
        if let Reached::Included(reference) = &self.reached { Some(reference.file) } else { None }
    }
}

impl SlsFiles {
    pub fn failed_sources(&self) -> impl Iterator<Item = &String> {
        self.failed.iter()
    }

    /// A file's SLS name, then the includes and the top file line that led to it, innermost first.
    pub fn chain_to(&self, file: FileIndex) -> Vec<String> {
        const LONGEST: usize = 30;
        let files = std::iter::successors(self.all.get(file), |file| self.all.get(file.includer()?));
        let describe = |file: &SlsFile| match &file.reached {
            Reached::Requested => None,
            Reached::Listed(listing) => Some(listing.describe()),
            Reached::Included(Reference { origin: Some(origin), .. }) => Some(format!("included from {origin}")),
            Reached::Included(by) => Some(format!("included from {}", self.all[by.file].full_path)),
        };
        let own = self.all.get(file).map(|file| format!("in the SLS '{}'", file.name));
        own.into_iter().chain(files.take(LONGEST).filter_map(describe)).collect()
    }

    pub fn chain_to_path(&self, full_path: &str) -> Vec<String> {
        let file = self.all.iter().position(|file| file.full_path == full_path);
        file.map(|file| self.chain_to(file)).unwrap_or_default()
    }
}
