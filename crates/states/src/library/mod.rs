//! The state functions, one module for each of Salt's state modules.

mod grains;

use std::sync::LazyLock;

use crate::Library;

pub(crate) static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let mut library = Library::default();
    grains::register(&mut library);
    library
});
