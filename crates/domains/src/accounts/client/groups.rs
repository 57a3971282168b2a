//! Making, changing and removing groups with the shadow suite's tools.

use natron_host::{Command, Host, HostResult, View};

use super::{all_names, local_names_with_id, run_on_account};

/// What `groupadd` is told.
pub struct NewGroup {
    pub name: String,
    pub gid: Option<u32>,
    pub share_gid: bool,
    pub system: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupChange {
    Gid { gid: u32, share: bool },
    Members(Vec<String>),
    Add(Vec<String>),
    Remove(Vec<String>),
}

/// The names of the groups that the name service is willing to list.
pub fn all_group_names(view: &View) -> HostResult<Vec<String>> {
    all_names(view, "group")
}

pub fn local_groups_with_gid(view: &View, gid: u32) -> HostResult<Vec<String>> {
    local_names_with_id(view, "/etc/group", 2, gid)
}

pub fn add_group(host: &Host, new: &NewGroup) -> HostResult<()> {
    let groupadd = Command::tool("groupadd")
        .args(new.gid.map(|gid| format!("--gid={gid}")))
        .args((new.share_gid && new.gid.is_some()).then_some("--non-unique"))
        .args(new.system.then_some("--system"));
    run_on_account(host, groupadd, &new.name)
}

pub fn change_group(host: &Host, name: &str, change: &GroupChange) -> HostResult<()> {
    let gpasswd = |option, value: &str| run_on_account(host, Command::tool("gpasswd").args([option, value]), name);
    match change {
        GroupChange::Gid { gid, share } => {
            let groupmod = Command::tool("groupmod").arg(format!("--gid={gid}")).args(share.then_some("--non-unique"));
            run_on_account(host, groupmod, name)
        }
        GroupChange::Members(users) => gpasswd("--members", &users.join(",")),
        GroupChange::Add(users) => for_every(users, |user| gpasswd("--add", user)),
        GroupChange::Remove(users) => for_every(users, |user| gpasswd("--delete", user)),
    }
}

pub fn remove_group(host: &Host, name: &str) -> HostResult<()> {
    run_on_account(host, Command::tool("groupdel"), name)
}

/// Goes on after an error, so that one unknown user does not keep the others out. Gives the first error.
fn for_every(users: &[String], change: impl Fn(&str) -> HostResult<()>) -> HostResult<()> {
    let results: Vec<_> = users.iter().map(|user| change(user)).collect();
    results.into_iter().collect()
}
