//! Which master does what only one may do: keep the schedule, tell of presence, and feed the returners.
//!
//! It is the one that joined first. Ids only grow, so a master loses the lead only by being replaced, after which the
//! store refuses its commits.

use natron_store::{Cluster, MasterId};

use super::Contact;
use crate::ledger::Ledger;

/// One master's time in the lead. If it leads again after another, that is a new term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term(Option<MasterId>);

impl Ledger {
    /// `None` unless this master leads. That is certain only once the batch is committed.
    pub fn term(&self) -> Option<Term> {
        let Some(membership) = &self.membership else { return Some(Term(None)) };
        let own = self.store.cluster().and_then(Cluster::id)?;
        let leads = matches!(membership.contact, Contact::Kept { .. }) && membership.peers.keys().all(|id| *id > own);
        leads.then_some(Term(Some(own)))
    }
}
