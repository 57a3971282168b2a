//! Tests of the `file` states, in temporary folders.

mod editing;
mod marks;
mod patching;
mod previews;
mod records;
mod removing;
mod sources;

use std::sync::Arc;

use natron_model::MemoryFiles;

use crate::testing::TestMinion;

/// A minion whose tree has the folder `kit`.
fn minion() -> TestMinion {
    let files = MemoryFiles::new([("kit/a", "k=1\n"), ("kit/b/a", "k=2\nlast\n")]);
    TestMinion { files: Arc::new(files), ..TestMinion::default() }
}
