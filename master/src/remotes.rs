//! Keeping the trees' git remotes up to date.

use std::sync::Arc;

use natron_sources::{Repository, Source};

use crate::trees::Trees;

/// Starts a task for each remote that has an update interval.
pub fn keep_updated(trees: &Trees) {
    for source in [&trees.states, &trees.pillar] {
        for repository in source.repositories() {
            tokio::spawn(follow(source.clone(), repository));
        }
    }
}

async fn follow(source: Arc<Source>, repository: Arc<Repository>) {
    let Some(interval) = repository.update_interval() else { return };
    let mut last_failure = None;
    for round in 0u64.. {
        let updating = repository.clone();
        let Ok(result) = tokio::task::spawn_blocking(move || updating.update()).await else { return };
        match &result {
            Err(reason) if last_failure.as_ref() != Some(reason) => tracing::warn!("{reason}"),
            Ok(_) if last_failure.is_some() => tracing::warn!("{} can be fetched again", repository.name()),
            _ => {}
        }
        if round == 0 || result == Ok(true) {
            // Unpacks the new commits, so that no job has to wait for that. A job is told of any error.
            let source = source.clone();
            let _ = tokio::task::spawn_blocking(move || source.edition()).await;
        }
        last_failure = result.err();
        tokio::time::sleep(interval).await;
    }
}
