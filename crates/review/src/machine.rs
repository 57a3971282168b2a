//! What a review would like to know of the minion's machine.

use natron_model::CallResult;
use natron_python::Folder;

/// A review on the minion can answer these. One on the master mostly cannot.
pub trait Machine {
    /// Whose Python has a function that is not built in, such as `rabbitmq_user.present` or `inotify.beacon`.
    /// `NotAvailable` tells why its module does not load.
    fn supplier(&self, _folder: Folder, _function: &str) -> CallResult<Supplier> {
        Ok(Supplier::Unknown)
    }

    /// `None` if that is not known.
    fn has_program(&self, _program: &str) -> Option<bool> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supplier {
    Tree,
    Salt,
    Nobody,
    /// The machine cannot be asked.
    Unknown,
}

/// A machine of which nothing is known.
pub struct Unseen;

impl Machine for Unseen {}
