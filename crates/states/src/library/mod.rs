//! The state functions, one module for each of Salt's state modules.

mod cmd;
mod environ;
mod grains;
mod module;
mod test;

use std::sync::LazyLock;

use crate::Library;

pub(crate) static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let mut library = Library::default();
    cmd::register(&mut library);
    environ::register(&mut library);
    grains::register(&mut library);
    module::register(&mut library);
    test::register(&mut library);
    library
});
