//! Running a function: choose a target, see whom it matches, preview, and then apply.

mod form;
mod request;

use std::collections::HashSet;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use natron_model::MinionId;
use natron_store::{JobRecord, Standing};

use self::request::{Request, can_preview, fields_of};
use super::address::{Address, Fields};
use super::confirm::Question;
use super::jobs;
use super::page::{Problem, Section, SeeOther, Shown};
use super::visitor::Visitor;
use super::widgets::{self, counted};
use crate::ledger::Recipients;
use crate::pinned::have_trees_changed_since;
use crate::submission;

/// The field with the id of the dry run that a run follows.
const PREVIEW: &str = "preview";

pub async fn show(visitor: Visitor) -> Shown {
    visitor.require_client("local")?;
    visitor.user.rights(visitor.master()).await?;
    Ok(form::page(&visitor, &visitor.here.query, None).await)
}

/// The form is posted, since nobody can tell whether typed arguments hold a secret. They never come into an address.
pub async fn submit(visitor: Visitor, mut fields: Fields) -> Shown<Response> {
    visitor.require_client("local")?;
    visitor.user.rights(visitor.master()).await?;
    let outcome = match fields.get("do").filter(|_| !fields.has("back")) {
        Some("preview") => preview(&visitor, &fields).await,
        Some("run") => run(&visitor, &fields).await,
        _ => {
            ["do", "back", "confirmed", PREVIEW].into_iter().for_each(|name| fields.set(name, ""));
            if !fields.has("args") {
                return Ok(SeeOther(Address { query: fields, ..Address::to("run") }).into_response());
            }
            return Ok(form::page(&visitor, &fields, None).await.into_response());
        }
    };
    match outcome {
        Ok(response) => Ok(response),
        Err(problem) => Ok(form::page(&visitor, &fields, Some(problem)).await.into_response()),
    }
}

fn ids(Recipients { matched, excluded }: &Recipients) -> Vec<MinionId> {
    matched.iter().chain(excluded.iter().map(|exclusion| &exclusion.minion)).cloned().collect()
}

fn no_match() -> Problem {
    Problem::mistake("No minions matched the target.")
}

/// It changes nothing, so it asks nothing. All minions take it at once, and the job's page
/// keeps the rollout for the real run.
async fn preview(visitor: &Visitor, fields: &Fields) -> Shown<Response> {
    let mut request = Request::read(visitor, fields)?;
    if !can_preview(&request.order.call) {
        return Err(Problem::mistake(format!("{} has no dry run.", request.order.call.function)));
    }
    request.order.call.kwargs.insert("test", true);
    request.order.rollout = Default::default();
    let keep = |page: Address, name: &str| page.with(name, fields.get(name).unwrap_or_default());
    let started = submission::submit(visitor.master(), &visitor.user, request.order, None).await?;
    let (jid, ..) = started.ok_or_else(no_match)?;
    Ok(SeeOther(request::ROLLOUT_FIELDS.into_iter().fold(Address::of_job(&jid), keep)).into_response())
}

/// In what the run would not be the one that its preview has shown.
async fn news_since_preview(visitor: &Visitor, jid: &str, minions: &[MinionId]) -> Shown<Vec<String>> {
    let master = visitor.master();
    let jid = super::job::find(visitor, jid).await?.jid;
    let standings = tokio::task::block_in_place(|| master.store.standings(&jid))?;
    let has_returned = |standing: Standing| matches!(standing, Standing::Ended(status) if status.has_returned());
    let previewed: HashSet<_> = standings.iter().filter(|(_, it)| has_returned(*it)).map(|(id, _)| id).collect();
    let mut news = Vec::new();
    if let unseen @ 1.. = minions.iter().filter(|id| !previewed.contains(id)).count() {
        news.push(format!("The preview has no result of {} of these minions.", widgets::number(unseen)));
    }
    if have_trees_changed_since(master, &jid).await? {
        news.push("The states or pillar have changed since the preview, so the run may do something else.".to_owned());
    }
    Ok(news)
}

async fn run(visitor: &Visitor, fields: &Fields) -> Shown<Response> {
    let request = Request::read(visitor, fields)?;
    let minions = ids(&visitor.user.authorise_job(visitor.master(), &request.order).await?);
    if minions.is_empty() {
        return Err(no_match());
    }
    let news = match fields.get(PREVIEW) {
        Some(jid) => news_since_preview(visitor, jid, &minions).await?,
        None => Vec::new(),
    };
    let rollout = &request.order.rollout;
    let waves: Vec<_> = rollout.wave_ranges(minions.len()).iter().map(|wave| widgets::number(wave.len())).collect();
    let mut kept = fields.clone();
    ["do", "confirmed"].into_iter().for_each(|name| kept.set(name, ""));
    let question = Question {
        section: Section::Run,
        action: format!("Run {} on {}", request.order.call.function, counted(minions.len(), "minion")),
        details: html! {
            @for warning in &news { p.notice.warn role="alert" { (warning) } }
            p { (jobs::call(&request.masked)) }
            p { (widgets::some_minions(&minions, Address::of_minion, None)) }
            p {
                @if waves.len() > 1 { "It runs in waves of " (waves.join(", ")) ", and stops at a failure." }
                @else if rollout.batch.is_none() && minions.len() > 1 { "It runs on all of them at once." }
                @if let Some(size) = rollout.batch { " It runs on " (size.to_string()) " at a time." }
                @if rollout.undoes_on_failure { " A failure takes it back everywhere." }
            }
        },
        subject: format!("{} {minions:?} {news:?}", kept.encoded()),
        command: Some(request.command()),
        way_back: None,
    };
    if let Some(page) = question.unless_answered(visitor, fields) {
        return Ok(page);
    }
    let started =
        submission::submit_if(visitor.master(), &visitor.user, request.order, None, |now| ids(now) == minions);
    let changed =
        || Problem::new(StatusCode::CONFLICT, "The target's minions have just changed, so nothing was started.");
    let (jid, ..) = started.await?.ok_or_else(changed)?;
    Ok(SeeOther(Address::of_job(&jid)).into_response())
}

/// For a job's page: the real run of a preview, and the form with the job in it.
pub fn buttons_to_repeat(visitor: &Visitor, job: &JobRecord) -> Markup {
    let is_preview = can_preview(&job.order.call) && job.order.call.kwargs.get("test").is_some_and(|it| it.is_truthy());
    let mut order = job.order.clone().into_inner();
    if is_preview {
        order.call.kwargs.remove("test");
    }
    let Some(mut fields) = fields_of(&order) else { return html! {} };
    for name in request::ROLLOUT_FIELDS {
        visitor.here.query.get(name).into_iter().for_each(|value| fields.set(name, value));
    }
    // Its secrets were never stored, and the masks must not be run in their place.
    if job.is_redacted {
        fields.set("args", "");
    }
    html! {
        a.button href=(Address { query: fields.clone(), ..Address::to("run") }) {
            @if job.is_redacted { "Type its arguments again…" } @else { "Edit and run…" }
        }
        @if is_preview && !job.is_redacted {
            form method="post" action="run" {
                @for (name, value) in fields.iter() { input type="hidden" name=(name) value=(value); }
                input type="hidden" name=(PREVIEW) value=(job.jid.as_str());
                button.primary name="do" value="run" { "Apply…" }
            }
        }
    }
}
