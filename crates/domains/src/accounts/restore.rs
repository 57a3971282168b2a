//! Watching accounts for drift, and putting them back.

use std::collections::{BTreeMap, BTreeSet};

use natron_engine::{Actor, Findable, Resource, Restorable, fail};
use natron_host::{Host, View};
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};
use serde::Deserialize;

use super::client::groups::{GroupChange, NewGroup, add_group, change_group, remove_group};
use super::client::shadow::{Ageing, ShadowChange, change_shadow, read_shadow};
use super::client::users::{NewUser, UserChange, add_user, change_user, remove_user, split_gecos};
use super::resources::{GroupResource, PasswordResource, UserResource, UserState};

/// `useradd` gives subordinate ids to the users from this one on.
const FIRST_ORDINARY_ID: u32 = 1000;

impl Findable for UserResource {
    const KIND: &'static str = "user";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<UserResource> {
        Some(UserResource(id.name.clone()))
    }
}

#[derive(Deserialize)]
pub struct SavedUser {
    uid: u32,
    gid: u32,
    groups: BTreeSet<String>,
    home: String,
    shell: String,
    gecos: String,
}

impl SavedUser {
    /// The home is a path, which undo puts back by itself.
    fn as_new_user(&self, name: &str) -> NewUser {
        NewUser {
            name: name.to_owned(),
            uid: Some(self.uid),
            gid: Some(self.gid.to_string()),
            home: Some(self.home.clone()),
            system: self.uid < FIRST_ORDINARY_ID,
            ..NewUser::default()
        }
    }

    fn changes_from(&self, UserState { user, groups }: &UserState) -> Vec<UserChange> {
        let mut changes = Vec::new();
        // First, since a change of the ids also gives the files in the home to them.
        if user.home.as_os_str() != self.home.as_str() {
            changes.push(UserChange::Home { path: self.home.clone(), move_content: false });
        }
        if user.uid != self.uid {
            changes.push(UserChange::Uid { uid: self.uid, share: false });
        }
        if user.gid != self.gid {
            changes.push(UserChange::Gid(self.gid.to_string()));
        }
        if *groups != self.groups {
            changes.push(UserChange::Groups { names: self.groups.iter().cloned().collect(), append: false });
        }
        if user.shell.as_os_str() != self.shell.as_str() {
            changes.push(UserChange::Shell(self.shell.clone()));
        }
        let fields = split_gecos(&self.gecos).into_iter().zip(split_gecos(&user.gecos)).enumerate();
        let differing = fields.filter(|(_, (wanted, current))| wanted != current);
        changes.extend(differing.map(|(index, (wanted, _))| UserChange::Gecos(index, wanted)));
        changes
    }
}

impl Restorable for UserResource {
    type Snapshot = SavedUser;

    fn restore(&self, wanted: Option<SavedUser>, actor: &mut Actor<'_>) -> CallResult<()> {
        let host = actor.host;
        let name = &self.0;
        let exists = host.user_if_any(name)?.is_some();
        let Some(wanted) = wanted else {
            return if exists { remove_only_user(host, name) } else { Ok(()) };
        };
        if !exists {
            add_user(host, &wanted.as_new_user(name))?;
        }
        let current = UserState::on_host(host, host.require_user(name)?);
        Ok(wanted.changes_from(&current).iter().try_for_each(|change| change_user(host, name, change))?)
    }
}

/// `userdel` also removes a group of the user's name, which may be older than the user.
fn remove_only_user(host: &Host, name: &str) -> CallResult<()> {
    let group = host.group_if_any(name)?;
    remove_user(host, name, false, false)?;
    if let Some(group) = group
        && host.group_if_any(name)?.is_none()
    {
        add_group(host, &new_group(name, group.gid))?;
    }
    Ok(())
}

impl Findable for PasswordResource {
    const KIND: &'static str = "password";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<PasswordResource> {
        Some(PasswordResource(id.name.clone()))
    }
}

#[derive(Deserialize)]
pub struct SavedPassword {
    hash: String,
    days: BTreeMap<String, i64>,
}

impl Restorable for PasswordResource {
    type Snapshot = SavedPassword;

    fn snapshot(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<Map>> {
        Ok(self.read(view, minion)?.map(|shadow| {
            let days: Map = Ageing::NAMED.into_iter().map(|(key, field)| (key, shadow.days(field))).collect();
            map! { "hash" => shadow.hash, "days" => days }
        }))
    }

    fn restore(&self, wanted: Option<SavedPassword>, actor: &mut Actor<'_>) -> CallResult<()> {
        let host = actor.host;
        let name = &self.0;
        let (wanted, mut current) = match (wanted, read_shadow(host, name)?) {
            (None, None) => return Ok(()),
            (None, Some(_)) => return fail("the user is still there"),
            (Some(_), None) => return fail("the user is missing"),
            (Some(wanted), Some(current)) => (wanted, current),
        };
        if current.hash != wanted.hash {
            let change = if wanted.hash.is_empty() { ShadowChange::Empty } else { ShadowChange::Hash(wanted.hash) };
            change_shadow(host, name, &change)?;
            current = read_shadow(host, name)?.unwrap_or(current);
        }
        for (key, field) in Ageing::NAMED {
            if let Some(days) = wanted.days.get(key).filter(|days| **days != current.days(field)) {
                change_shadow(host, name, &ShadowChange::Days(field, *days))?;
            }
        }
        Ok(())
    }
}

impl Findable for GroupResource {
    const KIND: &'static str = "group";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<GroupResource> {
        Some(GroupResource(id.name.clone()))
    }
}

#[derive(Deserialize)]
pub struct SavedGroup {
    gid: u32,
    members: Vec<String>,
}

fn new_group(name: &str, gid: u32) -> NewGroup {
    NewGroup { name: name.to_owned(), gid: Some(gid), share_gid: false, system: gid < FIRST_ORDINARY_ID }
}

impl Restorable for GroupResource {
    type Snapshot = SavedGroup;

    fn restore(&self, wanted: Option<SavedGroup>, actor: &mut Actor<'_>) -> CallResult<()> {
        let host = actor.host;
        let name = &self.0;
        let current = host.group_if_any(name)?;
        let Some(SavedGroup { gid, members }) = wanted else {
            return Ok(current.map_or(Ok(()), |_| remove_group(host, name))?);
        };
        match &current {
            None => add_group(host, &new_group(name, gid))?,
            Some(current) if current.gid != gid => change_group(host, name, &GroupChange::Gid { gid, share: false })?,
            Some(_) => {}
        }
        if current.map(|current| current.members.clone()).unwrap_or_default() != members {
            change_group(host, name, &GroupChange::Members(members))?;
        }
        Ok(())
    }
}
