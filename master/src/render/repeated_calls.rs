//! Giving a second compile of a pillar what the commands of the first one gave.

use std::sync::Arc;

use natron_model::{Answer, Call, CallResult, Functions, Returned, Signature};
use natron_value::Value;
use parking_lot::Mutex;

pub struct RepeatedCalls {
    host: Arc<dyn Functions>,
    /// Each is used once, since a template may well ask for two random passwords with the same command.
    earlier: Mutex<Vec<Answer>>,
    made: Mutex<Vec<Answer>>,
}

impl RepeatedCalls {
    pub fn new(host: Arc<dyn Functions>, earlier: Vec<Answer>) -> Arc<RepeatedCalls> {
        Arc::new(RepeatedCalls { host, earlier: Mutex::new(earlier), made: Mutex::default() })
    }

    pub fn take_answers(&self) -> Vec<Answer> {
        std::mem::take(&mut self.made.lock())
    }

    fn take_earlier(&self, call: &Call) -> Option<Answer> {
        let mut earlier = self.earlier.lock();
        let position = earlier.iter().position(|answer| answer.call == *call)?;
        Some(earlier.remove(position))
    }
}

impl Functions for RepeatedCalls {
    fn has(&self, function: &str) -> bool {
        self.host.has(function)
    }

    fn call(&self, call: &Call) -> CallResult {
        if !self.nature(&call.function).varies {
            return self.host.call(call);
        }
        let answer = self.take_earlier(call).unwrap_or_else(|| Answer::ask(self.host.as_ref(), call.clone()));
        self.made.lock().push(answer.clone());
        answer.result.map(Returned::from)
    }

    fn tells_secret(&self, call: &Call, result: &Value) -> bool {
        self.host.tells_secret(call, result)
    }

    fn signature(&self, function: &str) -> Option<&'static Signature> {
        self.host.signature(function)
    }
}
