//! Searching what state runs have changed, as far as a user may read it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use jiff::Timestamp;
use natron_jobs::Order;
use natron_model::history::{ChangeEntry, Excerpt};
use natron_model::{Jid, MinionId, glob};
use natron_secrets::Redacted;
use natron_store::{ChangeDetails, ChangeHints, ChangeRecord, HistoryFilter, Store, StoreError};

use crate::access::Rights;

/// How far back a search goes, in entries.
pub const MOST_ENTRIES: usize = 10_000;

#[derive(Default)]
pub struct ChangeSearch {
    /// `None` is all, also those whose keys are gone.
    pub minions: Option<Vec<MinionId>>,
    pub since: Option<Timestamp>,
    pub before: Option<Timestamp>,
    /// A glob for the resource's name.
    pub name: Option<String>,
    /// A glob for the state's SLS.
    pub sls: Option<String>,
    pub user: Option<String>,
    /// How many of the newest matches to pass over.
    pub skip: usize,
    pub limit: usize,
}

impl ChangeSearch {
    /// Blocks on the store.
    pub fn run(&self, store: &Store, rights: &Rights) -> Result<Excerpt<ChangeEntry>, StoreError> {
        let filter = HistoryFilter { minions: self.minions.as_deref(), since: self.since.unwrap_or_default() };
        let hints = ChangeHints {
            name: self.name.as_deref().map_or("", longest_literal),
            sls: self.sls.as_deref().map_or("", longest_literal),
            user: self.user.as_deref().unwrap_or_default(),
            before: self.before,
        };
        let mut orders = Orders { store, known: HashMap::new() };
        let mut found = Vec::new();
        let mut failure = None;
        store.history(filter, hints, |record| {
            match self.wants(&record, &mut orders, rights) {
                Ok(is_wanted) => found.extend(is_wanted.then_some(record)),
                Err(error) => failure = Some(error),
            }
            failure.is_none() && found.len() <= self.skip + self.limit
        })?;
        failure.map_or(Ok(()), Err)?;

        let mut excerpt = Excerpt { entries: Vec::new(), has_more: found.len() > self.skip + self.limit, withheld: 0 };
        for record in found.into_iter().skip(self.skip).take(self.limit) {
            match orders.get(&record.jid)?.filter(|order| rights.may_read(&order.call, &record.minion)) {
                Some(order) => excerpt.entries.push(entry(record, order)),
                None => excerpt.withheld += 1,
            }
        }
        Ok(excerpt)
    }

    fn wants(&self, record: &ChangeRecord, orders: &mut Orders, rights: &Rights) -> Result<bool, StoreError> {
        if self.name.is_none() && self.sls.is_none() && self.user.is_none() {
            return Ok(true);
        }
        let ChangeDetails { change, state, .. } = &record.details;
        let passes = |pattern: &Option<String>, text| pattern.as_ref().is_none_or(|it| glob::matches(it, text));
        if !passes(&self.name, &change.resource.name) || !passes(&self.sls, state.sls.as_deref().unwrap_or_default()) {
            return Ok(false);
        }
        let Some(order) = orders.get(&record.jid)? else { return Ok(false) };
        // Even a count of the hidden matches would tell of their names.
        Ok(self.user.as_ref().is_none_or(|user| *user == order.user) && rights.may_read(&order.call, &record.minion))
    }
}

/// Reads each job's order once.
struct Orders<'a> {
    store: &'a Store,
    known: HashMap<Jid, Option<Redacted<Order>>>,
}

impl Orders<'_> {
    fn get(&mut self, jid: &Jid) -> Result<Option<&Order>, StoreError> {
        let order = match self.known.entry(jid.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(self.store.changing_jobs(&[jid])?.remove(jid)),
        };
        Ok(order.as_deref())
    }
}

fn entry(ChangeRecord { jid, minion, time, details, .. }: ChangeRecord, order: &Order) -> ChangeEntry {
    let ChangeDetails { state, revision, cause, change, diff } = details;
    ChangeEntry {
        time,
        minion,
        user: order.user.clone(),
        jid,
        function: order.call.function.clone(),
        revision,
        state,
        cause,
        resource: change.resource,
        before: change.before,
        after: change.after,
        diff,
    }
}

/// A text that every match of the glob holds.
fn longest_literal(glob: &str) -> &str {
    let before_class = glob.split('[').next().unwrap_or_default();
    before_class.split(['*', '?']).max_by_key(|part| part.len()).unwrap_or_default()
}
