//! `postgres_database`.

use natron_engine::{Observer, Outcome, Planned, Proposal};

use super::{creation, remove};
use crate::postgres::arguments::state_arguments;
use crate::postgres::lookup::propose;
use crate::postgres::objects::database::{ChangeDatabase, Database, DatabaseState, NewDatabase, new_database_of};
use crate::postgres::objects::tablespace::Tablespace;
use crate::postgres::sql::Name;
use crate::support::database::{Wording, changed};

state_arguments! {
    /// Makes sure that a database exists. It fails if an existing one has another encoding or locale.
    struct Present for "postgres_database.present" {
        /// The database.
        name: Name,
        /// Its default tablespace.
        tablespace: Option<String>,
        /// Its encoding.
        encoding: Option<String>,
        /// The locale that it sorts by.
        lc_collate: Option<String>,
        /// The locale that it classifies characters by.
        lc_ctype: Option<String>,
        /// The role that owns it.
        owner: Option<String>,
        /// Whether a change of owner also applies to its schemas, tables, sequences, functions and types.
        owner_recurse: bool = false,
        /// The database that a new one is a copy of.
        template: Option<String>,
    }

    /// Ends a database's sessions, and drops it with all its data.
    struct Absent for "postgres_database.absent" {
        /// The database.
        name: Name,
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let server = args.server(state.view, state.minion)?;
    let database = Database::new(&server, &args.name);
    let wanted = new_database_of!(args);
    let proposal = propose(state, &server, |lookup| {
        let mut obstacles = Vec::from_iter(lookup.lack_of_role(&server, wanted.owner.as_ref())?);
        if let Some(tablespace) = &wanted.tablespace {
            obstacles.extend(lookup.lack_of(&Tablespace::new(&server, tablespace), "tablespace")?);
        }
        let proposal = match lookup.current(&database)? {
            Some(current) => update(&database, &wanted, &current, args.owner_recurse),
            None => {
                if let Some(template) = &wanted.template {
                    obstacles.extend(lookup.lack_of(&Database::new(&server, template), "template")?);
                }
                let action = ChangeDatabase::Create(database.clone(), wanted.clone());
                creation("Database", &args.name.0).proposal().then(action)
            }
        };
        Ok(proposal.expect_failure(obstacles))
    });
    Ok(proposal.about(&database))
}

fn update<'a>(database: &Database, wanted: &NewDatabase, current: &DatabaseState, recurse: bool) -> Proposal<'a> {
    let name = &database.name.0;
    let fixed = [
        (&wanted.encoding, &current.encoding),
        (&wanted.lc_collate, &current.lc_collate),
        (&wanted.lc_ctype, &current.lc_ctype),
    ];
    let mut known = fixed.into_iter().filter_map(|(wanted, current)| wanted.as_ref().zip(current.as_ref()));
    if known.any(|(wanted, current)| canonical(wanted) != canonical(current)) {
        let comment = format!("Database {name} has wrong parameters which couldn't be changed on fly.");
        return Proposal::report(Outcome::failed(comment));
    }
    let tablespace = wanted.tablespace.clone().filter(|tablespace| tablespace.0 != current.tablespace);
    let owner = wanted.owner.clone().filter(|owner| owner.0 != current.owner);
    let actions = ChangeDatabase::alter(database, tablespace, owner, recurse);
    if actions.is_empty() {
        return Proposal::nothing(format!("Database {name} is already present"));
    }
    let wording = Wording {
        pending: format!("Database {name} exists, but parameters need to be changed"),
        done: format!("Parameters for database {name} have been changed"),
        failed: format!("Failed to change parameters for database {name}"),
        changes: changed(name, "Parameters changed"),
    };
    wording.proposal().then_all(actions)
}

/// An encoding or a locale without the differences that mean nothing, as between `UTF-8` and `utf8`.
fn canonical(name: &str) -> String {
    let letters = name.to_lowercase().replace(['-', '_'], "");
    match letters.as_str() {
        "unicode" => "utf8".to_owned(),
        "iso88591" => "latin1".to_owned(),
        "posix" => "c".to_owned(),
        _ => letters,
    }
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let database = Database::new(&args.server(state.view, state.minion)?, &args.name);
    remove(state, "Database", &database, || ChangeDatabase::Drop(database.clone()))
}
