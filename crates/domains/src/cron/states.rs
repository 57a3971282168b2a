//! Jobs and variables in users' crontabs.

use std::path::Path;

use natron_engine::files::Sources;
use natron_engine::{Library, Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_host::fs::stray;
use natron_model::{CallResult, Keywords, arguments};
use natron_value::{Map, Value, map};

use super::actions::InstallCrontab;
use super::crontab::Crontab;
use super::job::{CronJob, CronSchedule};
use super::resources::{CronJobResource, CronVariableResource, CrontabResource};
use crate::accounts::user_exists;
use crate::support::fields::Edit;
use crate::support::source::{Fetcher, Verify};
use crate::support::text::{TextFile, unified_diff};

pub fn register(library: &mut Library) {
    library.add(present).add(absent).add(env_present).add(env_absent).add(file);
}

arguments! {
    /// Keeps a job in a user's crontab. A time may be `random`, or a range such as `10:20` to pick from once.
    #[nature(strict_arguments)]
    struct Present for "cron.present" {
        /// The command.
        name: String,
        /// Whose crontab.
        user: String = "root",
        /// The minute.
        minute: String = "*",
        /// The hour.
        hour: String = "*",
        /// The day of the month.
        daymonth: String = "*",
        /// The month.
        month: String = "*",
        /// The day of the week.
        dayweek: String = "*",
        /// Text for the line above the job.
        comment: Option<String>,
        /// Whether the job is switched off.
        commented: bool = false,
        /// What the job is known by when its command changes. By default the command itself.
        identifier: Value = false,
        /// A schedule such as `@reboot`, in place of the times.
        special: Option<String>,
    }

    /// Keeps a job out of a user's crontab.
    struct Absent for "cron.absent" {
        /// The command.
        name: String,
        /// Whose crontab.
        user: String = "root",
        /// The job's identifier. By default the command.
        identifier: Value = false,
        /// The job's schedule, if it is one such as `@reboot`.
        special: Option<String>,
        /// Has no effect.
        _minute: Option<Value>,
        /// Has no effect.
        _hour: Option<Value>,
        /// Has no effect.
        _daymonth: Option<Value>,
        /// Has no effect.
        _month: Option<Value>,
        /// Has no effect.
        _dayweek: Option<Value>,
        /// Has no effect.
        _comment: Option<Value>,
        /// Has no effect.
        _commented: Option<Value>,
    }

    /// Sets a variable in a user's crontab.
    #[nature(strict_arguments)]
    struct EnvPresent for "cron.env_present" {
        /// The variable.
        name: String,
        /// Its value.
        value: Option<String>,
        /// Whose crontab.
        user: String = "root",
    }

    /// Keeps a variable out of a user's crontab.
    #[nature(strict_arguments)]
    struct EnvAbsent for "cron.env_absent" {
        /// The variable.
        name: String,
        /// Whose crontab.
        user: String = "root",
    }

    /// Gives a user a whole crontab from a file.
    #[unsupported(backup)]
    #[nature(name_is_source, reads_tree_files(&["source_hash"]))]
    struct File for "cron.file" {
        /// The file's URL or path.
        name: Sources,
        /// Its digest, or the URL of a file of digests. A download needs one.
        source_hash: Option<String>,
        /// The name to look for in a file of digests.
        source_hash_name: Option<String>,
        /// Whose crontab.
        user: String = "root",
        /// The template engine to render it with.
        template: Option<String>,
        /// Variables for the template.
        context: Option<Map>,
        /// Whether to replace a crontab that exists.
        replace: bool = true,
        /// Variables for the template, which `context` overrides.
        defaults: Option<Map>,
        /// Further variables for the template.
        variables: Keywords,
    }
}

/// A user's crontab as a state finds it. It is empty if there is none, or no such user.
fn current_text(state: Observer<'_>, user: &str) -> CallResult<String> {
    if !user_exists(state, user) {
        return Ok(String::new());
    }
    let crontab = CrontabResource(user.to_owned());
    let text = match state.simulated(&crontab) {
        Some(text) => text,
        // A dry run cannot ask about a user or a program that only its earlier states would bring.
        None if state.view.user(user).is_none() || state.awaits_program("crontab") => None,
        None => state.current(&crontab)?,
    };
    Ok(text.unwrap_or_default())
}

/// The comment of a failure is `complaint` and then the words of the `crontab` program.
fn propose_install<'a>(
    state: Observer<'a>,
    install: InstallCrontab<impl Resource + Clone>,
    preview: String,
    done: Outcome,
    complaint: String,
) -> Proposal<'a> {
    let user = &install.user;
    let obstacle = (!user_exists(state, user)).then(|| format!("User '{user}' is not available"));
    let proposal = Proposal::pending(preview, Map::new()).then(install).blocked_by(obstacle);
    proposal.done_with(move |applied| match applied.check() {
        Ok(()) => Ok(done),
        Err(error) => fail(format!("{complaint}{error}")),
    })
}

