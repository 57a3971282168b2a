//! The fleet: how many minions stand how, why those that failed did, and the list of them.

mod columns;
mod export;
mod selection;
mod trend;

use maud::{Markup, html};
use natron_model::history::{FailureGroup, MinionStatus, Status};

use self::columns::GrainColumns;
pub use self::export::export;
use self::selection::{Selection, cause_key};
pub use self::trend::take_samples;
use super::address::Address;
use super::command::Command;
use super::page::{Page, Section, SeeOther, Shown};
use super::visitor::Visitor;
use super::widgets::{self, Badge, Paging, counted, number};

const ROWS: usize = 50;
const CAUSES: usize = 5;

pub async fn lead_there() -> SeeOther {
    SeeOther(Address::to("fleet"))
}

pub async fn show(visitor: Visitor) -> Page {
    let form = filter(&visitor.here);
    match report(&visitor).await {
        Ok((content, command)) => {
            Page::new(Section::Fleet, "Fleet", html! { (form) (content) }).same_as(command).live(10)
        }
        Err(problem) => problem.within(Section::Fleet, "Fleet", form),
    }
}

fn filter(here: &Address) -> Markup {
    html! {
        h1 { "Fleet" }
        form.filter action="fleet" {
            (widgets::target_field(&here.query))
            (widgets::field(&here.query, "grains", "Grains as columns", "os, osrelease"))
            @for kept in ["status", "range"] {
                @if let Some(value) = here.query.get(kept) { input type="hidden" name=(kept) value=(value); }
            }
            button { "Show" }
        }
    }
}

async fn report(visitor: &Visitor) -> Shown<(Markup, Command)> {
    let here = &visitor.here;
    let selection = Selection::of(visitor).await?;
    let command = Command::runner("fleet.status").targeting(selection.target.as_ref());
    let all = &selection.status.minions;
    if all.is_empty() {
        let nothing = match selection.target {
            Some(_) => widgets::empty(
                "No minion matches",
                html! { "Try a wider target, or " a href="fleet" { "show all" } "." },
            ),
            None => {
                widgets::empty("No minions yet", html! { "Start one, and " a href="keys" { "accept its key" } "." })
            }
        };
        return Ok((html! { div #report data-live { (nothing) } }, command));
    }
    let listed = selection.listed(&here.query);
    let (rows, pages) = Paging::at(here, ROWS).of(&listed);
    let columns = GrainColumns::read(visitor, &selection.rights, rows).await?;
    let trend = trend::chart(visitor, &selection)?;
    let is_narrowed = here.query.has("status") || here.query.has("cause");
    let content = html! {
        div #report data-live {
            (tiles(here, all))
            div.pair { (trend) (failures(here, &selection.status.failures)) }
            section.card {
                header {
                    h2 { (counted(listed.len(), "minion")) }
                    @if is_narrowed {
                        a href=(here.with("status", "").with("cause", "")) { "Show all " (number(all.len())) }
                    }
                    div.buttons {
                        a.button.small href=(Address {
                            path: "fleet.csv".to_owned(), ..here.with("page", "")
                        }) download { "Export CSV" }
                    }
                }
                @if rows.is_empty() {
                    (widgets::empty("None stands like that", html! { "Choose another status above." }))
                } @else {
                    (list(rows, &columns))
                }
                (pages)
            }
        }
    };
    Ok((content, command))
}

/// Each tile narrows the list. Offline is apart from the status, so a minion can count there too.
fn tiles(here: &Address, all: &[MinionStatus]) -> Markup {
    let of_status = |status| (Badge::of_status(status), all.iter().filter(|minion| minion.status == status).count());
    let offline = (Badge::OFFLINE, all.iter().filter(|minion| !minion.connected).count());
    html! {
        nav.tiles aria-label="Minions by status" {
            @for (badge, count) in Status::ALL.map(of_status).into_iter().chain([offline]) {
                @let is_chosen = here.query.get("status") == Some(badge.word);
                @let link = here.with("cause", "").with("status", if is_chosen { "" } else { badge.word });
                a.tile.(badge.tone).none[count == 0] href=(link) aria-current=[is_chosen.then_some("true")] {
                    strong { (number(count)) } span { (badge.icon()) (badge.word) }
                }
            }
        }
    }
}

fn failures(here: &Address, groups: &[FailureGroup]) -> Markup {
    let chosen = here.query.get("cause");
    let shown: Vec<_> = match groups.iter().find(|group| Some(cause_key(&group.cause).as_str()) == chosen) {
        Some(group) => vec![group],
        None => groups.iter().take(CAUSES).collect(),
    };
    html! {
        section.card {
            header { h2 { "Failures by cause" } }
            @if groups.is_empty() {
                (widgets::empty("Nothing has failed", html! { "No minion's last run has failed." }))
            }
            ul.rows {
                @for FailureGroup { cause, minions } in &shown {
                    @let link = here.with("status", "").with("cause", cause_key(cause));
                    li {
                        div.line {
                            a href=(link) { (Badge::of_status(Status::Failed).times(minions.len())) }
                            @if let Some(state) = &cause.state {
                                strong.id { (state.id) } code.quiet { (state.function) }
                                @if let Some(place) = &state.place { (widgets::place(place)) }
                            }
                        }
                        div.clamped { (widgets::text(&cause.comment)) }
                        (widgets::some_minions(minions, Address::of_minion, Some(link)))
                    }
                }
            }
            @if groups.len() > shown.len() {
                p.note {
                    a href=(here.with("cause", "").with("status", "failed")) {
                        (counted(groups.len() - shown.len(), "other cause"))
                    }
                }
            }
        }
    }
}

fn list(rows: &[&MinionStatus], columns: &GrainColumns) -> Markup {
    let has_revisions = rows.iter().any(|minion| minion.revision.is_some());
    let content = html! {
        thead { tr {
            th { "Minion" } th { "Status" } th.wide { "Why" }
            @for name in &columns.names { th.grain { (name) } }
            th { "Last run" }
            @if has_revisions { th.wide { "Revision" } }
        } }
        tbody {
            @for (minion, values) in rows.iter().zip(&columns.values) {
                tr {
                    td { (widgets::minion_link(&minion.id)) }
                    td.tight { (Badge::of_status(minion.status)) @if !minion.connected { " " (Badge::OFFLINE) } }
                    td.wide.quiet { div.clamped { (widgets::text(minion.reason.as_deref().unwrap_or_default())) } }
                    @for value in values { td { div.clamped { (widgets::text(value)) } } }
                    td.tight {
                        @if let (Some(jid), Some(time)) = (&minion.jid, minion.last_run) {
                            (widgets::job_link(jid, widgets::ago(time)))
                        }
                    }
                    @if has_revisions { td.wide { code { (minion.revision.as_deref().unwrap_or_default()) } } }
                }
            }
        }
    };
    widgets::table("Minions", content)
}
