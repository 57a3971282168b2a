//! Functions on privileges and membership.

use natron_engine::{Context, Resource};
use natron_model::{CallResult, OneOrMany, Registry};
use natron_value::Map;

use super::server;
use crate::postgres::arguments::privilege_arguments;
use crate::postgres::objects::acl::{Acl, Kind};
use crate::postgres::objects::privileges::{Request, Target, Verb};
use crate::postgres::objects::role::Role;
use crate::postgres::sql::Name;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list).add(has).add(grant).add(revoke);
}

privilege_arguments! {
    /// Returns each role's privileges on an object, or a group's members, with whether they may be passed on.
    #[nature(read_only)]
    struct List for "postgres.privileges_list" {
        /// The object.
        name: String,
        /// `database`, `function`, `group`, `language`, `schema`, `sequence`, `table` or `tablespace`.
        object_type: String,
    }

    /// Tells whether a role itself has privileges on an object, or is a member of a group.
    #[nature(read_only)]
    struct Has for "postgres.has_privileges" {
        /// The role, or `public`.
        name: Name,
        /// The object. `ALL` means every table, sequence or function of the schema.
        object_name: String,
        /// The kind of object, as for `postgres.privileges_list`.
        object_type: String,
        /// Such as `SELECT,INSERT` or `ALL`. A group takes none.
        privileges: OneOrMany<String>,
        /// Whether the role must be able to pass them on.
        grant_option: bool = false,
    }

    /// Grants privileges on an object, or makes a role a member of a group. Returns false if that is so already.
    struct Grant for "postgres.privileges_grant" {
        /// The role, or `public`.
        name: Name,
        /// The object. `ALL` means every table, sequence or function of the schema.
        object_name: String,
        /// The kind of object, as for `postgres.privileges_list`.
        object_type: String,
        /// Such as `SELECT,INSERT` or `ALL`. A group takes none.
        privileges: OneOrMany<String>,
        /// Whether the role may pass them on.
        grant_option: bool = false,
    }

    /// Revokes privileges on an object, or takes a role out of a group. Returns false if there is nothing to revoke.
    struct Revoke for "postgres.privileges_revoke" {
        /// The role, or `public`.
        name: Name,
        /// The object. `ALL` means every table, sequence or function of the schema.
        object_name: String,
        /// The kind of object, as for `postgres.privileges_list`.
        object_type: String,
        /// Such as `SELECT,INSERT` or `ALL`. A group takes none.
        privileges: OneOrMany<String>,
    }
}

macro_rules! request {
    ($context:expr, $args:expr, $verb:expr) => {{
        let target =
            Target { object_name: &$args.object_name, object_type: &$args.object_type, prepend: &$args.prepend };
        Request::new(&server!($context, $args), &$args.name, target, &$args.privileges.0.join(","), $verb)?
    }};
}

fn list(context: &Context, args: List) -> CallResult<Map> {
    let server = server!(context, args);
    if args.object_type.eq_ignore_ascii_case("group") {
        let roles = Role::list(&server, &context.host, None)?;
        return Ok(roles.iter().filter_map(|role| Some((&role.name, *role.groups.get(&args.name)?))).collect());
    }
    let acl = Acl { name: Some(args.name), ..Acl::named(&server, Kind::named(&args.object_type)?, "", &args.prepend) };
    let objects = acl.objects(&context.host)?.unwrap_or_default();
    Ok(objects.first().map(|object| object.listed()).unwrap_or_default())
}

fn has(context: &Context, args: Has) -> CallResult<bool> {
    Ok(match request!(context, args, Verb::granting(args.grant_option)) {
        Request::Membership(change) => {
            !change.is_needed_for(change.member.read(&context.host, context.minion_view())?.as_ref())
        }
        Request::Privileges(change) => {
            let objects = change.acl.objects(&context.host)?;
            objects.is_some_and(|objects| !objects.iter().any(|object| change.is_needed_for(object)))
        }
    })
}

fn grant(context: &Context, args: Grant) -> CallResult<bool> {
    run(context, request!(context, args, Verb::granting(args.grant_option)))
}

fn revoke(context: &Context, args: Revoke) -> CallResult<bool> {
    run(context, request!(context, args, Verb::Revoke))
}

fn run(context: &Context, request: Request) -> CallResult<bool> {
    match request {
        Request::Privileges(change) => change.run(&context.host),
        Request::Membership(change) => {
            let member = change.member.read(&context.host, context.minion_view())?;
            if change.is_needed_for(member.as_ref()) { change.run(&context.host).map(|()| true) } else { Ok(false) }
        }
    }
}
