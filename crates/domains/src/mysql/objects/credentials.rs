//! How an account proves who it is.

use natron_engine::fail;
use natron_model::CallResult;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::account::{Account, AccountState};
use crate::mysql::lookup::Lookup;

pub const NATIVE: &str = "mysql_native_password";

/// The plugins that admit the system user of the account's name, in MariaDB and in MySQL.
pub const MARIADB_SOCKET: &str = "unix_socket";
pub const MYSQL_SOCKET: &str = "auth_socket";

/// The plugins that keep a password, apart from the native one.
const PASSWORD_PLUGINS: [&str; 4] = ["caching_sha2_password", "sha256_password", "ed25519", "parsec"];

/// One way to log in. A MariaDB account can have several.
#[derive(Clone)]
pub struct Method {
    pub plugin: String,
    /// Such as the hash of a password.
    pub stored: String,
    /// The password that is to be set, where only the server can hash it.
    pub plain_password: Option<String>,
}

impl Method {
    pub fn new(plugin: &str, stored: &str) -> Method {
        // Old servers leave the plugin empty.
        let plugin = if plugin.is_empty() { NATIVE } else { plugin };
        Method { plugin: plugin.to_owned(), stored: stored.to_owned(), plain_password: None }
    }

    pub fn is_socket(&self) -> bool {
        [MARIADB_SOCKET, MYSQL_SOCKET].contains(&self.plugin.as_str())
    }
}

#[derive(Clone)]
pub enum Secret {
    Password(String),
    Hash(String),
}

/// How an account is to log in.
#[derive(Clone)]
pub struct Credentials {
    pub secret: Option<Secret>,
    pub unix_socket: bool,
    pub plugin: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Same,
    Different,
    /// The plugin's hash cannot be computed here, and this machine cannot log in to the account.
    Unknown,
}

impl Credentials {
    /// From Salt's arguments, where empty text means none.
    pub fn new(password: Option<String>, hash: Option<String>, unix_socket: bool, plugin: Option<String>) -> Self {
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let secret = given(password).map(Secret::Password).or(given(hash).map(Secret::Hash));
        Credentials { secret, unix_socket, plugin: given(plugin) }
    }

    /// A password that is missing by mistake must not open an account to everybody.
    pub fn check(&self, allow_passwordless: bool) -> CallResult<()> {
        if self.secret.is_none() && !self.unix_socket && !allow_passwordless {
            return fail("Either password or password_hash must be specified, unless allow_passwordless is True");
        }
        Ok(())
    }

    pub fn password(&self) -> Option<&str> {
        match &self.secret {
            Some(Secret::Password(password)) => Some(password),
            _ => None,
        }
    }

    /// The plugin for the secret. Unless one is named, an account keeps the one that checks its password now.
    pub fn plugin_for<'a>(&'a self, current: Option<&'a AccountState>) -> &'a str {
        let is_native_hash = matches!(&self.secret, Some(Secret::Hash(hash)) if hash.starts_with('*'));
        let mut in_use = current.iter().flat_map(|account| &account.methods).map(|method| method.plugin.as_str());
        let kept = in_use.find(|plugin| !is_native_hash && PASSWORD_PLUGINS.contains(plugin));
        self.plugin.as_deref().or(kept).unwrap_or(NATIVE)
    }

    pub fn compare(&self, lookup: Lookup<'_>, account: &Account, current: &AccountState) -> CallResult<Comparison> {
        self.compare_by(current, |password| match lookup.is_new {
            true => Ok(Comparison::Different),
            false => account.try_login(lookup.state.view, password),
        })
    }

    /// `try_login` is asked about a password that only the server can check.
    pub fn compare_by(
        &self,
        current: &AccountState,
        try_login: impl FnOnce(&str) -> CallResult<Comparison>,
    ) -> CallResult<Comparison> {
        let methods = &current.methods;
        let verdict = |is_same| Ok(if is_same { Comparison::Same } else { Comparison::Different });
        if self.unix_socket && !methods.iter().any(Method::is_socket) {
            return verdict(false);
        }
        let Some(secret) = &self.secret else {
            // An account that logs in by its socket has no password, and is not opened to everybody for that.
            return verdict(methods.iter().all(|method| ["", "invalid"].contains(&method.stored.as_str())));
        };
        let plugin = self.plugin_for(Some(current));
        let Some(method) = methods.iter().find(|method| method.plugin == plugin) else { return verdict(false) };
        match (secret, &method.plain_password) {
            (Secret::Hash(hash), _) if plugin == NATIVE => verdict(method.stored.eq_ignore_ascii_case(hash)),
            (Secret::Hash(hash), _) => verdict(method.stored == *hash),
            (Secret::Password(password), _) if plugin == NATIVE => {
                verdict(method.stored.eq_ignore_ascii_case(&native_hash(password)))
            }
            (Secret::Password(password), Some(simulated)) => verdict(password == simulated),
            (Secret::Password(_), None) if method.stored.is_empty() => verdict(false),
            (Secret::Password(password), None) => try_login(password),
        }
    }

    /// The methods that an account has once these are set.
    pub fn methods_for(&self, current: Option<&AccountState>, is_mariadb: bool) -> Vec<Method> {
        // MariaDB's root has its socket beside a password. The system's maintenance scripts rely on that.
        let had_both =
            current.is_some_and(|account| account.methods.len() > 1 && account.methods.iter().any(Method::is_socket));
        let socket = Method::new(if is_mariadb { MARIADB_SOCKET } else { MYSQL_SOCKET }, "");
        let plugin = self.plugin_for(current);
        let by_secret = match &self.secret {
            None if self.unix_socket => return vec![socket],
            None => Method::new(plugin, ""),
            Some(Secret::Hash(hash)) => Method::new(plugin, hash),
            Some(Secret::Password(password)) if plugin == NATIVE => Method::new(plugin, &native_hash(password)),
            Some(Secret::Password(password)) => {
                Method { plain_password: Some(password.clone()), ..Method::new(plugin, "unknown") }
            }
        };
        std::iter::once(by_secret).chain((self.unix_socket || had_both).then_some(socket)).collect()
    }
}

fn native_hash(password: &str) -> String {
    let once = digest(&SHA1_FOR_LEGACY_USE_ONLY, password.as_bytes());
    format!("*{}", hex::encode_upper(digest(&SHA1_FOR_LEGACY_USE_ONLY, once.as_ref())))
}
