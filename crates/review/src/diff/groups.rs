//! Joining the minions that have the same difference.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use indexmap::{IndexMap, IndexSet};
use natron_model::MinionId;
use natron_value::Value;

use super::{DiffReport, Difference, Group, Replacement};
use crate::{Minions, Problem, Severity, Tally};

/// Stands for a minion's own id, so that a header with the host's name does not put each in a group of its own.
pub const ID_PLACEHOLDER: &str = "<id>";
/// The most text that a report's differences hold together.
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Groups {
    tally: Tally,
    report: DiffReport,
    /// Differences with the placeholder in them. Each is kept once, however many minions have it.
    shapes: IndexSet<Difference>,
    bytes: usize,
    members: Vec<Member>,
    hasher: RandomState,
}

struct Member {
    id: MinionId,
    /// A position in `shapes`.
    shape: usize,
    /// The hash of the difference as it was.
    exact: u64,
    has_placeholder: bool,
}

impl Groups {
    /// `difference` is `None` if it is not known.
    pub fn add(&mut self, id: MinionId, states: usize, problems: Vec<Problem>, difference: Option<Difference>) {
        let is_whole = problems.iter().all(|problem| problem.severity >= Severity::Warning);
        self.tally.add(id.clone(), states, problems);
        match difference {
            Some(difference) if difference != Difference::default() => self.add_changed(id, difference),
            Some(_) if is_whole => self.report.unchanged.push(id),
            _ => {}
        }
    }

    /// Adds the problems that the change brings and that are no one minion's.
    pub fn add_common(&mut self, live: &[Problem], mut proposed: Vec<Problem>) {
        proposed.retain(|problem| live.iter().all(|old| old.message != problem.message));
        self.tally.add_common(proposed);
    }

    fn add_changed(&mut self, id: MinionId, mut difference: Difference) {
        let exact = self.hasher.hash_one(&difference);
        let mut size = 0;
        let mut is_ambiguous = false;
        let mut has_placeholder = false;
        difference.edit_text(&mut |text| {
            size += text.len() + 64;
            is_ambiguous |= text.contains(ID_PLACEHOLDER);
        });
        if !is_ambiguous {
            difference.edit_text(&mut |text| has_placeholder |= mask(text, id.as_str()));
        }
        if !self.shapes.contains(&difference) {
            if self.bytes + size > MOST_BYTES {
                return self.report.changed_but_not_shown.push(id);
            }
            self.bytes += size;
        }
        let (shape, _) = self.shapes.insert_full(difference);
        self.members.push(Member { id, shape, exact, has_placeholder });
    }

    /// Minions whose differences are the very same go together. Those left alone go together by shape.
    pub fn finish(self, compared: Vec<Replacement>) -> DiffReport {
        let mut sharing: HashMap<u64, usize> = HashMap::new();
        self.members.iter().for_each(|member| *sharing.entry(member.exact).or_default() += 1);
        let mut joined: IndexMap<(bool, u64), Vec<&Member>> = IndexMap::new();
        for member in &self.members {
            let by_shape = sharing[&member.exact] == 1 && member.has_placeholder;
            joined
                .entry((by_shape, if by_shape { member.shape as u64 } else { member.exact }))
                .or_default()
                .push(member);
        }
        let group = |((by_shape, _), members): ((bool, u64), Vec<&Member>)| {
            let first = members.first()?;
            let has_id_placeholder = by_shape && members.len() > 1;
            let mut difference = self.shapes.get_index(first.shape)?.clone();
            if first.has_placeholder && !has_id_placeholder {
                difference.edit_text(&mut |text| *text = text.replace(ID_PLACEHOLDER, first.id.as_str()));
            }
            let members = Minions::all(members.iter().map(|member| member.id.clone()).collect());
            Some(Group { members, has_id_placeholder, difference })
        };
        let mut groups: Vec<Group> = joined.into_iter().filter_map(group).collect();
        groups.sort_by_key(|group| Reverse(group.members.minion_count));
        DiffReport { compared, groups, check: self.tally.finish(), ..self.report }
    }
}

/// Replaces `id` where it is not part of a longer word. Returns whether it did.
fn mask(text: &mut String, id: &str) -> bool {
    let mut masked = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(id) {
        let end = start + id.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            masked.extend([&text[copied..start], ID_PLACEHOLDER]);
            copied = end;
        }
    }
    if copied > 0 {
        *text = masked + &text[copied..];
    }
    copied > 0
}

impl Difference {
    /// Visits all text that can differ between minions.
    fn edit_text(&mut self, edit: &mut dyn FnMut(&mut String)) {
        for state in &mut self.states {
            [&mut state.id, &mut state.name].into_iter().chain(&mut state.after).for_each(&mut *edit);
            for change in &mut state.arguments {
                edit(&mut change.argument);
                change.old.iter_mut().chain(&mut change.new).for_each(|value| edit_value(value, edit));
            }
        }
        self.files.iter_mut().flat_map(|file| [&mut file.path, &mut file.diff]).for_each(edit);
    }
}

fn edit_value(value: &mut Value, edit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::Str(text) => edit(text),
        Value::List(items) => items.iter_mut().for_each(|item| edit_value(item, edit)),
        Value::Map(map) => map.iter_mut().for_each(|(_, inner)| edit_value(inner, edit)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::{Change, FileChange};

    fn grouped(diffs: &[(&str, &str)]) -> Vec<String> {
        let mut groups = Groups::default();
        for (id, diff) in diffs {
            let file = FileChange { change: Change::Changed, path: "/f".into(), diff: (*diff).into(), note: None };
            groups.add(
                id.parse().unwrap(),
                1,
                Vec::new(),
                Some(Difference { states: Vec::new(), files: vec![file], not_compared: Vec::new() }),
            );
        }
        let show = |group: Group| format!("{} {}", group.members.minion_count, group.difference.files[0].diff);
        groups.finish(Vec::new()).groups.into_iter().map(show).collect()
    }

    #[test]
    fn a_minions_own_id_does_not_split_a_group() {
        assert_eq!(grouped(&[("a1", "+I am a1, not a10"), ("b", "+I am b, not a10")]), ["2 +I am <id>, not a10"]);
        assert_eq!(grouped(&[("db", "+host=db"), ("web", "+host=db")]), ["2 +host=db"]);
        assert_eq!(grouped(&[("a", "+a=1"), ("b", "+b=2"), ("c", "+<id>=1")]), ["1 +a=1", "1 +b=2", "1 +<id>=1"]);
    }
}
