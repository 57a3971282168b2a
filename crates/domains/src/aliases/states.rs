//! Mail aliases.

use natron_engine::{Library, Observer, Outcome, Plan, Planned};
use natron_host::fs::Attributes;
use natron_model::arguments;
use natron_value::{Map, Value, map};

use super::functions::{self as aliases, Aliases};
use crate::file::states::shared::{ForeseenWrite, foreseen_text};

pub fn register(library: &mut Library) {
    library.add(present).add(absent);
}

arguments! {
    /// Keeps a mail alias in `/etc/aliases`, and runs `newaliases` after a change.
    #[nature(strict_arguments)]
    struct Present for "alias.present" {
        /// The alias.
        name: String,
        /// One recipient or a list.
        target: Value,
    }

    /// Keeps a mail alias out of `/etc/aliases`, and runs `newaliases` after a change.
    #[nature(strict_arguments)]
    struct Absent for "alias.absent" {
        /// The alias.
        name: String,
    }
}

fn present(state: Observer<'_>, Present { name, target }: Present) -> Planned<'_> {
    let recipients = target.one_or_many().iter().filter(|it| !it.is_null()).map(Value::to_string).collect::<Vec<_>>();
    let comments = [
        format!("Alias {name} already present"),
        format!("Alias {name} -> {target} is set to be added"),
        format!("Set email alias {name} -> {target}"),
    ];
    set(state, name, Some(&recipients.join(", ")), comments)
}

fn absent(state: Observer<'_>, Absent { name }: Absent) -> Planned<'_> {
    let comments = [
        format!("Alias {name} already absent"),
        format!("Alias {name} is set to be removed"),
        format!("Removed alias {name}"),
    ];
    set(state, name, None, comments)
}

fn set<'a>(state: Observer<'a>, name: String, target: Option<&str>, [same, pending, done]: [String; 3]) -> Planned<'a> {
    let file = foreseen_text(state, aliases::path(state.minion)?)?;
    let mut aliases = Aliases::parse(&file);
    if !aliases.set(&name, target)? {
        return Ok(Plan::nothing(same));
    }
    let text = aliases.text(&file);
    let write = ForeseenWrite::of(&file, Some(text.clone()));
    let plan = Plan::change(pending, Map::new(), move |host| {
        file.write(host, &text, Attributes::mode(0o644))?;
        let outcome = Outcome::changed(done, map! { "alias" => name });
        // It often fails on a mail server that later states have yet to configure.
        Ok(match aliases::rebuild_database(host) {
            Ok(()) => outcome,
            Err(error) => outcome.warn(format!("The mail server may not know of the change yet: {error}")),
        })
    });
    Ok(write.by(state, plan))
}
