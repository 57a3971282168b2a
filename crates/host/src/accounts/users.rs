//! Making, changing and removing users with the shadow suite's tools.

use std::collections::BTreeSet;

use super::User;
use crate::{Command, Host, HostResult, View};

/// The parts of the GECOS field, under Salt's names.
pub const GECOS_FIELDS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

/// What `useradd` is told. Whatever is `None` is left to the system's defaults.
#[derive(Clone, Debug, Default)]
pub struct NewUser {
    pub name: String,
    pub uid: Option<u32>,
    /// The primary group, by name or number.
    pub gid: Option<String>,
    /// Whether to make a group with the user's name.
    pub usergroup: Option<bool>,
    pub groups: Vec<String>,
    pub home: Option<String>,
    pub create_home: bool,
    pub shell: Option<String>,
    pub gecos: [String; 5],
    pub share_uid: bool,
    pub system: bool,
    pub no_log_init: bool,
}

impl NewUser {
    /// `useradd` refuses to make the user's own group if it exists, so one that is asked for becomes the primary.
    fn primary_group(&self) -> Option<String> {
        let own_group = (self.usergroup.is_none() && self.groups.contains(&self.name)).then(|| self.name.clone());
        self.gid.clone().or(own_group)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UserChange {
    Name(String),
    Uid {
        uid: u32,
        share: bool,
    },
    /// By name or number.
    Gid(String),
    Groups {
        names: Vec<String>,
        append: bool,
    },
    Home {
        path: String,
        move_content: bool,
    },
    Shell(String),
    /// An index of [`GECOS_FIELDS`], and its text.
    Gecos(usize, String),
}

impl User {
    /// In the order of [`GECOS_FIELDS`].
    pub fn gecos_fields(&self) -> [String; 5] {
        let mut parts = self.gecos.splitn(5, ',');
        std::array::from_fn(|_| parts.next().unwrap_or_default().to_owned())
    }
}

fn join_gecos(fields: &[String; 5]) -> String {
    fields.join(",").trim_end_matches(',').to_owned()
}

impl View {
    /// The names of all a user's groups, with the primary one.
    pub fn group_names(&self, user: &User) -> BTreeSet<String> {
        user.group_ids().into_iter().filter_map(|gid| Some(self.group_by_id(gid)?.name.clone())).collect()
    }

    /// The names of the users that the name service is willing to list.
    pub fn user_names(&self) -> HostResult<Vec<String>> {
        self.account_names("passwd")
    }

    pub(super) fn account_names(&self, database: &str) -> HostResult<Vec<String>> {
        let entries = self.query_tool("getent", &[database])?;
        Ok(entries.lines().filter_map(|line| Some(line.split_once(':')?.0.to_owned())).collect())
    }
}

impl Host {
    pub fn add_user(&self, new: &NewUser) -> HostResult<()> {
        let mut new = NewUser { gid: new.primary_group(), ..new.clone() };
        // As in Salt, the primary group alone does not make the user one of its listed members.
        let primary = new.gid.as_deref().and_then(|gid| self.group_by_id_or_name(gid));
        if primary.is_some_and(|primary| new.groups.iter().all(|group| *group == primary.name)) {
            new.groups.clear();
        }
        self.run(&Command::tool("useradd").args(useradd_arguments(&new)))?.checked().map(drop)
    }

    pub fn change_user(&self, name: &str, change: &UserChange) -> HostResult<()> {
        let (option, value, flag) = match change {
            UserChange::Name(new) => ("--login", new.clone(), None),
            UserChange::Uid { uid, share } => ("--uid", uid.to_string(), share.then_some("--non-unique")),
            UserChange::Gid(group) => ("--gid", group.clone(), None),
            UserChange::Groups { names, append } => ("--groups", names.join(","), append.then_some("--append")),
            UserChange::Home { path, move_content } => ("--home", path.clone(), move_content.then_some("--move-home")),
            UserChange::Shell(shell) => ("--shell", shell.clone(), None),
            UserChange::Gecos(index, text) => {
                let mut fields = self.require_user(name)?.gecos_fields();
                fields.get_mut(*index).into_iter().for_each(|field| field.clone_from(text));
                ("--comment", join_gecos(&fields), None)
            }
        };
        let usermod = Command::tool("usermod").args([option, &value]).args(flag).args(["--", name]);
        self.run(&usermod)?.checked().map(drop)
    }

    /// `purge` also removes the home and the mail spool; `force` removes a user who is logged in.
    pub fn remove_user(&self, name: &str, purge: bool, force: bool) -> HostResult<()> {
        const HOME_NOT_REMOVED: i32 = 12;
        let flags = [purge.then_some("--remove"), force.then_some("--force")];
        let output = self.run(&Command::tool("userdel").args(flags.into_iter().flatten()).args(["--", name]))?;
        // Some versions give this code merely because there was no mail spool.
        if output.code == HOME_NOT_REMOVED && output.stderr.lines().all(|line| line.contains("mail")) {
            return Ok(());
        }
        output.checked().map(drop)
    }
}

fn useradd_arguments(new: &NewUser) -> Vec<String> {
    let gid = new.primary_group();
    let flags = [
        ("--user-group", gid.is_none() && new.usergroup == Some(true)),
        ("--no-user-group", new.usergroup == Some(false)),
        ("--create-home", new.create_home),
        ("-M", !new.create_home),
        ("--non-unique", new.share_uid && new.uid.is_some()),
        ("--system", new.system),
        ("--no-log-init", new.no_log_init),
    ];
    let options = [
        ("--uid", new.uid.map(|uid| uid.to_string())),
        ("--gid", gid),
        ("--groups", Some(new.groups.join(","))),
        ("--home-dir", new.home.clone()),
        ("--shell", new.shell.clone()),
        ("--comment", Some(join_gecos(&new.gecos))),
    ];
    let flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned());
    let given =
        |(option, value): (&str, Option<String>)| Some(format!("{option}={}", value.filter(|v| !v.is_empty())?));
    flags.chain(options.into_iter().filter_map(given)).chain(["--".to_owned(), new.name.clone()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_can_become_an_option() {
        let gecos = ["-Ida", "", "12", "", ""].map(str::to_owned);
        let new = NewUser { name: "-x".into(), groups: vec!["-x".into(), "adm".into()], gecos, ..NewUser::default() };
        assert_eq!(useradd_arguments(&new), ["-M", "--gid=-x", "--groups=-x,adm", "--comment=-Ida,,12", "--", "-x"]);
    }
}
