//! The live line that a long job shows on a terminal.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use natron_model::{JobStatus, MinionId};

use crate::output::printable;

/// Quick jobs never show it.
const DELAY: Duration = Duration::from_millis(500);

pub struct Progress {
    bar: ProgressBar,
    total: usize,
    done: usize,
    failed: usize,
    running: HashSet<MinionId>,
    activity: String,
}

impl Progress {
    pub fn new(total: usize) -> Progress {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::hidden().with_style(style);
        if std::io::stderr().is_terminal() {
            let bar = bar.clone();
            std::thread::spawn(move || {
                std::thread::sleep(DELAY);
                if !bar.is_finished() {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.enable_steady_tick(Duration::from_millis(120));
                }
            });
        }
        let progress = Progress { bar, total, done: 0, failed: 0, running: HashSet::new(), activity: String::new() };
        progress.redraw();
        progress
    }

    pub fn running(&mut self, minion: MinionId, activity: Option<String>) {
        self.running.insert(minion);
        if let Some(activity) = activity.filter(|_| self.total == 1) {
            self.activity = format!(": {}", printable(&activity).replace('\n', " "));
        }
        self.redraw();
    }

    pub fn ended(&mut self, minion: &MinionId, status: JobStatus) {
        self.running.remove(minion);
        self.done += 1;
        self.failed += usize::from(status != JobStatus::Succeeded);
        self.redraw();
    }

    /// Takes the line away while something else is printed.
    pub fn around<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    fn redraw(&self) {
        let Progress { total, done, failed, running, activity, .. } = self;
        self.bar.set_message(format!("{done}/{total} done, {failed} failed, {} running{activity}", running.len()));
    }
}
