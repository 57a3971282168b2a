//! `mysql_grants`.

use natron_engine::{Observer, Planned, Proposal};

use crate::mysql::arguments::connected;
use crate::mysql::client::Server;
use crate::mysql::lookup::propose;
use crate::mysql::objects::account::Account;
use crate::mysql::objects::grants::{Grants, Request};
use crate::mysql::objects::tls::{Require, Requirement};
use crate::support::database::{Wording, changed};

connected! {
    /// Grants privileges to an account that exists. Any others stay as they are.
    struct Present for "mysql_grants.present" {
        /// A label for the report.
        name: String,
        /// The privileges, such as `select, insert` or `all privileges`.
        grant: String,
        /// What they are on, such as `app.*`, `app.orders` or `*.*`.
        database: String,
        /// The account's user.
        user: String,
        /// The account's host.
        host: String = "localhost",
        /// Whether the account may pass them on.
        grant_option: bool = false,
        /// Whether `database` holds plain names. Otherwise it is written as in SQL, where `_` is a wildcard.
        escape: bool = true,
        /// Whether the account's other privileges on `database` go when these are granted.
        revoke_first: bool = false,
        /// What the account requires of a connection: mappings with `SSL`, `X509`, `SUBJECT`, `ISSUER` or `CIPHER`.
        ssl_option: Requirement = false,
    }

    /// Revokes whichever of some privileges an account has.
    struct Absent for "mysql_grants.absent" {
        /// A label for the report.
        name: String,
        /// The privileges, such as `select, insert` or `all privileges`.
        grant: String,
        /// What they are on, such as `app.*`, `app.orders` or `*.*`.
        database: String,
        /// The account's user.
        user: String,
        /// The account's host.
        host: String = "localhost",
        /// Whether to revoke the right to pass privileges on, too.
        grant_option: bool = false,
        /// Whether `database` holds plain names. Otherwise it is written as in SQL, where `_` is a wildcard.
        escape: bool = true,
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let server = Server::new(state.minion, args.login())?;
    let Present { name, grant, database, ssl_option, .. } = &args;
    let account = Account::new(&server, &args.user, &args.host);
    let request = Request::new(account.clone(), grant, database, args.grant_option, args.escape)?;
    let grants = Grants(account.clone());
    let proposal = propose(state, &server, |lookup| {
        let wording = Wording {
            pending: format!("MySQL grant {name} is set to be created"),
            done: format!("Grant {grant} on {database} to {account} has been added"),
            failed: format!("Failed to execute: \"GRANT {grant} ON {database} TO {account}\""),
            changes: changed(name, "Present"),
        };
        let Some(held) = lookup.current(&grants)? else {
            return Ok(wording.proposal().blocked_by(Some(format!("The user {account} does not exist"))));
        };
        let changes = match args.revoke_first {
            true => request.granting_only(&held),
            false => request.granting(&held).into_iter().collect(),
        };
        let lacks_requirement = *ssl_option != Requirement::None
            && lookup.current(&account)?.is_some_and(|current| current.requirement != *ssl_option);
        if changes.is_empty() && !lacks_requirement {
            return Ok(Proposal::nothing(format!("Grant {grant} on {database} to {account} is already present")));
        }
        // The requirement comes first, so that the privileges are never usable without it.
        let require = lacks_requirement.then(|| Require { account: account.clone(), requirement: ssl_option.clone() });
        Ok(wording.proposal().then_all(require).then_all(changes))
    });
    Ok(proposal.about(&grants))
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let server = Server::new(state.minion, args.login())?;
    let Absent { name, grant, database, .. } = &args;
    let account = Account::new(&server, &args.user, &args.host);
    let request = Request::new(account.clone(), grant, database, args.grant_option, args.escape)?;
    let grants = Grants(account.clone());
    let proposal = propose(state, &server, |lookup| {
        let changes = request.revoking(&lookup.current(&grants)?.unwrap_or_default());
        if changes.is_empty() {
            let comment = format!("Grant {grant} on {database} to {account} is not present, so it cannot be revoked");
            return Ok(Proposal::nothing(comment));
        }
        let wording = Wording {
            pending: format!("MySQL grant {name} is set to be revoked"),
            done: format!("Grant {grant} on {database} for {account} has been revoked"),
            failed: format!("Unable to revoke grant {grant} on {database} for {account}"),
            changes: changed(name, "Absent"),
        };
        Ok(wording.proposal().then_all(changes))
    });
    Ok(proposal.about(&grants))
}
