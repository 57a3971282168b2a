//! `update-alternatives`. Red Hat's `alternatives` goes by this name too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use natron_host::{Command, Host, Output, View};
use natron_model::{CallError, CallResult};

use crate::support::fields::{operand, said};

const TOOL: &str = "update-alternatives";
const DATABASES: [&str; 3] = ["/var/lib/dpkg/alternatives", "/var/lib/alternatives", "/var/lib/rpm/alternatives"];

/// The alternatives for one job, and which of them is chosen.
#[derive(Clone, Default)]
pub struct LinkGroup {
    pub is_automatic: bool,
    /// The link that the group provides, such as `/usr/bin/editor`.
    pub link: Option<String>,
    /// The path that it points to.
    pub current: Option<String>,
    /// The priority of each path.
    pub choices: BTreeMap<String, Option<i32>>,
}

impl LinkGroup {
    pub fn read(view: &View, name: &str) -> CallResult<Option<LinkGroup>> {
        let output = display(view, name)?;
        let group = LinkGroup::parse(&output.stdout);
        if !output.success() || group.choices.is_empty() {
            return Ok(None);
        }
        Ok(Some(LinkGroup { link: provided_link(view, name)?, current: current_path(view, name)?, ..group }))
    }

    fn parse(display: &str) -> LinkGroup {
        let heading = display.lines().next().unwrap_or_default();
        let is_automatic = heading.ends_with(" auto mode") || heading.ends_with(" is auto.");
        let mut choices = BTreeMap::new();
        for line in display.lines().filter(|line| line.starts_with('/')) {
            let Some((path, details)) = line.rsplit_once(" - ") else { continue };
            let priority = details.rsplit(' ').next().and_then(|number| number.parse().ok());
            choices.insert(path.to_owned(), priority);
        }
        LinkGroup { is_automatic, choices, ..LinkGroup::default() }
    }

    pub fn has(&self, path: &str) -> bool {
        self.choices.contains_key(path)
    }
}

/// What the tool is told to do to a group.
pub enum GroupEdit {
    Install { link: String, path: String, priority: i32 },
    Remove { path: String },
    Set { path: String },
    Auto,
}

/// Gives what the tool printed.
pub fn edit(host: &Host, name: &str, edit: &GroupEdit) -> CallResult<String> {
    let name = group_name(name)?;
    let tool = Command::tool(TOOL);
    let command = match edit {
        GroupEdit::Install { link, path, priority } => {
            tool.args(["--install", operand("link", link)?, name, operand("path", path)?, &priority.to_string()])
        }
        GroupEdit::Remove { path } => tool.args(["--remove", name, operand("path", path)?]),
        GroupEdit::Set { path } => tool.args(["--set", name, operand("path", path)?]),
        GroupEdit::Auto => tool.args(["--auto", name]),
    };
    said(host.run(&command)?)
}

pub fn display(view: &View, name: &str) -> CallResult<Output> {
    Ok(view.query(&Command::tool(TOOL).args(["--display", group_name(name)?]))?)
}

pub fn provided_link(view: &View, name: &str) -> CallResult<Option<String>> {
    let name = group_name(name)?;
    for folder in DATABASES {
        if let Some(record) = view.read_text(Path::new(folder).join(name))? {
            return Ok(record.lines().nth(1).map(str::to_owned));
        }
    }
    Ok(None)
}

/// The link between the one that a group provides and the chosen alternative.
pub fn choosing_link(name: &str) -> CallResult<PathBuf> {
    Ok(Path::new("/etc/alternatives").join(group_name(name)?))
}

/// Where a group points now. It starts no process.
pub fn current_path(view: &View, name: &str) -> CallResult<Option<String>> {
    let target = view.link_target(choosing_link(name)?)?;
    Ok(target.map(|target| target.to_string_lossy().into_owned()))
}

fn group_name(name: &str) -> CallResult<&str> {
    if name.contains('/') {
        return Err(CallError::failed(format!("'{name}' cannot name a group of alternatives: it contains '/'")));
    }
    operand("name", name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_red_hats_listing_and_matches_whole_paths() {
        let group =
            LinkGroup::parse("java - status is auto.\n link currently points to /j/17\n/j/17 - family j priority 9\n");
        assert!(group.is_automatic && !group.has("/j/1"));
        assert_eq!(group.choices["/j/17"], Some(9));
    }
}
