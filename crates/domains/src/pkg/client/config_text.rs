//! The text of the files that define repositories. Whatever an edit does not touch is written back byte for byte.

use std::path::Path;

use natron_host::fs::{Attributes, lines, stray};
use natron_host::{Host, HostError, HostResult, View};

/// A file that does not exist is empty.
pub(super) fn read(view: &View, path: &Path) -> HostResult<String> {
    Ok(stray::decode(&view.read(path)?.unwrap_or_default()))
}

/// The file is replaced in one step, so that a package manager never reads half of it.
pub(super) fn write(host: &Host, path: &Path, text: &str) -> HostResult<()> {
    if text.contains('\0') {
        return Err(HostError::other(format!(
            "{}: it has NUL bytes, as UTF-16 does, and the package manager cannot read that; save it as UTF-8",
            path.display()
        )));
    }
    host.write_file(path, &stray::encode(text), Attributes::KEEP)
}

/// What a line says: without its ending or a byte-order mark, and fit to be shown.
pub(super) fn meaning(line: &str) -> String {
    stray::shown(lines::content(line).trim_start_matches('\u{feff}')).into_owned()
}
