//! Taking a finished run into the baseline, and telling which of its changes were corrective.

use std::collections::{HashMap, HashSet};

use natron_engine::files::PathResource;
use natron_engine::{Resource, Trace, Watch, is_hidden};
use natron_host::fs::Links;
use natron_model::{Chunk, ChunkIndex, LowState, ResourceId, ResourceState, StateResult, Verdict};
use natron_secrets::Redactor;

use super::repair::reacts_through;
use super::{Baseline, Claim, Owner, Source, StateKey, Watched, path_of};
use crate::session::Session;

pub struct FinishedRun<'a> {
    pub low: &'a LowState,
    /// The results and the traces are in the same order.
    pub results: &'a mut [StateResult],
    pub traces: &'a [Trace],
    pub source: Option<Source>,
    pub coverage: Coverage,
    pub is_local: bool,
    pub fingerprints: &'a Fingerprints,
    /// Whether the run has done nothing to the host since the paths were looked at.
    pub has_only_looked: bool,
}

/// Those of each chunk's tag and arguments. They need no results, so they can be taken while the run is under way.
pub struct Fingerprints(Vec<(StateKey, String)>);

impl Fingerprints {
    pub fn of(session: &Session, low: &LowState) -> Fingerprints {
        let both = |chunk| (StateKey::of(session, chunk), fingerprint_arguments(session, chunk));
        Fingerprints(low.chunks.iter().map(both).collect())
    }
}

/// Which states a run had. Those that it would have had, and did not, are watched no longer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    Top,
    /// All the states of its SLS.
    WholeSls,
    Some,
    /// Those that had drifted. It accepts only what it has changed.
    Repair,
}

/// A result that stands for a chunk.
struct Turn<'a> {
    position: usize,
    index: ChunkIndex,
    chunk: &'a Chunk,
    trace: &'a Trace,
    key: &'a StateKey,
    arguments: &'a String,
    watches: Vec<Watch>,
}

impl Baseline {
    /// The paths must have been looked at just before the run.
    /// Says whether the run has changed something behind the back of the top file's states.
    pub fn take_in(&mut self, session: &Session, run: FinishedRun<'_>) -> bool {
        let turns = self.turns(session, &run);
        let is_settled = |turn: &&Turn| {
            let is_skipped_repair = run.coverage == Coverage::Repair && turn.watches.is_empty();
            !turn.trace.is_listener && !is_skipped_repair && run.results[turn.position].verdict == Verdict::Succeeded
        };
        let settled: Vec<&Turn> = turns.iter().filter(is_settled).collect();
        let suspects: Vec<_> = turns.iter().map(|turn| self.what_was_off(turn, &run.results[turn.position])).collect();
        let overrides = self.is_overridden(&run, &turns);

        let secrets = session.job.all_secrets();
        let redactor = secrets.redactor();
        self.replace_claims(&run, &settled, &redactor);
        self.read_resources(session, &run, &turns, &settled, &redactor);

        // For each chunk that has changed something, whether that was corrective.
        let mut causes = HashMap::new();
        for (turn, was_off) in turns.iter().zip(suspects) {
            let result = &mut run.results[turn.position];
            if result.has_changes() {
                result.is_corrective = was_off.is_some_and(|was_off| match was_off.is_empty() {
                    true => follows_corrections(run.low, turn.chunk, &causes),
                    false => !takes_outside_content(turn.chunk) || self.are_as_before(&was_off),
                });
                causes.insert(turn.index, result.is_corrective);
            }
        }
        overrides
    }

