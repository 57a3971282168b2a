//! Judging a tree without running it: the logic of `state.check`, `fleet.check` and `fleet.diff`.
//!
//! - `review` finds one minion's problems, with the files that a state `reads` and the `functions` that it calls.
//! - `supply` judges the names that are not built in, `background` what a minion runs by itself, and `python_files`
//!   the tree's Python.
//! - `offline` reviews a minion that is not asked anything: `answers` stands in for its host.
//! - `tally` joins many minions' problems into one report.
//! - `diff` compares what two trees want of a minion, and groups minions by the result.

mod answers;
mod background;
pub mod diff;
mod functions;
mod listing;
mod machine;
mod offline;
mod problem;
mod python_files;
mod reads;
mod review;
mod salt_call;
mod supply;
mod tally;

pub use answers::{asking_for_program, gives_secret, mark_secret_answers};
pub use listing::Listing;
pub use machine::{Machine, Supplier, Unseen};
pub use offline::{Detail, Offline, Reviewed};
pub use problem::{Kind, Problem, Severity};
pub use python_files::judge_python_files;
pub use review::Review;
pub use supply::{Supply, Use};
pub use tally::{CheckReport, Finding, Minions, Tally};
