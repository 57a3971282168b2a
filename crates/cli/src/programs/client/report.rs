//! Printing a job's results. One record of endings drives the output and the exit code alike.

use std::collections::BTreeMap;

use natron_bus::client::Update;
use natron_model::{Ending, MinionId, Outcome};
use natron_value::{Map, map};

use super::progress::Progress;
use crate::exit::{Exit, complain};
use crate::printer::Printer;

pub struct Report {
    printer: Printer,
    progress: Progress,
    endings: BTreeMap<MinionId, Option<Ending>>,
    /// The returns that are held back to be printed as one document.
    collected: Option<Map>,
    has_state_run: bool,
}

impl Report {
    pub fn new(printer: Printer, minions: Vec<MinionId>, collects: bool) -> Report {
        let progress = Progress::new(minions.len());
        let endings = minions.into_iter().map(|minion| (minion, None)).collect();
        Report { printer, progress, endings, collected: collects.then(Map::new), has_state_run: false }
    }

    pub fn take(&mut self, update: Update) -> anyhow::Result<()> {
        match update {
            Update::Running { minion, activity } => self.progress.running(minion, activity),
            Update::Ended { minion, outcome } => self.take_outcome(minion, *outcome)?,
        }
        Ok(())
    }

    fn take_outcome(&mut self, minion: MinionId, outcome: Outcome) -> anyhow::Result<()> {
        let Outcome { ending, is_state_run, .. } = outcome;
        // After a restart the master tells everything again.
        match self.endings.insert(minion.clone(), Some(ending)).flatten() {
            Some(earlier) if earlier == ending => return Ok(()),
            Some(_) => {}
            None => self.progress.ended(&minion, ending),
        }
        if outcome.withholds_secrets && outcome.revealed.is_none() {
            self.remark(&format!("The return of {minion} was read back from disk, so its secrets are redacted."));
        }
        self.has_state_run |= is_state_run;
        match &mut self.collected {
            Some(returns) => drop(returns.insert(&minion, outcome.into_value())),
            None => {
                let data = map! { &minion => outcome.into_value() }.into();
                self.progress.around(|| self.printer.print(&data, is_state_run, ending != Ending::Succeeded))?;
            }
        }
        Ok(())
    }

    pub fn remark(&self, text: &str) {
        self.progress.around(|| complain(text));
    }

    /// Prints the returns that were held back. On its own it is for a job whose end will not be seen.
    pub fn flush(&mut self) -> anyhow::Result<()> {
        self.progress.clear();
        match self.collected.take() {
            Some(returns) => self.printer.print(&returns.into(), self.has_state_run, false),
            None => Ok(()),
        }
    }

    pub fn finish(mut self, summary: bool) -> anyhow::Result<Exit> {
        self.flush()?;
        let succeeded = self.endings.values().all(|ending| *ending == Some(Ending::Succeeded));
        if summary {
            let text = self.summary();
            // Data on standard output stays parseable.
            if self.printer.chosen().is_some() {
                complain(&text)
            } else {
                self.printer.write(&format!("\n{text}\n"))?
            }
        }
        if !succeeded {
            complain("ERROR: Minions returned with non-zero exit code");
        }
        Ok(Exit::succeeded_if(succeeded))
    }

    fn summary(&self) -> String {
        const RULE: &str = "-------------------------------------------";
        let mut text = format!("{RULE}\nSummary\n{RULE}\n# of minions targeted: {}\n", self.endings.len());
        for wanted in Ending::ALL {
            let those = self.endings.iter().filter(|(_, ending)| **ending == Some(wanted));
            let minions: Vec<_> = those.map(|(minion, _)| minion.as_str()).collect();
            if wanted == Ending::Succeeded {
                text += &format!("# of minions succeeded: {}\n", minions.len());
            } else if !minions.is_empty() {
                text += &format!("# of minions {}: {} ({})\n", wanted.name(), minions.len(), minions.join(", "));
            }
        }
        text + RULE
    }
}
