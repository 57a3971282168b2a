//! Functions on accounts.

use natron_engine::{Context, fail};
use natron_model::{CallResult, Registry, Secrecy};
use natron_value::Value;

use super::server;
use crate::mysql::arguments::function_arguments;
use crate::mysql::objects::account::{Account, ChangeAccount};
use crate::mysql::objects::credentials::{Comparison, Credentials};
use crate::mysql::results::Row;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list).add(exists).add(info).add(create).add(change_password).add(remove).add(verify_login);
}

function_arguments! {
    /// Lists the accounts, each as its `User` and `Host`.
    #[nature(read_only)]
    struct List for "mysql.user_list" {}

    /// Tells whether an account exists, and logs in as given.
    #[secret(password, password_hash)]
    #[nature(read_only)]
    struct Exists for "mysql.user_exists" {
        /// The user.
        user: String,
        /// Where it may come from.
        host: String = "localhost",
        /// The password that it must have.
        password: Option<String>,
        /// The same as the plugin stores it.
        password_hash: Option<String>,
        /// Whether it must have no password.
        passwordless: bool = false,
        /// With `passwordless`, whether it must log in through the socket.
        unix_socket: bool = false,
        /// Has no effect: the column is found by itself.
        _password_column: Option<String>,
    }

    /// Returns an account's row of `mysql.user`, or `None`.
    #[nature(read_only, returns_secret(Secrecy::Possible))]
    struct Info for "mysql.user_info" {
        /// The user.
        user: String,
        /// Where it may come from.
        host: String = "localhost",
    }

    /// Creates an account. Returns false if it exists.
    #[secret(password, password_hash)]
    struct Create for "mysql.user_create" {
        /// The user.
        user: String,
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
        /// The plugin that checks the password. The default is `mysql_native_password`.
        auth_plugin: Option<String>,
    }

    /// Changes how an account logs in. Returns false if there is no such account.
    #[secret(password, password_hash)]
    struct ChangePassword for "mysql.user_chpass" {
        /// The user.
        user: String,
        /// Where it may come from.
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
    }

    /// Drops an account with its privileges. Returns false if there is none.
    struct Remove for "mysql.user_remove" {
        /// The user.
        user: String,
        /// Where it may come from.
        host: String = "localhost",
    }

    /// Tells whether the server accepts a user's password from this machine.
    #[secret(password)]
    #[nature(read_only)]
    struct VerifyLogin for "mysql.verify_login" {
        /// The user.
        user: String,
        /// The password.
        password: String = "",
    }
}

fn list(context: &Context, args: List) -> CallResult<Value> {
    Ok(server!(context, args)
        .rows(&context.host, "SELECT User, Host FROM mysql.user;")?
        .iter()
        .map(Row::to_map)
        .collect())
}

fn exists(context: &Context, args: Exists) -> CallResult<bool> {
    let server = server!(context, args).expecting_password(&args.user, args.password.as_deref());
    let account = Account::new(&server, &args.user, &args.host);
    let Some(current) = account.state(&context.host)? else { return Ok(false) };
    let wanted = match args.passwordless {
        true => Credentials::new(None, None, args.unix_socket, None),
        false => Credentials::new(args.password, args.password_hash, false, None),
    };
    if wanted.secret.is_none() && !args.passwordless {
        return Ok(true);
    }
    match wanted.compare_by(&current, |password| account.try_login(&context.host, password))? {
        Comparison::Unknown => fail("Unable to verify password."),
        comparison => Ok(comparison == Comparison::Same),
    }
}

fn info(context: &Context, args: Info) -> CallResult<Value> {
    let account = Account::new(&server!(context, args), &args.user, &args.host);
    let query = format!("SELECT * FROM mysql.user WHERE {};", account.condition());
    Ok(account.server.rows(&context.host, &query)?.first().map(Row::to_map).into())
}

/// Gives false for a new account that exists, and for any other that does not.
fn change(context: &Context, change: &ChangeAccount) -> CallResult<bool> {
    if change.account().state(&context.host)?.is_some() == matches!(change, ChangeAccount::Create(..)) {
        return Ok(false);
    }
    change.run(&context.host).map(|()| true)
}

fn create(context: &Context, args: Create) -> CallResult<bool> {
    let account = Account::new(&server!(context, args), &args.user, &args.host);
    let wanted = Credentials::new(args.password, args.password_hash, args.unix_socket, args.auth_plugin);
    wanted.check(args.allow_passwordless)?;
    change(context, &ChangeAccount::Create(account, wanted))
}

fn change_password(context: &Context, args: ChangePassword) -> CallResult<bool> {
    let server = server!(context, args).expecting_password(&args.user, args.password.as_deref());
    let wanted = Credentials::new(args.password, args.password_hash, args.unix_socket, None);
    wanted.check(args.allow_passwordless)?;
    change(context, &ChangeAccount::SetCredentials(Account::new(&server, &args.user, &args.host), wanted))
}

fn remove(context: &Context, args: Remove) -> CallResult<bool> {
    change(context, &ChangeAccount::Drop(Account::new(&server!(context, args), &args.user, &args.host)))
}

fn verify_login(context: &Context, args: VerifyLogin) -> CallResult<bool> {
    match server!(context, args).as_user(&args.user, &args.password).query(&context.host, "") {
        Ok(_) => Ok(true),
        Err(failure) if failure.is_access_denied() => Ok(false),
        Err(failure) => Err(failure.into()),
    }
}
