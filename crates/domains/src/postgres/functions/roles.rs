//! Functions on users and groups.

use natron_engine::{Context, Resource};
use natron_model::{CallResult, Registry, Secrecy};
use natron_value::{Map, Value, map};

use super::{rows_by, server};
use crate::postgres::arguments::function_arguments;
use crate::postgres::client::Server;
use crate::postgres::objects::role::{ChangeRole, Flag, Groups, Role, RoleOptions, RoleState, flags_of};
use crate::postgres::password::{Method, Password};
use crate::postgres::sql::Name;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(user_list).add(role_get).add(user_exists);
    registry.add(user_create).add(user_update).add(user_remove);
    registry.add(group_create).add(group_update).add(group_remove);
}

function_arguments! {
    /// Returns every role with its attributes.
    #[nature(read_only, returns_secret(Secrecy::Possible))]
    struct UserList for "postgres.user_list" {} last {
        /// Whether to include the passwords' verifiers.
        return_password: bool = false,
    }

    /// Returns a role's attributes, or `None` if there is no such role.
    #[nature(read_only, returns_secret(Secrecy::Possible))]
    struct RoleGet for "postgres.role_get" {
        /// The role.
        name: Name,
    } last {
        /// Whether to include the password's verifier.
        return_password: bool = false,
    }

    /// Tells whether a role exists.
    #[nature(read_only)]
    struct UserExists for "postgres.user_exists" {
        /// The role.
        name: Name,
    }

    /// Drops a role. Returns false if there is none.
    struct UserRemove for "postgres.user_remove" {
        /// The role.
        username: Name,
    }

    /// Drops a role. Returns false if there is none.
    struct GroupRemove for "postgres.group_remove" {
        /// The role.
        groupname: Name,
    }
}

