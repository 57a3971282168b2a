//! Functions on extensions.

use natron_engine::{Context, Resource};
use natron_model::{CallResult, Registry};
use natron_value::{Map, Value};

use super::{rows_by, server};
use crate::postgres::arguments::function_arguments;
use crate::postgres::client::Server;
use crate::postgres::objects::extension::{ChangeExtension, Extension, Placement};
use crate::postgres::sql::{Name, optional_name};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list_available).add(get_available).add(is_available);
    registry.add(list_installed).add(get_installed).add(is_installed);
    registry.add(create).add(remove);
}

function_arguments! {
    /// Returns the extensions that the server has the files of.
    #[nature(read_only)]
    struct ListAvailable for "postgres.available_extensions" {}

    /// Returns an extension's default version and comment, or `None` if the server lacks its files.
    #[nature(read_only)]
    struct GetAvailable for "postgres.get_available_extension" {
        /// The extension.
        name: String,
    }

    /// Tells whether the server has an extension's files.
    #[nature(read_only)]
    struct IsAvailable for "postgres.is_available_extension" {
        /// The extension.
        name: String,
    }

    /// Returns the extensions of the database `maintenance_db`.
    #[nature(read_only)]
    struct ListInstalled for "postgres.installed_extensions" {}

    /// Returns an extension's row of `pg_extension`, or `None` if the database `maintenance_db` lacks it.
    #[nature(read_only)]
    struct GetInstalled for "postgres.get_installed_extension" {
        /// The extension.
        name: String,
    }

    /// Tells whether the database `maintenance_db` has an extension.
    #[nature(read_only)]
    struct IsInstalled for "postgres.is_installed_extension" {
        /// The extension.
        name: String,
    }

    /// Installs an extension in the database `maintenance_db`, or moves or updates it.
    struct Create for "postgres.create_extension" {
        /// The extension.
        name: Name,
        /// Has no effect: an extension that is there is never an error.
        _if_not_exists: Option<bool>,
        /// The schema that it is to be in.
        schema: Option<String>,
        /// The version to install, or to update an older one to.
        ext_version: Option<String>,
        /// The version of loose objects to make the extension from. PostgreSQL 13 and later refuse it.
        from_version: Option<String>,
    }

    /// Drops an extension from the database `maintenance_db`.
    struct Remove for "postgres.drop_extension" {
        /// The extension.
        name: Name,
        /// Has no effect: an extension that is not there is never an error.
        _if_exists: Option<bool>,
        /// Whether to fail if anything uses the extension, even with `cascade`.
        restrict: bool = false,
        /// Whether to drop all that uses the extension too, such as columns of its types.
        cascade: bool = false,
    }
}

fn available(context: &Context, server: &Server) -> CallResult<Map> {
    rows_by(server, &context.host, "name", "SELECT * FROM pg_available_extensions()")
}

fn installed(context: &Context, server: &Server) -> CallResult<Map> {
    let query = "SELECT pg_extension.oid, extname, extowner, extnamespace, extrelocatable, extversion, extconfig::text,
            extcondition::text, nspname AS schema_name
        FROM pg_extension JOIN pg_namespace ON pg_namespace.oid = extnamespace";
    rows_by(server, &context.host, "extname", query)
}

fn list_available(context: &Context, args: ListAvailable) -> CallResult<Map> {
    available(context, &server!(context, args))
}

fn get_available(context: &Context, args: GetAvailable) -> CallResult<Option<Value>> {
    Ok(available(context, &server!(context, args))?.remove(&args.name))
}

fn is_available(context: &Context, args: IsAvailable) -> CallResult<bool> {
    Ok(available(context, &server!(context, args))?
        .keys()
        .any(|name| name.to_string().eq_ignore_ascii_case(&args.name)))
}

fn list_installed(context: &Context, args: ListInstalled) -> CallResult<Map> {
    installed(context, &server!(context, args))
}

fn get_installed(context: &Context, args: GetInstalled) -> CallResult<Option<Value>> {
    Ok(installed(context, &server!(context, args))?.remove(&args.name))
}

fn is_installed(context: &Context, args: IsInstalled) -> CallResult<bool> {
    Ok(installed(context, &server!(context, args))?.contains_key(&args.name))
}

fn create(context: &Context, args: Create) -> CallResult<bool> {
    let extension = Extension::new(&server!(context, args), &args.name);
    let placement = Placement::new(optional_name("schema", args.schema)?, args.ext_version);
    let change = match extension.read(&context.host, context.minion_view())? {
        Some(installed) => ChangeExtension::Alter { extension, placement: placement.unmet_by(&installed) },
        None => ChangeExtension::Create { extension, placement, from_version: args.from_version },
    };
    change.run(&context.host).map(|()| true)
}

fn remove(context: &Context, args: Remove) -> CallResult<bool> {
    let extension = Extension::new(&server!(context, args), &args.name);
    ChangeExtension::Drop { extension, cascade: args.cascade && !args.restrict }.run(&context.host).map(|()| true)
}
