//! Judging a tree without running it: the logic of `state.check`, `fleet.check` and `fleet.diff`.
//!
//! - `review` finds one minion's problems, with the files that a state `reads` and the `functions` that it calls.
//! - `offline` reviews a minion that is not asked anything: `answers` stands in for its host.
//! - `tally` joins many minions' problems into one report.
//! - `diff` compares what two trees want of a minion, and groups minions by the result.

mod answers;
pub mod diff;
mod functions;
mod offline;
mod problem;
mod reads;
mod review;
mod tally;

pub use answers::{gives_secret, mark_secret_answers};
pub use offline::{Offline, Reviewed};
pub use problem::{Kind, Problem, Severity};
pub use review::Review;
pub use tally::{CheckReport, Finding, Minions, Tally};
