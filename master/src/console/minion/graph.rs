//! The requisite graph as a picture. Each state stands to the right of all that run before it for a requisite.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use maud::{Markup, html};
use natron_model::plan::{OrderedChunk, RunOrder};

use crate::console::widgets;

const MOST_ARROWS: usize = 300;
const WIDTH: usize = 176;
const HEIGHT: usize = 38;
const COLUMN: usize = WIDTH + 48;
const ROW: usize = HEIGHT + 16;
const LONGEST_LABEL: usize = 22;

/// From the number of the step that runs first to that of the other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Arrow<'a> {
    to: usize,
    from: usize,
    requisite: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Cell {
    column: usize,
    row: usize,
}

impl Cell {
    fn left(self) -> usize {
        self.column * COLUMN + 1
    }

    fn top(self) -> usize {
        self.row * ROW + (ROW - HEIGHT) / 2 + 2
    }
}

/// At most one more than [`MOST_ARROWS`].
fn arrows<'a>(order: &RunOrder, steps: &[&'a OrderedChunk]) -> BTreeSet<Arrow<'a>> {
    let ties = steps.iter().flat_map(|step| step.requisites.iter().map(move |tie| (step.number, tie)));
    let all = ties.flat_map(|(own, tie)| {
        let others = order.groups.get(tie.group).into_iter().flatten().filter(move |other| **other != own);
        others.map(move |other| Arrow { from: own.min(*other), to: own.max(*other), requisite: &tie.requisite })
    });
    all.take(MOST_ARROWS + 1).collect()
}

/// A state takes the first free row from that of its highest predecessor on. One that has none starts a new row.
fn place(arrows: &BTreeSet<Arrow>) -> BTreeMap<usize, Cell> {
    let numbers: BTreeSet<_> = arrows.iter().flat_map(|arrow| [arrow.from, arrow.to]).collect();
    let mut cells = BTreeMap::<usize, Cell>::new();
    let mut taken = HashSet::new();
    let mut rows = 0;
    for number in numbers {
        let before: Vec<_> = arrows.iter().filter(|arrow| arrow.to == number).map(|arrow| cells[&arrow.from]).collect();
        let column = before.iter().map(|cell| cell.column + 1).max().unwrap_or(0);
        let mut cell = Cell { column, row: before.iter().map(|cell| cell.row).min().unwrap_or(rows) };
        while !taken.insert(cell) {
            cell.row += 1;
        }
        rows = rows.max(cell.row + 1);
        cells.insert(number, cell);
    }
    cells
}

/// An arrow that passes other columns keeps to the gap between two rows, so that it never runs behind a state.
fn course(from: Cell, to: Cell) -> String {
    const GAP: usize = COLUMN - WIDTH;
    let bend = |x: usize, y: usize| format!("S{} {y} {x} {y}", x - GAP / 2);
    let start = from.left() + WIDTH;
    let [level, end_level] = [from, to].map(|cell| cell.top() + HEIGHT / 2);
    let leave = |y: usize| format!("M{start} {level}C{0} {level} {0} {y} {1} {y}", start + GAP / 2, start + GAP);
    if to.column == from.column + 1 {
        return leave(end_level);
    }
    let lane = if to.row > from.row { to.row * ROW + 2 } else { (to.row + 1) * ROW + 2 };
    let last_gap = to.left() - GAP;
    format!("{}H{last_gap}c1 0 1 0 2 0{}", leave(lane), bend(to.left(), end_level))
}

/// The end of a path tells most, and the start of anything else.
fn label(text: &str) -> String {
    let letters: Vec<_> = text.chars().collect();
    match letters.len().checked_sub(LONGEST_LABEL) {
        None | Some(0) => text.to_owned(),
        Some(excess) if text.starts_with('/') => format!("…{}", String::from_iter(&letters[excess + 1..])),
        Some(_) => format!("{}…", String::from_iter(&letters[..LONGEST_LABEL - 1])),
    }
}

pub fn picture(order: &RunOrder, steps: &[&OrderedChunk]) -> Markup {
    let arrows = arrows(order, steps);
    if arrows.is_empty() {
        return widgets::empty("No requisites", html! { "These states run in the order of the list below." });
    }
    let cells = place(&arrows);
    let width = cells.values().map(|cell| cell.left() + WIDTH + 2).max().unwrap_or(0);
    let height = cells.values().map(|cell| (cell.row + 1) * ROW + 4).max().unwrap_or(0);
    html! {
        div.scrolls.padded.picture role="region" aria-label="Requisite graph" tabindex="0" {
            svg.graph width=(width) height=(height) role="img" aria-label="The list below has the same requisites." {
                defs { marker #head viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto" {
                    path d="M0 0L8 4L0 8z" {}
                } }
                @for Arrow { from, to, requisite } in &arrows {
                    path.arrow.reacts[!requisite.contains("require")] d=(course(cells[from], cells[to]))
                        marker-end="url(#head)" {
                        title { (requisite) }
                    }
                }
                @for (step, cell) in cells.iter().filter_map(|(number, cell)| Some((order.steps.get(number - 1)?, cell))) {
                    g transform={ "translate(" (cell.left()) " " (cell.top()) ")" } {
                        title { (step.id) "\n" (step.name) }
                        rect width=(WIDTH) height=(HEIGHT) rx="6" {}
                        text x="9" y="16" { (label(&step.id)) }
                        text.quiet x="9" y="30" { "#" (step.number) " " (label(&step.function)) }
                    }
                }
            }
        }
        p.note {
            "A solid arrow is a " code { "require" } ". A dashed one is a reaction, such as "
            code { "watch" } " or " code { "onchanges" } "."
            @if arrows.len() > MOST_ARROWS { " Only the first " (MOST_ARROWS) " are drawn; choose an SLS below." }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_never_overlap_and_each_arrow_points_right() {
        let mut random = fastrand::Rng::with_seed(18);
        for _ in 0..50 {
            let arrow = |_| {
                let from = random.usize(1..30);
                Arrow { from, to: from + random.usize(1..10), requisite: "require" }
            };
            let arrows: BTreeSet<_> = (0..40).map(arrow).collect();
            let cells = place(&arrows);
            assert_eq!(cells.values().collect::<HashSet<_>>().len(), cells.len());
            assert!(arrows.iter().all(|arrow| cells[&arrow.from].column < cells[&arrow.to].column));
        }
    }
}
