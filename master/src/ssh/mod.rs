//! `natron-ssh`: a master for the length of one job, which reaches its hosts with the system's `ssh`.
//!
//! - `settings` and `roster` say which `host`s there are, and how to log in to each.
//! - `session` is one `ssh` process, and `askpass` gives it passwords.
//! - `bootstrap` starts one of the `agents` in that session, after an upload if the host lacks it.
//! - `conversation` gives the agent its job, and answers its requests as the daemon would. `grains` keeps forged
//!   grains from bringing it secrets, and `exposure` keeps the operator's files out of its reach.
//! - `enrol` is the job that installs a minion.

mod agents;
mod askpass;
mod bootstrap;
mod conversation;
mod enrol;
mod exposure;
mod grains;
mod host;
mod roster;
mod session;
mod settings;

use std::sync::Arc;

use natron_bus::client::Update;
use natron_bus::{Acceptor, KeyPair};
use natron_config::{MasterConfig, create_data_dir};
use natron_jobs::{FullResult, JobResult};
use natron_model::{Call, Jid, JobStatus, MinionId};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use self::agents::Agents;
pub use self::askpass::{ASKPASS_VARIABLE, answer_prompt};
use self::conversation::Conversation;
pub use self::enrol::{Enrol, Enrolment, PinKey};
pub use self::grains::Approve;
pub use self::host::Host;
pub use self::roster::{Roster, without_passwords};
use self::session::Session;
pub use self::settings::Settings;
use crate::pinned::Pinned;
use crate::stop::Stop;
use crate::{Master, daemon};

/// What is to be done on each host.
pub enum Task {
    /// A command for the login shell, which needs no agent.
    Raw(String),
    Agent(AgentTask),
}

pub enum AgentTask {
    Call(Call),
    Enrol(Enrolment),
    Approve(Approve),
}

pub struct Job {
    pub jid: Jid,
    /// Who has started it.
    pub user: String,
    pub hosts: Vec<Host>,
    pub task: Task,
    /// The roster and the `Saltfile`, which no host may read.
    pub private_files: Vec<std::path::PathBuf>,
}

/// What the operator hears while a job runs. Each host ends with one [`Update::Ended`].
pub enum News {
    Update(Update),
    Remark(String),
}

/// What all hosts of a job share, unless it is raw.
struct Operator {
    master: Arc<Master>,
    pinned: Arc<Pinned>,
    /// The TLS inside ssh needs a key, which nobody has to know beforehand.
    acceptor: Acceptor,
    agents: Agents,
    jid: Jid,
    user: String,
    task: AgentTask,
    news: mpsc::Sender<News>,
}

enum Work {
    Raw(String),
    Agent(Box<Operator>),
}

/// Runs a job to its end, or until SIGINT or SIGTERM.
pub fn run(
    config: MasterConfig,
    settings: &Settings,
    job: Job,
    mut hear: impl FnMut(News) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let Job { jid, user, hosts, task, private_files } = job;
    let places = Arc::new(Semaphore::new(settings.most_at_once()?));
    let runtime = daemon::runtime()?;
    let ran = runtime.block_on(async {
        let (news, mut heard) = mpsc::channel(256);
        let work = Arc::new(match task {
            Task::Raw(command) => Work::Raw(command),
            Task::Agent(task) => {
                create_data_dir(&config.common.data_dir)?;
                let keys = hosts.iter().filter_map(|host| host.key_file.clone());
                exposure::check(&config.common, private_files.into_iter().chain(keys))?;
                let agents = Agents::find(settings, &config.common.data_dir)?;
                let master = daemon::open(config, false)?;
                master.trees.update_remotes().await?;
                master.trees.warnings().into_iter().try_for_each(|warning| hear(News::Remark(warning)))?;
                let acceptor = Acceptor::new(&KeyPair::generate())?;
                let pinned = Arc::new(Pinned::of_both());
                Work::Agent(Operator { master, pinned, acceptor, agents, jid, user, task, news: news.clone() }.into())
            }
        });
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let stop = Arc::new(Stop::default());
        let mut visits = JoinSet::new();
        for host in hosts {
            let (work, places, stop, news) = (work.clone(), places.clone(), stop.clone(), news.clone());
            visits.spawn(async move {
                let result = match stop.unless_stopped(places.acquire()).await {
                    Ok(_place) => visit(&work, &host, &stop).await,
                    Err(reason) => JobResult::missing(JobStatus::Skipped, &reason).into(),
                };
                let _ = news.send(News::Update(Update::Ended { minion: host.id, result: Box::new(result) })).await;
            });
        }
        drop((work, news));
        loop {
            tokio::select! {
                heard = heard.recv() => match heard {
                    Some(news) => hear(news)?,
                    None => return Ok(()),
                },
                _ = interrupt.recv() => stop.trigger("natron-ssh was interrupted.".to_owned()),
                _ = terminate.recv() => stop.trigger("natron-ssh was told to end.".to_owned()),
            }
        }
    });
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    ran
}

async fn visit(work: &Work, host: &Host, stop: &Stop) -> FullResult {
    let command = match work {
        Work::Raw(command) => command,
        Work::Agent(_) => bootstrap::LOGIN_COMMAND,
    };
    let mut session = match Session::open(host, command) {
        Ok(session) => session,
        Err(error) => return not_connected(&format!("{error:#}")),
    };
    let operator = match work {
        Work::Raw(_) => {
            let ended = stop.unless_stopped(session.run_raw()).await;
            let ended = ended.and_then(|result| result.map_err(|error| format!("{error:#}")));
            return ended.unwrap_or_else(|reason| JobResult::missing(JobStatus::Interrupted, &reason).into());
        }
        Work::Agent(operator) => operator,
    };
    let mut conversation = Conversation::new(operator, host);
    let reason = match stop.unless_stopped(conversation.hold(&mut session)).await {
        Ok(Ok(())) => String::new(),
        Ok(Err(error)) => format!("{error:#}"),
        Err(reason) => reason,
    };
    conversation.into_result(&reason).await
}

/// The result of a host on which the job has not started, and never will.
pub fn not_connected(reason: &str) -> FullResult {
    JobResult::missing(JobStatus::NotConnected, reason).into()
}

impl Operator {
    async fn remark(&self, host: &MinionId, text: &str) {
        let _ = self.news.send(News::Remark(format!("{host}: {text}"))).await;
    }
}
