//! How `natron-ssh` and its agent begin.
//!
//! The agent prints its [`greeting`] and reads a [`Setup`], framed as in [`local`](crate::local). From then on the
//! two are a master and a minion on an ordinary connection: the agent introduces itself, and is offered one job. It
//! needs no enrolment, since ssh has authenticated both ends.

use natron_model::MinionId;
use natron_secrets::Sensitive;
use natron_value::Map;
use serde::{Deserialize, Serialize};

/// The first argument that makes the minion's executable an agent. The log level follows.
pub const FLAG: &str = "--agent-of-ssh";

/// Starts each line that a host says to `natron-ssh`. Any other line comes from a banner or a shell's start-up file.
pub const MARK: &str = "natron-ssh: ";

/// What follows the [`MARK`] in an agent's first line. Both ends must be of one version.
pub fn greeting() -> String {
    format!("agent {}", env!("CARGO_PKG_VERSION"))
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    pub id: MinionId,
    /// The minion's settings for this job.
    pub config: Sensitive<Map>,
    /// Whether the agent removes its folder afterwards.
    pub wipes: bool,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Job,
    /// The agent checks that the host can take a minion, and connects with that minion's key.
    Enrolment,
    /// The agent only checks.
    PreviewOfEnrolment,
}
