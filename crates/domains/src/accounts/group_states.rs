//! Groups.

use std::collections::BTreeSet;

use natron_engine::command::CommaList;
use natron_engine::{Library, Observer, Outcome, Plan, Planned, Thing, fail};
use natron_host::accounts::{Group, GroupChange};
use natron_host::{Host, HostError};
use natron_model::{CallResult, arguments};
use natron_value::{Map, Value, map};

use super::functions::group_info;
use super::user_states::{Setting, expects_user};

pub fn register(library: &mut Library) {
    library.add(present).add(absent);
}

arguments! {
    /// Makes a group, or corrects its id and members.
    #[unsupported(local)]
    #[nature(strict_arguments)]
    struct Present for "group.present" {
        /// The group's name.
        name: String,
        /// The group id. By default the next free one.
        gid: Setting<u32>,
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
    struct Absent for "group.absent" {
        /// The group's name.
        name: String,
    }
}

pub(super) fn gid_thing(gid: u32) -> Thing {
    Thing::Other("gid", gid.to_string())
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let (name, gid) = (args.name.clone(), args.gid.0);
    if args.members.is_some() && !(args.addusers.0.is_empty() && args.delusers.0.is_empty()) {
        return fail(
            r#"Error: Conflicting options "members" with "addusers" and/or "delusers" can not be used together."#,
        );
    }
    let leaving: BTreeSet<_> = args.delusers.0.iter().collect();
    if args.addusers.0.iter().any(|user| leaving.contains(user)) {
        return fail("Error. Same user(s) can not be added and deleted simultaneously");
    }
    let joining = args.members.as_ref().unwrap_or(&args.addusers).0.iter();
    let unknown: Vec<_> =
        joining.filter(|user| !expects_user(state, user)).map(|user| format!("user '{user}' does not exist")).collect();
    let holder = args.gid_holder(state);

    let plan = match state.view.group(&name) {
        None => {
            let taken =
                |(gid, holder)| format!("Group {name} is not present but gid {gid} is already taken by {holder}");
            Plan::change(format!("Group {name} set to be added"), Map::new(), move |host| add(host, &args))
                .creates(Thing::Group(name.clone()))
                .doomed_by(gid.zip(holder).map(taken))
        }
        Some(group) => {
            let differences = args.differences(&group);
            if differences.is_empty() {
                return Ok(Plan::nothing(format!("Group {name} is present and up to date")));
            }
            let mut comment = "The following group attributes are set to be changed:\n".to_owned();
            comment.extend(differences.iter().map(shown).map(|(key, value)| format!("{key}: {value}\n")));
            let taken = gid.zip(holder).map(|(gid, holder)| format!("gid {gid} is already taken by {holder}"));
            let plan = Plan::change(comment.clone(), Map::new(), move |host| {
                let failure = mend(host, &args, &format!("{comment}Some changes could not be applied"))?;
                Ok(failure.unwrap_or_else(|| {
                    Outcome::changed(comment, map! { "Final" => "All changes applied successfully" })
                }))
            });
            let freed = gid.filter(|gid| *gid != group.gid).map(|_| gid_thing(group.gid));
            taken.into_iter().fold(freed.into_iter().fold(plan, Plan::removes), Plan::expect_failure)
        }
    };
    Ok(unknown.into_iter().fold(gid.map(gid_thing).into_iter().fold(plan, Plan::creates), Plan::expect_failure))
}

impl Present {
    /// Who has the wanted id, if that stands in the way.
    fn gid_holder(&self, state: Observer<'_>) -> Option<String> {
        let gid = self
            .gid
            .0
            .filter(|gid| !self.non_unique && state.view.group(&self.name).is_none_or(|own| own.gid != *gid))?;
        match state.foresees(&gid_thing(gid)) {
            Some(is_taken) => is_taken.then(|| "a group of an earlier state".to_owned()),
            None => state.view.group_by_id(gid).map(|group| format!("group {}", group.name)),
        }
    }

    fn differences(&self, group: &Group) -> Vec<GroupChange> {
        let current: BTreeSet<_> = group.members.iter().collect();
        let those = |users: &CommaList<String>, are_members| {
            let chosen: Vec<_> = users.0.iter().filter(|user| current.contains(user) == are_members).cloned().collect();
            (!chosen.is_empty()).then_some(chosen)
        };
        let members = self.members.as_ref().filter(|members| current != members.0.iter().collect());
        let differences = [
            self.gid.0.filter(|gid| *gid != group.gid).map(|gid| GroupChange::Gid { gid, share: self.non_unique }),
            members.map(|members| GroupChange::Members(members.0.clone())),
            those(&self.addusers, false).map(GroupChange::Add),
            those(&self.delusers, true).map(GroupChange::Remove),
        ];
        differences.into_iter().flatten().collect()
    }
}

fn shown(change: &GroupChange) -> (&'static str, Value) {
    match change {
        GroupChange::Gid { gid, .. } => ("gid", (*gid).into()),
        GroupChange::Members(users) => ("members", users.clone().into()),
        GroupChange::Add(users) => ("addusers", users.clone().into()),
        GroupChange::Remove(users) => ("delusers", users.clone().into()),
    }
}

fn add(host: &Host, args: &Present) -> CallResult<Outcome> {
    let name = &args.name;
    if let Err(error) = host.add_group(name, args.gid.0, args.non_unique, args.system) {
        return fail(format!("Failed to create new group {name}: {error}"));
    }
    let failure = mend(host, args, &format!("Group {name} has been created but, some changes could not be applied"))?;
    let info = group_info(&*host.require_group(name)?);
    Ok(failure.unwrap_or_else(|| Outcome::changed(format!("New group {name} created"), info)))
}

/// Makes every change that it can. If any is left, gives a failure that starts with `complaint`.
fn mend(host: &Host, args: &Present, complaint: &str) -> CallResult<Option<Outcome>> {
    let differences = || Ok::<_, HostError>(args.differences(&*host.require_group(&args.name)?));
    let mut comment = complaint.to_owned();
    for change in differences()? {
        comment.extend(host.change_group(&args.name, &change).err().map(|error| format!("\n{error}")));
    }
    let left: Map = differences()?.iter().map(shown).collect();
    Ok((!left.is_empty()).then(|| Outcome::failed(comment).with_changes(map! { "Failed" => left })))
}

fn absent(state: Observer<'_>, Absent { name }: Absent) -> Planned<'_> {
    let Some(group) = state.view.group_if_any(&name)? else { return Ok(Plan::nothing("Group not present")) };
    let owner = state.view.user(&name).filter(|user| user.gid == group.gid && expects_user(state, &name));
    let obstacle = owner.map(|user| format!("it is the primary group of user {}", user.name));
    let plan = Plan::change(format!("Group {name} is set for removal"), Map::new(), move |host| {
        match host.remove_group(&name) {
            Ok(()) => Ok(Outcome::changed(format!("Removed group {name}"), map! { &name => "" })),
            Err(error) => fail(format!("Failed to remove group {name}: {error}")),
        }
    });
    let plan = plan.removes(Thing::Group(group.name.clone())).removes(gid_thing(group.gid));
    Ok(obstacle.into_iter().fold(plan, Plan::expect_failure))
}
