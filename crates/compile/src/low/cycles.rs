//! Requisites that go round in a circle: the kind that is forgiven, and the error for the rest.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use natron_model::{ChunkIndex, Diagnostic, RequisiteKind};

use super::graph::{Graph, Node, NodeIndex, Phase};
use super::{Draft, Group, Link};
use crate::report::{Problems, problem};

/// Where an `sls:` requisite covers a state only through includes and that would close a cycle, leaves the state out.
pub fn drop_included_edges(draft: &mut Draft) {
    let graph = Graph::new(draft);
    let components = graph.components();
    let component = |node| components[graph.index(node)];
    // First every such edge on a cycle goes, by giving the link a group of its own.
    let mut doubtful = Vec::new();
    for (chunk, links) in draft.links.iter_mut().enumerate() {
        for link in links.iter_mut() {
            let Some(awaited @ Node::Group(_, Phase::Run)) = link.awaited() else { continue };
            let group = &draft.groups.all[link.group];
            let cycle = component(awaited);
            let is_on_cycle =
                [Phase::Run, Phase::DryRun].iter().any(|phase| component(Node::Chunk(chunk, *phase)) == cycle);
            if !is_on_cycle || group.included.is_empty() || draft.groups.is_over_limit() {
                continue;
            }
            let (dropped, kept): (Vec<_>, Vec<_>) = group.members.iter().partition(|member| {
                component(Node::Chunk(**member, Phase::Run)) == cycle && group.included.binary_search(member).is_ok()
            });
            draft.groups.spent += dropped.len();
            link.group = draft.groups.add(Group::of(kept));
            doubtful.push((link.group, cycle, dropped));
        }
    }
    // Then each comes back unless its state now waits for the link's chunk.
    let mut graph = Graph::new(draft);
    for (group, cycle, dropped) in doubtful {
        if draft.groups.is_over_limit() {
            return;
        }
        let group_node = Node::Group(group, Phase::Run);
        let later = reach(&graph, graph.index(group_node), |node| components.get(node).is_none_or(|own| *own == cycle));
        draft.groups.spent += later.len();
        let members = &mut draft.groups.all[group].members;
        for member in dropped {
            if !later.contains_key(&graph.index(Node::Chunk(member, Phase::Run))) {
                graph.connect(Node::Chunk(member, Phase::Run), group_node);
                members.push(member);
            }
        }
        members.sort_unstable();
    }
}

/// The `allowed` nodes that wait for `start`, each with the node before it on a shortest way there.
fn reach(graph: &Graph, start: NodeIndex, allowed: impl Fn(NodeIndex) -> bool) -> HashMap<NodeIndex, NodeIndex> {
    let mut before = HashMap::default();
    let mut pending = VecDeque::from([start]);
    while let Some(node) = pending.pop_front() {
        for &follower in graph.followers[node].iter().filter(|follower| allowed(**follower)) {
            if let Entry::Vacant(entry) = before.entry(follower) {
                entry.insert(node);
                pending.push_back(follower);
            }
        }
    }
    before
}

/// Reports one cycle from each knot.
pub fn report_cycles(draft: &Draft, report: &mut Problems) {
    let graph = Graph::new(draft);
    let components = graph.components();
    let mut done = HashSet::default();
    for start in 0..2 * draft.steps.len() {
        if report.is_full() || !done.insert(components[start]) {
            continue;
        }
        let before = reach(&graph, start, |node| components[node] == components[start]);
        let mut waits = Vec::new();
        let mut node = start;
        // Chunks and groups take turns along any path.
        while let Some((&group, &member)) = before.get(&node).and_then(|group| Some((group, before.get(group)?))) {
            if let (Node::Chunk(chunk, _), Node::Chunk(awaited, _)) = (graph.node(node), graph.node(member)) {
                let is_it = |link: &&Link| link.awaited().is_some_and(|awaited| graph.index(awaited) == group);
                waits.extend(draft.links[chunk].iter().find(is_it).map(|link| Wait { chunk, link, awaited }));
            }
            node = member;
            if node == start {
                report.add(describe(draft, &waits, report));
                break;
            }
        }
    }
}

/// One link of a cycle.
struct Wait<'a> {
    chunk: ChunkIndex,
    link: &'a Link,
    awaited: ChunkIndex,
}

fn describe(draft: &Draft, waits: &[Wait], report: &Problems) -> Diagnostic {
    const MOST_SHOWN: usize = 20;
    let name = |at: ChunkIndex| {
        let chunk = &draft.steps[at].chunk;
        let sls = chunk.sls.as_ref().map(|sls| format!(" (SLS {sls})")).unwrap_or_default();
        format!("'{}: {}'{sls}", chunk.module, chunk.id)
    };
    let ids = waits.iter().take(MOST_SHOWN).map(|wait| draft.steps[wait.chunk].chunk.id.as_str());
    let end = match waits {
        [first, ..] if waits.len() <= MOST_SHOWN => draft.steps[first.chunk].chunk.id.clone(),
        _ => format!("{} more", waits.len().saturating_sub(MOST_SHOWN)),
    };
    let message = format!("the requisites form a cycle: {} -> {end}", ids.collect::<Vec<_>>().join(" -> "));
    let mut error = problem(waits.first().and_then(|wait| wait.link.origin.as_ref()), message);
    for Wait { chunk, link, awaited } in waits.iter().take(MOST_SHOWN) {
        let verb = if link.kind == RequisiteKind::Prereq { "waits for a dry run of" } else { "waits for" };
        let caption = format!("{} {verb} {}, by {}", name(*chunk), name(*awaited), link.keyword);
        error.excerpts.push(report.excerpt(link.origin.as_ref(), &caption));
    }
    error.with_hint((waits.len() == 1).then(|| "this requisite covers the state that has it".to_owned()))
}
