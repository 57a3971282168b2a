//! `user.present` and `user.absent`.

mod arguments;
mod difference;

use std::rc::Rc;

use natron_engine::{Applied, Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_host::View;
use natron_host::accounts::User;
use natron_model::CallResult;
use natron_value::{Map, Value};

use self::arguments::{Absent, Present};
use self::difference::{REDACTED, UserDifference, WantedUser, manages_password};
use super::list_of_changes;
use crate::accounts::actions::{AddUser, ChangePassword, ChangeUser, EnsureHome, MakeHome, RemoveUser};
use crate::accounts::client::shadow::{ShadowChange, read_shadow};
use crate::accounts::functions::{shadow_info, user_info};
use crate::accounts::lookup::{find_user, group_names};
use crate::accounts::resources::{PasswordResource, UserResource};

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let mut subjects = vec![UserResource(args.name.clone()).id()];
    if manages_password(&args) {
        subjects.push(PasswordResource(args.name.clone()).id());
    }
    let args = Rc::new(args);
    Ok(state.propose(|state| propose_user(state, args.clone())).about_all(subjects))
}

fn propose_user(state: Observer<'_>, args: Rc<Present>) -> CallResult<Proposal<'_>> {
    let wanted = WantedUser::new(state, args)?;
    let obstacle = match wanted.missing_groups.as_slice() {
        [] => None,
        missing => Some(format!("The following group(s) are not present: {}", missing.join(","))),
    };
    let proposal = match find_user(state, &wanted.args.name) {
        Some(user) => propose_changes(state, wanted, &user)?,
        None => propose_new_user(state, wanted),
    };
    Ok(proposal.blocked_by(obstacle))
}

fn propose_new_user(state: Observer<'_>, wanted: WantedUser) -> Proposal<'_> {
    let name = wanted.args.name.clone();
    let mut comment = format!("User {name} set to be added");
    if !wanted.missing_groups.is_empty() {
        comment += &format!(" (pending groups: {})", wanted.missing_groups.join(","));
    }
    let add = AddUser(wanted.new_user());
    let mut proposal = Proposal::pending(comment, Map::new()).expect_failure(add.refusals(state));
    let added = proposal.push(add);
    for change in wanted.password_changes(None) {
        let action = ChangePassword { user: name.clone(), change };
        proposal = proposal.expect_partial_failure(action.refusal(state)).then(action);
    }
    let proposal = proposal.then_all(wanted.args.createhome.then(|| EnsureHome(name.clone())));
    proposal.done_with(move |applied| {
        if let Err(error) = applied.output(added) {
            return fail(format!("Failed to create new user {name}: {error}"));
        }
        let user = applied.view.require_user(&name)?;
        let mut changes = user_info(applied.view, &user);
        if !wanted.args.createhome {
            changes.insert("home", "");
        }
        if let Err(error) = applied.check() {
            return Ok(Outcome::failed(format!("User {name} created, but {error}")).with_changes(changes));
        }
        changes.update(&wanted.password_report());
        Ok(Outcome::changed(format!("New user {name} created"), changes))
    })
}

fn propose_changes<'a>(state: Observer<'a>, wanted: WantedUser, user: &User) -> CallResult<Proposal<'a>> {
    let name = &user.name;
    let differences = wanted.differences(state, user)?;
    wanted.check_id_changes(user, &differences)?;
    if differences.is_empty() {
        return Ok(Proposal::nothing(up_to_date(name)));
    }
    let mut comment = list_of_changes("user", differences.iter().map(UserDifference::shown));
    if !wanted.missing_groups.is_empty() {
        comment += &format!("groups (pending creation): {}\n", wanted.missing_groups.join(","));
    }

    let mut proposal = Proposal::pending(comment, Map::new()).keep_going();
    let mut missing_home = None;
    let mut has_new_password = false;
    for difference in differences {
        proposal = match difference {
            UserDifference::Account(change) => {
                let action = ChangeUser { name: name.clone(), change };
                proposal.expect_partial_failure(action.refusal(state)).then(action)
            }
            UserDifference::Password(change) => {
                // The present password says nothing of whether a new one can be unlocked.
                let is_checkable = !(has_new_password && change == ShadowChange::Locked(false));
                has_new_password |= matches!(change, ShadowChange::Hash(_));
                let action = ChangePassword { user: name.clone(), change };
                proposal.expect_partial_failure(action.refusal(state).filter(|_| is_checkable)).then(action)
            }
            UserDifference::MissingHome(path) => {
                missing_home = Some(path.clone());
                proposal.then(MakeHome { user: name.clone(), path: path.into() })
            }
        };
    }
    let before = AccountInfo::read(state.view, user);
    Ok(proposal.done_with(move |applied| report_changes(state, applied, &wanted, &before, missing_home)))
}

