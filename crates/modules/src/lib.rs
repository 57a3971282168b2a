//! Execution functions.
