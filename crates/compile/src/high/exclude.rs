//! `exclude`: leaving out IDs and whole SLS.

use foldhash::HashSet;
use natron_value::{Value, map};

use super::High;
use crate::name_index::NameIndex;

impl High {
    /// Adds the caller's exclusions to those of the files.
    pub fn exclude_also(&mut self, sls_patterns: &[String], ids: &[String]) {
        let by_id = ids.iter().map(|id| map! { "id" => id }.into());
        self.exclusions.get_or_insert_default().extend(sls_patterns.iter().map(Value::from).chain(by_id));
    }

    pub(super) fn excluded_sls_patterns(&self) -> impl Iterator<Item = &str> {
        self.exclusions.iter().flatten().filter_map(|item| item.get("sls").unwrap_or(item).as_str())
    }

    /// For each state, whether it is left out.
    pub fn excluded(&self) -> Vec<bool> {
        let ids: HashSet<&str> = self.exclusions.iter().flatten().filter_map(|item| item.get("id")?.as_str()).collect();
        let mut sls = HashSet::default();
        let mut names = None;
        for pattern in self.excluded_sls_patterns() {
            let names = names
                .get_or_insert_with(|| NameIndex::new(self.states.values().filter_map(|state| state.sls.as_ref())));
            sls.extend(names.matching(pattern).into_iter().map(str::to_owned));
        }
        let states = self.states.values();
        states
            .map(|state| ids.contains(&*state.id) || state.sls.as_ref().is_some_and(|name| sls.contains(name)))
            .collect()
    }

    pub fn remove(&mut self, excluded: &[bool]) {
        let mut excluded = excluded.iter();
        self.states.retain(|id, _| {
            let is_excluded = excluded.next() == Some(&true);
            self.removed.extend(is_excluded.then(|| id.clone()));
            !is_excluded
        });
    }
}
