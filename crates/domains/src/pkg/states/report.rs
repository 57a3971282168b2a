//! The comments and changes of `pkg.installed`, in Salt's words.

use natron_engine::Outcome;
use natron_model::{CallResult, Verdict};
use natron_value::{Map, Value, map};

use super::listed;
use super::survey::{PackageNeed, PackageSurvey};
use crate::pkg::actions::UNKNOWN_VERSION;
use crate::pkg::manager::{HoldChange, PackageRequest};

/// What becomes of the holds on a state's packages. Those that change come first.
pub(super) struct HoldReport(Vec<HoldChange>);

impl HoldReport {
    pub fn new(mut changes: Vec<HoldChange>) -> HoldReport {
        changes.sort_by_key(|change| !change.needed);
        HoldReport(changes)
    }

    fn changing(&self) -> impl Iterator<Item = &HoldChange> {
        self.0.iter().filter(|change| change.needed)
    }

    fn staying(&self) -> impl Iterator<Item = &HoldChange> {
        self.0.iter().filter(|change| !change.needed)
    }

    /// The outcome when nothing had to be installed.
    pub fn alone(&self, comment: &str) -> Outcome {
        let mut lines = vec![comment.to_owned()];
        lines.extend(self.0.iter().map(HoldChange::comment));
        let changes = self.changing().map(|change| (&change.name, change.changes())).collect();
        Outcome::changed(lines.join(".\n"), changes)
    }

    pub fn preview_comment(&self, comment: &str) -> String {
        let mut lines = vec![comment.to_owned()];
        lines.extend(self.staying().chain(self.changing()).map(HoldChange::preview_comment));
        lines.join(".\n")
    }

    /// Adds each selection as a second line below its package's version.
    fn add_to(&self, changes: &mut Map) {
        for change in self.changing() {
            let (old, new) = change.selections();
            let Some(entry) = changes.get_mut(&change.name).and_then(Value::as_map_mut) else {
                changes.insert(&change.name, map! { "new" => new });
                continue;
            };
            for (side, selection) in [("new", new), ("old", old)] {
                let version = entry.get_str(side).unwrap_or_default().to_owned();
                entry.insert(
                    side,
                    if version.is_empty() { selection.to_owned() } else { format!("{version}\n{selection}") },
                );
            }
        }
    }
}

pub(super) fn preview(survey: &PackageSurvey) -> Outcome {
    let mut changes = Map::new();
    let mut expect = |name: &str, version: Option<&String>| {
        changes.insert(name, map! { "new" => version.map_or(UNKNOWN_VERSION, String::as_str), "old" => "" });
    };
    for package in survey.with(PackageNeed::Install) {
        let is_range = package.version.as_ref().is_some_and(|version| version.starts_with(['<', '>', '!']));
        expect(&package.name, survey.version_on_offer(package).filter(|_| !is_range));
    }
    for package in survey.with(PackageNeed::Reinstall) {
        expect(&package.label(), None);
    }

    let missing = listed(survey.with(PackageNeed::Install).map(|package| &package.name));
    let again = listed(survey.with(PackageNeed::Reinstall).map(PackageRequest::label));
    let mut comment = Vec::new();
    if !missing.is_empty() {
        comment.push(format!("The following packages would be installed/updated: {missing}"));
    }
    if !again.is_empty() {
        comment.push(format!("The following packages would be reinstalled: {again}"));
    }
    Outcome::pending(comment.join("\n"), changes)
}

/// Judges by what is installed now, since a package manager can succeed without doing what it was asked.
pub(super) fn result(survey: &PackageSurvey, mut changes: Map, holds: &HoldReport) -> CallResult<Outcome> {
    let mut arrived = Vec::new();
    let mut failed = Vec::new();
    for package in survey.with(PackageNeed::Install) {
        let is_there = if package.source.is_some() {
            changes.contains_key(&package.name)
        } else {
            survey.is_installed(package)?
        };
        if is_there {
            arrived.push(package.label());
        } else {
            failed.push(package.label());
        }
    }
    let kept: Vec<_> = survey.with(PackageNeed::Nothing).map(PackageRequest::label).collect();
    for package in survey.with(PackageNeed::Nothing).chain(survey.with(PackageNeed::Reinstall)) {
        // A package that conflicts with a new one has been removed.
        if !survey.is_installed(&PackageRequest::new(&package.name, None))? {
            failed.push(package.label());
        }
    }

    let mut lines = Vec::new();
    if !failed.is_empty() {
        lines.push(format!("The following packages failed to install/update: {}", listed(&failed)));
    }
    lines.extend(match (arrived.len(), listed(&arrived)) {
        (0, _) => None,
        (_, names) if names.len() < 20 => Some(format!("The following packages were installed/updated: {names}")),
        (1, _) => Some("1 targeted package was installed/updated.".to_owned()),
        (count, _) => Some(format!("{count} targeted packages were installed/updated.")),
    });
    lines.extend(holds.changing().map(HoldChange::comment));
    lines.extend(match kept.len() {
        0 => None,
        1..=20 => Some(format!("The following packages were already installed: {}", listed(&kept))),
        count => Some(format!("{count} targeted packages were already installed")),
    });
    lines.extend(holds.staying().map(HoldChange::comment));
    lines.extend(
        survey.with(PackageNeed::Reinstall).map(|package| format!("Package {} was reinstalled.", package.label())),
    );
    holds.add_to(&mut changes);
    let verdict = if failed.is_empty() { Verdict::Succeeded } else { Verdict::Failed };
    Ok(Outcome::new(verdict, lines.join("\n"), changes))
}
