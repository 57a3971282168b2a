//! What this host told the templates of a state run. The master keeps that for `fleet.diff`.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use indexmap::IndexMap;
use natron_bus::minion::Request;
use natron_model::{Answer, Call, CallResult, PillarRequest};
use parking_lot::Mutex;

use crate::master::Master;

const MOST_CALLS: usize = 2000;
/// A run's result does not wait for a master that is away.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct HostAnswers(Mutex<IndexMap<Call, Answer>>);

impl HostAnswers {
    pub fn note(&self, call: &Call, result: &CallResult) {
        // Replaying these would need the grains that they left behind.
        let may_change_grains = call.function.starts_with("grains.") || call.function.starts_with("saltutil.");
        let mut answers = self.0.lock();
        if !may_change_grains && answers.len() < MOST_CALLS {
            let result = result.clone().map(|returned| returned.value);
            answers.insert(call.clone(), Answer { call: call.clone(), result, grains: None });
        }
    }

    /// `pillar` is the run's, whose secrets the master looks for.
    pub fn hand_in(&self, master: &Arc<dyn Master>, pillar: &PillarRequest) {
        let answers: Vec<Answer> = std::mem::take(&mut *self.0.lock()).into_values().collect();
        if answers.is_empty() || master.line().is_none() {
            return;
        }
        let (master, request) = (master.clone(), Request::Answers(pillar.clone(), answers));
        let (done, finished) = mpsc::channel();
        let sending =
            std::thread::Builder::new().spawn(move || drop(done.send(master.line().map(|line| line.ask(request)))));
        if sending.is_ok() {
            let _ = finished.recv_timeout(PATIENCE);
        }
    }
}
