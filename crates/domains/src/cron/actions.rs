//! Installing a crontab.

use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::View;
use natron_model::{CallResult, Undo};

use super::client::install_crontab;
use super::resources::CrontabResource;

pub struct InstallCrontab<R> {
    pub user: String,
    pub text: String,
    /// What the new text changes: a job, a variable or the whole crontab.
    pub changed: R,
}

impl<R: Resource + Clone> Action for InstallCrontab<R> {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.changed.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("cron may have run or skipped a job since then")
    }

    fn saved(&self, _: &View) -> Option<Resources> {
        Some(Resources::of(CrontabResource(self.user.clone())))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set(&CrontabResource(self.user.clone()), self.text.clone());
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        install_crontab(actor.host, &self.user, &self.text)
    }
}
