//! Making, changing and removing a user.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_engine::files::{PathResource, parent_of};
use natron_engine::{Action, Actor, Observer, Resources, Simulator};
use natron_host::View;
use natron_host::accounts::User;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallResult, Undo};

use super::simulate::{new_group, replace_group, replace_user, stand_in_id};
use crate::accounts::client::shadow::Shadow;
use crate::accounts::client::users::{NewUser, UserChange, add_user, change_user, gecos_with, join_gecos, remove_user};
use crate::accounts::lookup::{
    find_group, find_group_by_id_or_name, find_user, find_user_with_groups, group_exists, holders,
};
use crate::accounts::resources::{AccountId, GroupResource, PasswordResource, UserResource, UserState};

/// The defaults of `useradd`. A dry run takes it that the host has not changed them.
const DEFAULT_HOMES: &str = "/home";
const DEFAULT_SHELL: &str = "/bin/sh";
const DEFAULT_GID: u32 = 100;

const HOME_MODE: u32 = 0o755;

fn uid_conflict(state: Observer<'_>, uid: u32) -> Option<String> {
    let is_taken = !holders(state, AccountId::User(uid)).is_empty();
    is_taken.then(|| format!("uid {uid} is already taken"))
}

fn missing_group(state: Observer<'_>, group: &str) -> Option<String> {
    let is_missing = find_group_by_id_or_name(state, group).is_none();
    is_missing.then(|| format!("group '{group}' does not exist"))
}

fn home_resource(path: impl Into<PathBuf>) -> PathResource {
    PathResource::new(path).without_content()
}

fn simulate_home(simulator: &Simulator<'_>, path: &Path, owner: &User) -> CallResult<()> {
    let attributes = Attributes::mode(HOME_MODE);
    simulator.make_dirs(parent_of(path), attributes)?;
    simulator.make_dirs(path, attributes.owned_by(owner.uid, owner.gid))
}

pub struct AddUser(pub NewUser);

impl AddUser {
    pub fn refusals(&self, state: Observer<'_>) -> Vec<String> {
        let new = &self.0;
        let mut obstacles = Vec::new();
        if let Some(uid) = new.uid.filter(|_| !new.share_uid) {
            obstacles.extend(uid_conflict(state, uid));
        }
        if let Some(group) = &new.gid {
            obstacles.extend(missing_group(state, group));
        }
        if new.gets_own_group() && group_exists(state, &new.name) {
            obstacles.push(format!("the group {0} exists already, so the user needs 'gid: {0}'", new.name));
        }
        obstacles
    }

    fn home(&self) -> PathBuf {
        match &self.0.home {
            Some(home) => home.into(),
            None => Path::new(DEFAULT_HOMES).join(&self.0.name),
        }
    }
}

impl Action for AddUser {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        let name = &self.0.name;
        Resources::of(UserResource(name.clone()))
            .and(PasswordResource(name.clone()))
            .and_all(self.0.gets_own_group().then(|| GroupResource(name.clone())))
            .and_all(self.0.create_home.then(|| home_resource(self.home())))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("files that the user has made since then stay")
    }

    /// `useradd` fills a new home from `/etc/skel`.
    fn saved(&self, view: &View) -> Option<Resources> {
        let name = &self.0.name;
        let home = self.home();
        let missing = home.ancestors().take_while(|folder| self.0.create_home && !view.is_dir(folder));
        let new_folders = missing.last().map(|top| PathResource::new(top).with_tree());
        let own_group = self.0.gets_own_group().then(|| GroupResource(name.clone()));
        let group = Resources::none().and_all(own_group);
        Some(group.and(PasswordResource(name.clone())).and(UserResource(name.clone())).and_all(new_folders))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let new = &self.0;
        let name = &new.name;
        let uid = new.uid.unwrap_or_else(|| stand_in_id(name));
        let primary = new.primary_group().and_then(|group| find_group_by_id_or_name(simulator.state, &group));
        let mut gid = primary.as_ref().map_or(DEFAULT_GID, |group| group.gid);
        if new.gets_own_group() {
            // The group gets the user's number if that is free.
            let is_free = holders(simulator.state, AccountId::Group(uid)).is_empty();
            gid = if is_free { uid } else { stand_in_id(name) };
            replace_group(simulator, name, Some(new_group(name, gid)));
        }
        let user = Arc::new(User {
            name: name.clone(),
            passwd: "x".to_owned(),
            uid,
            gid,
            gecos: join_gecos(&new.gecos),
            home: self.home(),
            shell: new.shell.as_deref().unwrap_or(DEFAULT_SHELL).into(),
        });
        let groups = new.listed_groups(primary.as_ref().map(|group| group.name.as_str())).iter().cloned().collect();
        replace_user(simulator, name, Some(UserState { user: user.clone(), groups }));
        simulator.set(&PasswordResource(name.clone()), Shadow::of_new_user(new.system));
        if new.create_home {
            simulate_home(simulator, &user.home, &user)?;
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(add_user(actor.host, &self.0)?)
    }
}

