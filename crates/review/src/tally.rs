//! Joining minions' problems, so that each distinct one is told once.

use indexmap::IndexMap;
use natron_model::MinionId;
use natron_value::Origin;
use serde::{Deserialize, Serialize};

use crate::{Kind, Problem, Severity};

/// Of each severity. A message that holds a minion's id is another problem for every minion.
const MOST_PROBLEMS: usize = 500;
/// In all of a report's lists together, so that it fits in one message.
const MOST_IDS: usize = 200_000;

/// What `state.check` and `fleet.check` return.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CheckReport {
    /// Whether there is no error, and no minion is incomplete.
    pub ok: bool,
    pub minions: usize,
    pub states: usize,
    pub with_errors: Vec<MinionId>,
    /// The minions that have no known error, and could not be checked to the end.
    pub incomplete: Vec<MinionId>,
    /// Worst first, and then by place.
    pub problems: Vec<Finding>,
    /// How often a problem was met after the list was full.
    pub not_listed: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    #[serde(flatten)]
    pub problem: Problem,
    #[serde(flatten)]
    pub affected: Minions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Minions {
    pub minion_count: usize,
    /// All of them, unless the report would be huge.
    pub minions: Vec<MinionId>,
}

impl Minions {
    pub(crate) fn all(minions: Vec<MinionId>) -> Minions {
        Minions { minion_count: minions.len(), minions }
    }
}

/// What makes two problems the same one: severity, place and message.
type Identity = (Severity, Option<Origin>, String);

#[derive(Default)]
pub struct Tally {
    report: CheckReport,
    ids: Vec<MinionId>,
    /// Each problem as it was first met, with positions in `ids`.
    problems: IndexMap<Identity, (Problem, Vec<u32>)>,
    by_severity: [usize; 4],
    has_common_error: bool,
}

impl Tally {
    pub fn add(&mut self, minion: MinionId, states: usize, problems: Vec<Problem>) {
        match problems.iter().map(|problem| problem.severity).min() {
            Some(Severity::Error) => self.report.with_errors.push(minion.clone()),
            Some(Severity::Incomplete) => self.report.incomplete.push(minion.clone()),
            _ => {}
        }
        let position = self.ids.len() as u32;
        self.ids.push(minion);
        self.report.states += states;
        for problem in problems {
            let key = (problem.severity, problem.place.clone(), problem.message.clone());
            let listed = &mut self.by_severity[problem.severity as usize];
            match self.problems.get_mut(&key) {
                Some((_, affected)) if affected.last() == Some(&position) => {}
                Some((_, affected)) => affected.push(position),
                None if *listed >= MOST_PROBLEMS => self.report.not_listed += 1,
                None => {
                    *listed += 1;
                    self.problems.insert(key, (problem, vec![position]));
                }
            }
        }
    }

    /// Adds problems that are no one minion's, such as those of the reactor.
    pub fn add_common(&mut self, problems: Vec<Problem>) {
        self.report.not_listed += problems.len().saturating_sub(MOST_PROBLEMS);
        self.has_common_error |= problems.iter().any(|problem| problem.severity == Severity::Error);
        let findings = problems.into_iter().map(|problem| Finding { problem, affected: Minions::default() });
        self.report.problems.extend(findings.take(MOST_PROBLEMS));
    }

    pub fn finish(self) -> CheckReport {
        let Tally { mut report, ids, problems, has_common_error, .. } = self;
        let mentions: usize = problems.values().map(|(_, affected)| affected.len()).sum();
        let longest = if mentions <= MOST_IDS { usize::MAX } else { MOST_IDS / problems.len() };
        for (mut problem, affected) in problems.into_values() {
            // Having checked nothing at all is no success.
            if problem.kind == Kind::NoStates && affected.len() == ids.len() {
                problem.severity = Severity::Error;
                report.with_errors.clone_from(&ids);
            }
            let minions = affected.iter().take(longest).map(|position| ids[*position as usize].clone()).collect();
            report.problems.push(Finding { problem, affected: Minions { minion_count: affected.len(), minions } });
        }
        report.problems.sort_by_cached_key(|Finding { problem, .. }| (problem.severity, problem.place.clone()));
        let ok = report.with_errors.is_empty() && report.incomplete.is_empty() && !has_common_error;
        CheckReport { ok, minions: ids.len(), ..report }
    }
}

#[cfg(test)]
mod tests {
    use natron_model::Diagnostic;

    use super::*;

    #[test]
    fn stays_bounded_when_every_minion_has_a_problem_of_its_own() {
        let mut tally = Tally::default();
        let problem = |severity, message: &str| Problem::new(severity, Kind::State, Diagnostic::new(message));
        for number in 0..10_000 {
            let mut problems = vec![problem(Severity::Warning, &format!("own {number}"))];
            problems.extend((number == 9_999).then(|| problem(Severity::Error, "late")));
            problems.extend([(); 2].map(|()| problem(Severity::Incomplete, "shared")));
            tally.add(format!("m{number}").parse().unwrap(), 1, problems);
        }
        let report = tally.finish();
        assert_eq!((report.problems.len(), report.not_listed), (MOST_PROBLEMS + 2, 10_000 - MOST_PROBLEMS));
        assert_eq!(report.problems[0].problem.message, "late");
        assert_eq!(report.problems[1].affected.minions.len(), 10_000);
        assert_eq!((report.ok, report.with_errors.len(), report.incomplete.len()), (false, 1, 9_999));
    }
}
