//! `manage.*` and `cache.*`: what the master knows of the fleet, without asking any minion.

use natron_model::{CallResult, MinionId, Registry, arguments};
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
    Up for "manage.up" | "manage.present" | "manage.alived";
    /// Lists the minions that are not connected.
    Down for "manage.down" | "manage.not_present";
    /// Lists the minions that are connected, and those that are not.
    Status for "manage.status";
    /// Compares each minion's version of Natron with the master's.
    Versions for "manage.versions";
    /// Shows the grains that each minion last reported.
    Grains for "cache.grains";
}

pub fn register(registry: &mut Registry<RunnerContext>) {
    registry
        .add(|context, args: Up| Ok(ids(&members(context, &args.tgt, &args.tgt_type)?, true)))
        .add(|context, args: Down| Ok(ids(&members(context, &args.tgt, &args.tgt_type)?, false)))
        .add(|context, args: Status| {
            let members = members(context, &args.tgt, &args.tgt_type)?;
            Ok(map! { "up" => ids(&members, true), "down" => ids(&members, false) })
        })
        .add(|context, args: Versions| members(context, &args.tgt, &args.tgt_type).map(versions))
        .add(|context, args: Grains| {
            let members = look_up(context, context.select(&args.tgt, &args.tgt_type, Some("grains.items"))?.matched)?;
            let grains =
                |member: &ListedMinion| member.report.as_ref().map(HeldReport::unpack).unwrap_or_default().grains;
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
