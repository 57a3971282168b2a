//! Looking for a missing pillar key in the files that did not give it to this minion.

use foldhash::{HashMap, HashSet};
use natron_model::Diagnostic;
use natron_model::provenance::{Absence, Elsewhere, Question, TopMatch};
use natron_value::Origin;

use crate::pillar::{self, Trace};
use crate::tree::{Tree, TreeFile};

/// Only places come out of this. The files are rendered with no host to call, and their errors are dropped.
pub fn search(tree: &Tree, trace: &Trace, question: &Question) -> Result<Vec<Elsewhere>, Diagnostic> {
    let read: HashSet<&str> = trace.layers.iter().filter_map(|layer| Some(&*layer.start.as_ref()?.file)).collect();
    let setting: HashSet<_> = trace.layers.iter().filter_map(|layer| Some(layer.place_of(question)?.file)).collect();
    let listings = listings(tree, trace);
    let mut found = Found::default();
    let mut mentions = Vec::new();
    let mut sealed = Tree::new(&tree.inputs().without_host())?;
    for environment in tree.environments() {
        for name in tree.sls_names(environment).iter().filter(|name| *name != "top") {
            let Some(file) = tree.sls_file(environment, name)? else { continue };
            let path = file.full_path.as_str();
            let listed_for = listings.get(&file.full_path).map_or(&[][..], Vec::as_slice);
            let is_read = read.contains(path);
            if !is_read {
                let layers = pillar::layers_of(&sealed, environment, name);
                for place in layers
                    .iter()
                    .filter_map(|layer| layer.place_of(question))
                    .filter(|place| !setting.contains(&place.file))
                {
                    found.add(place, Absence::Unmatched, listed_for);
                }
            }
            if sealed.is_suspended() {
                sealed = Tree::new(&tree.inputs().without_host())?;
            }
            if let Some(place) = mention(tree, &file, question).filter(|_| !setting.contains(path)) {
                mentions.push((place, if is_read { Absence::LeftOut } else { Absence::UnmatchedText }, listed_for));
            }
        }
    }
    let certain: HashSet<_> = found.0.keys().map(|place| place.file.clone()).collect();
    for (place, reason, listed_for) in mentions.into_iter().filter(|(place, ..)| !certain.contains(&place.file)) {
        found.add(place, reason, listed_for);
    }
    let mut places: Vec<_> = found.0.into_values().collect();
    places.sort_by(|a, b| a.place.cmp(&b.place));
    Ok(places)
}

/// Several files may lead to one place, through includes.
#[derive(Default)]
struct Found(HashMap<Origin, Elsewhere>);

impl Found {
    fn add(&mut self, place: Origin, reason: Absence, listed_for: &[TopMatch]) {
        let entry = self.0.entry(place.clone()).or_insert(Elsewhere { place, reason, listed_for: Vec::new() });
        for listing in listed_for.iter().filter(|_| reason != Absence::LeftOut) {
            if entry.listed_for.last().is_none_or(|last| last.place != listing.place) {
                entry.listed_for.push(listing.clone());
            }
        }
    }
}

/// The top file's entries that do not match, by the files that they list.
fn listings(tree: &Tree, trace: &Trace) -> HashMap<String, Vec<TopMatch>> {
    let mut listings = HashMap::<_, Vec<_>>::default();
    for (environment, assignment) in &trace.unmatched {
        let names = tree.expand(environment, &assignment.pattern);
        for file in names.iter().filter_map(|name| tree.sls_file(environment, name).ok()?) {
            listings.entry(file.full_path).or_default().extend(assignment.listing.as_ref().map(TopMatch::from));
        }
    }
    listings
}

/// The line of the key's last step, if the source has each step as a key, nested deeper than the one before.
fn mention(tree: &Tree, file: &TreeFile, question: &Question) -> Option<Origin> {
    let source = tree.inputs().text(&file.environment, &file.path).ok()??;
    let steps: Vec<&str> = question.key.split(&question.delimiter).collect();
    let mut open: Vec<(usize, &str)> = Vec::new();
    for (line, text) in (1..).zip(source.lines()) {
        let content = text.trim_start();
        let Some((key, _)) = content.split_once(':').filter(|_| !content.starts_with(['#', '{'])) else { continue };
        let indent = text.len() - content.len();
        while open.pop_if(|(outer, _)| *outer >= indent).is_some() {}
        open.push((indent, key.trim().trim_matches(['\'', '"'])));
        if open.iter().map(|(_, key)| key).eq(&steps) {
            return Some(Origin { line, ..file.start() });
        }
    }
    None
}
