//! Ctrl-C, which leaves a job running.

use std::sync::{Arc, OnceLock};

use natron_model::Jid;
use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;

use crate::exit::complain;

/// Ends the program on Ctrl-C, and says how to find and stop its job.
#[derive(Clone, Default)]
pub struct Detacher {
    jid: Arc<OnceLock<Jid>>,
}

impl Detacher {
    pub fn start() -> std::io::Result<Detacher> {
        let mut interrupts = Signals::new([SIGINT])?;
        let detacher = Detacher::default();
        let shared = detacher.clone();
        std::thread::spawn(move || {
            interrupts.forever().next();
            complain(&format!("\nDetached. {}", shared.advice()));
            std::process::exit(1);
        });
        Ok(detacher)
    }

    pub fn note_job(&self, jid: &Jid) {
        let _ = self.jid.set(jid.clone());
    }

    /// What to tell an operator who has lost sight of the job.
    pub fn advice(&self) -> String {
        match self.jid.get() {
            Some(jid) => format!(
                "The job goes on.\n\
                 To see its results, run: natron-run jobs.lookup_jid {jid}\n\
                 To stop it, run: natron-run jobs.cancel {jid}    (kill=True also ends what is running)"
            ),
            None => "To see whether the job started, run: natron-run jobs.list_jobs".to_owned(),
        }
    }
}
