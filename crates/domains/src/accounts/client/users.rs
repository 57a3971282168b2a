//! Making, changing and removing users with the shadow suite's tools.

use natron_host::accounts::User;
use natron_host::{Command, Host, HostResult, View};

use super::{all_names, local_names_with_id, run_on_account};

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
    pub fn primary_group(&self) -> Option<String> {
        let own_group = (self.usergroup.is_none() && self.groups.contains(&self.name)).then(|| self.name.clone());
        self.gid.clone().or(own_group)
    }

    /// Whether `useradd` makes a group with the user's name, as it does by default on Debian and Red Hat.
    pub fn gets_own_group(&self) -> bool {
        self.primary_group().is_none() && self.usergroup != Some(false)
    }

    /// The groups that are to list the user. As in Salt, the primary group does not if it is the only one.
    pub fn listed_groups(&self, primary: Option<&str>) -> &[String] {
        let has_only_primary = self.groups.iter().all(|group| Some(group.as_str()) == primary);
        if has_only_primary { &[] } else { &self.groups }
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

/// In the order of [`GECOS_FIELDS`].
pub fn gecos_fields(user: &User) -> [String; 5] {
    split_gecos(&user.gecos)
}

pub fn split_gecos(gecos: &str) -> [String; 5] {
    let mut parts = gecos.splitn(5, ',');
    std::array::from_fn(|_| parts.next().unwrap_or_default().to_owned())
}

pub fn join_gecos(fields: &[String; 5]) -> String {
    fields.join(",").trim_end_matches(',').to_owned()
}

/// The user's whole GECOS field, with one of its parts replaced.
pub fn gecos_with(user: &User, index: usize, text: &str) -> String {
    let mut fields = gecos_fields(user);
    if let Some(field) = fields.get_mut(index) {
        text.clone_into(field);
    }
    join_gecos(&fields)
}

/// The names of the users that the name service is willing to list.
pub fn all_user_names(view: &View) -> HostResult<Vec<String>> {
    all_names(view, "passwd")
}

pub fn local_users_with_uid(view: &View, uid: u32) -> HostResult<Vec<String>> {
    local_names_with_id(view, "/etc/passwd", 2, uid)
}

/// The local users whose primary group has this id.
pub fn local_users_with_gid(view: &View, gid: u32) -> HostResult<Vec<String>> {
    local_names_with_id(view, "/etc/passwd", 3, gid)
}

pub fn add_user(host: &Host, new: &NewUser) -> HostResult<()> {
    let gid = new.primary_group();
    let primary = gid.as_deref().and_then(|gid| host.group_by_id_or_name(gid));
    let groups = new.listed_groups(primary.as_ref().map(|group| group.name.as_str())).to_vec();
    let options = useradd_options(&NewUser { gid, groups, ..new.clone() });
    run_on_account(host, Command::tool("useradd").args(options), &new.name)
}

pub fn change_user(host: &Host, name: &str, change: &UserChange) -> HostResult<()> {
    let (option, value, flag) = match change {
        UserChange::Name(new) => ("--login", new.clone(), None),
        UserChange::Uid { uid, share } => ("--uid", uid.to_string(), share.then_some("--non-unique")),
        UserChange::Gid(group) => ("--gid", group.clone(), None),
        UserChange::Groups { names, append } => ("--groups", names.join(","), append.then_some("--append")),
        UserChange::Home { path, move_content } => ("--home", path.clone(), move_content.then_some("--move-home")),
        UserChange::Shell(shell) => ("--shell", shell.clone(), None),
        UserChange::Gecos(index, text) => {
            let user = host.require_user(name)?;
            ("--comment", gecos_with(&user, *index, text), None)
        }
    };
    run_on_account(host, Command::tool("usermod").args([option, &value]).args(flag), name)
}

/// `purge` also removes the home and the mail spool; `force` removes a user who is logged in.
pub fn remove_user(host: &Host, name: &str, purge: bool, force: bool) -> HostResult<()> {
    const HOME_NOT_REMOVED: i32 = 12;
    let userdel =
        Command::tool("userdel").args(purge.then_some("--remove")).args(force.then_some("--force")).args(["--", name]);
    let output = host.run(&userdel)?;
    // Some versions give this code merely because there was no mail spool.
    if output.code == HOME_NOT_REMOVED && output.stderr.lines().all(|line| line.contains("mail")) {
        return Ok(());
    }
    output.checked()?;
    Ok(())
}

fn useradd_options(new: &NewUser) -> Vec<String> {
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
    let values = [
        ("--uid", new.uid.map(|uid| uid.to_string())),
        ("--gid", gid),
        ("--groups", Some(new.groups.join(","))),
        ("--home-dir", new.home.clone()),
        ("--shell", new.shell.clone()),
        ("--comment", Some(join_gecos(&new.gecos))),
    ];
    let mut options = Vec::new();
    for (flag, is_set) in flags {
        if is_set {
            options.push(flag.to_owned());
        }
    }
    for (option, value) in values {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            options.push(format!("{option}={value}"));
        }
    }
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_can_become_an_option() {
        let gecos = ["-Ida", "", "12", "", ""].map(str::to_owned);
        let new = NewUser { name: "-x".into(), groups: vec!["-x".into(), "adm".into()], gecos, ..NewUser::default() };
        assert_eq!(useradd_options(&new), ["-M", "--gid=-x", "--groups=-x,adm", "--comment=-Ida,,12"]);
    }
}
