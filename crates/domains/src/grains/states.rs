//! The `grains.*` states.

use natron_engine::{Library, Observer, Outcome, Planned, Proposal, Ticket};
use natron_model::arguments;
use natron_value::{Map, Value, map};

use super::actions::{EditGrain, Grain, GrainEdit};

pub fn register(library: &mut Library) {
    library.add(exists).add(present).add(absent).add(append).add(list_present).add(list_absent);
}

arguments! {
    /// Fails unless a grain exists.
    #[nature(strict_arguments)]
    struct Exists for "grains.exists" {
        /// The grain.
        name: String,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
    }

    /// Sets a grain.
    #[nature(strict_arguments)]
    struct Present for "grains.present" {
        /// The grain.
        name: String,
        /// Its value.
        value: Value,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
        /// Whether to replace a list or a mapping.
        force: bool = false,
    }

    /// Sets a grain to `None`, or removes it.
    #[nature(strict_arguments)]
    struct Absent for "grains.absent" {
        /// The grain.
        name: String,
        /// Whether to remove the key as well as the value.
        destructive: bool = false,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
        /// Whether to remove a list or a mapping.
        force: bool = false,
    }

    /// Adds a value to a list that a grain already holds.
    #[nature(strict_arguments)]
    struct Append for "grains.append" {
        /// The grain.
        name: String,
        /// The value.
        value: Value,
        /// Whether to turn a grain that holds something else into a list.
        convert: bool = false,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
    }

    /// Makes sure that a grain is a list with certain values.
    #[nature(strict_arguments)]
    struct ListPresent for "grains.list_present" {
        /// The grain.
        name: String,
        /// One value or a list of them.
        value: Value,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
    }

    /// Takes values out of a grain that is a list.
    #[nature(strict_arguments)]
    struct ListAbsent for "grains.list_absent" {
        /// The grain.
        name: String,
        /// One value or a list of them.
        value: Value,
        /// What separates the levels of a nested `name`.
        delimiter: String = ":",
    }
}

/// Has `decide` make a proposal from the grain as the state finds it.
fn plan<'a>(
    state: Observer<'a>,
    name: &str,
    delimiter: &str,
    decide: impl Fn(FoundGrain<'a, '_>) -> Proposal<'a>,
) -> Planned<'a> {
    let name = if delimiter.is_empty() { name.to_owned() } else { name.replace(delimiter, ":") };
    let grain = Grain(name);
    let proposal = state.propose(|state| {
        let value = grain.value(state)?;
        Ok(decide(FoundGrain { state, name: &grain.0, value }))
    });
    Ok(proposal.named(&grain.0).about(&grain))
}

struct FoundGrain<'a, 'n> {
    state: Observer<'a>,
    name: &'n str,
    value: Option<Value>,
}

impl<'a> FoundGrain<'a, '_> {
    /// A proposal that makes one edit. The ticket claims what was saved.
    fn propose(&self, comment: String, changes: Map, edit: GrainEdit) -> (Proposal<'a>, Ticket<Map>) {
        let action = self.action(edit);
        let mut proposal = Proposal::pending(comment, changes).expect_failure(action.refusal(self.state));
        let saved = proposal.push(action);
        (proposal, saved)
    }

    fn action(&self, edit: GrainEdit) -> EditGrain {
        EditGrain { grain: Grain(self.name.to_owned()), edit }
    }

    fn not_a_list(&self) -> Proposal<'a> {
        Proposal::report(Outcome::failed(format!("Grain {} is not a valid list", self.name)))
    }
}

fn exists(state: Observer<'_>, args: Exists) -> Planned<'_> {
    plan(state, &args.name, &args.delimiter, |grain| match grain.value {
        Some(_) => Proposal::nothing("Grain exists"),
        None => Proposal::report(Outcome::failed("Grain does not exist")),
    })
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    plan(state, &args.name, &args.delimiter, |grain| {
        let name = grain.name;
        let value = &args.value;
        let (comment, changes) = match &grain.value {
            Some(current) if current == value => return Proposal::nothing("Grain is already set"),
            Some(_) => (format!("Grain {name} is set to be changed"), map! { "changed" => map! { name => value } }),
            None => (format!("Grain {name} is set to be added"), map! { "new" => name }),
        };
        let edit = GrainEdit::Set { value: value.clone(), force: args.force, destructive: false };
        let (proposal, saved) = grain.propose(comment, changes, edit);
        let done = format!("Set grain {name} to {value}");
        proposal.done_with(|applied| Ok(Outcome::changed(done, applied.output(saved)?)))
    })
}

fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    plan(state, &args.name, &args.delimiter, |grain| {
        let name = grain.name;
        let (preview, done, changes) = match &grain.value {
            None => return Proposal::nothing(format!("Grain {name} does not exist")),
            Some(_) if args.destructive => (
                format!("Grain {name} is set to be deleted"),
                format!("Grain {name} was deleted"),
                map! { "deleted" => name },
            ),
            // Salt's dry run calls this pending.
            Some(Value::Null) => {
                return Proposal::pending("", Map::new()).done(Outcome::unchanged("Grain is already set"));
            }
            Some(_) => (
                format!("Value for grain {name} is set to be deleted (None)"),
                format!("Value for grain {name} was set to None"),
                map! { "grain" => name, "value" => () },
            ),
        };
        let edit = GrainEdit::Set { value: Value::Null, force: args.force, destructive: args.destructive };
        let (proposal, _) = grain.propose(preview, changes.clone(), edit);
        proposal.done(Outcome::changed(done, changes))
    })
}

