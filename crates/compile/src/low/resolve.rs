//! Resolving requisites into links to shared groups of chunks.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use natron_model::{Chunk, ChunkIndex, DanglingListen, GroupIndex, RequisiteKind, glob};
use natron_value::{Map, Origin, Value};

use super::targets::Targets;
use super::{Draft, Group, Groups, Link, sls_order};
use crate::high::{High, parse_reference};
use crate::report::{Problems, problem, warn};

const STATE_SLOT: &str = "__slot__:state:";

/// One item of a requisite list.
struct Item<'a> {
    module: Option<&'a str>,
    name: &'a str,
    origin: Option<&'a Origin>,
}

#[derive(PartialEq, Eq, Hash)]
enum GroupKey<'a> {
    Named { module: Option<&'a str>, pattern: &'a str },
    Sls { pattern: &'a str, for_require: bool },
    Id(&'a str),
}

struct Resolver<'a, 'm, 'r> {
    high: &'a High,
    targets: &'m Targets<'a>,
    groups: &'m mut Groups,
    known: HashMap<GroupKey<'a>, Option<GroupIndex>>,
    links: Vec<Vec<Link>>,
    /// The chunks that name a group and must be named by its members in turn, with the first place where one does.
    reversed: IndexMap<(RequisiteKind, GroupIndex), (Vec<ChunkIndex>, Option<Origin>)>,
    dangling_listens: &'m mut Vec<DanglingListen>,
    report: &'m mut Problems<'r>,
}

pub fn resolve(draft: &mut Draft, high: &High, disabled: &[String], report: &mut Problems) {
    let Draft { steps, groups, links, dangling_listens } = draft;
    let targets = Targets::new(steps, &high.files);
    let known = HashMap::default();
    let reversed = IndexMap::new();
    let unlinked = vec![Vec::new(); steps.len()];
    let mut resolver =
        Resolver { high, targets: &targets, groups, known, links: unlinked, reversed, dangling_listens, report };
    for (at, step) in steps.iter().enumerate() {
        let chunk = &step.chunk;
        for key in chunk.args.keys().filter_map(Value::as_str).filter(|key| disabled.iter().all(|name| name != key)) {
            match RequisiteKind::from_keyword(key) {
                None if key == "listen_in" => resolver.listen_in(at, chunk),
                None | Some(RequisiteKind::Prerequired) => {}
                Some(kind) => resolver.requisites(at, chunk, kind),
            }
        }
        resolver.slots(at, chunk, &chunk.name, chunk.origin_of("name"));
        for (key, value) in &chunk.args {
            resolver.slots(at, chunk, value, chunk.args.origin(key));
        }
    }
    *links = resolver.finish();
    sls_order::link(&targets, groups, links, report);
}

impl<'a> Resolver<'a, '_, '_> {
    fn requisites(&mut self, at: ChunkIndex, chunk: &'a Chunk, kind: RequisiteKind) {
        let mut seen = HashSet::default();
        for item in self.items(chunk, kind.keyword()) {
            match self.group(self.key(&item, kind)) {
                Some(group) if seen.insert(group) => {
                    self.links[at].push(Link { kind, group, keyword: kind.keyword(), origin: item.origin.cloned() });
                    if kind == RequisiteKind::Prereq {
                        self.reverse(RequisiteKind::Prerequired, group, at, item.origin);
                    }
                }
                Some(_) => {}
                None if kind == RequisiteKind::Listen => self.dangle(&item, None),
                None => self.missing(chunk, kind, &item),
            }
        }
    }

    fn listen_in(&mut self, at: ChunkIndex, chunk: &'a Chunk) {
        for item in self.items(chunk, "listen_in") {
            match self.group(self.key(&item, RequisiteKind::Listen)) {
                Some(group) => self.reverse(RequisiteKind::Listen, group, at, item.origin),
                None => self.dangle(&item, Some(at)),
            }
        }
    }

