//! The one interface through which a render reads anything, and which records what it read.

use std::sync::Arc;

use natron_model::git_pillar::GitPillarTree;
use natron_model::target::{Candidate, Target, TargetError};
use natron_model::{
    Call, CallResult, CompileRequest, ContentHash, Diagnostics, Facts, FileError, Files, Manifest, Moment, Scope,
    from_data, to_data,
};
use natron_secrets::{Secrets, Tracer, Trail};
use natron_value::{Map, Value};
use parking_lot::Mutex;

use crate::Compiled;
use crate::disk::Disk;
use crate::host::{HostAccess, HostCalls};
use crate::sharing::{self, Inquiry, Reading, Reads, Renders, Respondent};

/// Everything that a compile, or a template on the minion, can read.
///
/// Each way to read is of one of three kinds: it reads the tree, which is the same for all who share; it is an
/// inquiry, which is recorded; or it calls [`Inputs::keep_private`].
pub struct Inputs {
    files: Arc<dyn Files>,
    host: HostCalls,
    moment: Moment,
    /// Whether its render may be thrown away, and so must leave no trace.
    is_trial: bool,
    state: Mutex<Progress>,
}

struct Progress {
    facts: Respondent,
    draws: u64,
    renders: Option<Renders>,
    /// The one environment that is visible for now, and its name in the snapshot.
    view: Option<(String, String)>,
    /// What the whole compile has read, followed by what the file that is being rendered has read.
    /// It is empty unless results are shared.
    readings: Vec<Reading>,
    tracer: Tracer,
}

impl Progress {
    fn note(&mut self, inquiry: &Inquiry) {
        self.readings.iter_mut().for_each(|reading| reading.note(inquiry));
    }
}

impl Inputs {
    pub fn new(files: Arc<dyn Files>, facts: Facts, host: HostAccess, moment: Moment) -> Arc<Inputs> {
        let facts = Respondent::new(facts);
        let state =
            Progress { facts, draws: 0, renders: None, view: None, readings: Vec::new(), tracer: Tracer::default() };
        Arc::new(Inputs { files, host: HostCalls::new(host), moment, is_trial: false, state: Mutex::new(state) })
    }

    /// Runs `work`, which shares its renders. Also gives what it read, unless its result is for this minion alone.
    pub fn recording<T>(&self, renders: Renders, work: impl FnOnce() -> T) -> (T, Option<Reads>) {
        self.state.lock().renders = Some(renders);
        self.reading(work)
    }

    fn reading<T>(&self, work: impl FnOnce() -> T) -> (T, Option<Reads>) {
        self.state.lock().readings.push(Reading::default());
        let result = work();
        (result, self.state.lock().readings.pop().and_then(Reading::finish))
    }

    /// What `render` gives, or gave a minion with the same answers. `what` says all else that it depends on, besides
    /// the tree. `left_no_trace` tells afterwards whether skipping the render would have changed nothing else.
    pub fn shared_render<E>(
        &self,
        what: impl FnOnce() -> Value,
        render: impl FnOnce() -> Result<Value, E>,
        left_no_trace: impl FnOnce() -> bool,
    ) -> Result<Value, E> {
        let Some(Renders { cache, tree }) = self.state.lock().renders.clone() else { return render() };
        let work = ContentHash::of(&[tree.0, sharing::digest(Some(&what())).0].concat());
        let found = cache.find(work, &mut self.state.lock().facts);
        if let Some(entry) = found
            && let [data, trail] = entry.result.one_or_many()
            && let Some(trail) = from_data(trail)
        {
            entry.reads.iter().for_each(|inquiry| self.state.lock().note(inquiry));
            self.leave_trail(trail);
            return Ok(data.clone());
        }
        // The file's own trail is shared with its data.
        let earlier = std::mem::take(&mut self.state.lock().tracer);
        let (rendered, reads) = self.reading(render);
        let trail = std::mem::replace(&mut self.state.lock().tracer, earlier).finish();
        if let (Ok(data), Some(reads)) = (&rendered, reads.filter(|_| left_no_trace())) {
            let pack = || {
                let both = Value::from(vec![data.clone(), to_data(&trail).ok()?]);
                let weight = sharing::weight(&both);
                Some((both, weight))
            };
            cache.offer(work, &mut self.state.lock().facts, reads, pack);
        }
        self.leave_trail(trail);
        rendered
    }

