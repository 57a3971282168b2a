//! Answering a render's host-bound calls.

use std::collections::HashMap;
use std::sync::Arc;

use natron_model::{Answer, Call, CallError, CallResult, ContentHash, Functions};
use natron_value::Value;
use parking_lot::Mutex;

use crate::sharing;

/// Takes a call to a host that is elsewhere, and waits for the answer. `None` if the render may not wait.
pub type Relay = Arc<dyn Fn(&Call) -> Option<Answer> + Send + Sync>;

/// How host-bound calls are answered.
#[derive(Clone)]
pub enum HostAccess {
    /// The render runs on the host.
    Live(Arc<dyn Functions>),
    /// The host is elsewhere. These answers are replayed in order, and the next call suspends the render.
    Recorded(Vec<Answer>),
    /// Like `Recorded`, but a further call goes to the relay, and suspends the render only if that gives no answer.
    Relayed(Vec<Answer>, Relay),
}

/// The calls of one render.
pub(crate) struct HostCalls {
    pub access: HostAccess,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    replayed: usize,
    waiting_for: Option<Call>,
    /// The steady answers since the last call of another kind, by the digest of their call.
    steady: HashMap<ContentHash, Answer>,
}

impl HostCalls {
    pub fn new(access: HostAccess) -> HostCalls {
        HostCalls { access, progress: Mutex::default() }
    }

    pub fn waiting_for(&self) -> Option<Call> {
        self.progress.lock().waiting_for.clone()
    }

    /// Formulas import one `map.jinja` into every SLS, so most calls have been made before.
    pub fn answer(&self, call: Call) -> CallResult<Answer> {
        if self.progress.lock().waiting_for.is_some() {
            return Err(CallError::Suspended);
        }
        let digest = digest_of(&call);
        if let Some(answer) = self.progress.lock().steady.get(&digest) {
            return Ok(answer.clone());
        }
        let answer = match &self.access {
            HostAccess::Live(host) => Answer::ask(host.as_ref(), call),
            HostAccess::Recorded(answers) => self.ask_elsewhere(call, answers, None)?,
            HostAccess::Relayed(answers, relay) => self.ask_elsewhere(call, answers, Some(relay))?,
        };
        let steady = &mut self.progress.lock().steady;
        if answer.is_steady {
            steady.insert(digest, answer.clone());
        } else {
            *steady = HashMap::new();
        }
        Ok(answer)
    }

    fn ask_elsewhere(&self, call: Call, recorded: &[Answer], relay: Option<&Relay>) -> CallResult<Answer> {
        let replayed = recorded.get(self.progress.lock().replayed).cloned();
        let Some(answer) = replayed.or_else(|| relay?(&call)) else {
            self.progress.lock().waiting_for = Some(call);
            return Err(CallError::Suspended);
        };
        self.progress.lock().replayed += 1;
        if answer.call != call {
            let now = &call.function;
            let before = &answer.call.function;
            return Err(CallError::Failed(format!("the render called {now} where it had called {before} before")));
        }
        Ok(answer)
    }
}

/// Unlike `==`, it tells `1` from `1.0`, and minds the order of keys.
fn digest_of(Call { function, args, kwargs }: &Call) -> ContentHash {
    let parts: Vec<Value> = vec![function.into(), args.clone().into(), kwargs.clone().into()];
    sharing::digest(Some(&parts.into()))
}
