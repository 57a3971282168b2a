//! `postgres_tablespace`.

use std::path::Path;

use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_value::Map;

use super::{creation, remove};
use crate::postgres::arguments::state_arguments;
use crate::postgres::lookup::propose;
use crate::postgres::objects::tablespace::{ChangeTablespace, Tablespace, TablespaceState, options_of};
use crate::postgres::sql::{Name, optional_name};
use crate::support::database::{Wording, changed};

state_arguments! {
    /// Makes sure that a tablespace exists. It fails if an existing one lies elsewhere.
    struct Present for "postgres_tablespace.present" {
        /// The tablespace.
        name: Name,
        /// Its folder, which must exist and belong to the server's user.
        directory: String,
        /// Settings such as `seq_page_cost`. Any others stay as they are.
        options: Option<Map>,
        /// The role that owns it.
        owner: Option<String>,
    }

    /// Drops a tablespace. That fails unless it is empty.
    struct Absent for "postgres_tablespace.absent" {
        /// The tablespace.
        name: Name,
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let server = args.server(state.view, state.minion)?;
    let tablespace = Tablespace::new(&server, &args.name);
    let owner = optional_name("owner", args.owner.clone())?;
    let proposal = propose(state, &server, |lookup| {
        let proposal = match lookup.current(&tablespace)? {
            Some(current) => update(&tablespace, &args, owner.clone(), &current),
            None => creation("Tablespace", &args.name.0).proposal().then(ChangeTablespace::Create {
                tablespace: tablespace.clone(),
                location: args.directory.clone(),
                owner: owner.clone(),
                options: options_of(args.options.as_ref()),
            }),
        };
        Ok(proposal.expect_failure(lookup.lack_of_role(&server, owner.as_ref())?))
    });
    Ok(proposal.about(&tablespace))
}

fn update<'a>(tablespace: &Tablespace, args: &Present, owner: Option<Name>, current: &TablespaceState) -> Proposal<'a> {
    let name = &args.name.0;
    if Path::new(&current.location) != Path::new(&args.directory) {
        return Proposal::report(Outcome::failed(format!(
            "Tablespace {name} is not at the right location. This is unfixable without dropping and recreating the \
             tablespace."
        )));
    }
    let owner = owner.filter(|owner| owner.0 != current.owner);
    let mut options = args.options.clone().unwrap_or_default();
    options.retain(|option, value| current.options.get(&option.to_string().to_lowercase()) != Some(&value.to_string()));

    let mut differences: Map = owner.iter().map(|owner| ("owner", &owner.0)).collect();
    let (pending, done) = if !options.is_empty() {
        differences.insert("options", options.clone());
        ("options to be altered", "opts changed")
    } else if owner.is_some() {
        ("owner to be altered", "owner changed")
    } else {
        return Proposal::nothing(format!("Tablespace {name} is already present"));
    };
    let wording = Wording {
        pending: format!("Tablespace {name} {pending}"),
        done: format!("Tablespace {name} {done}"),
        failed: format!("Failed to alter tablespace {name}"),
        changes: changed(name, differences),
    };
    let options = options_of(Some(&options));
    wording.proposal().then(ChangeTablespace::Alter { tablespace: tablespace.clone(), owner, options })
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let tablespace = Tablespace::new(&args.server(state.view, state.minion)?, &args.name);
    remove(state, "Tablespace", &tablespace, || ChangeTablespace::Drop { tablespace: tablespace.clone() })
}
