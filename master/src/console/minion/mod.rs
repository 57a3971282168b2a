//! One minion, on several tabs.

mod facts;
mod graph;
mod states;

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use maud::{Markup, html};
use natron_model::condition::Drift;
use natron_model::history::FleetStatus;
use natron_model::{Call, MinionId};
use tokio::task::block_in_place;

pub use self::facts::{grains, pillar, reveal_grains, reveal_pillar};
pub use self::states::states;
use super::address::Address;
use super::command::{Command, only};
use super::page::{Page, Problem, Section, Shown};
use super::visitor::Visitor;
use super::widgets::{self, Badge, Paging};
use super::{changes, jobs};
use crate::access::MasterFunction::Runner;
use crate::access::Rights;
use crate::api::Api;
use crate::history::ChangeSearch;
use crate::ledger::HeldReport;
use crate::status;

const TABS: [(&str, &str); 6] = [
    ("", "Overview"),
    ("changes", "Changes"),
    ("jobs", "Jobs"),
    ("grains", "Grains"),
    ("pillar", "Pillar"),
    ("states", "States"),
];
const RECENT: usize = 5;

/// The minion that an address names, if the visitor may know of it.
pub struct Minion {
    visitor: Visitor,
    rights: Rights,
    id: MinionId,
    /// Of this minion alone.
    status: FleetStatus,
    report: Option<HeldReport>,
}

impl FromRequestParts<Arc<Api>> for Minion {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, api: &Arc<Api>) -> Shown<Minion> {
        let visitor = Visitor::from_request_parts(head, api).await?;
        let Path(id) = Path::<String>::from_request_parts(head, api).await.map_err(Problem::missing)?;
        let id: MinionId = id.parse().map_err(Problem::missing)?;
        let rights = visitor.rights_for(&Call::new("fleet.status")).await?;
        // This comes first, so that a refusal does not tell whether the minion exists.
        if !rights.reaches(&id) {
            return Err(visitor.user.refusal("see this minion: no rule covers it").into());
        }
        let wanted = id.clone();
        let look =
            api.master.ledger.read(move |it| it.roster().has(&wanted).then(|| it.fleet.report(&wanted).cloned()));
        let report = look.await?.ok_or_else(|| Problem::missing(format!("No minion '{id}' has an accepted key.")))?;
        let status = status::report(&api.master, &rights, vec![id.clone()]).await?;
        Ok(Minion { visitor, rights, id, status, report })
    }
}

impl Minion {
    /// A tab that shows what a runner gives needs that runner, and the right to `function` on this minion.
    async fn require(&self, runner: &str, function: Option<&str>) -> Shown<()> {
        self.visitor.rights_for(&Call::new(runner)).await?;
        function.map_or(Ok(()), |function| self.visitor.require_on(&self.rights, &self.id, function))
    }

    fn may_run(&self, function: &str) -> bool {
        self.rights.may_read(&Call::new(function), &self.id)
    }

    fn run_address(&self, function: &str) -> Address {
        Address::to("run").with("tgt", only(&self.id).expression).with("tgt_type", "glob").with("fun", function)
    }

    fn history(&self) -> ChangeSearch {
        ChangeSearch { minions: Some(vec![self.id.clone()]), ..ChangeSearch::default() }
    }

    /// A problem with one tab leaves the way to the others.
    fn tab(&self, current: &str, command: Command, content: Shown<Markup>) -> Page {
        let home = Address::of_minion(&self.id);
        let heading = html! {
            header.heading {
                div #standing data-live {
                    h1.id { (self.id.as_str()) }
                    @for minion in &self.status.minions {
                        p.facts {
                            (Badge::of_status(minion.status))
                            @if minion.connected { span { "connected" } } @else { (Badge::OFFLINE) }
                            @if let Some(reason) = &minion.reason { span.clamped { (widgets::text(reason)) } }
                            @if let (Some(jid), Some(time)) = (&minion.jid, minion.last_run) {
                                span { "last run " (widgets::job_link(jid, widgets::ago(time))) }
                            }
                            @if let Some(revision) = &minion.revision { span { "at " code { (revision) } } }
                        }
                    }
                }
                @if self.visitor.could_start_jobs() && self.may_run("state.apply") {
                    div.buttons { a.button href=(self.run_address("state.apply")) { "Apply states…" } }
                }
            }
            nav.tabs aria-label="About this minion" {
                @for (path, name) in TABS {
                    @let link = if path.is_empty() { home.clone() } else { home.below(path) };
                    a href=(link) aria-current=[(path == current).then_some("page")] { (name) }
                }
            }
        };
        let title = if current.is_empty() { self.id.to_string() } else { format!("{} · {current}", self.id) };
        match content {
            Ok(content) => Page::new(Section::Fleet, title, html! { (heading) (content) }).same_as(command),
            Err(problem) => problem.within(Section::Fleet, &title, heading),
        }
    }
}

