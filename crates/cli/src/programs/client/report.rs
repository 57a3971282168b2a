//! Printing a job's results. One record of statuses drives the output and the exit code alike.

use std::collections::BTreeMap;

use natron_bus::client::Update;
use natron_jobs::{FullResult, JobResult};
use natron_model::{JobStatus, MinionId, Return};
use natron_value::Value;

use super::Watcher;
use super::progress::Progress;
use crate::exit::{Exit, complain};
use crate::printer::Printer;

pub struct ResultPrinter {
    printer: Printer,
    progress: Progress,
    statuses: BTreeMap<MinionId, Option<JobStatus>>,
    /// The returns that are held back to be printed as one document.
    collected: Option<Vec<(Value, Return)>>,
    has_state_run: bool,
    /// Whether nothing is printed for a minion that did not return.
    pub hides_missing: bool,
}

impl Watcher for ResultPrinter {
    fn take(&mut self, update: Update) -> anyhow::Result<()> {
        match update {
            Update::Running { minion, activity } => self.progress.running(minion, activity),
            Update::Ended { minion, result } => self.take_result(minion, *result)?,
        }
        Ok(())
    }

    fn remark(&self, text: &str) {
        self.progress.around(|| complain(text));
    }
}

impl ResultPrinter {
    pub fn new(printer: Printer, minions: Vec<MinionId>, collects: bool) -> ResultPrinter {
        let progress = Progress::new(minions.len());
        let statuses = minions.into_iter().map(|minion| (minion, None)).collect();
        ResultPrinter {
            printer,
            progress,
            statuses,
            collected: collects.then(Vec::new),
            has_state_run: false,
            hides_missing: false,
        }
    }

    fn take_result(&mut self, minion: MinionId, result: FullResult) -> anyhow::Result<()> {
        let JobResult { status, is_state_run, .. } = result.redacted;
        // After a restart the master tells everything again.
        match self.statuses.insert(minion.clone(), Some(status)).flatten() {
            Some(earlier) if earlier == status => return Ok(()),
            // A result has replaced "interrupted".
            Some(_) => {
                self.collected.iter_mut().for_each(|returns| returns.retain(|(id, _)| *id != Value::from(&minion)))
            }
            None => self.progress.ended(&minion, status),
        }
        if self.hides_missing && !status.has_returned() {
            return Ok(());
        }
        if result.redacted.withholds_secrets && result.clear().is_none() {
            self.remark(&format!("The return of {minion} was read back from disk, so its secrets are redacted."));
        }
        self.has_state_run |= is_state_run;
        let entry = (Value::from(&minion), result.into_clear().value.into_exposed());
        match &mut self.collected {
            Some(returns) => returns.push(entry),
            None => {
                let failed = status != JobStatus::Succeeded;
                self.progress.around(|| self.printer.print_returns(&[entry], is_state_run, failed))?;
            }
        }
        Ok(())
    }

    /// Prints the returns that were held back. On its own it is for a job whose end will not be seen.
    pub fn flush(&mut self) -> anyhow::Result<()> {
        self.progress.clear();
        match self.collected.take() {
            Some(returns) => self.printer.print_returns(&returns, self.has_state_run, false),
            None => Ok(()),
        }
    }

    pub fn has_succeeded(&self) -> bool {
        self.statuses.values().all(|status| *status == Some(JobStatus::Succeeded))
    }

    pub fn into_printer(self) -> Printer {
        self.printer
    }

    pub fn finish(&mut self, summary: bool) -> anyhow::Result<Exit> {
        self.flush()?;
        let succeeded = self.has_succeeded();
        if summary {
            let text = self.summary();
            // Data on standard output stays parseable.
            if self.printer.chosen().is_some() {
                complain(&text)
            } else {
                self.printer.write(&format!("\n{text}\n"))?
            }
        }
        let missing = self.statuses.values().flatten().filter(|status| !status.has_returned()).count();
        if self.hides_missing && missing > 0 {
            complain(&format!("{missing} of {} minions did not return.", self.statuses.len()));
        }
        if !succeeded {
            complain("ERROR: Minions returned with non-zero exit code");
        }
        Ok(Exit::succeeded_if(succeeded))
    }

    fn summary(&self) -> String {
        const RULE: &str = "-------------------------------------------";
        let mut text = format!("{RULE}\nSummary\n{RULE}\n# of minions targeted: {}\n", self.statuses.len());
        for wanted in JobStatus::ALL {
            let those = self.statuses.iter().filter(|(_, status)| **status == Some(wanted));
            let minions: Vec<_> = those.map(|(minion, _)| minion.as_str()).collect();
            if wanted == JobStatus::Succeeded {
                text += &format!("# of minions succeeded: {}\n", minions.len());
            } else if !minions.is_empty() {
                text += &format!("# of minions {}: {} ({})\n", wanted.name(), minions.len(), minions.join(", "));
            }
        }
        text + RULE
    }
}
