//! The agent of `natron-ssh`: a minion for the length of one job, whose master is at the other end of an ssh session.
//!
//! It starts in a private folder, where it keeps what a minion keeps, for each id that the host is called by.

mod enrolment;

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use natron_bus::agent::{MARK, Purpose, Setup, greeting};
use natron_bus::minion::{FromMaster, FromMinion, Offer};
use natron_bus::{Connector, KeyPair, Stream, local};
use natron_config::{MinionConfig, create_data_dir};
use natron_domains::power::DeferredReboot;
use natron_fileserver::DiskCache;
use natron_jobs::{FullResult, JobResult};
use natron_model::Jid;
use natron_value::yaml;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use tokio::net::unix::pipe;

use crate::call::line::{self, DirectLine, Welcomed};
use crate::daemon::{CACHE_AGE, DaemonClient};
use crate::job::{Assignment, JobContext};
use crate::job_process::{note_failed_reboot, sendable};
use crate::journal::{Journal, JournalEntry};
use crate::master::RemoteMaster;
use crate::profile::Profile;
use crate::session::Session;
use crate::uplink::MasterConnection;

/// Talks on standard input and output. The job goes on if the connection is lost, and the next agent tells its end.
pub fn run_agent() -> anyhow::Result<()> {
    // A kill finds the job's commands by their session. sshd may have made this process the leader of one already.
    let _ = nix::unistd::setsid();
    let folder = std::env::current_dir()?;
    let home = std::env::var_os("HOME").unwrap_or_default();
    std::env::set_current_dir(home).or_else(|_| std::env::set_current_dir("/"))?;

    let (mut incoming, mut outgoing) = take_standard_streams()?;
    outgoing.write_all(format!("\n{MARK}{}\n", greeting()).as_bytes())?;
    let setup: Setup = local::read(&mut incoming)?;
    let in_use = File::open(&folder).and_then(|opened| opened.lock_shared().map(|()| opened));
    let in_use = in_use.ok().filter(|_| folder.exists()).context("another job has just wiped the agent's folder")?;
    let served = serve(&folder, &setup, incoming, outgoing);
    if setup.wipes {
        wipe(&folder, &in_use).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    served
}

/// A job that is still at work, under any id, keeps its files.
fn wipe(folder: &Path, in_use: &File) -> std::io::Result<()> {
    in_use.unlock()?;
    if in_use.try_lock().is_err() {
        tracing::warn!("{} was not wiped, since another job is using it", folder.display());
        return Ok(());
    }
    natron_fs::remove_tree(folder)
}

/// Leaves `/dev/null` in their place, so that no command can read from the connection or write to it.
fn take_standard_streams() -> anyhow::Result<(File, File)> {
    let incoming = std::io::stdin().as_fd().try_clone_to_owned()?;
    let outgoing = std::io::stdout().as_fd().try_clone_to_owned()?;
    let nothing = natron_fs::open_private("/dev/null", false)?;
    nix::unistd::dup2_stdin(&nothing)?;
    nix::unistd::dup2_stdout(&nothing)?;
    Ok((incoming.into(), outgoing.into()))
}

fn serve(folder: &Path, setup: &Setup, incoming: File, outgoing: File) -> anyhow::Result<()> {
    if setup.purpose != Purpose::Job {
        enrolment::check_host()?;
    }
    let key = if setup.purpose == Purpose::Enrolment { enrolment::minion_key()? } else { KeyPair::generate() };
    let profile = Profile::collect(&configure(folder, setup)?)?;

    let runtime = line::runtime()?;
    let (welcomed, offer) = runtime.block_on(take_offer(&key, &profile, incoming, outgoing))?;
    let (line, settings) = DirectLine::over(runtime, welcomed, &profile, offer.jid.clone());
    let Offer { jid, call, starter, .. } = offer;
    let assignment = Assignment { starter, ..Assignment::new(jid, call.into_exposed(), profile.clone(), settings) };
    let job = AgentJob { line: Arc::new(line), journal: Journal::new(&profile.data_dir), assignment };
    job.hand_in_earlier_results();
    DiskCache::new(RemoteMaster::cache_dir(&profile.data_dir)).prune(CACHE_AGE);
    job.run();
    Ok(())
}

/// Writes the config of this id, and loads it as any minion does.
fn configure(folder: &Path, setup: &Setup) -> anyhow::Result<MinionConfig> {
    let own = folder.join("minions").join(setup.id.as_str());
    let mut settings = setup.config.expose().clone();
    settings.insert("id", &setup.id);
    settings.insert("root_dir", own.as_path());
    create_data_dir(&own)?;
    let text = yaml::dump(&settings.into(), &yaml::Style::default());
    natron_fs::write_whole(&own.join("minion"), text.as_bytes())?;
    // The source around an error may hold a secret, and the operator has never seen this file.
    let config = MinionConfig::load(&own).map_err(|errors| {
        let messages: Vec<_> = errors.0.into_iter().map(|error| error.message).collect();
        anyhow::anyhow!("minion_opts: {}", messages.join("; "))
    })?;
    config.common.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    create_data_dir(&config.common.data_dir)?;
    Ok(config)
}

async fn take_offer(
    key: &KeyPair,
    profile: &Profile,
    incoming: File,
    outgoing: File,
) -> anyhow::Result<(Welcomed, Offer)> {
    // Some ssh servers give sockets in place of pipes, and those are read and written alike.
    for end in [&incoming, &outgoing] {
        fcntl(end, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    }
    let stream =
        Stream::Pipes(pipe::Receiver::from_file_unchecked(incoming)?, pipe::Sender::from_file_unchecked(outgoing)?);
    let connection = MasterConnection::connect(stream, &Connector::new(key)?, |_| true).await?;
    let mut welcomed = line::introduce(connection, profile).await?;
    match welcomed.connection.receive().await? {
        FromMaster::Offer(offer) => Ok((welcomed, offer)),
        _ => bail!("natron-ssh offered no job"),
    }
}

struct AgentJob {
    line: Arc<DirectLine>,
    journal: Journal,
    assignment: Assignment,
}

impl AgentJob {
    /// Tells what has come of the jobs whose connection was lost.
    fn hand_in_earlier_results(&self) {
        let has_ended = |jid: &Jid| *jid != self.assignment.jid && !self.journal.is_running(jid);
        for jid in self.journal.jids().into_iter().filter(has_ended) {
            self.hand_in(&jid, self.journal.result(&jid, "The agent stopped").into());
        }
    }

    /// A result that does not arrive stays in the journal.
    fn hand_in(&self, jid: &Jid, result: FullResult) {
        if self.line.hand_in(&FromMinion::Finished { jid: jid.clone(), result }, Duration::MAX) {
            self.journal.forget(jid);
        }
    }

    fn run(&self) {
        let Assignment { jid, call, .. } = &self.assignment;
        let function = call.function.clone();
        let entry = JournalEntry { jid: jid.clone(), function, pid: std::process::id(), local_job: None };
        let _entry = match self.journal.begin(&entry) {
            Ok(entry) => entry,
            Err(error) => {
                let reason = format!("ERROR: the job was not started, since it could not be journalled: {error}");
                let message = FromMinion::Finished { jid: jid.clone(), result: JobResult::failed(reason).into() };
                self.line.hand_in(&message, Duration::MAX);
                return;
            }
        };
        let session = self.session();
        // As with salt-ssh, every job has the tree's Python. A function that needs what is missing fails by itself.
        if let Err(error) = crate::python::sync_for_states(&session, None) {
            tracing::warn!("the tree's Python was not synced: {error}");
        }
        let reported = self.report_new_grains(&session, &self.assignment.profile);
        DeferredReboot::allow(&session.host);
        let mut result = session.run(call);
        self.report_new_grains(&session, &reported);

        crate::shorten::for_message(&mut result, &call.function);
        let mut result = sendable(result);
        self.journal.finish(jid, &result.redacted).unwrap_or_else(|error| tracing::error!("job {jid}: {error}"));
        // A reboot ends the connection, so the result goes first, and is corrected if need be.
        self.hand_in(jid, result.clone());
        if DeferredReboot::take(&session.host)
            && let Err(error) = DeferredReboot::carry_out(&session.host)
        {
            note_failed_reboot(&mut result, &error.to_string());
            self.hand_in(jid, result);
        }
    }

    fn session(&self) -> Arc<Session> {
        let data_dir = &self.assignment.profile.data_dir;
        let line = self.line.clone();
        let jid = self.assignment.jid.clone();
        let tell_progress = move |activity| line.tell(&FromMinion::Progress { jid: jid.clone(), activity });
        let daemon = DaemonClient::for_agent(data_dir, Box::new(tell_progress));
        let master = Arc::new(RemoteMaster::new(self.line.clone(), data_dir));
        Session::new(JobContext::new(&self.assignment, master, daemon), "salt-call")
    }

    /// Gives the profile that the master now knows.
    fn report_new_grains(&self, session: &Session, reported: &Arc<Profile>) -> Arc<Profile> {
        let current = session.job.profile.lock().clone();
        if !Arc::ptr_eq(&current, reported) {
            self.line.tell(&FromMinion::Report(current.report()));
        }
        current
    }
}
