//! `pillar.explain`, `grains.explain` and `config.explain`.

use natron_model::provenance::{Absence, ChangedFile, Effect, Elsewhere, Provenance, Route, Source, TopMatch};
use natron_value::{Origin, Value};

use super::columns::{Columns, shortened};
use crate::output::page::{Color, Page};

const WIDEST_VALUE: usize = 40;
const WIDEST_FINAL_VALUE: usize = 200;

pub fn write(page: &mut Page, answer: &Provenance) {
    let mut lines = Columns::default();
    // A key within a list is explained by the whole list.
    let is_within = |key: &String| key.len() < answer.key.len();
    if answer.found && answer.settings.first().is_none_or(|first| is_within(&first.key)) {
        lines.heading(assignment(&answer.key, true, &answer.value));
    } else if answer.settings.is_empty() {
        lines.heading(assignment(&answer.key, false, &answer.value));
    }
    for setting in &answer.settings {
        lines.heading(assignment(&setting.key, setting.found, &setting.value));
        setting.sources.iter().for_each(|source| add_source(&mut lines, source));
    }
    lines.write(page, 2);
    if !answer.near.is_empty() {
        page.plain(&format!("Did you mean {}?", answer.near.join(" or "))).end_line();
    }
    write_elsewhere(page, &answer.elsewhere);
    let mut files = Columns::default();
    for file in &answer.files_read {
        files.row(None, [file.file.clone(), route(&file.route, &file.file)]);
    }
    files.write_under(page, "Files read, weakest first:");
    for changed in &answer.changed_files {
        page.paint(Color::LightYellow, &change(changed, &answer.key)).end_line();
    }
    answer.notes.iter().for_each(|note| page.paint(Color::LightYellow, note).end_line());
}

fn assignment(key: &str, found: bool, value: &Value) -> String {
    if found {
        format!("{key} = {}", shortened(&value.repr(), WIDEST_FINAL_VALUE))
    } else {
        format!("{key} is not set")
    }
}

fn add_source(lines: &mut Columns, source: &Source) {
    let value = shortened(&source.value.repr(), WIDEST_VALUE);
    let (color, effect, value) = match source.effect {
        Effect::Wins => (Some(Color::Green), "wins", value),
        Effect::Merged => (Some(Color::Green), "merged", value),
        Effect::Overridden => (None, "overridden", value),
        Effect::Removes => (Some(Color::Red), "replaces", format!("all of {}", source.value)),
    };
    let (place, why) = match &source.place {
        Some(place) if source.route.top.is_some() => (place.to_string(), route(&source.route, &place.file)),
        Some(place) => (place.to_string(), source.layer.clone()),
        None => (source.layer.clone(), String::new()),
    };
    lines.row(color, [effect.to_owned(), value, place, why]);
}

fn write_elsewhere(page: &mut Page, places: &[Elsewhere]) {
    for (reason, heading) in [
        (Absence::Unmatched, "Set in files that are not matched to this minion:"),
        (Absence::UnmatchedText, "Perhaps set in these unmatched files, which do not render it for this minion:"),
        (Absence::LeftOut, "Written in files that were read, but left out by their templates:"),
    ] {
        let mut lines = Columns::default();
        for Elsewhere { place, listed_for, .. } in places.iter().filter(|place| place.reason == reason) {
            let targets: Vec<_> = listed_for.iter().map(|top| top_match(top, &place.file)).collect();
            let listing = match reason {
                Absence::LeftOut => String::new(),
                _ if targets.is_empty() => "not in the top file".to_owned(),
                _ => format!("only for {}", targets.join(", ")),
            };
            lines.row(None, [place.to_string(), listing]);
        }
        lines.write_under(page, heading);
    }
}

fn change(ChangedFile { file, place, value, remedy }: &ChangedFile, key: &str) -> String {
    let now = match place {
        Some(place) => format!("Line {} now has {}", place.line, assignment(key, true, value)),
        None => format!("It does not set {key} now"),
    };
    format!("{file} has changed since it was loaded.\n  {now}. To load it, {remedy}.")
}

/// How `file` was reached, on one line.
fn route(route: &Route, file: &str) -> String {
    let includes = route.included_from.iter().map(|place| format!("included from {}", beside(place, file)));
    let top = route.top.iter().map(|top| format!("matched by {}", top_match(top, file)));
    includes.chain(top).collect::<Vec<_>>().join(", ")
}

fn top_match(TopMatch { target, place }: &TopMatch, file: &str) -> String {
    let place = place.as_ref().map_or("the top file".to_owned(), |place| beside(place, file));
    format!("'{target}' in {place}")
}

/// A place without the folders that it shares with a file that is named in full on the same line.
fn beside(place: &Origin, file: &str) -> String {
    let folders = file.rmatch_indices('/').filter_map(|(end, _)| file.get(..=end)).filter(|folder| *folder != "/");
    let short = folders.into_iter().find_map(|folder| place.file.strip_prefix(folder));
    format!("{}:{}", short.unwrap_or(&place.file), place.line)
}
