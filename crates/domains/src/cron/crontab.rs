//! A crontab: the user's own lines, a marker, and then the managed variables and jobs.

use std::fmt;

use natron_host::fs::lines::content;
use natron_model::{CallError, CallResult};

use super::job::{CronJob, IDENTIFIER, comment_text};
use crate::support::fields::{Edit, one_line, one_word};

const MARKER: &str = "# Lines below here are managed by Salt, do not edit";

/// What is not changed is written back as it was read. New entries go where Salt puts them: variables first, then the
/// jobs with times, then the special ones.
#[derive(Default)]
pub struct Crontab {
    /// The lines down to the marker, with their endings.
    head: String,
    entries: Vec<CrontabEntry>,
}

struct CrontabEntry {
    /// Its lines, with their endings. Those of a job include the comments above it.
    written: String,
    kind: EntryKind,
}

enum EntryKind {
    Variable { name: String, value: String },
    Job(CronJob),
    Other,
}

impl CrontabEntry {
    fn job(&self) -> Option<&CronJob> {
        if let EntryKind::Job(job) = &self.kind { Some(job) } else { None }
    }

    fn variable(&self) -> Option<(&str, &str)> {
        if let EntryKind::Variable { name, value } = &self.kind { Some((name, value)) } else { None }
    }

    fn sets(&self, name: &str) -> bool {
        self.variable().is_some_and(|(known, _)| known.trim() == name)
    }
}

impl Crontab {
    pub fn parse(text: &str) -> Crontab {
        let mut tab = Crontab::default();
        let mut lines = text.split_inclusive('\n');
        for line in lines.by_ref() {
            tab.head += line;
            if content(line) == MARKER {
                break;
            }
        }
        // The comments that may yet turn out to be a job's.
        let mut above = String::new();
        for written in lines {
            let line = content(written);
            if let Some(job) = CronJob::parse(line) {
                let job = labelled(job, &above);
                tab.push(std::mem::take(&mut above) + written, EntryKind::Job(job));
            } else if (line.starts_with('#') && line != MARKER) || (line.trim().is_empty() && !above.is_empty()) {
                above += written;
            } else {
                let kind = match line.split_once('=') {
                    Some((name, value)) => EntryKind::Variable { name: name.into(), value: value.into() },
                    None => EntryKind::Other,
                };
                tab.push(std::mem::take(&mut above), EntryKind::Other);
                tab.push(written.to_owned(), kind);
            }
        }
        tab.push(above, EntryKind::Other);
        tab
    }

    fn push(&mut self, written: String, kind: EntryKind) {
        if !written.is_empty() {
            self.entries.push(CrontabEntry { written, kind });
        }
    }

    /// The lines above the marker.
    pub fn unmanaged(&self) -> impl Iterator<Item = &str> {
        self.head.lines().filter(|line| *line != MARKER)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().filter_map(CrontabEntry::variable)
    }

    pub fn jobs(&self) -> impl Iterator<Item = &CronJob> {
        self.entries.iter().filter_map(CrontabEntry::job)
    }

