//! How an account differs from what `user.present` asks for.

use std::collections::BTreeSet;
use std::path::Path;

use natron_engine::fail;
use natron_host::accounts::{
    Ageing, GECOS_FIELDS, NewUser, Shadow, ShadowChange, User, UserChange, hash_password_like,
};
use natron_host::fs::Attributes;
use natron_host::{Host, HostResult, View};
use natron_model::CallResult;
use natron_value::{Map, Value};

use super::Present;
use crate::accounts::functions::check_gecos;

pub const REDACTED: &str = "XXX-REDACTED-XXX";

/// The arguments, with the groups looked up and the password hashed.
pub struct Wanted {
    pub args: Present,
    /// Those of `groups` and `optional_groups` that exist.
    groups: BTreeSet<String>,
    /// Those of `groups` that do not.
    pub missing_groups: Vec<String>,
    hash: Option<String>,
}

pub enum Difference {
    Account(UserChange),
    MissingHome(String),
    /// With the name of its argument.
    Password(&'static str, ShadowChange),
}

impl Difference {
    /// A key and a value for comments.
    pub fn shown(&self) -> (&'static str, Value) {
        match self {
            Difference::MissingHome(path) => ("homeDoesNotExist", path.into()),
            Difference::Account(change) => match change {
                UserChange::Name(name) => ("name", name.into()),
                UserChange::Uid { uid, .. } => ("uid", (*uid).into()),
                UserChange::Gid(group) => ("gid", group.into()),
                UserChange::Groups { names, .. } => ("groups", names.clone().into()),
                UserChange::Home { path, .. } => ("home", path.into()),
                UserChange::Shell(shell) => ("shell", shell.into()),
                UserChange::Gecos(index, text) => (GECOS_FIELDS[*index], text.into()),
            },
            Difference::Password(key, change) => match change {
                ShadowChange::Hash(_) => (key, REDACTED.into()),
                ShadowChange::Empty => (key, true.into()),
                ShadowChange::Locked(locked) => (key, (*locked).into()),
                ShadowChange::Days(_, days) => (key, (*days).into()),
            },
        }
    }

    pub fn missing_home(&self) -> Option<&str> {
        if let Difference::MissingHome(path) = self { Some(path) } else { None }
    }

    pub fn mend(&self, host: &Host, name: &str) -> HostResult<()> {
        match self {
            Difference::Account(change) => host.change_user(name, change),
            Difference::Password(_, change) => host.change_shadow(name, change),
            Difference::MissingHome(path) => {
                let user = host.require_user(name)?;
                let folder = Attributes::mode(0o755);
                Path::new(path).parent().map(|parent| host.make_dirs(parent, folder)).transpose()?;
                host.make_dirs(path, folder.owned_by(user.uid, user.gid))
            }
        }
    }
}

impl Wanted {
    pub fn new(view: &View, args: Present) -> CallResult<Wanted> {
        let hash = match args.password.0.clone().filter(|_| !args.empty_password) {
            Some(password) if args.hash_password => {
                let current = view.shadow(&args.name)?.map(|shadow| shadow.hash).unwrap_or_default();
                Some(hash_password_like(&password, &current)?)
            }
            // A block scalar ends in a line break.
            hash => hash.map(|hash| hash.trim_end().to_owned()),
        };
        let existing = |name: &String| Some(view.group_by_id_or_name(name)?.name.clone());
        let required = args.groups.iter().flat_map(|groups| &groups.0);
        let missing_groups = required.clone().filter(|name| existing(name).is_none()).cloned().collect();
        let groups = required.chain(&args.optional_groups.0).filter_map(existing).collect();
        let wanted = Wanted { args, groups, missing_groups, hash };
        wanted.gecos().try_for_each(|(index, text)| check_gecos(index, text))?;
        Ok(wanted)
    }

    /// The fields that are given, by their index.
    fn gecos(&self) -> impl Iterator<Item = (usize, &String)> {
        let Present { fullname, roomnumber, workphone, homephone, other, .. } = &self.args;
        let fields = [fullname, roomnumber, workphone, homephone, other].into_iter().enumerate();
        fields.filter_map(|(index, text)| Some((index, text.as_ref()?)))
    }

    fn ageing(&self) -> impl Iterator<Item = (&'static str, Ageing, i64)> {
        let args = &self.args;
        let fields = [
            ("date", Ageing::LastChange, args.date.0),
            ("mindays", Ageing::Minimum, args.mindays.0),
            ("maxdays", Ageing::Maximum, args.maxdays.0),
            ("inactdays", Ageing::Inactive, args.inactdays.0),
            ("warndays", Ageing::Warning, args.warndays.0),
            ("expire", Ageing::Expiry, args.expire.0.filter(|day| *day != 0)),
        ];
        fields.into_iter().filter_map(|(key, field, days)| Some((key, field, days?)))
    }

