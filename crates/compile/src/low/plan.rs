//! The ordered chunks with the reasons for their order, for people to read.

use foldhash::HashSet;
use natron_model::plan::{self, Relation, RunOrder, SlsRead, Tie, WrittenOrder};
use natron_model::{Chunk, ChunkIndex, RequisiteKind};
use natron_value::{Origin, Value};

use super::{Draft, Link, LowEntry, select};
use crate::high::{High, Reached, SlsFile};

/// `sequence` holds the steps in the order in which they run.
pub fn build(draft: Draft, sequence: &[ChunkIndex], high: &High) -> RunOrder {
    let turned = turned_requisites(&draft);
    let describe = |(number, at): (usize, &ChunkIndex)| {
        let ties = draft.links[*at].iter().map(|link| tie(link, &draft, &turned));
        step(number, &draft.steps[*at], ties.collect(), high)
    };
    let mut steps: Vec<_> = (1..).zip(sequence).map(describe).collect();
    drop(turned);
    let low = select::arrange(draft, sequence);
    for (step, chunk) in steps.iter_mut().zip(&low.chunks) {
        step.requisites.iter_mut().zip(&chunk.requisites).for_each(|(tie, sent)| tie.group = sent.targets);
    }
    let groups = low.groups.into_iter().map(|group| group.into_iter().map(|at| at + 1).collect()).collect();
    RunOrder { steps, groups, files: high.files.all.iter().map(sls_read).collect() }
}

fn step(
    number: usize,
    LowEntry { chunk, file, written_order, .. }: &LowEntry,
    requisites: Vec<Tie>,
    high: &High,
) -> plan::OrderedChunk {
    // An automatic order was written nowhere.
    let order = written_order.clone().zip(chunk.args.origin("order").cloned());
    plan::OrderedChunk {
        number,
        id: chunk.id.clone(),
        function: chunk.full_function(),
        name: chunk.name.to_string(),
        sls: chunk.sls.clone(),
        file: *file,
        place: chunk.origin.clone(),
        order: order.map(|(value, place)| WrittenOrder { value, place }),
        priority: chunk.args.get("order").and_then(Value::as_number).unwrap_or_default(),
        requisites,
        extended_by: high.states.get(&chunk.id).map(|state| state.extended_by.clone()).unwrap_or_default(),
    }
}

fn tie(link: &Link, draft: &Draft, turned: &Turned) -> Tie {
    let source = draft.groups.all[link.group].members.first().map(|at| draft.steps[*at].chunk.id.as_str());
    let is_turned = source.zip(link.origin.as_ref()).is_some_and(|(id, at)| turned.contains(&(id, link.keyword, at)));
    let relation = match link.kind {
        RequisiteKind::Prereq => Relation::Previews,
        RequisiteKind::Listen => Relation::Listens,
        _ => Relation::Waits,
    };
    let requisite = format!("{}{}", link.keyword, if is_turned { "_in" } else { "" });
    Tie { requisite, group: link.group, relation, place: link.origin.clone() }
}

fn sls_read(file: &SlsFile) -> SlsRead {
    let target = if let Reached::Listed(listing) = &file.reached { Some(listing.target.clone()) } else { None };
    SlsRead { sls: file.name.clone(), included_by: file.includer(), target, place: file.reached.origin().cloned() }
}

/// The items of the `_in` forms: the ID that has one, its keyword without the `_in`, and its place.
type Turned<'a> = HashSet<(&'a str, &'a str, &'a Origin)>;

/// High data has turned them into plain requisites, so only their place tells them apart.
fn turned_requisites(draft: &Draft) -> Turned<'_> {
    let mut turned = Turned::default();
    for Chunk { id, args, .. } in draft.steps.iter().map(|step| &step.chunk) {
        for (key, items) in args {
            let Some(plain) = key.as_str().and_then(|key| key.strip_suffix("_in")) else { continue };
            let places = (0..items.one_or_many().len()).filter_map(|at| args.item_origin(key, at));
            turned.extend(places.map(|place| (id.as_str(), plain, place)));
        }
    }
    turned
}
