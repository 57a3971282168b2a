//! The words of the `iptables` states, and the proposals that carry them.

use natron_engine::{Observer, Outcome, Proposal};
use natron_model::CallResult;
use natron_value::{Map, map};

use super::actions::{ChangeChain, Operation};
use super::client::ChainName;
use super::save::SaveRules;

/// What a state says in each case.
#[derive(Clone)]
pub struct Report {
    pub name: String,
    pub unchanged: String,
    pub pending: String,
    pub done: String,
    /// The reason follows it.
    pub failed: String,
    pub save: Option<SaveRules>,
}

impl Report {
    /// The kernel's rules are right. The saved ones may still be behind.
    pub fn at_rest<'a>(&self, state: Observer<'a>) -> CallResult<Proposal<'a>> {
        let Some(save) = &self.save else { return Ok(Proposal::nothing(&self.unchanged)) };
        if !save.is_needed(state)? {
            return Ok(Proposal::nothing(&self.unchanged));
        }
        let pending = format!("{}\nThe rules need to be saved to {}", self.unchanged, save.path.display());
        let done = format!("{}\nSaved iptables rules\n{}", self.unchanged, save.report());
        // As in Salt this is no change of the state's, or each rule that Docker adds would set off its `onchanges`.
        Ok(Proposal::pending(pending, Map::new()).then(save.clone()).done(Outcome::unchanged(done)))
    }

    pub fn changing<'a>(&self, changes: impl IntoIterator<Item = ChangeChain>) -> Proposal<'a> {
        let mut proposal = Proposal::pending(&self.pending, Map::new()).then_all(changes);
        let saving = self.save.clone().map(|save| proposal.push(save));
        let Report { name, done, failed, .. } = self.clone();
        proposal.done_with(move |applied| {
            let changes = map! { "locale" => name };
            Ok(match applied.check() {
                Ok(()) => Outcome::changed(done, changes),
                Err(error) if saving.is_some_and(|saving| applied.was_applied(&saving)) => {
                    Outcome::failed(format!("The rules were changed, but not saved: {error}")).with_changes(changes)
                }
                Err(error) => Outcome::failed(format!("{failed}\n{error}")),
            })
        })
    }

    pub fn doing<'a>(&self, chain: &ChainName, operation: Operation) -> Proposal<'a> {
        self.changing([ChangeChain { chain: chain.clone(), operation }])
    }
}
