//! `group.*`.

use natron_engine::Context;
use natron_engine::command::CommaList;
use natron_host::accounts::Group;
use natron_model::{CallError, CallResult, FromArgument, Registry, arguments};
use natron_value::{Map, Value, map};

use crate::accounts::client::groups::{GroupChange, NewGroup, add_group, all_group_names, change_group, remove_group};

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
    let groups = all_group_names(host)?.into_iter().filter_map(|name| host.group(&name));
    Ok(groups.map(|group| group_info(&group)).collect())
}

fn add(context: &Context, args: Add) -> CallResult<bool> {
    let new = NewGroup { name: args.name, gid: args.gid, share_gid: args.non_unique, system: args.system };
    add_group(&context.host, &new)?;
    Ok(true)
}

fn delete(context: &Context, args: Delete) -> CallResult<bool> {
    remove_group(&context.host, &args.name)?;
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
    let CommaList(members) = CommaList::from_value(args.members_list).map_err(refuse)?;
    change(context, &args.name, GroupChange::Members(members))
}

fn change(context: &Context, name: &str, change: GroupChange) -> CallResult<bool> {
    change_group(&context.host, name, &change)?;
    Ok(true)
}
