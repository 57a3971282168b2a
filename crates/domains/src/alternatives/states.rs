//! The `alternatives` states.

use std::path::Path;

use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_model::CallResult;
use natron_value::{Map, map};

use super::actions::{Alternative, EditAlternative};
use super::arguments::{Auto, Install, Remove, Set};
use super::client::{GroupEdit, LinkGroup, current_path};

fn action(name: &str, edit: GroupEdit) -> EditAlternative {
    EditAlternative { alternative: Alternative(name.to_owned()), edit }
}

fn group(state: Observer<'_>, name: &str) -> CallResult<Option<LinkGroup>> {
    state.current(&Alternative(name.to_owned()))
}

/// Where a group points. Unlike [`group`], it starts no process.
fn points_to(state: Observer<'_>, name: &str) -> CallResult<Option<String>> {
    match state.simulated(&Alternative(name.to_owned())) {
        Some(group) => Ok(group.and_then(|group| group.current)),
        None => current_path(state.view, name),
    }
}

/// What is missing fails the state, unless a dry run has passed over a package that may bring it.
fn lacking<'a>(state: Observer<'a>, proposal: Proposal<'a>, reason: String) -> CallResult<Proposal<'a>> {
    if state.expects_unknown_changes() { Ok(proposal.blocked_by(Some(reason))) } else { fail(reason) }
}

pub fn install(state: Observer<'_>, args: Install) -> Planned<'_> {
    Ok(state.propose(|state| propose_install(state, &args)).about(&Alternative(args.name)))
}

fn propose_install<'a>(state: Observer<'a>, args: &Install) -> CallResult<Proposal<'a>> {
    let name = args.name.clone();
    let path = args.path.clone();
    let priority = args.priority;
    if let Some(registered) = group(state, &name)?.and_then(|group| group.choices.get(&path).copied()) {
        let proposal = Proposal::nothing(format!("Alternative {path} for {name} is already registered"));
        return Ok(match registered {
            Some(other) if other != priority => proposal.warn(format!("Its priority stays {other}, not {priority}")),
            _ => proposal,
        });
    }
    let preview = format!("Alternative will be set for {name} to {path} with priority {priority}");
    let failure = format!("Alternative for {name} not installed");
    let is_missing = !state.disk().exists(Path::new(&path))?;
    let changes = map! { "name" => &name, "link" => &args.link, "path" => &path, "priority" => priority };
    let proposal = Proposal::pending(preview, Map::new())
        .then(action(&name, GroupEdit::Install { link: args.link.clone(), path: path.clone(), priority }))
        .blocked_by(is_missing.then(|| format!("{failure}: {path} does not exist")));
    Ok(proposal.done_with(move |applied| {
        applied.check().or_else(|error| fail(format!("{failure}: {error}")))?;
        let comment = if current_path(applied.view, &name)?.as_ref() == Some(&path) {
            format!("Alternative for {name} set to path {path} with priority {priority}")
        } else {
            format!("Alternative {path} for {name} registered with priority {priority} and not set to default")
        };
        Ok(Outcome::changed(comment, changes))
    }))
}

pub fn remove(state: Observer<'_>, args: Remove) -> Planned<'_> {
    Ok(state.propose(|state| propose_remove(state, args.name.clone(), &args.path)).about(&Alternative(args.name)))
}

fn propose_remove<'a>(state: Observer<'a>, name: String, path: &str) -> CallResult<Proposal<'a>> {
    if !group(state, &name)?.is_some_and(|group| group.has(path)) {
        return Ok(Proposal::nothing(match points_to(state, &name)? {
            Some(current) => format!("Alternative for {name} is set to it's default path {current}"),
            None => format!("Alternative for {name} doesn't exist"),
        }));
    }
    let proposal = Proposal::pending(format!("Alternative for {name} will be removed"), Map::new())
        .then(action(&name, GroupEdit::Remove { path: path.to_owned() }));
    Ok(proposal.done_with(move |applied| {
        applied.check()?;
        let current = current_path(applied.view, &name)?;
        let fallback = current.as_ref().map(|path| format!(". Falling back to path {path}")).unwrap_or_default();
        Ok(Outcome::changed(format!("Alternative for {name} removed{fallback}"), map! { "path" => current }))
    }))
}

pub fn set(state: Observer<'_>, args: Set) -> Planned<'_> {
    Ok(state.propose(|state| propose_set(state, args.name.clone(), args.path.clone())).about(&Alternative(args.name)))
}

fn propose_set(state: Observer<'_>, name: String, path: String) -> CallResult<Proposal<'_>> {
    if points_to(state, &name)?.as_ref() == Some(&path) {
        return Ok(Proposal::nothing(format!("Alternative for {name} already set to {path}")));
    }
    let proposal = Proposal::pending(format!("Alternative for {name} will be set to path {path}"), Map::new());
    if !group(state, &name)?.is_some_and(|group| group.has(&path)) {
        return lacking(state, proposal, format!("Alternative {path} for {name} doesn't exist"));
    }
    let proposal = proposal.then(action(&name, GroupEdit::Set { path: path.clone() }));
    Ok(proposal.done_with(move |applied| {
        applied.check()?;
        if current_path(applied.view, &name)?.as_ref() != Some(&path) {
            return fail(format!("Alternative for {name} not updated"));
        }
        Ok(Outcome::changed(format!("Alternative for {name} set to path {path}"), map! { "path" => path }))
    }))
}

pub fn auto(state: Observer<'_>, Auto { name }: Auto) -> Planned<'_> {
    let proposal = state.propose(|state| {
        let mut proposal = Proposal::pending(format!("{name} will be put in auto mode"), Map::new());
        let Some(group) = group(state, &name)? else {
            return lacking(state, proposal, format!("Alternative for {name} doesn't exist"));
        };
        if group.is_automatic {
            return Ok(Proposal::nothing(format!("{name} already in auto mode")));
        }
        let printed = proposal.push(action(&name, GroupEdit::Auto));
        Ok(proposal.done_with(|applied| Ok(Outcome::changed("", map! { "result" => applied.output(printed)? }))))
    });
    Ok(proposal.about(&Alternative(name)))
}
