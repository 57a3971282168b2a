//! `file.shortcut`, which only Windows has.

use natron_engine::{Observer, Planned, fail};
use natron_model::{Keywords, arguments};

arguments! {
    /// Always fails, as it does in Salt on Linux. Use `file.symlink`.
    pub struct Shortcut for "file.shortcut" {
        /// The shortcut's path.
        _name: String,
        /// Has no effect.
        _arguments: Keywords,
    }
}

pub fn shortcut(_: Observer<'_>, _: Shortcut) -> Planned<'_> {
    fail("Shortcuts are only supported on Windows")
}
