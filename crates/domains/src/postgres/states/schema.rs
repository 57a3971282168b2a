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
        /// The role that owns it.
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
        let proposal = match (lookup.current(&schema)?, &owner) {
            (None, _) => {
                let wording = Wording {
                    pending: format!("Schema {name} is set to be created in database {dbname}."),
                    done: format!("Schema {name} has been created in database {dbname}"),
                    failed: format!("Failed to create schema {name} in database {dbname}"),
                    changes: changed(&name.0, "Present"),
                };
                wording.proposal().then(ChangeSchema::Create(schema.clone(), owner.clone()))
            }
            (Some(current), Some(owner)) if current.owner != owner.0 => {
                let wording = Wording {
                    pending: format!("Schema {name} in database {dbname} is set to be given to {owner}"),
                    done: format!("Schema {name} in database {dbname} has been given to {owner}"),
                    failed: format!("Failed to give schema {name} in database {dbname} to {owner}"),
                    changes: changed(&name.0, changed("owner", &owner.0)),
                };
                wording.proposal().then(ChangeSchema::SetOwner(schema.clone(), owner.clone()))
            }
            _ => return Ok(Proposal::nothing(format!("Schema {name} already exists in database {dbname}"))),
        };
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
