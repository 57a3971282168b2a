//! The status of a unit.

use natron_value::{Map, map};

/// What systemd knows of a unit.
#[derive(Clone, Debug, Default)]
pub struct UnitStatus {
    /// Whether it has a unit file, even one that systemd has yet to read.
    pub available: bool,
    /// Whether its files changed since systemd read them.
    pub stale: bool,
    /// Whether it runs to an end instead of staying up.
    pub oneshot: bool,
    pub(super) id: String,
    pub(super) active_state: String,
    pub(super) sub_state: String,
    pub(super) result: String,
    pub(super) invocation: String,
}

impl UnitStatus {
    pub fn is_active(&self) -> bool {
        matches!(self.active_state.as_str(), "active" | "reloading" | "refreshing")
    }

    /// Whether it is down and will stay so. A service that waits for its next automatic restart is not.
    pub fn is_stopped(&self) -> bool {
        matches!(self.active_state.as_str(), "inactive" | "failed")
    }

    /// Whether it is down without having failed.
    pub fn has_finished(&self) -> bool {
        self.active_state == "inactive"
    }

    /// That of a unit which has just been defined.
    pub fn never_started() -> UnitStatus {
        UnitStatus { available: true, ..UnitStatus::default() }.with_activity(false)
    }

    /// The same unit after a start, or with `false` after a stop.
    #[must_use]
    pub fn with_activity(self, is_active: bool) -> UnitStatus {
        UnitStatus { active_state: if is_active { "active" } else { "inactive" }.to_owned(), ..self }
    }

    /// Each start has an invocation id of its own, so a restart shows too.
    pub fn attributes(&self) -> Map {
        map! { "state" => &self.active_state, "invocation" => &self.invocation }
    }

    /// Such as "failed (exit-code)".
    pub(super) fn summary(&self) -> String {
        let detail = if self.result == "success" { &self.sub_state } else { &self.result };
        format!("{} ({detail})", self.active_state)
    }
}