    pub fn new_user(&self) -> NewUser {
        let args = &self.args;
        let mut gecos: [String; 5] = Default::default();
        self.gecos().for_each(|(index, text)| gecos[index].clone_from(text));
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
    pub fn password_settings(&self) -> Map {
        let password = if self.args.empty_password { Some("") } else { self.hash.as_ref().map(|_| REDACTED) };
        let days = self.ageing().filter(|(key, _, days)| *days != 0 || *key == "date");
        let password = password.map(|shown| ("password", Value::from(shown)));
        password.into_iter().chain(days.map(|(key, _, days)| (key, days.into()))).collect()
    }

    /// In the order in which they are shown and mended.
    pub fn differences(&self, view: &View, user: &User) -> HostResult<Vec<Difference>> {
        let args = &self.args;
        let own_group = (args.usergroup == Some(true) && args.gid.0.is_none()).then(|| view.group(&args.name));
        let primary = own_group.flatten().map(|group| group.name.clone()).or(args.gid.0.clone());
        let gid_of = |group: &String| group.parse().ok().or_else(|| Some(view.group(group)?.gid));
        let account = [
            args.uid.0.filter(|uid| *uid != user.uid).map(|uid| UserChange::Uid { uid, share: !args.unique }),
            primary.clone().filter(|group| gid_of(group) != Some(user.gid)).map(UserChange::Gid),
            self.group_change(view, user, primary.as_ref().and_then(gid_of).unwrap_or(user.gid)),
            (args.home.0.clone())
                .filter(|path| Path::new(path) != user.home)
                .map(|path| UserChange::Home { path, move_content: args.persist_home }),
        ];
        let mut differences: Vec<_> = account.into_iter().flatten().map(Difference::Account).collect();

        let home = args.home.0.clone().unwrap_or_else(|| user.home.to_string_lossy().into_owned());
        differences.extend((args.createhome && !view.is_dir(&home)).then_some(Difference::MissingHome(home)));
        let shell = args.shell.0.clone().filter(|shell| Path::new(shell) != user.shell);
        differences.extend(shell.map(UserChange::Shell).map(Difference::Account));
        if self.hash.is_some() || args.empty_password || args.password_lock.is_some() || self.ageing().next().is_some()
        {
            let shadow = view.shadow(&user.name)?;
            let missing = || natron_host::HostError::other(format!("/etc/shadow has no entry for {}", user.name));
            differences.extend(self.password_differences(&shadow.ok_or_else(missing)?));
        }
        let current = user.gecos_fields();
        let gecos = self.gecos().filter(|(index, text)| current[*index] != **text);
        differences.extend(gecos.map(|(index, text)| Difference::Account(UserChange::Gecos(index, text.clone()))));
        Ok(differences)
    }

    /// Groups are compared by number, since two names can share one. The primary group never counts.
    fn group_change(&self, view: &View, user: &User, primary: u32) -> Option<UserChange> {
        let gid = |name: &String| view.group(name).map(|group| group.gid);
        let current = view.group_names(user);
        let is_listed = self.args.groups.is_some() || !self.groups.is_empty();
        let kept = current.iter().filter(|_| !(is_listed && self.args.remove_groups));
        let names: BTreeSet<_> = self.groups.iter().chain(kept).filter(|name| gid(name) != Some(primary)).collect();

        let wanted: BTreeSet<_> = names.iter().copied().filter_map(gid).collect();
        // Nor does a group with the user's name, unless it is asked for.
        let counts = |name: &&String| **name != user.name || names.contains(name);
        let held = current.iter().filter(counts).filter_map(gid).filter(|gid| ![primary, user.gid].contains(gid));
        (wanted != held.collect()).then(|| UserChange::Groups {
            names: names.into_iter().cloned().collect(),
            append: !self.args.remove_groups,
        })
    }

    fn password_differences(&self, shadow: &Shadow) -> Vec<Difference> {
        let args = &self.args;
        let is_unset = matches!(&*shadow.hash, "!" | "!!");
        // Locking puts a `!` before the hash, which then is still the right one.
        let is_current = |hash: &String| {
            *hash == shadow.hash || (args.password_lock == Some(true) && shadow.hash.strip_prefix('!') == Some(hash))
        };
        let hash = self.hash.as_ref().filter(|hash| !is_current(hash) && (args.enforce_password || is_unset));
        let empties = args.empty_password && !is_current(&String::new());
        let will_be_locked = !empties && hash.map_or(shadow.is_locked(), |hash| hash.starts_with('!'));

        let mut changes = Vec::new();
        changes.extend(hash.map(|hash| ("passwd", ShadowChange::Hash(hash.clone()))));
        changes.extend(empties.then_some(("empty_password", ShadowChange::Empty)));
        // A new hash moves the day of the last change, so a given one has to be set again.
        let is_stale =
            |field, days| shadow.days(field) != days || (field == Ageing::LastChange && (hash.is_some() || empties));
        let days = self.ageing().filter(|(_, field, days)| is_stale(*field, *days));
        changes.extend(days.map(|(key, field, days)| (key, ShadowChange::Days(field, days))));
        let lock = args.password_lock.filter(|locked| *locked != will_be_locked);
        changes.extend(lock.map(|locked| ("password_lock", ShadowChange::Locked(locked))));
        changes.into_iter().map(|(key, change)| Difference::Password(key, change)).collect()
    }

    pub fn refuse_new_ids(&self, user: &User, differences: &[Difference]) -> CallResult<()> {
        let refusal = |(key, new): (&str, Value)| {
            let old = match key {
                "uid" if !self.args.allow_uid_change => user.uid,
                "gid" if !self.args.allow_gid_change => user.gid,
                _ => return None,
            };
            Some(format!(
                "\n- Changing {key} ({old} -> {new}) not permitted, set allow_{key}_change to True to force this \
                 change. Note that this will not change file ownership."
            ))
        };
        match differences.iter().map(Difference::shown).filter_map(refusal).collect::<String>() {
            none if none.is_empty() => Ok(()),
            refusals => {
                fail(format!("Encountered error checking for needed changes. Additional info follows:\n{refusals}"))
            }
        }
    }
}
