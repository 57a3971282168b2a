//! `manage.*` and `cache.*`: what the master knows of the fleet, without asking any minion.

use natron_model::{CallResult, MinionId, OneOrMany, Registry, arguments};
use natron_value::{Map, Value, map};

use super::RunnerContext;
use crate::ledger::{GrainReader, HeldReport};

/// Declares runners that take nothing but a target.
macro_rules! targeted {
    ($($(#[doc = $doc:literal])* $name:ident for $($function:literal)|+;)*) => {
        arguments! {$(
            $(#[doc = $doc])*
            struct $name for $($function)|+ {
                /// The minions to look at.
                tgt: String = "*",
                /// The kind of target, such as `grain` or `compound`.
                tgt_type: String = "glob",
                /// Has no effect: the master knows who is connected.
                _timeout: Option<f64>,
                /// Has no effect.
                _gather_job_timeout: Option<f64>,
            }
        )*}
    };
}

targeted! {
    /// Lists the minions that are connected.
    Up for "manage.up";
    /// Lists the minions that are not connected.
    Down for "manage.down";
    /// Lists the minions that are connected, and those that are not.
    Status for "manage.status";
    /// Compares each minion's version of Natron with the master's.
    Versions for "manage.versions";
    /// Shows the grains that each minion last reported.
    Grains for "cache.grains";
}

/// Likewise for Salt's runners of presence, which have several names for each answer.
macro_rules! by_presence {
    ($($(#[doc = $doc:literal])* $name:ident for $($function:literal)|+;)*) => {
        arguments! {$(
            $(#[doc = $doc])*
            #[unsupported(show_ip)]
            struct $name for $($function)|+ {
                /// The minions to look at.
                tgt: String = "*",
                /// The kind of target, such as `grain` or `compound`.
                tgt_type: String = "glob",
                /// Has no effect: the master knows who is connected.
                _timeout: Option<f64>,
                /// Has no effect.
                _gather_job_timeout: Option<f64>,
                /// Only these ids.
                subset: Option<OneOrMany<String>>,
            }
        )*}
    };
}

by_presence! {
    /// Lists the minions that are connected.
    Present for "manage.present" | "manage.alived" | "manage.allowed" | "manage.joined" | "manage.reaped"
        | "manage.list_state";
    /// Lists the minions that are not connected.
    Absent for "manage.not_present" | "manage.not_alived" | "manage.not_allowed" | "manage.not_joined"
        | "manage.not_reaped" | "manage.list_not_state";
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry
        .add(|context, args: Present| Ok(ids(&among(members(context, &args.tgt, &args.tgt_type)?, args.subset), true)))
        .add(|context, args: Absent| Ok(ids(&among(members(context, &args.tgt, &args.tgt_type)?, args.subset), false)))
        .add(|context, args: Up| Ok(ids(&members(context, &args.tgt, &args.tgt_type)?, true)))
        .add(|context, args: Down| Ok(ids(&members(context, &args.tgt, &args.tgt_type)?, false)))
        .add(|context, args: Status| {
            let members = members(context, &args.tgt, &args.tgt_type)?;
            Ok(map! { "up" => ids(&members, true), "down" => ids(&members, false) })
        })
        .add(|context, args: Versions| members(context, &args.tgt, &args.tgt_type).map(versions))
        .add(|context, args: Grains| {
            let members = look_up(context, context.select(&args.tgt, &args.tgt_type, Some("grains.items"))?.matched)?;
            let grains = |member: &ListedMinion| {
                let report = member.report.as_ref().map(HeldReport::unpack).unwrap_or_default();
                context.caller.learn_of_minion(&context.master, &report, &report.grains);
                report.grains
            };
            Ok(members.iter().map(|member| (&member.id, grains(member))).collect::<Map>())
        });
}

struct ListedMinion {
    id: MinionId,
    is_connected: bool,
    report: Option<HeldReport>,
}

fn members(context: &RunnerContext, expression: &str, kind: &str) -> CallResult<Vec<ListedMinion>> {
    look_up(context, context.select(expression, kind, None)?.matched)
}

fn among(mut members: Vec<ListedMinion>, subset: Option<OneOrMany<String>>) -> Vec<ListedMinion> {
    if let Some(OneOrMany(lists)) = subset {
        let ids: std::collections::HashSet<_> = lists.iter().flat_map(|list| list.split(',')).collect();
        members.retain(|member| ids.contains(member.id.as_str()));
    }
    members
}

fn look_up(context: &RunnerContext, matched: Vec<MinionId>) -> CallResult<Vec<ListedMinion>> {
    context.read(|ledger| {
        let member = |id| {
            let report = ledger.fleet.report(&id).cloned();
            ListedMinion { is_connected: ledger.fleet.is_connected(&id), report, id }
        };
        matched.into_iter().map(member).collect()
    })
}

fn ids(members: &[ListedMinion], connected: bool) -> Value {
    members.iter().filter(|member| member.is_connected == connected).map(|member| &member.id).collect()
}

fn versions(members: Vec<ListedMinion>) -> Map {
    let own = env!("CARGO_PKG_VERSION");
    let mut groups = map! { "Master" => own };
    let mut reader = GrainReader::new(Some(vec!["natronversion"]));
    for member in members {
        let grains = reader.read(member.report.as_ref());
        let version = grains.get_str("natronversion");
        let group = match version.filter(|_| member.is_connected).map(|theirs| natron_model::version::rpm(theirs, own))
        {
            None => "Minion offline",
            Some(std::cmp::Ordering::Less) => "Minion requires update",
            Some(std::cmp::Ordering::Equal) => "Up to date",
            Some(std::cmp::Ordering::Greater) => "Minion newer than master",
        };
        if let Value::Map(group) = groups.get_or_insert_with(group, || Map::new().into()) {
            group.insert(&member.id, version);
        }
    }
    groups
}
