//! `mysql_user`.

use natron_engine::{Observer, Planned, Proposal};

use crate::mysql::arguments::connected;
use crate::mysql::client::Server;
use crate::mysql::lookup::propose;
use crate::mysql::objects::account::{Account, ChangeAccount};
use crate::mysql::objects::credentials::{Comparison, Credentials, Secret};
use crate::support::database::{Wording, changed};

connected! {
    /// Makes sure that an account exists, and logs in as given.
    #[secret(password, password_hash)]
    struct Present for "mysql_user.present" {
        /// The user.
        name: String,
        /// Where it may come from. `%` is a wildcard.
        host: String = "localhost",
        /// Its password.
        password: Option<String>,
        /// Its password as the plugin stores it, if `password` is not given.
        password_hash: Option<String>,
        /// Whether it may be without a password if none is given.
        allow_passwordless: bool = false,
        /// Whether the system user of the same name may log in through the socket.
        unix_socket: bool = false,
        /// Has no effect: the column is found by itself.
        _password_column: Option<String>,
        /// The plugin that checks the password. An account keeps its own, and a new one gets `mysql_native_password`.
        auth_plugin: Option<String>,
    }

    /// Drops an account with its privileges.
    struct Absent for "mysql_user.absent" {
        /// The user. Empty text names an anonymous account.
        name: String,
        /// Where it may come from.
        host: String = "localhost",
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let server = Server::new(state.minion, args.login())?;
    let wanted = Credentials::new(args.password, args.password_hash, args.unix_socket, args.auth_plugin);
    wanted.check(args.allow_passwordless)?;
    let server = server.expecting_password(&args.name, wanted.password());
    let account = Account::new(&server, &args.name, &args.host);
    let passwordless = if wanted.secret.is_none() && args.allow_passwordless { " with passwordless login" } else { "" };
    let proposal = propose(state, &server, |lookup| {
        let Some(current) = lookup.current(&account)? else {
            let socket = if wanted.unix_socket { " using unix_socket" } else { "" };
            let wording = Wording {
                pending: format!("User {account} is set to be added{passwordless}{socket}"),
                done: format!("The user {account} has been added{passwordless}{socket}"),
                failed: format!("Failed to create user {account}"),
                changes: changed(&account.user, "Present"),
            };
            return Ok(wording.proposal().then(ChangeAccount::Create(account.clone(), wanted.clone())));
        };
        let present = format!("User {account} is already present");
        Ok(match (wanted.compare(lookup, &account, &current)?, &wanted.secret) {
            (Comparison::Different, _) => update(&account, &wanted),
            (Comparison::Unknown, _) => Proposal::nothing(format!("{present}. Unable to verify password."))
                .warn("The password was not compared, since this machine cannot log in to the account"),
            (_, Some(Secret::Password(_))) => Proposal::nothing(format!("{present} with the desired password")),
            (_, Some(Secret::Hash(_))) => Proposal::nothing(format!("{present} with the desired password hash")),
            (_, None) => Proposal::nothing(format!("{present}{passwordless}")),
        })
    });
    Ok(proposal.about(&account))
}

fn update<'a>(account: &Account, wanted: &Credentials) -> Proposal<'a> {
    let (verb, participle) = if wanted.secret.is_some() { ("change", "changed") } else { ("clear", "cleared") };
    let wording = Wording {
        pending: format!("Password for user {account} is set to be {participle}"),
        done: format!("Password for user {account} has been {participle}"),
        failed: format!("Failed to {verb} password for user {account}"),
        changes: changed(&account.user, "Updated"),
    };
    wording.proposal().then(ChangeAccount::SetCredentials(account.clone(), wanted.clone()))
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let server = Server::new(state.minion, args.login())?;
    let account = Account::new(&server, &args.name, &args.host);
    let proposal = propose(state, &server, |lookup| {
        if lookup.current(&account)?.is_none() {
            return Ok(Proposal::nothing(format!("User {account} is not present, so it cannot be removed")));
        }
        let wording = Wording {
            pending: format!("User {account} is set to be removed"),
            done: format!("User {account} has been removed"),
            failed: format!("Failed to remove user {account}"),
            changes: changed(&account.user, "Absent"),
        };
        Ok(wording.proposal().then(ChangeAccount::Drop(account.clone())))
    });
    Ok(proposal.about(&account))
}
