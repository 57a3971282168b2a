//! The comments and changes of `pkg.installed`, in Salt's words.

use natron_engine::Outcome;
use natron_model::{CallResult, Verdict};
use natron_value::{Map, Value, map};

use super::listed;
use super::survey::{Need, Survey};
use crate::pkg::functions::{HoldChange, Wanted};

/// Those that change come first.
pub(super) struct Holds(pub Vec<HoldChange>);

impl Holds {
    pub fn new(mut changes: Vec<HoldChange>) -> Holds {
        changes.sort_by_key(|change| !change.needed);
        Holds(changes)
    }

    fn that(&self, needed: bool) -> impl Iterator<Item = &HoldChange> {
        self.0.iter().filter(move |change| change.needed == needed)
    }

    /// The outcome when nothing had to be installed.
    pub fn alone(&self, comment: &str) -> Outcome {
        let comment = self.0.iter().fold(comment.to_owned(), |text, change| format!("{text}.\n{}", change.comment()));
        Outcome::changed(comment, self.that(true).map(|change| (&change.name, change.changes())).collect())
    }

    pub fn preview_comment(&self, comment: &str) -> String {
        let changes = self.that(false).chain(self.that(true));
        changes.fold(comment.to_owned(), |text, change| format!("{text}.\n{}", change.preview_comment()))
    }

    /// Adds each selection as a second line below its package's version.
    fn add_to(&self, changes: &mut Map) {
        for change in self.that(true) {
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

pub(super) fn preview(survey: &Survey) -> Outcome {
    let (mut comment, mut changes) = (Vec::new(), Map::new());
    let mut expect = |name: &str, version: Option<&String>| {
        changes.insert(name, map! { "new" => version.map_or("installed", String::as_str), "old" => "" });
    };
    for package in survey.with(Need::Install) {
        let is_range = package.version.as_ref().is_some_and(|version| version.starts_with(['<', '>', '!']));
        expect(&package.name, survey.version_on_offer(package).filter(|_| !is_range));
    }
    survey.with(Need::Reinstall).for_each(|package| expect(&package.label(), None));

    let missing = listed(survey.with(Need::Install).map(|package| &package.name));
    let again = listed(survey.with(Need::Reinstall).map(Wanted::label));
    for (names, fate) in [(missing, "installed/updated"), (again, "reinstalled")] {
        comment.extend((!names.is_empty()).then(|| format!("The following packages would be {fate}: {names}")));
    }
    Outcome::pending(comment.join("\n"), changes)
}

/// Judges by what is installed now, since a package manager can succeed without doing what it was asked.
pub(super) fn result(survey: &Survey, mut changes: Map, holds: &Holds) -> CallResult<Outcome> {
    let (mut arrived, mut failed) = (Vec::new(), Vec::new());
    for package in survey.with(Need::Install) {
        let is_there = if package.source.is_some() {
            changes.contains_key(&package.name)
        } else {
            survey.is_installed(package)?
        };
        if is_there { &mut arrived } else { &mut failed }.push(package.label());
    }
    let kept: Vec<_> = survey.with(Need::Nothing).map(Wanted::label).collect();
    for package in survey.with(Need::Nothing).chain(survey.with(Need::Reinstall)) {
        // A package that conflicts with a new one has been removed.
        failed.extend((!survey.is_installed(&Wanted::new(&package.name, None))?).then(|| package.label()));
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
    lines.extend(holds.that(true).map(HoldChange::comment));
    lines.extend(match kept.len() {
        0 => None,
        1..=20 => Some(format!("The following packages were already installed: {}", listed(&kept))),
        count => Some(format!("{count} targeted packages were already installed")),
    });
    lines.extend(holds.that(false).map(HoldChange::comment));
    lines.extend(survey.with(Need::Reinstall).map(|package| format!("Package {} was reinstalled.", package.label())));
    holds.add_to(&mut changes);
    Ok(Outcome::new(if failed.is_empty() { Verdict::Succeeded } else { Verdict::Failed }, lines.join("\n"), changes))
}
