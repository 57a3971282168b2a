//! The states that the renderer `stateconf` reads parameters from, and makes its goal and start states of.

use natron_engine::{Library, Observer, Planned, Proposal};
use natron_model::{Keywords, arguments};

pub fn register(library: &mut Library) {
    library.add_open(set);
}

arguments! {
    /// Does nothing. Its arguments become variables of an SLS that the renderer `stateconf` renders.
    struct Set for "stateconf.set" | "stateconf.context" {
        /// Any name.
        _name: String,
        /// The parameters.
        _parameters: Keywords,
    }
}

fn set(_: Observer<'_>, _: Set) -> Planned<'_> {
    Ok(Proposal::nothing("").about_nothing())
}
