//! `group.present` and `group.absent`.

use std::collections::BTreeSet;

use natron_engine::command::CommaList;
use natron_engine::{Applied, Observer, Outcome, Planned, Proposal, fail};
use natron_host::accounts::Group;
use natron_model::{CallResult, arguments};
use natron_value::{Map, Value, map};

use super::list_of_changes;
use crate::accounts::NonBlank;
use crate::accounts::actions::{AddGroup, ChangeGroup, RemoveGroup};
use crate::accounts::client::groups::{GroupChange, NewGroup};
use crate::accounts::functions::group_info;
use crate::accounts::lookup::find_group;
use crate::accounts::resources::GroupResource;

arguments! {
    /// Makes a group, or corrects its id and members.
    #[unsupported(local)]
    #[nature(strict_arguments)]
    pub struct Present for "group.present" {
        /// The group's name.
        name: String,
        /// The group id. By default the next free one.
        gid: NonBlank<u32>,
        /// Whether to take a new id from the system's range.
        system: bool = false,
        /// Users that must be members.
        addusers: CommaList<String>,
        /// Users that must not be members.
        delusers: CommaList<String>,
        /// All the members, in place of `addusers` and `delusers`.
        members: Option<CommaList<String>>,
        /// Whether another group may have the same id.
        non_unique: bool = false,
    }

    /// Removes a group.
    #[unsupported(local)]
    #[nature(strict_arguments)]
    pub struct Absent for "group.absent" {
        /// The group's name.
        name: String,
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let wanted = WantedGroup::new(args)?;
    let proposal = state.propose(|state| match find_group(state, &wanted.name) {
        Some(group) => Ok(propose_changes(state, wanted.clone(), &group)),
        None => Ok(propose_new_group(state, wanted.clone())),
    });
    let names_members = wanted.members.is_some() || !wanted.joining.is_empty() || !wanted.leaving.is_empty();
    Ok(proposal.about(&GroupResource(wanted.name)).ignoring(if names_members { &[] } else { &["members"] }))
}

/// The arguments of `group.present`, once they are known not to contradict each other.
#[derive(Clone)]
struct WantedGroup {
    name: String,
    gid: Option<u32>,
    share_gid: bool,
    system: bool,
    members: Option<Vec<String>>,
    joining: Vec<String>,
    leaving: Vec<String>,
}

impl WantedGroup {
    fn new(args: Present) -> CallResult<WantedGroup> {
        let joining = args.addusers.0;
        let leaving = args.delusers.0;
        if args.members.is_some() && !(joining.is_empty() && leaving.is_empty()) {
            return fail(
                r#"Error: Conflicting options "members" with "addusers" and/or "delusers" can not be used together."#,
            );
        }
        if !BTreeSet::from_iter(&joining).is_disjoint(&BTreeSet::from_iter(&leaving)) {
            return fail("Error. Same user(s) can not be added and deleted simultaneously");
        }
        Ok(WantedGroup {
            name: args.name,
            gid: args.gid.0,
            share_gid: args.non_unique,
            system: args.system,
            members: args.members.map(|members| members.0),
            joining,
            leaving,
        })
    }

    fn changes_to(&self, group: &Group) -> Vec<GroupChange> {
        let mut changes = Vec::new();
        if let Some(gid) = self.gid.filter(|gid| *gid != group.gid) {
            changes.push(GroupChange::Gid { gid, share: self.share_gid });
        }
        changes.extend(self.changes_to_members(&group.members));
        changes
    }

    fn changes_to_members(&self, current: &[String]) -> Vec<GroupChange> {
        let current = BTreeSet::from_iter(current);
        let mut changes = Vec::new();
        if let Some(members) = &self.members
            && current != BTreeSet::from_iter(members)
        {
            changes.push(GroupChange::Members(members.clone()));
        }
        let to_add: Vec<_> = self.joining.iter().filter(|user| !current.contains(user)).cloned().collect();
        if !to_add.is_empty() {
            changes.push(GroupChange::Add(to_add));
        }
        let to_remove: Vec<_> = self.leaving.iter().filter(|user| current.contains(user)).cloned().collect();
        if !to_remove.is_empty() {
            changes.push(GroupChange::Remove(to_remove));
        }
        changes
    }

    /// Adds an action for each change. One that its tool refuses does not keep the others from taking effect.
    fn add_actions<'a>(
        &self,
        state: Observer<'_>,
        mut proposal: Proposal<'a>,
        changes: Vec<GroupChange>,
    ) -> Proposal<'a> {
        for change in changes {
            let action = ChangeGroup { name: self.name.clone(), change };
            proposal = proposal.expect_partial_failure(action.refusals(state)).then(action);
        }
        proposal
    }

    /// If the group still differs after the actions, this gives a failure whose comment starts with `complaint`.
    fn shortfall(&self, applied: &Applied<'_>, mut complaint: String) -> CallResult<Option<Outcome>> {
        let group = applied.view.require_group(&self.name)?;
        let left: Map = self.changes_to(&group).iter().map(shown).collect();
        if left.is_empty() {
            return Ok(None);
        }
        complaint.extend(applied.errors().map(|error| format!("\n{error}")));
        Ok(Some(Outcome::failed(complaint).with_changes(map! { "Failed" => left })))
    }
}