fn up_to_date(name: &str) -> String {
    format!("User {name} is present and up to date")
}

fn report_changes(
    state: Observer<'_>,
    applied: &Applied<'_>,
    wanted: &WantedUser,
    before: &AccountInfo,
    missing_home: Option<String>,
) -> CallResult<Outcome> {
    let name = &wanted.args.name;
    let user = applied.view.require_user(name)?;
    let changes = AccountInfo::read(applied.view, &user).changes_since(before);

    let left: Map = wanted.differences(state, &user)?.iter().map(UserDifference::shown).collect();
    if !left.is_empty() {
        let mut comment = format!("These values could not be changed: {}", Value::from(left));
        comment.extend(applied.errors().map(|error| format!("\n{error}")));
        return Ok(Outcome::failed(comment).with_changes(changes));
    }
    if !changes.is_empty() {
        return Ok(Outcome::changed(format!("Updated user {name}"), changes));
    }
    // Salt reports no change for a new home alone, and states that watch the user count on that.
    let mut outcome = Outcome::unchanged(up_to_date(name));
    if let Some(home) = missing_home {
        outcome = outcome.warn(format!("The home folder {home} was missing, and has been made."));
    }
    Ok(outcome)
}

/// What `user.info` and `shadow.info` return. A state's changes are the fields of these that differ afterwards.
struct AccountInfo {
    user: Map,
    shadow: Map,
}

impl AccountInfo {
    fn read(view: &View, user: &User) -> AccountInfo {
        // Only root can read the shadow file, and for anybody else the tools' own errors say more.
        let shadow = read_shadow(view, &user.name).ok().flatten();
        AccountInfo { user: user_info(view, user), shadow: shadow_info(&user.name, shadow.as_ref()) }
    }

    fn changes_since(&self, before: &AccountInfo) -> Map {
        let mut changes = Map::new();
        for (old, new) in [(&before.user, &self.user), (&before.shadow, &self.shadow)] {
            for (key, value) in new {
                if old.get(key) != Some(value) {
                    let is_hash = key.as_str() == Some("passwd");
                    changes.insert(key, if is_hash { REDACTED.into() } else { value.clone() });
                }
            }
        }
        changes
    }
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let proposal = state.propose(|state| propose_removal(state, &args));
    Ok(proposal.about(&UserResource(args.name)))
}

fn propose_removal<'a>(state: Observer<'a>, args: &Absent) -> CallResult<Proposal<'a>> {
    let name = args.name.clone();
    let Some(account) = state.current(&UserResource(name.clone()))? else {
        return Ok(Proposal::nothing(format!("User {name} is not present")));
    };
    let groups = group_names(state, &account.user);
    let remove = RemoveUser { name: name.clone(), purge: args.purge, force: args.force };
    let proposal = Proposal::pending(format!("User {name} set for removal"), Map::new());
    let proposal = proposal.expect_partial_failure(remove.refusal(state)).then(remove);
    Ok(proposal.done_with(move |applied| {
        let removed_groups = groups.iter().filter(|group| applied.view.group(group).is_none());
        let mut changes: Map = removed_groups.map(|group| (format!("{group} group"), "removed")).collect();
        if applied.view.user(&name).is_none() {
            changes.insert(&name, "removed");
        }
        Ok(match applied.check() {
            Ok(()) => Outcome::changed(format!("Removed user {name}"), changes),
            Err(error) => Outcome::failed(format!("Failed to remove user {name}: {error}")).with_changes(changes),
        })
    }))
}
