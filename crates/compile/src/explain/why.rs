//! `state.why`: reading a plan for one state, or for the order of two.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use natron_model::did_you_mean;
use natron_model::plan::{OrderedChunk, Reason, Relation, RunOrder, StepName, Tie, Wait, WhyOrder, WhyState};
use natron_model::provenance::{Route, TopMatch};

/// How a state came into the run, and what stands around it.
pub fn why_state(plan: &RunOrder, wanted: &str) -> Result<WhyState, String> {
    let (first, steps) = select(plan, wanted)?;
    let numbers: HashSet<usize> = steps.iter().map(|step| step.number).collect();
    let last = steps.last().unwrap_or(&first);
    // The chunks of `names` share their requisites, which are told once.
    let mut told = HashSet::default();
    let ties = steps.iter().flat_map(|step| ties(step)).filter(|(_, tie)| told.insert((tie.group, &tie.requisite)));
    let waits_for = ties.flat_map(|(step, tie)| members(plan, tie).map(move |target| wait(step, tie, target)));
    Ok(WhyState {
        steps: steps.iter().map(|step| name(step)).collect(),
        total_steps: plan.steps.len(),
        sls: first.sls.clone(),
        route: route(plan, first),
        extended_by: first.extended_by.clone(),
        waits_for: waits_for.collect(),
        needed_by: dependants(plan, &numbers).map(|(step, tie, target)| wait(step, tie, target)).collect(),
        previous: numbered(plan, first.number.saturating_sub(1)).map(name),
        next: numbered(plan, last.number.saturating_add(1)).map(name),
    })
}

/// Why one of two states runs before the other, whichever is named first.
pub fn why_order(plan: &RunOrder, one: &str, other: &str) -> Result<WhyOrder, String> {
    let mut both = [select(plan, one)?, select(plan, other)?];
    both.sort_by_key(|(first, _)| first.number);
    let [(first, earlier), (second, later)] = both;
    if first.number == second.number {
        return Err(format!("'{one}' and '{other}' are the same state"));
    }
    let chain = shortest_chain(plan, &earlier, &later).or_else(|| shortest_chain(plan, &later, &earlier));
    let chain = chain.unwrap_or_default();
    if let Some((start, end)) = chain.first().zip(chain.last()) {
        let first = start.target.clone();
        let second = end.step.clone();
        return Ok(WhyOrder { first, second, reason: Reason::Requisites, chain });
    }
    let chain = if first.priority < second.priority { Vec::new() } else { displacements(plan, first, second) };
    let reason = match first.priority.total_cmp(&second.priority) {
        std::cmp::Ordering::Less if first.order.is_some() || second.order.is_some() => Reason::Order,
        std::cmp::Ordering::Less => Reason::Definition,
        std::cmp::Ordering::Equal if chain.is_empty() => Reason::Name,
        _ => Reason::OtherRequisites,
    };
    Ok(WhyOrder { first: name(first), second: name(second), reason, chain })
}

/// The steps with this ID, `module:ID`, name or number, and the first of them.
fn select<'a>(plan: &'a RunOrder, wanted: &str) -> Result<(&'a OrderedChunk, Vec<&'a OrderedChunk>), String> {
    let has_module_and_id = |step: &OrderedChunk| {
        let (module, id) = wanted.split_once(':').unwrap_or_default();
        step.id == id.trim() && step.function.split('.').next() == Some(module)
    };
    let ways: [&dyn Fn(&OrderedChunk) -> bool; 4] =
        [&|step| step.id == wanted, &has_module_and_id, &|step| step.name == wanted, &|step| {
            wanted.parse() == Ok(step.number)
        }];
    let found = ways.into_iter().find_map(|fits| {
        let steps: Vec<&OrderedChunk> = plan.steps.iter().filter(|step| fits(step)).collect();
        Some((*steps.first()?, steps))
    });
    found.ok_or_else(|| {
        let hint = did_you_mean(wanted, plan.steps.iter().map(|step| step.id.as_str()));
        let hint = if hint.is_empty() { " To look in other SLS, name them with mods=." } else { &hint };
        format!("no state of this run is called '{wanted}'.{hint}")
    })
}

fn numbered(plan: &RunOrder, number: usize) -> Option<&OrderedChunk> {
    plan.steps.get(number.checked_sub(1)?)
}

fn ties(step: &OrderedChunk) -> impl Iterator<Item = (&OrderedChunk, &Tie)> {
    step.requisites.iter().map(move |tie| (step, tie))
}

