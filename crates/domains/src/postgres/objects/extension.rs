//! Extensions.

use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::{Host, View};
use natron_model::{CallResult, MinionView, ResourceId, Undo, version};
use natron_value::{Map, map};
use serde::Deserialize;

use crate::postgres::client::Server;
use crate::postgres::lookup::{Lookup, Object, simulate};
use crate::postgres::sql::{Name, clause, literal};

#[derive(Clone)]
pub struct Extension {
    pub server: Server,
    pub name: Name,
}

#[derive(Clone, Default, Deserialize)]
pub struct ExtensionState {
    /// Unknown only while a dry run waits for the server to be installed.
    pub version: Option<String>,
    pub schema: String,
}

/// Where an extension is to be, and its least version.
#[derive(Clone)]
pub struct Placement {
    pub schema: Option<Name>,
    pub version: Option<String>,
}

impl Placement {
    pub fn new(schema: Option<Name>, version: Option<String>) -> Placement {
        Placement { schema, version: version.filter(|version| !version.is_empty()) }
    }

    /// The part that an installed extension does not meet yet.
    pub fn unmet_by(&self, installed: &ExtensionState) -> Placement {
        let is_newer =
            |wanted: &String| installed.version.as_ref().is_some_and(|has| version::rpm(has, wanted).is_lt());
        Placement {
            schema: self.schema.clone().filter(|schema| schema.0 != installed.schema),
            version: self.version.clone().filter(is_newer),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.schema.is_none() && self.version.is_none()
    }
}

impl Extension {
    pub fn new(server: &Server, name: &Name) -> Extension {
        Extension { server: server.clone(), name: name.clone() }
    }
}

impl Resource for Extension {
    type State = ExtensionState;

    fn id(&self) -> ResourceId {
        self.server.database_id("postgres_extension", &self.name)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<ExtensionState>> {
        let query = format!(
            "SELECT extversion AS version, nspname AS schema
            FROM pg_extension JOIN pg_namespace ON pg_namespace.oid = extnamespace WHERE extname = {}",
            self.name.literal()
        );
        Ok(self.server.rows(view, &query)?.pop())
    }

    fn describe(_: &View, extension: &ExtensionState) -> Map {
        map! { "version" => extension.version.clone(), "schema" => &extension.schema }
    }
}

impl Object for Extension {
    fn server(&self) -> &Server {
        &self.server
    }

    fn initial(&self) -> Option<ExtensionState> {
        (self.name.0 == "plpgsql").then(|| ExtensionState { version: None, schema: "pg_catalog".to_owned() })
    }

    fn through(&self, database: &Name) -> Extension {
        Extension::new(&self.server.in_database(database), &self.name)
    }

    fn is_shared(&self) -> bool {
        false
    }
}

/// An extension's files on the server, which say what it would be if it were installed.
pub struct Available(pub Extension);

impl Resource for Available {
    type State = ExtensionState;

    fn id(&self) -> ResourceId {
        self.0.server.shared_id("postgres_extension_files", &self.0.name)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<ExtensionState>> {
        let query = format!(
            "SELECT default_version AS version, coalesce(schema, 'public') AS schema
            FROM pg_available_extensions AS files LEFT JOIN pg_available_extension_versions AS versions
                ON versions.name = files.name AND version = default_version
            WHERE files.name = {}",
            self.0.name.literal()
        );
        Ok(self.0.server.rows(view, &query)?.pop())
    }

    fn describe(view: &View, extension: &ExtensionState) -> Map {
        Extension::describe(view, extension)
    }
}

impl Object for Available {
    fn server(&self) -> &Server {
        &self.0.server
    }

    /// The packages that bring the server may bring any extension.
    fn initial(&self) -> Option<ExtensionState> {
        Some(ExtensionState { version: None, schema: "public".to_owned() })
    }

    fn through(&self, database: &Name) -> Available {
        Available(self.0.through(database))
    }

    fn is_shared(&self) -> bool {
        true
    }
}

pub enum ChangeExtension {
    Create { extension: Extension, placement: Placement, from_version: Option<String> },
    Alter { extension: Extension, placement: Placement },
    Drop { extension: Extension, cascade: bool },
}

impl ChangeExtension {
    fn extension(&self) -> &Extension {
        match self {
            ChangeExtension::Create { extension, .. }
            | ChangeExtension::Alter { extension, .. }
            | ChangeExtension::Drop { extension, .. } => extension,
        }
    }

    pub fn run(&self, host: &Host) -> CallResult<()> {
        let extension = self.extension().name.quoted();
        let statements = match self {
            ChangeExtension::Create { placement, from_version, .. } => {
                let options = [
                    clause("SCHEMA", placement.schema.as_ref().map(Name::quoted)),
                    clause("VERSION", placement.version.as_deref().map(literal)),
                    clause("FROM", from_version.as_deref().map(literal)),
                ];
                format!("CREATE EXTENSION IF NOT EXISTS {extension}{};", options.concat())
            }
            ChangeExtension::Alter { placement, .. } => {
                let moving = placement.schema.iter().map(|schema| format!("SET SCHEMA {}", schema.quoted()));
                let updating = placement.version.iter().map(|version| format!("UPDATE TO {}", literal(version)));
                let steps = moving.chain(updating).map(|step| format!("ALTER EXTENSION {extension} {step};\n"));
                format!("BEGIN;\n{}COMMIT;", steps.collect::<String>())
            }
            ChangeExtension::Drop { cascade: true, .. } => format!("DROP EXTENSION IF EXISTS {extension} CASCADE;"),
            ChangeExtension::Drop { cascade: false, .. } => format!("DROP EXTENSION IF EXISTS {extension};"),
        };
        self.extension().server.execute(host, &statements)
    }
}

impl Action for ChangeExtension {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.extension().clone())
    }

    fn undo(&self) -> Undo {
        match self {
            ChangeExtension::Create { .. } => Undo::best_effort("the extension cannot be dropped once it is in use"),
            ChangeExtension::Alter { placement, .. } if placement.version.is_none() => Undo::Exact,
            ChangeExtension::Alter { .. } => Undo::impossible("extensions have no way back to an older version"),
            ChangeExtension::Drop { cascade: true, .. } => Undo::impossible("all that used the extension is gone"),
            ChangeExtension::Drop { .. } => Undo::best_effort("the rows of the extension's own tables are gone"),
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let extension = self.extension();
        let lookup = Lookup::of(simulator, &extension.server);
        let (before, placement) = match self {
            ChangeExtension::Create { placement, .. } => (lookup.current(&Available(extension.clone()))?, placement),
            ChangeExtension::Alter { placement, .. } => (lookup.current(extension)?, placement),
            ChangeExtension::Drop { .. } => {
                simulate(simulator, extension, None);
                return Ok(());
            }
        };
        let before = before.unwrap_or_default();
        let after = ExtensionState {
            version: placement.version.clone().or(before.version),
            schema: placement.schema.as_ref().map_or(before.schema, Name::to_string),
        };
        simulate(simulator, extension, Some(after));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}