    /// Notes something that a template did which bears on secrets.
    pub fn leave_trail(&self, trail: Trail) {
        /// Past this, the trail is followed as far as the secrets are known by now, and only the outcome is kept.
        const LONGEST_TRAIL_BYTES: usize = 8 << 20;
        if trail.is_empty() {
            return;
        }
        let mut state = self.state.lock();
        state.tracer.add(trail);
        if state.tracer.bytes() > LONGEST_TRAIL_BYTES {
            drop(state);
            let mut secrets = self.no_secrets_yet();
            self.teach(&mut secrets);
            secrets.follow(&self.take_trail());
            self.leave_trail(secrets.into());
        }
    }

    /// The trail so far, which then starts afresh.
    pub fn take_trail(&self) -> Trail {
        std::mem::take(&mut self.state.lock().tracer).finish()
    }

    /// What `secret_keys` says, ready to learn secrets.
    pub fn no_secrets_yet(&self) -> Secrets {
        let patterns = self.get(Scope::Opts, "secret_keys").unwrap_or_else(|| Value::List(Vec::new()));
        Secrets::new(&patterns.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>())
    }

    /// Adds to `secrets` what the templates have made of them so far.
    pub fn follow_trail(&self, secrets: &mut Secrets) {
        let trail = self.state.lock().tracer.trail();
        secrets.follow(&trail);
    }

    /// Finishes a compile of states. A result gets the trail, if the request wants it. Errors cannot carry one, so they
    /// are redacted here.
    pub fn traced(
        &self,
        request: &CompileRequest,
        compiled: Result<Compiled, Diagnostics>,
    ) -> Result<Compiled, Diagnostics> {
        let trail = self.state.lock().tracer.trail();
        match compiled {
            Ok(compiled) if request.wants_trail && !trail.is_empty() => Ok(Compiled::Traced(compiled.into(), trail)),
            Err(mut errors) if !trail.is_empty() && self.waiting_for().is_none() => {
                let mut secrets = self.no_secrets_yet();
                self.teach(&mut secrets);
                secrets.follow(&trail);
                let redactor = secrets.redactor();
                errors.0.iter_mut().for_each(|error| redactor.diagnostic(error));
                Err(errors)
            }
            other => other,
        }
    }

    /// Keeps the work under way from being shared. Whatever reaches past these inputs, if only to log, must call it.
    pub fn keep_private(&self) {
        self.state.lock().readings.iter_mut().for_each(|reading| reading.is_private = true);
    }

    /// The same files and facts, for a render that must not reach any host: its first host-bound call suspends it.
    pub fn without_host(&self) -> Arc<Inputs> {
        self.keep_private();
        let facts = self.state.lock().facts.all();
        Inputs::new(self.files.clone(), facts, HostAccess::Recorded(Vec::new()), self.moment)
    }

    /// The means to try renders on other threads. `None` where renders are shared among minions, since those keep all
    /// cores busy as it is.
    pub fn trials(&self) -> Option<Trials> {
        let state = self.state.lock();
        let is_plain = state.readings.is_empty() && state.view.is_none();
        let (files, facts) = (self.files.clone(), state.facts.all());
        is_plain.then(|| Trials { files, facts, version: state.facts.version(), moment: self.moment })
    }

    /// The result of a trial, if the same work would have given just that here and now.
    pub fn adopt<T>(&self, tried: Tried<T>) -> Option<T> {
        let Tried { result, trail, version } = tried;
        if version != self.state.lock().facts.version() {
            return None;
        }
        self.leave_trail(trail);
        Some(result)
    }

    /// A trial must log nothing. It keeps its work private instead, which is then done again in earnest.
    pub fn is_trial(&self) -> bool {
        self.is_trial
    }

