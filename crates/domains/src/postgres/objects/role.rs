//! Roles, which Salt calls users and groups.

use std::collections::BTreeMap;

use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::{Host, View};
use natron_model::{CallResult, FromArgument, MinionView, OneOrMany, ResourceId, Undo};
use natron_value::{Map, Value, map};
use serde::Deserialize;

use crate::postgres::client::Server;
use crate::postgres::lookup::{Lookup, Object, simulate};
use crate::postgres::password::Password;
use crate::postgres::sql::{Name, clause, literal};

/// Sets `:roles` to the table with the verifiers, or to the view without them if that may not be read.
const CHOOSE_TABLE: &str = "SELECT CASE WHEN has_table_privilege('pg_authid', 'SELECT') \
    THEN 'pg_authid' ELSE 'pg_roles' END AS roles \\gset";

/// What `pg_roles` shows for every password.
const HIDDEN_PASSWORD: &str = "********";

#[derive(Clone)]
pub struct Role {
    pub server: Server,
    pub name: Name,
}

#[derive(Clone, Default, Deserialize)]
pub struct RoleState {
    pub name: String,
    /// Each of [`Flag::ALL`] that it has.
    pub flags: Vec<Flag>,
    pub connection_limit: i32,
    /// In UTC. `None` if it never expires.
    pub valid_until: Option<String>,
    pub verifier: Option<String>,
    /// The roles that it is a member of, and whether it may admit others to them.
    pub groups: BTreeMap<String, bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Flag {
    CreateDb,
    Inherit,
    Login,
    CreateRole,
    Replication,
    Superuser,
}

impl Flag {
    pub const ALL: [Flag; 6] =
        [Flag::CreateDb, Flag::Inherit, Flag::Login, Flag::CreateRole, Flag::Replication, Flag::Superuser];

    /// Its name among Salt's arguments.
    pub fn argument(self) -> &'static str {
        match self {
            Flag::CreateDb => "createdb",
            Flag::Inherit => "inherit",
            Flag::Login => "login",
            Flag::CreateRole => "createroles",
            Flag::Replication => "replication",
            Flag::Superuser => "superuser",
        }
    }

    fn keyword(self, is_set: bool) -> String {
        format!(" {}{self:?}", if is_set { "" } else { "NO" }).to_uppercase()
    }
}

impl RoleState {
    pub fn has(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }

    /// Only a superuser may read verifiers.
    pub fn hides_password(&self) -> bool {
        self.verifier.as_deref() == Some(HIDDEN_PASSWORD)
    }
}

impl Role {
    pub fn new(server: &Server, name: &Name) -> Role {
        Role { server: server.clone(), name: name.clone() }
    }

    /// One role, or all of them.
    pub fn list(server: &Server, view: &View, only: Option<&Name>) -> CallResult<Vec<RoleState>> {
        let query = format!(
            "SELECT rolname AS name, rolconnlimit AS connection_limit, rolpassword AS verifier,
                nullif((rolvaliduntil AT TIME ZONE 'UTC')::text, 'infinity') AS valid_until,
                ARRAY(SELECT flag FROM (VALUES ('CreateDb', rolcreatedb), ('Inherit', rolinherit),
                    ('Login', rolcanlogin), ('CreateRole', rolcreaterole), ('Replication', rolreplication),
                    ('Superuser', rolsuper)) AS flags (flag, is_set) WHERE is_set) AS flags,
                (SELECT coalesce(json_object_agg(pg_get_userbyid(roleid), admin_option ORDER BY admin_option), '{{}}')
                    FROM pg_auth_members WHERE member = role.oid) AS groups
            FROM :roles AS role{}",
            clause("WHERE rolname =", only.map(Name::literal))
        );
        server.rows_after(view, CHOOSE_TABLE, &query)
    }
}

/// A time as the server understands it, in the form of [`RoleState::valid_until`].
pub fn expiry(lookup: Lookup<'_>, server: &Server, time: &str) -> CallResult<Option<String>> {
    let in_utc = match lookup.is_new {
        true => time.to_owned(),
        false => server.value(lookup.state.view, &format!("{}::timestamptz AT TIME ZONE 'UTC'", literal(time)))?,
    };
    Ok(Some(in_utc).filter(|time| time != "infinity"))
}

impl Resource for Role {
    type State = RoleState;

    fn id(&self) -> ResourceId {
        self.server.shared_id("postgres_role", &self.name)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<RoleState>> {
        Ok(Role::list(&self.server, view, Some(&self.name))?.pop())
    }

    fn describe(view: &View, role: &RoleState) -> Map {
        let mut attributes: Map = Flag::ALL.into_iter().map(|flag| (flag.argument(), role.has(flag))).collect();
        attributes.update(&map! {
            "connlimit" => role.connection_limit,
            "valid_until" => role.valid_until.clone(),
            "verifier" => role.verifier.as_ref().map(|verifier| view.fingerprint_text(verifier)),
            "groups" => role.groups.iter().map(|(group, is_admin)| (group, *is_admin)).collect::<Map>(),
        });
        attributes
    }
}

impl Object for Role {
    fn server(&self) -> &Server {
        &self.server
    }

    fn initial(&self) -> Option<RoleState> {
        let flags = match self.name.0.as_str() {
            "postgres" => Flag::ALL.to_vec(),
            // The server's own roles, such as `pg_monitor`.
            name if name.starts_with("pg_") => vec![Flag::Inherit],
            _ => return None,
        };
        Some(RoleState { name: self.name.0.clone(), flags, connection_limit: -1, ..RoleState::default() })
    }

