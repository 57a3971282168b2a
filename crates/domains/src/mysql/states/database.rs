//! `mysql_database`.

use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_value::{Map, map};

use crate::mysql::arguments::connected;
use crate::mysql::client::Server;
use crate::mysql::lookup::propose;
use crate::mysql::objects::database::{ChangeDatabase, Database, Encoding};
use crate::support::database::{Wording, changed};

connected! {
    /// Makes sure that a database exists.
    struct Present for "mysql_database.present" {
        /// The database.
        name: String,
        /// The character set of its new tables.
        character_set: Option<String>,
        /// The collation of its new tables.
        collate: Option<String>,
    }

    /// Drops a database with all its data.
    struct Absent for "mysql_database.absent" {
        /// The database.
        name: String,
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let server = Server::new(state.minion, args.login())?;
    let name = &args.name;
    let database = Database::new(&server, name);
    let wanted = Encoding::new(args.character_set, args.collate);
    let proposal = propose(state, &server, |lookup| {
        if let Some(current) = lookup.current(&database)? {
            return Ok(update(&database, &wanted, current));
        }
        let wording = Wording {
            pending: format!("Database {name} is not present and needs to be created"),
            done: format!("The database {name} has been created"),
            failed: format!("Failed to create database {name}"),
            changes: changed(name, "Present"),
        };
        Ok(wording.proposal().then(ChangeDatabase::Create(database.clone(), wanted.clone())))
    });
    Ok(proposal.about(&database))
}

fn update<'a>(database: &Database, wanted: &Encoding, before: Encoding) -> Proposal<'a> {
    let name = &database.name;
    let describe = |(key, wanted, current): (&str, &str, &str)| {
        format!("Database {} {wanted} != {current} needs to be updated", key.replace('_', " "))
    };
    let differences: Vec<_> = wanted.differences(&before).into_iter().map(describe).collect();
    if differences.is_empty() {
        return Proposal::nothing(format!("Database {name} is already present"));
    }
    let comment = differences.join("\n");
    let proposal = Proposal::pending(&comment, Map::new());
    let database = database.clone();
    proposal.then(ChangeDatabase::Alter(database.clone(), wanted.clone())).done_with(move |applied| {
        applied.check()?;
        // The server chooses the part that was not given.
        let after = database.encoding(applied.view)?.unwrap_or_default();
        let change = |(key, now, before): (&'static str, &str, &str)| (key, map! { "before" => before, "now" => now });
        Ok(Outcome::changed(comment, after.differences(&before).into_iter().map(change).collect()))
    })
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let server = Server::new(state.minion, args.login())?;
    let name = &args.name;
    let database = Database::new(&server, name);
    let proposal = propose(state, &server, |lookup| {
        if lookup.current(&database)?.is_none() {
            if !lookup.is_new {
                database.check_visible(lookup.state.view)?;
            }
            return Ok(Proposal::nothing(format!("Database {name} is not present, so it cannot be removed")));
        }
        let wording = Wording {
            pending: format!("Database {name} is present and needs to be removed"),
            done: format!("Database {name} has been removed"),
            failed: format!("Unable to remove database {name}"),
            changes: changed(name, "Absent"),
        };
        Ok(wording.proposal().then(ChangeDatabase::Drop(database.clone())))
    });
    Ok(proposal.about(&database))
}
