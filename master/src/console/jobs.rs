//! The list of jobs, newest first.

use maud::{Markup, html};
use natron_jobs::Order;
use natron_model::{Call, Jid, MinionId, glob};
use natron_store::JobRecord;
use tokio::task::block_in_place;

use super::command::{Command, argument_line};
use super::page::{Page, Problem, Section, Shown};
use super::visitor::Visitor;
use super::widgets::{self, Badge};
use crate::access::Rights;

const ROWS: usize = 25;
/// How many jobs one page looks through for those that match and that the user may read.
const MOST_READ: u16 = 500;

pub async fn show(visitor: Visitor) -> Shown {
    let rights = visitor.rights_for(&Call::new("jobs.list_jobs")).await?;
    let query = &visitor.here.query;
    let content = html! {
        h1 { "Jobs" }
        form.filter action="jobs" { (widgets::field(query, "function", "Function", "state.*")) button { "Show" } }
        section.card #jobs data-live { (paged(&visitor, &rights, None, ROWS)?) }
    };
    let command = Command::runner("jobs.list_jobs").keyword("search_function", query.get("function"));
    Ok(Page::new(Section::Jobs, "Jobs", content).same_as(command).live(5))
}

/// With `minion`, only its jobs, and how each stands there.
pub fn paged(visitor: &Visitor, rights: &Rights, minion: Option<&MinionId>, most: usize) -> Shown<Markup> {
    let here = &visitor.here;
    let before: Option<Jid> = here.query.get("before").map(str::parse).transpose().map_err(Problem::mistake)?;
    let (rows, last) = block_in_place(|| rows(visitor, rights, before, minion, most))?;
    let content = html! {
        thead { tr { th { "Started (UTC)" } th { "Function" } th { "Target" } th.wide { "Who" } th { "Result" } } }
        tbody.stacks { @for row in &rows { (row) } }
    };
    Ok(html! {
        @if rows.is_empty() {
            (widgets::empty("No jobs", html! {
                "Finished jobs are kept for " code { "keep_jobs_seconds" } ". " a href="run" { "Run one" } "."
            }))
        } @else {
            (widgets::table("Jobs", content))
        }
        @if most == ROWS && (last.is_some() || here.query.has("before")) {
            nav.pages aria-label="Pages" {
                @if here.query.has("before") { a.button.small href=(here.with("before", "")) { "Newest" } }
                @if let Some(jid) = last { a.button.small rel="next" href=(here.with("before", jid)) { "Older" } }
            }
        }
    })
}

pub fn of_minion(visitor: &Visitor, rights: &Rights, minion: &MinionId) -> Shown<Markup> {
    paged(visitor, rights, Some(minion), ROWS)
}

/// Also gives the last job that was looked at, if there may be older ones.
fn rows(
    visitor: &Visitor,
    rights: &Rights,
    mut before: Option<Jid>,
    minion: Option<&MinionId>,
    most: usize,
) -> Shown<(Vec<Markup>, Option<Jid>)> {
    const AT_ONCE: u16 = ROWS as u16;
    let master = visitor.master();
    let function = visitor.here.query.get("function").unwrap_or("*");
    let mut rows = Vec::new();
    for _ in 0..MOST_READ / AT_ONCE {
        let jobs = master.store.jobs_before(before.as_ref(), minion, AT_ONCE)?;
        for job in &jobs {
            before = Some(job.jid.clone());
            if glob::matches(function, &job.order.call.function) && rights.may_read_job(master, job)? {
                rows.push(row(visitor, job, minion)?);
            }
            if rows.len() == most {
                return Ok((rows, before));
            }
        }
        if jobs.len() < usize::from(AT_ONCE) {
            return Ok((rows, None));
        }
    }
    Ok((rows, before))
}

fn row(
    visitor: &Visitor,
    JobRecord { jid, created, order, .. }: &JobRecord,
    minion: Option<&MinionId>,
) -> Shown<Markup> {
    let store = &visitor.master().store;
    let result = match minion {
        Some(minion) => {
            html! { @if let Some(standing) = store.standing(jid, minion)? { (Badge::of_standing(standing)) } }
        }
        None => html! {
            @for (standing, count) in store.standing_counts(jid)? {
                (Badge::of_standing(standing).times(count as usize)) " "
            }
        },
    };
    Ok(html! {
        tr {
            td.tight { (widgets::job_link(jid, widgets::moment(*created))) }
            td.main { div.clamped { (widgets::job_link(jid, call(order))) } }
            td { div.clamped { code { (widgets::text(&order.target.expression)) } } }
            td.wide.tight { (order.user) }
            td { (result) }
        }
    })
}

pub fn call(order: &Order) -> Markup {
    html! { code { strong { (order.call.function) } " " (widgets::text(&argument_line(&order.call))) } }
}
