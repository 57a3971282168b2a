//! Databases.

use std::collections::HashSet;

use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::{Host, View};
use natron_model::{CallResult, MinionView, ResourceId, ResourceState, Undo};
use natron_value::{Map, map};
use serde::Deserialize;

use super::acl::{Acl, Kind};
use crate::postgres::client::{SYSTEM_NAMES_ONLY, Server};
use crate::postgres::lookup::{Lookup, Object, simulate};
use crate::postgres::sql::{Name, clause, literal};

#[derive(Clone)]
pub struct Database {
    pub server: Server,
    pub name: Name,
}

#[derive(Clone, Default, Deserialize)]
pub struct DatabaseState {
    pub owner: String,
    pub tablespace: String,
    /// This and the locales are unknown only while a dry run waits for the server to be installed.
    pub encoding: Option<String>,
    pub lc_collate: Option<String>,
    pub lc_ctype: Option<String>,
    /// Set for a database that a dry run would have made.
    #[serde(skip)]
    pub origin: Option<Origin>,
}

#[derive(Clone)]
pub struct Origin {
    pub template: Name,
    /// The database that was connected to.
    pub made_through: Name,
    /// The objects in it that would no longer be as in the template.
    pub changed: HashSet<ResourceId>,
}

impl Database {
    pub fn new(server: &Server, name: &Name) -> Database {
        Database { server: server.clone(), name: name.clone() }
    }

    pub fn connected_to(server: &Server) -> Database {
        Database::new(server, &server.database)
    }

    fn acl(&self) -> Acl {
        Acl::of(&self.server, Kind::Database, &self.name)
    }
}

impl Resource for Database {
    type State = DatabaseState;

    fn id(&self) -> ResourceId {
        self.server.shared_id("postgres_database", &self.name)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<DatabaseState>> {
        let query = format!(
            "SELECT pg_get_userbyid(datdba) AS owner, spcname AS tablespace, pg_encoding_to_char(encoding) AS encoding,
                datcollate AS lc_collate, datctype AS lc_ctype
            FROM pg_database JOIN pg_tablespace ON pg_tablespace.oid = dattablespace WHERE datname = {}",
            self.name.literal()
        );
        Ok(self.server.rows(view, &query)?.pop())
    }

    fn describe(_: &View, database: &DatabaseState) -> Map {
        map! {
            "owner" => &database.owner,
            "tablespace" => &database.tablespace,
            "encoding" => database.encoding.clone(),
            "lc_collate" => database.lc_collate.clone(),
            "lc_ctype" => database.lc_ctype.clone(),
        }
    }
}

impl Object for Database {
    fn server(&self) -> &Server {
        &self.server
    }

    fn initial(&self) -> Option<DatabaseState> {
        ["postgres", "template0", "template1"].contains(&self.name.0.as_str()).then(|| DatabaseState {
            owner: "postgres".to_owned(),
            tablespace: "pg_default".to_owned(),
            ..DatabaseState::default()
        })
    }

    fn through(&self, database: &Name) -> Database {
        Database::new(&self.server.in_database(database), &self.name)
    }

    fn is_shared(&self) -> bool {
        true
    }
}

/// What is left open comes from the template.
#[derive(Clone)]
pub struct NewDatabase {
    pub owner: Option<Name>,
    pub tablespace: Option<Name>,
    pub template: Option<Name>,
    pub encoding: Option<String>,
    pub lc_collate: Option<String>,
    pub lc_ctype: Option<String>,
}

/// The [`NewDatabase`] of a struct of arguments that has a field for each of its own.
macro_rules! new_database_of {
    ($args:expr) => {{
        use $crate::postgres::sql::optional_name;
        let text = |given: &Option<String>| given.clone().filter(|text| !text.is_empty());
        $crate::postgres::objects::database::NewDatabase {
            owner: optional_name("owner", $args.owner.clone())?,
            tablespace: optional_name("tablespace", $args.tablespace.clone())?,
            template: optional_name("template", $args.template.clone())?,
            encoding: text(&$args.encoding),
            lc_collate: text(&$args.lc_collate),
            lc_ctype: text(&$args.lc_ctype),
        }
    }};
}
pub(crate) use new_database_of;

impl NewDatabase {
    pub fn template(&self) -> Name {
        self.template.clone().unwrap_or_else(|| Name("template1".to_owned()))
    }
}

pub enum ChangeDatabase {
    Create(Database, NewDatabase),
    Move(Database, Name),
    SetOwner(Database, Name),
    /// Gives the schemas, tables, sequences, functions and types in it to a role.
    SetOwnerOfContents(Database, Name),
    /// It ends the database's sessions first.
    Drop(Database),
}

impl ChangeDatabase {
    /// The actions for an existing database. Its owner comes last, so that a run which fails is taken up again.
    pub fn alter(database: &Database, tablespace: Option<Name>, owner: Option<Name>, recurse: bool) -> Vec<Self> {
        let contents_owner = owner.clone().filter(|_| recurse);
        let changes = [
            tablespace.map(|tablespace| ChangeDatabase::Move(database.clone(), tablespace)),
            contents_owner.map(|owner| ChangeDatabase::SetOwnerOfContents(database.clone(), owner)),
            owner.map(|owner| ChangeDatabase::SetOwner(database.clone(), owner)),
        ];
        changes.into_iter().flatten().collect()
    }

    fn database(&self) -> &Database {
        match self {
            ChangeDatabase::Create(database, _)
            | ChangeDatabase::Move(database, _)
            | ChangeDatabase::SetOwner(database, _)
            | ChangeDatabase::SetOwnerOfContents(database, _)
            | ChangeDatabase::Drop(database) => database,
        }
    }