    /// Finds the job with the identifier, or else one with none that runs the command.
    fn position(&self, command: &str, identifier: Option<&str>, admits: impl Fn(&CronJob) -> bool) -> Option<usize> {
        let jobs = self.entries.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.job()?)));
        let candidates = jobs.filter(|(_, job)| job.answers_to(command, identifier) && admits(job));
        let (index, _) = candidates.min_by_key(|(_, job)| job.identifier.is_none())?;
        Some(index)
    }

    /// The place just after the last entry of a kind, or the first place if there is none.
    fn after_last(&self, is_of_kind: impl Fn(&CrontabEntry) -> bool) -> usize {
        self.entries.iter().rposition(is_of_kind).map_or(0, |last| last + 1)
    }

    /// A job that changes moves to the end of its kind.
    pub fn set_job(&mut self, mut wanted: CronJob) -> CallResult<Edit> {
        wanted.identifier.take_if(|identifier| identifier.is_empty());
        let position = self.position(&wanted.command, wanted.identifier.as_deref(), |_| true);
        let old = position.and_then(|index| self.entries[index].job());
        let job = wanted.resolved(old)?;
        if old == Some(&job) {
            return Ok(Edit::None);
        }
        let replaced = position.map(|index| self.entries.remove(index));
        let place = self.after_last(|entry| {
            entry.variable().is_some() || entry.job().is_some_and(|other| job.is_special() || !other.is_special())
        });
        self.entries.insert(place, CrontabEntry { written: job.to_string(), kind: EntryKind::Job(job) });
        Ok(if replaced.is_some() { Edit::Updated } else { Edit::Added })
    }

    /// Removes every copy, so that one run is enough.
    pub fn remove_job(&mut self, command: &str, identifier: Option<&str>, admits: impl Fn(&CronJob) -> bool) -> Edit {
        let is_meant = |job: &CronJob| job.answers_to(command, identifier) && admits(job);
        let removed = self.entries.extract_if(.., |entry| entry.job().is_some_and(is_meant)).count();
        if removed > 0 { Edit::Removed } else { Edit::None }
    }

    pub fn set_variable(&mut self, name: &str, value: Option<&str>) -> CallResult<Edit> {
        let would_start_a_job = CronJob::parse(&format!("{name} . . . . .")).is_some();
        if one_word("name", name)?.contains('=') || would_start_a_job {
            return Err(CallError::failed(format!("'{name}' cannot name a variable")));
        }
        let value = value.map(|value| value.trim_end_matches('\n')).filter(|value| !value.is_empty());
        let value = one_line("value", value.unwrap_or("\"\""))?;
        let position = self.entries.iter().rposition(|entry| entry.sets(name));
        if position.is_some_and(|index| self.entries[index].variable() == Some((name, value))) {
            return Ok(Edit::None);
        }
        let replaced = position.map(|index| self.entries.remove(index));
        // A variable counts only for the jobs below it, so one that was put among them stays there.
        let first_job = self.entries.iter().position(|entry| entry.job().is_some()).unwrap_or(self.entries.len());
        let last_variable = self.entries[..first_job].iter().rposition(|entry| entry.variable().is_some());
        let place = last_variable.map_or(0, |last| last + 1).max(position.unwrap_or_default());
        let kind = EntryKind::Variable { name: name.to_owned(), value: value.to_owned() };
        self.entries.insert(place, CrontabEntry { written: format!("{name}={value}\n"), kind });
        Ok(if replaced.is_some() { Edit::Updated } else { Edit::Added })
    }

    pub fn remove_variable(&mut self, name: &str) -> Edit {
        let removed = self.entries.extract_if(.., |entry| entry.sets(name)).count();
        if removed > 0 { Edit::Removed } else { Edit::None }
    }
}

/// Gives a job what the comment lines above it say.
fn labelled(mut job: CronJob, comments: &str) -> CronJob {
    let mut texts = Vec::new();
    for line in comments.lines().filter(|line| line.starts_with('#')) {
        let (text, label) = line.split_once(IDENTIFIER).unwrap_or((line, ""));
        texts.push(comment_text(text));
        if let Some(identifier) = label.strip_prefix(':').filter(|identifier| !identifier.is_empty()) {
            job.identifier = Some(identifier.to_owned());
        }
    }
    CronJob { comment: (!texts.is_empty()).then(|| texts.join("\n")), ..job }
}

impl fmt::Display for Crontab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_marker = self.head.lines().next_back() == Some(MARKER);
        let head = [self.head.as_str(), if has_marker { "" } else { MARKER }];
        let entries = self.entries.iter().map(|entry| entry.written.as_str());
        // Cron needs a newline after every line, the last one too.
        for text in head.into_iter().chain(entries).filter(|text| !text.is_empty()) {
            writeln!(f, "{}", text.strip_suffix('\n').unwrap_or(text))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cron::job::CronSchedule;

    fn job(minute: &str, command: &str, comment: &str) -> CronJob {
        let schedule = CronSchedule::Times([minute, "*", "*", "*", "*"].map(String::from));
        CronJob {
            schedule,
            command: command.into(),
            identifier: Some("id".into()),
            comment: Some(comment.into()),
            disabled: false,
        }
    }

    #[test]
    fn a_job_reads_back_as_it_was_set() {
        for job in [job("random", "a  b\n", ""), job("5:10", "x=1 y", "# one\n\n* * * * * two\n")] {
            let mut tab = Crontab::default();
            assert_eq!(tab.set_job(job.clone()), Ok(Edit::Added));
            let mut tab = Crontab::parse(&tab.to_string());
            assert_eq!((tab.set_job(job), tab.jobs().count()), (Ok(Edit::None), 1));
        }
    }

    #[test]
    fn no_value_adds_a_line() {
        let mut tab = Crontab::default();
        let two = "1\n* * * * * other";
        assert!(tab.set_job(job(two, "a", "")).is_err() && tab.set_job(job("1", two, "")).is_err());
        assert!(tab.set_job(CronJob { identifier: Some(two.into()), ..job("1", "a", "") }).is_err());
        assert!(tab.set_variable("A", Some(two)).is_err() && tab.set_variable(two, None).is_err());
    }

    #[test]
    fn lines_added_by_hand_survive() {
        let by_hand = format!("X=1\r\n{MARKER}\nA = 1\n\n1\t2 * * *\tjob\n# for later jobs\nB=2\n");
        let mut tab = Crontab::parse(&format!("{by_hand}# the end"));
        tab.set_job(job("1", "new", "")).unwrap();
        assert_eq!(tab.to_string(), format!("{by_hand}# {IDENTIFIER}:id\n1 * * * * new\n# the end\n"));
    }
}