    fn through(&self, database: &Name) -> Role {
        Role::new(&self.server.in_database(database), &self.name)
    }

    fn is_shared(&self) -> bool {
        true
    }
}

/// The argument `groups`: a list, or names between commas.
#[derive(Clone, Default)]
pub struct Groups(pub Vec<Name>);

impl FromArgument for Groups {
    const EXPECTS: &'static str = "a list, or names separated by commas";

    fn from_value(value: Value) -> Result<Groups, String> {
        let names = match value {
            Value::Str(names) => names.split(',').map(str::trim).filter(|name| !name.is_empty()).collect(),
            other => other,
        };
        Ok(Groups(OneOrMany::from_value(names)?.0))
    }
}

/// What to set on a role. The rest stays as it is.
#[derive(Clone, Default)]
pub struct RoleOptions {
    pub flags: Vec<(Flag, bool)>,
    pub connection_limit: Option<i32>,
    pub valid_until: Option<String>,
    pub password: Option<Password>,
    /// The roles to join.
    pub groups: Vec<Name>,
}

/// The [`RoleOptions::flags`] of a struct of arguments that has a field for each.
macro_rules! flags_of {
    ($args:expr) => {{
        let given = [$args.createdb, $args.inherit, $args.login, $args.createroles, $args.replication, $args.superuser];
        let flags = $crate::postgres::objects::role::Flag::ALL.into_iter().zip(given);
        flags.filter_map(|(flag, is_set)| Some((flag, is_set?))).collect()
    }};
}
pub(crate) use flags_of;

impl RoleOptions {
    /// A new user may log in unless it is told otherwise, and a new group may not.
    pub fn for_new_user(mut self) -> RoleOptions {
        if !self.flags.iter().any(|(flag, _)| *flag == Flag::Login) {
            self.flags.push((Flag::Login, true));
        }
        self
    }
}

pub enum ChangeRole {
    Create(Role, RoleOptions),
    Alter(Role, RoleOptions),
    Drop(Role),
}

impl ChangeRole {
    pub fn role(&self) -> &Role {
        let (ChangeRole::Create(role, _) | ChangeRole::Alter(role, _) | ChangeRole::Drop(role)) = self;
        role
    }

    pub fn run(&self, host: &Host) -> CallResult<()> {
        let Role { server, name } = self.role();
        let role = name.quoted();
        let (verb, options) = match self {
            ChangeRole::Create(_, options) => ("CREATE", options),
            ChangeRole::Alter(_, options) => ("ALTER", options),
            ChangeRole::Drop(_) => return server.execute(host, &format!("DROP ROLE {role};")),
        };
        let mut settings: String = options.flags.iter().map(|(flag, is_set)| flag.keyword(*is_set)).collect();
        settings += &clause("CONNECTION LIMIT", options.connection_limit.map(|limit| limit.to_string()));
        settings += &clause("VALID UNTIL", options.valid_until.as_deref().map(literal));
        if let Some(password) = &options.password {
            let uses_md5 = || Ok(server.value(host, "current_setting('password_encryption')")? != "scram-sha-256");
            let verifier = password.verifier(&name.0, uses_md5)?;
            settings += &format!(" PASSWORD {}", verifier.as_deref().map_or("NULL".to_owned(), literal));
        }
        // An empty `ALTER ROLE` would still need the right to alter the role.
        let is_needed = matches!(self, ChangeRole::Create(..)) || !settings.is_empty();
        let statement = if is_needed { format!("{verb} ROLE {role}{settings};\n") } else { String::new() };
        let grants: String =
            options.groups.iter().map(|group| format!("GRANT {} TO {role};\n", group.quoted())).collect();
        let transaction = format!("BEGIN;\n{statement}{grants}COMMIT;");
        match options.password {
            Some(_) => server.execute_unlogged(host, &transaction),
            None => server.execute(host, &transaction),
        }
    }
}

impl Action for ChangeRole {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.role().clone())
    }

    fn undo(&self) -> Undo {
        match self {
            ChangeRole::Create(..) => Undo::best_effort("the role cannot be dropped once it owns something"),
            ChangeRole::Alter(_, options) if options.password.is_none() => Undo::Exact,
            ChangeRole::Alter(..) => Undo::best_effort("the earlier password is not kept"),
            ChangeRole::Drop(_) => Undo::best_effort("the role's password, settings and members are not kept"),
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let role = self.role();
        let lookup = Lookup::of(simulator, &role.server);
        let (mut after, options) = match self {
            ChangeRole::Create(_, options) => {
                let name = role.name.0.clone();
                (RoleState { name, flags: vec![Flag::Inherit], connection_limit: -1, ..RoleState::default() }, options)
            }
            ChangeRole::Alter(_, options) => (lookup.current(role)?.unwrap_or_default(), options),
            ChangeRole::Drop(_) => {
                simulate(simulator, role, None);
                return Ok(());
            }
        };
        for (flag, is_set) in &options.flags {
            after.flags.retain(|other| other != flag);
            after.flags.extend(is_set.then_some(*flag));
        }
        after.connection_limit = options.connection_limit.unwrap_or(after.connection_limit);
        if let Some(time) = &options.valid_until {
            after.valid_until = expiry(lookup, &role.server, time)?;
        }
        if let Some(password) = &options.password {
            after.verifier = password.verifier(&role.name.0, || Ok(false))?;
        }
        for group in &options.groups {
            after.groups.entry(group.0.clone()).or_default();
        }
        simulate(simulator, role, Some(after));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}
