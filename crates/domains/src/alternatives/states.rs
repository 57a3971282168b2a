//! The links that choose among several programs for one job.

use natron_engine::{Library, Observer, Outcome, Plan, Planned, Thing, fail};
use natron_model::{CallError, CallResult};
use natron_value::{Map, map};

use super::functions::{Auto, Group, Install, Remove, Set, current};
use crate::file::states::shared::foreseen_to_exist;

pub fn register(library: &mut Library) {
    library.add(install).add(remove).add(set).add(auto);
}

fn choice(name: &str, path: &str) -> Thing {
    Thing::Other("alternative", format!("{name} {path}"))
}

fn group_of(name: &str) -> Thing {
    Thing::Other("alternatives", name.to_owned())
}

fn is_registered(state: Observer<'_>, group: &Group, name: &str, path: &str) -> bool {
    state.foresees(&choice(name, path)).unwrap_or_else(|| group.has(path))
}

/// What is missing fails the state, unless a dry run has passed over a package that may bring it.
fn lacking<'a>(state: Observer<'a>, preview: String, reason: String) -> Planned<'a> {
    if state.expects_unknown_changes() { Ok(Plan::doomed(preview, Map::new(), reason)) } else { fail(reason) }
}

fn install(state: Observer<'_>, args: Install) -> Planned<'_> {
    let Install { name, link, path, priority } = &args;
    let group = Group::read(state.view, name)?;
    if is_registered(state, &group, name, path) {
        let plan = Plan::nothing(format!("Alternative {path} for {name} is already registered"));
        let other = group.priority(path).filter(|registered| registered != priority);
        return Ok(other
            .iter()
            .map(|other| format!("Its priority stays {other}, not {priority}"))
            .fold(plan, Plan::warn));
    }
    let preview = format!("Alternative will be set for {name} to {path} with priority {priority}");
    let failure = format!("Alternative for {name} not installed");
    let obstacle = (!foreseen_to_exist(state, path)?).then(|| format!("{failure}: {path} does not exist"));
    let made = [choice(name, path), group_of(name), Thing::Symlink(link.into())];
    let plan = Plan::change(preview, Map::new(), move |host| {
        args.run(host).map_err(|error| CallError::failed(format!("{failure}: {error}")))?;
        let Install { name, link, path, priority } = args;
        let comment = if current(host, &name)?.as_ref() == Some(&path) {
            format!("Alternative for {name} set to path {path} with priority {priority}")
        } else {
            format!("Alternative {path} for {name} registered with priority {priority} and not set to default")
        };
        Ok(Outcome::changed(comment, map! { "name" => name, "link" => link, "path" => path, "priority" => priority }))
    });
    Ok(made.into_iter().fold(plan, Plan::creates).doomed_by(obstacle))
}

fn remove(state: Observer<'_>, args: Remove) -> Planned<'_> {
    let name = args.name.clone();
    if !is_registered(state, &Group::read(state.view, &name)?, &name, &args.path) {
        return Ok(Plan::nothing(match current(state.view, &name)? {
            Some(current) => format!("Alternative for {name} is set to it's default path {current}"),
            None => format!("Alternative for {name} doesn't exist"),
        }));
    }
    let removed = choice(&name, &args.path);
    let plan = Plan::change(format!("Alternative for {name} will be removed"), Map::new(), move |host| {
        args.run(host)?;
        let current = current(host, &name)?;
        let fallback = current.as_ref().map(|path| format!(". Falling back to path {path}")).unwrap_or_default();
        Ok(Outcome::changed(format!("Alternative for {name} removed{fallback}"), map! { "path" => current }))
    });
    Ok(plan.removes(removed))
}

fn set(state: Observer<'_>, args: Set) -> Planned<'_> {
    let Set { name, path } = &args;
    if current(state.view, name)?.as_ref() == Some(path) {
        return Ok(Plan::nothing(format!("Alternative for {name} already set to {path}")));
    }
    let preview = format!("Alternative for {name} will be set to path {path}");
    if !is_registered(state, &Group::read(state.view, name)?, name, path) {
        return lacking(state, preview, format!("Alternative {path} for {name} doesn't exist"));
    }
    Ok(Plan::change(preview, Map::new(), move |host| {
        args.run(host)?;
        let Set { name, path } = args;
        if current(host, &name)?.as_ref() != Some(&path) {
            return fail(format!("Alternative for {name} not updated"));
        }
        Ok(Outcome::changed(format!("Alternative for {name} set to path {path}"), map! { "path" => path }))
    }))
}

fn is_automatic(state: Observer<'_>, name: &str) -> CallResult<Option<bool>> {
    let group = Group::read(state.view, name)?;
    // A new group starts out automatic.
    Ok(group.exists().then_some(group.is_automatic).or(state.foresees(&group_of(name))))
}

fn auto(state: Observer<'_>, args: Auto) -> Planned<'_> {
    let name = &args.name;
    let preview = format!("{name} will be put in auto mode");
    match is_automatic(state, name)? {
        None => lacking(state, preview, format!("Alternative for {name} doesn't exist")),
        Some(true) => Ok(Plan::nothing(format!("{name} already in auto mode"))),
        Some(false) => Ok(Plan::change(preview, Map::new(), move |host| {
            Ok(Outcome::changed("", map! { "result" => args.run(host)? }))
        })),
    }
}
