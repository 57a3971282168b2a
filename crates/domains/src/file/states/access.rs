//! The owner and mode that a state asks for.

use std::hash::{DefaultHasher, Hash, Hasher};

use natron_engine::{Observer, Thing};
use natron_host::fs::{Attributes, Stat};
use natron_value::Map;

use crate::file::functions::{Account, Mode};

#[derive(Clone, Default)]
pub struct Access {
    pub user: Option<Owner>,
    pub group: Option<Owner>,
    pub mode: Option<Mode>,
}

/// A user or a group, looked up.
#[derive(Clone)]
pub struct Owner {
    pub account: Account,
    /// For an account that does not exist yet, a stand-in that only the overlay of a dry run sees.
    id: u32,
    /// Whether it exists, or an earlier state of a dry run would have made it.
    pub is_available: bool,
}

impl Owner {
    fn new(state: Observer<'_>, account: Account, id: Option<u32>, thing: fn(String) -> Thing) -> Owner {
        let stand_in = || {
            let mut hasher = DefaultHasher::new();
            account.to_string().hash(&mut hasher);
            hasher.finish() as u32 | 1 << 31
        };
        let is_available = state.foresees(&thing(account.to_string())).unwrap_or(id.is_some());
        Owner { id: id.unwrap_or_else(stand_in), account, is_available }
    }
}

impl Access {
    pub fn new(state: Observer<'_>, user: Option<Account>, group: Option<Account>, mode: Option<Mode>) -> Access {
        let [user, group] = [user, group].map(|account| account.filter(|account| !account.is_blank()));
        Access {
            user: user.map(|user| Owner::new(state, user.clone(), user.uid(state.view), Thing::User)),
            group: group.map(|group| Owner::new(state, group.clone(), group.gid(state.view), Thing::Group)),
            mode,
        }
    }

    /// For states whose owner defaults to the user that Natron runs as, and whose group to the owner's own.
    pub fn with_defaults(state: Observer<'_>, user: Option<Account>, group: Option<Account>) -> Access {
        let [user, group] = [user, group].map(|account| account.filter(|account| !account.is_blank()));
        let user = user.unwrap_or_else(|| Account::of_uid(state.view, natron_host::accounts::current_uid()));
        let entry = user.uid(state.view).and_then(|uid| state.view.user_by_id(uid));
        let own_group =
            || Account::of_gid(state.view, entry.map_or_else(natron_host::accounts::current_gid, |user| user.gid));
        Access::new(state, Some(user), Some(group.unwrap_or_else(own_group)), None)
    }

    #[must_use]
    pub fn with_mode(&self, mode: Option<Mode>) -> Access {
        Access { mode, ..self.clone() }
    }

    /// For the folders above a file. Without `dir_mode`, whoever has any right to the file may enter them.
    #[must_use]
    pub fn for_parents(&self, dir_mode: Option<Mode>) -> Access {
        let derived = self.mode.map(|Mode(mode)| Mode(mode & 0o777 | (mode >> 1 | mode >> 2) & 0o111));
        self.with_mode(dir_mode.or(derived))
    }

    /// Why a real run fails, if an account does not exist.
    pub fn unavailable(&self) -> Option<String> {
        let lacking = |owner: &Option<Owner>| {
            owner.as_ref().filter(|owner| !owner.is_available).map(|owner| owner.account.clone())
        };
        let user = lacking(&self.user).map(|user| format!("User {user} is not available "));
        let group = lacking(&self.group).map(|group| format!("Group {group} is not available"));
        user.into_iter().chain(group).reduce(|user, group| user + &group)
    }

    pub fn attributes(&self) -> Attributes {
        let [uid, gid] = [&self.user, &self.group].map(|owner| owner.as_ref().map(|owner| owner.id));
        Attributes { uid, gid, mode: self.mode.map(|mode| mode.0) }
    }

    /// The `user`, `group` and `mode` that a file lacks.
    pub fn differences(&self, stat: &Stat) -> Map {
        let mut changes = Map::new();
        for (key, owner, current) in [("user", &self.user, stat.uid), ("group", &self.group, stat.gid)] {
            if let Some(owner) = owner.as_ref().filter(|owner| owner.id != current) {
                changes.insert(key, owner.account.clone());
            }
        }
        if let Some(mode) = self.mode.filter(|mode| mode.0 != stat.mode && !stat.is_symlink()) {
            changes.insert("mode", mode);
        }
        changes
    }
}