    /// Runs `work` on the same files and host, with other facts.
    pub fn with_other_facts<T>(&self, change: impl FnOnce(&mut Facts), work: impl FnOnce(&Arc<Inputs>) -> T) -> T {
        self.keep_private();
        let mut facts = self.state.lock().facts.all();
        change(&mut facts);
        let other = Inputs::new(self.files.clone(), facts, self.host.access.clone(), self.moment);
        other.state.lock().draws = self.state.lock().draws;
        let result = work(&other);
        self.state.lock().draws = other.state.lock().draws;
        self.leave_trail(other.take_trail());
        result
    }

    /// The machine that compiles. A minion's state templates must never reach it.
    pub fn disk(&self) -> Disk {
        self.keep_private();
        Disk(())
    }

    pub fn environments(&self) -> Result<Vec<String>, FileError> {
        if let Some((environment, _)) = &self.state.lock().view {
            return Ok(vec![environment.clone()]);
        }
        let mut names = self.read_tree(|files| files.environments())?;
        names.retain(|name| GitPillarTree::from_name(name).is_none());
        Ok(names)
    }

    pub fn git_pillar_trees(&self) -> Vec<GitPillarTree> {
        let names = self.read_tree(|files| files.environments()).unwrap_or_default();
        names.iter().filter_map(|name| GitPillarTree::from_name(name)).collect()
    }

    /// Runs `work` with no files but those of `tree`, which it sees as `environment`.
    pub fn within<T>(&self, tree: &GitPillarTree, environment: &str, work: impl FnOnce() -> T) -> T {
        let outer = {
            let mut state = self.state.lock();
            let outer = (state.view.replace((environment.to_owned(), tree.to_string())), state.renders.clone());
            // The same path is another file here.
            if let Some(renders) = &mut state.renders {
                renders.tree = ContentHash::of(format!("{}{tree}:{environment}", renders.tree).as_bytes());
            }
            outer
        };
        let result = work();
        let state = &mut *self.state.lock();
        (state.view, state.renders) = outer;
        result
    }

    pub fn manifest(&self, environment: &str) -> Result<Arc<Manifest>, FileError> {
        let view = self.state.lock().view.clone();
        match view {
            Some((visible, stored)) if visible == environment => self.read_tree(|files| files.manifest(&stored)),
            None if GitPillarTree::from_name(environment).is_none() => {
                self.read_tree(|files| files.manifest(environment))
            }
            _ => Ok(Arc::default()),
        }
    }

    /// What fails now may work for the next minion.
    fn read_tree<T>(&self, read: impl FnOnce(&dyn Files) -> Result<T, FileError>) -> Result<T, FileError> {
        read(self.files.as_ref()).inspect_err(|_| self.keep_private())
    }

    /// A text file of the tree, without its byte-order mark, or `None` if there is no such file.
    pub fn text(&self, environment: &str, path: &str) -> Result<Option<String>, FileError> {
        const LARGEST_MIB: u64 = 16;
        let manifest = self.manifest(environment)?;
        let Some(entry) = manifest.files.get(path) else { return Ok(None) };
        if entry.size > LARGEST_MIB << 20 {
            let name = manifest.full_path(path);
            return Err(FileError(format!("{name} is larger than the limit of {LARGEST_MIB} MiB for a rendered file")));
        }
        let text = natron_value::decode_text(self.read_tree(|files| files.read(entry))?);
        text.map(Some).map_err(|error| FileError(format!("{}:{error}", manifest.full_path(path))))
    }

    fn ask(&self, inquiry: &Inquiry) -> Option<Value> {
        let mut state = self.state.lock();
        state.note(inquiry);
        state.facts.answer(inquiry)
    }

    /// One top-level key. Prefer this to [`Inputs::all`], so that the render depends on less.
    pub fn get(&self, scope: Scope, key: &str) -> Option<Value> {
        self.ask(&Inquiry::Key(scope, key.to_owned()))
    }

    /// Follows an `a:b:c` path.
    pub fn lookup(&self, scope: Scope, path: &str, delimiter: &str) -> Option<Value> {
        self.ask(&Inquiry::Path { scope, path: path.to_owned(), delimiter: delimiter.to_owned() })
    }

