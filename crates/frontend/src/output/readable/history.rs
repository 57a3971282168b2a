//! How the fleet stands, what has changed on it, and what has drifted.

use jiff::Timestamp;
use natron_model::condition::{Drift, DriftReport};
use natron_model::history::{Cause, ChangeEntry, DriftInterval, Excerpt, FleetStatus, Status};
use natron_model::{ResourceId, ResourceState, StateLabel};

use super::check::{count, names};
use super::columns::{Columns, shortened};
use crate::output::page::{Color, Page};

const LONGEST_REASON: usize = 100;

pub fn write_status(page: &mut Page, report: &FleetStatus) {
    let mut columns = Columns::default();
    columns.row(None, ["STATUS", "MINION", "LAST RUN (UTC)", "REVISION", "REASON"].map(str::to_owned));
    for minion in &report.minions {
        let reason = minion.reason.as_deref().map(|reason| shortened(reason, LONGEST_REASON));
        let notes: Vec<_> = reason.into_iter().chain((!minion.connected).then(|| "offline".to_owned())).collect();
        let last_run = minion.last_run.map_or("-".to_owned(), time);
        let revision = minion.revision.as_deref().map_or("-".to_owned(), short_revision);
        let cells = [minion.status.name().to_owned(), minion.id.to_string(), last_run, revision, notes.join("; ")];
        columns.row(color(minion.status), cells);
    }
    columns.write(page, 0);

    for group in &report.failures {
        page.end_line();
        page.paint(Color::Red, "failed").plain(" on ").plain(&names(&group.minions, group.minions.len())).end_line();
        group.cause.state.iter().for_each(|state| page.indent(2).plain(&label(state)).end_line());
        page.indent(2).plain(&group.cause.comment).end_line();
    }
    let with = |status| report.minions.iter().filter(|minion| minion.status == status).count();
    let present = Status::ALL.into_iter().filter(|status| with(*status) > 0);
    let counts: Vec<_> = present.map(|status| format!("{} {}", with(status), status.name())).collect();
    page.plain(&format!("\n{}: {}", count(report.minions.len(), "minion"), counts.join(", "))).end_line();
}

fn color(status: Status) -> Color {
    match status {
        Status::Ok => Color::Green,
        Status::Failed => Color::Red,
        Status::Drifted | Status::Stale | Status::Never => Color::LightYellow,
        Status::Held => Color::Cyan,
    }
}

pub fn write_changes(page: &mut Page, excerpt: &Excerpt<ChangeEntry>) {
    let is_same_run = |one: &ChangeEntry, other: &ChangeEntry| one.jid == other.jid && one.minion == other.minion;
    for changes in excerpt.entries.chunk_by(is_same_run) {
        let ChangeEntry { time: when, minion, user, jid, function, revision, .. } = &changes[0];
        let revision = revision.as_deref().map(|it| format!("  revision {}", short_revision(it))).unwrap_or_default();
        page.paint(Color::Cyan, &format!("{} UTC  {minion}", time(*when)));
        page.plain(&format!("  {function} by {user}  job {jid}{revision}")).end_line();
        changes.iter().for_each(|change| write_change(page, change));
        page.end_line();
    }
    write_end(page, excerpt, "change");
}

fn write_change(page: &mut Page, change: &ChangeEntry) {
    let (color, cause) = match change.cause {
        Cause::Intended => (Color::Green, "intended  "),
        Cause::Corrective => (Color::LightYellow, "corrective"),
        Cause::Undo => (Color::Cyan, "undo      "),
    };
    let what = format!("  {}: {}", resource(&change.resource), difference(&change.before, &change.after));
    page.indent(2).paint(color, cause).plain(&what.replace('\n', " ")).end_line();
    page.indent(14).plain(&label(&change.state)).end_line();
    for line in change.diff.iter().flat_map(|diff| diff.lines()) {
        page.indent(14);
        match line.chars().next() {
            _ if matches!(line.trim_end(), "---" | "+++") => page.plain(line),
            Some('+') => page.paint(Color::Green, line),
            Some('-') => page.paint(Color::Red, line),
            _ => page.plain(line),
        }
        .end_line();
    }
}

pub fn write_intervals(page: &mut Page, excerpt: &Excerpt<DriftInterval>) {
    let mut columns = Columns::default();
    if !excerpt.entries.is_empty() {
        columns.row(None, ["FROM (UTC)", "UNTIL", "MINION", "RESOURCE", "CHANGE", "STATE"].map(str::to_owned));
    }
    for DriftInterval { minion, drift, until } in &excerpt.entries {
        let when = [time(drift.since), until.map_or("now".to_owned(), time), minion.to_string()];
        columns.row(until.is_none().then_some(Color::LightYellow), when.into_iter().chain(drift_cells(drift)));
    }
    columns.write(page, 0);
    write_end(page, excerpt, "interval");
}

pub fn write_drift(page: &mut Page, report: &DriftReport) {
    let mut columns = Columns::default();
    for drift in &report.drift {
        columns.row(
            Color::LightYellow,
            drift_cells(drift).into_iter().chain([format!("since {} UTC", time(drift.since))]),
        );
    }
    columns.write(page, 0);
    let watched = count(report.watched, "resource");
    match report.drift.len() {
        0 => page.paint(Color::Green, &format!("No drift in {watched}")),
        drifted => page.plain(&format!("{drifted} of {watched} drifted")),
    }
    .end_line();
}

pub fn write_owners(page: &mut Page, owners: &[StateLabel]) {
    owners.iter().for_each(|owner| page.plain(&label(owner)).end_line());
}

fn write_end<T>(page: &mut Page, excerpt: &Excerpt<T>, noun: &str) {
    page.plain(&count(excerpt.entries.len(), noun));
    if excerpt.withheld > 0 {
        page.plain(&format!(", and {} that your rules do not let you read", excerpt.withheld));
    }
    page.plain(if excerpt.has_more { ". There are older ones: raise limit=." } else { "" }).end_line();
}

fn drift_cells(drift: &Drift) -> [String; 3] {
    [resource(&drift.resource), difference(&drift.expected, &drift.found), label(&drift.state)]
}

fn resource(id: &ResourceId) -> String {
    if matches!(&*id.kind, "path" | "opaque") { id.name.clone() } else { id.to_string() }
}

fn difference(before: &ResourceState, after: &ResourceState) -> String {
    let differences = before.differences(after);
    if differences.is_empty() { "changed".to_owned() } else { differences.join(", ") }
}

fn label(StateLabel { id, function, place, .. }: &StateLabel) -> String {
    let place = place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
    format!("{id} ({function}){place}").replace('\n', " ")
}

fn time(time: Timestamp) -> String {
    time.strftime("%F %T").to_string()
}

/// Each commit or digest in it is cut to twelve digits.
fn short_revision(revision: &str) -> String {
    let is_separator = |c: char| !c.is_ascii_alphanumeric();
    let shorten = |part: &str| {
        let word = part.trim_end_matches(is_separator);
        let is_hash = word.len() > 12 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hash { [&word[..12], &part[word.len()..]].concat() } else { part.to_owned() }
    };
    revision.split_inclusive(is_separator).map(shorten).collect()
}
