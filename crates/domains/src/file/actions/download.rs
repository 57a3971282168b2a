//! Keeping sources in the minion's cache for later runs.

use std::path::PathBuf;

use natron_engine::files::{Content, PathResource, parent_of};
use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::View;
use natron_host::fs::{Attributes, Links};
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

/// Puts a source in the cache, for a state that is about just that.
pub struct StoreInCache {
    pub source: LocatedSource,
    pub content: Content,
    /// Where the cache holds that source.
    pub path: PathBuf,
}

impl Action for StoreInCache {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(PathResource::new(&self.path))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.make_dirs(parent_of(&self.path), Attributes::mode(0o700))?;
        simulator.write(&self.path, self.content.clone(), Attributes::mode(0o600), Links::NoFollow)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let fetcher = Fetcher::new(actor.host, actor.minion, actor.environment);
        fetcher.keep(actor.host, &self.source, &self.content).map(drop)
    }
}

/// Removes the cached copy of a source, for `keep_source: False`.
pub struct DropCachedCopy {
    pub path: PathBuf,
}

impl Action for DropCachedCopy {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::NotNeeded
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.remove_path(&self.path)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        actor.host.remove(self.path)?;
        Ok(())
    }
}
