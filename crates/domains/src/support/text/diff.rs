//! Unified diffs with the hunks that Salt shows.
//!
//! Salt's diffs come from Ratcliff and Obershelp's matching: take the longest common run of lines, then do the same on
//! each side of it. Diff libraries find a shortest edit instead, which often pairs other lines.

use std::collections::HashMap;
use std::ops::Range;

const CONTEXT: usize = 3;
/// Matching is quadratic at worst. After this many comparisons what is left shows as replaced whole.
const BUDGET: usize = 20_000_000;

/// A diff with empty file names. As in Salt, a last line that has no newline runs into the next one.
pub fn unified_diff(old: &str, new: &str) -> String {
    let old_lines: Vec<_> = old.split_inclusive('\n').collect();
    let new_lines: Vec<_> = new.split_inclusive('\n').collect();
    unified_diff_lines(&old_lines, &new_lines).concat()
}

/// The lines of a diff. Headers end in a newline, and the others as they were given.
pub fn unified_diff_lines(old: &[&str], new: &[&str]) -> Vec<String> {
    let edits = LineMatcher::new(old, new).edits();
    if edits.is_empty() {
        return Vec::new();
    }
    let mut lines = vec!["--- \n".to_owned(), "+++ \n".to_owned()];
    let marked = |mark: char, lines: &[&str]| lines.iter().map(|line| format!("{mark}{line}")).collect::<Vec<_>>();
    for hunk in edits.chunk_by(|a, b| b.old.start - a.old.end <= 2 * CONTEXT) {
        let first = &hunk[0];
        let last = &hunk[hunk.len() - 1];
        let before = first.old.start.min(CONTEXT);
        let after = (old.len() - last.old.end).min(CONTEXT);
        let old_span = span(first.old.start - before..last.old.end + after);
        let new_span = span(first.new.start - before..last.new.end + after);
        lines.push(format!("@@ -{old_span} +{new_span} @@\n"));
        let mut shown = first.old.start - before;
        for edit in hunk {
            lines.extend(marked(' ', &old[shown..edit.old.start]));
            lines.extend(marked('-', &old[edit.old.clone()]));
            lines.extend(marked('+', &new[edit.new.clone()]));
            shown = edit.old.end;
        }
        lines.extend(marked(' ', &old[shown..shown + after]));
    }
    lines
}

fn span(lines: Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => (lines.start + 1).to_string(),
        length => format!("{},{length}", lines.start + 1),
    }
}

/// A range of lines in the old text, and one in the new.
struct Region {
    old: Range<usize>,
    new: Range<usize>,
}

struct LineMatcher<'a> {
    old: &'a [&'a str],
    new: &'a [&'a str],
    /// Where each line stands in `new`. In a long text the commonest lines are left out, and so start no match.
    positions: HashMap<&'a str, Vec<usize>>,
    /// How much of the [`BUDGET`] is used.
    spent: usize,
}

impl<'a> LineMatcher<'a> {
    fn new(old: &'a [&'a str], new: &'a [&'a str]) -> LineMatcher<'a> {
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (index, line) in new.iter().enumerate() {
            positions.entry(*line).or_default().push(index);
        }
        positions.retain(|_, found| new.len() < 200 || found.len() <= new.len() / 100 + 1);
        LineMatcher { old, new, positions, spent: 0 }
    }

    /// The regions that differ, in order.
    fn edits(mut self) -> Vec<Region> {
        let mut edits = Vec::new();
        let mut open = vec![Region { old: 0..self.old.len(), new: 0..self.new.len() }];
        while let Some(region) = open.pop() {
            let same = self.longest_run(&region);
            if !same.old.is_empty() {
                open.push(Region { old: same.old.end..region.old.end, new: same.new.end..region.new.end });
                open.push(Region { old: region.old.start..same.old.start, new: region.new.start..same.new.start });
            } else if !region.old.is_empty() || !region.new.is_empty() {
                edits.push(region);
            }
        }
        edits
    }

    /// The earliest of the longest runs of equal lines within a region.
    fn longest_run(&mut self, within: &Region) -> Region {
        let mut best = Region { old: within.old.start..within.old.start, new: within.new.start..within.new.start };
        // These are the runs that end at the previous line of `old`. Each is its last line in `new`, and its length.
        let mut runs = Vec::<(usize, usize)>::new();
        let mut extended = Vec::new();
        for row in within.old.clone() {
            if self.spent > BUDGET {
                break;
            }
            let found = self.positions.get(self.old[row]).map_or(&[][..], Vec::as_slice);
            self.spent += found.len() + 1;
            for &column in found.iter().filter(|column| within.new.contains(column)) {
                let previous = runs.binary_search_by_key(&column, |(end, _)| end + 1);
                let length = previous.map_or(0, |index| runs[index].1) + 1;
                extended.push((column, length));
                if length > best.old.len() {
                    best = Region { old: row + 1 - length..row + 1, new: column + 1 - length..column + 1 };
                }
            }
            std::mem::swap(&mut runs, &mut extended);
            extended.clear();
        }
        // The common lines that start no match may still lengthen one.
        let old_above = self.old[within.old.start..best.old.start].iter().rev();
        let new_above = self.new[within.new.start..best.new.start].iter().rev();
        let above = old_above.zip(new_above).take_while(|(old, new)| old == new).count();
        let old_below = &self.old[best.old.end..within.old.end];
        let new_below = &self.new[best.new.end..within.new.end];
        let below = old_below.iter().zip(new_below).take_while(|(old, new)| old == new).count();
        Region { old: best.old.start - above..best.old.end + below, new: best.new.start - above..best.new.end + below }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(old: &str, new: &str) -> String {
        let one_a_line = |letters: &str| letters.chars().flat_map(|letter| [letter, '\n']).collect::<String>();
        unified_diff(&one_a_line(old), &one_a_line(new)).replace('\n', "|")
    }

    #[test]
    fn gives_pythons_hunks() {
        assert_eq!(diff("abc", "abc"), "");
        assert_eq!(diff("", "a"), "--- |+++ |@@ -0,0 +1 @@|+a|");
        assert_eq!(diff("abxcyde", "deabc"), "--- |+++ |@@ -1,7 +1,5 @@|+d|+e| a| b|-x| c|-y|-d|-e|");
        assert_eq!(
            diff("abcdefghi", "XbcdefghY"),
            "--- |+++ |@@ -1,4 +1,4 @@|-a|+X| b| c| d|@@ -6,4 +6,4 @@| f| g| h|-i|+Y|"
        );
    }
}
