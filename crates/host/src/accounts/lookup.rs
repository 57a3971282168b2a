//! Looking accounts up through the system's name service, once per run while nothing changes.

use std::borrow::Borrow;
use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::Arc;

use nix::errno::Errno;
use nix::unistd::{self, Gid, Uid};
use parking_lot::Mutex;

use crate::{HostError, HostResult, View};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub name: String,
    /// The placeholder in `/etc/passwd`, usually `x`.
    pub passwd: String,
    pub uid: u32,
    pub gid: u32,
    pub gecos: String,
    pub home: PathBuf,
    pub shell: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub passwd: String,
    pub gid: u32,
    pub members: Vec<String>,
}

impl From<unistd::User> for User {
    fn from(user: unistd::User) -> User {
        User {
            name: user.name,
            passwd: user.passwd.to_string_lossy().into_owned(),
            uid: user.uid.as_raw(),
            gid: user.gid.as_raw(),
            gecos: user.gecos.to_string_lossy().into_owned(),
            home: user.dir,
            shell: user.shell,
        }
    }
}

impl From<unistd::Group> for Group {
    fn from(group: unistd::Group) -> Group {
        let passwd = group.passwd.to_string_lossy().into_owned();
        Group { name: group.name, passwd, gid: group.gid.as_raw(), members: group.mem }
    }
}

impl User {
    /// The ids of all the user's groups, with the primary one.
    pub fn group_ids(&self) -> Vec<u32> {
        match natron_nss::groups_of(&self.name, Gid::from_raw(self.gid)) {
            Ok(groups) => groups.into_iter().map(Gid::as_raw).collect(),
            Err(_) => vec![self.gid],
        }
    }
}

/// The effective user id of this process.
pub fn current_uid() -> u32 {
    unistd::geteuid().as_raw()
}

/// The effective group id of this process.
pub fn current_gid() -> u32 {
    unistd::getegid().as_raw()
}

pub fn is_root() -> bool {
    current_uid() == 0
}

/// Passes over the error codes that getpwnam(3) lists as meaning "not found".
fn check_lookup<T>(name: &str, found: nix::Result<T>) -> HostResult<()> {
    match found {
        Ok(_) | Err(Errno::ENOENT | Errno::ESRCH | Errno::EBADF | Errno::EPERM) => Ok(()),
        Err(errno) => Err(HostError::other(format!("cannot look up the account '{name}': {}", errno.desc()))),
    }
}

/// Accounts that were found. A miss is asked again, since a state may have edited `/etc/passwd` as a file.
struct AccountCache<K, T>(Mutex<HashMap<K, Arc<T>>>);

impl View {
    pub fn user(&self, name: &str) -> Option<Arc<User>> {
        self.account(name, || natron_nss::user_by_name(name))
    }

    pub fn user_by_id(&self, uid: u32) -> Option<Arc<User>> {
        self.account(&uid, || natron_nss::user_by_id(Uid::from_raw(uid)))
    }

    pub fn group(&self, name: &str) -> Option<Arc<Group>> {
        self.account(name, || natron_nss::group_by_name(name))
    }

    pub fn group_by_id(&self, gid: u32) -> Option<Arc<Group>> {
        self.account(&gid, || natron_nss::group_by_id(Gid::from_raw(gid)))
    }

    /// A group by number, or else by name.
    pub fn group_by_id_or_name(&self, text: &str) -> Option<Arc<Group>> {
        match text.parse() {
            Ok(gid) => self.group_by_id(gid),
            Err(_) => self.group(text),
        }
    }

    /// The names of all a user's groups, with the primary one.
    pub fn group_names(&self, user: &User) -> BTreeSet<String> {
        let groups = user.group_ids().into_iter().filter_map(|gid| self.group_by_id(gid));
        groups.map(|group| group.name.clone()).collect()
    }

    /// The user that this process runs as. In a container its id may have no entry.
    pub fn current_user(&self) -> Option<Arc<User>> {
        self.user_by_id(current_uid())
    }

    pub fn require_user(&self, name: &str) -> HostResult<Arc<User>> {
        self.user(name).ok_or_else(|| HostError::NoSuchUser(name.to_owned()))
    }

    pub fn require_group(&self, name: &str) -> HostResult<Arc<Group>> {
        self.group(name).ok_or_else(|| HostError::NoSuchGroup(name.to_owned()))
    }

    /// Like [`View::user`], where a name service that is out of order must not pass for a missing account.
    pub fn user_if_any(&self, name: &str) -> HostResult<Option<Arc<User>>> {
        check_lookup(name, natron_nss::user_by_name(name))?;
        Ok(self.user(name))
    }

    /// Likewise for a group.
    pub fn group_if_any(&self, name: &str) -> HostResult<Option<Arc<Group>>> {
        check_lookup(name, natron_nss::group_by_name(name))?;
        Ok(self.group(name))
    }

    /// Name services report a missing account by several error codes, so every error counts as a miss.
    fn account<K, T, Raw>(&self, key: &K, find: impl FnOnce() -> nix::Result<Option<Raw>>) -> Option<Arc<T>>
    where
        K: ?Sized + Hash + Eq + ToOwned<Owned: Hash + Eq + Borrow<K> + Send + 'static>,
        T: From<Raw> + Send + Sync + 'static,
    {
        let Ok(found) = self.cached(|| Ok::<_, Infallible>(AccountCache::<K::Owned, T>(Mutex::default())));
        if let Some(account) = found.0.lock().get(key) {
            return Some(account.clone());
        }
        let account = Arc::new(T::from(find().ok()??));
        found.0.lock().insert(key.to_owned(), account.clone());
        Some(account)
    }
}
