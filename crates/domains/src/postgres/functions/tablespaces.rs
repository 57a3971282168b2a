//! Functions on tablespaces.

use natron_engine::{Context, Resource};
use natron_model::{CallResult, Registry};
use natron_value::Map;

use super::{rows_without, server};
use crate::postgres::arguments::function_arguments;
use crate::postgres::objects::tablespace::{ChangeTablespace, Tablespace, alter_statements, option_list, options_of};
use crate::postgres::sql::{Name, clause, optional_name};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list).add(exists).add(create).add(alter).add(remove);
}

function_arguments! {
    /// Returns every tablespace with its owner, privileges, options and folder.
    #[nature(read_only)]
    struct List for "postgres.tablespace_list" {}

    /// Tells whether a tablespace exists.
    #[nature(read_only)]
    struct Exists for "postgres.tablespace_exists" {
        /// The tablespace.
        name: Name,
    }

    /// Creates a tablespace.
    struct Create for "postgres.tablespace_create" {
        /// The tablespace.
        name: Name,
        /// Its folder, which must exist and belong to the server's user.
        location: String,
        /// Settings such as `seq_page_cost`.
        options: Option<Map>,
        /// The role that owns it.
        owner: Option<String>,
    }

    /// Changes a tablespace's name, owner or options.
    struct Alter for "postgres.tablespace_alter" {
        /// The tablespace.
        name: Name,
    } then {
        /// Its new name.
        new_name: Option<Name>,
        /// The role that owns it.
        new_owner: Option<Name>,
        /// Settings such as `seq_page_cost`.
        set_option: Option<Map>,
        /// A setting to take away.
        reset_option: Option<Name>,
    }

    /// Drops a tablespace, which must be empty.
    struct Remove for "postgres.tablespace_remove" {
        /// The tablespace.
        name: Name,
    }
}

fn list(context: &Context, args: List) -> CallResult<Map> {
    let query = r#"SELECT spcname AS "Name", pg_get_userbyid(spcowner) AS "Owner", spcacl::text AS "ACL",
        spcoptions::text AS "Opts", pg_tablespace_location(oid) AS "Location" FROM pg_tablespace"#;
    rows_without(&server!(context, args), &context.host, "Name", query)
}

fn exists(context: &Context, args: Exists) -> CallResult<bool> {
    Ok(Tablespace::new(&server!(context, args), &args.name).read(&context.host, context.minion_view())?.is_some())
}

fn create(context: &Context, args: Create) -> CallResult<bool> {
    let change = ChangeTablespace::Create {
        tablespace: Tablespace::new(&server!(context, args), &args.name),
        location: args.location,
        owner: optional_name("owner", args.owner)?,
        options: options_of(args.options.as_ref()),
    };
    change.run(&context.host).map(|()| true)
}

fn alter(context: &Context, args: Alter) -> CallResult<bool> {
    let options = options_of(args.set_option.as_ref());
    let clauses = [
        clause("SET", (!options.is_empty()).then(|| option_list(&options))),
        clause("RESET", args.reset_option.as_ref().map(|option| format!("({})", option.quoted()))),
        clause("OWNER TO", args.new_owner.as_ref().map(Name::quoted)),
        clause("RENAME TO", args.new_name.as_ref().map(Name::quoted)),
    ];
    server!(context, args).execute(&context.host, &alter_statements(&args.name, &clauses)).map(|()| true)
}

fn remove(context: &Context, args: Remove) -> CallResult<bool> {
    let tablespace = Tablespace::new(&server!(context, args), &args.name);
    ChangeTablespace::Drop { tablespace }.run(&context.host).map(|()| true)
}
