//! `require_in` and its kin, `use` and `use_in`: arguments that change another state, or are taken from one.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use natron_value::{Map, Origin, Size, Value};

use super::extend::{Address, Finder, ITEMS_SEARCHED_PER_VALUE};
use super::{High, argument, parse_reference, placed};
use crate::report::{Problems, warn};

/// The `_in` forms that high data resolves. `listen_in` waits for the chunks.
const TURNED: [(&str, &str); 5] = [
    ("require_in", "require"),
    ("watch_in", "watch"),
    ("onchanges_in", "onchanges"),
    ("onfail_in", "onfail"),
    ("prereq_in", "prereq"),
];

/// Salt repeats each earlier target of a list for every later one, which shows in the low state but changes nothing.
/// That grows with the square, so longer lists go without.
const LONGEST_REPEATED_LIST: usize = 64;

/// Whether `use` leaves an argument behind.
fn is_personal(key: &str) -> bool {
    matches!(key, "name" | "names" | "use" | "use_in" | "onfail_stop")
        || TURNED.iter().any(|(turned, plain)| key == *turned || key == *plain)
}

/// A state as an item of such a list names it.
#[derive(Clone)]
struct Target<'a> {
    module: &'a str,
    name: &'a str,
    origin: Option<&'a Origin>,
}

/// The requisites that a declaration gains.
struct Turned {
    /// `None` if there is no such declaration.
    address: Option<Address>,
    gained: IndexMap<&'static str, Vec<Value>>,
}

/// Works out every change from the states as they stand, so that `use` does not pass on what it took.
struct Planner<'a, 'p, 'r> {
    high: &'a High,
    finder: Finder,
    by_sls: OnceCell<HashMap<&'a str, Vec<usize>>>,
    /// By module and name, as they were written.
    turned: IndexMap<(&'a str, &'a str), Turned>,
    copied: Vec<(Address, Value)>,
    report: &'p mut Problems<'r>,
}

impl High {
    /// An excluded state can still be used, but orders nothing.
    pub fn apply_in_forms(&mut self, excluded: &[bool], disabled: &[String], report: &mut Problems) {
        let (finder, by_sls, turned, copied) = Default::default();
        let mut planner = Planner { high: self, finder, by_sls, turned, copied, report };
        for (at, state) in self.states.values().enumerate() {
            for (part, declaration) in state.declarations.iter().enumerate() {
                for item in &declaration.items {
                    let (Some(map), Some((key, _))) = (item.as_map(), argument(item)) else { continue };
                    if disabled.iter().any(|name| name == key) || planner.report.has_too_much_data() {
                        continue;
                    }
                    if matches!(key, "use" | "use_in") {
                        planner.plan_use((at, part), map, key);
                    } else if let Some((_, plain)) = TURNED.iter().find(|(turned, _)| *turned == key && !excluded[at]) {
                        planner.plan_turn((at, part), map, key, plain);
                    }
                }
            }
        }
        for ((at, part), item) in planner.into_changes() {
            self.states[at].declarations[part].extend(item, "'use' and the '_in' forms", report);
        }
    }
}

impl<'a> Planner<'a, '_, '_> {
    fn plan_turn(&mut self, source: Address, item: &'a Map, key: &str, plain: &'static str) {
        let id = &self.high.states[source.0].id;
        let module = &self.high.at(source).module;
        let entries = self.entries(id, item, key);
        let repeats =
            entries.len() <= LONGEST_REPEATED_LIST && item.get(key).is_some_and(|list| list.as_list().is_some());
        let cause = format!("'{key}' of the state '{id}'");
        let size_of_reference = Size::of(&placed(module, id.into(), None));
        let mut targets = Vec::new();
        for entry in entries {
            if !repeats || entry.module == "sls" {
                targets.clear();
            }
            targets.extend(self.expand(entry));
            if !self.report.admit(size_of_reference.times(targets.len()), &cause, item.origin(key)) {
                return;
            }
            for Target { module: target_module, name, origin } in &targets {
                let turned = self.turned.entry((target_module, name)).or_insert_with(|| {
                    let address = self.finder.one(self.high, (target_module, name), (&cause, *origin), self.report);
                    Turned { address, gained: IndexMap::new() }
                });
                turned.gained.entry(plain).or_default().push(placed(module, id.into(), *origin));
            }
        }
    }

