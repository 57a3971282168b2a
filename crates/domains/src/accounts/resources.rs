//! Users, groups and passwords as resources.

use std::collections::BTreeSet;
use std::sync::Arc;

use natron_engine::Resource;
use natron_host::View;
use natron_host::accounts::{Group, User};
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, Value, map};

use super::client::groups::local_groups_with_gid;
use super::client::shadow::{Ageing, Shadow, read_shadow};
use super::client::users::{local_users_with_gid, local_users_with_uid};

/// A user, by name.
pub struct UserResource(pub String);

#[derive(Clone)]
pub struct UserState {
    pub user: Arc<User>,
    /// The groups that list the user as a member.
    pub groups: BTreeSet<String>,
}

impl UserState {
    pub fn on_host(view: &View, user: Arc<User>) -> UserState {
        let mut groups = view.group_names(&user);
        if let Some(primary) = view.group_by_id(user.gid)
            && !primary.members.contains(&user.name)
        {
            groups.remove(&primary.name);
        }
        UserState { user, groups }
    }
}

impl Resource for UserResource {
    type State = UserState;

    fn id(&self) -> ResourceId {
        ResourceId::new("user", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<UserState>> {
        Ok(view.user_if_any(&self.0)?.map(|user| UserState::on_host(view, user)))
    }

    /// The field for the password is left out, since it holds the hash on a host without a shadow file.
    fn describe(_: &View, UserState { user, groups }: &UserState) -> Map {
        map! {
            "uid" => user.uid,
            "gid" => user.gid,
            "groups" => groups.iter().collect::<Value>(),
            "home" => user.home.as_path(),
            "shell" => user.shell.as_path(),
            "gecos" => &user.gecos,
        }
    }
}

/// A user's password and its ageing, by the user's name.
pub struct PasswordResource(pub String);

impl Resource for PasswordResource {
    type State = Shadow;

    fn id(&self) -> ResourceId {
        ResourceId::new("password", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Shadow>> {
        Ok(read_shadow(view, &self.0)?)
    }

    fn describe(view: &View, shadow: &Shadow) -> Map {
        let mut attributes = map! { "hash" => view.fingerprint_text(&shadow.hash), "locked" => shadow.is_locked() };
        for (key, field) in Ageing::NAMED {
            attributes.insert(key, shadow.days(field));
        }
        attributes
    }
}

/// A group, by name.
pub struct GroupResource(pub String);

impl Resource for GroupResource {
    type State = Arc<Group>;

    fn id(&self) -> ResourceId {
        ResourceId::new("group", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Arc<Group>>> {
        Ok(view.group_if_any(&self.0)?)
    }

    fn describe(_: &View, group: &Arc<Group>) -> Map {
        map! { "gid" => group.gid, "members" => group.members.clone() }
    }
}

/// A numeric id. Its state is the names of the accounts that have it, so a dry run can look accounts up by number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccountId {
    /// As the id of users.
    User(u32),
    /// As the id of groups.
    Group(u32),
    /// As the primary group of users.
    PrimaryGroup(u32),
}

impl Resource for AccountId {
    type State = Vec<String>;

    fn id(&self) -> ResourceId {
        match self {
            AccountId::User(uid) => ResourceId::new("uid", uid.to_string()),
            AccountId::Group(gid) => ResourceId::new("gid", gid.to_string()),
            AccountId::PrimaryGroup(gid) => ResourceId::new("primary_gid", gid.to_string()),
        }
    }

    /// The name service tells of one account for each id, and only the local files tell of those that share it.
    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Vec<String>>> {
        let mut names = match *self {
            AccountId::User(uid) => local_users_with_uid(view, uid)?,
            AccountId::Group(gid) => local_groups_with_gid(view, gid)?,
            AccountId::PrimaryGroup(gid) => local_users_with_gid(view, gid)?,
        };
        if names.is_empty() {
            names.extend(match *self {
                AccountId::User(uid) => view.user_by_id(uid).map(|user| user.name.clone()),
                AccountId::Group(gid) => view.group_by_id(gid).map(|group| group.name.clone()),
                AccountId::PrimaryGroup(_) => None,
            });
        }
        Ok((!names.is_empty()).then_some(names))
    }

    fn describe(_: &View, names: &Vec<String>) -> Map {
        map! { "accounts" => names.clone() }
    }
}
