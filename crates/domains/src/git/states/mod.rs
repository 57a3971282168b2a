//! The `git` states other than `git.latest`.

mod config;
mod present;

use std::path::Path;

use natron_engine::{Library, Observer};

use crate::accounts::user_exists;

pub fn register(library: &mut Library) {
    library.add(present::cloned).add(present::present).add(config::set).add(config::unset);
}

/// Whether git may have failed only because this is a dry run: earlier states would have installed it, added its user,
/// or made one of the `paths` that it needs.
pub fn awaits_earlier_states<'p>(
    state: Observer<'_>,
    user: Option<&str>,
    paths: impl IntoIterator<Item = &'p Path>,
) -> bool {
    let disk = state.disk();
    let would_be_added = |user: &str| state.view.user(user).is_none() && user_exists(state, user);
    let would_be_made = |path: &Path| {
        path.is_absolute() && disk.is_simulated_at_or_below(path) == Ok(true) && disk.exists(path) == Ok(true)
    };
    user.is_some_and(would_be_added) || state.awaits_program("git") || paths.into_iter().any(would_be_made)
}

/// As in Salt, a single sentence gets no full stop.
pub fn join_sentences(sentences: &[String]) -> String {
    let ending = if sentences.len() > 1 { "." } else { "" };
    sentences.join(". ") + ending
}
