//! Accounts: a user's name together with the hosts that it may come from.

use std::fmt;

use natron_engine::{Action, Actor, Resource, Resources, Simulator, fail};
use natron_host::{Host, View};
use natron_model::{CallError, CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, Value, json, map};

use super::credentials::{Comparison, Credentials, MARIADB_SOCKET, Method, NATIVE};
use super::grants::{Grants, Held};
use super::tls::Requirement;
use crate::mysql::client::{Failure, Server};
use crate::mysql::lookup::{Lookup, Object};
use crate::mysql::results::Row;
use crate::mysql::sql::{equals, identifier, literal};

/// MariaDB refuses a hash with this code if one of its plugins has to judge the password.
const HASH_REFUSED: u32 = 1290;

/// Keeps this session out of the general log, where MariaDB would write a password as it is.
const NO_LOGGING: &str = "SET sql_log_off = 1;\n";

/// The code for a session that may not set that.
const NEEDS_PRIVILEGE: u32 = 1227;

/// It prints as Salt's comments name it.
#[derive(Clone)]
pub struct Account {
    pub server: Server,
    pub user: String,
    pub host: String,
}

#[derive(Clone, Default)]
pub struct AccountState {
    pub methods: Vec<Method>,
    pub requirement: Requirement,
}

impl fmt::Display for Account {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}@{}", self.user, self.host)
    }
}

impl Account {
    pub fn new(server: &Server, user: &str, host: &str) -> Account {
        Account { server: server.clone(), user: user.to_owned(), host: host.to_owned() }
    }

    /// The host as the server keeps it.
    fn stored_host(&self) -> String {
        if self.host.is_empty() { "%".to_owned() } else { self.host.to_lowercase() }
    }

    pub fn quoted(&self) -> String {
        format!("{}@{}", literal(&self.user), literal(&self.stored_host()))
    }

    pub fn id_of(&self, kind: &'static str) -> ResourceId {
        self.server.id(kind, format!("{}@{}", self.user, self.stored_host()))
    }

    /// Selects its row from `mysql.user` or the like.
    pub fn condition(&self) -> String {
        format!("{} AND {}", equals("User", &self.user), equals("LOWER(Host)", &self.stored_host()))
    }

    pub fn state(&self, view: &View) -> CallResult<Option<AccountState>> {
        // Only MariaDB from 10.4 runs what is in the comment. A value must stay out of it, since it could end it.
        let statements = format!(
            "SELECT * FROM mysql.user WHERE {};
            SET @user = CAST({} AS BINARY), @host = CAST({} AS BINARY);
            /*M!100400 SELECT Priv FROM mysql.global_priv
                WHERE CAST(User AS BINARY) = @user AND CAST(LOWER(Host) AS BINARY) = @host */;",
            self.condition(),
            literal(&self.user),
            literal(&self.stored_host()),
        );
        let results = self.server.query(view, &statements)?;
        let Some(row) = results.first().and_then(|rows| rows.first()) else { return Ok(None) };
        let methods = match results.get(1).and_then(|rows| rows.first()) {
            Some(details) => methods_in_json(details.first())?,
            None => vec![method_in_row(row)],
        };
        Ok(Some(AccountState { methods, requirement: Requirement::in_row(row) }))
    }

    /// Checks a password by using it, if a login from here would reach this account.
    pub fn try_login(&self, view: &View, password: &str) -> CallResult<Comparison> {
        let host = self.stored_host();
        if host != "%" && !(host == "localhost" && self.server.is_local()) {
            return Ok(Comparison::Unknown);
        }
        match self.server.as_user(&self.user, password).query(view, "SELECT CURRENT_USER();") {
            Ok(results) if results.concat().iter().any(|row| row.first() == format!("{}@{host}", self.user)) => {
                Ok(Comparison::Same)
            }
            Err(failure) if failure.is_access_denied() => Ok(Comparison::Different),
            _ => Ok(Comparison::Unknown),
        }
    }
}

fn method_in_row(row: &Row) -> Method {
    let stored = [row.get("authentication_string"), row.get("Password")].into_iter().find(|hash| !hash.is_empty());
    Method::new(row.get("plugin"), stored.unwrap_or_default())
}

/// MariaDB lists further methods under `auth_or`, where an empty entry stands for the main one.
fn methods_in_json(text: &str) -> CallResult<Vec<Method>> {
    let details =
        json::load(text).map_err(|_| CallError::failed("The account's row in mysql.global_priv is damaged"))?;
    let method = |entry: &Value| {
        let text = |key| entry.get(key).and_then(Value::as_str).unwrap_or_default();
        Method::new(text("plugin"), text("authentication_string"))
    };
    let others = details.get("auth_or").and_then(Value::as_list).unwrap_or_default();
    Ok(std::iter::once(&details).chain(others.iter().filter(|entry| entry.is_truthy())).map(method).collect())
}

