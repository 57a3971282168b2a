//! `postgres_extension`.

use natron_engine::{Observer, Planned, Proposal};

use super::remove;
use crate::postgres::arguments::state_arguments;
use crate::postgres::lookup::propose;
use crate::postgres::objects::extension::{Available, ChangeExtension, Extension, Placement};
use crate::postgres::objects::schema::Schema;
use crate::postgres::sql::{Name, optional_name};
use crate::support::database::{Wording, changed};

state_arguments! {
    /// Makes sure that the database `maintenance_db` has an extension.
    struct Present for "postgres_extension.present" {
        /// The extension.
        name: Name,
        /// Has no effect: an extension that is there is never an error.
        _if_not_exists: Option<bool>,
        /// The schema that it is to be in.
        schema: Option<String>,
        /// The version to install, or to update an older one to.
        ext_version: Option<String>,
        /// The version of loose objects to make the extension from. PostgreSQL 13 and later refuse it.
        from_version: Option<String>,
    }

    /// Drops an extension from the database `maintenance_db`.
    struct Absent for "postgres_extension.absent" {
        /// The extension.
        name: Name,
        /// Has no effect: an extension that is not there is never an error.
        _if_exists: Option<bool>,
        /// Whether to fail if anything uses the extension, even with `cascade`.
        restrict: bool = false,
        /// Whether to drop all that uses the extension too, such as columns of its types.
        cascade: bool = false,
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let server = args.server(state.view, state.minion)?;
    let name = &args.name;
    let extension = Extension::new(&server, name);
    let wanted = Placement::new(optional_name("schema", args.schema)?, args.ext_version);
    let wording = |verb: &str, participle: &str, change: &str| Wording {
        pending: format!("Extension {name} is set to be {participle}"),
        done: format!("The extension {name} has been {participle}"),
        failed: format!("Failed to {verb} extension {name}"),
        changes: changed(&name.0, change),
    };
    let proposal = propose(state, &server, |lookup| {
        let extension = extension.clone();
        let proposal = match lookup.current(&extension)?.map(|installed| wanted.unmet_by(&installed)) {
            Some(unmet) if unmet.is_empty() => {
                return Ok(Proposal::nothing(format!("Extension {name} is already present")));
            }
            Some(placement) => wording("upgrade", "upgraded", "Upgraded")
                .proposal()
                .then(ChangeExtension::Alter { extension, placement }),
            None => {
                let lack = lookup.lack_of(&Available(extension.clone()), "extension")?;
                let from_version = args.from_version.clone();
                let action = ChangeExtension::Create { extension, placement: wanted.clone(), from_version };
                wording("install", "installed", "Installed").proposal().then(action).expect_failure(lack)
            }
        };
        let lack = wanted.schema.as_ref().map(|schema| lookup.lack_of(&Schema::new(&server, schema), "schema"));
        Ok(proposal.expect_failure(lack.transpose()?.flatten()))
    });
    Ok(proposal.about(&extension))
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let extension = Extension::new(&args.server(state.view, state.minion)?, &args.name);
    let cascade = args.cascade && !args.restrict;
    remove(state, "Extension", &extension, || ChangeExtension::Drop { extension: extension.clone(), cascade })
}
