//! `state.graph`: a plan in Graphviz's DOT language. Arrows point the way that the run goes.

use std::collections::{BTreeMap, HashSet};

use natron_model::plan::{OrderedChunk, Relation, RunOrder, Tie};

use super::columns::shortened;
use crate::output::page::Page;

const WIDEST_LABEL: usize = 40;

pub fn write(page: &mut Page, plan: &RunOrder) {
    let mut lines = vec![
        "rankdir=LR; fontname=sans; labeljust=l;".to_owned(),
        "node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=sans, fontsize=11];".to_owned(),
        "edge [fontname=sans, fontsize=10];".to_owned(),
    ];
    let mut by_file = BTreeMap::<_, Vec<&OrderedChunk>>::new();
    plan.steps.iter().for_each(|step| by_file.entry(step.file).or_default().push(step));
    for (cluster, steps) in by_file.values().enumerate() {
        let sls = quoted(&[steps[0].sls.as_deref().unwrap_or_default()]);
        lines.push(format!("subgraph cluster_{cluster} {{"));
        lines.push(format!("  label={sls}; style=filled; color=gray80; fillcolor=gray95;"));
        lines.extend(steps.iter().map(|step| format!("  s{} [label={}];", step.number, label(step))));
        lines.push("}".to_owned());
    }
    // The other end of a `prereq` draws it.
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for step in &plan.steps {
        let ties = step.requisites.iter().filter(|tie| tie.relation != Relation::Previews);
        ties.for_each(|tie| users.entry(tie.group).or_default().push((step.number, tie)));
    }
    users.iter().for_each(|(group, users)| add_edges(&mut lines, plan, *group, users));

    page.plain("digraph states {").end_line();
    lines.iter().for_each(|line| page.indent(2).plain(line).end_line());
    page.plain("}").end_line();
}

/// Several steps on both sides meet in one point, so that N dependants of M steps take N + M edges.
fn add_edges(lines: &mut Vec<String>, plan: &RunOrder, group: usize, users: &[(usize, &Tie)]) {
    let mut members = plan.groups.get(group).cloned().unwrap_or_default();
    if users.iter().all(|(_, tie)| is_require(tie)) {
        members = without_implied(plan, &members);
    }
    let mut sources: Vec<String> = members.iter().map(|member| format!("s{member}")).collect();
    if sources.len() > 1 {
        lines.push(format!("g{group} [shape=point, fillcolor=black];"));
        lines.extend(sources.iter().map(|source| format!("{source} -> g{group} [arrowhead=none];")));
        sources = vec![format!("g{group}")];
    }
    for source in sources {
        for (number, tie) in users {
            let style = if tie.relation == Relation::Listens { ", style=dashed" } else { "" };
            lines.push(format!("{source} -> s{number} [label={}{style}];", quoted(&[&tie.requisite])));
        }
    }
}

fn is_require(tie: &Tie) -> bool {
    matches!(tie.requisite.as_str(), "require" | "require_in" | "__require__" | "__chain__")
}

/// Leaves out the members that a later member requires. An `sls:` requisite covers includes, so in a long chain of
/// SLS each would otherwise draw all the earlier ones.
fn without_implied(plan: &RunOrder, members: &[usize]) -> Vec<usize> {
    let mut implied = HashSet::<usize>::new();
    let mut seen_groups = HashSet::new();
    let mut kept = Vec::new();
    for &member in members.iter().rev() {
        if implied.contains(&member) {
            continue;
        }
        kept.push(member);
        let ties = plan.steps.get(member.wrapping_sub(1)).into_iter().flat_map(|step| &step.requisites);
        let ties = ties.filter(|tie| members.len() > 1 && is_require(tie) && seen_groups.insert(tie.group));
        implied.extend(ties.filter_map(|tie| plan.groups.get(tie.group)).flatten());
    }
    kept.reverse();
    kept
}

fn label(step: &OrderedChunk) -> String {
    let title = format!("#{} {}", step.number, step.id);
    let name = step.name.as_str();
    quoted(&[&title, &step.function, name][..if name == step.id { 2 } else { 3 }])
}

/// Lines of text as one DOT string.
fn quoted(lines: &[&str]) -> String {
    let escape = |line: &&str| {
        let line = shortened(line, WIDEST_LABEL).replace(char::is_control, " ");
        line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
    };
    format!("\"{}\"", lines.iter().map(escape).collect::<Vec<_>>().join("\\n"))
}