    pub fn all(&self, scope: Scope) -> Map {
        self.ask(&Inquiry::All(scope)).and_then(|all| all.as_map().cloned()).unwrap_or_default()
    }

    /// Whether a target means this minion. The inner error is that of a regular expression which gave up.
    pub fn matches(&self, target: &Target) -> Result<Result<bool, natron_regex::Error>, TargetError> {
        let mut state = self.state.lock();
        state.note(&Inquiry::Matches(target.clone()));
        state.facts.verdict(target)
    }

    /// Adds to `secrets` those in the minion's pillar, config and grains, without coming to depend on the rest of them.
    pub fn teach(&self, secrets: &mut Secrets) {
        secrets.learn_by_patterns(|patterns| {
            let texts = self.ask(&Inquiry::Secrets(patterns.to_vec()));
            texts.iter().flat_map(Value::one_or_many).map(Value::to_string).collect()
        });
    }

    /// Whether a built-in function has to be called on the host, although a template could evaluate it.
    pub fn is_overridden(&self, function: &str) -> bool {
        let overridden = self.ask(&Inquiry::Overridden).unwrap_or_default();
        overridden.one_or_many().iter().any(|name| name.as_str() == Some(function))
    }

    /// Replaces the pillar, which grows while pillar itself is compiled.
    pub fn set_pillar(&self, pillar: Map) {
        self.keep_private();
        self.state.lock().facts.change(|facts| facts.pillar = pillar);
    }

    pub fn now(&self) -> jiff::Timestamp {
        self.keep_private();
        self.moment.now
    }

    /// 64 unpredictable bits.
    pub fn random(&self) -> u64 {
        self.keep_private();
        let mut state = self.state.lock();
        state.draws += 1;
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, &self.moment.seed);
        let tag = ring::hmac::sign(&key, &state.draws.to_be_bytes());
        tag.as_ref().iter().take(8).fold(0, |bits, byte| bits << 8 | u64::from(*byte))
    }

    /// Calls a function that is bound to the host. After `Err(Suspended)` every later call gives the same.
    pub fn call_host(&self, call: Call) -> CallResult<Value> {
        self.keep_private();
        let answer = self.host.answer(call)?;
        if let (true, Ok(read)) = (answer.is_secret, &answer.result) {
            let mut secrets = Secrets::default();
            secrets.learn_private(read);
            self.leave_trail(secrets.into());
        }
        if let Some(mut grains) = answer.grains {
            self.state.lock().facts.change(|facts| {
                // The id is the authenticated one, whatever the minion says.
                if let Some(id) = facts.grains.get("id") {
                    grains.insert("id", id);
                }
                facts.grains = grains;
            });
        }
        answer.result
    }

    /// The call that suspended the render. If there is one, the render's result means nothing.
    pub fn waiting_for(&self) -> Option<Call> {
        self.host.waiting_for()
    }
}

/// A compile's files and facts as they were at one moment, without its host.
pub struct Trials {
    files: Arc<dyn Files>,
    facts: Facts,
    version: u64,
    moment: Moment,
}

/// What [`Inputs::adopt`] takes.
pub struct Tried<T> {
    result: T,
    trail: Trail,
    version: u64,
}

impl Trials {
    /// `None` if the work gives nothing, or if it needed more than the tree and the facts.
    pub fn run<T>(&self, work: impl FnOnce(&Arc<Inputs>) -> Option<T>) -> Option<Tried<T>> {
        let mut inputs =
            Inputs::new(self.files.clone(), self.facts.clone(), HostAccess::Recorded(Vec::new()), self.moment);
        Arc::get_mut(&mut inputs)?.is_trial = true;
        let (result, reads) = inputs.reading(|| work(&inputs));
        Some(Tried { result: reads.and(result)?, trail: inputs.take_trail(), version: self.version })
    }
}

impl Candidate for Inputs {
    fn id(&self) -> String {
        self.get(Scope::Opts, "id").as_ref().map(Value::to_string).unwrap_or_default()
    }

    fn grains(&self) -> Map {
        self.all(Scope::Grains)
    }

    fn pillar(&self) -> Map {
        self.all(Scope::Pillar)
    }
}
