//! `alternatives.*`: the links that choose among several programs for one job.

use std::path::Path;

use natron_engine::Context;
use natron_host::{Command, Host, View};
use natron_model::{CallError, CallResult, Registry, Returned, arguments};
use natron_value::Value;

use crate::support::fields::{operand, said, value_or_message};

/// Red Hat's `alternatives` goes by this name too.
const TOOL: &str = "update-alternatives";
const DATABASES: [&str; 3] = ["/var/lib/dpkg/alternatives", "/var/lib/alternatives", "/var/lib/rpm/alternatives"];

pub fn register(registry: &mut Registry<Context>) {
    registry.add(display).add(show_link).add(show_current).add(check_exists).add(check_installed);
    registry.add(install).add(remove).add(set).add(auto);
}

arguments! {
    /// What the system's tool says about a group of alternatives.
    #[nature(read_only)]
    struct Display for "alternatives.display" {
        /// The group, such as `editor`.
        name: String,
    }

    /// The link that a group provides, such as `/usr/bin/editor`, or `False`.
    #[nature(read_only)]
    struct ShowLink for "alternatives.show_link" {
        /// The group.
        name: String,
    }

    /// The path that a group points to now, or `False`.
    #[nature(read_only)]
    struct ShowCurrent for "alternatives.show_current" {
        /// The group.
        name: String,
    }

    /// Whether a path is one of a group's alternatives.
    #[nature(read_only)]
    struct CheckExists for "alternatives.check_exists" {
        /// The group.
        name: String,
        /// The path.
        path: String,
    }

    /// Whether a group points to a path now.
    #[nature(read_only)]
    struct CheckInstalled for "alternatives.check_installed" {
        /// The group.
        name: String,
        /// The path.
        path: String,
    }

    /// Registers an alternative.
    pub struct Install for "alternatives.install" {
        /// The group, such as `editor`.
        name: String,
        /// The link that the group provides, such as `/usr/bin/editor`.
        link: String,
        /// The alternative, which must exist.
        path: String,
        /// In automatic mode the highest priority wins.
        priority: i32,
    }

    /// Takes an alternative out of its group.
    pub struct Remove for "alternatives.remove" {
        /// The group.
        name: String,
        /// The alternative.
        path: String,
    }

    /// Points a group to one of its alternatives, whatever the priorities are.
    pub struct Set for "alternatives.set" {
        /// The group.
        name: String,
        /// The alternative.
        path: String,
    }

    /// Lets the priorities decide where a group points.
    pub struct Auto for "alternatives.auto" {
        /// The group.
        name: String,
    }
}

/// A link group. One that does not exist has no choices.
#[derive(Default)]
pub struct Group {
    pub is_automatic: bool,
    /// Each path, and its priority.
    choices: Vec<(String, Option<i32>)>,
}

impl Group {
    pub fn read(view: &View, name: &str) -> CallResult<Group> {
        let output = view.query(&Command::tool(TOOL).args(["--display", group_name(name)?]))?;
        Ok(if output.success() { Group::parse(&output.stdout) } else { Group::default() })
    }

    fn parse(display: &str) -> Group {
        let mode = display.lines().next().unwrap_or_default();
        let choices = display.lines().filter(|line| line.starts_with('/')).filter_map(|line| {
            let (path, details) = line.rsplit_once(" - ")?;
            Some((path.to_owned(), details.rsplit(' ').next()?.parse().ok()))
        });
        Group { is_automatic: mode.ends_with(" auto mode") || mode.ends_with(" is auto."), choices: choices.collect() }
    }

    pub fn exists(&self) -> bool {
        !self.choices.is_empty()
    }

    pub fn has(&self, path: &str) -> bool {
        self.choices.iter().any(|(choice, _)| choice == path)
    }

    pub fn priority(&self, path: &str) -> Option<i32> {
        self.choices.iter().find(|(choice, _)| choice == path)?.1
    }
}

fn group_name(name: &str) -> CallResult<&str> {
    if name.contains('/') {
        return Err(CallError::failed(format!("'{name}' cannot name a group of alternatives: it contains '/'")));
    }
    operand("name", name)
}

/// Where a group points now.
pub fn current(view: &View, name: &str) -> CallResult<Option<String>> {
    let target = view.link_target(Path::new("/etc/alternatives").join(group_name(name)?))?;
    Ok(target.map(|target| target.to_string_lossy().into_owned()))
}

fn change(host: &Host, args: &[&str]) -> CallResult<String> {
    said(host.run(&Command::tool(TOOL).args(args))?)
}

impl Install {
    pub fn run(&self, host: &Host) -> CallResult<String> {
        let (link, path) = (operand("link", &self.link)?, operand("path", &self.path)?);
        change(host, &["--install", link, group_name(&self.name)?, path, &self.priority.to_string()])
    }
}

impl Remove {
    pub fn run(&self, host: &Host) -> CallResult<String> {
        change(host, &["--remove", group_name(&self.name)?, operand("path", &self.path)?])
    }
}

impl Set {
    pub fn run(&self, host: &Host) -> CallResult<String> {
        change(host, &["--set", group_name(&self.name)?, operand("path", &self.path)?])
    }
}

impl Auto {
    pub fn run(&self, host: &Host) -> CallResult<String> {
        change(host, &["--auto", group_name(&self.name)?])
    }
}

fn or_false(text: Option<String>) -> Value {
    text.map_or(false.into(), Value::from)
}

fn display(context: &Context, args: Display) -> CallResult<String> {
    let output = context.host.query(&Command::tool(TOOL).args(["--display", group_name(&args.name)?]))?;
    Ok(said(output).unwrap_or_else(|error| error.to_string()))
}

fn show_link(context: &Context, args: ShowLink) -> CallResult<Value> {
    let name = group_name(&args.name)?;
    for folder in DATABASES {
        if let Some(record) = context.host.read_text(Path::new(folder).join(name))? {
            return Ok(or_false(record.lines().nth(1).map(str::to_owned)));
        }
    }
    Ok(false.into())
}

fn show_current(context: &Context, args: ShowCurrent) -> CallResult<Value> {
    Ok(or_false(current(&context.host, &args.name)?))
}

fn check_exists(context: &Context, args: CheckExists) -> CallResult<bool> {
    Ok(Group::read(&context.host, &args.name)?.has(&args.path))
}

fn check_installed(context: &Context, args: CheckInstalled) -> CallResult<bool> {
    Ok(current(&context.host, &args.name)? == Some(args.path))
}

fn install(context: &Context, args: Install) -> CallResult<Returned> {
    Ok(value_or_message(args.run(&context.host)))
}

fn remove(context: &Context, args: Remove) -> CallResult<Returned> {
    Ok(value_or_message(args.run(&context.host)))
}

fn set(context: &Context, args: Set) -> CallResult<Returned> {
    Ok(value_or_message(args.run(&context.host)))
}

fn auto(context: &Context, args: Auto) -> CallResult<Returned> {
    Ok(value_or_message(args.run(&context.host)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_red_hats_listing_and_matches_whole_paths() {
        let group =
            Group::parse("java - status is auto.\n link currently points to /j/17\n/j/17 - family j priority 9\n");
        assert!(group.is_automatic && !group.has("/j/1"));
        assert_eq!(group.priority("/j/17"), Some(9));
    }
}
