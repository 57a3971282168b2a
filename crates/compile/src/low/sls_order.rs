//! `__require__` and `__chain__`: ordering whole SLS.

use foldhash::{HashMap, HashSet};
use natron_model::{ChunkIndex, GroupIndex, RequisiteKind};

use super::targets::Targets;
use super::{Group, Groups, Link};
use crate::high::{FileIndex, Reference};
use crate::report::Problems;

pub fn link(targets: &Targets, groups: &mut Groups, links: &mut [Vec<Link>], report: &mut Problems) {
    let mut shared = HashMap::default();
    for (file, sls) in targets.files.all.iter().enumerate() {
        for required in sls.requires.iter().filter(|_| !targets.by_file[file].is_empty()) {
            if groups.is_over_limit() {
                return;
            }
            let group_without = |skipped: &[FileIndex]| {
                let files = contents(targets, required.file, &mut skipped.iter().copied().collect());
                Group::of(chunks_of(targets, &files))
            };
            let mut group = *shared.entry(required.file).or_insert_with(|| groups.add(group_without(&[])));
            // An SLS may include the one that requires it.
            if groups.all[group].members.binary_search(&targets.by_file[file][0]).is_ok() {
                group = groups.add(group_without(&[file]));
                refuse_stateless_cycle(targets, file, required, report);
            }
            require(links, &targets.by_file[file], group, "__require__", required);
        }
        link_chain(targets, file, groups, links);
    }
}

/// A cycle that closes in an SLS without states leaves no cycle among the chunks to be found later.
fn refuse_stateless_cycle(targets: &Targets, file: FileIndex, required: &Reference, report: &mut Problems) {
    let all = &targets.files.all;
    let closes = |other: &FileIndex| {
        targets.by_file[*other].is_empty() && all[*other].requires.iter().any(|back| back.file == file)
    };
    if let Some(other) = contents(targets, required.file, &mut HashSet::from_iter([file])).into_iter().find(closes) {
        let own = &all[file].name;
        let other = &all[other].name;
        let message = format!("the SLS '{own}' and '{other}' form a cycle: each waits for the other, by __require__");
        report.error(required.origin.as_ref(), message);
    }
}

/// An include that several links share belongs to the first, and a link that another includes keeps its own turn.
fn link_chain(targets: &Targets, file: FileIndex, groups: &mut Groups, links: &mut [Vec<Link>]) {
    let chain = &targets.files.all[file].chain;
    let mut taken: HashSet<FileIndex> = chain.iter().map(|reference| reference.file).chain([file]).collect();
    let mut previous = None;
    for reference in chain {
        let files = contents(targets, reference.file, &mut taken);
        let chunks = chunks_of(targets, &files);
        // What this link requires runs before it, so no later link may claim that.
        let mut pending = files;
        while let Some(file) = pending.pop() {
            let sls = &targets.files.all[file];
            let below = sls.requires.iter().chain(&sls.includes).chain(&sls.chain).map(|reference| reference.file);
            pending.extend(below.filter(|below| taken.insert(*below)));
        }
        if let Some(group) = previous {
            require(links, &chunks, group, "__chain__", reference);
        }
        if !chunks.is_empty() {
            previous = Some(groups.add(Group::of(chunks)));
        }
    }
}

/// A file and all that it includes, apart from those already `taken`.
///
/// What a file requires is left out if it has states, since those wait for it and fail with it. That keeps long
/// chains linear.
fn contents(targets: &Targets, root: FileIndex, taken: &mut HashSet<FileIndex>) -> Vec<FileIndex> {
    taken.insert(root);
    let mut files = vec![root];
    let mut next = 0;
    while let Some(&file) = files.get(next) {
        let sls = &targets.files.all[file];
        let required = sls.requires.iter().filter(|_| targets.by_file[file].is_empty());
        let below = sls.includes.iter().chain(&sls.chain).chain(required).map(|reference| reference.file);
        files.extend(below.filter(|below| taken.insert(*below)));
        next += 1;
    }
    files
}

fn chunks_of(targets: &Targets, files: &[FileIndex]) -> Vec<ChunkIndex> {
    files.iter().flat_map(|file| &targets.by_file[*file]).copied().collect()
}

fn require(links: &mut [Vec<Link>], chunks: &[ChunkIndex], group: GroupIndex, keyword: &'static str, by: &Reference) {
    for chunk in chunks {
        links[*chunk].push(Link { kind: RequisiteKind::Require, group, keyword, origin: by.origin.clone() });
    }
}
