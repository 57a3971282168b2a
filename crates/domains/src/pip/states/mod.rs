//! The `pip` and `virtualenv` states.

mod packages;
mod virtualenv;

use std::path::Path;

use natron_engine::{Library, Observer};

use super::client::Requirement;
use crate::support::source::Fetcher;

pub fn register(library: &mut Library) {
    library.add(packages::installed).add(packages::removed).add(packages::uptodate).add(virtualenv::managed);
}

/// The packages that requirements files name, as far as can be told without pip.
fn requirements_in(state: Observer<'_>, files: &[String]) -> Vec<Requirement> {
    let disk = state.disk();
    let local_files = |path: &Path| disk.source(path);
    let fetcher = Fetcher::new(state.view, state.minion, state.environment()).with_local_files(&local_files);
    let read = |file: &String| {
        // pip downloads a remote file itself, with its own proxy and certificates.
        let source = fetcher.find(file).ok().filter(|source| !source.is_remote())?;
        let bytes = fetcher.fetch(&source).ok()?.read(state.view).ok()?.into_owned();
        natron_value::decode_text(bytes).ok()
    };
    let mut requirements = Vec::new();
    for text in files.iter().filter_map(read) {
        let lines = text.lines().filter_map(|line| line.split(['#', '\\']).next());
        requirements.extend(lines.filter_map(|line| Requirement::parse(line).ok()));
    }
    requirements
}
