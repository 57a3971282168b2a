//! `alias.*`.

use natron_engine::{Library, Observer, Outcome, Planned, Proposal, Reports};
use natron_model::arguments;
use natron_value::{Map, Value, map};

use super::database::RebuildDatabase;
use super::table::{AliasTable, AliasesFormat, alias_id, aliases_path};
use crate::file::plan_entries;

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

/// What a state says when there is nothing to do, in a dry run, and after a change.
struct AliasComments {
    unchanged: String,
    pending: String,
    done: String,
}

fn present(state: Observer<'_>, Present { name, target }: Present) -> Planned<'_> {
    let given = target.one_or_many().iter().filter(|recipient| !recipient.is_null());
    let recipients: Vec<String> = given.map(Value::to_string).collect();
    let comments = AliasComments {
        unchanged: format!("Alias {name} already present"),
        pending: format!("Alias {name} -> {target} is set to be added"),
        done: format!("Set email alias {name} -> {target}"),
    };
    plan(state, &name, Some(&recipients.join(", ")), &comments)
}

fn absent(state: Observer<'_>, Absent { name }: Absent) -> Planned<'_> {
    let comments = AliasComments {
        unchanged: format!("Alias {name} already absent"),
        pending: format!("Alias {name} is set to be removed"),
        done: format!("Removed alias {name}"),
    };
    plan(state, &name, None, &comments)
}

/// A `target` of `None` removes the alias.
fn plan<'a>(state: Observer<'a>, alias: &str, target: Option<&str>, comments: &AliasComments) -> Planned<'a> {
    plan_entries(state, &aliases_path(state.minion)?, &AliasesFormat, [alias_id(alias)], |aliases_file| {
        let mut aliases = AliasTable::parse(&aliases_file.file);
        if !aliases.set(alias, target)? {
            return Ok(Proposal::nothing(&comments.unchanged));
        }
        let done = Outcome::changed(&comments.done, map! { "alias" => alias });
        let reports = Reports { preview: Outcome::pending(&comments.pending, Map::new()), done: done.clone() };
        let mut proposal = aliases_file.propose(reports, Some(aliases.text(&aliases_file.file)))?;
        let rebuild = proposal.push(RebuildDatabase);
        Ok(proposal.done_with(move |applied| match applied.output(rebuild)? {
            None => Ok(done),
            Some(error) => Ok(done.warn(format!("The mail server may not know of the change yet: {error}"))),
        }))
    })
}
