//! Matching many globs against many names without trying every pair.

use std::cell::OnceCell;

use natron_model::glob;

/// A set of names. A glob is tried only on those that share its literal start, or its literal end if they are fewer.
pub struct NameIndex<S> {
    sorted: Vec<S>,
    /// Positions in `sorted`, ordered by the names read backwards.
    by_ending: OnceCell<Vec<usize>>,
}

impl<S: AsRef<str> + Ord> NameIndex<S> {
    pub fn new(names: impl IntoIterator<Item = S>) -> NameIndex<S> {
        let mut sorted: Vec<S> = names.into_iter().collect();
        sorted.sort_unstable();
        sorted.dedup();
        NameIndex { sorted, by_ending: OnceCell::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.sorted.iter().map(S::as_ref)
    }

    /// In sorted order.
    pub fn matching(&self, pattern: &str) -> Vec<&str> {
        const WILD: [char; 4] = ['*', '?', '[', ']'];
        const FEW: usize = 16;
        let start = pattern.split(WILD).next().unwrap_or_default();
        let first = self.sorted.partition_point(|name| name.as_ref() < start);
        let count = self.sorted[first..].partition_point(|name| name.as_ref().starts_with(start));
        let by_ending = (count > FEW).then(|| self.ending_in(pattern.rsplit(WILD).next().unwrap_or_default()));
        let mut positions: Vec<usize> = match by_ending {
            Some(positions) if positions.len() < count => positions.to_vec(),
            _ => (first..first + count).collect(),
        };
        positions.sort_unstable();
        positions.into_iter().map(|at| self.sorted[at].as_ref()).filter(|name| glob::matches(pattern, name)).collect()
    }

    fn ending_in(&self, end: &str) -> &[usize] {
        let backwards = |at: usize| self.sorted[at].as_ref().bytes().rev();
        let positions = self.by_ending.get_or_init(|| {
            let mut positions: Vec<usize> = (0..self.sorted.len()).collect();
            positions.sort_unstable_by(|a, b| backwards(*a).cmp(backwards(*b)));
            positions
        });
        let rest = &positions[positions.partition_point(|at| backwards(*at).lt(end.bytes().rev()))..];
        &rest[..rest.partition_point(|at| self.sorted[*at].as_ref().ends_with(end))]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_trying_every_name_finds() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut word = |alphabet: &str| -> String {
            let letters: Vec<char> = alphabet.chars().collect();
            (0..rng.usize(..6)).map(|_| letters[rng.usize(..letters.len())]).collect()
        };
        let index = NameIndex::new((0..400).map(|_| word("abé]")));
        for _ in 0..1000 {
            let pattern = word("aabé**?[]");
            let expected: Vec<&str> = index.iter().filter(|name| glob::matches(&pattern, name)).collect();
            assert_eq!(index.matching(&pattern), expected, "{pattern}");
        }
    }
}
