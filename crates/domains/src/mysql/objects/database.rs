//! Databases.

use natron_engine::{Action, Actor, Resource, Resources, Simulator, fail};
use natron_host::{Host, View};
use natron_model::{CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, map};

use crate::mysql::client::Server;
use crate::mysql::lookup::{Lookup, Object};
use crate::mysql::results::Row;
use crate::mysql::sql::{equals, identifier, literal};

const SYSTEM_DATABASES: [&str; 3] = ["mysql", "information_schema", "performance_schema"];

#[derive(Clone)]
pub struct Database {
    pub server: Server,
    pub name: String,
}

/// How a database stores text. Of an existing one, a part is unknown only if a dry run has left it to the server.
#[derive(Clone, Default)]
pub struct Encoding {
    pub character_set: Option<String>,
    pub collate: Option<String>,
}

impl Encoding {
    pub fn new(character_set: Option<String>, collate: Option<String>) -> Encoding {
        Encoding {
            character_set: character_set.filter(|name| !name.is_empty()),
            collate: collate.filter(|name| !name.is_empty()),
        }
    }

    /// Each part that `current` has otherwise: Salt's key for it, the wanted value and the current one.
    pub fn differences<'a>(&'a self, current: &'a Encoding) -> Vec<(&'static str, &'a str, &'a str)> {
        // Servers show `utf8` as `utf8mb3`, or the other way round.
        let canonical = |name: &str| name.to_lowercase().replace("utf8mb3", "utf8");
        let parts = [
            ("character_set", &self.character_set, &current.character_set),
            ("collate", &self.collate, &current.collate),
        ];
        let known =
            parts.into_iter().filter_map(|(key, wanted, current)| Some((key, wanted.as_deref()?, current.as_deref()?)));
        known.filter(|(_, wanted, current)| canonical(wanted) != canonical(current)).collect()
    }

    fn clauses(&self) -> String {
        let character_set = self.character_set.iter().map(|name| format!(" CHARACTER SET {}", literal(name)));
        character_set.chain(self.collate.iter().map(|name| format!(" COLLATE {}", literal(name)))).collect()
    }

    pub fn to_map(&self) -> Map {
        map! { "character_set" => self.character_set.clone(), "collate" => self.collate.clone() }
    }
}

impl Database {
    pub fn new(server: &Server, name: &str) -> Database {
        Database { server: server.clone(), name: name.to_owned() }
    }

    pub fn encoding(&self, view: &View) -> CallResult<Option<Encoding>> {
        let query = format!(
            "SELECT DEFAULT_CHARACTER_SET_NAME AS charset, DEFAULT_COLLATION_NAME AS sorting
            FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = {} AND (@@lower_case_table_names > 0 OR {});",
            literal(&self.name),
            equals("SCHEMA_NAME", &self.name),
        );
        Ok(self.server.rows(view, &query)?.first().map(encoding_in))
    }

    /// Fails if the user that connects has no right to the name. The server lists no such database, even if it exists.
    pub fn check_visible(&self, view: &View) -> CallResult<()> {
        const ACCESS_TO_DATABASE_DENIED: u32 = 1044;
        match self.server.query(view, &format!("SHOW CREATE DATABASE {};", identifier(&self.name))) {
            Err(failure) if failure.has_code(&[ACCESS_TO_DATABASE_DENIED]) => Err(failure.into()),
            _ => Ok(()),
        }
    }

    fn is_system(&self) -> bool {
        SYSTEM_DATABASES.contains(&self.name.to_lowercase().as_str())
    }
}

impl Resource for Database {
    type State = Encoding;

    fn id(&self) -> ResourceId {
        self.server.id("mysql_database", &self.name)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Encoding>> {
        self.encoding(view)
    }

    fn describe(_: &View, encoding: &Encoding) -> Map {
        encoding.to_map()
    }
}

impl Object for Database {
    fn initial(&self) -> Option<Encoding> {
        self.is_system().then(Encoding::default)
    }
}

pub enum ChangeDatabase {
    Create(Database, Encoding),
    /// It sets the default for new tables, and converts none.
    Alter(Database, Encoding),
    Drop(Database),
}

impl ChangeDatabase {
    pub fn database(&self) -> &Database {
        let (ChangeDatabase::Create(database, _) | ChangeDatabase::Alter(database, _) | ChangeDatabase::Drop(database)) =
            self;
        database
    }

    pub fn run(&self, host: &Host) -> CallResult<()> {
        if let Some(reason) = self.obstacle(host) {
            return fail(reason);
        }
        let database = identifier(&self.database().name);
        let statement = match self {
            ChangeDatabase::Create(_, encoding) => format!("CREATE DATABASE {database}{};", encoding.clauses()),
            ChangeDatabase::Alter(_, encoding) => format!("ALTER DATABASE {database}{};", encoding.clauses()),
            ChangeDatabase::Drop(_) => format!("DROP DATABASE {database};"),
        };
        Ok(self.database().server.execute(host, &statement)?)
    }
}

impl Action for ChangeDatabase {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.database().clone())
    }

    fn undo(&self) -> Undo {
        match self {
            ChangeDatabase::Create(..) => Undo::best_effort("dropping the database loses what was put into it since"),
            ChangeDatabase::Alter(..) => Undo::best_effort("the tables that were made since keep their character set"),
            ChangeDatabase::Drop(_) => Undo::impossible("the database's data is gone"),
        }
    }

    fn obstacle(&self, _: &View) -> Option<String> {
        let is_refused = matches!(self, ChangeDatabase::Drop(database) if database.is_system());
        is_refused.then(|| format!("The database {} is the server's own, and may not be removed", self.database().name))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        match self {
            ChangeDatabase::Create(database, wanted) | ChangeDatabase::Alter(database, wanted) => {
                let lookup = Lookup::of(simulator, &database.server);
                simulator.set(database, completed(lookup, &database.server, wanted)?);
            }
            ChangeDatabase::Drop(database) => simulator.remove(database),
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}

/// Fills in what the server would choose.
fn completed(lookup: Lookup<'_>, server: &Server, wanted: &Encoding) -> CallResult<Encoding> {
    let query = match (&wanted.character_set, &wanted.collate) {
        _ if lookup.is_new => return Ok(wanted.clone()),
        (_, Some(collate)) => {
            let character_set = collate.split('_').next().map(str::to_owned);
            return Ok(Encoding { character_set, ..wanted.clone() });
        }
        (None, None) => "SELECT @@character_set_server AS charset, @@collation_server AS sorting;".to_owned(),
        (Some(name), None) => format!(
            "SELECT CHARACTER_SET_NAME AS charset, DEFAULT_COLLATE_NAME AS sorting
            FROM information_schema.CHARACTER_SETS
            WHERE REPLACE(CHARACTER_SET_NAME, 'utf8mb3', 'utf8') = REPLACE({}, 'utf8mb3', 'utf8');",
            literal(name)
        ),
    };
    Ok(server.rows(lookup.state.view, &query)?.first().map_or_else(|| wanted.clone(), encoding_in))
}

fn encoding_in(row: &Row) -> Encoding {
    Encoding::new(Some(row.get("charset").to_owned()), Some(row.get("sorting").to_owned()))
}
