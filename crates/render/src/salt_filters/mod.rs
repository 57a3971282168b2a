//! The filters that Salt adds to Jinja.

use std::sync::{Arc, LazyLock};

use natron_model::{Inputs, Registry};

/// Filters that touch the host, each with the function that answers it there.
pub const HOST_BOUND: &[(&str, &str)] = &[];

/// Every pure filter by name. The piped value is the first positional argument.
pub fn registry() -> &'static Registry<Arc<Inputs>> {
    static REGISTRY: LazyLock<Registry<Arc<Inputs>>> = LazyLock::new(Registry::default);
    &REGISTRY
}
