//! Making, changing and removing groups with the shadow suite's tools.

use std::sync::Arc;

use super::Group;
use crate::{Command, Host, HostResult, View};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupChange {
    Gid { gid: u32, share: bool },
    Members(Vec<String>),
    Add(Vec<String>),
    Remove(Vec<String>),
}

impl View {
    /// The names of the groups that the name service is willing to list.
    pub fn all_group_names(&self) -> HostResult<Vec<String>> {
        self.account_names("group")
    }

    /// A group by number, or else by name.
    pub fn group_by_id_or_name(&self, text: &str) -> Option<Arc<Group>> {
        text.parse().map_or_else(|_| self.group(text), |gid| self.group_by_id(gid))
    }
}

impl Host {
    pub fn add_group(&self, name: &str, gid: Option<u32>, share_gid: bool, system: bool) -> HostResult<()> {
        let groupadd = Command::tool("groupadd")
            .args(gid.map(|gid| format!("--gid={gid}")))
            .args((share_gid && gid.is_some()).then_some("--non-unique"))
            .args(system.then_some("--system"));
        self.run_on_group(groupadd, name)
    }

    pub fn change_group(&self, name: &str, change: &GroupChange) -> HostResult<()> {
        let gpasswd = |option, value: &str| self.run_on_group(Command::tool("gpasswd").args([option, value]), name);
        match change {
            GroupChange::Gid { gid, share } => {
                let groupmod = Command::tool("groupmod").arg(format!("--gid={gid}"));
                self.run_on_group(groupmod.args(share.then_some("--non-unique")), name)
            }
            GroupChange::Members(users) => gpasswd("--members", &users.join(",")),
            GroupChange::Add(users) => each(users, |user| gpasswd("--add", user)),
            GroupChange::Remove(users) => each(users, |user| gpasswd("--delete", user)),
        }
    }

    pub fn remove_group(&self, name: &str) -> HostResult<()> {
        self.run_on_group(Command::tool("groupdel"), name)
    }

    fn run_on_group(&self, tool: Command, name: &str) -> HostResult<()> {
        self.run(&tool.args(["--", name]))?.checked().map(drop)
    }
}

/// One unknown user does not keep the others out. Gives the first error.
fn each(users: &[String], action: impl Fn(&str) -> HostResult<()>) -> HostResult<()> {
    let results: Vec<_> = users.iter().map(|user| action(user)).collect();
    results.into_iter().collect()
}
