//! Crontabs, their jobs and their variables as resources.
//!
//! Commands and values often hold passwords, so the record has only their fingerprints.

use natron_engine::Resource;
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, Value, map};

use super::client::read_crontab;
use super::crontab::Crontab;
use super::job::CronJob;

/// The whole crontab of the user with this name. A dry run keeps its text, which has the jobs and the variables.
#[derive(Clone)]
pub struct CrontabResource(pub String);

impl Resource for CrontabResource {
    type State = String;

    fn id(&self) -> ResourceId {
        ResourceId::new("crontab", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<String>> {
        let text = read_crontab(view, &self.0)?;
        Ok((!text.is_empty()).then_some(text))
    }

    fn describe(view: &View, text: &String) -> Map {
        map! { "content" => view.fingerprint_text(text), "lines" => text.lines().count() }
    }
}

#[derive(Clone)]
pub struct CronJobResource {
    user: String,
    command: String,
    identifier: Option<String>,
    /// The identifier, or for a job that is known by its command, the command's fingerprint.
    name: String,
}

impl CronJobResource {
    pub fn new(view: &View, user: &str, command: &str, identifier: Option<&str>) -> CronJobResource {
        let name = match identifier {
            Some(identifier) if !identifier.is_empty() && identifier.trim() != command => identifier.to_owned(),
            _ => view.fingerprint_text(command),
        };
        let identifier = identifier.map(str::to_owned);
        CronJobResource { user: user.to_owned(), command: command.to_owned(), identifier, name }
    }
}

impl Resource for CronJobResource {
    /// A crontab that was edited by hand may have the job several times.
    type State = Vec<CronJob>;

    fn id(&self) -> ResourceId {
        ResourceId::new("cron_job", &self.name).within(&self.user)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Vec<CronJob>>> {
        let tab = Crontab::parse(&read_crontab(view, &self.user)?);
        let is_this_job = |job: &&CronJob| job.answers_to(&self.command, self.identifier.as_deref());
        let jobs: Vec<_> = tab.jobs().filter(is_this_job).cloned().collect();
        Ok((!jobs.is_empty()).then_some(jobs))
    }

    fn describe(view: &View, jobs: &Vec<CronJob>) -> Map {
        let fingerprint = |text: Option<&str>| text.map(|text| view.fingerprint_text(text));
        let describe = |job: &CronJob| {
            map! {
                "schedule" => job.schedule.to_string(),
                "command" => view.fingerprint_text(&job.command),
                "identifier" => fingerprint(job.identifier.as_deref()),
                "comment" => fingerprint(job.comment.as_deref()),
                "disabled" => job.disabled,
            }
        };
        map! { "entries" => jobs.iter().map(describe).collect::<Value>() }
    }
}

#[derive(Clone)]
pub struct CronVariableResource {
    pub user: String,
    pub name: String,
}

impl Resource for CronVariableResource {
    /// The lines that set it. Each counts for the jobs below it.
    type State = Vec<String>;

    fn id(&self) -> ResourceId {
        ResourceId::new("cron_variable", &self.name).within(&self.user)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Vec<String>>> {
        let tab = Crontab::parse(&read_crontab(view, &self.user)?);
        let settings = tab.variables().filter(|(name, _)| name.trim() == self.name);
        let lines: Vec<_> = settings.map(|(name, value)| format!("{name}={value}")).collect();
        Ok((!lines.is_empty()).then_some(lines))
    }

    fn describe(view: &View, lines: &Vec<String>) -> Map {
        map! { "value" => view.fingerprint_text(&lines.join("\n")) }
    }
}
