//! YAML 1.1 with Salt's changes: `0644` is decimal, dates are text and a duplicate key is an error.
//!
//! libyaml does the syntax, as it does for Salt. `simple` is a shortcut past it for the plainest documents.
//! What the text means is decided here.

mod argument;
mod dump;
mod error;
mod libyaml;
mod load;
mod scalar;
mod simple;
mod spaces;
#[cfg(test)]
mod tests;

pub use argument::{Spelling, load_argument, respell_argument, split_keyword};
pub use dump::{Flow, Sort, Style, dump};
pub use error::Error;
pub use load::{load, load_as_written, load_located, load_unordered, load_yamlex};
pub use scalar::resolve_plain;
pub use spaces::{false_space_name, misplaced_false_space};
