//! Salt's order: of the chunks that wait for nothing, the most urgent runs next.
//!
//! A chunk is as urgent as its own `order` or that of a direct dependant, whichever is less. Ties go by its own
//! `order`, and then by module, name and function.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use natron_model::{ChunkIndex, RequisiteKind};
use natron_value::Value;

use super::graph::{Graph, Node, NodeIndex, Phase};
use super::show::has_mod_watch_in_salt;
use super::{Draft, LowEntry};

/// How far `last` and negative orders lie beyond all others.
const FAR: i64 = 1_000_000;

/// Each step's `order` as a number.
pub struct Priorities {
    own: Vec<f64>,
    /// What its requisites inherit: before `names` adds fractions, and before negative orders move to the end.
    /// A step without an `order` passes none on.
    passed_on: Vec<f64>,
}

impl Priorities {
    /// Also replaces each chunk's `order` with the number that it stands for.
    pub fn settle(steps: &mut [LowEntry]) -> Priorities {
        let numbered = steps.iter().filter_map(|step| step.chunk.args.get("order")?.as_int());
        let unnumbered = numbered.fold(1, |cap, order| if order >= cap { order.saturating_add(100) } else { cap });
        let last = unnumbered.saturating_add(FAR);
        let mut priorities = Priorities { own: Vec::new(), passed_on: Vec::new() };
        for step in steps {
            step.written_order = step.chunk.args.get("order").cloned();
            let has_order = step.written_order.is_some();
            let order = step.chunk.args.get_or_insert_with("order", Value::default);
            *order = match &*order {
                Value::Int(_) | Value::Float(_) => order.clone(),
                Value::Bool(flag) => Value::Int(i64::from(*flag)),
                Value::Str(word) if word == "first" => Value::Int(0),
                Value::Str(word) if word == "last" => Value::Int(last),
                _ => Value::Int(unnumbered),
            };
            let written = order.as_number().unwrap_or_default();
            if step.name_position > 0 {
                *order = Value::Float(written + step.name_position as f64 / 10_000.0);
            }
            match order {
                Value::Int(number) if *number < 0 => *number += last,
                Value::Float(number) if *number < 0.0 => *number += last as f64,
                _ => {}
            }
            priorities.passed_on.push(if has_order { written } else { f64::INFINITY });
            priorities.own.push(order.as_number().unwrap_or_default());
        }
        priorities
    }
}

/// The steps in the order in which they run, or `None` if there is a cycle.
pub fn sort(draft: &Draft, priorities: &Priorities) -> Option<Vec<ChunkIndex>> {
    let graph = Graph::new(draft);
    let ranks = rank(draft, &graph, priorities);
    let mut waiting = vec![0_usize; graph.followers.len()];
    graph.followers.iter().flatten().for_each(|follower| waiting[*follower] += 1);
    let entry = |node: NodeIndex| Reverse((ranks[node], node));
    let mut ready: BinaryHeap<_> = (0..waiting.len()).filter(|node| waiting[*node] == 0).map(entry).collect();
    let mut sequence = Vec::with_capacity(draft.steps.len());
    while let Some(Reverse((_, node))) = ready.pop() {
        if let Node::Chunk(chunk, Phase::Run) = graph.node(node) {
            sequence.push(chunk);
        }
        for &follower in &graph.followers[node] {
            waiting[follower] -= 1;
            ready.extend((waiting[follower] == 0).then(|| entry(follower)));
        }
    }
    (sequence.len() == draft.steps.len()).then_some(sequence)
}

/// For each node, its turn if all were ready. Groups take no turn, so they have 0.
fn rank(draft: &Draft, graph: &Graph, priorities: &Priorities) -> Vec<usize> {
    let dependants = Dependant::by_group(draft, graph, priorities);
    let mut keys = Vec::new();
    for (node, followers) in graph.followers.iter().enumerate() {
        let Node::Chunk(at, phase) = graph.node(node) else { break };
        if phase == Phase::Run || !followers.is_empty() {
            let chunk = &draft.steps[at].chunk;
            let own = priorities.own[at];
            let inherited = Dependant::least_order(followers.iter().map(|group| dependants[*group].as_slice()));
            keys.push((
                own.min(inherited),
                own,
                format!("{}{}{}", chunk.module, chunk.name, chunk.function),
                chunk,
                node,
            ));
        }
    }
    keys.sort_by(|a, b| {
        let by_order = a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1));
        by_order.then_with(|| a.2.cmp(&b.2)).then_with(|| a.3.tag().cmp(&b.3.tag()))
    });
    let mut ranks = vec![0; graph.followers.len()];
    (1..).zip(keys).for_each(|(rank, key)| ranks[key.4] = rank);
    ranks
}

/// A chunk that waits for a group.
///
/// Salt goes through a chunk's dependants as they were defined, and heeds one only if no earlier one has a weightier
/// kind of requisite.
#[derive(Clone, Copy)]
struct Dependant {
    weight: u8,
    position: ChunkIndex,
    /// The least order of this dependant and the earlier ones of the same weight.
    least_order: f64,
}

impl Dependant {
    const HEAVIEST: u8 = 9;

    fn weight(kind: RequisiteKind, module: &str) -> u8 {
        use RequisiteKind::*;
        match kind {
            Onfail | Listen => 0,
            OnfailAny => 1,
            OnfailAll => 2,
            Watch if has_mod_watch_in_salt(module) => 7,
            WatchAny if has_mod_watch_in_salt(module) => 8,
            Require | Prerequired | Watch => 3,
            RequireAny | WatchAny => 4,
            Onchanges => 5,
            OnchangesAny => 6,
            Prereq => Dependant::HEAVIEST,
        }
    }

    /// For each node, sorted by weight and position.
    fn by_group(draft: &Draft, graph: &Graph, priorities: &Priorities) -> Vec<Vec<Dependant>> {
        let mut lists = vec![Vec::<Dependant>::new(); graph.followers.len()];
        for (at, links) in draft.links.iter().enumerate() {
            for (link, awaited) in links.iter().filter_map(|link| Some((link, link.awaited()?))) {
                let weight = Dependant::weight(link.kind, &draft.steps[at].chunk.module);
                let (position, least_order) = match (link.kind, draft.groups.all[link.group].members.first()) {
                    (RequisiteKind::Prerequired, Some(declarer)) => (*declarer, priorities.own[at]),
                    _ => (at, priorities.passed_on[at]),
                };
                lists[graph.index(awaited)].push(Dependant { weight, position, least_order });
            }
        }
        for list in &mut lists {
            list.sort_by_key(|dependant| (dependant.weight, dependant.position));
            for run in list.chunk_by_mut(|a, b| a.weight == b.weight) {
                (1..run.len()).for_each(|at| run[at].least_order = run[at].least_order.min(run[at - 1].least_order));
            }
        }
        lists
    }

    /// The least order that Salt heeds among the dependants of several groups.
    fn least_order<'a>(lists: impl Iterator<Item = &'a [Dependant]> + Clone) -> f64 {
        let mut least = f64::INFINITY;
        let mut first_weightier = ChunkIndex::MAX;
        for weight in (0..=Dependant::HEAVIEST).rev() {
            let limit = first_weightier;
            for list in lists.clone() {
                let list = &list[list.partition_point(|dependant| dependant.weight < weight)..];
                let heeded = &list[..list.partition_point(|each| each.weight == weight && each.position <= limit)];
                if let (Some(first), Some(last)) = (heeded.first(), heeded.last()) {
                    (least, first_weightier) = (least.min(last.least_order), first_weightier.min(first.position));
                }
            }
        }
        least
    }
}
