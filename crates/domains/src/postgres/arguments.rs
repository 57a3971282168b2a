//! The arguments that say how to connect. Salt names and orders them in four ways.
//!
//! Each macro here is `arguments!` with those added, and gives the struct a method `server`.

/// Declares the struct. After it come the names of the fields that make up the login.
macro_rules! with_login {
    (
        $(#[doc = $doc:literal])* secret($($secret:ident),*) nature($($nature:tt)*)
        $name:ident for $function:literal { $($fields:tt)* }
        $user:ident $host:ident $port:ident $database:ident $password:ident $runas:ident
    ) => {
        natron_model::arguments! {
            $(#[doc = $doc])*
            #[secret($password $(, $secret)*)]
            #[nature($($nature)*)]
            pub struct $name for $function { $($fields)* }
        }

        impl $name {
            fn server(
                &self,
                view: &natron_host::View,
                minion: natron_model::MinionView<'_>,
            ) -> natron_model::CallResult<$crate::postgres::client::Server> {
                let login = $crate::postgres::client::Login {
                    user: self.$user.clone(),
                    host: self.$host.clone(),
                    port: self.$port.clone(),
                    database: self.$database.clone().into(),
                    password: self.$password.clone(),
                    runas: self.$runas.clone(),
                };
                $crate::postgres::client::Server::new(view, minion, login)
            }
        }
    };
}

/// For states and the schema functions, where `user` is the system user. `database` names the struct's own field for
/// the database.
macro_rules! prefixed_login {
    ($(
        $(#[doc = $doc:literal])*
        $(#[secret($($secret:ident),*)])?
        $(#[nature($($nature:tt)*)])?
        struct $name:ident for $function:literal in $database:ident { $($fields:tt)* }
    )*) => {$(
        $crate::postgres::arguments::with_login! {
            $(#[doc = $doc])* secret($($($secret),*)?) nature($($($nature)*)?)
            $name for $function {
                $($fields)*
                /// The user to run `psql` as. For a local socket the default is `postgres`.
                user: Option<String>,
                /// The role to connect as. The default is the setting `postgres.user`.
                db_user: Option<String>,
                /// That role's password. The default is the setting `postgres.pass`.
                db_password: Option<String>,
                /// The server, or the folder of its socket. The default is the setting `postgres.host`.
                db_host: Option<String>,
                /// The server's port. The default is the setting `postgres.port`.
                db_port: Option<String>,
            }
            db_user db_host db_port $database db_password user
        }
    )*};
}

/// For the states that connect to `maintenance_db`.
macro_rules! state_arguments {
    ($(
        $(#[doc = $doc:literal])*
        $(#[secret($($secret:ident),*)])?
        struct $name:ident for $function:literal { $($fields:tt)* }
    )*) => {$(
        $crate::postgres::arguments::prefixed_login! {
            $(#[doc = $doc])*
            $(#[secret($($secret),*)])?
            struct $name for $function in maintenance_db {
                $($fields)*
                /// The database to use. The default is the setting `postgres.maintenance_db`, or else `postgres`.
                maintenance_db: Option<String>,
            }
        }
    )*};
}

/// For most functions. The fields after `then` stand between `password` and `runas`, and those after `last` at the end.
macro_rules! function_arguments {
    ($(
        $(#[doc = $doc:literal])*
        $(#[secret($($secret:ident),*)])?
        $(#[nature($($nature:tt)*)])?
        struct $name:ident for $function:literal { $($first:tt)* } $(then { $($then:tt)* })? $(last { $($last:tt)* })?
    )*) => {$(
        $crate::postgres::arguments::with_login! {
            $(#[doc = $doc])* secret($($($secret),*)?) nature(needs_program("psql") $(, $($nature)*)?)
            $name for $function {
                $($first)*
                /// The role to connect as. The default is the setting `postgres.user`.
                user: Option<String>,
                /// The server, or the folder of its socket. The default is the setting `postgres.host`.
                host: Option<String>,
                /// The server's port. The default is the setting `postgres.port`.
                port: Option<String>,
                /// The database to use. The default is the setting `postgres.maintenance_db`, or else `postgres`.
                maintenance_db: Option<String>,
                /// The password to connect with. The default is the setting `postgres.pass`.
                password: Option<String>,
                $($($then)*)?
                /// The user to run `psql` as. For a local socket the default is `postgres`.
                runas: Option<String>,
                $($($last)*)?
            }
            user host port maintenance_db password runas
        }
    )*};
}

/// For the functions on privileges, which have the database first.
macro_rules! privilege_arguments {
    ($(
        $(#[doc = $doc:literal])*
        $(#[nature($($nature:tt)*)])?
        struct $name:ident for $function:literal { $($fields:tt)* }
    )*) => {$(
        $crate::postgres::arguments::with_login! {
            $(#[doc = $doc])* secret() nature(needs_program("psql") $(, $($nature)*)?)
            $name for $function {
                $($fields)*
                /// The schema of a table, sequence or function.
                prepend: $crate::postgres::sql::Name = "public",
                /// The database to use. The default is the setting `postgres.maintenance_db`, or else `postgres`.
                maintenance_db: Option<String>,
                /// The role to connect as. The default is the setting `postgres.user`.
                user: Option<String>,
                /// The server, or the folder of its socket. The default is the setting `postgres.host`.
                host: Option<String>,
                /// The server's port. The default is the setting `postgres.port`.
                port: Option<String>,
                /// The password to connect with. The default is the setting `postgres.pass`.
                password: Option<String>,
                /// The user to run `psql` as. For a local socket the default is `postgres`.
                runas: Option<String>,
            }
            user host port maintenance_db password runas
        }
    )*};
}

pub(super) use {function_arguments, prefixed_login, privilege_arguments, state_arguments, with_login};
