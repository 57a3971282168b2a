//! Top files: which SLS of which environments a minion gets.

mod entry;

use foldhash::HashSet;
use indexmap::IndexMap;
use natron_model::provenance::TopMatch;
use natron_model::{Diagnostic, SaltUrl, glob};
use natron_value::{Map, Origin, Value};

pub use self::entry::{BadTarget, Entry};
use crate::report::{Problems, problem};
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

/// Merged top files: entries by environment and target.
#[derive(Default)]
pub struct Top(pub IndexMap<String, IndexMap<String, Entry>>);

/// What happens to a target that an earlier top file has too.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeated {
    Replace,
    Join,
}

impl Top {
    /// Takes the sections of a top file whose environment is `wanted`.
    pub fn add(&mut self, file: &Map, repeated: Repeated, wanted: impl Fn(&str) -> bool, report: &mut Problems) {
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
pub fn read_files(tree: &Tree, environment: &str, name: Option<&str>, report: &mut Problems) -> Vec<Map> {
    let path = path_of(tree, name);
    let mut read = || -> Result<Vec<Map>, Diagnostic> {
        let Some(file) = tree.file(environment, &path)? else { return Ok(Vec::new()) };
        let top = tree.render(&file, None, Map::new())?;
        let mut files = vec![top.clone()];
        let mut seen = HashSet::default();
        let patterns = top.get("include").into_iter().filter(|include| !include.is_null()).flat_map(Value::one_or_many);
        for (at, pattern) in patterns.enumerate() {
            for name in tree.expand(environment, &pattern.to_string()) {
                match tree.sls_file(environment, &name)? {
                    Some(file) if seen.insert(name.clone()) => files.push(tree.render(&file, None, Map::new())?),
                    Some(_) => {}
                    None if pattern.as_str().is_some_and(glob::is_pattern) => {}
                    None => {
                        let origin = top.item_origin("include", at).or(top.origin("include"));
                        report.error(origin, format!("there is no top file '{name}' to include"));
                    }
                }
            }
        }
        Ok(files)
    };
    if tree.is_suspended() { Vec::new() } else { read().map_err(|error| report.add(error)).unwrap_or_default() }
}

fn path_of(tree: &Tree, name: Option<&str>) -> String {
    let name = name.map(str::to_owned).or_else(|| tree.text_setting("state_top")).unwrap_or("top.sls".to_owned());
    SaltUrl::parse(&name).map_or(name, |url| url.path)
}

/// Which state top files a run reads.
#[derive(Clone, Copy)]
pub struct StateTop<'a> {
    /// Stands in for `state_top`.
    pub name: Option<&'a str>,
    /// Only this environment, instead of all.
    pub saltenv: Option<&'a str>,
}

impl StateTop<'_> {
    /// The environments whose top files count.
    fn sources(&self, tree: &Tree) -> Vec<String> {
        let ordered = tree.list_setting("env_order");
        match self.saltenv.map(str::to_owned).or_else(|| tree.text_setting("state_top_saltenv")) {
            Some(only) => vec![only],
            None if ordered.is_empty() => tree.environments().to_vec(),
            None => ordered,
        }
    }

    pub fn assignments(&self, tree: &Tree, bad_target: BadTarget, report: &mut Problems) -> Assignments {
        let mut files = IndexMap::new();
        for environment in self.sources(tree) {
            files.entry(environment).or_insert_with_key(|environment| read_files(tree, environment, self.name, report));
        }
        let mut assignments = Assignments::default();
        for (environment, entries) in &merge(tree, &files, report).0 {
            for entry in entries.values().filter(|_| self.saltenv.is_none_or(|only| only == environment)) {
                if entry.matches(tree, environment, bad_target, report) {
                    entry.assign(tree, environment, &mut assignments, report);
                }
            }
        }
        assignments
    }

    /// The error for a `saltenv` that names no environment.
    pub fn unknown_environment(&self, tree: &Tree) -> Option<Diagnostic> {
        let unknown = self.saltenv.filter(|environment| !tree.has_environment(environment))?;
        Some(tree.with_known_environments(Diagnostic::new(format!("there is no environment '{unknown}'")), unknown))
    }

    /// Why these assignments gave no states. It starts with Salt's words, which people search their output for.
    pub fn why_no_states(&self, tree: &Tree, assignments: &Assignments) -> String {
        if !assignments.0.is_empty() {
            return "No states found for this minion: the top file matches it, but gives it no SLS that holds any"
                .into();
        }
        let path = path_of(tree, self.name);
        let sources = self.sources(tree);
        let has_top = |environment: &String| matches!(tree.file(environment, &path), Ok(Some(_)));
        let reason = match self.unknown_environment(tree) {
            Some(error) => error.to_string(),
            None if sources.iter().any(has_top) => format!("no target of {path} matches this minion"),
            None => format!("there is no {path} in {}", sources.join(" or ")),
        };
        format!("No Top file or master_tops data matches found: {reason}")
    }
}

/// Joins the top files of several environments by `top_file_merging_strategy`.
fn merge(tree: &Tree, files: &IndexMap<String, Vec<Map>>, report: &mut Problems) -> Top {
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
