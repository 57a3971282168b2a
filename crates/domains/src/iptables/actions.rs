//! The changes that states make to a chain.

use std::sync::Arc;

use natron_engine::{Action, Actor, Resources, Simulator, fail};
use natron_host::{Host, View};
use natron_model::{CallResult, Undo};

use super::client::{ChainName, PlacedRule};
use super::rule::Rule;
use super::ruleset::Chain;

pub struct ChangeChain {
    pub chain: ChainName,
    pub operation: Operation,
}

/// Positions count from 1.
pub enum Operation {
    Create,
    /// Removes the chain with its rules.
    Remove,
    Flush,
    SetPolicy(String),
    Append(Rule),
    Insert(usize, Rule),
    /// Removes every copy of the rule.
    Delete(Rule),
    DeleteAt(usize),
}

/// The place that a position means in a chain with `length` rules. -1 is the place of the last rule.
pub fn place_of(position: i64, length: usize) -> CallResult<usize> {
    let distance = usize::try_from(position.unsigned_abs())?;
    match position {
        0 => fail("Error: Position needs to be specified or use append (-A)"),
        1.. => Ok(distance),
        _ => Ok((length + 1).saturating_sub(distance).max(1)),
    }
}

impl ChangeChain {
    pub fn run(&self, host: &Host) -> CallResult<()> {
        let chain = &self.chain;
        match &self.operation {
            Operation::Create => chain.run(host, "-N", &[]),
            Operation::Remove => chain.run(host, "-F", &[]).and_then(|()| chain.run(host, "-X", &[])),
            Operation::Flush => chain.run(host, "-F", &[]),
            Operation::SetPolicy(policy) => chain.run(host, "-P", std::slice::from_ref(policy)),
            Operation::Append(rule) => chain.run(host, "-A", &rule.0),
            Operation::Insert(place, rule) => chain.run(host, "-I", &[&[place.to_string()], &rule.0[..]].concat()),
            Operation::DeleteAt(place) => chain.run(host, "-D", &[place.to_string()]),
            Operation::Delete(rule) => {
                let most_copies = chain.in_ruleset(&*chain.family.live(host)?)?.map_or(0, |chain| chain.rules.len());
                for _ in 0..most_copies {
                    if !chain.holds(host, rule)? {
                        break;
                    }
                    chain.run(host, "-D", &rule.0)?;
                }
                Ok(())
            }
        }
    }
}

impl Action for ChangeChain {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        let chain = self.chain.clone();
        match &self.operation {
            Operation::Append(rule) | Operation::Insert(_, rule) => {
                Resources::of(PlacedRule { chain, rule: rule.clone() })
            }
            // The record of the whole chain also tells where a removed rule stood.
            _ => Resources::of(chain),
        }
    }

    fn undo(&self) -> Undo {
        match self.operation {
            Operation::Create | Operation::SetPolicy(_) | Operation::Append(_) | Operation::Insert(..) => Undo::Exact,
            _ => Undo::best_effort("the rules can be put back, but not their counters"),
        }
    }

    fn saved(&self, _: &View) -> Option<Resources> {
        Some(Resources::of(self.chain.clone()))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let ChainName { family, table, name } = &self.chain;
        let mut ruleset = Arc::unwrap_or_clone(family.current(simulator.state)?);
        let chains = ruleset.chains_mut(table);
        let chain: &mut Chain = chains.entry(name.clone()).or_default();
        match &self.operation {
            Operation::Create | Operation::Flush => chain.empty(),
            Operation::Remove => drop(chains.shift_remove(name)),
            Operation::SetPolicy(policy) => chain.policy = Some(policy.clone()),
            Operation::Append(rule) => chain.rules.push(rule.clone()),
            Operation::Insert(place, rule) => chain.rules.insert((place - 1).min(chain.rules.len()), rule.clone()),
            Operation::Delete(rule) => {
                chain.rules.retain(|other| !other.resembles(rule));
                chain.removed.push(rule.clone());
            }
            Operation::DeleteAt(place) if *place <= chain.rules.len() => {
                let rule = chain.rules.remove(place - 1);
                chain.removed.push(rule);
            }
            Operation::DeleteAt(_) => {}
        }
        simulator.set(family, Arc::new(ruleset));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}
