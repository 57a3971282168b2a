//! Functions on schemas.

use natron_engine::Context;
use natron_model::{CallResult, Registry};
use natron_value::{Map, Value};

use super::{rows_without, server};
use crate::postgres::arguments::prefixed_login;
use crate::postgres::client::Server;
use crate::postgres::objects::schema::{ChangeSchema, Schema};
use crate::postgres::sql::{Name, optional_name};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list).add(get).add(exists).add(create).add(remove);
}

prefixed_login! {
    /// Returns a database's schemas, each with its owner and privileges.
    #[nature(read_only, needs_program("psql"))]
    struct List for "postgres.schema_list" in dbname {
        /// The database.
        dbname: String,
    }

    /// Returns a schema's owner and privileges, or `None` if there is no such schema.
    #[nature(read_only, needs_program("psql"))]
    struct Get for "postgres.schema_get" in dbname {
        /// The database.
        dbname: String,
        /// The schema.
        name: Name,
    }

    /// Tells whether a database has a schema.
    #[nature(read_only, needs_program("psql"))]
    struct Exists for "postgres.schema_exists" in dbname {
        /// The database.
        dbname: String,
        /// The schema.
        name: Name,
    }

    /// Creates a schema. Returns false if it exists.
    #[nature(needs_program("psql"))]
    struct Create for "postgres.schema_create" in dbname {
        /// The database.
        dbname: String,
        /// The schema.
        name: Name,
        /// The role that owns it.
        owner: Option<String>,
    }

    /// Drops a schema, which must be empty. Returns false if there is none.
    #[nature(needs_program("psql"))]
    struct Remove for "postgres.schema_remove" in dbname {
        /// The database.
        dbname: String,
        /// The schema.
        name: Name,
    }
}

fn schemas(context: &Context, server: &Server) -> CallResult<Map> {
    let query = "SELECT nspname, pg_get_userbyid(nspowner) AS owner, nspacl::text AS acl FROM pg_namespace";
    rows_without(server, &context.host, "nspname", query)
}

fn list(context: &Context, args: List) -> CallResult<Map> {
    schemas(context, &server!(context, args))
}

fn get(context: &Context, args: Get) -> CallResult<Option<Value>> {
    Ok(schemas(context, &server!(context, args))?.remove(&args.name.0))
}

fn exists(context: &Context, args: Exists) -> CallResult<bool> {
    Ok(schemas(context, &server!(context, args))?.contains_key(&args.name.0))
}

fn create(context: &Context, args: Create) -> CallResult<bool> {
    let server = server!(context, args);
    if schemas(context, &server)?.contains_key(&args.name.0) {
        return Ok(false);
    }
    let owner = optional_name("owner", args.owner)?;
    ChangeSchema::Create(Schema::new(&server, &args.name), owner).run(&context.host).map(|()| true)
}

fn remove(context: &Context, args: Remove) -> CallResult<bool> {
    let server = server!(context, args);
    if !schemas(context, &server)?.contains_key(&args.name.0) {
        return Ok(false);
    }
    ChangeSchema::Drop(Schema::new(&server, &args.name)).run(&context.host).map(|()| true)
}
