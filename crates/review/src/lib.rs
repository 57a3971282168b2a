//! Judging a tree without running it: the logic of `state.check`, `fleet.check` and `fleet.diff`.
//!
//! - `review` finds one minion's problems, and `reads` tells it which files a state takes from the tree.
//! - `offline` reviews a minion that is not asked anything: `answers` stands in for its host.
//! - `tally` joins many minions' problems into one report.
//! - `diff` compares what two trees want of a minion, and groups minions by the result.

mod answers;
pub mod diff;
mod offline;
mod problem;
mod reads;
mod review;
mod tally;

pub use answers::is_storable;
pub use offline::{Offline, Reviewed};
pub use problem::{Kind, Problem, Severity};
pub use review::Review;
pub use tally::{CheckReport, Finding, Minions, Tally};
