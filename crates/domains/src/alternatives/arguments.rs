//! The arguments that a function and the state of the same name share.

use natron_model::arguments;

arguments! {
    /// Registers an alternative.
    pub struct Install for "alternatives.install" {
        /// The group, such as `editor`.
        name: String,
        /// The link that the group provides, such as `/usr/bin/editor`.
        link: String,
        /// The alternative, which must exist.
        path: String,
        /// In automatic mode the highest priority wins.
        priority: i32,
    }

    /// Takes an alternative out of its group.
    pub struct Remove for "alternatives.remove" {
        /// The group.
        name: String,
        /// The alternative.
        path: String,
    }

    /// Points a group to one of its alternatives, whatever the priorities are.
    pub struct Set for "alternatives.set" {
        /// The group.
        name: String,
        /// The alternative.
        path: String,
    }

    /// Lets the priorities decide where a group points.
    pub struct Auto for "alternatives.auto" {
        /// The group.
        name: String,
    }
}
