//! How an account differs from what `user.present` asks for.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use natron_engine::{Observer, fail};
use natron_host::accounts::User;
use natron_model::CallResult;
use natron_value::{Map, Value};

use super::arguments::Present;
use crate::accounts::client::crypt::hash_password_like;
use crate::accounts::client::shadow::{Ageing, Shadow, ShadowChange};
use crate::accounts::client::users::{GECOS_FIELDS, NewUser, UserChange, gecos_fields};
use crate::accounts::functions::check_gecos;
use crate::accounts::lookup::{find_group, find_group_by_id_or_name, group_names};
use crate::accounts::resources::PasswordResource;

/// What reports show in place of a password's hash.
pub const REDACTED: &str = "XXX-REDACTED-XXX";

pub enum UserDifference {
    Account(UserChange),
    MissingHome(String),
    Password(ShadowChange),
}

impl UserDifference {
    /// A key and a value for comments.
    pub fn shown(&self) -> (&'static str, Value) {
        match self {
            UserDifference::MissingHome(path) => ("homeDoesNotExist", path.into()),
            UserDifference::Account(change) => match change {
                UserChange::Name(name) => ("name", name.into()),
                UserChange::Uid { uid, .. } => ("uid", (*uid).into()),
                UserChange::Gid(group) => ("gid", group.into()),
                UserChange::Groups { names, .. } => ("groups", names.clone().into()),
                UserChange::Home { path, .. } => ("home", path.into()),
                UserChange::Shell(shell) => ("shell", shell.into()),
                UserChange::Gecos(index, text) => (GECOS_FIELDS[*index], text.into()),
            },
            UserDifference::Password(change) => match change {
                ShadowChange::Hash(_) => ("passwd", REDACTED.into()),
                ShadowChange::Empty => ("empty_password", true.into()),
                ShadowChange::Locked(locked) => ("password_lock", (*locked).into()),
                ShadowChange::Days(field, days) => (argument_name(*field), (*days).into()),
            },
        }
    }
}

fn argument_name(field: Ageing) -> &'static str {
    match field {
        Ageing::LastChange => "date",
        Ageing::Minimum => "mindays",
        Ageing::Maximum => "maxdays",
        Ageing::Warning => "warndays",
        Ageing::Inactive => "inactdays",
        Ageing::Expiry => "expire",
    }
}

/// The arguments, with the groups looked up and the password hashed.
pub struct WantedUser {
    pub args: Rc<Present>,
    /// Those of `groups` and `optional_groups` that exist.
    groups: BTreeSet<String>,
    /// Those of `groups` that do not.
    pub missing_groups: Vec<String>,
    hash: Option<String>,
}

impl WantedUser {
    pub fn new(state: Observer<'_>, args: Rc<Present>) -> CallResult<WantedUser> {
        let hash = match &args.password.0 {
            Some(_) if args.empty_password => None,
            Some(password) if args.hash_password => {
                let current = state.current(&PasswordResource(args.name.clone()))?;
                Some(hash_password_like(password, current.as_ref().map_or("", |shadow| &shadow.hash))?)
            }
            // A block scalar of YAML ends in a line break.
            Some(hash) => Some(hash.trim_end().to_owned()),
            None => None,
        };

        let real_name = |given: &String| Some(find_group_by_id_or_name(state, given)?.name.clone());
        let mut groups: BTreeSet<_> = args.optional_groups.0.iter().filter_map(real_name).collect();
        let mut missing_groups = Vec::new();
        for given in args.groups.iter().flat_map(|groups| &groups.0) {
            if let Some(name) = real_name(given) {
                groups.insert(name);
            } else {
                missing_groups.push(given.clone());
            }
        }

        let wanted = WantedUser { args, groups, missing_groups, hash };
        for (index, text) in wanted.gecos() {
            check_gecos(index, text)?;
        }
        Ok(wanted)
    }

    /// The parts of the GECOS field that are given, by their index.
    fn gecos(&self) -> impl Iterator<Item = (usize, &String)> {
        let Present { fullname, roomnumber, workphone, homephone, other, .. } = &*self.args;
        let fields = [fullname, roomnumber, workphone, homephone, other].into_iter().enumerate();
        fields.filter_map(|(index, text)| Some((index, text.as_ref()?)))
    }