fn append(state: Observer<'_>, args: Append) -> Planned<'_> {
    plan(state, &args.name, &args.delimiter, |grain| {
        let name = grain.name;
        let value = &args.value;
        // A list is appended item by item, so it is looked for that way too.
        let missing_from = |items: &[Value]| -> Vec<Value> {
            value.one_or_many().iter().filter(|item| !items.contains(item)).cloned().collect()
        };
        // As in Salt, a nested grain that is empty counts as missing.
        let current = grain.value.as_ref().filter(|current| current.is_truthy() || !name.contains(':'));
        let (preview, edit) = match current {
            None => return Proposal::report(Outcome::failed(format!("Grain {name} does not exist"))),
            Some(Value::List(items)) if items.contains(value) || missing_from(items).is_empty() => {
                return Proposal::nothing(format!("Value {value} is already in the list for grain {name}"));
            }
            Some(Value::List(items)) => {
                let added = if value.as_list().is_some() { missing_from(items).into() } else { value.clone() };
                (format!("Value {value} in grain {name} is set to be added"), GrainEdit::Append(added))
            }
            Some(single) if args.convert => {
                let list = if single.is_null() { vec![value] } else { vec![single, value] };
                let preview = format!("Grain {name} is set to be converted to list and value {value} will be added");
                (preview, GrainEdit::Set { value: list.into(), force: true, destructive: false })
            }
            Some(_) => return grain.not_a_list(),
        };
        let changes = map! { "added" => value };
        let (proposal, _) = grain.propose(preview, changes.clone(), edit);
        proposal.done(Outcome::changed(format!("Value {value} was added to grain {name}"), changes))
    })
}

fn list_present(state: Observer<'_>, args: ListPresent) -> Planned<'_> {
    plan(state, &args.name, &args.delimiter, |grain| {
        let name = grain.name;
        let current = grain.value.clone().unwrap_or_else(|| "".into());
        if current.is_truthy() && current.as_list().is_none() {
            return grain.not_a_list();
        }
        let items = current.as_list().unwrap_or_default();
        let (held, missing): (Vec<_>, Vec<_>) = args.value.one_or_many().iter().partition(|it| items.contains(it));
        if missing.is_empty() {
            return Proposal::nothing(format!("Value {} is already in grain {name} (or pending)", args.value));
        }
        let value = if args.value.as_list().is_some() { missing.into() } else { args.value.clone() };
        let preview = match items {
            [] => format!("Grain {name} is set to be added"),
            _ => format!("Value {value} is set to be appended to grain {name}"),
        };
        let mut done = format!("Append value {value} to grain {name}");
        if !held.is_empty() {
            let held = Value::from(held);
            done = format!("Removed value {held} from update due to value found in \"{name}\" (or pending).\n{done}");
        }
        let complaint = format!("Failed append value {value} to grain {name}");
        let (proposal, saved) = grain.propose(preview, map! { "new" => &current }, GrainEdit::Append(value));
        proposal.done_with(move |applied| match applied.output(saved) {
            Ok(saved) => Ok(Outcome::changed(done, map! { "new" => saved })),
            Err(error) => Ok(Outcome::failed(format!("{complaint}: {error}"))),
        })
    })
}

fn list_absent(state: Observer<'_>, args: ListAbsent) -> Planned<'_> {
    plan(state, &args.name, &args.delimiter, |grain| {
        let name = grain.name;
        let items = match grain.value.as_ref().filter(|current| current.is_truthy()) {
            None => return Proposal::nothing(format!("Grain {name} does not exist")),
            Some(Value::List(items)) => items,
            Some(_) => return grain.not_a_list(),
        };
        let values = args.value.one_or_many();
        let comment = |if_held: String| {
            let line = |value| match items.contains(value) {
                true => format!("Value {value} {if_held}"),
                false => format!("Value {value} is absent from grain {name}"),
            };
            values.iter().map(line).collect::<Vec<_>>().join("\n")
        };
        let done = comment(format!("was deleted from grain {name}"));
        let held: Vec<_> = values.iter().filter(|value| items.contains(value)).collect();
        if held.is_empty() {
            return Proposal::nothing(done);
        }
        // A value that the list has twice is removed twice.
        let unwanted = items.iter().filter(|item| values.contains(item));
        let removals = unwanted.map(|item| grain.action(GrainEdit::Remove(item.clone())));
        let changes = map! { "deleted" => held };
        let proposal = Proposal::pending(comment(format!("in grain {name} is set to be deleted")), changes.clone());
        proposal.then_all(removals).done(Outcome::changed(done, changes))
    })
}
