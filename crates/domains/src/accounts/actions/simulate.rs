//! Replacing an account in a dry run, with all that refers to it: its ids, and both sides of each membership.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use natron_engine::Simulator;
use natron_host::accounts::Group;

use crate::accounts::lookup::{find_group, find_user_with_groups, holders};
use crate::accounts::resources::{AccountId, GroupResource, UserResource, UserState};

/// Stands in for an id that the tool will choose. It lies above those that accounts have, and differs by name.
pub fn stand_in_id(name: &str) -> u32 {
    const LOWEST: u32 = 3 << 30;
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    LOWEST + hasher.finish() as u32 % (u32::MAX - LOWEST)
}

pub fn new_group(name: &str, gid: u32) -> Group {
    Group { name: name.to_owned(), passwd: "x".to_owned(), gid, members: Vec::new() }
}

/// `None` removes the user.
pub fn replace_user(simulator: &Simulator<'_>, name: &str, new: Option<UserState>) {
    let old = find_user_with_groups(simulator.state, name);
    let uid = |state: &UserState| AccountId::User(state.user.uid);
    let gid = |state: &UserState| AccountId::PrimaryGroup(state.user.gid);
    move_id(simulator, name, old.as_ref().map(uid), new.as_ref().map(uid));
    move_id(simulator, name, old.as_ref().map(gid), new.as_ref().map(gid));

    let old_groups = old.map(|old| old.groups).unwrap_or_default();
    let new_groups = new.as_ref().map(|new| new.groups.clone()).unwrap_or_default();
    for group_name in old_groups.symmetric_difference(&new_groups) {
        let Some(mut group) = find_group(simulator.state, group_name) else { continue };
        let members = &mut Arc::make_mut(&mut group).members;
        members.retain(|member| member != name);
        if new_groups.contains(group_name) {
            members.push(name.to_owned());
        }
        simulator.set(&GroupResource(group_name.clone()), group);
    }

    let resource = UserResource(name.to_owned());
    match new {
        Some(new) => simulator.set(&resource, new),
        None => simulator.remove(&resource),
    }
}

/// `None` removes the group.
pub fn replace_group(simulator: &Simulator<'_>, name: &str, new: Option<Group>) {
    let old = find_group(simulator.state, name);
    let gid = |group: &Group| AccountId::Group(group.gid);
    move_id(simulator, name, old.as_deref().map(gid), new.as_ref().map(gid));

    let old_members: BTreeSet<_> = old.iter().flat_map(|group| &group.members).collect();
    let new_members: BTreeSet<_> = new.iter().flat_map(|group| &group.members).collect();
    for &member in old_members.symmetric_difference(&new_members) {
        let Some(mut user) = find_user_with_groups(simulator.state, member) else { continue };
        if new_members.contains(member) {
            user.groups.insert(name.to_owned());
        } else {
            user.groups.remove(name);
        }
        simulator.set(&UserResource(member.clone()), user);
    }

    let resource = GroupResource(name.to_owned());
    match new {
        Some(new) => simulator.set(&resource, Arc::new(new)),
        None => simulator.remove(&resource),
    }
}

/// Has the account `name` give up one id and take another.
fn move_id(simulator: &Simulator<'_>, name: &str, old: Option<AccountId>, new: Option<AccountId>) {
    if old == new {
        return;
    }
    if let Some(id) = old {
        let mut names = holders(simulator.state, id);
        names.retain(|holder| holder != name);
        simulator.set(&id, names);
    }
    if let Some(id) = new {
        let mut names = holders(simulator.state, id);
        names.push(name.to_owned());
        simulator.set(&id, names);
    }
}