    fn plan_use(&mut self, own: Address, item: &'a Map, key: &str) {
        let high = self.high;
        let id = &high.states[own.0].id;
        let cause = format!("'{key}' of the state '{id}'");
        for entry in self.entries(id, item, key) {
            for Target { module, name, origin } in self.expand(entry) {
                let others = self.finder.all(high, module, name);
                if others.is_empty() {
                    warn(
                        origin,
                        format!("'{key}' names '{module}: {name}', which is not declared, so it has no effect"),
                    );
                }
                for other in others {
                    let (from, to) = if key == "use" { (other, own) } else { (own, other) };
                    let present: HashSet<&str> = high.at(to).arguments().map(|(key, _)| key).collect();
                    let is_lacking = |item: &&Value| {
                        item.as_map().is_some_and(|map| map.len() == 1)
                            && argument(item).is_some_and(|(key, _)| !is_personal(key) && !present.contains(key))
                    };
                    let lacking = high.at(from).items.iter().filter(is_lacking);
                    let searched = high.at(from).items.len() + present.len();
                    let search = Size { values: 1 + searched / ITEMS_SEARCHED_PER_VALUE, bytes: 0 };
                    if !self.report.admit(search + lacking.clone().map(Size::of).sum(), &cause, origin) {
                        return;
                    }
                    self.copied.extend(lacking.map(|item| (to, item.clone())));
                }
            }
        }
    }

    /// What is listed under `key`, with bare names given their module.
    fn entries(&mut self, id: &str, item: &'a Map, key: &str) -> Vec<Target<'a>> {
        let mut entries = Vec::new();
        match item.get(key) {
            Some(Value::List(list)) => {
                for (at, entry) in list.iter().enumerate() {
                    let origin = item.item_origin(key, at);
                    match parse_reference(entry) {
                        Ok(Some((Some(module), name))) => entries.push(Target { module, name, origin }),
                        Ok(Some((None, name))) => entries.extend(self.bare(name, origin)),
                        Ok(None) => {}
                        // Salt reads the first key of a mapping, and skips what is not one.
                        Err(reason) => match (argument(entry), entry.as_map()) {
                            (Some((module, Value::Str(name))), _) if !module.contains('.') => {
                                entries.push(Target { module, name, origin })
                            }
                            (_, None) => warn(origin, reason),
                            _ => self.report.error(origin, format!("in '{key}' of the state '{id}', {reason}")),
                        },
                    }
                }
            }
            Some(Value::Map(pairs)) => {
                let target = |(module, name): (&'a Value, &'a Value)| {
                    Some(Target { module: module.as_str()?, name: name.as_str()?, origin: pairs.origin(module) })
                };
                entries.extend(pairs.iter().filter_map(target));
            }
            Some(Value::Null) | None => {}
            Some(_) => {
                warn(item.origin(key), format!("'{key}' of the state '{id}' is not a list, so it has no effect"))
            }
        }
        entries
    }

    /// The first declaration with this ID, or else with this name.
    fn bare(&self, name: &str, origin: Option<&'a Origin>) -> Option<Target<'a>> {
        let high = self.high;
        let by_id = high.states.get_index_of(name).filter(|at| !high.states[*at].declarations.is_empty());
        let by_name =
            || self.finder.with_value(high, name).iter().copied().find(|address| high.at(*address).is_named(name));
        let Some(address) = by_id.map(|at| (at, 0)).or_else(by_name) else {
            warn(origin, format!("no state is called '{name}', so this line has no effect"));
            return None;
        };
        Some(Target { module: &high.at(address).module, name: &high.states[address.0].id, origin })
    }

    /// `sls: name` stands for that file's own declarations, without its includes.
    fn expand(&self, entry: Target<'a>) -> Vec<Target<'a>> {
        if entry.module != "sls" {
            return vec![entry];
        }
        let high = self.high;
        let by_sls = self.by_sls.get_or_init(|| {
            let mut by_sls = HashMap::<&str, Vec<usize>>::default();
            for (at, state) in high.states.values().enumerate() {
                by_sls.entry(state.sls.as_deref().unwrap_or_default()).or_default().push(at);
            }
            by_sls
        });
        let Some(states) = by_sls.get(entry.name) else {
            warn(
                entry.origin,
                format!("no state of this run is in the SLS '{}', so this line has no effect", entry.name),
            );
            return Vec::new();
        };
        let mut targets = Vec::new();
        for state in states.iter().map(|at| &high.states[*at]) {
            targets.extend(state.declarations.iter().map(|each| Target {
                module: &each.module,
                name: &state.id,
                origin: entry.origin,
            }));
        }
        targets
    }

    fn into_changes(self) -> Vec<(Address, Value)> {
        let mut changes = self.copied;
        for Turned { address, gained } in self.turned.into_values() {
            for (key, sources) in gained {
                let origin = sources
                    .first()
                    .and_then(Value::as_map)
                    .and_then(|source| source.origin(source.first()?.0))
                    .cloned();
                changes.extend(address.map(|address| (address, placed(key, sources.into(), origin.as_ref()))));
            }
        }
        changes
    }
}
