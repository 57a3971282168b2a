//! Keeping a download for later runs.

use natron_engine::files::Content;
use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::View;
use natron_model::{CallResult, Undo};

use crate::support::source::{Fetcher, LocatedSource};

/// Puts a download in the minion's cache, which counts as no change.
pub struct CacheDownload {
    pub source: LocatedSource,
    pub content: Content,
}

impl Action for CacheDownload {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::NotNeeded
    }

    /// A later state that misses the cache downloads the same content again.
    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    /// A failure is only logged, since the managed file is in place and the next run can download it again.
    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let fetcher = Fetcher::new(actor.host, actor.minion, actor.environment);
        if let Err(error) = fetcher.keep(actor.host, &self.source, &self.content) {
            tracing::warn!("could not cache {}: {error}", self.source.shown());
        }
        Ok(())
    }
}
