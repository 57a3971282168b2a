//! What a minion runs by itself: its schedule, its beacons and the returners of their results.

use natron_config::beacons::BuiltInBeacon;
use natron_config::{Beacons, Schedule};
use natron_inputs::Inputs;
use natron_model::salt_modules::ModuleKind;
use natron_model::{Diagnostic, Scope};
use natron_value::{Map, Origin, Value};

use crate::{Kind, Problem, Severity, Supply, Use, salt_call};

pub(crate) fn judge(inputs: &Inputs, supply: &Supply) -> Vec<Problem> {
    // Only these keys are read, so that the verdict can be shared.
    let settings = |scope| -> Map {
        let keys = ["schedule", "beacons", "return", "schedule_returner"].into_iter();
        keys.filter_map(|key| Some((key, inputs.get(scope, key)?))).collect()
    };
    let opts = settings(Scope::Opts);
    let pillar = settings(Scope::Pillar);
    let mut problems = Vec::new();
    for source in [&opts, &pillar] {
        problems.extend(schedule(source, inputs, supply));
    }

    let beacons = Beacons::of(&opts, &pillar);
    problems.extend(errors(Kind::Beacon, beacons.problems));
    for beacon in beacons.enabled {
        let user = format!("the beacon '{}'", beacon.name);
        let name = &beacon.module;
        if !supply.is_in_tree(ModuleKind::Beacon, name)
            && let Some(settings) = BuiltInBeacon::of(&beacon)
        {
            let mistake = settings.err().map(|reason| Diagnostic::new(format!("{user}: {reason}")).at(beacon.origin));
            problems.extend(errors(Kind::Beacon, Vec::from_iter(mistake)));
            continue;
        }
        let used = Use { module_kind: ModuleKind::Beacon, name, user, origin: beacon.origin, kind: Kind::Beacon };
        problems.extend(supply.judge_module(used));
    }

    for key in ["return", "schedule_returner"] {
        let lists = opts.get(key).into_iter().flat_map(Value::one_or_many).filter_map(Value::as_str);
        let names = lists.flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty());
        problems.extend(names.filter_map(|name| returner(name, format!("the setting `{key}`"), None, supply)));
    }
    problems
}

fn schedule(source: &Map, inputs: &Inputs, supply: &Supply) -> Vec<Problem> {
    let mut schedule = Schedule::as_written(source);
    if schedule.jobs.iter().any(|job| job.written.contains_key("when")) {
        let whens = [Scope::Pillar, Scope::Grains].map(|scope| inputs.get(scope, "whens"));
        schedule = schedule.settled(&Schedule::whens(whens.iter().map(Option::as_ref)));
    }
    let mut problems: Vec<_> = errors(Kind::Schedule, schedule.problems).collect();
    for job in schedule.jobs.iter().filter(|job| job.enabled && schedule.enabled != Some(false)) {
        let user = format!("the schedule '{}'", job.name);
        let origin = |key| job.written.origin(key).cloned();
        let call = &job.call;
        let problem = |message: String| {
            Problem::new(Severity::Error, Kind::Schedule, Diagnostic::new(message).at(origin("function")))
        };
        match natron_catalogue::signature(&call.function) {
            Some(_) if supply.is_in_tree(ModuleKind::Function, &call.function) => {}
            Some(signature) => {
                let bound = signature.bind(&call.args, &call.kwargs);
                let refused = bound.and_then(|bound| bound.refuse_unknown(|unknown| !unknown.collected)).err();
                problems.extend(refused.map(|error| problem(format!("{user}: {error}"))));
            }
            None => {
                let name = &call.function;
                let module_kind = ModuleKind::Function;
                let used =
                    Use { module_kind, name, user: user.clone(), origin: origin("function"), kind: Kind::Schedule };
                problems.extend(supply.judge(used, || format!("{user}: {}", natron_catalogue::not_available(name))));
            }
        }
        if natron_catalogue::nature(&call.function).command.is_some() {
            let command = call.args.first().or(call.kwargs.get("cmd")).and_then(Value::as_str).unwrap_or_default();
            problems.extend(salt_call::judge(command, origin("function"), Severity::Error, inputs, supply.machine));
        }
        problems
            .extend(job.returners.iter().filter_map(|name| returner(name, user.clone(), origin("returner"), supply)));
    }
    problems
}

fn returner(name: &str, user: String, origin: Option<Origin>, supply: &Supply) -> Option<Problem> {
    if natron_returners::NAMES.contains(&name) {
        return None;
    }
    supply.judge_module(Use { module_kind: ModuleKind::Returner, name, user, origin, kind: Kind::Returner })
}

fn errors(kind: Kind, diagnostics: Vec<Diagnostic>) -> impl Iterator<Item = Problem> {
    diagnostics.into_iter().map(move |diagnostic| Problem::new(Severity::Error, kind, diagnostic))
}
