//! Cancelling a job, and taking it back.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::html;
use natron_model::Call;
use natron_store::Standing;
use tokio::task::block_in_place;

use super::Job;
use crate::access::MasterFunction::Runner;
use crate::console::address::{Address, Fields};
use crate::console::command::Command;
use crate::console::confirm::Question;
use crate::console::jobs;
use crate::console::page::{Problem, Section, SeeOther, Shown};
use crate::console::visitor::{Visitor, succeeded};
use crate::console::widgets::{self, counted};
use crate::runners;

pub async fn cancel(visitor: Visitor, Path(jid): Path<String>, form: Fields) -> Shown<Response> {
    let kills = form.has("kill");
    let call = Call::new("jobs.cancel").arg(&jid).kwarg("kill", kills);
    visitor.rights_for(&call).await?;
    let job = Job::find(&visitor, &jid).await?;
    if job.is_over() {
        return Ok(SeeOther(job.address()).into_response());
    }
    let [waiting, running] = [Standing::Waiting, Standing::Running].map(|standing| job.minions(standing).len());
    let details = html! {
        p { (jobs::call(&job.record.order)) }
        p { "It will not start on the " (counted(waiting, "minion")) " still waiting." }
        @if kills {
            p {
                "It is killed on the " (counted(running, "minion")) " where it runs, which can leave a state half done."
            }
        } @else if running > 0 {
            form method="post" action=(visitor.here) {
                p { "It goes on to its end on the " (counted(running, "minion")) " where it runs. "
                    button.small name="kill" value="1" { "Kill it there too…" } }
            }
        }
    };
    let question = Question {
        section: Section::Jobs,
        // The counts above move all the time, and must not make the question come again.
        action: format!(
            "{} this job for {}",
            if kills { "Kill" } else { "Cancel" },
            counted(job.standings.len(), "minion")
        ),
        details,
        subject: jid.clone(),
        command: Some(Command::runner("jobs.cancel").word(&jid).keyword("kill", kills.then_some("True"))),
        way_back: Some(job.address()),
    };
    if let Some(page) = question.unless_answered(&visitor, &form) {
        return Ok(page);
    }
    visitor.call(Runner, call).await.map_err(|problem| match problem.status {
        StatusCode::CONFLICT if kills => {
            Problem::new(problem.status, "Nothing further starts, but the job may still be at work.")
        }
        _ => problem,
    })?;
    Ok(SeeOther(job.address()).into_response())
}

pub async fn undo(visitor: Visitor, Path(jid): Path<String>, form: Fields) -> Shown<Response> {
    let is_preview = form.has("test");
    let call = Call::new("jobs.undo").arg(&jid).kwarg("test", is_preview);
    visitor.rights_for(&call).await?;
    let record = super::find(&visitor, &jid).await?;
    let changed = block_in_place(|| runners::changed_by(&visitor.master().store, &record.jid));
    let (_, minions) = changed.map_err(|error| match error.is::<natron_store::StoreError>() {
        true => error.into(),
        false => Problem::new(StatusCode::CONFLICT, error),
    })?;
    let details = html! {
        p { (jobs::call(&record.order)) }
        p { (widgets::some_minions(&minions, Address::of_minion, None)) }
        p { "What it changed there is put back, as far as that can be done, and those minions are then held." }
        form method="post" action=(visitor.here) { p { button.small name="test" value="1" { "Preview the undo" } } }
    };
    let question = Question {
        section: Section::Jobs,
        action: format!("Undo this job on {}", counted(minions.len(), "minion")),
        details,
        subject: format!("{jid} {minions:?}"),
        command: Some(Command::runner("jobs.undo").word(&jid)),
        way_back: Some(Address::of_job(&record.jid)),
    };
    if let Some(page) = question.unless_answered(&visitor, &form).filter(|_| !is_preview) {
        return Ok(page);
    }
    let next = match runners::start_job(visitor.master(), call, visitor.user.clone()).await? {
        Ok(started) => started,
        Err(ended) => succeeded(ended).map(|_| record.jid)?,
    };
    Ok(SeeOther(Address::of_job(&next)).into_response())
}
