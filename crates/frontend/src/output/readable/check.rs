//! The problems that `state.check` and `fleet.check` found.

use natron_model::MinionId;
use natron_review::{CheckReport, Finding, Problem, Severity};

use crate::output::page::{Color, Page};

const MOST_NAMED: usize = 5;

pub fn write_for_machine(page: &mut Page, report: &CheckReport) {
    write_problems(page, report, false);
    let checked = if report.states > 0 { format!(" in {}", count(report.states, "state")) } else { String::new() };
    write_verdict(page, report, &(problem_counts(report, "no problems") + &checked));
}

pub fn write_for_fleet(page: &mut Page, report: &CheckReport) {
    let fine = report.minions.saturating_sub(report.with_errors.len() + report.incomplete.len());
    write_fleet_summary(page, report, &[(fine, "fine")], "no problems");
}

/// The problems, how many minions stand where, and the verdict.
pub fn write_fleet_summary(page: &mut Page, report: &CheckReport, standings: &[(usize, &str)], if_none: &str) {
    write_problems(page, report, true);
    let failed = [(report.with_errors.len(), "with errors"), (report.incomplete.len(), "incomplete")];
    let parts = standings.iter().chain(&failed).filter(|(number, _)| *number > 0);
    let parts: Vec<_> = parts.map(|(number, what)| format!("{number} {what}")).collect();
    page.plain(&format!("{}: {}", count(report.minions, "minion"), parts.join(", "))).end_line();
    write_verdict(page, report, &problem_counts(report, if_none));
}

fn write_verdict(page: &mut Page, report: &CheckReport, text: &str) {
    let has_errors = report.problems.iter().any(|found| found.problem.severity == Severity::Error);
    let (color, word) = match (report.ok, report.with_errors.is_empty() && !has_errors) {
        (true, _) => (Color::Green, "OK"),
        (false, true) => (Color::LightRed, "INCOMPLETE"),
        (false, false) => (Color::Red, "FAILED"),
    };
    page.paint(color, word).plain(": ").plain(text).end_line();
}

fn problem_counts(report: &CheckReport, if_none: &str) -> String {
    let of = |severity| report.problems.iter().filter(|found| found.problem.severity == severity).count();
    match (of(Severity::Error), of(Severity::Warning)) {
        (0, 0) if report.ok => if_none.to_owned(),
        (0, 0) => "no errors in what could be checked".to_owned(),
        (errors, 0) => count(errors, "error"),
        (0, warnings) => count(warnings, "warning"),
        (errors, warnings) => format!("{} and {}", count(errors, "error"), count(warnings, "warning")),
    }
}

fn write_problems(page: &mut Page, report: &CheckReport, names_minions: bool) {
    let widest = report.problems.iter().map(|found| label(found.problem.severity).1.len()).max();
    let indent = widest.unwrap_or(0) + 2;
    for Finding { problem, affected } in &report.problems {
        let mut lines = lines(problem);
        if names_minions && affected.minion_count == report.minions && report.minions > 1 {
            lines.push(format!("on all {} minions", report.minions));
        } else if names_minions && affected.minion_count > 0 {
            lines.push(format!("on {}", names(&affected.minions, affected.minion_count)));
        }
        let (color, label) = label(problem.severity);
        page.paint(color, label);
        for (number, line) in lines.iter().flat_map(|text| text.lines()).enumerate() {
            page.indent(if number == 0 { indent - label.len() } else { indent }).plain(line).end_line();
        }
        page.end_line();
    }
    if report.not_listed > 0 {
        page.plain(&format!("The list is full: {} more are left out.\n\n", report.not_listed));
    }
}

fn label(severity: Severity) -> (Color, &'static str) {
    match severity {
        Severity::Error => (Color::Red, "error"),
        Severity::Incomplete => (Color::LightRed, "incomplete"),
        Severity::Warning => (Color::LightYellow, "warning"),
        Severity::Note => (Color::Cyan, "note"),
    }
}

/// Of an excerpt only the marked line, and of the chain only the link that explains the file.
fn lines(problem: &Problem) -> Vec<String> {
    let mut lines = Vec::from_iter(problem.place.as_ref().map(ToString::to_string));
    lines.push(problem.message.clone());
    for excerpt in &problem.excerpts {
        lines.extend(excerpt.caption.as_ref().map(|caption| format!("{caption}:")));
        let marked = excerpt.lines.iter().filter(|(number, _)| *number == excerpt.marked);
        lines.extend(marked.map(|(number, text)| format!("  {number} | {}", text.trim_end())));
    }
    lines.extend(problem.chain.first().cloned());
    lines.extend(problem.hint.as_ref().map(|hint| format!("hint: {hint}")));
    lines
}

/// Such as `web1, web2, web3, web4, web5 and 95 more`.
pub fn names(minions: &[MinionId], total: usize) -> String {
    let named: Vec<_> = minions.iter().take(MOST_NAMED).map(MinionId::as_str).collect();
    match total.saturating_sub(named.len()) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