/// Makes a new user's home if `useradd` did not. It only warns if something else is in the way.
pub struct EnsureHome(pub String);

impl Action for EnsureHome {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        // `AddUser` has simulated the home.
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let path = actor.host.require_user(&self.0)?.home.clone();
        if actor.host.is_dir(&path) { Ok(()) } else { actor.apply(MakeHome { user: self.0, path }) }
    }
}

pub struct ChangeUser {
    pub name: String,
    pub change: UserChange,
}

impl ChangeUser {
    pub fn refusal(&self, state: Observer<'_>) -> Option<String> {
        match &self.change {
            UserChange::Uid { uid, share: false } => uid_conflict(state, *uid),
            UserChange::Gid(group) => missing_group(state, group),
            _ => None,
        }
    }
}

impl Action for ChangeUser {
    type Output = ();

    /// `usermod` also moves the home, or gives it to the user's new ids.
    fn resources(&self, view: &View) -> Resources {
        let resources = Resources::of(UserResource(self.name.clone()));
        let old_home = view.user(&self.name).map(|user| home_resource(&user.home));
        match &self.change {
            UserChange::Uid { .. } | UserChange::Gid(_) => resources.and_all(old_home),
            UserChange::Home { path, move_content: true } => resources.and_all(old_home).and(home_resource(path)),
            _ => resources,
        }
    }

    fn undo(&self) -> Undo {
        match self.change {
            UserChange::Uid { .. } | UserChange::Gid(_) => {
                Undo::best_effort("files that were made outside the home since then keep the new id")
            }
            UserChange::Home { move_content: true, .. } => Undo::best_effort("the home comes back as a copy"),
            _ => Undo::Exact,
        }
    }

    fn saved(&self, view: &View) -> Option<Resources> {
        let UserChange::Home { path, move_content: true } = &self.change else { return None };
        let homes = view.user(&self.name).map(|user| user.home.clone()).into_iter().chain([path.into()]);
        Some(Resources::of(UserResource(self.name.clone())).and_all(homes.map(|it| PathResource::new(it).with_tree())))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let state = simulator.state;
        let Some(old) = find_user_with_groups(state, &self.name) else { return Ok(()) };
        if self.refusal(state).is_some() {
            return Ok(());
        }
        let mut new = old.clone();
        let user = Arc::make_mut(&mut new.user);
        match &self.change {
            UserChange::Name(name) => {
                user.name.clone_from(name);
                replace_user(simulator, &self.name, None);
            }
            UserChange::Uid { uid, .. } => user.uid = *uid,
            UserChange::Gid(group) => user.gid = find_group_by_id_or_name(state, group).map_or(user.gid, |it| it.gid),
            UserChange::Groups { names, append: true } => new.groups.extend(names.iter().cloned()),
            UserChange::Groups { names, append: false } => new.groups = names.iter().cloned().collect(),
            UserChange::Home { path, .. } => user.home = path.into(),
            UserChange::Shell(shell) => user.shell = shell.into(),
            UserChange::Gecos(index, text) => user.gecos = gecos_with(user, *index, text),
        }
        let user = new.user.clone();
        replace_user(simulator, &user.name, Some(new));

        let disk = state.disk();
        let Some(home) = disk.stat(&old.user.home, Links::Follow)? else { return Ok(()) };
        match self.change {
            UserChange::Home { move_content: true, .. } if disk.node(&user.home, Links::NoFollow)?.is_none() => {
                simulator.rename(&old.user.home, &user.home)
            }
            UserChange::Uid { .. } | UserChange::Gid(_) if home.uid == old.user.uid => {
                let gid = if home.gid == old.user.gid { user.gid } else { home.gid };
                simulator.set_attributes(&user.home, Attributes::KEEP.owned_by(user.uid, gid), Links::Follow)
            }
            _ => Ok(()),
        }
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let result = change_user(actor.host, &self.name, &self.change);
        // If the new home exists, `usermod` sets it, moves nothing, and fails. As in Salt, that counts as done.
        if let UserChange::Home { path, .. } = &self.change
            && actor.host.user(&self.name).is_some_and(|user| user.home == Path::new(path))
        {
            return Ok(());
        }
        Ok(result?)
    }
}

