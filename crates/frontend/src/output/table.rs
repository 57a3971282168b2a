//! The `csv` and `table` outputters.

use natron_value::Value;
use textwrap::core::display_width;

use super::Options;
use super::page::{Color, Page, printable};
use super::rows::Rows;

const WIDEST_CELL: usize = 50;

pub fn csv(rows: &Rows) -> String {
    let line = |cells: Vec<String>| cells.join(",") + "\n";
    let mut out = line(rows.header.iter().map(|column| csv_cell(&column.into())).collect());
    out.extend(rows.iter().map(|row| line(row.map(|cell| cell.map(csv_cell).unwrap_or_default()).collect())));
    out
}

fn csv_cell(value: &Value) -> String {
    let mut text = printable(&value.to_string()).into_owned();
    // A spreadsheet would run text that starts like a formula. The apostrophe keeps it text.
    if value.as_number().is_none() && text.trim_start().starts_with(['=', '+', '-', '@']) {
        text.insert(0, '\'');
    }
    // In some locales a semicolon or a tab would start a new cell.
    if text.contains([',', '"', '\n', ';', '\t']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

pub fn framed(rows: &Rows, options: &Options) -> String {
    let header: Vec<_> = rows.header.iter().map(|column| cell_lines(column)).collect();
    let lines_of = |cell: Option<&Value>| cell.map(|value| cell_lines(&value.to_string())).unwrap_or_default();
    let body: Vec<Vec<_>> = rows.iter().map(|row| row.map(lines_of).collect()).collect();

    let mut widths = vec![0; header.len()];
    for row in body.iter().chain([&header]) {
        for (width, lines) in widths.iter_mut().zip(row) {
            *width = lines.iter().map(|line| display_width(line)).fold(*width, usize::max);
        }
    }
    let rule = "-".repeat(widths.iter().map(|width| width + 3).sum::<usize>() + 1);

    let mut page = Page::new(options.color);
    page.plain(&rule).end_line();
    write_row(&mut page, &header, &widths, Color::Cyan);
    page.plain(&rule).end_line();
    body.iter().for_each(|row| write_row(&mut page, row, &widths, Color::Green));
    page.plain(&rule);
    page.into_text()
}

fn cell_lines(text: &str) -> Vec<String> {
    textwrap::wrap(&printable(text).replace('\t', " "), WIDEST_CELL).into_iter().map(String::from).collect()
}

fn write_row(page: &mut Page, cells: &[Vec<String>], widths: &[usize], color: Color) {
    for index in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
        for (lines, width) in cells.iter().zip(widths) {
            let line = lines.get(index).map_or("", String::as_str);
            page.plain("| ").paint(color, line).indent(width - display_width(line) + 1);
        }
        page.plain("|").end_line();
    }
}
