//! One target of a top file, with the SLS and options under it.

use natron_model::target::{Matcher, Target, TargetError, TargetKind};
use natron_model::{Diagnostic, nearest};
use natron_value::{Map, Origin, Value};

use super::{Assignment, Assignments, Listing};
use crate::report::{Problems, problem, warn};
use crate::tree::Tree;

const OPTIONS: [&str; 3] = ["match", "order", "ignore_missing"];

pub struct Entry {
    pub target: String,
    pub origin: Option<Origin>,
    pub(super) items: Vec<(Value, Option<Origin>)>,
}

/// What becomes of a compound expression, nodegroup or subnet that cannot be understood.
#[derive(Clone, Copy, PartialEq)]
pub enum BadTarget {
    Fail,
    /// As in Salt. It is only for showing what matches, since a run would go without the entry's SLS.
    Skip,
}

impl Entry {
    pub(super) fn all_of(section: &Map, report: &mut Problems) -> Vec<Entry> {
        let entry = |(target, items): (&Value, &Value)| {
            let origin = section.origin(target).cloned();
            let Value::List(items) = items else {
                let message = format!("the SLS for the target '{target}' must be a list, not {}", items.kind());
                report.error(origin.as_ref(), message);
                return None;
            };
            let placed =
                items.iter().enumerate().map(|(at, item)| (item.clone(), section.item_origin(target, at).cloned()));
            Some(Entry { target: target.to_string(), origin, items: placed.collect() })
        };
        section.iter().filter_map(entry).collect()
    }

    /// An item such as `- match: grain`. The last one counts.
    pub fn option(&self, name: &str) -> Option<&Value> {
        self.items.iter().rev().find_map(|(item, _)| item.get(name))
    }

    pub fn order(&self) -> i64 {
        self.option("order").and_then(as_order).unwrap_or(0)
    }

    fn assignment(&self, pattern: &Value, origin: Option<&Origin>) -> Assignment {
        let listing = Listing { target: self.target.clone(), origin: origin.cloned() };
        Assignment { pattern: pattern.to_string(), listing: Some(listing) }
    }

    /// The items that are plain names.
    pub fn assignments(&self) -> impl Iterator<Item = Assignment> {
        let names = self.items.iter().filter(|(item, _)| is_name(item));
        names.map(|(name, origin)| self.assignment(name, origin.as_ref()))
    }

    /// The pairs such as `- dev: web`, which take an SLS from another environment.
    pub fn foreign_items(&self) -> impl Iterator<Item = (String, &Value, Option<&Origin>)> {
        self.items.iter().flat_map(|(item, origin)| foreign_pairs(item).map(|(key, name)| (key, name, origin.as_ref())))
    }

    fn kind(&self) -> Result<TargetKind, TargetError> {
        self.option("match").map_or(Ok(TargetKind::Compound), |name| TargetKind::from_name(&name.to_string()))
    }

    fn matcher(&self, tree: &Tree) -> Result<Matcher, TargetError> {
        let nodegroups = tree.setting("nodegroups").and_then(|groups| groups.as_map().cloned()).unwrap_or_default();
        Target::new(self.kind()?, &self.target).parse(&nodegroups)
    }

    pub fn reads_grains(&self, tree: &Tree) -> bool {
        self.matcher(tree).is_ok_and(|matcher| matcher.reads_grains())
    }

    /// Whether the entry applies to the minion. One that is malformed is an error for every minion, since it cannot
    /// be told which ones it was meant for.
    pub fn matches(&self, tree: &Tree, environment: &str, bad_target: BadTarget, report: &mut Problems) -> bool {
        let mut is_malformed = false;
        for (item, origin) in &self.items {
            if let Err(error) = check_item(item, tree, environment) {
                report.add(error.at(origin.clone()));
                is_malformed = true;
            }
        }
        if is_malformed {
            return false;
        }
        let kind = self.kind();
        let may_skip = bad_target == BadTarget::Skip
            && matches!(kind, Ok(TargetKind::Compound | TargetKind::Nodegroup | TargetKind::Ipcidr));
        let origin = self.origin.as_ref();
        match kind.and_then(|kind| tree.inputs().matches(&Target::new(kind, &self.target))) {
            Ok(Ok(verdict)) => return verdict,
            Ok(Err(error)) => report.error(origin, format!("the target '{}' cannot be tried: {error}", self.target)),
            Err(error) if may_skip => warn(origin, format!("this entry fails a run, and is skipped here: {error}")),
            Err(error) => report.error(origin, error.to_string()),
        }
        false
    }

