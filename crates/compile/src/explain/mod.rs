//! Answers about a compile: which value won, and why states run in their order.

mod elsewhere;
mod pillar;
mod values;
mod why;

pub use self::pillar::pillar;
pub use self::values::{DataLayer, value};
pub use self::why::{why_order, why_state};
