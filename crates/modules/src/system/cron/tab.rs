//! A crontab: the user's own lines, a marker, and then the managed variables and jobs.

use std::fmt;

use natron_model::{CallError, CallResult};

use super::job::{IDENTIFIER, Job, comment_text};
use crate::system::{Edit, one_line, one_word};

const MARKER: &str = "# Lines below here are managed by Salt, do not edit";

#[derive(Default)]
pub struct Crontab {
    pub(super) unmanaged: Vec<String>,
    pub(super) variables: Vec<(String, String)>,
    /// Lines below the marker that are neither variables nor jobs.
    strays: Vec<String>,
    pub(super) jobs: Vec<Job>,
    closing_comments: Vec<String>,
}

impl Crontab {
    pub fn parse(text: &str) -> Crontab {
        let mut lines = text.lines();
        let unmanaged = lines.by_ref().take_while(|line| *line != MARKER).map(str::to_owned).collect();
        let mut tab = Crontab { unmanaged, ..Crontab::default() };
        let mut comments = Vec::new();
        for line in lines.filter(|line| *line != MARKER && !line.trim().is_empty()) {
            if let Some(job) = Job::parse(line) {
                tab.jobs.push(labelled(job, &std::mem::take(&mut comments)));
            } else if line.starts_with('#') {
                comments.push(line.to_owned());
            } else if let Some((name, value)) = line.split_once('=') {
                tab.variables.push((name.to_owned(), value.to_owned()));
            } else {
                tab.strays.push(line.to_owned());
            }
        }
        Crontab { closing_comments: comments, ..tab }
    }

    /// Finds the job with the identifier, or else one with none that runs the command.
    fn position(&self, command: &str, identifier: Option<&str>, admits: impl Fn(&Job) -> bool) -> Option<usize> {
        let find = |is_it: &dyn Fn(&Job) -> bool| self.jobs.iter().position(|job| is_it(job) && admits(job));
        find(&|job| identifier.is_some() && job.identifier.as_deref() == identifier)
            .or_else(|| find(&|job| job.identifier.is_none() && job.command.trim_end() == command.trim()))
    }

    /// A job that changes moves to the end.
    pub fn set_job(&mut self, mut wanted: Job) -> CallResult<Edit> {
        wanted.identifier.take_if(|identifier| identifier.is_empty());
        let position = self.position(&wanted.command, wanted.identifier.as_deref(), |_| true);
        let job = wanted.settled(position.map(|index| &self.jobs[index]))?;
        Ok(Edit::put_last(&mut self.jobs, position, job))
    }

    pub fn remove_job(&mut self, command: &str, identifier: Option<&str>, admits: impl Fn(&Job) -> bool) -> Edit {
        let removed = self.position(command, identifier, admits).map(|index| self.jobs.remove(index));
        if removed.is_some() { Edit::Removed } else { Edit::None }
    }

    pub fn set_variable(&mut self, name: &str, value: Option<&str>) -> CallResult<Edit> {
        if one_word("name", name)?.contains('=') || Job::parse(&format!("{name} . . . . .")).is_some() {
            return Err(CallError::failed(format!("'{name}' cannot name a variable")));
        }
        let value = value.map(|value| value.trim_end_matches('\n')).filter(|value| !value.is_empty());
        let variable = (name.to_owned(), one_line("value", value.unwrap_or("\"\""))?.to_owned());
        let position = self.variables.iter().rposition(|(known, _)| known.trim() == name);
        Ok(Edit::put_last(&mut self.variables, position, variable))
    }

    pub fn remove_variable(&mut self, name: &str) -> Edit {
        let removed = self.variables.extract_if(.., |(known, _)| known.trim() == name).count();
        if removed > 0 { Edit::Removed } else { Edit::None }
    }
}

/// Gives a job what the comment lines above it say.
fn labelled(mut job: Job, comments: &[String]) -> Job {
    let mut texts = Vec::new();
    for line in comments {
        let (text, label) = line.split_once(IDENTIFIER).unwrap_or((line, ""));
        texts.push(comment_text(text));
        job.identifier = label.strip_prefix(':').filter(|id| !id.is_empty()).map(str::to_owned).or(job.identifier);
    }
    Job { comment: (!texts.is_empty()).then(|| texts.join("\n")), ..job }
}

impl fmt::Display for Crontab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.unmanaged.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        writeln!(f, "{MARKER}")?;
        self.variables.iter().try_for_each(|(name, value)| writeln!(f, "{name}={value}"))?;
        self.strays.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        for special in [false, true] {
            self.jobs.iter().filter(|job| job.is_special() == special).try_for_each(|job| job.fmt(f))?;
        }
        self.closing_comments.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::cron::Schedule;

    fn job(minute: &str, command: &str, comment: &str) -> Job {
        let schedule = Schedule::Times([minute, "*", "*", "*", "*"].map(String::from));
        Job {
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
            assert_eq!((tab.set_job(job), tab.jobs.len()), (Ok(Edit::None), 1));
        }
    }

    #[test]
    fn no_value_adds_a_line() {
        let (mut tab, two) = (Crontab::default(), "1\n* * * * * other");
        assert!(tab.set_job(job(two, "a", "")).is_err() && tab.set_job(job("1", two, "")).is_err());
        assert!(tab.set_job(Job { identifier: Some(two.into()), ..job("1", "a", "") }).is_err());
        assert!(tab.set_variable("A", Some(two)).is_err() && tab.set_variable(two, None).is_err());
    }

    #[test]
    fn lines_added_by_hand_survive() {
        let tab = Crontab::parse(&format!("{MARKER}\nA = 1\n1\t2 * * *\tjob\n# the end"));
        assert_eq!(tab.to_string(), format!("{MARKER}\nA = 1\n1 2 * * * job\n# the end\n"));
    }
}
