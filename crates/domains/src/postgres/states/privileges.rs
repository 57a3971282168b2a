//! `postgres_privileges`.

use natron_engine::{Observer, Planned, Proposal, Resource};
use natron_model::{CallResult, OneOrMany};

use crate::postgres::arguments::state_arguments;
use crate::postgres::client::Server;
use crate::postgres::lookup::{Lookup, propose};
use crate::postgres::objects::acl::PUBLIC;
use crate::postgres::objects::membership::ChangeMembership;
use crate::postgres::objects::privileges::{ChangePrivileges, Request, Target, Verb};
use crate::postgres::objects::schema::Schema;
use crate::postgres::sql::Name;
use crate::support::database::{Wording, changed};

state_arguments! {
    /// Grants privileges on an object, or makes a role a member of a group. Any others stay as they are.
    struct Present for "postgres_privileges.present" {
        /// The role that gets them, or `public`.
        name: Name,
        /// The object. `ALL` means every table, sequence or function that the schema has now.
        object_name: String,
        /// `database`, `function`, `group`, `language`, `schema`, `sequence`, `table` or `tablespace`.
        object_type: String,
        /// Such as `SELECT` or `ALL`. A group takes none.
        privileges: OneOrMany<String>,
        /// Whether the role may pass them on.
        grant_option: bool = false,
        /// The schema of a table, sequence or function.
        prepend: Name = "public",
    }

    /// Revokes privileges on an object, or takes a role out of a group.
    struct Absent for "postgres_privileges.absent" {
        /// The role that loses them, or `public`.
        name: Name,
        /// The object. `ALL` means every table, sequence or function that the schema has now.
        object_name: String,
        /// `database`, `function`, `group`, `language`, `schema`, `sequence`, `table` or `tablespace`.
        object_type: String,
        /// Such as `SELECT` or `ALL`. A group takes none.
        privileges: OneOrMany<String>,
        /// The schema of a table, sequence or function.
        prepend: Name = "public",
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let server = args.server(state.view, state.minion)?;
    let target = Target { object_name: &args.object_name, object_type: &args.object_type, prepend: &args.prepend };
    plan(state, &server, &args.name, target, &args.privileges.0, Verb::granting(args.grant_option))
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let server = args.server(state.view, state.minion)?;
    let target = Target { object_name: &args.object_name, object_type: &args.object_type, prepend: &args.prepend };
    plan(state, &server, &args.name, target, &args.privileges.0, Verb::Revoke)
}

fn plan<'a>(
    state: Observer<'a>,
    server: &Server,
    role: &Name,
    target: Target<'_>,
    privileges: &[String],
    verb: Verb,
) -> Planned<'a> {
    let listed = privileges.join(",");
    let shown = if listed.is_empty() { target.object_name } else { &listed };
    let request = Request::new(server, role, target, &listed, verb)?;
    let proposal = propose(state, server, |lookup| {
        let pending = wording(shown, role, verb).proposal();
        let proposal = match &request {
            Request::Membership(change) => for_membership(lookup, change, pending)?,
            Request::Privileges(change) => for_privileges(lookup, change, pending)?,
        };
        Ok(proposal.unwrap_or_else(|| match verb {
            Verb::Revoke => Proposal::nothing("The requested privilege(s) are not set so cannot be revoked"),
            _ => Proposal::nothing("The requested privilege(s) are already set"),
        }))
    });
    Ok(match &request {
        Request::Membership(change) => proposal.about(&change.member),
        Request::Privileges(change) => proposal.about(&change.acl),
    })
}

fn wording(privileges: &str, role: &Name, verb: Verb) -> Wording {
    let (action, participle, preposition, change) = match verb {
        Verb::Revoke => ("revoke", "revoked", "from", "Absent"),
        _ => ("grant", "granted", "to", "Present"),
    };
    Wording {
        pending: format!("The privilege(s): {privileges} are set to be {participle} {preposition} {role}"),
        done: format!("The privilege(s): {privileges} have been {participle} {preposition} {role}"),
        failed: format!("Failed to {action} privilege(s): {privileges} {preposition} {role}"),
        changes: changed(&role.0, change),
    }
}

/// `None` if there is nothing to do.
fn for_membership<'a>(
    lookup: Lookup<'a>,
    change: &ChangeMembership,
    pending: Proposal<'a>,
) -> CallResult<Option<Proposal<'a>>> {
    let member = &change.member;
    let lack_of_group = lookup.lack_of_role(&member.server, Some(&change.group))?;
    // A member's list still names a group that a dry run would have dropped.
    let current = lookup.current(member)?.filter(|_| lack_of_group.is_none());
    if !change.is_needed_for(current.as_ref()) {
        return Ok(None);
    }
    let obstacles = lack_of_group.into_iter().chain(lookup.lack_of(member, "role")?);
    Ok(Some(pending.then(change.clone()).expect_failure(obstacles)))
}

/// `None` if there is nothing to do.
fn for_privileges<'a>(
    lookup: Lookup<'a>,
    change: &ChangePrivileges,
    pending: Proposal<'a>,
) -> CallResult<Option<Proposal<'a>>> {
    let acl = &change.acl;
    let is_revoking = change.verb == Verb::Revoke;
    if is_revoking && lookup.current_or_gone(acl)?.is_none() {
        return Ok(None);
    }
    let grantee = Some(&change.grantee).filter(|grantee| grantee.0 != PUBLIC);
    let mut obstacles = Vec::from_iter(lookup.lack_of_role(&acl.server, grantee)?);
    if let Some(schema) = &acl.schema {
        obstacles.extend(lookup.lack_of(&Schema::new(&acl.server, schema), "schema")?);
    }
    let objects = acl.current(lookup)?;
    obstacles.extend(objects.is_none().then(|| format!("The {} does not exist", acl.id().name)));
    let is_needed = objects.iter().flatten().any(|object| change.is_needed_for(object));
    Ok(match obstacles.into_iter().next() {
        Some(_) if is_revoking => None,
        None if !is_needed => None,
        obstacle => Some(pending.then(change.clone()).blocked_by(obstacle)),
    })
}
