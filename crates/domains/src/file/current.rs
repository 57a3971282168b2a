//! Reading a text file for a state that is about to edit it.

use std::path::Path;

use natron_engine::Observer;
use natron_model::CallResult;

use crate::support::text::{Encoding, TextFile};

/// A UTF-8 file of lines, which is empty if it does not exist. In a dry run it is as the earlier states would have
/// left it.
pub fn current_text(state: Observer<'_>, path: impl AsRef<Path>) -> CallResult<TextFile> {
    current_text_as(state, path.as_ref(), None)
}

/// Like [`current_text`], for a file in any encoding.
pub(super) fn current_text_as(state: Observer<'_>, path: &Path, encoding: Option<Encoding>) -> CallResult<TextFile> {
    let content = state.disk().read_for_edit(path)?;
    TextFile::decode(path, content, encoding)?.of_lines()
}