/// Makes an empty home. The owner is looked up only then, since an earlier action may change the user's ids.
pub struct MakeHome {
    pub user: String,
    pub path: PathBuf,
}

impl Action for MakeHome {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        self.path.ancestors().take_while(|folder| !view.is_dir(folder)).map(home_resource).collect()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        match find_user(simulator.state, &self.user) {
            Some(user) => simulate_home(simulator, &self.path, &user),
            None => Ok(()),
        }
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let user = actor.host.require_user(&self.user)?;
        let attributes = Attributes::mode(HOME_MODE);
        actor.host.make_dirs(parent_of(&self.path), attributes)?;
        Ok(actor.host.make_dirs(&self.path, attributes.owned_by(user.uid, user.gid))?)
    }
}

pub struct RemoveUser {
    pub name: String,
    /// Whether the home and the mail spool go too.
    pub purge: bool,
    pub force: bool,
}

impl RemoveUser {
    /// Unless it is forced, `userdel` removes the user, and then fails rather than remove somebody else's folder.
    pub fn refusal(&self, state: Observer<'_>) -> Option<String> {
        let user = find_user(state, &self.name).filter(|_| self.purge && !self.force)?;
        let home = state.disk().stat(&user.home, Links::Follow).ok()??;
        (home.uid != user.uid).then(|| format!("{} does not belong to {}", user.home.display(), user.name))
    }
}

impl Action for RemoveUser {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        let purged_user = view.user(&self.name).filter(|_| self.purge);
        // A system account's home may be a shared folder such as `/`, which must not be walked.
        let owns_home = |user: &Arc<User>| matches!(view.lstat(&user.home), Ok(Some(home)) if home.uid == user.uid);
        let purged_home = purged_user.map(|user| match owns_home(&user) {
            true => PathResource::new(&user.home).with_tree(),
            false => home_resource(&user.home),
        });
        Resources::of(UserResource(self.name.clone()))
            .and(PasswordResource(self.name.clone()))
            .and(GroupResource(self.name.clone()))
            .and_all(purged_home)
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the user's mail spool and subordinate ids are not kept")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let state = simulator.state;
        let Some(user) = find_user(state, &self.name) else { return Ok(()) };
        let removes_home = self.purge && self.refusal(state).is_none();
        replace_user(simulator, &self.name, None);
        simulator.remove(&PasswordResource(self.name.clone()));

        // The user's own group goes too, unless another user needs it.
        if let Some(group) = find_group(state, &self.name)
            && group.gid == user.gid
            && group.members.is_empty()
            && (self.force || holders(state, AccountId::PrimaryGroup(group.gid)).is_empty())
        {
            replace_group(simulator, &self.name, None);
        }
        if removes_home {
            simulator.remove_path(&user.home)?;
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(remove_user(actor.host, &self.name, self.purge, self.force)?)
    }
}
