//! `postgres_schema`.

use natron_engine::{Observer, Planned, Proposal};

use crate::postgres::arguments::prefixed_login;
use crate::postgres::lookup::propose;
use crate::postgres::objects::schema::{ChangeSchema, Schema};
use crate::postgres::sql::{Name, optional_name};
use crate::support::database::{Wording, changed};

prefixed_login! {
    /// Makes sure that a database has a schema.
    struct Present for "postgres_schema.present" in dbname {
        /// The database.
        dbname: String,
        /// The schema.
        name: Name,
        /// The role that owns a new schema. One that exists keeps its owner.
        owner: Option<String>,
    }

    /// Drops a schema. That fails unless it is empty.
    struct Absent for "postgres_schema.absent" in dbname {
        /// The database.
        dbname: String,
        /// The schema.
        name: Name,
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let server = args.server(state.view, state.minion)?;
    let Present { dbname, name, owner, .. } = args;
    let schema = Schema::new(&server, &name);
    let owner = optional_name("owner", owner)?;
    let proposal = propose(state, &server, |lookup| {
        if let Some(current) = lookup.current(&schema)? {
            let proposal = Proposal::nothing(format!("Schema {name} already exists in database {dbname}"));
            // A new owner would take the old one's privileges, on which an application may rely.
            return Ok(match owner.as_ref().filter(|owner| owner.0 != current.owner) {
                Some(owner) => proposal.warn(format!(
                    "The schema belongs to {}, not to {owner}: 'owner' counts only for a new one",
                    current.owner
                )),
                None => proposal,
            });
        }
        let wording = Wording {
            pending: format!("Schema {name} is set to be created in database {dbname}."),
            done: format!("Schema {name} has been created in database {dbname}"),
            failed: format!("Failed to create schema {name} in database {dbname}"),
            changes: changed(&name.0, "Present"),
        };
        let proposal = wording.proposal().then(ChangeSchema::Create(schema.clone(), owner.clone()));
        Ok(proposal.expect_failure(lookup.lack_of_role(&server, owner.as_ref())?))
    });
    Ok(proposal.about(&schema))
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let server = args.server(state.view, state.minion)?;
    let Absent { dbname, name, .. } = args;
    let schema = Schema::new(&server, &name);
    let proposal = propose(state, &server, |lookup| {
        if lookup.current_or_gone(&schema)?.is_none() {
            let comment = format!("Schema {name} is not present in database {dbname}, so it cannot be removed");
            return Ok(Proposal::nothing(comment));
        }
        let wording = Wording {
            pending: format!("Schema {name} is set to be removed from database {dbname}"),
            done: format!("Schema {name} has been removed from database {dbname}"),
            failed: format!("Schema {name} failed to be removed"),
            changes: changed(&name.0, "Absent"),
        };
        Ok(wording.proposal().then(ChangeSchema::Drop(schema.clone())))
    });
    Ok(proposal.about(&schema))
}