    /// The numbers of days that are given.
    fn ageing(&self) -> impl Iterator<Item = (Ageing, i64)> {
        let args = &self.args;
        let fields = [
            (Ageing::LastChange, args.date.0),
            (Ageing::Minimum, args.mindays.0),
            (Ageing::Maximum, args.maxdays.0),
            (Ageing::Inactive, args.inactdays.0),
            (Ageing::Warning, args.warndays.0),
            (Ageing::Expiry, args.expire.0.filter(|day| *day != 0)),
        ];
        fields.into_iter().filter_map(|(field, days)| Some((field, days?)))
    }

    pub fn new_user(&self) -> NewUser {
        let args = &self.args;
        let mut gecos: [String; 5] = Default::default();
        for (index, text) in self.gecos() {
            gecos[index].clone_from(text);
        }
        NewUser {
            name: args.name.clone(),
            uid: args.uid.0,
            gid: args.gid.0.clone(),
            usergroup: args.usergroup,
            groups: self.groups.iter().chain(&self.missing_groups).cloned().collect(),
            home: args.home.0.clone(),
            create_home: args.createhome,
            shell: args.shell.0.clone(),
            gecos,
            share_uid: !args.unique,
            system: args.system,
            no_log_init: args.nologinit,
        }
    }

    /// What the changes of a new user say about its password.
    pub fn password_report(&self) -> Map {
        let mut report = Map::new();
        if self.args.empty_password {
            report.insert("password", "");
        } else if self.hash.is_some() {
            report.insert("password", REDACTED);
        }
        for (field, days) in self.ageing() {
            if days != 0 || field == Ageing::LastChange {
                report.insert(argument_name(field), days);
            }
        }
        report
    }

    /// In the order in which they are shown and put right.
    pub fn differences(&self, state: Observer<'_>, user: &User) -> CallResult<Vec<UserDifference>> {
        let args = &self.args;
        let mut differences: Vec<_> = self.id_changes(state, user).into_iter().map(UserDifference::Account).collect();

        let home = args.home.0.clone().unwrap_or_else(|| user.home.to_string_lossy().into_owned());
        if args.home.0.is_some() && Path::new(&home) != user.home {
            let change = UserChange::Home { path: home.clone(), move_content: args.persist_home };
            differences.push(UserDifference::Account(change));
        }
        if args.createhome && !state.disk().is_dir(Path::new(&home)).unwrap_or(false) {
            differences.push(UserDifference::MissingHome(home));
        }
        if let Some(shell) = &args.shell.0
            && Path::new(shell) != user.shell
        {
            differences.push(UserDifference::Account(UserChange::Shell(shell.clone())));
        }
        if manages_password(args) {
            let Some(shadow) = state.current(&PasswordResource(user.name.clone()))? else {
                return fail(format!("/etc/shadow has no entry for {}", user.name));
            };
            differences.extend(self.password_changes(Some(&shadow)).into_iter().map(UserDifference::Password));
        }
        let current_gecos = gecos_fields(user);
        for (index, text) in self.gecos() {
            if current_gecos[index] != *text {
                differences.push(UserDifference::Account(UserChange::Gecos(index, text.clone())));
            }
        }
        Ok(differences)
    }

    /// The changes to the user's id, primary group and further groups.
    fn id_changes(&self, state: Observer<'_>, user: &User) -> Vec<UserChange> {
        let args = &self.args;
        let mut changes = Vec::new();
        if let Some(uid) = args.uid.0.filter(|uid| *uid != user.uid) {
            changes.push(UserChange::Uid { uid, share: !args.unique });
        }
        let primary = match &args.gid.0 {
            None if args.usergroup == Some(true) => find_group(state, &args.name).map(|group| group.name.clone()),
            given => given.clone(),
        };
        let gid_of = |group: &str| group.parse().ok().or_else(|| Some(find_group(state, group)?.gid));
        let primary_gid = primary.as_deref().and_then(gid_of);
        if primary_gid != Some(user.gid) {
            changes.extend(primary.map(UserChange::Gid));
        }
        changes.extend(self.membership_change(state, user, primary_gid.unwrap_or(user.gid)));
        changes
    }

