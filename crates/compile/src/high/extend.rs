//! `extend`: changing a state that is declared elsewhere.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use natron_model::plan::Extension;
use natron_model::{Diagnostic, glob};
use natron_value::{Map, Origin, Size, Value};

use super::verify::is_requisite;
use super::{Declaration, High, State, argument};
use crate::report::{Problems, problem};

/// Looking at this many arguments is about as much work as copying one value.
pub(super) const ITEMS_SEARCHED_PER_VALUE: usize = 8;

/// The positions of a state in [`High::states`], and of one of its declarations.
pub type Address = (usize, usize);

/// Finds declarations by ID, or else by the value of an argument: usually `name`, but Salt takes any.
#[derive(Default)]
pub struct Finder(OnceCell<HashMap<String, Vec<Address>>>);

impl Finder {
    pub fn with_value<'a>(&'a self, high: &High, value: &str) -> &'a [Address] {
        let index = self.0.get_or_init(|| {
            let mut index = HashMap::<String, Vec<Address>>::default();
            for (at, state) in high.states.values().enumerate() {
                for (part, declaration) in state.declarations.iter().enumerate() {
                    for text in declaration.arguments().filter_map(|(_, value)| value.as_str()) {
                        index.entry(text.to_owned()).or_default().push((at, part));
                    }
                }
            }
            index.values_mut().for_each(Vec::dedup);
            index
        });
        index.get(value).map_or(&[], Vec::as_slice)
    }

    pub fn all(&self, high: &High, module: &str, name: &str) -> Vec<Address> {
        if let Some((at, _, state)) = high.states.get_full(name)
            && let Some(part) = state.position_of(module)
        {
            return vec![(at, part)];
        }
        self.with_value(high, name).iter().copied().filter(|address| high.at(*address).module == module).collect()
    }

    /// The only declaration that `module: name` means. `subject` starts the error if there is not exactly one.
    pub fn one(
        &self,
        high: &High,
        (module, name): (&str, &str),
        (subject, origin): (&str, Option<&Origin>),
        report: &mut Problems,
    ) -> Option<Address> {
        let mut found = self.all(high, module, name);
        if found.len() > 1 && found.iter().any(|address| high.at(*address).is_named(name)) {
            found.retain(|address| high.at(*address).is_named(name));
        }
        let error = |reason: &str| problem(origin, format!("{subject} names '{module}: {name}', {reason}"));
        let error = match found[..] {
            [only] => return Some(only),
            _ if report.is_full() => return None,
            [] => high
                .explain_missing(error("which is not declared"), Some(module), name)
                .map(|error| hint_at_limits(error, high, name))?,
            [(first, _), (second, _), ..] => {
                let first = &high.states[first].id;
                let second = &high.states[second].id;
                error(&format!("which fits both '{first}' and '{second}'")).with_hint("use an ID".to_owned())
            }
        };
        report.add(error);
        None
    }
}

fn hint_at_limits(error: Diagnostic, high: &High, name: &str) -> Diagnostic {
    let lists_it = |(key, value): (&str, &Value)| {
        key == "names" && value.one_or_many().iter().any(|entry| entry.as_str() == Some(name))
    };
    match high.declarations().find(|(_, declaration)| declaration.arguments().any(lists_it)) {
        Some((state, _)) => {
            error.with_hint(format!("one of several 'names' cannot be meant here; use the ID '{}'", state.id))
        }
        None if glob::is_pattern(name) => error.with_hint("a glob cannot be used here".to_owned()),
        None => error,
    }
}

impl High {
    pub(super) fn at(&self, (state, part): Address) -> &Declaration {
        &self.states[state].declarations[part]
    }

    pub fn apply_extensions(&mut self, report: &mut Problems) {
        let excluded: HashSet<String> = self.excluded_sls_patterns().map(str::to_owned).collect();
        let finder = Finder::default();
        for extension in self.extensions.take().unwrap_or_default() {
            if extension.sls.as_ref().is_some_and(|sls| excluded.contains(sls)) {
                continue;
            }
            let Some(first) = extension.declarations.first() else { continue };
            let by_name =
                || finder.one(self, (&first.module, &extension.id), ("'extend'", extension.origin.as_ref()), report);
            if let Some(target) = self.states.get_index_of(&extension.id).or_else(|| Some({ by_name }()?.0)) {
                self.states[target].extend(extension, report);
            }
        }
    }
}

impl State {
    fn extend(&mut self, State { declarations, origin, .. }: State, report: &mut Problems) {
        let arguments = declarations.iter().flat_map(Declaration::arguments).map(|(key, _)| key.to_owned());
        self.extended_by.push(Extension { arguments: arguments.collect(), place: origin });
        for declaration in declarations {
            match self.position_of(&declaration.module) {
                Some(part) => {
                    for item in declaration.items {
                        self.declarations[part].extend(item, "'extend'", report);
                    }
                }
                None => self.declarations.push(declaration),
            }
        }
    }
}

impl Declaration {
    pub(super) fn is_named(&self, name: &str) -> bool {
        self.arguments().any(|(key, value)| key == "name" && value.as_str() == Some(name))
    }

    /// A function replaces the function, a requisite adds to its list, and any other argument replaces its namesake.
    /// `cause` is what asks for the change.
    pub(super) fn extend(&mut self, new: Value, cause: &str, report: &mut Problems) {
        // The search counts too, or a state with very many arguments would take the square of that.
        let search = Size { values: self.items.len() / ITEMS_SEARCHED_PER_VALUE, bytes: 0 };
        if !report.admit(search, cause, self.origin.as_ref()) {
            return;
        }
        let key = argument(&new).map(|(key, _)| key);
        let mut is_known = false;
        for old in &mut self.items {
            let old_key = argument(old).map(|(key, _)| key);
            let is_same = match key {
                Some(key) => old_key == Some(key) || (key, old_key) == ("name", Some("names")),
                None => old.as_str().is_some() && new.as_str().is_some(),
            };
            if !is_same {
                continue;
            }
            // An argument that stands twice gets a second copy.
            if is_known && !report.admit(Size::of(&new), cause, self.origin.as_ref()) {
                return;
            }
            is_known = true;
            let appended = match (&mut *old, &new, key) {
                (Value::Map(old), Value::Map(new), Some(key)) if is_requisite(key) => append(old, new, key),
                _ => None,
            };
            if appended.is_none() {
                old.clone_from(&new);
            }
        }
        if !is_known {
            self.items.push(new);
        }
    }
}

/// Appends the list under `key` in `new` to that in `old`, if both are lists.
fn append(old: &mut Map, new: &Map, key: &str) -> Option<()> {
    let added = new.get(key)?.as_list()?;
    let Value::List(list) = old.get_mut(key)? else { return None };
    let count = list.len();
    list.extend_from_slice(added);
    // `module: name` knows its own place, but only its list knows that of a bare ID.
    if added.iter().any(|item| item.as_map().is_none()) {
        let places =
            (0..count).map(|at| old.item_origin(key, at)).chain((0..added.len()).map(|at| new.item_origin(key, at)));
        if let (Some(places), Some(origin)) = (places.map(|place| place.cloned()).collect(), old.origin(key).cloned()) {
            let list = std::mem::take(old.get_mut(key)?);
            old.insert_at(key.into(), list, origin, places);
        }
    }
    Some(())
}
