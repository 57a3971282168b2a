//! Jobs and variables in users' crontabs.

use natron_engine::files::Sources;
use natron_engine::{Library, Observer, Outcome, Plan, Planned, Thing};
use natron_host::fs::stray;
use natron_model::{CallError, CallResult, Keywords, arguments};
use natron_value::{Map, Value, map};

use super::functions::{self as cron, Crontab, Job, Schedule};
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

/// The crontabs that the earlier states of a dry run would have left, by user.
#[derive(Default)]
struct Foreseen(std::collections::HashMap<String, String>);

/// A user's crontab as a state finds it.
struct Tab<'a> {
    state: Observer<'a>,
    user: String,
    text: String,
    /// Why it cannot be written.
    obstacle: Option<String>,
}

impl<'a> Tab<'a> {
    fn read(state: Observer<'a>, user: String) -> CallResult<Tab<'a>> {
        let exists = state.view.user(&user).is_some();
        let text = match state.scratch(|foreseen: &mut Foreseen| foreseen.0.get(&user).cloned()) {
            Some(text) if state.is_dry() => text,
            _ if !exists || state.awaits_program("crontab") => String::new(),
            _ => cron::read(state.view, &user)?,
        };
        let will_exist = state.foresees(&Thing::User(user.clone())).unwrap_or(exists);
        Ok(Tab { obstacle: (!will_exist).then(|| format!("User '{user}' is not available")), state, user, text })
    }

    fn replace(self, text: String, preview: String, done: Outcome, failure: String) -> Plan<'a> {
        let Tab { state, user, obstacle, .. } = self;
        let foreseen = (user.clone(), text.clone());
        let plan = Plan::change(preview, Map::new(), move |host| match cron::install(host, &user, &text) {
            Ok(()) => Ok(done),
            Err(error) => Err(CallError::failed(format!("{failure}{error}"))),
        });
        plan.doomed_by(obstacle).effects_by(move || {
            state.scratch(|tabs: &mut Foreseen| tabs.0.extend([foreseen]));
            Vec::new()
        })
    }

    /// `kind` starts the comments. `unchanged` ends them when there is nothing to do, in a dry run and a real one.
    fn edit(
        self,
        kind: &str,
        name: &str,
        unchanged: [&str; 2],
        change: impl FnOnce(&mut Crontab) -> CallResult<Edit>,
    ) -> Planned<'a> {
        let (mut tab, subject, user) = (Crontab::parse(&self.text), format!("{kind} {name}"), &self.user);
        let (pending, done) = match change(&mut tab)? {
            Edit::None => {
                let [preview, done] = unchanged.map(|ending| format!("{subject} {ending}"));
                return Ok(Plan::nothing(done).preview_comment(preview).named(name));
            }
            Edit::Added => ("added", format!("added to {user}'s crontab")),
            Edit::Updated => ("updated", "updated".to_owned()),
            Edit::Removed => ("removed", format!("removed from {user}'s crontab")),
        };
        let done = Outcome::changed(format!("{subject} {done}"), map! { user => name });
        let failure = format!("{subject} for user {user} failed to commit with error \n");
        Ok(self.replace(tab.to_string(), format!("{subject} is set to be {pending}"), done, failure).named(name))
    }
}

const PRESENT: [&str; 2] = ["already present"; 2];
const ABSENT: [&str; 2] = ["is absent", "already absent"];

fn identifier(given: Value, command: &str) -> Option<String> {
    match given {
        Value::Bool(false) => Some(command.to_owned()),
        Value::Null => None,
        other => Some(other.to_string()),
    }
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let command = args.name.trim();
    let times = Schedule::Times([args.minute, args.hour, args.daymonth, args.month, args.dayweek]);
    let job = Job {
        schedule: args.special.map_or(times, Schedule::Special),
        command: command.to_owned(),
        identifier: identifier(args.identifier, command),
        comment: args.comment,
        disabled: args.commented,
    };
    Tab::read(state, args.user)?.edit("Cron", command, PRESENT, |tab| tab.set_job(job))
}

fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let command = args.name.trim();
    let (identifier, special) = (identifier(args.identifier, command), args.special.map(Schedule::Special));
    let admits = |job: &Job| special.as_ref().map_or(!job.is_special(), |special| job.schedule == *special);
    let mut is_passed_over = false;
    let plan = Tab::read(state, args.user)?.edit("Cron", command, ABSENT, |tab| {
        let edit = tab.remove_job(command, identifier.as_deref(), admits);
        is_passed_over = edit == Edit::None && tab.remove_job(command, identifier.as_deref(), |_| true) != Edit::None;
        Ok(edit)
    })?;
    Ok(if is_passed_over {
        plan.warn("The job stays in the crontab, because 'special' is not its schedule")
    } else {
        plan
    })
}

fn env_present(state: Observer<'_>, EnvPresent { name, value, user }: EnvPresent) -> Planned<'_> {
    Tab::read(state, user)?.edit("Cron env", &name, PRESENT, |tab| tab.set_variable(&name, value.as_deref()))
}

fn env_absent(state: Observer<'_>, EnvAbsent { name, user }: EnvAbsent) -> Planned<'_> {
    Tab::read(state, user)?.edit("Cron env", name.trim(), ABSENT, |tab| Ok(tab.remove_variable(name.trim())))
}

/// The source as cron can read it: without a byte-order mark or carriage returns, and with its last line ended.
fn wanted_text(state: Observer<'_>, args: File) -> CallResult<String> {
    let fetcher = Fetcher::new(state.view, state.minion, state.environment());
    let verify = Verify { names: Vec::from_iter(args.source_hash_name), ..Verify::by(args.source_hash, false) };
    let source = fetcher.locate(&args.name, &verify)?;
    let mut variables = map! { "source" => &source.url, "user" => args.user };
    [Some(args.variables.0), args.defaults, args.context].iter().flatten().for_each(|layer| variables.update(layer));
    let content = match &args.template {
        Some(engine) => fetcher.render(&source, engine, variables)?,
        None => fetcher.fetch(&source)?,
    };
    let content = content.read(state.view)?.into_owned();
    let file = TextFile::decode(source.shown().as_ref(), Some(content), None)?.of_lines()?;
    Ok(file.text.lines().flat_map(|line| [line, "\n"]).collect())
}

fn file(state: Observer<'_>, args: File) -> Planned<'_> {
    let user = args.user.clone();
    let tab = Tab::read(state, user.clone())?;
    if !args.replace && !tab.text.is_empty() {
        return Ok(Plan::nothing(format!("User {user} already has a crontab. No changes made")));
    }
    let text = wanted_text(state, args)?;
    if text == tab.text {
        return Ok(Plan::nothing(format!("Crontab for user {user} is in the correct state")));
    }
    // Salt shows a missing crontab as one blank line.
    let diff = unified_diff(if tab.text.is_empty() { "\n" } else { &tab.text }, &text);
    let diff = stray::shown(&diff).into_owned();
    let preview = format!("The following values are set to be changed:\ndiff: {diff}\n");
    let done = Outcome::changed(format!("Crontab for user {user} was updated"), map! { "diff" => diff });
    Ok(tab.replace(text, preview, done, format!("Unable to update user {user} crontab. Error: ")))
}
