//! A status as a word, a shape and a colour, so that none of them has to tell it alone.

use maud::{Markup, Render, html};
use natron_model::history::Status;
use natron_model::{JobStatus, StateResult, Verdict};
use natron_store::Standing;

// Outlines on a grid of 16 by 16.
const TICK: &str = "M3 8.5l3.5 3.5L13 4.5";
const CROSS: &str = "M4 4l8 8M12 4l-8 8";
const UNEQUAL: &str = "M3 6h10M3 10h10M10.5 2.5l-5 11";
const PAUSE: &str = "M6 3.5v9M10 3.5v9";
const CLOCK: &str = "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11M8 5v3l2 1.5";
const RING: &str = "M8 3a5 5 0 100 10A5 5 0 008 3";
const BARRED: &str = "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11M4 12l8-8";
const PLAY: &str = "M5 3l8 5-8 5z";
const DELTA: &str = "M8 3l5.5 10h-11z";
const ALERT: &str = "M8 3v6.5M8 12.5v.5";

#[derive(Clone, Copy)]
pub struct Badge {
    /// The class that gives its colour.
    pub tone: &'static str,
    shape: &'static str,
    pub word: &'static str,
}

impl Badge {
    pub const OFFLINE: Badge = Badge::new("muted", BARRED, "offline");
    pub const STUCK: Badge = Badge::new("warn", ALERT, "stuck");
    pub const WOULD_CHANGE: Badge = Badge::new("warn", DELTA, "would change");
    pub const UNCHANGED: Badge = Badge::new("good", TICK, "unchanged");

    const fn new(tone: &'static str, shape: &'static str, word: &'static str) -> Badge {
        Badge { tone, shape, word }
    }

    pub fn of_status(status: Status) -> Badge {
        let (tone, shape) = match status {
            Status::Ok => ("good", TICK),
            Status::Failed => ("bad", CROSS),
            Status::Drifted => ("warn", UNEQUAL),
            Status::Held => ("held", PAUSE),
            Status::Stale => ("info", CLOCK),
            Status::Never => ("muted", RING),
        };
        Badge::new(tone, shape, status.name())
    }

    pub fn of_standing(standing: Standing) -> Badge {
        let (tone, shape) = match standing {
            Standing::Waiting => ("muted", CLOCK),
            Standing::Running => ("info", PLAY),
            Standing::Ended(JobStatus::Succeeded) => ("good", TICK),
            Standing::Ended(JobStatus::Failed | JobStatus::Killed) => ("bad", CROSS),
            Standing::Ended(JobStatus::Interrupted) => ("bad", ALERT),
            Standing::Ended(JobStatus::NotConnected | JobStatus::Expired) => ("warn", BARRED),
            Standing::Ended(JobStatus::Skipped) => ("muted", RING),
        };
        Badge::new(tone, shape, standing.name())
    }

    pub fn of_change(is_dry_run: bool) -> Badge {
        if is_dry_run { Badge::WOULD_CHANGE } else { Badge::new("info", DELTA, "changed") }
    }

    pub fn of_state(state: &StateResult, is_dry_run: bool) -> Badge {
        match state.verdict {
            Verdict::Failed => Badge::of_status(Status::Failed),
            Verdict::Pending => Badge::WOULD_CHANGE,
            Verdict::Succeeded if state.has_changes() => Badge::of_change(is_dry_run),
            Verdict::Succeeded => Badge::UNCHANGED,
        }
    }

    pub fn icon(self) -> Markup {
        html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(self.shape) {} } }
    }

    /// Such as "3 failed".
    pub fn times(self, count: usize) -> Markup {
        html! { span.badge.(self.tone) { (self.icon()) (super::number(count)) " " (self.word) } }
    }
}

impl Render for Badge {
    fn render(&self) -> Markup {
        html! { span.badge.(self.tone) { (self.icon()) (self.word) } }
    }
}