    fn items(&mut self, chunk: &'a Chunk, key: &str) -> Vec<Item<'a>> {
        let id = &chunk.id;
        let mut items = Vec::new();
        let list = match chunk.args.get(key) {
            Some(Value::List(list)) => list,
            Some(Value::Null) | None => return items,
            Some(other) => {
                let message = format!("'{key}' in the state '{id}' must be a list, not {}", other.kind());
                self.report.error(chunk.args.origin(key), message);
                return items;
            }
        };
        for (at, entry) in list.iter().enumerate() {
            let own_place = entry.as_map().and_then(|entry| entry.origin(entry.first()?.0));
            let origin = own_place.or_else(|| chunk.args.item_origin(key, at));
            match parse_reference(entry) {
                Ok(reference) => items.extend(reference.map(|(module, name)| Item { module, name, origin })),
                Err(reason) => self.report.error(origin, format!("in '{key}' of the state '{id}', {reason}")),
            }
        }
        items
    }

    fn key(&self, item: &Item<'a>, kind: RequisiteKind) -> GroupKey<'a> {
        match item.module {
            Some("sls") => GroupKey::Sls { pattern: item.name, for_require: kind == RequisiteKind::Require },
            module => GroupKey::Named { module, pattern: item.name },
        }
    }

    fn group(&mut self, key: GroupKey<'a>) -> Option<GroupIndex> {
        *self.known.entry(key).or_insert_with_key(|key| {
            let group = match *key {
                _ if self.groups.is_over_limit() => Group::default(),
                GroupKey::Named { module, pattern } => self.targets.named(module, pattern)?,
                GroupKey::Sls { pattern, for_require } => self.targets.in_sls(pattern, for_require)?,
                GroupKey::Id(id) => Group::of(self.targets.with_id(id)),
            };
            Some(self.groups.add(group))
        })
    }

    fn reverse(&mut self, kind: RequisiteKind, group: GroupIndex, at: ChunkIndex, origin: Option<&Origin>) {
        self.reversed.entry((kind, group)).or_insert_with(|| (Vec::new(), origin.cloned())).0.push(at);
    }

    fn dangle(&mut self, item: &Item, if_changed: Option<ChunkIndex>) {
        match item.module {
            Some(module) => {
                self.dangling_listens.push(DanglingListen { module: module.into(), name: item.name.into(), if_changed })
            }
            None => warn(item.origin, format!("no state is called '{}', so this line has no effect", item.name)),
        }
    }

    fn missing(&mut self, chunk: &Chunk, kind: RequisiteKind, &Item { module, name, origin }: &Item) {
        // Salt lets an SLS glob match nothing.
        if self.report.is_full() || (module == Some("sls") && glob::is_pattern(name)) {
            return;
        }
        let error = if module == Some("sls") {
            let subject = format!("'{}' of the state '{}' names", kind.keyword(), chunk.id);
            let is_read = self.targets.sls_names().iter().any(|known| known == name);
            let hint = if is_read { "all its states are excluded" } else { "add it to 'include'" };
            let error = problem(origin, format!("{subject} the SLS '{name}', which is not part of this run"));
            Some(
                error.with_hint(hint.to_owned()).suggesting(name, self.targets.sls_names().iter().filter(|_| !is_read)),
            )
        } else {
            let requisite = format!("{}: ({}: {name})", kind.keyword(), module.unwrap_or("id"));
            let sls = chunk.sls.as_ref().map(|sls| format!(" in SLS [{sls}]")).unwrap_or_default();
            let id = &chunk.id;
            let message = format!("Referenced state does not exist for requisite [{requisite}] in state [{id}]{sls}");
            let error = problem(origin, message);
            self.high.explain_missing(error, module, name)
        };
        error.into_iter().for_each(|error| self.report.add(error));
    }

    /// Makes a chunk require each state whose result an argument reads. A slot is the argument itself, an item of
    /// its list, or a value of a mapping in either place; deeper text is just data.
    fn slots(&mut self, at: ChunkIndex, chunk: &Chunk, argument: &'a Value, origin: Option<&Origin>) {
        for item in argument.one_or_many() {
            let values = item.as_map().into_iter().flat_map(Map::values).chain([item]);
            for path in values.filter_map(|value| value.as_str()?.strip_prefix(STATE_SLOT)) {
                self.slot(at, chunk, path, origin);
            }
        }
    }

    fn slot(&mut self, at: ChunkIndex, chunk: &Chunk, path: &'a str, origin: Option<&Origin>) {
        // An ID may hold dots, so the longest that fits is meant.
        let ends = path.match_indices(['.', '~']).map(|(end, _)| end).chain([path.len()]);
        let mut candidates = ends.rev().map(|end| path[..end].trim());
        let Some(id) = candidates.find(|id| self.high.states.contains_key(*id)) else {
            let fields = [".changes", ".result", ".comment", ".name", " ~"];
            let id = &path[..fields.iter().filter_map(|field| path.find(field)).min().unwrap_or(path.len())];
            let error = problem(
                origin,
                format!("a slot of the state '{}' reads the ID '{id}', which is not declared", chunk.id),
            );
            let error = (!self.report.is_full()).then(|| self.high.explain_missing(error, None, id)).flatten();
            return error.into_iter().for_each(|error| self.report.add(error));
        };
        let Some(group) = self.group(GroupKey::Id(id)) else { return };
        // A written requisite has the say, so that an `onfail` state can read what failed.
        let covers = |link: &Link| {
            let named = &self.groups.all[link.group].members;
            !matches!(link.kind, RequisiteKind::Prereq | RequisiteKind::Listen)
                && self.groups.all[group].members.iter().all(|member| named.binary_search(member).is_ok())
        };
        if !self.links[at].iter().any(covers) {
            self.links[at].push(Link { kind: RequisiteKind::Require, group, keyword: "slot", origin: origin.cloned() });
        }
    }

    fn finish(mut self) -> Vec<Vec<Link>> {
        for ((kind, named), (sources, origin)) in self.reversed {
            let group = self.groups.add(Group::of(sources));
            let keyword = if kind == RequisiteKind::Listen { "listen_in" } else { "prereq" };
            for member in &self.groups.all[named].members {
                self.links[*member].push(Link { kind, group, keyword, origin: origin.clone() });
            }
        }
        self.links
    }
}