impl Resource for Account {
    type State = AccountState;

    fn id(&self) -> ResourceId {
        self.id_of("mysql_account")
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<AccountState>> {
        self.state(view)
    }

    fn describe(view: &View, account: &AccountState) -> Map {
        let method =
            |method: &Method| map! { "plugin" => &method.plugin, "hash" => view.fingerprint_text(&method.stored) };
        let methods: Value = account.methods.iter().map(method).collect();
        map! { "methods" => methods, "require" => account.requirement.to_string() }
    }
}

impl Object for Account {
    fn initial(&self) -> Option<AccountState> {
        let methods = vec![Method::new(NATIVE, ""), Method::new(MARIADB_SOCKET, "")];
        (self.user == "root" && self.host == "localhost").then(|| AccountState { methods, ..AccountState::default() })
    }
}

pub enum ChangeAccount {
    Create(Account, Credentials),
    SetCredentials(Account, Credentials),
    Drop(Account),
}

impl ChangeAccount {
    pub fn account(&self) -> &Account {
        let (ChangeAccount::Create(account, _)
        | ChangeAccount::SetCredentials(account, _)
        | ChangeAccount::Drop(account)) = self;
        account
    }

    pub fn run(&self, host: &Host) -> CallResult<()> {
        if let Some(reason) = self.obstacle(host) {
            return fail(reason);
        }
        let account = self.account();
        let server = &account.server;
        let (verb, credentials, current) = match self {
            ChangeAccount::Create(_, credentials) => ("CREATE", credentials, None),
            ChangeAccount::SetCredentials(_, credentials) => ("ALTER", credentials, account.state(host)?),
            ChangeAccount::Drop(_) => return Ok(server.execute(host, &format!("DROP USER {};", account.quoted()))?),
        };
        let is_mariadb = server.version(host)?.contains("MariaDB");
        let mut methods = credentials.methods_for(current.as_ref(), is_mariadb);
        if methods.len() > 1 && !is_mariadb {
            return fail("Only MariaDB lets an account log in both with a password and by its socket");
        }
        let set = |methods: &[Method]| {
            let ways: Vec<_> = methods.iter().map(|method| way_to_log_in(method, is_mariadb)).collect();
            let statement = format!("{verb} USER {} IDENTIFIED WITH {};", account.quoted(), ways.join(" OR "));
            match server.execute(host, &format!("{NO_LOGGING}{statement}")) {
                Err(failure) if failure.has_code(&[NEEDS_PRIVILEGE]) => server.execute(host, &statement),
                result => result,
            }
        };
        let mut result = set(&methods);
        if let (Err(failure), Some(password)) = (&result, credentials.password())
            && failure.has_code(&[HASH_REFUSED])
        {
            methods[0].plain_password = Some(password.to_owned());
            result = set(&methods);
        }
        Ok(result.map_err(Failure::without_statement)?)
    }
}

fn way_to_log_in(method: &Method, is_mariadb: bool) -> String {
    let plugin = identifier(&method.plugin);
    match &method.plain_password {
        Some(password) if is_mariadb => format!("{plugin} USING PASSWORD({})", literal(password)),
        Some(password) => format!("{plugin} BY {}", literal(password)),
        None if method.stored.is_empty() => plugin,
        None => format!("{plugin} AS {}", literal(&method.stored)),
    }
}

impl Action for ChangeAccount {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        let account = Resources::of(self.account().clone());
        match self {
            ChangeAccount::Drop(dropped) => account.and(Grants(dropped.clone())),
            _ => account,
        }
    }

    fn undo(&self) -> Undo {
        match self {
            ChangeAccount::Create(..) => Undo::Exact,
            ChangeAccount::SetCredentials(..) => Undo::impossible("the earlier password is not kept"),
            ChangeAccount::Drop(_) => Undo::best_effort("the account's password, roles and limits are not kept"),
        }
    }

    fn obstacle(&self, _: &View) -> Option<String> {
        let (ChangeAccount::Create(account, wanted) | ChangeAccount::SetCredentials(account, wanted)) = self else {
            return None;
        };
        let is_remote = wanted.unix_socket && account.stored_host() != "localhost";
        is_remote.then(|| format!("{account} cannot use unix_socket, which needs the host localhost"))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let account = self.account();
        let grants = Grants(account.clone());
        let (credentials, current) = match self {
            ChangeAccount::Create(_, credentials) => {
                simulator.set(&grants, Held::default());
                (credentials, None)
            }
            ChangeAccount::SetCredentials(_, credentials) => {
                (credentials, Lookup::of(simulator, &account.server).current(account)?)
            }
            ChangeAccount::Drop(_) => {
                simulator.remove(account);
                simulator.remove(&grants);
                return Ok(());
            }
        };
        let methods = credentials.methods_for(current.as_ref(), true);
        simulator.set(account, AccountState { methods, ..current.unwrap_or_default() });
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}
