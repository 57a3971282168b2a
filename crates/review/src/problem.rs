//! One thing that is wrong with a tree, or that kept it from being judged.

use natron_model::{Diagnostic, Excerpt};
use natron_secrets::Redactor;
use natron_value::Origin;
use serde::{Deserialize, Serialize};

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    /// Something is not known, so nobody can say that all is well.
    Incomplete,
    Warning,
    /// Nothing is wrong.
    Note,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Pillar,
    Compile,
    /// A state's function or arguments.
    State,
    Source,
    Template,
    SecretByGrain,
    NoStates,
    /// A host-bound call has no recorded answer.
    Unanswered,
    /// The master knows too little of the minion.
    UnknownMinion,
    /// Something runs through `salt_python`.
    SaltPython,
    /// A file of the tree's own Python.
    Python,
    Schedule,
    Beacon,
    Returner,
    Reaction,
    /// A command calls `salt-call`.
    SaltCall,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub severity: Severity,
    pub kind: Kind,
    pub message: String,
    pub place: Option<Origin>,
    pub excerpts: Vec<Excerpt>,
    /// How the file was reached, innermost first.
    pub chain: Vec<String>,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(severity: Severity, kind: Kind, diagnostic: Diagnostic) -> Problem {
        let Diagnostic { message, origin, excerpts, chain, hint, kind: _ } = diagnostic;
        Problem { severity, kind, message, place: origin, excerpts, chain, hint }
    }

    pub(crate) fn redact(&mut self, redactor: &Redactor) {
        let lines = self.excerpts.iter_mut().flat_map(|excerpt| &mut excerpt.lines).map(|(_, line)| line);
        for text in lines.chain([&mut self.message]).chain(&mut self.chain).chain(&mut self.hint) {
            *text = redactor.text(text);
        }
    }
}
