//! What a compile notices besides errors, for callers that review a tree.
#![expect(clippy::disallowed_methods, reason = "a compile that is shared collects its warnings, and logs none")]

use std::cell::RefCell;

use natron_model::Diagnostic;
use natron_value::{Map, Origin};

use crate::report::{Problems, problem};
use crate::top::{BadTarget, Entry};
use crate::tree::Tree;

#[derive(Default)]
pub struct Remarks {
    /// Likely mistakes, which a plain compile only logs.
    pub warnings: Vec<Diagnostic>,
    pub grain_matches: Vec<GrainMatch>,
    /// The SLS that failed because a host-bound call had no answer.
    pub unanswered_sls: Vec<String>,
}

/// Pillar that a minion got for what it says about itself.
pub struct GrainMatch {
    pub target: String,
    /// The entry of the top file.
    pub origin: Option<Origin>,
    /// What each of the entry's SLS gave, includes too.
    pub layers: Vec<Map>,
    environment: String,
    patterns: Vec<String>,
}

thread_local! {
    /// Set while [`with_remarks`] runs. A compile stays on its thread.
    static REMARKS: RefCell<Option<Remarks>> = const { RefCell::new(None) };
}

/// Gathers the remarks of the compiles that `work` makes on this thread. Their warnings are not logged.
pub fn with_remarks<T>(work: impl FnOnce() -> T) -> (T, Remarks) {
    let outer = REMARKS.replace(Some(Remarks::default()));
    let result = work();
    (result, REMARKS.replace(outer).unwrap_or_default())
}

pub fn warn(warning: Diagnostic) {
    REMARKS.with_borrow_mut(|remarks| match remarks {
        Some(remarks) => remarks.warnings.push(warning),
        None => tracing::warn!("{warning}"),
    });
}

/// Whether an entry of a pillar top file applies. One that `pillar_grain_matching` forbids fails every minion's
/// pillar, since skipping it would quietly give states their defaults.
pub fn pillar_entry_matches(entry: &Entry, environment: &str, tree: &Tree, report: &mut Problems) -> bool {
    if !tree.flag_setting("pillar_grain_matching", true) && entry.reads_grains(tree) {
        let message = format!("'{}' matches by grain, which `pillar_grain_matching: false` forbids", entry.target);
        let hint = "a minion can forge its grains and its addresses; match by id".to_owned();
        report.add(problem(entry.origin.as_ref(), message).with_hint(hint));
        return false;
    }
    let matches = entry.matches(tree, environment, BadTarget::Fail, report);
    REMARKS.with_borrow_mut(|remarks| {
        if let Some(remarks) = remarks.as_mut().filter(|_| matches && entry.reads_grains(tree)) {
            remarks.grain_matches.push(GrainMatch {
                target: entry.target.clone(),
                origin: entry.origin.clone(),
                layers: Vec::new(),
                environment: environment.to_owned(),
                patterns: entry.assignments().map(|assigned| assigned.pattern).collect(),
            });
        }
    });
    matches
}

/// Notes what an SLS that a pillar top file lists as `pattern` gave.
pub fn pillar_loaded(environment: &str, pattern: &str, layer: &Map) {
    REMARKS.with_borrow_mut(|remarks| {
        for matched in remarks.iter_mut().flat_map(|remarks| &mut remarks.grain_matches) {
            if matched.environment == environment && matched.patterns.iter().any(|listed| listed == pattern) {
                matched.layers.push(layer.clone());
            }
        }
    });
}

/// Notes what external pillar gave for a target that matches by grain.
pub fn given_by_grain(target: &str, origin: Option<&Origin>, layer: &Map) {
    let matched = || GrainMatch {
        target: target.to_owned(),
        origin: origin.cloned(),
        layers: vec![layer.clone()],
        environment: String::new(),
        patterns: Vec::new(),
    };
    REMARKS.with_borrow_mut(|remarks| remarks.iter_mut().for_each(|remarks| remarks.grain_matches.push(matched())));
}

/// Notes an SLS that failed for want of a minion's answer.
pub fn unanswered(sls: &str) {
    REMARKS
        .with_borrow_mut(|remarks| remarks.iter_mut().for_each(|remarks| remarks.unanswered_sls.push(sls.to_owned())));
}
