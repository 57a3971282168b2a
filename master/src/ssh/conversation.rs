//! One job on one agent.
//!
//! The host is trusted no more than a minion is. It goes by its id in the roster, whatever it claims.

use std::time::Duration;

use anyhow::{Context, bail};
use natron_bus::agent::{Purpose, Setup};
use natron_bus::client::Update;
use natron_bus::minion::{FromMaster, FromMinion, JobRequest, MinionReport, Offer, Reply, Starter};
use natron_bus::{HANDSHAKE_TIME, Timing};
use natron_jobs::{ClearResult, FullResult, JobResult};
use natron_model::{Call, Jid, JobStatus, Verdict};
use natron_secrets::{Secrets, Sensitive};
use natron_value::Map;
use tokio::time::timeout;

use super::enrol::PinnedKey;
use super::session::Session;
use super::{AgentTask, Host, News, Operator, bootstrap, grains, not_connected};
use crate::ledger::{HeldReport, Link};
use crate::link::{LONGEST_ACTIVITY, MinionConnection, vouch_for};
use crate::requests::Requests;
use crate::{approval, render};

/// How long an agent may take to leave once its result has come. It may have a reboot to start, or its folder to wipe.
const LEAVING_TIME: Duration = Duration::from_secs(30);
const MOST_EARLIER_JOBS: usize = 100;

/// It outlives the connection, so that it can say what is known of a job that was cut off.
pub struct Conversation<'a> {
    operator: &'a Operator,
    host: &'a Host,
    /// The host's latest grains. From the offer on there are some, and the job may have started.
    grains: Option<Map>,
    activity: Option<String>,
    result: Option<FullResult>,
    pinned_key: Option<PinnedKey>,
}

struct Introduced {
    connection: MinionConnection,
    report: HeldReport,
    place: bootstrap::Place,
}

