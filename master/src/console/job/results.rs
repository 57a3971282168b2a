//! A job's results. Equal ones show once, so a page reads only one result for each group that it shows.

use std::cmp::Reverse;
use std::collections::HashMap;

use axum::extract::Path;
use maud::{Markup, html};
use natron_jobs::JobResult;
use natron_model::{JobStatus, MinionId, Return, StateResult, Verdict};
use natron_store::{Gist, Standing, Store, StoreError};
use natron_value::{Map, Value};
use tokio::task::block_in_place;

use super::Job;
use crate::console::address::Address;
use crate::console::command::{Command, only};
use crate::console::jobs;
use crate::console::page::{Page, Problem, Section, Shown};
use crate::console::visitor::Visitor;
use crate::console::widgets::{self, Badge, Paging, counted};

const GROUPS: usize = 10;
const STATES_IN_GROUP: usize = 25;
const STATES_ON_PAGE: usize = 100;
const IDS_ON_PAGE: usize = 500;

struct Group {
    status: JobStatus,
    has_changes: bool,
    /// By id. It is never empty.
    minions: Vec<MinionId>,
}

/// Failures come first, then changes, and the larger group before the smaller.
pub struct Groups(Vec<Group>);

impl Groups {
    pub(super) fn of(store: &Store, job: &Job) -> Result<Groups, StoreError> {
        let gists: HashMap<_, _> = store.gists(&job.record.jid)?.into_iter().collect();
        let mut groups = HashMap::<Result<Gist, &MinionId>, Group>::new();
        for (id, standing) in &job.standings {
            let Standing::Ended(status) = *standing else { continue };
            // A result without a gist is a group of its own.
            let gist = gists.get(id).copied().ok_or(id);
            let new = Group { status, has_changes: gist.map_or(true, |gist| gist.has_changes), minions: Vec::new() };
            groups.entry(gist).or_insert(new).minions.push(id.clone());
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        let urgency = |it: &Group| (it.status != JobStatus::Failed, it.status == JobStatus::Succeeded, !it.has_changes);
        groups.sort_by_cached_key(|group| (urgency(group), Reverse(group.minions.len()), group.minions[0].clone()));
        Ok(Groups(groups))
    }

    pub fn may_have_changed(&self) -> bool {
        self.0
            .iter()
            .any(|group| group.has_changes || matches!(group.status, JobStatus::Interrupted | JobStatus::Killed))
    }

    /// Blocks on the store.
    pub(super) fn show(&self, visitor: &Visitor, job: &Job) -> Shown<Markup> {
        let here = &visitor.here;
        if let Some(wanted) = here.query.get("list") {
            return self.list(here, job, wanted);
        }
        let (groups, pages) = Paging::at(here, GROUPS).of(&self.0);
        let mut cards = Vec::new();
        for group in groups {
            let result = visitor.master().store.result(&job.record.jid, &group.minions[0])?;
            cards.extend(result.map(|result| card(here, job, group, &result)));
        }
        Ok(html! { @for card in cards { (card) } (pages) })
    }

    /// All minions that are waiting, that are running, or that gave the same as one does.
    fn list(&self, here: &Address, job: &Job, wanted: &str) -> Shown<Markup> {
        let like = wanted.strip_prefix("like/").and_then(|id| id.parse::<MinionId>().ok());
        let minions = match self.0.iter().find(|group| like.as_ref().is_some_and(|id| group.minions.contains(id))) {
            Some(group) => group.minions.clone(),
            None if wanted == Standing::Running.name() => job.minions(Standing::Running),
            None if wanted == Standing::Waiting.name() => job.minions(Standing::Waiting),
            None => return Err(Problem::missing("This job has no such list of minions.")),
        };
        let (ids, pages) = Paging::at(here, IDS_ON_PAGE).of(&minions);
        Ok(html! {
            section.card {
                header {
                    h2 {
                        (counted(minions.len(), "minion")) " "
                        @match &like { Some(id) => { "with the result of " (id.as_str()) }, None => (wanted) }
                    }
                    a href=(here.with("list", "")) { "Back to the results" }
                }
                div.padded.ids { @for id in ids { a.id href=(result_address(job, id)) { (id.as_str()) } " " } }
                (pages)
            }
        })
    }
}

fn result_address(job: &Job, id: &MinionId) -> Address {
    job.address().below("minions").below(id.as_str())
}

fn card(here: &Address, job: &Job, group: &Group, result: &JobResult) -> Markup {
    let first = &group.minions[0];
    let states = result.value.states().filter(|_| result.is_state_run);
    let mut told: Vec<_> = states.iter().flat_map(|states| states.iter()).filter(|state| Gist::counts(state)).collect();
    // A failure must not be among the states that are left out.
    if told.len() > STATES_IN_GROUP {
        told.sort_by_key(|state| state.verdict != Verdict::Failed);
    }
    let badge = match group.status {
        JobStatus::Succeeded if told.iter().any(|state| state.verdict == Verdict::Pending) => Badge::WOULD_CHANGE,
        JobStatus::Succeeded if told.iter().any(|state| state.has_changes()) => Badge::of_change(is_dry_run(result)),
        JobStatus::Succeeded if states.is_some() => Badge::UNCHANGED,
        status => Badge::of_standing(Standing::Ended(status)),
    };
    let all = here.with("list", format!("like/{first}"));
    html! {
        section.card.result {
            header {
                h2 { (badge.times(group.minions.len())) }
                (widgets::some_minions(&group.minions, |id| result_address(job, id), Some(all)))
            }
            @match &states {
                Some(states) => {
                    ul.rows { @for state in told.iter().take(STATES_IN_GROUP) { (state_row(state, result)) } }
                    p.note {
                        @if told.len() > STATES_IN_GROUP {
                            strong { (counted(told.len() - STATES_IN_GROUP, "more state")) " changed or failed. " }
                        }
                        a href=(result_address(job, first)) { "The whole run of " (first.as_str()) }
                        " has " (counted(states.len(), "state")) "."
                    }
                }
                None => div.padded { (returned(&result.value.to_value())) },
            }
        }
    }
}

/// A compile's errors are a list of long texts, which YAML would fill with escapes.
fn returned(value: &Value) -> Markup {
    match value.as_list().filter(|items| items.len() <= 20 && items.iter().any(|it| it.to_string().contains('\n'))) {
        Some(items) => html! { @for item in items { p { (widgets::data(item)) } } },
        None => widgets::data(value),
    }
}

fn is_dry_run(result: &JobResult) -> bool {
    result.value.as_run().is_some_and(|run| run.is_dry_run)
}

fn state_row(state: &StateResult, result: &JobResult) -> Markup {
    let name = state.listed_name();
    html! {
        li.state {
            div.line {
                (Badge::of_state(state, is_dry_run(result)))
                strong.id { (widgets::text(&state.id)) }
                code.quiet { (state.full_function()) }
                @if name != state.id { code.clamped { (widgets::text(&name)) } }
                @if let Some(place) = state.label().place { (widgets::place(&place)) }
            }
            div.quiet[state.verdict != Verdict::Failed] { (widgets::text(&state.comment)) }
            @for warning in &state.warnings { p.notice.warn { "Warning: " (widgets::text(warning)) } }
            @for reason in &state.irreversible { p.quiet { "This could not be undone: " (reason) } }
            @match state.changes.get("ret").and_then(Value::as_map).filter(|_| state.module == "salt") {
                Some(returns) => (step_returns(returns, result)),
                None => (changes(&state.changes)),
            }
        }
    }
}

/// An orchestration's step has its minions' returns among its changes.
fn step_returns(returns: &Map, result: &JobResult) -> Markup {
    const MOST_MINIONS: usize = 5;
    html! {
        @for (minion, returned) in returns.iter().take(MOST_MINIONS) {
            div.card {
                header { h3.id { (minion.to_string()) } }
                // A step within a step shows as data, which bounds the depth.
                @match Return::from(returned.clone()).states().filter(|states| states.iter().all(|it| it.module != "salt")) {
                    Some(states) => ul.rows {
                        @for state in states.iter().filter(|it| Gist::counts(it)).take(STATES_IN_GROUP) {
                            (state_row(state, result))
                        }
                    },
                    None => div.padded { (widgets::data(returned)) },
                }
            }
        }
        p.quiet {
            @if returns.len() > MOST_MINIONS { (counted(returns.len() - MOST_MINIONS, "more minion")) " had this step. " }
            "Its own job, under " a href="jobs" { "Jobs" } ", has all results."
        }
    }
}

fn changes(changes: &Map) -> Markup {
    const MOST_DIFFS: usize = 20;
    let mut rest = changes.clone();
    // A state of many files has each diff under its path.
    let own = changes.get("diff").map(|diff| (Value::from("diff"), diff));
    let nested = changes
        .iter()
        .filter_map(|(path, inner)| Some((path.clone(), inner.as_map().filter(|it| it.len() == 1)?.get("diff")?)));
    let diffs = own.into_iter().chain(nested).filter_map(|(key, diff)| Some((key, diff.as_str()?))).take(MOST_DIFFS);
    let diffs: Vec<_> = diffs.collect();
    diffs.iter().for_each(|(key, _)| drop(rest.remove(key)));
    html! {
        @for (key, diff) in &diffs {
            @if key.as_str() != Some("diff") { code { (key.to_string()) } }
            (widgets::diff(diff))
        }
        @if !rest.is_empty() { div.block { (widgets::data(&rest.into())) } }
    }
}

/// The whole result of one minion.
pub async fn show_result(visitor: Visitor, Path((jid, id)): Path<(String, String)>) -> Shown {
    let record = super::find(&visitor, &jid).await?;
    let id: MinionId = id.parse().map_err(Problem::missing)?;
    let result = block_in_place(|| visitor.master().store.result(&record.jid, &id))?;
    let result =
        result.ok_or_else(|| Problem::missing(format!("The job {jid} has no result of {id}, or none yet.")))?;
    let body = match result.value.states().filter(|_| result.is_state_run) {
        Some(states) => {
            let (states, pages) = Paging::at(&visitor.here, STATES_ON_PAGE).of(&states);
            html! { ul.rows { @for state in states { (state_row(state, &result)) } } (pages) }
        }
        None => html! { div.padded { (returned(&result.value.to_value())) } },
    };
    let content = html! {
        h1.clamped { (widgets::job_link(&record.jid, jobs::call(&record.order))) " on " (widgets::minion_link(&id)) }
        section.card.result {
            header {
                h2 { (Badge::of_standing(Standing::Ended(result.status))) }
                @if result.withholds_secrets { span.quiet { "Its secrets were never stored." } }
            }
            (body)
        }
    };
    let command = Command::runner("jobs.lookup_jid").word(&jid).targeting(Some(&only(&id)));
    Ok(Page::new(Section::Jobs, format!("{id} · {jid}"), content).same_as(command))
}
