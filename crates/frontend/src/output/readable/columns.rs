//! Lines whose cells stand under each other.

use textwrap::core::display_width;

use crate::output::page::{Color, Page};

/// A longer cell pushes the rest of its own line aside, rather than widening every line.
const WIDEST_ALIGNED: usize = 72;

#[derive(Default)]
pub struct Columns {
    lines: Vec<Line>,
}

enum Line {
    /// The first cell may have a colour.
    Cells(Option<Color>, Vec<String>),
    /// Text that takes no part in the alignment.
    Heading(String),
}

impl Columns {
    pub fn row(&mut self, color: impl Into<Option<Color>>, cells: impl IntoIterator<Item = String>) {
        let one_line = |cell: String| cell.replace('\n', "\\n").replace(char::is_control, " ");
        self.lines.push(Line::Cells(color.into(), cells.into_iter().map(one_line).collect()));
    }

    pub fn heading(&mut self, text: String) {
        self.lines.push(Line::Heading(text));
    }

    /// Rows are indented, and headings are not. A column with nothing in it takes no room.
    pub fn write(&self, page: &mut Page, indent: usize) {
        let widths = self.widths();
        for line in &self.lines {
            match line {
                Line::Heading(text) => _ = page.plain(text),
                Line::Cells(color, cells) => write_cells(page.indent(indent), *color, cells, &widths),
            }
            page.end_line();
        }
    }

    /// Writes nothing if there are no rows.
    pub fn write_under(&self, page: &mut Page, heading: &str) {
        if !self.lines.is_empty() {
            page.plain(heading).end_line();
            self.write(page, 2);
        }
    }

    fn widths(&self) -> Vec<usize> {
        let mut widths = Vec::new();
        for line in &self.lines {
            let Line::Cells(_, cells) = line else { continue };
            widths.resize(widths.len().max(cells.len()), 0);
            for (width, cell) in widths.iter_mut().zip(cells) {
                *width = display_width(cell).min(WIDEST_ALIGNED).max(*width);
            }
        }
        widths
    }
}

fn write_cells(page: &mut Page, mut color: Option<Color>, cells: &[String], widths: &[usize]) {
    let mut gap = 0;
    for (cell, width) in cells.iter().zip(widths).filter(|(_, width)| **width > 0) {
        if !cell.is_empty() {
            page.indent(std::mem::take(&mut gap));
            match color {
                Some(color) => page.paint(color, cell),
                None => page.plain(cell),
            };
        }
        color = None;
        gap += width.saturating_sub(display_width(cell)) + 2;
    }
}

/// At most `most` characters. The middle goes, since the end of a path or a command is what tells it apart.
pub fn shortened(text: &str, most: usize) -> String {
    let count = text.chars().count();
    if count <= most {
        return text.to_owned();
    }
    let head = most / 3;
    let tail = most - most / 3 - 1;
    text.chars().take(head).chain(['…']).chain(text.chars().skip(count - tail)).collect()
}
