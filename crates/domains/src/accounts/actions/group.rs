//! Making, changing and removing a group.

use std::sync::Arc;

use natron_engine::{Action, Actor, Observer, Resources, Simulator};
use natron_host::View;
use natron_model::{CallResult, Undo};

use super::simulate::{new_group, replace_group, replace_user, stand_in_id};
use crate::accounts::client::groups::{GroupChange, NewGroup, add_group, change_group, remove_group};
use crate::accounts::client::users::local_users_with_gid;
use crate::accounts::lookup::{find_group, find_user_with_groups, holders, user_exists};
use crate::accounts::resources::{AccountId, GroupResource, UserResource};

pub struct AddGroup(pub NewGroup);

impl AddGroup {
    pub fn refusal(&self, state: Observer<'_>) -> Option<String> {
        let gid = self.0.gid.filter(|_| !self.0.share_gid)?;
        gid_conflict(state, gid)
    }
}

fn gid_conflict(state: Observer<'_>, gid: u32) -> Option<String> {
    let holder = holders(state, AccountId::Group(gid)).into_iter().next()?;
    Some(format!("gid {gid} is already taken by group {holder}"))
}

impl Action for AddGroup {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(GroupResource(self.0.name.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let name = &self.0.name;
        let gid = self.0.gid.unwrap_or_else(|| stand_in_id(name));
        replace_group(simulator, name, Some(new_group(name, gid)));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(add_group(actor.host, &self.0)?)
    }
}

pub struct ChangeGroup {
    pub name: String,
    pub change: GroupChange,
}

impl ChangeGroup {
    pub fn refusals(&self, state: Observer<'_>) -> Vec<String> {
        match &self.change {
            GroupChange::Gid { gid, share: false } => Vec::from_iter(gid_conflict(state, *gid)),
            GroupChange::Members(users) | GroupChange::Add(users) => {
                let unknown = users.iter().filter(|user| !user_exists(state, user));
                unknown.map(|user| format!("user '{user}' does not exist")).collect()
            }
            GroupChange::Gid { .. } | GroupChange::Remove(_) => Vec::new(),
        }
    }
}

impl Action for ChangeGroup {
    type Output = ();

    /// `groupmod` also gives a new id to the users whose primary group this is.
    fn resources(&self, view: &View) -> Resources {
        let users = match (&self.change, view.group(&self.name)) {
            (GroupChange::Gid { .. }, Some(group)) => local_users_with_gid(view, group.gid).unwrap_or_default(),
            _ => Vec::new(),
        };
        Resources::of(GroupResource(self.name.clone())).and_all(users.into_iter().map(UserResource))
    }

    fn undo(&self) -> Undo {
        match self.change {
            GroupChange::Gid { .. } => Undo::best_effort("files that were made since then keep the new id"),
            _ => Undo::Exact,
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let state = simulator.state;
        let Some(group) = find_group(state, &self.name) else { return Ok(()) };
        let mut group = Arc::unwrap_or_clone(group);
        match &self.change {
            // Each user is added by a command of its own, so an unknown one stops no other.
            GroupChange::Add(users) => {
                group.members.extend(users.iter().filter(|user| user_exists(state, user)).cloned());
            }
            _ if !self.refusals(state).is_empty() => return Ok(()),
            GroupChange::Remove(users) => group.members.retain(|member| !users.contains(member)),
            GroupChange::Members(users) => group.members.clone_from(users),
            GroupChange::Gid { gid, .. } => {
                move_primary_users(simulator, group.gid, *gid);
                group.gid = *gid;
            }
        }
        replace_group(simulator, &self.name, Some(group));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(change_group(actor.host, &self.name, &self.change)?)
    }
}

fn move_primary_users(simulator: &Simulator<'_>, old_gid: u32, new_gid: u32) {
    for name in holders(simulator.state, AccountId::PrimaryGroup(old_gid)) {
        let Some(mut account) = find_user_with_groups(simulator.state, &name) else { continue };
        Arc::make_mut(&mut account.user).gid = new_gid;
        replace_user(simulator, &name, Some(account));
    }
}

/// Removes the group of this name.
pub struct RemoveGroup(pub String);

impl RemoveGroup {
    pub fn refusal(&self, state: Observer<'_>) -> Option<String> {
        let group = find_group(state, &self.0)?;
        let user = holders(state, AccountId::PrimaryGroup(group.gid)).into_iter().next()?;
        Some(format!("it is the primary group of user {user}"))
    }
}

impl Action for RemoveGroup {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(GroupResource(self.0.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the group's password and administrators are not kept")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        replace_group(simulator, &self.0, None);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(remove_group(actor.host, &self.0)?)
    }
}