/// The job or variable that a state is about.
struct ManagedEntry<'a, R> {
    resource: R,
    /// The word that the comments start with.
    kind: &'static str,
    name: &'a str,
    user: &'a str,
    is_wanted: bool,
}

impl<R: Resource + Clone> ManagedEntry<'_, R> {
    fn plan<'a>(&self, state: Observer<'a>, change: impl Fn(&mut Crontab) -> CallResult<Edit>) -> Planned<'a> {
        Ok(state.propose(|state| self.propose(state, &change)).about(&self.resource))
    }

    fn propose<'a>(
        &self,
        state: Observer<'a>,
        change: impl FnOnce(&mut Crontab) -> CallResult<Edit>,
    ) -> CallResult<Proposal<'a>> {
        let ManagedEntry { kind, name, user, .. } = *self;
        let mut tab = Crontab::parse(&current_text(state, user)?);
        let (pending, done) = match change(&mut tab)? {
            Edit::None if self.is_wanted => {
                return Ok(Proposal::nothing(format!("{kind} {name} already present")).named(name));
            }
            Edit::None => {
                let proposal = Proposal::nothing(format!("{kind} {name} already absent"));
                return Ok(proposal.preview_comment(format!("{kind} {name} is absent")).named(name));
            }
            Edit::Added => ("added", format!("added to {user}'s crontab")),
            Edit::Updated => ("updated", "updated".to_owned()),
            Edit::Removed => ("removed", format!("removed from {user}'s crontab")),
        };
        let install = InstallCrontab { user: user.to_owned(), text: tab.to_string(), changed: self.resource.clone() };
        let preview = format!("{kind} {name} is set to be {pending}");
        let done = Outcome::changed(format!("{kind} {name} {done}"), map! { user => name });
        let complaint = format!("{kind} {name} for user {user} failed to commit with error \n");
        Ok(propose_install(state, install, preview, done, complaint).named(name))
    }
}

/// By default a job's identifier is its command. With `None` it has none.
fn identifier(given: &Value, command: &str) -> Option<String> {
    match given {
        Value::Bool(false) => Some(command.to_owned()),
        Value::Null => None,
        other => Some(other.to_string()),
    }
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let command = args.name.trim();
    let times = CronSchedule::Times([args.minute, args.hour, args.daymonth, args.month, args.dayweek]);
    let job = CronJob {
        schedule: args.special.map_or(times, CronSchedule::Special),
        command: command.to_owned(),
        identifier: identifier(&args.identifier, command),
        comment: args.comment,
        disabled: args.commented,
    };
    let resource = CronJobResource::new(state.view, &args.user, command, job.identifier.as_deref());
    let entry = ManagedEntry { resource, kind: "Cron", name: command, user: &args.user, is_wanted: true };
    entry.plan(state, |tab| tab.set_job(job.clone()))
}

fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let command = args.name.trim();
    let identifier = identifier(&args.identifier, command);
    let identifier = identifier.as_deref();
    let special = args.special.map(CronSchedule::Special);
    let has_schedule = |job: &CronJob| match &special {
        Some(special) => job.schedule == *special,
        None => !job.is_special(),
    };
    let resource = CronJobResource::new(state.view, &args.user, command, identifier);
    let entry = ManagedEntry { resource, kind: "Cron", name: command, user: &args.user, is_wanted: false };
    let proposal = state.propose(|state| {
        let mut has_other_schedule = false;
        let proposal = entry.propose(state, |tab| {
            let edit = tab.remove_job(command, identifier, has_schedule);
            has_other_schedule = edit == Edit::None && tab.jobs().any(|job| job.answers_to(command, identifier));
            Ok(edit)
        })?;
        if has_other_schedule {
            return Ok(proposal.warn("The job stays in the crontab, because 'special' is not its schedule"));
        }
        Ok(proposal)
    });
    Ok(proposal.about(&entry.resource))
}

fn variable<'a>(name: &'a str, user: &'a str, is_wanted: bool) -> ManagedEntry<'a, CronVariableResource> {
    let resource = CronVariableResource { user: user.to_owned(), name: name.to_owned() };
    ManagedEntry { resource, kind: "Cron env", name, user, is_wanted }
}

fn env_present(state: Observer<'_>, EnvPresent { name, value, user }: EnvPresent) -> Planned<'_> {
    variable(&name, &user, true).plan(state, |tab| tab.set_variable(&name, value.as_deref()))
}

fn env_absent(state: Observer<'_>, EnvAbsent { name, user }: EnvAbsent) -> Planned<'_> {
    let name = name.trim();
    variable(name, &user, false).plan(state, |tab| Ok(tab.remove_variable(name)))
}

fn file(state: Observer<'_>, args: File) -> Planned<'_> {
    let proposal = state.propose(|state| propose_file(state, &args));
    Ok(proposal.about(&CrontabResource(args.user)))
}

fn propose_file<'a>(state: Observer<'a>, args: &File) -> CallResult<Proposal<'a>> {
    let user = &args.user;
    let current = current_text(state, user)?;
    if !args.replace && !current.is_empty() {
        return Ok(Proposal::nothing(format!("User {user} already has a crontab. No changes made")));
    }
    let text = source_text(state, args)?;
    if text == current {
        return Ok(Proposal::nothing(format!("Crontab for user {user} is in the correct state")));
    }
    // Salt shows a missing crontab as one blank line.
    let diff = unified_diff(if current.is_empty() { "\n" } else { &current }, &text);
    let diff = stray::shown(&diff).into_owned();
    let install = InstallCrontab { user: user.clone(), text, changed: CrontabResource(user.clone()) };
    let preview = format!("The following values are set to be changed:\ndiff: {diff}\n");
    let done = Outcome::changed(format!("Crontab for user {user} was updated"), map! { "diff" => diff });
    Ok(propose_install(state, install, preview, done, format!("Unable to update user {user} crontab. Error: ")))
}

/// The source as cron can read it: without a byte-order mark or carriage returns, and with its last line ended.
fn source_text(state: Observer<'_>, args: &File) -> CallResult<String> {
    let disk = state.disk();
    let local_files = |path: &Path| disk.source(path);
    let fetcher = Fetcher::new(state.view, state.minion, state.environment()).with_local_files(&local_files);
    let names = Vec::from_iter(args.source_hash_name.clone());
    let source = fetcher.locate(&args.name, &Verify { names, ..Verify::by(args.source_hash.clone(), false) })?;
    let content = match &args.template {
        Some(engine) => {
            let mut variables = map! { "source" => &source.url, "user" => &args.user };
            variables.update(&args.variables.0);
            for layer in args.defaults.iter().chain(&args.context) {
                variables.update(layer);
            }
            fetcher.render(&source, engine, variables)?
        }
        None => fetcher.fetch(&source)?,
    };
    let content = content.read(state.view)?.into_owned();
    let file = TextFile::decode(source.shown().as_ref(), Some(content), None)?.of_lines()?;
    Ok(file.text.lines().flat_map(|line| [line, "\n"]).collect())
}
