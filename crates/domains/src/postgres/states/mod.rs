//! The `postgres_*` states.

mod cluster;
mod database;
mod extension;
mod privileges;
mod role;
mod schema;
mod tablespace;

use natron_engine::{Action, Library, Observer, Planned, Proposal};

use super::lookup::{Object, propose};
use crate::support::database::{Wording, changed};

pub fn register(library: &mut Library) {
    library.add(role::user_present).add(role::user_absent).add(role::group_present).add(role::group_absent);
    library.add(database::present).add(database::absent);
    library.add(schema::present).add(schema::absent);
    library.add(privileges::present).add(privileges::absent);
    library.add(extension::present).add(extension::absent);
    library.add(tablespace::present).add(tablespace::absent);
    library.add(cluster::present).add(cluster::absent);
}

/// The words for removing something such as "User app". `name` is the key of the changes.
fn removal(label: &str, name: &str) -> Wording {
    Wording {
        pending: format!("{label} is set to be removed"),
        done: format!("{label} has been removed"),
        failed: format!("{label} failed to be removed"),
        changes: changed(name, "Absent"),
    }
}

fn nothing_to_remove<'a>(label: &str) -> Proposal<'a> {
    Proposal::nothing(format!("{label} is not present, so it cannot be removed"))
}

/// The words for creating something. `kind` is capitalised.
fn creation(kind: &str, name: &str) -> Wording {
    let lower_kind = kind.to_lowercase();
    Wording {
        pending: format!("{kind} {name} is set to be created"),
        done: format!("The {lower_kind} {name} has been created"),
        failed: format!("Failed to create {lower_kind} {name}"),
        changes: changed(name, "Present"),
    }
}

/// What most `absent` states do.
fn remove<'a, O: Object, A: Action>(
    state: Observer<'a>,
    kind: &str,
    object: &O,
    action: impl Fn() -> A,
) -> Planned<'a> {
    let name = object.id().name;
    let label = format!("{kind} {name}");
    let proposal = propose(state, object.server(), |lookup| {
        Ok(match lookup.current_or_gone(object)? {
            Some(_) => removal(&label, &name).proposal().then(action()),
            None => nothing_to_remove(&label),
        })
    });
    Ok(proposal.about(object))
}
