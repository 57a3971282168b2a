//! Top files: which SLS of which environments a minion gets.

use foldhash::HashSet;
use indexmap::IndexMap;
use natron_model::provenance::TopMatch;
use natron_model::target::{Matcher, Target, TargetError, TargetKind};
use natron_model::{Diagnostic, SaltUrl};
use natron_value::{Map, Origin, Value};

use crate::report::{Report, problem, warn};
use crate::tree::Tree;

/// The SLS names and globs for a minion, by environment.
#[derive(Default)]
pub struct Assignments(pub IndexMap<String, Vec<Assignment>>);

pub struct Assignment {
    pub pattern: String,
    /// `None` if the caller named it.
    pub listing: Option<Listing>,
}

/// The line of a top file that gave a minion an SLS.
#[derive(Clone)]
pub struct Listing {
    pub target: String,
    pub origin: Option<Origin>,
}

impl Listing {
    /// The last link of an error's chain.
    pub fn describe(&self) -> String {
        let place = self.origin.as_ref().map_or("the top file".to_owned(), Origin::to_string);
        format!("listed for '{}' in {place}", self.target)
    }
}

impl From<&Listing> for TopMatch {
    fn from(listing: &Listing) -> TopMatch {
        TopMatch { target: listing.target.clone(), place: listing.origin.clone() }
    }
}

impl Assignments {
    pub fn requested(environment: &str, names: &[String]) -> Assignments {
        let assigned = names.iter().map(|name| Assignment { pattern: name.clone(), listing: None });
        Assignments(IndexMap::from([(environment.to_owned(), assigned.collect())]))
    }

    pub fn to_map(&self) -> Map {
        let patterns = |assigned: &[Assignment]| assigned.iter().map(|one| &one.pattern).collect::<Value>();
        self.0.iter().map(|(environment, assigned)| (environment, patterns(assigned))).collect()
    }

    pub fn of(&mut self, environment: &str) -> &mut Vec<Assignment> {
        self.0.entry(environment.to_owned()).or_default()
    }
}

/// One target of a top file, with the SLS and options under it.
pub struct Entry {
    pub target: String,
    pub origin: Option<Origin>,
    items: Vec<(Value, Option<Origin>)>,
}

/// Merged top files: entries by environment and target.
#[derive(Default)]
pub struct Top(pub IndexMap<String, IndexMap<String, Entry>>);

