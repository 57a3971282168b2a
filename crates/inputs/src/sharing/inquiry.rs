//! The questions that a render can put to a minion's facts.

use std::collections::HashMap;

use natron_model::target::{Target, TargetError};
use natron_model::{ContentHash, Facts, Scope};
use natron_secrets::Secrets;
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use super::exact::digest;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Inquiry {
    All(Scope),
    Key(Scope, String),
    Path {
        scope: Scope,
        path: String,
        delimiter: String,
    },
    /// Only the verdict counts, so that `web*` is one answer for all web servers.
    Matches(Target),
    /// The secrets in all three scopes, given the patterns of their keys.
    Secrets(Vec<String>),
    /// The functions that a template must not evaluate by itself.
    Overridden,
}

impl Inquiry {
    pub fn weight(&self) -> usize {
        const ALLOCATIONS: usize = 64;
        let text = match self {
            Inquiry::All(_) | Inquiry::Overridden => 0,
            Inquiry::Key(_, key) => key.len(),
            Inquiry::Path { path, delimiter, .. } => path.len() + delimiter.len(),
            Inquiry::Matches(target) => target.expression.len() + target.delimiter.len(),
            Inquiry::Secrets(patterns) => patterns.iter().map(|pattern| ALLOCATIONS + pattern.len()).sum(),
        };
        size_of::<Inquiry>() + ALLOCATIONS + text
    }
}

/// One minion's facts, which can be read only by an inquiry.
pub struct Respondent {
    facts: Facts,
    /// Each SLS may ask for the same large part of pillar.
    digests: HashMap<Inquiry, ContentHash>,
    version: u64,
}

impl Respondent {
    pub fn new(facts: Facts) -> Respondent {
        Respondent { facts, digests: HashMap::new(), version: 0 }
    }

    pub(crate) fn answer(&self, inquiry: &Inquiry) -> Option<Value> {
        match inquiry {
            Inquiry::All(scope) => Some(self.scope(*scope).clone().into()),
            Inquiry::Key(scope, key) => self.scope(*scope).step(key).cloned(),
            Inquiry::Path { scope, path, delimiter } => self.scope(*scope).lookup(path, delimiter).cloned(),
            Inquiry::Matches(target) => Some(format!("{:?}", self.verdict(target)).into()),
            Inquiry::Overridden => Some(self.facts.overridden.iter().collect()),
            Inquiry::Secrets(patterns) => {
                let mut secrets = Secrets::new(patterns);
                [&self.facts.pillar, &self.facts.opts, &self.facts.grains].into_iter().for_each(|it| secrets.learn(it));
                Some(secrets.texts().collect())
            }
        }
    }

    /// The typed form of the answer to [`Inquiry::Matches`].
    pub(crate) fn verdict(&self, target: &Target) -> Result<Result<bool, natron_regex::Error>, TargetError> {
        let nodegroups = self.facts.opts.get("nodegroups").and_then(Value::as_map).cloned().unwrap_or_default();
        Ok(target.parse(&nodegroups)?.try_matches(&self.facts))
    }

    pub(super) fn digest(&mut self, inquiry: &Inquiry) -> ContentHash {
        if let Some(known) = self.digests.get(inquiry) {
            return *known;
        }
        let found = digest(self.answer(inquiry).as_ref());
        self.digests.insert(inquiry.clone(), found);
        found
    }

    /// For a caller that has kept its work private.
    pub(crate) fn all(&self) -> Facts {
        self.facts.clone()
    }

    /// How often the facts have changed.
    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    pub(crate) fn change(&mut self, change: impl FnOnce(&mut Facts)) {
        self.digests.clear();
        self.version += 1;
        change(&mut self.facts);
    }

    fn scope(&self, scope: Scope) -> &Map {
        match scope {
            Scope::Grains => &self.facts.grains,
            Scope::Pillar => &self.facts.pillar,
            Scope::Opts => &self.facts.opts,
        }
    }
}