    fn turns<'a>(&self, session: &Session, run: &FinishedRun<'a>) -> Vec<Turn<'a>> {
        let turn = |(position, trace): (usize, &'a Trace)| {
            let index = trace.chunk?;
            let chunk = run.low.chunks.get(index)?;
            let (key, arguments) = run.fingerprints.0.get(index)?;
            let watches = self.with_link_targets(session, &trace.watches, run.has_only_looked);
            Some(Turn { position, index, chunk, trace, key, arguments, watches })
        };
        run.traces.iter().enumerate().filter_map(turn).collect()
    }

    /// A state that manages content through a link manages the file that the link leads to.
    fn with_link_targets(&self, session: &Session, watches: &[Watch], has_only_looked: bool) -> Vec<Watch> {
        let is_no_link = |watched: &Watched| match &watched.expected {
            ResourceState::Present(attributes) => watched.was_as_expected() && !attributes.contains_key("target"),
            _ => false,
        };
        let target = |watch: &Watch| {
            let path = path_of(&watch.resource).filter(|_| watch.ignored.is_empty())?;
            if has_only_looked && self.resources.get(&watch.resource).is_some_and(is_no_link) {
                return None;
            }
            let resource = PathResource::reached_by(&session.host, path, Links::Follow).id();
            (resource != watch.resource).then(|| Watch::of(resource))
        };
        watches.iter().cloned().chain(watches.iter().filter_map(target)).collect()
    }

    fn is_overridden(&self, run: &FinishedRun, turns: &[Turn]) -> bool {
        let as_usual = turns.iter().filter(|_| run.source.is_some() && !run.is_local);
        let as_usual: HashSet<_> = as_usual.map(|turn| turn.key).collect();
        let is_of_top = |key| self.states.get(key).is_some_and(|it| it.source == Some(Source::Top) && !it.is_local);
        let watches = turns.iter().filter(|turn| !turn.trace.changed.is_empty()).flat_map(|turn| &turn.watches);
        let mut claims = watches.filter_map(|watch| self.resources.get(&watch.resource)).flat_map(|it| &it.claims);
        claims.any(|claim| is_of_top(&claim.state) && !as_usual.contains(&claim.state))
    }

    /// After an undo, whatever it has changed is meant to be so.
    pub fn take_in_undo(&mut self, session: &Session, changed: &[ResourceId]) {
        let changed: HashSet<_> = changed.iter().collect();
        for (resource, watched) in &mut self.resources {
            if watched.found.is_none() || changed.contains(resource) {
                watched.accept(session, resource);
            }
        }
    }

    /// The state's resources that had drifted before it ran, with what was expected of them.
    /// `None` if the state is new or has other arguments.
    fn what_was_off(&self, turn: &Turn, result: &StateResult) -> Option<Vec<(ResourceId, ResourceState)>> {
        self.states.get(turn.key).filter(|owner| owner.arguments == *turn.arguments && result.has_changes())?;
        let mut before = HashMap::new();
        for change in result.applied.iter().filter(|change| path_of(&change.resource).is_none()) {
            before.entry(&change.resource).or_insert(&change.before);
        }
        let if_off = |Watch { resource, .. }: &Watch| {
            let watched = self.resources.get(resource)?;
            let was_off = watched.found.is_some() || before.get(resource).is_some_and(|it| watched.differs_from(it));
            was_off.then(|| (resource.clone(), watched.expected.clone()))
        };
        Some(turn.watches.iter().filter_map(if_off).collect())
    }

    fn are_as_before(&self, earlier: &[(ResourceId, ResourceState)]) -> bool {
        earlier.iter().all(|(resource, state)| self.resources.get(resource).is_some_and(|it| !it.differs_from(state)))
    }

    /// A state that has failed keeps its earlier claims.
    fn replace_claims(&mut self, run: &FinishedRun, settled: &[&Turn], redactor: &Redactor) {
        if matches!(run.coverage, Coverage::Top | Coverage::WholeSls) {
            let keys: HashSet<_> = run.fingerprints.0.iter().map(|(key, _)| key).collect();
            let names: HashSet<_> = run.low.chunks.iter().map(|chunk| &chunk.sls).collect();
            let is_covered = |owner: &Owner| run.coverage == Coverage::Top || names.contains(&owner.label.sls);
            let is_of_masters_tree = |owner: &Owner| run.is_local && !owner.is_local;
            self.states.retain(|key, owner| keys.contains(key) || !is_covered(owner) || is_of_masters_tree(owner));
        }
        let replaced: HashSet<_> = settled.iter().map(|turn| turn.key).collect();
        for watched in self.resources.values_mut() {
            watched.claims.retain(|claim| self.states.contains_key(&claim.state) && !replaced.contains(&claim.state));
        }
        for turn in settled {
            let earlier = self.states.remove(turn.key);
            // One that reacts is remembered without a resource too, for the cause of its changes.
            let reacts = turn.chunk.requisites.iter().any(|requisite| reacts_through(requisite.kind));
            if turn.watches.is_empty() && !reacts {
                continue;
            }
            // The top file also has the states of other SLS that watch this one.
            let is_in_top = earlier.is_some_and(|owner| owner.source == Some(Source::Top));
            let source = run.source.clone().map(|source| if is_in_top { Source::Top } else { source });
            let label = redactor.redact(run.results[turn.position].label()).into_inner();
            self.states.insert(
                turn.key.clone(),
                Owner { label, arguments: turn.arguments.clone(), source, is_local: run.is_local },
            );
            for Watch { resource, ignored, .. } in &turn.watches {
                let watched = self.resources.entry(resource.clone()).or_insert_with(Watched::new);
                let ignored = ignored.iter().map(ToString::to_string).collect();
                watched.claims.push(Claim { state: turn.key.clone(), ignored });
                if is_hidden(turn.chunk) {
                    watched.public_name.insert(resource.clone()).mask();
                }
            }
        }
        self.resources.retain(|_, watched| !watched.claims.is_empty());
    }

    fn read_resources(
        &mut self,
        session: &Session,
        run: &FinishedRun,
        turns: &[Turn],
        settled: &[&Turn],
        redactor: &Redactor,
    ) {
        // Of several states, the last has its way.
        let flags: HashMap<_, _> =
            settled.iter().flat_map(|turn| &turn.watches).map(|it| (&it.resource, it.flag)).collect();
        let settled: HashSet<_> = settled.iter().map(|turn| turn.key).collect();
        let at_work: HashSet<_> =
            turns.iter().filter(|turn| !turn.trace.changed.is_empty()).map(|turn| turn.key).collect();
        let changed: HashSet<_> = turns.iter().flat_map(|turn| &turn.trace.changed).collect();
        for (resource, watched) in &mut self.resources {
            let settled_claims = watched.claims.iter().filter(|claim| settled.contains(&claim.state)).count();
            let is_touched = settled_claims > 0 || changed.contains(resource);
            let is_path = path_of(resource).is_some();
            let is_known = watched.found.is_none() && watched.expected != ResourceState::Unknown;
            if !is_path && (!is_touched || (changed.is_empty() && is_known)) {
                continue;
            }
            // One state of several cannot say that the whole resource is right again.
            let is_right_again = settled_claims == watched.claims.len()
                && (run.coverage != Coverage::Repair
                    || watched.claims.iter().any(|claim| at_work.contains(&claim.state)));
            let is_just_seen = run.has_only_looked && watched.was_as_expected();
            if is_touched && (watched.found.is_none() || is_right_again) {
                if !is_just_seen {
                    watched.accept(session, resource);
                }
                watched.expect_flag(flags.get(resource).copied().flatten());
                watched.hide_secrets(resource, redactor);
            } else if !is_just_seen {
                watched.compare(session, resource);
            }
        }
    }
}

