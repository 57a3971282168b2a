//! The `salt[...]` functions whose answers depend only on their arguments and on a render's [`Inputs`].

use std::sync::{Arc, LazyLock};

use natron_model::{Inputs, Registry};

/// Every pure function, for templates and for the command line.
pub fn registry() -> &'static Registry<Arc<Inputs>> {
    static REGISTRY: LazyLock<Registry<Arc<Inputs>>> = LazyLock::new(Registry::default);
    &REGISTRY
}
