//! Looking up accounts for a state. In a dry run they are as the earlier states would have left them.

use std::collections::BTreeSet;
use std::sync::Arc;

use natron_engine::Observer;
use natron_host::accounts::{Group, User};

use super::resources::{AccountId, GroupResource, UserResource, UserState};

pub fn user_exists(state: Observer<'_>, name: &str) -> bool {
    find_user(state, name).is_some()
}

pub fn group_exists(state: Observer<'_>, name: &str) -> bool {
    find_group(state, name).is_some()
}

/// A user that only a dry run has made has a stand-in for each id that its state left open.
pub fn find_user(state: Observer<'_>, name: &str) -> Option<Arc<User>> {
    match state.simulated(&UserResource(name.to_owned())) {
        Some(simulated) => Some(simulated?.user),
        None => state.view.user(name),
    }
}

/// Likewise for a group.
pub fn find_group(state: Observer<'_>, name: &str) -> Option<Arc<Group>> {
    state.simulated(&GroupResource(name.to_owned())).unwrap_or_else(|| state.view.group(name))
}

pub(super) fn find_user_with_groups(state: Observer<'_>, name: &str) -> Option<UserState> {
    let on_host = || Some(UserState::on_host(state.view, state.view.user(name)?));
    state.simulated(&UserResource(name.to_owned())).unwrap_or_else(on_host)
}

pub(super) fn find_group_by_id_or_name(state: Observer<'_>, text: &str) -> Option<Arc<Group>> {
    match text.parse() {
        Ok(gid) => find_group(state, &group_name(state, gid)?),
        Err(_) => find_group(state, text),
    }
}

fn group_name(state: Observer<'_>, gid: u32) -> Option<String> {
    match state.simulated(&AccountId::Group(gid)) {
        Some(names) => names?.into_iter().next(),
        None => Some(state.view.group_by_id(gid)?.name.clone()),
    }
}

/// The names of all a user's groups, with the primary one.
pub(super) fn group_names(state: Observer<'_>, user: &User) -> BTreeSet<String> {
    let mut names = find_user_with_groups(state, &user.name).map(|found| found.groups).unwrap_or_default();
    names.extend(group_name(state, user.gid));
    names
}

/// The names of the accounts that have an id. Where that cannot be read, the tool that minds it will say so.
pub(super) fn holders(state: Observer<'_>, id: AccountId) -> Vec<String> {
    state.current(&id).ok().flatten().unwrap_or_default()
}
