//! Finding the chunks that a requisite names.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use natron_model::{ChunkIndex, glob};
use natron_value::Value;

use super::{Group, LowEntry};
use crate::high::{FileIndex, SlsFiles};
use crate::name_index::NameIndex;

/// From this many states on, an include that its includer already requires is not named again by the includer's own
/// dependants. They wait and fail all the same, and a long chain of such SLS stays linear.
const LARGE_INCLUDE: usize = 200;

pub struct Targets<'a> {
    steps: &'a [LowEntry],
    pub files: &'a SlsFiles,
    /// By ID and by name.
    by_name: HashMap<&'a str, Vec<ChunkIndex>>,
    names: OnceCell<NameIndex<&'a str>>,
    by_sls: HashMap<&'a str, Sls>,
    sls_names: OnceCell<NameIndex<&'a str>>,
    pub by_file: Vec<Vec<ChunkIndex>>,
    /// For each file, those that it was the first to include. Salt credits an include to that file alone.
    first_included: Vec<Vec<FileIndex>>,
    /// Whether a file is large and a state of its includer requires it.
    is_implied: Vec<bool>,
}

/// What goes by one SLS name: a file in each environment at most, or chunks that were given as high data.
#[derive(Default)]
struct Sls {
    chunks: Vec<ChunkIndex>,
    files: Vec<FileIndex>,
}

impl<'a> Targets<'a> {
    pub fn new(steps: &'a [LowEntry], files: &'a SlsFiles) -> Targets<'a> {
        let mut by_name = HashMap::<_, Vec<_>>::default();
        let mut by_sls = HashMap::<_, Sls>::default();
        let mut by_file = vec![Vec::new(); files.all.len()];
        let mut required = HashSet::default();
        for (at, LowEntry { chunk, file, .. }) in steps.iter().enumerate() {
            for name in chunk.name.as_str().filter(|name| *name != chunk.id).into_iter().chain([chunk.id.as_str()]) {
                by_name.entry(name).or_default().push(at);
            }
            if let Some(sls) = &chunk.sls {
                by_sls.entry(sls.as_str()).or_default().chunks.push(at);
            }
            if let Some(file) = *file {
                by_file[file].push(at);
                let items = chunk.args.get("require").and_then(Value::as_list).unwrap_or_default();
                required.extend(items.iter().filter_map(|item| Some((file, item.get("sls")?.as_str()?))));
            }
        }
        let mut first_included = vec![Vec::new(); files.all.len()];
        let mut is_implied = vec![false; files.all.len()];
        let mut sizes: Vec<usize> = by_file.iter().map(Vec::len).collect();
        // Backwards, because a file comes after its includer.
        for (at, file) in files.all.iter().enumerate().rev() {
            by_sls.entry(&file.name).or_default().files.push(at);
            if let Some(includer) = file.includer() {
                first_included[includer].push(at);
                sizes[includer] += sizes[at];
                is_implied[at] = sizes[at] >= LARGE_INCLUDE && required.contains(&(includer, file.name.as_str()));
            }
        }
        let (names, sls_names) = Default::default();
        Targets { steps, files, by_name, names, by_sls, sls_names, by_file, first_included, is_implied }
    }

    pub fn with_id(&self, id: &str) -> Vec<ChunkIndex> {
        self.by_name.get(id).into_iter().flatten().copied().filter(|at| self.steps[*at].chunk.id == id).collect()
    }

    /// The chunks whose ID or name fits. A glob that matches nothing is taken literally, as in `list[0]`.
    pub fn named(&self, module: Option<&str>, pattern: &str) -> Option<Group> {
        let collect = |names: &[&str]| {
            let chunks = names.iter().filter_map(|name| self.by_name.get(name)).flatten().copied();
            let members: Vec<_> =
                chunks.filter(|at| module.is_none_or(|module| self.steps[*at].chunk.module == module)).collect();
            (!members.is_empty()).then(|| Group::of(members))
        };
        let index = || self.names.get_or_init(|| NameIndex::new(self.by_name.keys().copied()));
        let globbed = glob::is_pattern(pattern).then(|| collect(&index().matching(pattern))).flatten();
        globbed.or_else(|| collect(&[pattern]))
    }

    pub fn sls_names(&self) -> &NameIndex<&'a str> {
        self.sls_names.get_or_init(|| NameIndex::new(self.by_sls.keys().copied()))
    }

    /// The chunks of the SLS that fit and of their includes, or `None` if no such SLS takes part in the run.
    pub fn in_sls(&self, pattern: &str, skip_implied: bool) -> Option<Group> {
        let names = if glob::is_pattern(pattern) { self.sls_names().matching(pattern) } else { vec![pattern] };
        let matched: Vec<&Sls> = names.iter().filter_map(|name| self.by_sls.get(name)).collect();
        let roots: Vec<FileIndex> = matched.iter().flat_map(|sls| &sls.files).copied().collect();
        let own = Group::of(matched.iter().flat_map(|sls| &sls.chunks).copied().collect()).members;
        let mut included = self.chunks_below(&roots, |file| {
            self.first_included[file].iter().copied().filter(move |file| !(skip_implied && self.is_implied[*file]))
        });
        if own.is_empty() && included.is_empty() {
            if matched.is_empty() || roots.iter().any(|file| self.files.all[*file].declares_states) {
                return None;
            }
            // Salt would refuse. What the file includes after others did is what its name must stand for.
            included = self.chunks_below(&roots, |file| {
                let file = &self.files.all[file];
                file.includes.iter().chain(&file.requires).chain(&file.chain).map(|reference| reference.file)
            });
        }
        included.sort_unstable();
        let members = Group::of([own, included.clone()].concat()).members;
        Some(Group { members, included })
    }

    /// The chunks of the files that `next` leads to from `roots`, without those of `roots`.
    fn chunks_below<I: Iterator<Item = FileIndex>>(
        &self,
        roots: &[FileIndex],
        next: impl Fn(FileIndex) -> I,
    ) -> Vec<ChunkIndex> {
        let mut seen: HashSet<FileIndex> = roots.iter().copied().collect();
        let mut pending = roots.to_vec();
        let mut chunks = Vec::new();
        while let Some(file) = pending.pop() {
            for below in next(file).filter(|below| seen.insert(*below)) {
                chunks.extend(&self.by_file[below]);
                pending.push(below);
            }
        }
        chunks
    }
}