    /// Groups are compared by number, since two names can share one. The primary group never counts.
    fn membership_change(&self, state: Observer<'_>, user: &User, primary_gid: u32) -> Option<UserChange> {
        let gid_of = |name: &String| find_group(state, name).map(|group| group.gid);
        let current = group_names(state, user);
        let is_list_given = self.args.groups.is_some() || !self.groups.is_empty();
        let keeps_current = !(is_list_given && self.args.remove_groups);

        let mut names = self.groups.clone();
        if keeps_current {
            names.extend(current.iter().cloned());
        }
        names.retain(|name| gid_of(name) != Some(primary_gid));
        let wanted_gids: BTreeSet<_> = names.iter().filter_map(gid_of).collect();

        // A group with the user's name counts only if it is asked for.
        let counted = current.iter().filter(|name| **name != user.name || names.contains(*name));
        let mut held_gids: BTreeSet<_> = counted.filter_map(gid_of).collect();
        held_gids.remove(&primary_gid);
        held_gids.remove(&user.gid);

        if wanted_gids == held_gids {
            return None;
        }
        Some(UserChange::Groups { names: names.into_iter().collect(), append: !self.args.remove_groups })
    }

    /// `current` is `None` for a user that is yet to be made. That one is locked, and has the host's default ageing.
    pub fn password_changes(&self, current: Option<&Shadow>) -> Vec<ShadowChange> {
        let args = &self.args;
        let current_hash = current.map_or("!", |shadow| &shadow.hash);
        let is_unset = matches!(current_hash, "!" | "!!");
        // Locking puts a `!` before the hash, which then is still the right one.
        let is_current = |hash: &str| {
            hash == current_hash || (args.password_lock == Some(true) && current_hash.strip_prefix('!') == Some(hash))
        };
        let new_hash = self.hash.as_deref().filter(|hash| !is_current(hash) && (args.enforce_password || is_unset));
        let empties = args.empty_password && !is_current("");

        let mut changes = Vec::new();
        if let Some(hash) = new_hash {
            changes.push(ShadowChange::Hash(hash.to_owned()));
        }
        if empties {
            changes.push(ShadowChange::Empty);
        }
        for (field, days) in self.ageing() {
            // A new password moves the day of the last change, so a given day has to be set again.
            let will_move = field == Ageing::LastChange && (new_hash.is_some() || empties);
            if will_move || current.is_none_or(|shadow| shadow.days(field) != days) {
                changes.push(ShadowChange::Days(field, days));
            }
        }
        let will_be_locked = !empties && new_hash.unwrap_or(current_hash).starts_with('!');
        if let Some(locked) = args.password_lock.filter(|locked| *locked != will_be_locked) {
            changes.push(ShadowChange::Locked(locked));
        }
        changes
    }

    /// Fails if the user would get a new id that the arguments do not allow.
    pub fn check_id_changes(&self, user: &User, differences: &[UserDifference]) -> CallResult<()> {
        let mut refusals = String::new();
        for difference in differences {
            let old = match difference {
                UserDifference::Account(UserChange::Uid { .. }) if !self.args.allow_uid_change => user.uid,
                UserDifference::Account(UserChange::Gid(_)) if !self.args.allow_gid_change => user.gid,
                _ => continue,
            };
            let (key, new) = difference.shown();
            refusals += &format!(
                "\n- Changing {key} ({old} -> {new}) not permitted, set allow_{key}_change to True to force this \
                 change. Note that this will not change file ownership."
            );
        }
        if refusals.is_empty() {
            return Ok(());
        }
        fail(format!("Encountered error checking for needed changes. Additional info follows:\n{refusals}"))
    }
}

/// Whether the arguments say anything of the password or its ageing. Only then is the shadow file read.
pub fn manages_password(args: &Present) -> bool {
    let expire = args.expire.0.filter(|day| *day != 0);
    let days = [args.date.0, args.mindays.0, args.maxdays.0, args.inactdays.0, args.warndays.0, expire];
    args.password.0.is_some() || args.empty_password || args.password_lock.is_some() || days.iter().any(Option::is_some)
}
