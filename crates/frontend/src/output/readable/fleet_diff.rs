//! What `fleet.diff` found.

use natron_review::diff::{ArgumentChange, Change, DiffReport, FileChange, Group, ID_PLACEHOLDER, StateChange};
use natron_value::Value;

use super::check::{count, names, write_fleet_summary};
use super::columns::Columns;
use crate::output::page::{Color, Page};

const LONGEST_DIFF: usize = 100;
/// Where what belongs to a state or a file starts: after the margin and the word `reordered`.
const DETAIL: usize = 2 + 9 + 2;

pub fn write(page: &mut Page, report: &DiffReport) {
    for replacement in &report.compared {
        page.plain(&format!("Comparing {} with {}", replacement.live, replacement.proposed)).end_line();
    }
    page.end_line();
    report.groups.iter().for_each(|group| write_group(page, group));
    let hidden = &report.changed_but_not_shown;
    if !hidden.is_empty() {
        let minions = names(hidden, hidden.len());
        page.plain(&format!("{minions} would change too, but the report is full. Give a narrower target.\n\n"));
    }
    let changed = report.groups.iter().map(|group| group.members.minion_count).sum::<usize>() + hidden.len();
    let counts = [(changed, "would change"), (report.unchanged.len(), "unchanged")];
    write_fleet_summary(page, &report.check, &counts, "no new problems");
}

fn write_group(page: &mut Page, Group { members, has_id_placeholder, difference }: &Group) {
    let minions = names(&members.minions, members.minion_count);
    let total = count(members.minion_count, "minion");
    let placeholder = if *has_id_placeholder { format!("; {ID_PLACEHOLDER} is each one's id") } else { String::new() };
    page.paint(Color::Cyan, &format!("{minions} ({total}{placeholder})")).plain(":").end_line();
    let mut states = Columns::default();
    difference.states.iter().for_each(|state| add_state(&mut states, state));
    states.write(page, 2);
    difference.files.iter().for_each(|file| write_file(page, file));
    if !difference.not_compared.is_empty() {
        let names = difference.not_compared.join(", ");
        page.indent(2).paint(Color::LightRed, "not compared").plain(&format!(": the SLS {names}")).end_line();
    }
    page.end_line();
}

fn word(change: Change) -> (Color, &'static str) {
    match change {
        Change::Added => (Color::Green, "added"),
        Change::Removed => (Color::Red, "removed"),
        Change::Changed => (Color::LightYellow, "changed"),
        Change::Reordered => (Color::Cyan, "reordered"),
    }
}

fn add_state(states: &mut Columns, state: &StateChange) {
    let (color, word) = word(state.change);
    let place = state.place.as_ref().map(ToString::to_string).unwrap_or_default();
    states.row(color, [format!("{word:9}"), state.id.clone(), state.function.clone(), place]);
    let mut detail = |text: String| states.heading(format!("{:DETAIL$}  {text}", ""));
    match (state.change, &state.after) {
        (Change::Reordered, Some(after)) => detail(format!("now runs after {after}")),
        (Change::Reordered, None) => detail("now runs first".to_owned()),
        _ if state.name != state.id && state.arguments.iter().all(|change| change.argument != "name") => {
            detail(format!("name: {}", shown(Some(&state.name.as_str().into()))));
        }
        _ => {}
    }
    for ArgumentChange { argument, old, new } in &state.arguments {
        let old = shown(old.as_ref());
        let new = shown(new.as_ref());
        detail(match state.change {
            Change::Added => format!("{argument}: {new}"),
            _ if old == new => format!("{argument}: {new} (a secret changed)"),
            _ => format!("{argument}: {old} -> {new}"),
        });
    }
}

/// Text has quotes only where it could be taken for something else.
fn shown(value: Option<&Value>) -> String {
    let is_plain = |text: &str| {
        text.starts_with(|first: char| first.is_lowercase() || matches!(first, '/' | '*' | '<'))
            && text.trim_end() == text
            && !text.contains(char::is_control)
    };
    match value {
        None => "(not set)".to_owned(),
        Some(Value::Str(text)) if is_plain(text) => text.clone(),
        Some(other) => other.repr(),
    }
}

fn write_file(page: &mut Page, file: &FileChange) {
    let remark = match file.change {
        Change::Added => Some("new"),
        Change::Removed => Some("no longer managed"),
        Change::Changed | Change::Reordered => None,
    };
    let remarks: Vec<_> = remark.into_iter().chain(file.note.as_deref()).collect();
    page.indent(2).paint(word(file.change).0, "file").indent(DETAIL - 6).plain(&file.path.replace('\n', "\\n"));
    page.plain(&if remarks.is_empty() { String::new() } else { format!("  ({})", remarks.join("; ")) }).end_line();
    let mut lines = file.diff.split_terminator('\n');
    for line in lines.by_ref().take(LONGEST_DIFF) {
        // A change of line ends would otherwise not be seen.
        let line = line.replace('\r', "^M");
        page.indent(DETAIL + 2);
        match line.chars().next() {
            Some('+') => page.paint(Color::Green, &line),
            Some('-') => page.paint(Color::Red, &line),
            _ => page.plain(&line),
        };
        page.end_line();
    }
    if let more @ 1.. = lines.count() {
        page.indent(DETAIL + 2)
            .plain(&format!("... and {}, which --out=json has", count(more, "more line")))
            .end_line();
    }
}