impl Entry {
    fn all_of(section: &Map, report: &mut Report) -> Vec<Entry> {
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

    fn assignment(&self, pattern: &Value, origin: Option<&Origin>) -> Assignment {
        let listing = Listing { target: self.target.clone(), origin: origin.cloned() };
        Assignment { pattern: pattern.to_string(), listing: Some(listing) }
    }

    /// The items that are plain names.
    pub fn assignments(&self) -> impl Iterator<Item = Assignment> {
        let names = self.items.iter().filter(|(item, _)| item.as_str().is_some());
        names.map(|(name, origin)| self.assignment(name, origin.as_ref()))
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

    pub fn matches(&self, tree: &Tree, report: &mut Report) -> bool {
        let kind = self.kind();
        // In Salt a bad expression of these kinds just does not match, and working trees rely on that.
        let is_forgiving = matches!(kind, Ok(TargetKind::Compound | TargetKind::Nodegroup | TargetKind::Ipcidr));
        match kind.and_then(|kind| tree.inputs().matches(&Target::new(kind, &self.target))) {
            Ok(verdict) => return verdict.unwrap_or(false),
            Err(error) if is_forgiving => warn(self.origin.as_ref(), format!("this entry is skipped: {error}")),
            Err(error) => report.error(self.origin.as_ref(), error.to_string()),
        }
        false
    }

    fn assign(&self, tree: &Tree, environment: &str, assignments: &mut Assignments, report: &mut Report) {
        if !self.matches(tree, report) {
            return;
        }
        assignments.of(environment);
        for (item, origin) in &self.items {
            let Value::Map(option) = item else {
                if !item.is_null() {
                    assignments.of(environment).push(self.assignment(item, origin.as_ref()));
                }
                continue;
            };
            for (key, value) in option {
                match key.to_string().as_str() {
                    "match" | "order" | "ignore_missing" => {}
                    other if tree.has_environment(other) => {
                        assignments.of(other).push(self.assignment(value, origin.as_ref()));
                    }
                    other => warn(origin.as_ref(), format!("'{other}' is neither an option nor an environment")),
                }
            }
        }
    }
}

/// What happens to a target that an earlier top file has too.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeated {
    Replace,
    Join,
}

impl Top {
    /// Takes the sections of a top file whose environment is `wanted`.
    pub fn add(&mut self, file: &Map, repeated: Repeated, wanted: impl Fn(&str) -> bool, report: &mut Report) {
        for (key, section) in file {
            let environment = key.to_string();
            if environment == "include" || !wanted(&environment) {
                continue;
            }
            let Value::Map(section) = section else {
                let message = format!("the environment '{environment}' must hold targets, not {}", section.kind());
                report.error(file.origin(key), message);
                continue;
            };
            for entry in Entry::all_of(section, report) {
                let entries = self.0.entry(environment.clone()).or_default();
                match entries.get_mut(&entry.target) {
                    Some(earlier) if repeated == Repeated::Join => {
                        let known: HashSet<Value> = earlier.items.iter().map(|(item, _)| item.clone()).collect();
                        earlier.items.extend(entry.items.into_iter().filter(|(item, _)| !known.contains(item)));
                    }
                    _ => drop(entries.insert(entry.target.clone(), entry)),
                }
            }
        }
    }
}

/// An environment's top file, then those that it includes. `name` stands in for `state_top`.
pub fn read_files(tree: &Tree, environment: &str, name: Option<&str>, report: &mut Report) -> Vec<Map> {
    let name = name.map(str::to_owned).or_else(|| tree.text_setting("state_top")).unwrap_or("top.sls".to_owned());
    let read = || -> Result<Vec<Map>, Diagnostic> {
        let path = SaltUrl::parse(&name).map_or(name.clone(), |url| url.path);
        let Some(file) = tree.file(environment, &path)? else { return Ok(Vec::new()) };
        let top = tree.render(&file, None, Map::new())?;
        let (mut files, mut seen) = (vec![top.clone()], HashSet::default());
        for (at, pattern) in top.get("include").into_iter().flat_map(Value::one_or_many).enumerate() {
            for name in tree.expand(environment, &pattern.to_string()) {
                match tree.sls_file(environment, &name)? {
                    Some(file) if seen.insert(name.clone()) => files.push(tree.render(&file, None, Map::new())?),
                    Some(_) => {}
                    None => warn(top.item_origin("include", at), format!("there is no top file '{name}' to include")),
                }
            }
        }
        Ok(files)
    };
    if tree.is_suspended() { Vec::new() } else { read().map_err(|error| report.add(error)).unwrap_or_default() }
}

/// What the state top files assign to the minion, in one environment or in all.
pub fn for_states(tree: &Tree, name: Option<&str>, saltenv: Option<&str>, report: &mut Report) -> Assignments {
    if let Some(unknown) = saltenv.filter(|environment| !tree.has_environment(environment)) {
        warn(None, format!("there is no environment '{unknown}'"));
    }
    let mut sources = tree.list_setting("env_order");
    if let Some(only) = saltenv.map(str::to_owned).or_else(|| tree.text_setting("state_top_saltenv")) {
        sources = vec![only];
    } else if sources.is_empty() {
        sources = tree.environments().to_vec();
    }
    let mut files = IndexMap::new();
    for environment in sources {
        files.entry(environment).or_insert_with_key(|environment| read_files(tree, environment, name, report));
    }
    let mut assignments = Assignments::default();
    for (environment, entries) in &merge(tree, &files, report).0 {
        if saltenv.is_none_or(|only| only == environment) {
            entries.values().for_each(|entry| entry.assign(tree, environment, &mut assignments, report));
        }
    }
    assignments
}

/// Joins the top files of several environments by `top_file_merging_strategy`.
fn merge(tree: &Tree, files: &IndexMap<String, Vec<Map>>, report: &mut Report) -> Top {
    let mut top = Top::default();
    let files_of = |environment: &str| files.get(environment).map_or(&[][..], Vec::as_slice);
    match tree.text_setting("top_file_merging_strategy").as_deref().unwrap_or("merge") {
        // `base` speaks for any environment, and the others for themselves where it is silent.
        "merge" => {
            files_of("base").iter().for_each(|file| top.add(file, Repeated::Replace, |_| true, report));
            for (environment, file) in files.iter().flat_map(|(name, own)| own.iter().map(move |file| (name, file))) {
                if !top.0.contains_key(environment) {
                    top.add(file, Repeated::Replace, |section| section == environment, report);
                }
            }
        }
        "same" => {
            let fallback = files_of(tree.text_setting("default_top").as_deref().unwrap_or("base"));
            for (environment, own) in files {
                for file in if own.iter().all(Map::is_empty) { fallback } else { own } {
                    top.add(file, Repeated::Replace, |section| section == environment, report);
                }
            }
        }
        "merge_all" => files.values().flatten().for_each(|file| top.add(file, Repeated::Join, |_| true, report)),
        other => {
            let message = format!("top_file_merging_strategy must be merge, same or merge_all, not '{other}'");
            report.add(problem(None, message));
        }
    }
    top
}