    pub fn run(&self, host: &Host) -> CallResult<()> {
        let Database { server, name } = self.database();
        let database = name.quoted();
        let statements = match self {
            ChangeDatabase::Create(_, new) => {
                let options = [
                    clause("OWNER", new.owner.as_ref().map(Name::quoted)),
                    clause("TABLESPACE", new.tablespace.as_ref().map(Name::quoted)),
                    clause("TEMPLATE", new.template.as_ref().map(Name::quoted)),
                    clause("ENCODING", new.encoding.as_deref().map(literal)),
                    clause("LC_COLLATE", new.lc_collate.as_deref().map(literal)),
                    clause("LC_CTYPE", new.lc_ctype.as_deref().map(literal)),
                ];
                format!("CREATE DATABASE {database}{};", options.concat())
            }
            ChangeDatabase::Move(_, to) => format!("ALTER DATABASE {database} SET TABLESPACE {};", to.quoted()),
            ChangeDatabase::SetOwner(_, owner) => format!("ALTER DATABASE {database} OWNER TO {};", owner.quoted()),
            ChangeDatabase::SetOwnerOfContents(_, owner) => {
                return server.in_database(name).execute(host, &give_contents_to(owner));
            }
            // Only PostgreSQL 13 and later can end the sessions as part of the statement.
            ChangeDatabase::Drop(_) => format!(
                "{SYSTEM_NAMES_ONLY}SELECT current_setting('server_version_num')::int >= 130000 AS can_force \\gset
                \\if :can_force
                    DROP DATABASE {database} WITH (FORCE);
                \\else
                    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                        WHERE datname = {} AND pid <> pg_backend_pid();
                    DROP DATABASE {database};
                \\endif",
                name.literal()
            ),
        };
        server.execute(host, &statements)
    }
}

/// The server writes the statements, and `\gexec` runs them. It leaves out the system's objects, and those that follow
/// another: an extension's members, a column's sequence and a table's row type.
fn give_contents_to(owner: &Name) -> String {
    format!(
        "{SYSTEM_NAMES_ONLY}BEGIN;
        SELECT format('ALTER %s %s OWNER TO %I', kind, (pg_identify_object(class, object, 0)).identity, {})
        FROM (
            SELECT 'SCHEMA', tableoid, oid, oid FROM pg_namespace
            UNION ALL SELECT 'TABLE', tableoid, oid, relnamespace FROM pg_class
                WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
            UNION ALL SELECT 'ROUTINE', tableoid, oid, pronamespace FROM pg_proc
            UNION ALL SELECT 'TYPE', tableoid, oid, typnamespace FROM pg_type WHERE typtype IN ('c', 'd', 'e', 'r')
        ) AS objects (kind, class, object, namespace)
        JOIN pg_namespace ON pg_namespace.oid = namespace
        WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND NOT EXISTS (
            SELECT FROM pg_depend WHERE classid = class AND objid = object AND objsubid = 0
                AND (deptype IN ('e', 'i') OR deptype = 'a' AND refobjsubid > 0)
        ) \\gexec
        COMMIT;",
        owner.literal()
    )
}

impl Action for ChangeDatabase {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.database().clone())
    }

    fn undo(&self) -> Undo {
        match self {
            ChangeDatabase::Create(..) => Undo::best_effort("dropping the database loses what was put into it since"),
            ChangeDatabase::Move(..) | ChangeDatabase::SetOwner(..) => Undo::Exact,
            ChangeDatabase::SetOwnerOfContents(..) => Undo::impossible("the objects' earlier owners are not kept"),
            ChangeDatabase::Drop(_) => Undo::impossible("the database's data is gone"),
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let database = self.database();
        let lookup = Lookup::of(simulator, &database.server);
        let current = || lookup.current(database).map(Option::unwrap_or_default);
        let after = match self {
            ChangeDatabase::Create(_, new) => {
                let template = lookup.current(&Database::new(&database.server, &new.template()))?.unwrap_or_default();
                let owner = new.owner.as_ref().map_or_else(|| database.server.role(), Name::to_string);
                database.acl().simulate_new(simulator, &owner);
                let made_through = database.server.database.clone();
                Some(DatabaseState {
                    owner,
                    tablespace: new.tablespace.as_ref().map_or(template.tablespace, Name::to_string),
                    encoding: new.encoding.clone().or(template.encoding),
                    lc_collate: new.lc_collate.clone().or(template.lc_collate),
                    lc_ctype: new.lc_ctype.clone().or(template.lc_ctype),
                    origin: Some(Origin { template: new.template(), made_through, changed: HashSet::new() }),
                })
            }
            ChangeDatabase::Move(_, to) => Some(DatabaseState { tablespace: to.to_string(), ..current()? }),
            ChangeDatabase::SetOwner(_, owner) => {
                database.acl().simulate_owner(simulator, owner)?;
                Some(DatabaseState { owner: owner.to_string(), ..current()? })
            }
            ChangeDatabase::SetOwnerOfContents(..) => {
                simulator.note_unknown_changes();
                return Ok(());
            }
            ChangeDatabase::Drop(_) => {
                simulate(simulator, &database.acl(), None);
                None
            }
        };
        simulate(simulator, database, after);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)?;
        if let ChangeDatabase::SetOwnerOfContents(database, owner) = &self {
            let contents = database.server.shared_id("postgres_database_contents", &database.name);
            actor.record(contents, ResourceState::Unknown, ResourceState::Present(map! { "owner" => &owner.0 }));
        }
        Ok(())
    }
}