impl Watched {
    fn new() -> Watched {
        Watched {
            claims: Vec::new(),
            expected: ResourceState::Unknown,
            found: None,
            stamp: None,
            public_name: None,
            repairs: Vec::new(),
        }
    }

    /// A service that has died before its run ended has drifted already.
    fn expect_flag(&mut self, flag: Option<&str>) {
        let found = self.expected.clone();
        if let (Some(flag), ResourceState::Present(attributes)) = (flag, &mut self.expected) {
            attributes.insert(flag, true);
            self.found = (found != self.expected).then(|| (found, jiff::Timestamp::now()));
        }
    }

    /// A sweep has no pillar, so what is secret is found out now.
    fn hide_secrets(&mut self, resource: &ResourceId, redactor: &Redactor) {
        let name = redactor.redact(resource.clone()).into_inner();
        let has_secret_attribute = match &self.expected {
            ResourceState::Present(attributes) if path_of(resource).is_none() => {
                redactor.map(attributes) != *attributes
            }
            _ => false,
        };
        if name != *resource || has_secret_attribute {
            self.public_name.get_or_insert(name);
        }
    }
}

/// `order` is left out, since it moves whenever another state is added.
fn fingerprint_arguments(session: &Session, chunk: &Chunk) -> String {
    let arguments: Vec<_> = chunk.args.iter().filter(|(key, _)| key.as_str() != Some("order")).collect();
    let bytes = rmp_serde::to_vec(&arguments).unwrap_or_default();
    session.host.fingerprint(bytes.as_slice()).unwrap_or_default()
}

/// Whether the state may want something new although its arguments are the same.
fn takes_outside_content(chunk: &Chunk) -> bool {
    let mut names = chunk.args.keys().filter_map(|key| key.as_str());
    names.any(|name| name.starts_with("source") || name.ends_with("_pillar") || name.ends_with("_grains"))
}

/// Whether it has reacted to corrective changes, and to no others.
fn follows_corrections(low: &LowState, chunk: &Chunk, causes: &HashMap<ChunkIndex, bool>) -> bool {
    let watching = chunk.requisites.iter().filter(|requisite| reacts_through(requisite.kind));
    let watched = watching.flat_map(|requisite| low.groups.get(requisite.targets)).flatten();
    let mut causes = watched.filter_map(|index| causes.get(index)).peekable();
    causes.peek().is_some() && causes.all(|is_corrective| *is_corrective)
}
