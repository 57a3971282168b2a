//! `cron.*`.

use natron_engine::Context;
use natron_host::Host;
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Value, map};

use super::client::{install_crontab, read_crontab};
use super::crontab::Crontab;
use super::job::{CronJob, CronSchedule};
use crate::support::fields::Edit;
use crate::support::text::{TextFile, shown};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(raw_cron).add(list_tab).add(get_entry).add(write_cron_file);
    registry.add(set_job).add(set_special).add(rm_job).add(rm_special).add(set_env).add(rm_env);
}

arguments! {
    /// A user's crontab as text.
    #[nature(read_only)]
    struct RawCron for "cron.raw_cron" {
        /// Whose crontab.
        user: String,
    }

    /// A user's crontab: the lines above the marker (`pre`), and the managed `crons`, `special` and `env`.
    #[nature(read_only)]
    struct ListTab for "cron.list_tab" | "cron.ls" {
        /// Whose crontab.
        user: String,
    }

    /// One managed job, or `False`.
    #[nature(read_only)]
    struct GetEntry for "cron.get_entry" {
        /// Whose crontab.
        user: String,
        /// The job's identifier.
        identifier: Option<String>,
        /// The job's command, if there is no `identifier`.
        cmd: Option<String>,
    }

    /// Replaces a user's crontab with a local file.
    struct WriteCronFile for "cron.write_cron_file" {
        /// Whose crontab.
        user: String,
        /// The file.
        path: String,
    }

    /// Adds or updates a job. Returns `new`, `updated` or `present`.
    struct SetJob for "cron.set_job" {
        /// Whose crontab.
        user: String,
        /// The minute, or `random`.
        minute: String,
        /// The hour, or `random`.
        hour: String,
        /// The day of the month, or `random`.
        daymonth: String,
        /// The month, or `random`.
        month: String,
        /// The day of the week, or `random`.
        dayweek: String,
        /// The command.
        cmd: String,
        /// Whether the job is switched off.
        commented: bool = false,
        /// Text for the line above the job.
        comment: Option<String>,
        /// What the job is known by when its command changes.
        identifier: Option<String>,
    }

    /// Adds or updates a job with a schedule such as `@reboot`. Returns `new`, `updated` or `present`.
    struct SetSpecial for "cron.set_special" {
        /// Whose crontab.
        user: String,
        /// The schedule.
        special: String,
        /// The command.
        cmd: String,
        /// Whether the job is switched off.
        commented: bool = false,
        /// Text for the line above the job.
        comment: Option<String>,
        /// What the job is known by when its command changes.
        identifier: Option<String>,
    }

    /// Removes a job. Returns `removed` or `absent`.
    struct RmJob for "cron.rm_job" | "cron.rm" {
        /// Whose crontab.
        user: String,
        /// The command.
        cmd: String,
        /// Only if the job has this minute.
        minute: Option<String>,
        /// Only if it has this hour.
        hour: Option<String>,
        /// Only if it has this day of the month.
        daymonth: Option<String>,
        /// Only if it has this month.
        month: Option<String>,
        /// Only if it has this day of the week.
        dayweek: Option<String>,
        /// The job's identifier, if it has one.
        identifier: Option<String>,
    }

    /// Removes a job with a schedule such as `@reboot`. Returns `removed` or `absent`.
    struct RmSpecial for "cron.rm_special" {
        /// Whose crontab.
        user: String,
        /// The command.
        cmd: String,
        /// Only if the job has this schedule.
        special: Option<String>,
        /// The job's identifier, if it has one.
        identifier: Option<String>,
    }

    /// Sets a variable in a crontab. Returns `new`, `updated` or `present`.
    struct SetEnv for "cron.set_env" {
        /// Whose crontab.
        user: String,
        /// The variable.
        name: String,
        /// Its value.
        value: Option<String>,
    }

    /// Removes a variable from a crontab. Returns `removed` or `absent`.
    struct RmEnv for "cron.rm_env" {
        /// Whose crontab.
        user: String,
        /// The variable.
        name: String,
    }
}