impl<'a> Conversation<'a> {
    pub fn new(operator: &'a Operator, host: &'a Host) -> Conversation<'a> {
        Conversation { operator, host, grains: None, activity: None, result: None, pinned_key: None }
    }

    pub async fn hold(&mut self, session: &mut Session) -> anyhow::Result<()> {
        let Conversation { operator, host, .. } = *self;
        let Operator { master, jid, .. } = operator;
        self.show_progress(None);
        let Introduced { mut connection, report, place } = match self.introduce(session).await {
            Ok(introduced) => introduced,
            Err(error) => return Err(session.explain(error).await),
        };
        session.errors.start_logging();
        let link = Link { minion: host.id.clone(), key: connection.peer_key(), sender: connection.sender() };
        let call = match &operator.task {
            AgentTask::Call(call) => call.clone(),
            // All that it takes is the grains.
            AgentTask::Approve(_) => Call::new("test.ping"),
            AgentTask::Enrol(enrolment) => {
                let address = enrolment.master_address(host, place.own_address)?;
                let pinned = self.pinned_key.insert(enrolment.pin(&host.id, link.key).await?);
                enrolment.call(master, host, &address, &place.executable, pinned)
            }
        };
        let claimed = report.grains();
        grains::approve_given(master, host, &claimed, &call).await.context("The host's grains cannot be noted")?;

        let heartbeat = master.config.heartbeat_interval;
        connection.set_timing(Timing::with_heartbeat(heartbeat));
        let settings = render::shared_settings(&master.config);
        link.sender.send(&FromMaster::Welcome { settings, heartbeat, takes_run_records: true })?;
        let starter = Starter { user: operator.user.clone(), is_automatic: false };
        link.sender.send(&FromMaster::Offer(Offer { starter, ..Offer::new(jid.clone(), call) }))?;
        self.grains = Some(claimed);

        let mut requests = Requests::new(master.clone(), link, report);
        requests.pin(jid, operator.pinned.clone());
        let Err(error) = self.follow(&mut connection, &mut requests).await;
        drop(connection);
        if self.result.is_none() {
            return Err(session.explain(error.context("The connection was lost")).await);
        }
        if host.wipes && !session.wait_for_end().await {
            operator.remark(&host.id, "the agent did not confirm that its folder is wiped.").await;
        }
        Ok(())
    }

    async fn introduce(&self, session: &mut Session) -> anyhow::Result<Introduced> {
        let (stream, place) = bootstrap::start(session, self.host, &self.operator.agents, &self.setup()).await?;
        let introduction = async {
            let mut connection = MinionConnection::accept_trusted(stream, &self.operator.acceptor).await?;
            match timeout(HANDSHAKE_TIME, connection.receive()).await?? {
                FromMinion::Introduce { report, .. } => {
                    Ok(Introduced { connection, report: self.vouch_for(report)?, place })
                }
                _ => bail!("it did not introduce itself"),
            }
        };
        introduction.await.context("The agent did not take the job")
    }

    fn setup(&self) -> Setup {
        let purpose = match &self.operator.task {
            AgentTask::Enrol(enrolment) => enrolment.purpose(),
            _ => Purpose::Job,
        };
        let Host { id, minion_config, wipes, .. } = self.host;
        Setup { id: id.clone(), config: Sensitive::new(minion_config.clone()), wipes: *wipes, purpose }
    }

    /// The roster's word on the id and on its own grains is the last.
    fn vouch_for(&self, mut report: MinionReport) -> anyhow::Result<HeldReport> {
        report.grains.update(&self.host.given_grains());
        vouch_for(report, &self.host.id)
    }

    /// Goes on until the connection ends, also after the result, which a failed reboot replaces.
    async fn follow(
        &mut self,
        connection: &mut MinionConnection,
        requests: &mut Requests,
    ) -> anyhow::Result<std::convert::Infallible> {
        let own = &self.operator.jid;
        let sender = connection.sender();
        let mut earlier_jobs = 0;
        let mut deadline = None;
        loop {
            let message = match deadline {
                Some(deadline) => tokio::time::timeout_at(deadline, connection.receive()).await??,
                None => connection.receive().await?,
            };
            match message {
                FromMinion::Ask { serial, jid, request } if jid == *own && self.result.is_none() => {
                    match needs_daemon(&request) {
                        None => requests.answer(serial, jid, *request),
                        Some(what) => {
                            let reply = Box::new(Reply::failed(format!("{what} is not supported by natron-ssh")));
                            sender.send(&FromMaster::Reply { serial, reply })?;
                        }
                    }
                }
                FromMinion::Report(report) => {
                    requests.report = self.vouch_for(report)?;
                    self.grains = Some(requests.report.grains());
                }
                FromMinion::Progress { activity, .. } => {
                    self.activity = Some(activity.chars().take(LONGEST_ACTIVITY).collect());
                    self.show_progress(self.activity.clone());
                }
                FromMinion::Finished { jid, mut result } if jid == *own => {
                    result.redacted.distrust_status();
                    requests.withdraw_grain_orders(own).await;
                    self.result = Some(requests.finish(own, result));
                    deadline.get_or_insert(tokio::time::Instant::now() + LEAVING_TIME);
                    sender.send(&FromMaster::Stored(jid))?;
                }
                FromMinion::Finished { jid, result } if earlier_jobs < MOST_EARLIER_JOBS => {
                    earlier_jobs += 1;
                    self.operator.remark(&self.host.id, &tell_of_earlier(&jid, &result.redacted)).await;
                    sender.send(&FromMaster::Stored(jid))?;
                }
                _ => bail!("the agent broke the protocol"),
            }
        }
    }

    /// News of progress is dropped while the operator's terminal is behind.
    fn show_progress(&self, activity: Option<String>) {
        let _ = self.operator.news.try_send(News::Update(Update::Running { minion: self.host.id.clone(), activity }));
    }

    /// `reason` says why the conversation has ended, if that was too early.
    pub async fn into_result(self, reason: &str) -> FullResult {
        let Conversation { operator, host: Host { id, .. }, grains, activity, result, pinned_key } = self;
        let Operator { master, jid, user, task, .. } = operator;
        let Some(grains) = grains else { return not_connected(reason) };
        grains::note(master, id, &grains).await;
        let Some(mut result) = result else {
            let last_heard = activity.map(|activity| format!(" It was last at {activity}.")).unwrap_or_default();
            let known = format!(
                "{reason}\nJob {jid} may have changed the host, and may still be running there.{last_heard} The next \
                 natron-ssh to {id} after its end says how it ended."
            );
            return JobResult::missing(JobStatus::Interrupted, known.trim_start()).into();
        };
        if let Some(pinned_key) = pinned_key {
            pinned_key.add_to(&mut result);
        }
        match task {
            AgentTask::Approve(approve) if result.redacted.status == JobStatus::Succeeded => {
                match approval::approve(master, id, grains, user, approve.test).await {
                    Ok(changes) => FullResult::new(ClearResult::returned(changes, 0), &Secrets::default().redactor()),
                    Err(error) => JobResult::failed(format!("ERROR: {error:#}")).into(),
                }
            }
            _ => result,
        }
    }
}

/// What a request is for, if only a master with a fleet could answer it.
fn needs_daemon(request: &JobRequest) -> Option<&'static str> {
    use JobRequest::*;
    match request {
        Outline | Files(_) | Pillar(_) | ExplainPillar(..) | ForgetPillar => None,
        Compile(_) | Resume(..) | Answers(..) => None,
        GetMine(_) | ChangeMine(_) => Some("the mine"),
        Event(_) => Some("sending events"),
        Publish(_) => Some("publishing"),
        Runner(_) => Some("asking the master for a runner or for a token of Vault"),
        _ => Some("this request to the master"),
    }
}

fn tell_of_earlier(jid: &Jid, result: &JobResult) -> String {
    let mut text = format!("job {jid}, whose connection was lost, has ended: {}.", result.status.name());
    if let Some(record) = result.value.as_run() {
        let changed = record.states.iter().filter(|state| state.has_changed_host()).count();
        let failed = record.states.iter().filter(|state| state.verdict == Verdict::Failed).count();
        text += &format!(" Of {} states, {changed} changed the host and {failed} failed.", record.states.len());
    }
    if result.is_at_work {
        text += " Commands that it started are still running.";
    }
    text
}
