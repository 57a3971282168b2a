//! Functions on privileges.

use natron_engine::{Context, fail};
use natron_model::{CallResult, Registry};
use natron_value::Value;

use super::server;
use crate::mysql::arguments::function_arguments;
use crate::mysql::grant_syntax::without_credentials;
use crate::mysql::objects::account::Account;
use crate::mysql::objects::grants::{Grants, Held, Request};
use crate::mysql::objects::tls::{Require, Requirement};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list).add(exists).add(add).add(revoke);
}

function_arguments! {
    /// Returns an account's `GRANT` statements without its password's hash, or false if there is no such account.
    #[nature(read_only)]
    struct List for "mysql.user_grants" {
        /// The account's user.
        user: String,
        /// The account's host.
        host: String = "localhost",
    }
}

/// Adds the arguments that name privileges, and gives the struct a method `request`.
macro_rules! grant_arguments {
    ($(
        $(#[doc = $doc:literal])*
        $(#[nature($($nature:tt)*)])?
        struct $name:ident for $function:literal { $($fields:tt)* }
    )*) => {
        function_arguments! {$(
            $(#[doc = $doc])*
            $(#[nature($($nature)*)])?
            struct $name for $function {
                /// The privileges, such as `select, insert` or `all privileges`.
                grant: String,
                /// What they are on, such as `app.*`, `app.orders` or `*.*`.
                database: String,
                /// The account's user.
                user: String,
                /// The account's host.
                host: String = "localhost",
                /// Whether the right to pass privileges on is meant too.
                grant_option: bool = false,
                /// Whether `database` holds plain names. Otherwise it is written as in SQL, where `_` is a wildcard.
                escape: bool = true,
                $($fields)*
            }
        )*}

        $(impl $name {
            fn request(&self, context: &Context) -> CallResult<Request> {
                let account = Account::new(&server!(context, self), &self.user, &self.host);
                Request::new(account, &self.grant, &self.database, self.grant_option, self.escape)
            }
        })*
    };
}

grant_arguments! {
    /// Tells whether an account has all of some privileges.
    #[nature(read_only)]
    struct Exists for "mysql.grant_exists" {}

    /// Grants privileges to an account that exists.
    struct Add for "mysql.grant_add" {
        /// What the account requires of a connection: mappings with `SSL`, `X509`, `SUBJECT`, `ISSUER` or `CIPHER`.
        ssl_option: Requirement = false,
    }

    /// Revokes whichever of some privileges an account has.
    struct Revoke for "mysql.grant_revoke" {}
}

fn list(context: &Context, args: List) -> CallResult<Value> {
    let lines = Grants(Account::new(&server!(context, args), &args.user, &args.host)).lines(&context.host)?;
    Ok(lines.map_or(false.into(), |lines| lines.iter().map(|line| without_credentials(line)).collect()))
}

fn exists(context: &Context, args: Exists) -> CallResult<bool> {
    let request = args.request(context)?;
    Ok(Grants(request.account.clone()).held(&context.host)?.is_some_and(|held| request.granting(&held).is_none()))
}

fn held(context: &Context, account: &Account) -> CallResult<Held> {
    match Grants(account.clone()).held(&context.host)? {
        Some(held) => Ok(held),
        None => fail(format!("The user {account} does not exist")),
    }
}

fn add(context: &Context, args: Add) -> CallResult<bool> {
    let request = args.request(context)?;
    let change = request.granting(&held(context, &request.account)?);
    if args.ssl_option != Requirement::None {
        Require { account: request.account, requirement: args.ssl_option }.run(&context.host)?;
    }
    change.map_or(Ok(()), |change| change.run(&context.host))?;
    Ok(true)
}

fn revoke(context: &Context, args: Revoke) -> CallResult<bool> {
    let request = args.request(context)?;
    for change in request.revoking(&held(context, &request.account)?) {
        change.run(&context.host)?;
    }
    Ok(true)
}