fn members<'a>(plan: &'a RunOrder, tie: &Tie) -> impl Iterator<Item = &'a OrderedChunk> + use<'a> {
    plan.groups.get(tie.group).into_iter().flatten().filter_map(|number| numbered(plan, *number))
}

/// Each requisite that names one of `numbers`, with the step that has it and the first such target.
fn dependants<'a>(
    plan: &'a RunOrder,
    numbers: &HashSet<usize>,
) -> impl Iterator<Item = (&'a OrderedChunk, &'a Tie, &'a OrderedChunk)> {
    let target = |group: &Vec<usize>| numbered(plan, *group.iter().find(|number| numbers.contains(number))?);
    let targets: Vec<Option<&OrderedChunk>> = plan.groups.iter().map(target).collect();
    plan.steps.iter().flat_map(ties).filter_map(move |(step, tie)| Some((step, tie, (*targets.get(tie.group)?)?)))
}

fn name(step: &OrderedChunk) -> StepName {
    let OrderedChunk { number, id, function, name, place, order, .. } = step;
    let id = id.clone();
    let function = function.clone();
    let name = name.clone();
    StepName { number: *number, id, function, name, place: place.clone(), order: order.clone() }
}

fn wait(step: &OrderedChunk, tie: &Tie, target: &OrderedChunk) -> Wait {
    let requisite = tie.requisite.clone();
    let place = tie.place.clone();
    Wait { step: name(step), relation: tie.relation, target: name(target), requisite, place }
}

fn route(plan: &RunOrder, step: &OrderedChunk) -> Route {
    let own = step.file.and_then(|file| plan.files.get(file));
    let mut route = Route::default();
    for file in std::iter::successors(own, |file| plan.files.get(file.included_by?)).take(plan.files.len()) {
        match &file.target {
            Some(target) => route.top = Some(TopMatch { target: target.clone(), place: file.place.clone() }),
            None => route.included_from.extend(file.place.clone()),
        }
    }
    route
}

/// The fewest requisites by which one of `later` waits for one of `earlier`, in the order of the run.
fn shortest_chain(plan: &RunOrder, earlier: &[&OrderedChunk], later: &[&OrderedChunk]) -> Option<Vec<Wait>> {
    let goals: HashSet<usize> = earlier.iter().map(|step| step.number).collect();
    // A step is visited as itself or as its dry run, which does not wait for the states that have a `prereq` on it.
    let mut pending: VecDeque<(&OrderedChunk, bool)> = later.iter().map(|step| (*step, false)).collect();
    let mut reached_by: HashMap<_, _> = later.iter().map(|step| ((step.number, false), None)).collect();
    let mut seen_groups = HashSet::default();
    while let Some((step, is_dry_run)) = pending.pop_front() {
        for tie in &step.requisites {
            let is_skipped = is_dry_run && tie.relation == Relation::Waits && tie.requisite.starts_with("prereq");
            if is_skipped || tie.relation == Relation::Listens || !seen_groups.insert((tie.group, tie.relation)) {
                continue;
            }
            for mut target in members(plan, tie) {
                let mut node = (target.number, tie.relation == Relation::Previews);
                let is_goal = !node.1 && goals.contains(&target.number);
                reached_by.entry(node).or_insert_with(|| {
                    pending.push_back((target, node.1));
                    Some((step, is_dry_run, tie))
                });
                if is_goal {
                    let mut chain = Vec::new();
                    while let Some(&Some((step, is_dry_run, tie))) = reached_by.get(&node) {
                        chain.push(wait(step, tie, target));
                        (node, target) = ((step.number, is_dry_run), step);
                    }
                    return Some(chain);
                }
            }
        }
    }
    None
}

/// The requisites that put `first` ahead of its turn, or held `second` back.
fn displacements(plan: &RunOrder, first: &OrderedChunk, second: &OrderedChunk) -> Vec<Wait> {
    let own = HashSet::from_iter([first.number]);
    let is_urgent =
        |step: &OrderedChunk, tie: &Tie| tie.relation == Relation::Waits && step.priority <= second.priority;
    let pulling = dependants(plan, &own).find(|(step, tie, _)| is_urgent(step, tie) && step.priority < first.priority);
    let awaited = ties(second).filter(|(_, tie)| tie.relation == Relation::Waits);
    let awaited = awaited.filter_map(|(step, tie)| Some((step, tie, members(plan, tie).last()?)));
    let holding = awaited.max_by_key(|(_, _, target)| target.number).filter(|(_, _, last)| last.number > first.number);
    pulling.into_iter().chain(holding).map(|(step, tie, target)| wait(step, tie, target)).collect()
}
