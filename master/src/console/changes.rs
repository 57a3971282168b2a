//! Who changed what, where and when.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use maud::{Markup, html};
use natron_model::Call;
use natron_model::history::{Cause, ChangeEntry};
use tokio::task::block_in_place;

use super::address::{Address, Fields};
use super::command::Command;
use super::page::{Page, Problem, Section, Shown};
use super::visitor::Visitor;
use super::widgets::{self, Paging, counted};
use crate::access::Rights;
use crate::history::{ChangeSearch, MOST_ENTRIES};
use crate::status;

const ROWS: usize = 50;

pub async fn show(visitor: Visitor) -> Page {
    let query = &visitor.here.query;
    let form = html! {
        h1 { "Changes" }
        form.filter action="changes" {
            (widgets::target_field(query))
            (widgets::field(query, "name", "Path or name", "/etc/nginx/*"))
            (widgets::field(query, "user", "User", "ann"))
            (widgets::field(query, "sls", "SLS", "nginx.*"))
            label.short { "From" input type="date" name="from" value=[query.get("from")]; }
            label.short { "To" input type="date" name="to" value=[query.get("to")]; }
            button { "Search" }
        }
    };
    match search(&visitor).await {
        Ok((found, command)) => Page::new(Section::Changes, "Changes", html! { (form) (found) }).same_as(command),
        Err(problem) => problem.within(Section::Changes, "Changes", form),
    }
}

/// The start, in UTC, of the day that is `later` days after the field's.
fn day(query: &Fields, name: &str, later: i64) -> Shown<Option<Timestamp>> {
    let start = |text: &str| {
        let day = text.parse::<Date>()?.checked_add(later.days())?;
        TimeZone::UTC.to_timestamp(day.into())
    };
    let wrong = |_| Problem::mistake(format!("'{name}' must be a date such as 2026-03-01."));
    query.get(name).map(|text| start(text).map_err(wrong)).transpose()
}

async fn search(visitor: &Visitor) -> Shown<(Markup, Command)> {
    let query = &visitor.here.query;
    let rights = visitor.rights_for(&Call::new("history.changes")).await?;
    let target = query.target()?;
    let minions = match target.is_none() && visitor.user.is_unlimited() {
        true => None,
        false => Some(status::minions_for(visitor.master(), &visitor.user, &rights, target.as_ref()).await?),
    };
    if target.is_some() && minions.as_ref().is_some_and(Vec::is_empty) {
        return Err(Problem::mistake("No minions matched the target."));
    }
    let text = |name| query.get(name).map(|text| text.trim().to_owned());
    let anywhere = |name: String| if name.contains(['*', '?', '[']) { name } else { format!("*{name}*") };
    let search = ChangeSearch {
        minions,
        since: day(query, "from", 0)?,
        before: day(query, "to", 1)?,
        name: text("name").map(anywhere),
        sls: text("sls"),
        user: text("user"),
        ..ChangeSearch::default()
    };
    let date = |time: Timestamp| time.strftime("%F").to_string();
    let command = Command::runner("history.changes")
        .targeting(target.as_ref())
        .keyword("name", search.name.as_ref())
        .keyword("user", search.user.as_ref())
        .keyword("sls", search.sls.as_ref())
        .keyword("start_time", search.since.map(date))
        .keyword("end_time", search.before.map(date));
    Ok((html! { section.card { (paged(visitor, &rights, search)?) } }, command))
}

pub fn paged(visitor: &Visitor, rights: &Rights, search: ChangeSearch) -> Shown<Markup> {
    let paging = Paging::at(&visitor.here, ROWS);
    if paging.skipped() >= MOST_ENTRIES {
        return Err(Problem::mistake(format!(
            "A search shows its newest {MOST_ENTRIES} changes. Give an earlier date."
        )));
    }
    let (list, has_more) = found(visitor, rights, &ChangeSearch { skip: paging.skipped(), limit: ROWS, ..search })?;
    Ok(html! { (list) (paging.open_ended(has_more)) })
}

/// The list, and whether there is more.
pub fn found(visitor: &Visitor, rights: &Rights, search: &ChangeSearch) -> Shown<(Markup, bool)> {
    let excerpt = block_in_place(|| search.run(&visitor.master().store, rights))?;
    let is_of_one = visitor.here.path.starts_with("minions/");
    let list = html! {
        @if excerpt.entries.is_empty() && excerpt.withheld == 0 {
            (widgets::empty("No changes", html! {
                "State runs leave their changes here. Widen the search, or "
                a href="run?fun=state.apply" { "apply some states" } "."
            }))
        }
        @if !excerpt.entries.is_empty() { (table(&excerpt.entries, is_of_one)) }
        @if excerpt.withheld > 0 {
            p.note { "Left out: " (counted(excerpt.withheld, "change")) " by jobs that you may not read." }
        }
    };
    Ok((list, excerpt.has_more))
}

fn table(entries: &[ChangeEntry], is_of_one: bool) -> Markup {
    let content = html! {
        thead {
            tr { th { "When (UTC)" } @if !is_of_one { th { "Minion" } } th { "What" } th { "State" } th { "Who" } }
        }
        tbody.stacks {
            @for entry in entries {
                tr {
                    td.tight { (widgets::job_link(&entry.jid, widgets::moment(entry.time))) }
                    @if !is_of_one { td.tight { (widgets::minion_link(&entry.minion)) } }
                    td.main { (what(entry, is_of_one)) }
                    td {
                        span.id title=[&entry.state.place] { (entry.state.id) }
                        @if let Some(sls) = &entry.state.sls {
                            " " a.quiet href=(Address::to("changes").with("sls", sls)) { (sls) }
                        }
                    }
                    td.tight { a href=(Address::to("changes").with("user", &entry.user)) { (entry.user) } }
                }
            }
        }
    };
    widgets::table("Changes", content)
}

fn what(entry: &ChangeEntry, is_open: bool) -> Markup {
    html! {
        div.line {
            (widgets::resource(&entry.resource))
            span.quiet.clamped { (widgets::text(&entry.before.differences(&entry.after).join(", "))) }
            @match entry.cause {
                Cause::Intended => {}
                Cause::Corrective => span.tag { "put back" },
                Cause::Undo => span.tag { "undo" },
            }
        }
        @if let Some(diff) = &entry.diff { details open[is_open] { summary { "Diff" } (widgets::diff(diff)) } }
    }
}
