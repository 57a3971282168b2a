//! Recognising text that used to be a secret, without keeping that text.
//!
//! Once a password has changed in pillar, the old one is still in the files that a run is about to replace.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use indexmap::IndexSet;
use natron_model::{ContentHash, Moment};

use super::{SHORTEST_WITHIN_TEXT, Secrets, escapes, lines_of, looks};

/// Past this many, the secrets that have been out of use for longest are forgotten.
const MOST_REMEMBERED: usize = 20_000;
/// A secret's first bytes sort it into one of these, so that few places in a text need hashing. There are few of
/// them, so that the bucket tells little of the secret.
const BUCKET_BITS: u32 = 12;
const SALT_BYTES: usize = 32;
const RECORD_BYTES: usize = 12;

/// Salted hashes of secrets, the oldest first.
pub struct PastSecrets {
    salt: [u8; SALT_BYTES],
    fingerprints: IndexSet<Fingerprint>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Fingerprint {
    bucket: u16,
    length: u16,
    digest: [u8; 8],
}

impl PastSecrets {
    /// Reads what [`PastSecrets::to_bytes`] gave. No bytes are an empty memory, and a torn last record is left out.
    pub fn from_bytes(bytes: &[u8]) -> PastSecrets {
        let Some((salt, records)) = bytes.split_first_chunk() else {
            return PastSecrets { salt: Moment::now().seed, fingerprints: IndexSet::new() };
        };
        let read = |&[a, b, c, d, digest @ ..]: &[u8; RECORD_BYTES]| Fingerprint {
            bucket: u16::from_le_bytes([a, b]),
            length: u16::from_le_bytes([c, d]),
            digest,
        };
        PastSecrets { salt: *salt, fingerprints: records.as_chunks().0.iter().map(read).collect() }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.salt.to_vec();
        for Fingerprint { bucket, length, digest } in &self.fingerprints {
            bytes.extend(bucket.to_le_bytes().iter().chain(&length.to_le_bytes()).chain(digest));
        }
        bytes
    }

    /// Takes in the secrets of today, and tells whether any was new.
    pub fn remember(&mut self, secrets: &Secrets) -> bool {
        let mut current = IndexSet::new();
        for line in secrets.texts.iter().flat_map(|text| lines_of(text)) {
            current.extend(self.fingerprint(line.as_bytes()));
            if escapes::has_special_characters(line) {
                current.extend(self.fingerprint(&escapes::plain_bytes(line)));
            }
        }
        if current.is_subset(&self.fingerprints) {
            return false;
        }
        self.fingerprints.retain(|known| !current.contains(known));
        self.fingerprints.extend(current);
        self.fingerprints.drain(..self.fingerprints.len().saturating_sub(MOST_REMEMBERED));
        true
    }

    fn fingerprint(&self, secret: &[u8]) -> Option<Fingerprint> {
        let bucket = self.bucket(secret)?;
        let length = u16::try_from(secret.len()).ok()?;
        let hash = ContentHash::of(&[&self.salt, secret].concat());
        Some(Fingerprint { bucket, length, digest: *hash.0.first_chunk()? })
    }

    fn bucket(&self, text: &[u8]) -> Option<u16> {
        let start: &[u8; SHORTEST_WITHIN_TEXT] = text.first_chunk()?;
        let factor = u32::from_le_bytes(*self.salt.first_chunk()?) | 1;
        Some((u32::from_le_bytes(*start).wrapping_mul(factor) >> (u32::BITS - BUCKET_BITS)) as u16)
    }

    /// Prepares to search any number of texts.
    pub(super) fn searcher(&self) -> Option<Searcher<'_>> {
        let mut lengths: HashMap<u16, HashSet<usize>> = HashMap::new();
        let mut is_used = vec![false; 1 << BUCKET_BITS];
        for Fingerprint { bucket, length, .. } in &self.fingerprints {
            lengths.entry(*bucket).or_default().insert((*length).into());
            is_used.get_mut(usize::from(*bucket)).into_iter().for_each(|is_used| *is_used = true);
        }
        (!lengths.is_empty()).then_some(Searcher { past: self, is_used, lengths })
    }
}

pub(super) struct Searcher<'a> {
    past: &'a PastSecrets,
    /// By bucket. Most places in a text are ruled out by this alone.
    is_used: Vec<bool>,
    lengths: HashMap<u16, HashSet<usize>>,
}

impl Searcher<'_> {
    /// The past secrets in `text`, as it spells them.
    pub fn find<'t>(&self, text: &'t str, is_diff: bool) -> Vec<&'t str> {
        let bytes = text.as_bytes();
        let touches_edge =
            |place: &Range<usize>| [place.start, place.end].iter().any(|at| looks::is_word_edge(bytes, *at));
        let mut places = self.places(bytes, touches_edge);
        if text.contains(['\\', '%', '&', '\'']) {
            for plain in escapes::windows(text, is_diff) {
                let found = self.places(&plain.bytes, |place| touches_edge(&plain.origin(place.clone(), text)));
                places.extend(found.into_iter().map(|place| plain.origin(place, text)));
            }
        }
        places.into_iter().filter_map(|place| text.get(place)).collect()
    }

    fn places(&self, bytes: &[u8], is_worth_hashing: impl Fn(&Range<usize>) -> bool) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for start in 0..bytes.len() {
            let bucket = self.past.bucket(&bytes[start..]).filter(|bucket| self.is_used[usize::from(*bucket)]);
            let Some(lengths) = bucket.and_then(|bucket| self.lengths.get(&bucket)) else { continue };
            let is_known = |place: &Range<usize>| {
                self.past
                    .fingerprint(&bytes[place.clone()])
                    .is_some_and(|found| self.past.fingerprints.contains(&found))
            };
            let candidates = lengths.iter().map(|length| start..start + length);
            let fitting = candidates.filter(|place| place.len() >= SHORTEST_WITHIN_TEXT && place.end <= bytes.len());
            places.extend(fitting.filter(&is_worth_hashing).filter(is_known));
        }
        places
    }
}
