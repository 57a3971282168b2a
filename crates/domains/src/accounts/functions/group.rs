//! `group.*`.

use natron_engine::Context;
use natron_engine::command::CommaList;
use natron_host::accounts::{Group, GroupChange};
use natron_model::{CallError, CallResult, FromArgument, Registry, arguments};
use natron_value::{Map, Value, map};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(info).add(getent).add(add).add(delete).add(chgid).add(adduser).add(deluser).add(members);
}

arguments! {
    /// Describes a group. For an unknown one it returns an empty mapping.
    #[unsupported(root)]
    #[nature(read_only)]
    struct Info for "group.info" {
        /// The group.
        name: String,
    }

    /// Describes every group.
    #[unsupported(root)]
    #[nature(read_only)]
    struct Getent for "group.getent" {
        /// Has no effect: the list is always current.
        _refresh: bool = false,
    }

    /// Makes a group.
    #[unsupported(root, local)]
    struct Add for "group.add" {
        /// The group.
        name: String,
        /// The group id. By default the next free one.
        gid: Option<u32>,
        /// Whether to take the id from the system's range.
        system: bool = false,
        /// Whether another group may have the same id.
        non_unique: bool = false,
    }

    /// Removes a group.
    #[unsupported(root, local)]
    struct Delete for "group.delete" {
        /// The group.
        name: String,
    }

    /// Changes a group's id.
    #[unsupported(root)]
    struct Chgid for "group.chgid" {
        /// The group.
        name: String,
        /// The new id.
        gid: u32,
        /// Whether another group may have the same id.
        non_unique: bool = false,
    }

    /// Adds a user to a group.
    #[unsupported(root)]
    struct Adduser for "group.adduser" {
        /// The group.
        name: String,
        /// The user.
        username: String,
    }

    /// Takes a user out of a group.
    #[unsupported(root)]
    struct Deluser for "group.deluser" {
        /// The group.
        name: String,
        /// The user.
        username: String,
    }

    /// Replaces a group's members.
    #[unsupported(root)]
    struct Members for "group.members" {
        /// The group.
        name: String,
        /// The users.
        members_list: Value,
    }
}

/// What `group.info` returns.
pub fn group_info(group: &Group) -> Map {
    map! { "name" => &group.name, "passwd" => &group.passwd, "gid" => group.gid, "members" => group.members.clone() }
}

fn info(context: &Context, args: Info) -> CallResult<Map> {
    Ok(context.host.group(&args.name).as_deref().map(group_info).unwrap_or_default())
}

fn getent(Context { host, .. }: &Context, _: Getent) -> CallResult<Value> {
    Ok(host.all_group_names()?.iter().filter_map(|name| host.group(name).as_deref().map(group_info)).collect())
}

fn add(context: &Context, args: Add) -> CallResult<bool> {
    context.host.add_group(&args.name, args.gid, args.non_unique, args.system)?;
    Ok(true)
}

fn delete(context: &Context, args: Delete) -> CallResult<bool> {
    context.host.remove_group(&args.name)?;
    Ok(true)
}

fn chgid(context: &Context, args: Chgid) -> CallResult<bool> {
    change(context, &args.name, GroupChange::Gid { gid: args.gid, share: args.non_unique })
}

fn adduser(context: &Context, args: Adduser) -> CallResult<bool> {
    change(context, &args.name, GroupChange::Add(vec![args.username]))
}

fn deluser(context: &Context, args: Deluser) -> CallResult<bool> {
    if !context.host.require_group(&args.name)?.members.contains(&args.username) {
        return Ok(true);
    }
    change(context, &args.name, GroupChange::Remove(vec![args.username]))
}

/// The list is required, so that leaving it out cannot empty the group.
fn members(context: &Context, args: Members) -> CallResult<bool> {
    let refuse = |reason| CallError::arguments(format!("group.members: the argument 'members_list' {reason}"));
    change(context, &args.name, GroupChange::Members(CommaList::from_value(args.members_list).map_err(refuse)?.0))
}

fn change(context: &Context, name: &str, change: GroupChange) -> CallResult<bool> {
    context.host.change_group(name, &change)?;
    Ok(true)
}
