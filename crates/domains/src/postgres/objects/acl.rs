//! Access control lists: who may do what with an object.

use std::collections::BTreeMap;

use natron_engine::{Resource, Simulator};
use natron_host::View;
use natron_model::{CallError, CallResult, MinionView, ResourceId};
use natron_value::Map;
use serde::Deserialize;

use super::database::Database;
use super::schema::Schema;
use super::tablespace::Tablespace;
use crate::postgres::client::Server;
use crate::postgres::lookup::{Lookup, Object, simulate};
use crate::postgres::sql::{Name, identifier, literal};

/// The grantee that stands for every role.
pub const PUBLIC: &str = "public";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Database,
    Function,
    Language,
    Schema,
    Sequence,
    Table,
    Tablespace,
}

impl Kind {
    pub fn named(object_type: &str) -> CallResult<Kind> {
        use Kind::*;
        let mut kinds = [Database, Function, Language, Schema, Sequence, Table, Tablespace].into_iter();
        let kind = kinds.find(|kind| kind.word().eq_ignore_ascii_case(object_type));
        kind.ok_or_else(|| CallError::arguments(format!("Invalid object_type: {object_type} provided")))
    }

    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn privileges(self) -> &'static [&'static str] {
        match self {
            Kind::Database => &["CREATE", "TEMPORARY", "CONNECT"],
            Kind::Function => &["EXECUTE"],
            Kind::Language => &["USAGE"],
            Kind::Schema => &["USAGE", "CREATE"],
            Kind::Sequence => &["SELECT", "UPDATE", "USAGE"],
            Kind::Table => &["INSERT", "SELECT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "MAINTAIN"],
            Kind::Tablespace => &["CREATE"],
        }
    }

    pub fn is_in_schema(self) -> bool {
        matches!(self, Kind::Function | Kind::Sequence | Kind::Table)
    }
}

/// The access control list of one object, or those of all objects of a kind in a schema.
#[derive(Clone)]
pub struct Acl {
    pub server: Server,
    pub kind: Kind,
    /// Set for the kinds that lie in a schema.
    pub schema: Option<Name>,
    /// `None` means all.
    pub name: Option<String>,
}

/// Privileges, each with whether it may be passed on.
pub type Held = BTreeMap<String, bool>;

#[derive(Clone, Deserialize)]
pub struct ObjectAcl {
    /// A function's has its argument types.
    pub name: String,
    /// How to write the object in SQL.
    pub reference: String,
    pub owner: String,
    /// What `ALL` means for it, which depends on the server's version.
    pub all: Vec<String>,
    pub grantees: BTreeMap<String, Held>,
}

impl Acl {
    /// For a kind that lies in no schema.
    pub fn of(server: &Server, kind: Kind, name: &Name) -> Acl {
        Acl { server: server.clone(), kind, schema: None, name: Some(name.to_string()) }
    }

    /// From Salt's arguments.
    pub fn named(server: &Server, kind: Kind, name: &str, prepend: &Name) -> Acl {
        let is_all = kind.is_in_schema() && name.eq_ignore_ascii_case("ALL");
        let schema = kind.is_in_schema().then(|| prepend.clone());
        Acl { server: server.clone(), kind, schema, name: (!is_all).then(|| name.to_owned()) }
    }

    fn only(&self, object: &ObjectAcl) -> Acl {
        Acl { name: Some(object.name.clone()), ..self.clone() }
    }

    /// A query for the objects' `name`, `reference`, `owner` and `acl`, and the letter for `acldefault`.
    fn objects_query(&self) -> (String, char) {
        let name = literal(self.name.as_deref().unwrap_or_default());
        let schema = self.schema.as_ref().map(Name::literal).unwrap_or_default();
        let in_schema = format!("= (SELECT oid FROM pg_namespace WHERE nspname = {schema})");
        let simple = |table: &str, prefix: &str, owner: &str| {
            format!(
                "SELECT {prefix}name, quote_ident({prefix}name), {prefix}{owner}, {prefix}acl
                FROM {table} WHERE {prefix}name::text = {name}"
            )
        };
        let relations = |kinds: &str| {
            let condition = if self.name.is_some() { format!("relname::text = {name}") } else { "true".to_owned() };
            format!(
                "SELECT relname, format('%I.%I', {schema}, relname), relowner, relacl
                FROM pg_class WHERE relnamespace {in_schema} AND relkind IN ({kinds}) AND {condition}"
            )
        };
        match self.kind {
            Kind::Database => (simple("pg_database", "dat", "dba"), 'd'),
            Kind::Language => (simple("pg_language", "lan", "owner"), 'l'),
            Kind::Schema => (simple("pg_namespace", "nsp", "owner"), 'n'),
            Kind::Tablespace => (simple("pg_tablespace", "spc", "owner"), 't'),
            Kind::Sequence => (relations("'S'"), 's'),
            Kind::Table => (relations("'r', 'p', 'v', 'm', 'f'"), 'r'),
            Kind::Function => {
                let condition = match self.name.as_deref().map(|name| name.split_once('(')) {
                    None => "prokind <> 'p'".to_owned(),
                    Some(None) => format!("proname::text = {name}"),
                    Some(Some((function, types))) => {
                        let schema = self.schema.as_ref().map(Name::quoted).unwrap_or_default();
                        let signature = format!("{schema}.{}({types}", identifier(function.trim_end()));
                        format!("oid = to_regprocedure({})", literal(&signature))
                    }
                };
                let query = format!(
                    "SELECT format('%s(%s)', proname, oidvectortypes(proargtypes)), oid::regprocedure::text, proowner,
                        proacl
                    FROM pg_proc WHERE pronamespace {in_schema} AND {condition}"
                );
                (query, 'f')
            }
        }
    }