pub async fn overview(minion: Minion) -> Page {
    let command = Command::runner("fleet.status").targeting(Some(&only(&minion.id)));
    minion.tab("", command, summary(&minion)).live(10)
}

fn summary(minion: &Minion) -> Shown<Markup> {
    let Minion { visitor, rights, id, status, .. } = minion;
    let home = Address::of_minion(id);
    let is_held = status.minions.iter().any(|minion| minion.hold.is_some());
    Ok(html! {
        div #summary data-live {
            @for group in &status.failures {
                div.notice.bad {
                    h2 { "Its last run failed" @if let Some(state) = &group.cause.state { " at " (state.id) } }
                    p { (widgets::text(&group.cause.comment)) }
                    @if let Some(state) = &group.cause.state {
                        p.quiet { code { (state.function) } " " (state.place.as_deref().unwrap_or_default()) }
                    }
                }
            }
            @if is_held && minion.may_run("state.release") {
                p.notice { "While it is held, only the state runs that somebody types reach it. "
                    a href=(minion.run_address("state.release")) { "Release it…" } }
            }
            @if visitor.could_call(Runner, "history.drift") && minion.may_run("state.drift") {
                (drift(minion, &block_in_place(|| visitor.master().store.condition(id))?.drift))
            }
            @if visitor.could_call(Runner, "history.changes") {
                @let (list, _) = changes::found(visitor, rights, &ChangeSearch { limit: RECENT, ..minion.history() })?;
                section.card { header { h2 { "Latest changes" } a href=(home.below("changes")) { "All" } } (list) }
            }
            @if visitor.could_call(Runner, "jobs.list_jobs") {
                section.card {
                    header { h2 { "Latest jobs" } a href=(home.below("jobs")) { "All" } }
                    (jobs::paged(visitor, rights, Some(id), RECENT)?)
                }
            }
        }
    })
}

fn drift(minion: &Minion, all: &[Drift]) -> Markup {
    let (shown, pages) = Paging::at(&minion.visitor.here, 25).of(all);
    let rows = html! {
        thead { tr { th { "Since" } th { "What" } th { "State" } } }
        tbody.stacks {
            @for Drift { resource, since, expected, found, state } in shown {
                tr {
                    td.tight { (widgets::ago(*since)) }
                    td.main { div.line {
                        (widgets::resource(resource))
                        span.quiet { (widgets::text(&expected.differences(found).join(", "))) }
                    } }
                    td { span.id title=[&state.place] { (state.id) } }
                }
            }
        }
    };
    html! {
        section.card {
            header {
                h2 { "Drift" }
                @if all.is_empty() {
                    span.quiet { "It has reported nothing that differs from its last run." }
                } @else if minion.visitor.could_start_jobs() && minion.may_run("state.repair") {
                    div.buttons { a.button.small href=(minion.run_address("state.repair")) { "Repair…" } }
                }
            }
            @if !all.is_empty() { (widgets::table("Drift", rows)) (pages) }
        }
    }
}

pub async fn changes(minion: Minion) -> Page {
    let allowed = minion.require("history.changes", None).await;
    let list = allowed.and_then(|()| changes::paged(&minion.visitor, &minion.rights, minion.history()));
    let command = Command::runner("history.changes").targeting(Some(&only(&minion.id)));
    minion.tab("changes", command, list.map(|list| html! { section.card { (list) } }))
}

pub async fn jobs(minion: Minion) -> Page {
    let allowed = minion.require("jobs.list_jobs", None).await;
    let list = allowed.and_then(|()| jobs::of_minion(&minion.visitor, &minion.rights, &minion.id));
    let card = list.map(|list| html! { section.card #jobs data-live { (list) } });
    minion.tab("jobs", Command::runner("jobs.list_jobs"), card).live(5)
}
