//! The minion.
