//! Schemas.

use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::{Host, View};
use natron_model::{CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, map};
use serde::Deserialize;

use super::acl::{Acl, Kind};
use crate::postgres::client::Server;
use crate::postgres::lookup::{Object, simulate};
use crate::postgres::sql::{Name, clause};

#[derive(Clone)]
pub struct Schema {
    pub server: Server,
    pub name: Name,
}

#[derive(Clone, Deserialize)]
pub struct SchemaState {
    pub owner: String,
}

impl Schema {
    pub fn new(server: &Server, name: &Name) -> Schema {
        Schema { server: server.clone(), name: name.clone() }
    }
}

impl Resource for Schema {
    type State = SchemaState;

    fn id(&self) -> ResourceId {
        self.server.database_id("postgres_schema", &self.name)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<SchemaState>> {
        let name = self.name.literal();
        let query = format!("SELECT pg_get_userbyid(nspowner) AS owner FROM pg_namespace WHERE nspname = {name}");
        Ok(self.server.rows(view, &query)?.pop())
    }

    fn describe(_: &View, schema: &SchemaState) -> Map {
        map! { "owner" => &schema.owner }
    }
}

impl Object for Schema {
    fn server(&self) -> &Server {
        &self.server
    }

    fn initial(&self) -> Option<SchemaState> {
        let owner = match self.name.0.as_str() {
            "public" => "pg_database_owner",
            "pg_catalog" | "information_schema" => "postgres",
            _ => return None,
        };
        Some(SchemaState { owner: owner.to_owned() })
    }

    fn through(&self, database: &Name) -> Schema {
        Schema::new(&self.server.in_database(database), &self.name)
    }

    fn is_shared(&self) -> bool {
        false
    }
}

pub enum ChangeSchema {
    /// With its owner.
    Create(Schema, Option<Name>),
    /// The server refuses unless it is empty.
    Drop(Schema),
}

impl ChangeSchema {
    fn schema(&self) -> &Schema {
        let (ChangeSchema::Create(schema, _) | ChangeSchema::Drop(schema)) = self;
        schema
    }

    pub fn run(&self, host: &Host) -> CallResult<()> {
        let schema = self.schema().name.quoted();
        let statement = match self {
            ChangeSchema::Create(_, owner) => {
                format!("CREATE SCHEMA {schema}{};", clause("AUTHORIZATION", owner.as_ref().map(Name::quoted)))
            }
            ChangeSchema::Drop(_) => format!("DROP SCHEMA {schema};"),
        };
        self.schema().server.execute(host, &statement)
    }
}

impl Action for ChangeSchema {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.schema().clone())
    }

    fn undo(&self) -> Undo {
        match self {
            ChangeSchema::Create(..) => Undo::best_effort("the schema cannot be dropped once it holds something"),
            ChangeSchema::Drop(_) => Undo::best_effort("the privileges on the schema are not kept"),
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let schema = self.schema();
        let acl = Acl::of(&schema.server, Kind::Schema, &schema.name);
        let owner = match self {
            ChangeSchema::Create(_, owner) => {
                let owner = owner.as_ref().map_or_else(|| schema.server.role(), Name::to_string);
                acl.simulate_new(simulator, &owner);
                Some(owner)
            }
            ChangeSchema::Drop(_) => {
                simulate(simulator, &acl, None);
                None
            }
        };
        simulate(simulator, schema, owner.map(|owner| SchemaState { owner }));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}
