//! The graph that orders chunks. Edges pass through a node for each group, so N dependants of M chunks cost N + M.

use natron_model::{ChunkIndex, GroupIndex, RequisiteKind};

use super::{Draft, Link};

pub type NodeIndex = usize;

/// A `prereq` needs its target's dry run, which in turn needs all that the target waits for, bar the `prereq` itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Run,
    DryRun,
}

#[derive(Clone, Copy)]
pub enum Node {
    Chunk(ChunkIndex, Phase),
    /// Done when all members have had that phase.
    Group(GroupIndex, Phase),
}

pub struct Graph {
    chunks: usize,
    /// For each node, those that wait for it.
    pub followers: Vec<Vec<NodeIndex>>,
}

impl Link {
    /// The node that the link makes its chunk wait for.
    pub fn awaited(&self) -> Option<Node> {
        match self.kind {
            RequisiteKind::Listen => None,
            RequisiteKind::Prereq => Some(Node::Group(self.group, Phase::DryRun)),
            _ => Some(Node::Group(self.group, Phase::Run)),
        }
    }
}

impl Graph {
    pub fn new(draft: &Draft) -> Graph {
        let chunks = draft.steps.len();
        let mut graph = Graph { chunks, followers: vec![Vec::new(); 2 * (chunks + draft.groups.all.len())] };
        for (chunk, links) in draft.links.iter().enumerate() {
            let has_dry_run = links.iter().any(|link| link.kind == RequisiteKind::Prerequired);
            for link in links {
                let Some(awaited @ Node::Group(group, phase)) = link.awaited() else { continue };
                if graph.followers[graph.index(awaited)].is_empty() {
                    draft.groups.all[group]
                        .members
                        .iter()
                        .for_each(|member| graph.connect(Node::Chunk(*member, phase), awaited));
                }
                graph.connect(awaited, Node::Chunk(chunk, Phase::Run));
                if has_dry_run && link.kind != RequisiteKind::Prerequired {
                    graph.connect(awaited, Node::Chunk(chunk, Phase::DryRun));
                }
            }
        }
        graph
    }

    pub fn connect(&mut self, first: Node, second: Node) {
        let first = self.index(first);
        let second = self.index(second);
        self.followers[first].push(second);
    }

    /// Adding groups to the draft does not change it.
    pub fn index(&self, node: Node) -> NodeIndex {
        match node {
            Node::Chunk(chunk, phase) => 2 * chunk + phase as usize,
            Node::Group(group, phase) => 2 * (self.chunks + group) + phase as usize,
        }
    }

    pub fn node(&self, index: NodeIndex) -> Node {
        let phase = if index.is_multiple_of(2) { Phase::Run } else { Phase::DryRun };
        (index / 2).checked_sub(self.chunks).map_or(Node::Chunk(index / 2, phase), |group| Node::Group(group, phase))
    }

    /// For each node, a number that it shares with exactly the nodes that it is on a cycle with (Kosaraju's method).
    pub fn components(&self) -> Vec<NodeIndex> {
        let count = self.followers.len();
        let mut seen = vec![false; count];
        let mut finished = Vec::with_capacity(count);
        let mut leaders = vec![Vec::new(); count];
        for start in 0..count {
            self.followers[start].iter().for_each(|follower| leaders[*follower].push(start));
            let mut path = Vec::from_iter((!seen[start]).then(|| (start, self.followers[start].iter())));
            seen[start] = true;
            while let Some((node, rest)) = path.last_mut() {
                if let Some(&next) = rest.find(|next| !seen[**next]) {
                    seen[next] = true;
                    path.push((next, self.followers[next].iter()));
                } else {
                    finished.push(*node);
                    path.pop();
                }
            }
        }
        let mut components = vec![NodeIndex::MAX; count];
        for root in finished.into_iter().rev() {
            let mut pending = vec![root];
            while let Some(node) = pending.pop() {
                if components[node] == NodeIndex::MAX {
                    components[node] = root;
                    pending.extend(&leaders[node]);
                }
            }
        }
        components
    }
}
