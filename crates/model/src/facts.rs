//! What a render is told: a minion's facts, the moment, and the answers of its host.

use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::target::Candidate;
use crate::{Call, CallResult, Functions};

/// What is known about the minion that a render is for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub grains: Map,
    #[serde(with = "crate::with_secrets")]
    pub pillar: Map,
    /// The configuration that templates see as `opts`. It holds the minion's `id`.
    pub opts: Map,
    /// The built-in functions that a template must not evaluate by itself, since the tree's `_modules` replace them or
    /// the config forbids them.
    pub overridden: Vec<String>,
}

impl Facts {
    pub fn new(grains: Map, pillar: Map, opts: Map) -> Facts {
        Facts { grains, pillar, opts, overridden: Vec::new() }
    }
}

impl Candidate for Facts {
    fn id(&self) -> String {
        self.opts.get("id").map(Value::to_string).unwrap_or_default()
    }

    fn grains(&self) -> Map {
        self.grains.clone()
    }

    fn pillar(&self) -> Map {
        self.pillar.clone()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// Whether the host knows that the call or its result holds a secret.
    #[serde(default)]
    pub is_secret: bool,
    /// Whether the call has changed nothing, and would give the same again until something else is called.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_steady: bool,
}

impl Answer {
    /// The most calls that one render may put to a host that is elsewhere. Whoever asks keeps all the answers.
    pub const MOST_IN_A_RENDER: usize = 10_000;

    /// An answer that left the grains alone.
    pub fn new(call: Call, result: CallResult<Value>) -> Answer {
        Answer { call, result, grains: None, is_secret: false, is_steady: false }
    }

    /// Runs `call` on `host`.
    pub fn ask(host: &dyn Functions, call: Call) -> Answer {
        let result = host.call(&call).map(|returned| returned.value);
        let may_change_grains = host.nature(&call.function).changes_grains;
        let grains = may_change_grains.then(|| host.call(&Call::new("grains.items")).ok()?.value.as_map().cloned());
        let is_secret = result.as_ref().is_ok_and(|value| host.tells_secret(&call, value));
        let is_steady = host.is_steady(&call);
        Answer { call, result, grains: grains.flatten(), is_secret, is_steady }
    }
}