/// Declares a function that sets a role's attributes. Salt orders these differently in each, so each lists them.
macro_rules! role_function {
    ($(#[doc = $doc:literal])* $name:ident for $function:literal { $role:ident, $($field:ident)* }) => {
        role_function!(@fields [$(#[doc = $doc])* $name $function $role] [] $($field)*);
    };
    (@fields [$(#[doc = $doc:literal])* $name:ident $function:literal $role:ident] [$($done:tt)*]) => {
        function_arguments! {
            $(#[doc = $doc])*
            #[secret(rolepassword)]
            struct $name for $function {
                /// The role.
                $role: Name,
            } then { $($done)* }
        }
    };
    (@fields $head:tt [$($done:tt)*] connlimit $($rest:ident)*) => {
        role_function!(@fields $head [$($done)*
            /// How many sessions it may have at once, or -1 for any number.
            connlimit: Option<i32>,
        ] $($rest)*);
    };
    (@fields $head:tt [$($done:tt)*] encrypted $($rest:ident)*) => {
        role_function!(@fields $head [$($done)*
            /// How to hash the password: `scram-sha-256` or `md5`. The default is the server's choice.
            encrypted: Option<Method>,
        ] $($rest)*);
    };
    (@fields $head:tt [$($done:tt)*] rolepassword $($rest:ident)*) => {
        role_function!(@fields $head [$($done)*
            /// Its password, a verifier that PostgreSQL would store, or `False` for none.
            rolepassword: Option<Value>,
        ] $($rest)*);
    };
    (@fields $head:tt [$($done:tt)*] valid_until $($rest:ident)*) => {
        role_function!(@fields $head [$($done)*
            /// When the password expires, or `infinity`.
            valid_until: Option<String>,
        ] $($rest)*);
    };
    (@fields $head:tt [$($done:tt)*] groups $($rest:ident)*) => {
        role_function!(@fields $head [$($done)*
            /// The roles that it becomes a member of.
            groups: Option<Groups>,
        ] $($rest)*);
    };
    (@fields $head:tt [$($done:tt)*] $flag:ident $($rest:ident)*) => {
        role_function!(@fields $head [$($done)*
            /// Whether the role has the attribute of this name.
            $flag: Option<bool>,
        ] $($rest)*);
    };
}

role_function! {
    /// Creates a role that can log in. Returns false if it exists.
    UserCreate for "postgres.user_create" {
        username,
        createdb createroles inherit login connlimit encrypted superuser replication rolepassword valid_until groups
    }
}

role_function! {
    /// Changes a role. Returns false if there is none.
    UserUpdate for "postgres.user_update" {
        username,
        createdb createroles encrypted superuser inherit login connlimit replication rolepassword valid_until groups
    }
}

role_function! {
    /// Creates a role that cannot log in. Returns false if it exists.
    GroupCreate for "postgres.group_create" {
        groupname, createdb createroles encrypted login inherit superuser replication rolepassword groups
    }
}

role_function! {
    /// Changes a role. Returns false if there is none.
    GroupUpdate for "postgres.group_update" {
        groupname, createdb createroles encrypted inherit login superuser replication rolepassword groups
    }
}

macro_rules! options_of {
    ($args:expr) => {
        RoleOptions {
            flags: flags_of!($args),
            password: Password::from_argument($args.rolepassword, $args.encrypted)?,
            groups: $args.groups.unwrap_or_default().0,
            ..RoleOptions::default()
        }
    };
}

fn user_list(context: &Context, args: UserList) -> CallResult<Map> {
    listed(context, &server!(context, args), None, args.return_password)
}

fn role_get(context: &Context, args: RoleGet) -> CallResult<Option<Value>> {
    Ok(listed(context, &server!(context, args), Some(&args.name), args.return_password)?.remove(&args.name.0))
}

fn listed(context: &Context, server: &Server, only: Option<&Name>, with_password: bool) -> CallResult<Map> {
    let settings = rows_by(server, &context.host, "rolname", "SELECT rolname, rolconfig::text FROM pg_roles")?;
    let attributes = |role: &RoleState| {
        let mut attributes = map! {
            "superuser" => role.has(Flag::Superuser),
            "inherits privileges" => role.has(Flag::Inherit),
            "can create roles" => role.has(Flag::CreateRole),
            "can create databases" => role.has(Flag::CreateDb),
            "can update system catalogs" => Value::Null,
            "can login" => role.has(Flag::Login),
            "replication" => role.has(Flag::Replication),
            "connections" => Some(role.connection_limit).filter(|limit| *limit >= 0),
            "expiry time" => role.valid_until.clone(),
            "defaults variables" => settings.get(&role.name).and_then(|row| row.get("rolconfig")).cloned(),
        };
        if with_password {
            attributes.insert("password", role.verifier.clone().unwrap_or_default());
        }
        attributes.insert("groups", role.groups.keys().collect::<Value>());
        attributes
    };
    Ok(Role::list(server, &context.host, only)?.iter().map(|role| (&role.name, attributes(role))).collect())
}

fn exists(context: &Context, role: &Role) -> CallResult<bool> {
    Ok(role.read(&context.host, context.minion_view())?.is_some())
}

fn user_exists(context: &Context, args: UserExists) -> CallResult<bool> {
    exists(context, &Role::new(&server!(context, args), &args.name))
}

/// Gives false for a new role that exists, and for any other that does not.
fn change(context: &Context, change: &ChangeRole) -> CallResult<bool> {
    if exists(context, change.role())? == matches!(change, ChangeRole::Create(..)) {
        return Ok(false);
    }
    change.run(&context.host).map(|()| true)
}

fn user_create(context: &Context, args: UserCreate) -> CallResult<bool> {
    let role = Role::new(&server!(context, args), &args.username);
    let options = RoleOptions { connection_limit: args.connlimit, valid_until: args.valid_until, ..options_of!(args) };
    change(context, &ChangeRole::Create(role, options.for_new_user()))
}

fn user_update(context: &Context, args: UserUpdate) -> CallResult<bool> {
    let role = Role::new(&server!(context, args), &args.username);
    let options = RoleOptions { connection_limit: args.connlimit, valid_until: args.valid_until, ..options_of!(args) };
    change(context, &ChangeRole::Alter(role, options))
}

fn user_remove(context: &Context, args: UserRemove) -> CallResult<bool> {
    change(context, &ChangeRole::Drop(Role::new(&server!(context, args), &args.username)))
}

fn group_create(context: &Context, args: GroupCreate) -> CallResult<bool> {
    let role = Role::new(&server!(context, args), &args.groupname);
    change(context, &ChangeRole::Create(role, options_of!(args)))
}

fn group_update(context: &Context, args: GroupUpdate) -> CallResult<bool> {
    let role = Role::new(&server!(context, args), &args.groupname);
    change(context, &ChangeRole::Alter(role, options_of!(args)))
}

fn group_remove(context: &Context, args: GroupRemove) -> CallResult<bool> {
    change(context, &ChangeRole::Drop(Role::new(&server!(context, args), &args.groupname)))
}
