//! `postgres_user` and `postgres_group`.

use natron_engine::{Observer, Planned, Proposal};
use natron_model::CallResult;
use natron_value::{Map, Value};

use super::{creation, remove};
use crate::postgres::arguments::state_arguments;
use crate::postgres::lookup::{Lookup, propose};
use crate::postgres::objects::role::{ChangeRole, Groups, Role, RoleOptions, RoleState, expiry, flags_of};
use crate::postgres::password::{Method, Password};
use crate::postgres::sql::Name;
use crate::support::database::{Wording, changed};

/// Adds what users and groups have in common.
macro_rules! role_arguments {
    ($(
        $(#[doc = $doc:literal])*
        #[secret($($secret:ident),*)]
        struct $name:ident for $function:literal { $($fields:tt)* }
    )*) => {
        state_arguments! {$(
            $(#[doc = $doc])*
            #[secret($($secret),*)]
            struct $name for $function {
                /// The role.
                name: Name,
                /// Whether it may create databases.
                createdb: Option<bool>,
                /// Whether it may create roles.
                createroles: Option<bool>,
                /// How to hash the password: `scram-sha-256` or `md5`. The default is the server's choice.
                encrypted: Option<Method>,
                /// Whether it is a superuser.
                superuser: Option<bool>,
                /// Whether it may start replication.
                replication: Option<bool>,
                /// Whether it has the privileges of its groups.
                inherit: Option<bool>,
                /// Whether it may log in. A new user may, and a new group may not.
                login: Option<bool>,
                /// Its password, a verifier that PostgreSQL would store, or `False` for none.
                password: Option<Value>,
                /// Whether to set the password in every run, without comparing it.
                refresh_password: bool = false,
                /// The roles that it must be a member of. It stays in any others.
                groups: Option<Groups>,
                $($fields)*
            }
        )*}
    };
}

role_arguments! {
    /// Makes sure that a role exists which can log in. What is not given stays as it is.
    #[secret(password, default_password)]
    struct UserPresent for "postgres_user.present" {
        /// The password of a new role, if `password` is not given.
        default_password: Option<Value>,
        /// When the password expires, or `infinity`.
        valid_until: Option<String>,
    }

    /// Makes sure that a role exists for others to be members of. What is not given stays as it is.
    #[secret(password)]
    struct GroupPresent for "postgres_group.present" {}
}

state_arguments! {
    /// Drops a role. That fails while it owns anything or has privileges.
    struct UserAbsent for "postgres_user.absent" {
        /// The role.
        name: Name,
    }

    /// Drops a role. That fails while it owns anything or has privileges.
    struct GroupAbsent for "postgres_group.absent" {
        /// The role.
        name: Name,
    }
}

struct Wanted {
    /// "User" or "Group".
    kind: &'static str,
    role: Role,
    if_new: RoleOptions,
    options: RoleOptions,
    refresh_password: bool,
}

pub fn user_present(state: Observer<'_>, args: UserPresent) -> Planned<'_> {
    let role = Role::new(&args.server(state.view, state.minion)?, &args.name);
    let options = RoleOptions {
        flags: flags_of!(args),
        connection_limit: None,
        valid_until: args.valid_until.filter(|time| !time.is_empty()),
        password: Password::from_argument(args.password, args.encrypted)?,
        groups: args.groups.unwrap_or_default().0,
    };
    let mut if_new = options.clone().for_new_user();
    if_new.password = if_new.password.or(Password::from_argument(args.default_password, args.encrypted)?);
    present(state, &Wanted { kind: "User", role, if_new, options, refresh_password: args.refresh_password })
}

pub fn group_present(state: Observer<'_>, args: GroupPresent) -> Planned<'_> {
    let role = Role::new(&args.server(state.view, state.minion)?, &args.name);
    let options = RoleOptions {
        flags: flags_of!(args),
        password: Password::from_argument(args.password, args.encrypted)?,
        groups: args.groups.unwrap_or_default().0,
        ..RoleOptions::default()
    };
    let if_new = options.clone();
    present(state, &Wanted { kind: "Group", role, if_new, options, refresh_password: args.refresh_password })
}

fn present<'a>(state: Observer<'a>, wanted: &Wanted) -> Planned<'a> {
    let Wanted { kind, role, .. } = wanted;
    let proposal = propose(state, &role.server, |lookup| {
        let mut obstacles = Vec::new();
        for group in &wanted.options.groups {
            obstacles.extend(lookup.lack_of_role(&role.server, Some(group))?);
        }
        let proposal = match lookup.current(role)? {
            Some(current) => update(lookup, wanted, &current)?,
            None => {
                creation(kind, &role.name.0).proposal().then(ChangeRole::Create(role.clone(), wanted.if_new.clone()))
            }
        };
        Ok(proposal.expect_failure(obstacles))
    });
    Ok(proposal.about(role))
}

fn update<'a>(lookup: Lookup<'a>, wanted: &Wanted, current: &RoleState) -> CallResult<Proposal<'a>> {
    let Wanted { kind, role, .. } = wanted;
    let name = &role.name.0;
    let mut unmet = wanted.options.clone();
    unmet.flags.retain(|(flag, is_set)| current.has(*flag) != *is_set);
    unmet.groups.retain(|group| !current.groups.contains_key(&group.0));
    unmet.password.take_if(|password| !wanted.refresh_password && password.matches(name, current.verifier.as_deref()));
    if let Some(time) = &unmet.valid_until
        && expiry(lookup, &role.server, time)? == current.valid_until
    {
        unmet.valid_until = None;
    }

    let differences = differences(&unmet);
    if differences.is_empty() {
        return Ok(Proposal::nothing(format!("{kind} {name} is already present")));
    }
    let changes = changed(name, differences);
    let lower_kind = kind.to_lowercase();
    let wording = Wording {
        pending: format!("{kind} {name} is set to be updated"),
        done: format!("The {lower_kind} {name} has been updated"),
        failed: format!("Failed to update {lower_kind} {name}"),
        changes: changes.clone(),
    };
    let is_blind = unmet.password.is_some() && current.hides_password() && !wanted.refresh_password;
    let proposal = wording.proposal_previewing(changes).then(ChangeRole::Alter(role.clone(), unmet));
    Ok(match is_blind {
        true => proposal.warn("Only a superuser can compare passwords, so this one is set in every run"),
        false => proposal,
    })
}

/// Salt's changes for an update.
fn differences(unmet: &RoleOptions) -> Map {
    let mut differences: Map = unmet.flags.iter().map(|(flag, is_set)| (flag.argument(), *is_set)).collect();
    if unmet.password.is_some() {
        differences.insert("password", true);
    }
    if let Some(time) = &unmet.valid_until {
        differences.insert("valid_until", time);
    }
    if !unmet.groups.is_empty() {
        differences.insert("groups", unmet.groups.iter().map(|group| &group.0).collect::<Value>());
    }
    differences
}

pub fn user_absent(state: Observer<'_>, args: UserAbsent) -> Planned<'_> {
    let role = Role::new(&args.server(state.view, state.minion)?, &args.name);
    remove(state, "User", &role, || ChangeRole::Drop(role.clone()))
}

pub fn group_absent(state: Observer<'_>, args: GroupAbsent) -> Planned<'_> {
    let role = Role::new(&args.server(state.view, state.minion)?, &args.name);
    remove(state, "Group", &role, || ChangeRole::Drop(role.clone()))
}
