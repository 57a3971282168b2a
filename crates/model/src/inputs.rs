//! The one interface through which a render reads anything, and which records what it read.

use std::sync::Arc;

use natron_value::{Map, Value};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Call, CallError, CallResult, FileError, Files, Functions, Manifest};

/// What is known about the minion that a render is for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub grains: Map,
    pub pillar: Map,
    /// The configuration that templates see as `opts`. It holds the minion's `id`.
    pub opts: Map,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Grains,
    Pillar,
    Opts,
}

/// The time and the chance that a render sees. A replay is given the same, so it asks the same questions.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moment {
    pub now: jiff::Timestamp,
    pub seed: [u8; 32],
}

impl Moment {
    /// The clock's time and a seed that is fit for making passwords.
    pub fn now() -> Moment {
        let seed = ring::rand::generate(&ring::rand::SystemRandom::new()).expect("the kernel gives random bytes");
        Moment { now: jiff::Timestamp::now(), seed: seed.expose() }
    }
}

/// What a host-bound call gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub call: Call,
    pub result: CallResult<Value>,
    /// The grains afterwards, if the call may have changed them.
    pub grains: Option<Map>,
}

impl Answer {
    /// Runs `call` on `host`.
    pub fn ask(host: &dyn Functions, call: Call) -> Answer {
        let result = host.call(&call).map(|returned| returned.value);
        let may_change_grains = call.function.starts_with("grains.") || call.function.starts_with("saltutil.");
        let grains = may_change_grains.then(|| host.call(&Call::new("grains.items")).ok()?.value.as_map().cloned());
        Answer { call, result, grains: grains.flatten() }
    }
}

/// How host-bound calls are answered.
#[derive(Clone)]
pub enum HostAccess {
    /// The render runs on the host.
    Live(Arc<dyn Functions>),
    /// The host is elsewhere. These answers are replayed in order, and the next call suspends the render.
    Recorded(Vec<Answer>),
}

/// Everything that a compile, or a template on the minion, can read.
pub struct Inputs {
    files: Arc<dyn Files>,
    host: HostAccess,
    moment: Moment,
    state: Mutex<State>,
}

struct State {
    facts: Facts,
    calls: usize,
    draws: u64,
    waiting_for: Option<Call>,
}

impl Inputs {
    pub fn new(files: Arc<dyn Files>, facts: Facts, host: HostAccess, moment: Moment) -> Arc<Inputs> {
        let state = Mutex::new(State { facts, calls: 0, draws: 0, waiting_for: None });
        Arc::new(Inputs { files, host, moment, state })
    }

    /// The same files and facts, for a render that must not reach any host: its first host-bound call suspends it.
    pub fn without_host(&self) -> Arc<Inputs> {
        Inputs::new(self.files.clone(), self.state.lock().facts.clone(), HostAccess::Recorded(Vec::new()), self.moment)
    }

    pub fn environments(&self) -> Result<Vec<String>, FileError> {
        self.files.environments()
    }

    pub fn manifest(&self, environment: &str) -> Result<Arc<Manifest>, FileError> {
        self.files.manifest(environment)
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
        let text = natron_value::decode_text(self.files.read(entry)?);
        text.map(Some).map_err(|error| FileError(format!("{}:{error}", manifest.full_path(path))))
    }

    /// One top-level key. Prefer this to [`Inputs::all`], so that the render depends on less.
    pub fn get(&self, scope: Scope, key: &str) -> Option<Value> {
        self.all(scope).step(key).cloned()
    }

    /// Follows an `a:b:c` path.
    pub fn lookup(&self, scope: Scope, path: &str, delimiter: &str) -> Option<Value> {
        self.all(scope).lookup(path, delimiter).cloned()
    }

    pub fn all(&self, scope: Scope) -> Map {
        let facts = &self.state.lock().facts;
        match scope {
            Scope::Grains => facts.grains.clone(),
            Scope::Pillar => facts.pillar.clone(),
            Scope::Opts => facts.opts.clone(),
        }
    }

    /// Replaces the pillar, which grows while pillar itself is compiled.
    pub fn set_pillar(&self, pillar: Map) {
        self.state.lock().facts.pillar = pillar;
    }

    pub fn now(&self) -> jiff::Timestamp {
        self.moment.now
    }

    /// 64 unpredictable bits.
    pub fn random(&self) -> u64 {
        let mut state = self.state.lock();
        state.draws += 1;
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, &self.moment.seed);
        let tag = ring::hmac::sign(&key, &state.draws.to_be_bytes());
        tag.as_ref().iter().take(8).fold(0, |bits, byte| bits << 8 | u64::from(*byte))
    }

    /// Calls a function that is bound to the host. After `Err(Suspended)` every later call gives the same.
    pub fn call_host(&self, call: Call) -> CallResult<Value> {
        let answer = match &self.host {
            HostAccess::Live(host) => Answer::ask(host.as_ref(), call),
            HostAccess::Recorded(answers) => self.replay(answers, call)?,
        };
        if let Some(mut grains) = answer.grains {
            let facts = &mut self.state.lock().facts;
            // The id is the authenticated one, whatever the minion says.
            if let Some(id) = facts.grains.get("id") {
                grains.insert("id", id);
            }
            facts.grains = grains;
        }
        answer.result
    }

    fn replay(&self, answers: &[Answer], call: Call) -> CallResult<Answer> {
        let mut state = self.state.lock();
        let Some(answer) = answers.get(state.calls) else {
            state.waiting_for.get_or_insert(call);
            return Err(CallError::Suspended);
        };
        state.calls += 1;
        if answer.call != call {
            let (now, before) = (&call.function, &answer.call.function);
            return Err(CallError::Failed(format!("the render called {now} where it had called {before} before")));
        }
        Ok(answer.clone())
    }

    /// The call that suspended the render. If there is one, the render's result means nothing.
    pub fn waiting_for(&self) -> Option<Call> {
        self.state.lock().waiting_for.clone()
    }
}
