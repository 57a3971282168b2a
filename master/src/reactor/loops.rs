//! Keeping reactions from setting each other off without end. It reads no clock.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use natron_model::Jid;

/// How many jobs' causes are remembered.
const REMEMBERED: usize = 20_000;
/// The longest chain of reactions to each other's jobs.
const LONGEST_CHAIN: usize = 8;
/// How fast a file's allowance comes back.
pub const PER_SECOND: f64 = 10.0;

/// The places of the reactions that led to a job, oldest first.
pub type Chain = Vec<String>;

/// Finds the loops that go through jobs' own events.
#[derive(Default)]
pub struct Causes(BTreeMap<Jid, Chain>);

impl Causes {
    /// The chain that the reaction at `place` would make, or the reason why it must not react to this event.
    pub fn extend(&self, tag: &str, place: String) -> Result<Chain, String> {
        let jid = tag.strip_prefix("salt/job/").and_then(|rest| rest.split('/').next()?.parse().ok());
        let mut chain = jid.and_then(|jid: Jid| self.0.get(&jid)).cloned().unwrap_or_default();
        if chain.contains(&place) || chain.len() >= LONGEST_CHAIN {
            return Err(format!("it was skipped as a loop: the event comes from {}", chain.join(", then ")));
        }
        chain.push(place);
        Ok(chain)
    }

    pub fn note(&mut self, jid: Jid, chain: Chain) {
        if self.0.len() >= REMEMBERED {
            self.0.pop_first();
        }
        self.0.insert(jid, chain);
    }
}

/// Bounds all other loops, such as those through `event.send`: each file has a burst of reactions, then a steady rate.
pub struct Allowances {
    burst: f64,
    left: HashMap<String, (f64, Instant)>,
}

impl Allowances {
    pub fn new(burst: usize) -> Allowances {
        Allowances { burst: burst as f64, left: HashMap::new() }
    }

    pub fn take(&mut self, file: &str, now: Instant) -> bool {
        let (left, since) = self.left.entry(file.to_owned()).or_insert((self.burst, now));
        *left = (*left + now.duration_since(*since).as_secs_f64() * PER_SECOND).min(self.burst);
        *since = now;
        let is_allowed = *left >= 1.0;
        *left -= f64::from(u8::from(is_allowed));
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_reaction_may_follow_another_but_not_itself() {
        let mut causes = Causes::default();
        let jid = "20300101000000000000";
        causes.note(jid.parse().unwrap(), vec!["a.sls:1".to_owned()]);
        let tag = format!("salt/job/{jid}/ret/web1");
        assert_eq!(causes.extend(&tag, "a.sls:5".to_owned()).unwrap(), ["a.sls:1", "a.sls:5"]);
        assert!(causes.extend(&tag, "a.sls:1".to_owned()).is_err());
        assert!(causes.extend("app/deployed", "a.sls:1".to_owned()).is_ok());
    }

    #[test]
    fn an_allowance_runs_out_for_one_file_and_comes_back() {
        let mut allowances = Allowances::new(5);
        let start = Instant::now();
        let mut count = |file, ms| (0..9).filter(|_| allowances.take(file, start + Duration::from_millis(ms))).count();
        assert_eq!([count("a", 0), count("b", 0), count("a", 250), count("a", 60_000)], [5, 5, 2, 5]);
    }
}
