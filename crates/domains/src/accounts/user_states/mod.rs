//! User accounts.

mod arguments;
mod difference;

use std::path::PathBuf;

use natron_engine::{Library, Observer, Outcome, Plan, Planned, Thing, fail};
use natron_host::accounts::{NewUser, User};
use natron_host::{Host, View};
use natron_model::CallResult;
use natron_value::{Map, Value, map};

use self::arguments::{Absent, Present};
use self::difference::{Difference, REDACTED, Wanted};
use super::functions::{shadow_info, user_info};

pub use arguments::Setting;

pub fn register(library: &mut Library) {
    library.add(present).add(absent);
}

/// Whether a user exists, or would by now in a real run.
pub fn expects_user(state: Observer<'_>, name: &str) -> bool {
    state.foresees(&Thing::User(name.to_owned())).unwrap_or_else(|| state.view.user(name).is_some())
}

/// Likewise for a group, by name or number.
fn expects_group(state: Observer<'_>, group: &str) -> bool {
    let thing = match group.parse::<u32>() {
        Ok(gid) => super::group_states::gid_thing(gid),
        Err(_) => Thing::Group(group.to_owned()),
    };
    state.foresees(&thing).unwrap_or_else(|| state.view.group_by_id_or_name(group).is_some())
}

fn uid_thing(uid: u32) -> Thing {
    Thing::Other("uid", uid.to_string())
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let wanted = Wanted::new(state.view, args)?;
    let is_unforeseen = |group: &&String| !expects_group(state, group);
    let unforeseen: Vec<_> = wanted.args.groups.iter().flat_map(|groups| &groups.0).filter(is_unforeseen).collect();
    let obstacle = (!unforeseen.is_empty()).then(|| {
        let names: Vec<_> = unforeseen.iter().map(|name| name.as_str()).collect();
        format!("The following group(s) are not present: {}", names.join(","))
    });
    let plan = match state.view.user(&wanted.args.name) {
        Some(user) => update(state.view, wanted, &user)?,
        None => create(state, wanted),
    };
    Ok(plan.doomed_by(obstacle))
}

