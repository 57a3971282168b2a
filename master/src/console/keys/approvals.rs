//! The minions whose changed grains would give them new secrets, and so wait for somebody to believe them.

use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use natron_model::{Call, MinionId};
use natron_value::{Map, Value};
use tokio::task::block_in_place;

use crate::access::MasterFunction::Runner;
use crate::console::address::{Address, Fields};
use crate::console::command::{Command, only};
use crate::console::confirm::Question;
use crate::console::page::{Problem, Section, SeeOther, Shown};
use crate::console::visitor::Visitor;
use crate::console::widgets::{self, counted};

const MOST_SHOWN: usize = 10;

fn approval(id: &MinionId, is_dry: bool) -> Call {
    Call::new("pillar.approve").arg(only(id).expression).kwarg("test", is_dry)
}

/// The grains of a minion that have changed, each with `old` and `new`.
struct Changes {
    /// As `pillar.approve` gives them.
    returned: Value,
    masked: Map,
}

async fn changes(visitor: &Visitor, id: &MinionId) -> Shown<Changes> {
    let returned = visitor.call(Runner, approval(id, true)).await?.into_value();
    let wanted = id.clone();
    let report = visitor.master().ledger.read(move |ledger| ledger.fleet.report(&wanted).cloned()).await?;
    let own = returned.get(id.as_str()).and_then(Value::as_map).cloned().unwrap_or_default();
    Ok(Changes { returned, masked: visitor.masked_grains(report.as_ref(), &own) })
}

fn described(changes: &Changes) -> Markup {
    let side = |change: &Value, name| widgets::data(change.get(name).unwrap_or(change));
    html! {
        @for (name, change) in &changes.masked {
            div.line {
                strong.id { (widgets::text(&name.to_string())) }
                (side(change, "old")) span.quiet { "→" } (side(change, "new"))
            }
        }
    }
}

/// It is empty for a visitor who may not approve.
pub async fn list(visitor: &Visitor) -> Shown<Markup> {
    if !visitor.could_call(Runner, "pillar.approve") {
        return Ok(html! {});
    }
    let waiting = block_in_place(|| visitor.master().store.awaiting_approval())?;
    let mut rows = Vec::new();
    for id in waiting.iter().take(MOST_SHOWN) {
        rows.push((id, changes(visitor, id).await?));
    }
    Ok(html! {
        @if !rows.is_empty() {
            section.card {
                header {
                    h2 { "Grains that wait for approval" }
                    span.quiet { (counted(waiting.len(), "minion")) " would get new secrets for them." }
                }
                ul.rows {
                    @for (id, changes) in rows {
                        li.approval {
                            (widgets::minion_link(id))
                            div { (described(&changes)) }
                            form method="post" action="keys/approve" {
                                button.small name="id" value=(id.as_str()) { "Approve…" }
                            }
                        }
                    }
                }
                @if waiting.len() > MOST_SHOWN { p.note { "The others follow as you approve these." } }
            }
        }
    })
}

pub async fn approve(visitor: Visitor, form: Fields) -> Shown<Response> {
    let id: MinionId = form.get("id").unwrap_or_default().parse().map_err(Problem::mistake)?;
    let changes = changes(&visitor, &id).await?;
    let question = Question {
        section: Section::Keys,
        action: "Approve the grains of 1 minion".to_owned(),
        details: html! {
            p {
                (widgets::minion_link(&id)) " then gets the secrets that pillar gives for these grains."
                " Any minion can claim any grain."
            }
            (described(&changes))
        },
        subject: changes.returned.to_string(),
        command: Some(Command::runner("pillar.approve").targeting(Some(&only(&id)))),
        way_back: Some(Address::to("keys")),
    };
    if let Some(page) = question.unless_answered(&visitor, &form) {
        return Ok(page);
    }
    visitor.call(Runner, approval(&id, false).kwarg("expected", changes.returned)).await?;
    Ok(SeeOther(Address::to("keys")).into_response())
}