/// Edits a user's crontab, and gives Salt's word for what became of the entry.
fn edit(
    host: &Host,
    user: &str,
    if_unchanged: &'static str,
    change: impl FnOnce(&mut Crontab) -> CallResult<Edit>,
) -> CallResult<&'static str> {
    let mut tab = Crontab::parse(&read_crontab(host, user)?);
    let answer = match change(&mut tab)? {
        Edit::None => return Ok(if_unchanged),
        Edit::Added => "new",
        Edit::Updated => "updated",
        Edit::Removed => "removed",
    };
    install_crontab(host, user, &tab.to_string())?;
    Ok(answer)
}

fn raw_cron(context: &Context, args: RawCron) -> CallResult<Value> {
    read_crontab(&context.host, &args.user).map(shown)
}

fn list_tab(context: &Context, args: ListTab) -> CallResult<Value> {
    let tab = Crontab::parse(&read_crontab(&context.host, &args.user)?);
    let jobs = |special| tab.jobs().filter(|job| job.is_special() == special).map(CronJob::describe).collect::<Value>();
    let env: Value = tab.variables().map(|(name, value)| map! { "name" => name, "value" => value }).collect();
    let unmanaged: Value = tab.unmanaged().collect();
    Ok(shown(map! { "pre" => unmanaged, "crons" => jobs(false), "special" => jobs(true), "env" => env }))
}

fn get_entry(context: &Context, GetEntry { user, identifier, cmd }: GetEntry) -> CallResult<Value> {
    let is_it = |job: &&CronJob| {
        if identifier.is_some() { job.identifier == identifier } else { cmd.as_ref() == Some(&job.command) }
    };
    let tab = Crontab::parse(&read_crontab(&context.host, &user)?);
    Ok(tab.jobs().find(is_it).map_or(false.into(), |job| shown(job.describe())))
}

fn write_cron_file(Context { host, .. }: &Context, WriteCronFile { user, path }: WriteCronFile) -> CallResult<bool> {
    let file = TextFile::read(host, &path)?;
    if !file.exists {
        return Err(CallError::failed(format!("{path}: No such file")));
    }
    install_crontab(host, &user, &file.text).map(|()| true)
}

fn set(context: &Context, user: &str, job: CronJob) -> CallResult<&'static str> {
    edit(&context.host, user, "present", |tab| tab.set_job(job))
}

fn set_job(context: &Context, args: SetJob) -> CallResult<&'static str> {
    let schedule = CronSchedule::Times([args.minute, args.hour, args.daymonth, args.month, args.dayweek]);
    let SetJob { cmd: command, commented: disabled, comment, identifier, .. } = args;
    set(context, &args.user, CronJob { schedule, command, identifier, comment, disabled })
}

fn set_special(context: &Context, args: SetSpecial) -> CallResult<&'static str> {
    let SetSpecial { user, special, cmd: command, commented: disabled, comment, identifier } = args;
    set(context, &user, CronJob { schedule: CronSchedule::Special(special), command, identifier, comment, disabled })
}

fn remove(context: &Context, user: &str, change: impl FnOnce(&mut Crontab) -> Edit) -> CallResult<&'static str> {
    edit(&context.host, user, "absent", |tab| Ok(change(tab)))
}

fn rm_job(context: &Context, args: RmJob) -> CallResult<&'static str> {
    let wanted = [args.minute, args.hour, args.daymonth, args.month, args.dayweek];
    let fits = |(wanted, time): (&Option<String>, &String)| {
        wanted.as_ref().is_none_or(|wanted| wanted == time || wanted == "random" && time != "*")
    };
    let admits =
        |job: &CronJob| matches!(&job.schedule, CronSchedule::Times(times) if wanted.iter().zip(times).all(fits));
    remove(context, &args.user, |tab| tab.remove_job(&args.cmd, args.identifier.as_deref(), admits))
}

fn rm_special(context: &Context, args: RmSpecial) -> CallResult<&'static str> {
    let wanted = args.special.map(CronSchedule::Special);
    let admits = |job: &CronJob| wanted.as_ref().map_or(job.is_special(), |wanted| job.schedule == *wanted);
    remove(context, &args.user, |tab| tab.remove_job(&args.cmd, args.identifier.as_deref(), admits))
}

fn set_env(context: &Context, args: SetEnv) -> CallResult<&'static str> {
    edit(&context.host, &args.user, "present", |tab| tab.set_variable(&args.name, args.value.as_deref()))
}

fn rm_env(context: &Context, args: RmEnv) -> CallResult<&'static str> {
    remove(context, &args.user, |tab| tab.remove_variable(&args.name))
}