    /// Adds the SLS of an entry of a state top file, in the order in which they stand.
    pub(super) fn assign(&self, tree: &Tree, environment: &str, assignments: &mut Assignments, report: &mut Problems) {
        assignments.of(environment);
        for (item, origin) in &self.items {
            let origin = origin.as_ref();
            if is_name(item) {
                assignments.of(environment).push(self.assignment(item, origin));
            }
            for (other, name) in foreign_pairs(item) {
                if tree.has_environment(&other) {
                    assignments.of(&other).push(self.assignment(name, origin));
                } else {
                    let error = problem(origin, format!("'{other}' is neither an option nor an environment"));
                    report.add(tree.with_known_environments(error, &other));
                }
            }
        }
    }
}

/// An item that Jinja left empty is none.
fn is_name(item: &Value) -> bool {
    !item.is_collection() && !item.is_null()
}

fn foreign_pairs(item: &Value) -> impl Iterator<Item = (String, &Value)> {
    let pairs = item.as_map().into_iter().flatten().map(|(key, value)| (key.to_string(), value));
    pairs.filter(|(key, _)| !OPTIONS.contains(&key.as_str()))
}

fn as_order(order: &Value) -> Option<i64> {
    order.as_number().map(|order| order as i64).or_else(|| order.as_str()?.parse().ok())
}

fn check_item(item: &Value, tree: &Tree, environment: &str) -> Result<(), Diagnostic> {
    match item {
        Value::Str(name) => check_name(name, tree, environment),
        Value::Map(pairs) => pairs.iter().try_for_each(|(key, value)| check_pair(&key.to_string(), value, tree)),
        Value::List(_) => Err(Diagnostic::new("an item of a top file must be an SLS name or an option, not a list")),
        _ => Ok(()),
    }
}

/// Refuses an option that YAML read as a name, such as `match:grain` or `match = grain`.
fn check_name(name: &str, tree: &Tree, environment: &str) -> Result<(), Diagnostic> {
    let is_separator = |c: char| c == ':' || c == '=' || c.is_whitespace();
    let Some((word, rest)) = name.split_once(is_separator).or((name == "match").then_some((name, "KIND"))) else {
        return Ok(());
    };
    let is_environment = tree.environments().iter().any(|known| known == word);
    let meant = if is_environment || OPTIONS.contains(&word) { Some(word) } else { nearest(word, OPTIONS) };
    match meant {
        Some(key) if tree.sls_file(environment, name)?.is_none() => {
            let hint = format!("write '{key}: {}', with a colon and a space", rest.trim_start_matches(is_separator));
            Err(Diagnostic::new(format!("'{name}' is neither an SLS nor an option")).with_hint(hint))
        }
        _ => Ok(()),
    }
}

fn check_pair(key: &str, value: &Value, tree: &Tree) -> Result<(), Diagnostic> {
    let refuse = |message: String| Err(Diagnostic::new(message));
    match key {
        "order" if as_order(value).is_none() => refuse(format!("'order' must be a number, not {}", value.repr())),
        "order" | "ignore_missing" => Ok(()),
        "match" if is_name(value) => Ok(()),
        "match" => refuse(format!("'match' must name a kind of target, not {}", value.kind())),
        _ if tree.has_environment(key) && is_name(value) => Ok(()),
        _ if tree.has_environment(key) => refuse(format!("'{key}' must hold one SLS name, not {}", value.kind())),
        _ => {
            let names_matcher = value.as_str().is_some_and(|kind| TargetKind::from_name(kind).is_ok());
            let meant = nearest(key, OPTIONS).or(names_matcher.then_some("match"));
            // It may name an environment that this master lacks, which matters only to the minions that match.
            if meant.is_none() && is_name(value) {
                return Ok(());
            }
            let error = Diagnostic::new(format!("'{key}' is neither an option nor an environment"));
            Err(error.with_hint(meant.map(|option| format!("did you mean '{option}'?"))))
        }
    }
}