/// A key and a value for comments.
fn shown(change: &GroupChange) -> (&'static str, Value) {
    match change {
        GroupChange::Gid { gid, .. } => ("gid", (*gid).into()),
        GroupChange::Members(users) => ("members", users.clone().into()),
        GroupChange::Add(users) => ("addusers", users.clone().into()),
        GroupChange::Remove(users) => ("delusers", users.clone().into()),
    }
}

fn propose_new_group<'a>(state: Observer<'a>, wanted: WantedGroup) -> Proposal<'a> {
    let name = wanted.name.clone();
    let add =
        AddGroup(NewGroup { name: name.clone(), gid: wanted.gid, share_gid: wanted.share_gid, system: wanted.system });
    let obstacle = add.refusal(state).map(|conflict| format!("Group {name} is not present but {conflict}"));

    let mut proposal = Proposal::pending(format!("Group {name} set to be added"), Map::new()).blocked_by(obstacle);
    let added = proposal.push(add);
    let proposal = wanted.add_actions(state, proposal, wanted.changes_to_members(&[]));
    proposal.done_with(move |applied| {
        if let Err(error) = applied.output(added) {
            return fail(format!("Failed to create new group {name}: {error}"));
        }
        let complaint = format!("Group {name} has been created but, some changes could not be applied");
        if let Some(failure) = wanted.shortfall(applied, complaint)? {
            return Ok(failure);
        }
        let group = applied.view.require_group(&name)?;
        Ok(Outcome::changed(format!("New group {name} created"), group_info(&group)))
    })
}

fn propose_changes<'a>(state: Observer<'a>, wanted: WantedGroup, group: &Group) -> Proposal<'a> {
    let changes = wanted.changes_to(group);
    if changes.is_empty() {
        return Proposal::nothing(format!("Group {} is present and up to date", wanted.name));
    }
    let comment = list_of_changes("group", changes.iter().map(shown));
    let proposal = Proposal::pending(&comment, Map::new()).keep_going();
    wanted.add_actions(state, proposal, changes).done_with(move |applied| {
        let failure = wanted.shortfall(applied, format!("{comment}Some changes could not be applied"))?;
        let success = Outcome::changed(comment, map! { "Final" => "All changes applied successfully" });
        Ok(failure.unwrap_or(success))
    })
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let group = GroupResource(args.name);
    Ok(state.propose(|state| propose_removal(state, &group)).about(&group))
}

fn propose_removal<'a>(state: Observer<'a>, group: &GroupResource) -> CallResult<Proposal<'a>> {
    if state.current(group)?.is_none() {
        return Ok(Proposal::nothing("Group not present"));
    }
    let name = group.0.clone();
    let remove = RemoveGroup(name.clone());
    let proposal = Proposal::pending(format!("Group {name} is set for removal"), Map::new());
    let proposal = proposal.expect_failure(remove.refusal(state)).then(remove);
    Ok(proposal.done_with(move |applied| match applied.check() {
        Ok(()) => Ok(Outcome::changed(format!("Removed group {name}"), map! { &name => "" })),
        Err(error) => fail(format!("Failed to remove group {name}: {error}")),
    }))
}
