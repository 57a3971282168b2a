//! Tablespaces.

use std::collections::BTreeMap;

use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::{Host, View};
use natron_model::{CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, map};
use serde::Deserialize;

use super::acl::{Acl, Kind};
use crate::postgres::client::Server;
use crate::postgres::lookup::{Lookup, Object, simulate};
use crate::postgres::sql::{Name, clause, identifier, literal};

#[derive(Clone)]
pub struct Tablespace {
    pub server: Server,
    pub name: Name,
}

/// Settings such as `seq_page_cost`.
pub type Options = BTreeMap<String, String>;

#[derive(Clone, Default, Deserialize)]
pub struct TablespaceState {
    pub owner: String,
    pub location: String,
    pub options: Options,
}

impl Tablespace {
    pub fn new(server: &Server, name: &Name) -> Tablespace {
        Tablespace { server: server.clone(), name: name.clone() }
    }
}

pub fn options_of(given: Option<&Map>) -> Options {
    given.into_iter().flatten().map(|(name, value)| (name.to_string().to_lowercase(), value.to_string())).collect()
}

/// `("name" = E'value', …)`
pub fn option_list(options: &Options) -> String {
    let pairs: Vec<_> =
        options.iter().map(|(name, value)| format!("{} = {}", identifier(name), literal(value))).collect();
    format!("({})", pairs.join(", "))
}

impl Resource for Tablespace {
    type State = TablespaceState;

    fn id(&self) -> ResourceId {
        self.server.shared_id("postgres_tablespace", &self.name)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<TablespaceState>> {
        let query = format!(
            "SELECT pg_get_userbyid(spcowner) AS owner, pg_tablespace_location(oid) AS location,
                (SELECT coalesce(json_object_agg(option_name, option_value), '{{}}')
                    FROM pg_options_to_table(spcoptions)) AS options
            FROM pg_tablespace WHERE spcname = {}",
            self.name.literal()
        );
        Ok(self.server.rows(view, &query)?.pop())
    }

    fn describe(_: &View, tablespace: &TablespaceState) -> Map {
        let options: Map = tablespace.options.iter().collect();
        map! { "owner" => &tablespace.owner, "location" => &tablespace.location, "options" => options }
    }
}

impl Object for Tablespace {
    fn server(&self) -> &Server {
        &self.server
    }

    fn initial(&self) -> Option<TablespaceState> {
        let is_built_in = ["pg_default", "pg_global"].contains(&self.name.0.as_str());
        is_built_in.then(|| TablespaceState { owner: "postgres".to_owned(), ..TablespaceState::default() })
    }

    fn through(&self, database: &Name) -> Tablespace {
        Tablespace::new(&self.server.in_database(database), &self.name)
    }

    fn is_shared(&self) -> bool {
        true
    }
}

pub enum ChangeTablespace {
    Create {
        tablespace: Tablespace,
        location: String,
        owner: Option<Name>,
        options: Options,
    },
    Alter {
        tablespace: Tablespace,
        owner: Option<Name>,
        options: Options,
    },
    /// The server refuses unless it is empty.
    Drop {
        tablespace: Tablespace,
    },
}

impl ChangeTablespace {
    fn tablespace(&self) -> &Tablespace {
        match self {
            ChangeTablespace::Create { tablespace, .. }
            | ChangeTablespace::Alter { tablespace, .. }
            | ChangeTablespace::Drop { tablespace } => tablespace,
        }
    }

    pub fn run(&self, host: &Host) -> CallResult<()> {
        let tablespace = self.tablespace().name.quoted();
        let listed = |options: &Options| (!options.is_empty()).then(|| option_list(options));
        let statements = match self {
            ChangeTablespace::Create { location, owner, options, .. } => {
                let owner = clause("OWNER", owner.as_ref().map(Name::quoted));
                let options = clause("WITH", listed(options));
                format!("CREATE TABLESPACE {tablespace}{owner} LOCATION {}{options};", literal(location))
            }
            ChangeTablespace::Alter { owner, options, .. } => {
                let steps = [clause("SET", listed(options)), clause("OWNER TO", owner.as_ref().map(Name::quoted))];
                alter_statements(&self.tablespace().name, &steps)
            }
            ChangeTablespace::Drop { .. } => format!("DROP TABLESPACE {tablespace};"),
        };
        self.tablespace().server.execute(host, &statements)
    }
}

/// One transaction with an `ALTER TABLESPACE` for each clause that is not empty.
pub fn alter_statements(tablespace: &Name, clauses: &[String]) -> String {
    let clauses = clauses.iter().filter(|clause| !clause.is_empty());
    let statements: String =
        clauses.map(|clause| format!("ALTER TABLESPACE {}{clause};\n", tablespace.quoted())).collect();
    format!("BEGIN;\n{statements}COMMIT;")
}

impl Action for ChangeTablespace {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.tablespace().clone())
    }

    fn undo(&self) -> Undo {
        match self {
            ChangeTablespace::Create { .. } => Undo::best_effort("the tablespace cannot be dropped once it is in use"),
            ChangeTablespace::Alter { .. } => Undo::Exact,
            ChangeTablespace::Drop { .. } => Undo::best_effort("the privileges on the tablespace are not kept"),
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let tablespace = self.tablespace();
        let acl = Acl::of(&tablespace.server, Kind::Tablespace, &tablespace.name);
        let after = match self {
            ChangeTablespace::Create { location, owner, options, .. } => {
                let owner = owner.as_ref().map_or_else(|| tablespace.server.role(), Name::to_string);
                acl.simulate_new(simulator, &owner);
                Some(TablespaceState { owner, location: location.clone(), options: options.clone() })
            }
            ChangeTablespace::Alter { owner, options, .. } => {
                let mut after = Lookup::of(simulator, &tablespace.server).current(tablespace)?.unwrap_or_default();
                after.options.extend(options.clone());
                if let Some(owner) = owner {
                    acl.simulate_owner(simulator, owner)?;
                    after.owner = owner.to_string();
                }
                Some(after)
            }
            ChangeTablespace::Drop { .. } => {
                simulate(simulator, &acl, None);
                None
            }
        };
        simulate(simulator, tablespace, after);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}
