//! What this host told the templates of a state run. The master keeps that for `fleet.diff`.

use std::sync::mpsc;
use std::time::Duration;

use indexmap::IndexMap;
use natron_bus::ask::Answers;
use natron_model::{Answer, Call, CallResult, PillarRequest};
use natron_secrets::Trail;
use parking_lot::Mutex;

use crate::job::JobContext;

const MOST_CALLS: usize = 2000;
/// A run's result does not wait for a master that is away.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct HostAnswers(Mutex<IndexMap<Call, Answer>>);

impl HostAnswers {
    pub fn note(&self, call: &Call, result: &CallResult, is_secret: bool) {
        // Replaying these would need the grains that they left behind.
        let may_change_grains = natron_catalogue::nature(&call.function).changes_grains;
        let mut answers = self.0.lock();
        if !may_change_grains && answers.len() < MOST_CALLS {
            let result = result.clone().map(|returned| returned.value);
            answers.insert(call.clone(), Answer { is_secret, ..Answer::new(call.clone(), result) });
        }
    }

    /// `pillar` is the run's, whose secrets the master looks for.
    pub fn hand_in(&self, job: &JobContext, pillar: &PillarRequest) {
        let mut answers: Vec<Answer> = std::mem::take(&mut *self.0.lock()).into_values().collect();
        if answers.is_empty() || job.master.line().is_none() {
            return;
        }
        // Only this host knows what its templates have made of the secrets.
        natron_review::mark_secret_answers(&mut answers, job.all_secrets(), Some(&Trail::default()));
        let master = job.master.clone();
        let request = Answers(pillar.clone(), answers);
        let (done, finished) = mpsc::channel();
        let sending =
            std::thread::Builder::new().spawn(move || drop(done.send(master.line().map(|line| line.ask(request)))));
        if sending.is_ok() {
            let _ = finished.recv_timeout(PATIENCE);
        }
    }
}