fn create(state: Observer<'_>, wanted: Wanted) -> Plan<'_> {
    let new = wanted.new_user();
    let mut comment = format!("User {} set to be added", new.name);
    if !wanted.missing_groups.is_empty() {
        comment += &format!(" (pending groups: {})", wanted.missing_groups.join(","));
    }
    let makes_group = new.gid.is_none() && new.usergroup != Some(false) && !new.groups.contains(&new.name);
    let home = new.home.as_ref().map_or_else(|| PathBuf::from("/home").join(&new.name), PathBuf::from);
    let made = [
        Some(Thing::User(new.name.clone())),
        new.uid.map(uid_thing),
        makes_group.then(|| Thing::Group(new.name.clone())),
        new.create_home.then_some(Thing::Directory(home)),
    ];
    let obstacles = creation_obstacles(state, &new, makes_group);
    let plan = Plan::change(comment, Map::new(), move |host| add(host, &wanted, &new));
    obstacles.into_iter().fold(made.into_iter().flatten().fold(plan, Plan::creates), Plan::expect_failure)
}

/// What `useradd` will refuse.
fn creation_obstacles(state: Observer<'_>, new: &NewUser, makes_group: bool) -> Vec<String> {
    let is_taken =
        |uid: &u32| state.foresees(&uid_thing(*uid)).unwrap_or_else(|| state.view.user_by_id(*uid).is_some());
    let obstacles = [
        new.uid.filter(|uid| !new.share_uid && is_taken(uid)).map(|uid| format!("uid {uid} is already taken")),
        new.gid.as_ref().filter(|gid| !expects_group(state, gid)).map(|gid| format!("group '{gid}' does not exist")),
        (makes_group && expects_group(state, &new.name))
            .then(|| format!("the group {0} exists already, so the user needs 'gid: {0}'", new.name)),
    ];
    obstacles.into_iter().flatten().collect()
}

fn add(host: &Host, wanted: &Wanted, new: &NewUser) -> CallResult<Outcome> {
    let name = &new.name;
    if let Err(error) = host.add_user(new) {
        return fail(format!("Failed to create new user {name}: {error}"));
    }
    let user = host.require_user(name)?;
    let mut changes = user_info(host, &user);
    if !new.create_home {
        changes.insert("home", "");
    }
    let rest = wanted.differences(host, &user)?;
    if let Err(error) = rest.iter().try_for_each(|difference| difference.mend(host, name)) {
        return Ok(Outcome::failed(format!("User {name} created, but {error}")).with_changes(changes));
    }
    changes.update(&wanted.password_settings());
    Ok(Outcome::changed(format!("New user {name} created"), changes))
}

fn update<'a>(view: &View, wanted: Wanted, user: &User) -> Planned<'a> {
    let differences = wanted.differences(view, user)?;
    wanted.refuse_new_ids(user, &differences)?;
    let pending = wanted.missing_groups.join(",");
    if differences.is_empty() {
        let plan = Plan::nothing(up_to_date(&user.name));
        let warning = format!("A real run will add the user to these groups once they exist: {pending}");
        return Ok(if pending.is_empty() { plan } else { plan.warn_in_preview(warning) });
    }
    let mut comment = "The following user attributes are set to be changed:\n".to_owned();
    comment.extend(differences.iter().map(Difference::shown).map(|(key, value)| format!("{key}: {value}\n")));
    if !pending.is_empty() {
        comment += &format!("groups (pending creation): {pending}\n");
    }
    let home = differences.iter().find_map(Difference::missing_home).map(PathBuf::from);
    let plan = Plan::change(comment, Map::new(), move |host| mend(host, &wanted, &differences));
    Ok(home.into_iter().map(Thing::Directory).fold(plan, Plan::creates))
}

fn up_to_date(name: &str) -> String {
    format!("User {name} is present and up to date")
}

fn mend(host: &Host, wanted: &Wanted, differences: &[Difference]) -> CallResult<Outcome> {
    let name = &wanted.args.name;
    let before = describe(host, name)?;
    let errors: Vec<_> = differences.iter().filter_map(|difference| difference.mend(host, name).err()).collect();
    let changed = |(old, new): (&Map, Map)| {
        let differing = new.into_iter().filter(|(key, value)| old.get(key) != Some(value));
        differing
            .map(|(key, value)| if key.as_str() == Some("passwd") { (key, REDACTED.into()) } else { (key, value) })
            .collect::<Vec<_>>()
    };
    let changes: Map = before.iter().zip(describe(host, name)?).flat_map(changed).collect();

    let left: Map = wanted.differences(host, &*host.require_user(name)?)?.iter().map(Difference::shown).collect();
    if !left.is_empty() {
        let mut comment = format!("These values could not be changed: {}", Value::from(left));
        comment.extend(errors.iter().map(|error| format!("\n{error}")));
        return Ok(Outcome::failed(comment).with_changes(changes));
    }
    if !changes.is_empty() {
        return Ok(Outcome::changed(format!("Updated user {name}"), changes));
    }
    // Salt reports no change for this alone, and states that watch the user count on that.
    let made = differences.iter().filter_map(Difference::missing_home);
    let warnings = made.map(|home| format!("The home folder {home} was missing, and has been made."));
    Ok(warnings.fold(Outcome::unchanged(up_to_date(name)), Outcome::warn))
}

fn describe(view: &View, name: &str) -> CallResult<[Map; 2]> {
    // Only root can read the shadow file, and for anybody else the tools' own errors say more.
    let shadow = view.shadow(name).ok().flatten();
    Ok([user_info(view, &*view.require_user(name)?), shadow_info(name, shadow.as_ref())])
}

fn absent(state: Observer<'_>, Absent { name, purge, force }: Absent) -> Planned<'_> {
    let Some(user) = state.view.user_if_any(&name)? else {
        return Ok(Plan::nothing(format!("User {name} is not present")));
    };
    let groups = state.view.group_names(&user);
    let own_group = state.view.group(&name).filter(|group| group.gid == user.gid && group.members.is_empty());
    let removed = [
        Some(Thing::User(name.clone())),
        Some(uid_thing(user.uid)),
        own_group.as_ref().map(|group| Thing::Group(group.name.clone())),
        own_group.map(|group| super::group_states::gid_thing(group.gid)),
        purge.then(|| Thing::Directory(user.home.clone())),
    ];
    let plan = Plan::change(format!("User {name} set for removal"), Map::new(), move |host| {
        let result = host.remove_user(&name, purge, force);
        let gone = groups.iter().filter(|group| host.group(group).is_none());
        let mut changes: Map = gone.map(|group| (format!("{group} group"), "removed")).collect();
        if host.user(&name).is_none() {
            changes.update(&map! { &name => "removed" });
        }
        Ok(match result {
            Ok(()) => Outcome::changed(format!("Removed user {name}"), changes),
            Err(error) => Outcome::failed(format!("Failed to remove user {name}: {error}")).with_changes(changes),
        })
    });
    Ok(removed.into_iter().flatten().fold(plan, Plan::removes))
}
