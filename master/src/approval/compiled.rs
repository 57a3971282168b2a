//! Noting the changes of grains that a compile asks for.
//!
//! A minion can ask for any SLS, with any grains and any `pillar=`. So a compile counts as the master's order only if
//! the top file or a job chose its states, and only as far as it comes out the same from what the master knows itself.

use natron_bus::ask::Rendered;
use natron_bus::minion::{Compile, MinionReport};
use natron_inputs::Compiled;
use natron_model::{Answer, Call, Facts, Jid, Layer, MinionId, PillarRequest, Selection};
use natron_store::{ApprovalWrite, GrainOrder, Standing};
use natron_value::{Map, Value};

use super::orders::{holds_in, orders_of_call, orders_of_chunk};
use crate::Master;
use crate::ledger::applies_states;
use crate::pinned::Pinned;
use crate::render::{self, StatesWork};

/// A compile that a minion has asked for.
pub struct Compilation<'a> {
    pub master: &'a Master,
    pub pinned: &'a Pinned,
    pub minion: &'a MinionId,
    pub report: &'a MinionReport,
    pub jid: &'a Jid,
    pub compile: &'a Compile,
}

impl Compilation<'_> {
    /// Must be done before the minion gets `compiled`. Gives the orders that are new.
    pub async fn note_orders(&self, compiled: &Rendered<Compiled>) -> anyhow::Result<Vec<GrainOrder>> {
        let mut wanted = orders_in(compiled);
        if wanted.is_empty() || self.compile.request.layer != Layer::Low || is_dry(&self.compile.opts) {
            return Ok(Vec::new());
        }
        let approval = super::approved_grains(self.master, self.minion, &self.report.grains).await?;
        wanted.retain(|order| !holds_in(order, &approval.grains) && !approval.orders.contains(order));
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let job = tokio::task::block_in_place(|| self.running_job())?;
        if !is_chosen_by_master(&self.compile.request.selection, job.as_ref()) {
            return Ok(Vec::new());
        }
        let overrides = job.as_ref().and_then(|call| call.kwargs.get("pillar")?.as_map().cloned());
        let Some(trusted) = self.compile_again(approval.grains, overrides.unwrap_or_default()).await else {
            return Ok(Vec::new());
        };
        let mut confirmed = orders_in(&trusted);
        confirmed.retain(|order| wanted.contains(order));
        super::write(self.master, self.minion, confirmed.iter().cloned().map(ApprovalWrite::Order).collect()).await?;
        Ok(confirmed)
    }

    /// The call of the job, if it is one of the master's that is applying states on this minion.
    fn running_job(&self) -> anyhow::Result<Option<Call>> {
        let store = &self.master.store;
        if store.standing(self.jid, self.minion)? != Some(Standing::Running) {
            return Ok(None);
        }
        let call = store.job(self.jid)?.map(|job| job.order.into_inner().call);
        Ok(call.filter(|call| applies_states(&call.function) && !call.asks_for_dry_run()))
    }

    /// `None` if the tree does not compile with these.
    async fn compile_again(&self, grains: Map, overrides: Map) -> Option<Rendered<Compiled>> {
        let Compilation { master, pinned, report, compile, .. } = self;
        let request = PillarRequest { overrides, ..compile.pillar.clone() };
        let pillar = render::pillar_for_grains(master, pinned, report, request, &grains).await.ok()?;
        let overridden = compile.overridden.clone().unwrap_or_default();
        let claimed = Facts { grains, pillar, opts: compile.opts.clone(), overridden };
        let facts = render::state_facts(&master.config, report, claimed);
        let answers = compile.answers.iter().map(|answer| Answer { grains: None, ..answer.clone() }).collect();
        let work = StatesWork { request: compile.request.clone(), moment: compile.moment, answers };
        master.workers.run(pinned.states(master).await.ok()?, facts, work).await.ok()
    }
}

fn orders_in(compiled: &Rendered<Compiled>) -> Vec<GrainOrder> {
    match compiled {
        Rendered::Done(compiled) => {
            compiled.low().into_iter().flat_map(|low| &low.chunks).flat_map(orders_of_chunk).collect()
        }
        Rendered::Suspended(call) => orders_of_call(call),
    }
}

fn is_dry(options: &Map) -> bool {
    options.get("test").is_some_and(Value::is_truthy)
}

fn is_chosen_by_master(selection: &Selection, job: Option<&Call>) -> bool {
    let argument = |position: usize, name: &str| job.and_then(|call| call.args.get(position).or(call.kwargs.get(name)));
    match selection {
        Selection::Top(None) => true,
        Selection::Top(Some(path)) => argument(0, "topfn").is_some_and(|given| given.to_string() == *path),
        Selection::High(data) => argument(0, "data").and_then(Value::as_map) == Some(data),
        Selection::Sls(names) => {
            let position = usize::from(job.is_some_and(|call| call.function == "state.sls_id"));
            let lists: Vec<_> =
                argument(position, "mods").into_iter().flat_map(Value::one_or_many).map(Value::to_string).collect();
            let given: Vec<_> = lists.iter().flat_map(|list| list.split(',')).map(str::trim).collect();
            names.iter().all(|name| given.contains(&name.as_str()))
        }
    }
}
