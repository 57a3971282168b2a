//! Asking about several units with one process.
//!
//! A unit is left out of an answer wherever that is not plain. Asking about it alone then tells the rest.

use std::collections::HashMap;

use natron_host::{Command, View};

use super::unit::{STATUS_PROPERTIES, properties_in};
use super::{INIT_SCRIPTS, Unit, UnitStatus};

pub fn statuses(view: &View, units: &[&Unit]) -> HashMap<Unit, UnitStatus> {
    let Some(text) = systemctl(view, &["show", STATUS_PROPERTIES], units) else { return HashMap::new() };
    let status =
        |(unit, block): (&Unit, &str)| Some((unit.clone(), unit.status_from(view, &properties_in(block)).ok()?));
    paired(units, text.split("\n\n")).filter_map(status).collect()
}

/// Whether each starts at boot.
pub fn enablements(view: &View, units: &[&Unit]) -> HashMap<Unit, bool> {
    // `systemctl` answers for init scripts first, and stops at a unit that it cannot find.
    let has_unit_file =
        |unit: &&Unit| unit.definitions().iter().any(|path| !path.starts_with(INIT_SCRIPTS) && view.is_file(path));
    let units: Vec<_> = units.iter().copied().filter(has_unit_file).collect();
    let Some(text) = systemctl(view, &["is-enabled"], &units) else { return HashMap::new() };
    let verdict = |(unit, word): (&Unit, &str)| match word {
        "enabled" | "static" => Some((unit.clone(), true)),
        "disabled" | "masked" => Some((unit.clone(), false)),
        _ => None,
    };
    paired(&units, text.lines()).filter_map(verdict).collect()
}

fn systemctl(view: &View, arguments: &[&str], units: &[&Unit]) -> Option<String> {
    if units.is_empty() {
        return None;
    }
    let command = Command::tool("systemctl").args(arguments).arg("--").args(units.iter().map(|unit| unit.name()));
    Some(view.query(&command).ok()?.stdout)
}

/// Each unit with its answer, or nothing unless there is one answer for each.
fn paired<'a>(units: &[&'a Unit], answers: impl Iterator<Item = &'a str>) -> impl Iterator<Item = (&'a Unit, &'a str)> {
    let mut answers: Vec<_> = answers.filter(|answer| !answer.trim().is_empty()).collect();
    if answers.len() != units.len() {
        answers.clear();
    }
    units.iter().copied().zip(answers)
}
