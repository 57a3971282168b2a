//! The arguments that say how to connect.

/// `arguments!` with the `connection_*` arguments added at the end. It gives the struct a method `login`.
macro_rules! connected {
    ($(
        $(#[doc = $doc:literal])*
        $(#[secret($($secret:ident),*)])?
        $(#[nature($($nature:tt)*)])?
        struct $name:ident for $function:literal { $($fields:tt)* }
    )*) => {$(
        natron_model::arguments! {
            $(#[doc = $doc])*
            #[unsupported(connection_conv, connection_default_group)]
            #[secret(connection_pass $($(, $secret)*)?)]
            $(#[nature($($nature)*)])?
            pub struct $name for $function {
                $($fields)*
                /// The server. The default is the setting `mysql.host`.
                connection_host: Option<String>,
                /// The server's port. The default is the setting `mysql.port`.
                connection_port: Option<String>,
                /// The user to connect as. The default is the setting `mysql.user`.
                connection_user: Option<String>,
                /// That user's password. The default is the setting `mysql.pass`.
                connection_pass: Option<String>,
                /// The server's socket. The default is the setting `mysql.unix_socket`.
                connection_unix_socket: Option<String>,
                /// An option file, in place of the settings. The default is the setting `mysql.default_file`.
                connection_default_file: Option<String>,
                /// The character set of your own SQL. The default is the setting `mysql.charset`, or else `utf8mb4`.
                connection_charset: Option<String>,
                /// A mapping with `ca`, `capath`, `cert`, `key` or `cipher`. The default is the setting `mysql.ssl`.
                connection_ssl: Option<natron_value::Map>,
                /// Has no effect: a query names its database, and nothing else needs one.
                _connection_db: Option<String>,
                /// Has no effect: results are always text.
                _connection_use_unicode: Option<bool>,
            }
        }

        impl $name {
            fn login(&self) -> $crate::mysql::client::Login {
                $crate::mysql::client::Login {
                    host: self.connection_host.clone(),
                    port: self.connection_port.clone(),
                    user: self.connection_user.clone(),
                    password: self.connection_pass.clone(),
                    socket: self.connection_unix_socket.clone(),
                    option_file: self.connection_default_file.clone(),
                    charset: self.connection_charset.clone(),
                    ssl: self.connection_ssl.clone(),
                }
            }
        }
    )*};
}

/// [`connected`] for functions, which are listed only where the client is installed.
macro_rules! function_arguments {
    ($(
        $(#[doc = $doc:literal])*
        $(#[secret($($secret:ident),*)])?
        $(#[nature($($nature:tt)*)])?
        struct $name:ident for $function:literal { $($fields:tt)* }
    )*) => {
        $crate::mysql::arguments::connected! {$(
            $(#[doc = $doc])*
            $(#[secret($($secret),*)])?
            #[nature(needs_program("mysql") $(, $($nature)*)?)]
            struct $name for $function { $($fields)* }
        )*}
    };
}

pub(super) use {connected, function_arguments};