    /// What a new object's list is.
    fn default_for(&self, owner: &str) -> Vec<ObjectAcl> {
        let name = self.name.clone().unwrap_or_default();
        let held = |privileges: &[&str]| privileges.iter().map(|privilege| (privilege.to_string(), false)).collect();
        let mut grantees = BTreeMap::from([(owner.to_owned(), held(self.kind.privileges()))]);
        if self.kind == Kind::Database {
            grantees.insert(PUBLIC.to_owned(), held(&["TEMPORARY", "CONNECT"]));
        }
        let all = self.kind.privileges().iter().map(ToString::to_string).collect();
        vec![ObjectAcl { reference: identifier(&name), name, owner: owner.to_owned(), all, grantees }]
    }

    /// The objects, also with what a dry run would have done to them under another name, such as `ALL`.
    pub fn current(&self, lookup: Lookup<'_>) -> CallResult<Option<Vec<ObjectAcl>>> {
        let Some(objects) = lookup.current(self)? else { return Ok(None) };
        let as_simulated = |object| match self.kind.is_in_schema() {
            true => lookup.state.simulated(&self.only(&object)).flatten().unwrap_or_else(|| vec![object]),
            false => vec![object],
        };
        Ok(Some(objects.into_iter().flat_map(as_simulated).collect()))
    }

    pub fn simulate_new(&self, simulator: &Simulator<'_>, owner: &str) {
        simulate(simulator, self, Some(self.default_for(owner)));
    }

    /// A new owner takes over the privileges of the old one.
    pub fn simulate_owner(&self, simulator: &Simulator<'_>, owner: &Name) -> CallResult<()> {
        self.simulate_change(simulator, |object| {
            let held = object.grantees.remove(&object.owner).unwrap_or_default();
            object.grantees.entry(owner.to_string()).or_default().extend(held);
            object.owner = owner.to_string();
        })
    }

    pub fn simulate_change(&self, simulator: &Simulator<'_>, change: impl Fn(&mut ObjectAcl)) -> CallResult<()> {
        for mut object in self.current(Lookup::of(simulator, &self.server))?.unwrap_or_default() {
            change(&mut object);
            simulate(simulator, &self.only(&object), Some(vec![object]));
        }
        Ok(())
    }

    /// `None` if a single object was asked for, and is not there.
    pub fn objects(&self, view: &View) -> CallResult<Option<Vec<ObjectAcl>>> {
        let (objects, letter) = self.objects_query();
        let query = format!(
            "SELECT name, reference, pg_get_userbyid(owner) AS owner,
                ARRAY(SELECT privilege_type FROM aclexplode(initial) WHERE grantee = owner) AS all,
                (SELECT coalesce(json_object_agg(role, held), '{{}}') FROM (
                    SELECT CASE grantee WHEN 0 THEN '{PUBLIC}' ELSE pg_get_userbyid(grantee) END AS role,
                        json_object_agg(privilege_type, is_grantable ORDER BY is_grantable) AS held
                    FROM aclexplode(CASE WHEN acl IS NULL THEN initial WHEN cardinality(acl) > 0 THEN acl END)
                    GROUP BY grantee
                ) AS roles) AS grantees
            FROM ({objects}) AS objects (name, reference, owner, acl), acldefault('{letter}', owner) AS initial
            ORDER BY name"
        );
        let objects: Vec<_> = self.server.rows(view, &query)?;
        Ok((!objects.is_empty() || self.name.is_none()).then_some(objects))
    }
}

impl Resource for Acl {
    type State = Vec<ObjectAcl>;

    fn id(&self) -> ResourceId {
        let schema = self.schema.as_ref().map(|schema| format!("{schema}.")).unwrap_or_default();
        let name = format!("{} {schema}{}", self.kind.word(), self.name.as_deref().unwrap_or("*"));
        match self.is_shared() {
            true => self.server.shared_id("postgres_privileges", name),
            false => self.server.database_id("postgres_privileges", name),
        }
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Vec<ObjectAcl>>> {
        self.objects(view)
    }

    fn describe(_: &View, objects: &Vec<ObjectAcl>) -> Map {
        objects.iter().map(|object| (&object.name, object.listed())).collect()
    }
}

impl Object for Acl {
    fn server(&self) -> &Server {
        &self.server
    }

    fn initial(&self) -> Option<Vec<ObjectAcl>> {
        let Some(name) = self.name.clone().map(Name) else { return Some(Vec::new()) };
        let owner = match self.kind {
            Kind::Database => Database::new(&self.server, &name).initial()?.owner,
            Kind::Schema => Schema::new(&self.server, &name).initial()?.owner,
            Kind::Tablespace => Tablespace::new(&self.server, &name).initial()?.owner,
            Kind::Language if ["plpgsql", "sql"].contains(&name.0.as_str()) => "postgres".to_owned(),
            _ => return None,
        };
        let mut objects = self.default_for(&owner);
        if matches!(self.kind, Kind::Schema | Kind::Language) {
            objects[0].grantees.insert(PUBLIC.to_owned(), Held::from([("USAGE".to_owned(), false)]));
        }
        Some(objects)
    }

    fn through(&self, database: &Name) -> Acl {
        Acl { server: self.server.in_database(database), ..self.clone() }
    }

    fn is_shared(&self) -> bool {
        matches!(self.kind, Kind::Database | Kind::Tablespace)
    }
}

impl ObjectAcl {
    /// Salt's form: each role's privileges, with whether it may pass them on.
    pub fn listed(&self) -> Map {
        let listed = |held: &Held| held.iter().map(|(privilege, passes_on)| (privilege, *passes_on)).collect::<Map>();
        self.grantees.iter().map(|(role, held)| (role, listed(held))).collect()
    }
}
