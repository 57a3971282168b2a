//! The engine, tried with whole low states.
#![allow(clippy::disallowed_methods, reason = "tests may write what they like")]

mod harness;
mod promises;
mod rules;
