//! One job: how far it has come, and what it gave.

mod actions;
mod progress;
mod results;

use axum::extract::Path;
use maud::{Markup, html};
use natron_model::{Call, Jid, MinionId};
use natron_store::{JobRecord, Standing};
use tokio::task::block_in_place;

pub use self::actions::{cancel, undo};
pub use self::results::show_result;
use super::address::Address;
use super::command::Command;
use super::page::{Page, Problem, Section, Shown};
use super::visitor::Visitor;
use super::widgets;
use super::{jobs, run};
use crate::access::MasterFunction::Runner;
use crate::ledger::{applies_states, is_own};

/// A job that the visitor may read.
struct Job {
    record: JobRecord,
    /// By id.
    standings: Vec<(MinionId, Standing)>,
}

pub async fn find(visitor: &Visitor, jid: &str) -> Shown<JobRecord> {
    let rights = visitor.rights_for(&Call::new("jobs.list_job").arg(jid)).await?;
    let jid: Jid = jid.parse().map_err(Problem::missing)?;
    let gone = "Finished jobs are kept for `keep_jobs_seconds`. What they changed stays under Changes.";
    let found = block_in_place(|| rights.find_job(visitor.master(), &jid))?;
    found.ok_or_else(|| Problem::missing(format!("There is no job {jid}. {gone}")))
}

impl Job {
    async fn find(visitor: &Visitor, jid: &str) -> Shown<Job> {
        let record = find(visitor, jid).await?;
        let standings = block_in_place(|| visitor.master().store.standings(&record.jid))?;
        Ok(Job { record, standings })
    }

    fn address(&self) -> Address {
        Address::of_job(&self.record.jid)
    }

    fn minions(&self, wanted: Standing) -> Vec<MinionId> {
        self.standings.iter().filter(|(_, standing)| *standing == wanted).map(|(id, _)| id.clone()).collect()
    }

    fn is_over(&self) -> bool {
        self.standings.iter().all(|(_, standing)| matches!(standing, Standing::Ended(_)))
    }

    fn is_dry_run(&self) -> bool {
        let call = &self.record.order.call;
        let nature = natron_catalogue::nature(&call.function);
        nature.is_dry_run || nature.runs_states && call.asks_for_dry_run()
    }
}

pub async fn show(visitor: Visitor, Path(jid): Path<String>) -> Shown {
    let job = Job::find(&visitor, &jid).await?;
    let JobRecord { created, order, .. } = &job.record;
    let store = &visitor.master().store;
    let progress = progress::show(&visitor, &job).await?;
    let groups = block_in_place(|| results::Groups::of(store, &job))?;
    let results = block_in_place(|| groups.show(&visitor, &job))?;
    let (cancellation, revisions) =
        block_in_place(|| (store.cancellation(&job.record.jid), store.revisions(&job.record.jid)));
    let content = html! {
        div #job data-live {
            header.heading {
                div {
                    h1.clamped { (jobs::call(order)) }
                    p.facts {
                        @if job.is_dry_run() { span.tag { "Preview: nothing is changed" } }
                        span.clamped { "on " code { (widgets::text(&order.target.expression)) } }
                        span { "by " (order.user) }
                        span { (widgets::moment(*created)) " UTC" }
                        @for revision in revisions? {
                            span { "at " code { (revision.reference) " " (revision.commit) } }
                        }
                        @if let Some(parent) = order.parents.last() {
                            (widgets::job_link(parent, html! { "a step of an orchestration" }))
                        }
                        @if let Some(cancellation) = cancellation? { span.tag { "cancelled by " (cancellation.user) } }
                    }
                }
                (buttons(&visitor, &job, groups.may_have_changed()))
            }
            (progress)
            (results)
        }
    };
    let page = Page::new(Section::Jobs, format!("{} · {jid}", order.call.function), content);
    let page = page.same_as(Command::runner("jobs.lookup_jid").word(&jid));
    Ok(if job.is_over() { page } else { page.live(1) })
}

fn buttons(visitor: &Visitor, job: &Job, may_have_changed: bool) -> Markup {
    let order = &job.record.order;
    let could_undo = may_have_changed && applies_states(&order.call.function) && !job.is_dry_run();
    let could_repeat = visitor.could_start_jobs() && !is_own(&job.record);
    html! {
        div.buttons {
            @if !job.is_over() {
                @if visitor.could_call(Runner, "jobs.cancel") {
                    form method="post" action=(job.address().below("cancel")) { button { "Cancel…" } }
                }
            } @else {
                @if could_undo && visitor.could_call(Runner, "jobs.undo") {
                    form method="post" action=(job.address().below("undo")) { button { "Undo…" } }
                }
                @if could_repeat { (run::buttons_to_repeat(visitor, &job.record)) }
            }
        }
    }
}
