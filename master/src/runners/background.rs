//! Starting a runner for a client that wants only the id of its job, and follows that by itself.

use std::sync::Arc;

use natron_bus::client::ClientReply;
use natron_jobs::ClearResult;
use natron_model::{Call, CallError, CallResult, Jid};
use natron_secrets::Redacted;
use natron_value::map;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{Caller, Identity, RunnerContext};
use crate::Master;
use crate::access::{MasterFunction, User};

const ROOM_FOR_REMARKS: usize = 1024;

/// For a runner that starts a job. Gives that job's id, or the runner's result if it has ended without one.
pub async fn start_job(master: &Arc<Master>, call: Call, user: User) -> anyhow::Result<Result<Jid, ClearResult>> {
    let (progress, news) = mpsc::channel(ROOM_FOR_REMARKS);
    let caller = Caller::new(master, user, Some(progress));
    first_job(news, super::start(master, MasterFunction::Runner, call, caller, None)?).await
}

/// Runs the function itself as a job of the history, and gives that job's id.
pub async fn start_recorded(
    master: &Arc<Master>,
    kind: MasterFunction,
    call: Call,
    user: User,
) -> anyhow::Result<CallResult<Jid>> {
    user.authorise_call(kind, &call)?;
    let place = master.access.place_for_runner(&user)?;
    let (progress, news) = mpsc::channel(ROOM_FOR_REMARKS);
    let context =
        RunnerContext::new(master, tokio::runtime::Handle::current(), Caller::new(master, user, Some(progress)));
    let running = tokio::task::spawn_blocking(move || {
        let _place = place;
        match kind {
            MasterFunction::Runner => context.run_recorded(&call),
            MasterFunction::Wheel => context.record_wheel(&call),
        }
    });
    let no_job = |ended: CallResult<()>| ended.err().unwrap_or_else(|| CallError::failed("it has ended without a job"));
    Ok(first_job(news, running).await?.map_err(no_job))
}

async fn first_job<T>(mut news: mpsc::Receiver<ClientReply>, running: JoinHandle<T>) -> anyhow::Result<Result<Jid, T>> {
    // The channel closes when the runner ends.
    while let Some(reply) = news.recv().await {
        if let ClientReply::Started { jid, .. } = reply {
            return Ok(Ok(jid));
        }
    }
    Ok(Err(running.await?))
}

impl RunnerContext {
    /// Its end is also told under Salt's tag for wheel functions.
    fn record_wheel(&self, call: &Call) -> CallResult<()> {
        if super::wheel::returns_private_key(&call.function) {
            return Err(CallError::arguments(
                "the private key would be lost, since none is stored; use the client 'wheel'",
            ));
        }
        let shown = Call { function: format!("wheel.{}", call.function), ..call.clone() };
        let id = Identity::of(&self.master)?.id.clone();
        let (jid, result) = self.record(id, &shown, |within, _| within.run(MasterFunction::Wheel, call))?;
        let mut data =
            Redacted::by_shape(map! { "fun" => shown.function, "jid" => &jid, "user" => self.caller.user.name() });
        data.edit(&result, |data, result| {
            data.update(&map! { "return" => result.value.to_value(), "success" => result.retcode == 0 });
        });
        self.wait(self.master.ledger.ask(move |_, batch| batch.publish(format!("salt/wheel/{jid}/ret"), || data)))
    }
}
