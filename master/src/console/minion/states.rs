//! A minion's low state in order. It is compiled as `fleet.check` does, from cached grains and recorded answers.

use maud::{Markup, html};
use natron_model::Selection;
use natron_model::plan::{OrderedChunk, RunOrder};
use natron_review::{Listing, Reviewed};
use natron_value::Map;

use super::{Minion, graph};
use crate::console::command::Command;
use crate::console::page::{Page, Shown};
use crate::console::widgets::{self, Paging, counted};
use crate::ledger::Recipients;
use crate::review::Survey;

const ROWS: usize = 100;

pub async fn states(minion: Minion) -> Page {
    minion.tab("states", Command::on_minion(&minion.id, "state.plan"), listing(&minion).await)
}

async fn listing(minion: &Minion) -> Shown<Markup> {
    minion.require("fleet.check", Some("state.show_highstate")).await?;
    let survey = Survey {
        master: minion.visitor.master().clone(),
        selection: Selection::Top(None),
        minions: Recipients { matched: vec![minion.id.clone()], excluded: Vec::new() },
        includes_reactor: false,
    };
    let Reviewed { problems, listing, .. } = survey.list().await?;
    let Some(Listing { order, arguments }) = listing.filter(|listing| !listing.order.steps.is_empty()) else {
        return Ok(html! {
            @for problem in problems.iter().take(20) {
                div.notice.warn {
                    p { (widgets::text(&problem.message)) }
                    @if let Some(place) = &problem.place { p { code { (place.to_string()) } } }
                    @if let Some(hint) = &problem.hint { p.quiet { (hint) } }
                }
            }
            (widgets::empty("No states to show", html! {
                "The master compiles them from what it last heard of this minion."
            }))
        });
    };

    let here = &minion.visitor.here;
    let chosen = here.query.get("sls");
    let steps: Vec<_> = order.steps.iter().filter(|step| chosen.is_none() || step.sls.as_deref() == chosen).collect();
    let (shown, pages) = Paging::at(here, ROWS).of(&steps);
    let table = html! {
        thead { tr { th { "#" } th { "State" } th { "Requisites" } th { "SLS" } } }
        tbody.stacks {
            @for step in shown {
                tr {
                    td.tight.quiet { (step.number) }
                    td.main { (state(step, arguments.get(step.number - 1))) }
                    td { (requisites(&order, step)) }
                    td.tight {
                        @if let Some(sls) = &step.sls {
                            a href=(here.with("sls", sls)) title=[step.place.as_ref().map(ToString::to_string)] { (sls) }
                        }
                    }
                }
            }
        }
    };
    Ok(html! {
        section.card {
            header { h2 { "Requisites" } span.quiet { "of the states on this page" } } (graph::picture(&order, shown))
        }
        section.card {
            header {
                h2 { (counted(steps.len(), "state")) ", in order" }
                @if let Some(sls) = chosen {
                    span { "of " code { (sls) } } a href=(here.with("sls", "")) { "Show all" }
                }
            }
            (widgets::table("Low state", table))
            (pages)
        }
    })
}

fn state(step: &OrderedChunk, arguments: Option<&Map>) -> Markup {
    html! {
        div.line {
            strong.id { (widgets::text(&step.id)) }
            code.quiet { (step.function) }
            @if step.name != step.id { code.clamped { (widgets::text(&step.name)) } }
        }
        @if let Some(arguments) = arguments.filter(|arguments| !arguments.is_empty()) {
            details { summary { "Arguments" } div.block { (widgets::data(&arguments.clone().into())) } }
        }
    }
}

fn requisites(order: &RunOrder, step: &OrderedChunk) -> Markup {
    const MOST_NAMED: usize = 4;
    html! {
        @for tie in &step.requisites {
            @let numbers = order.groups.get(tie.group).map(Vec::as_slice).unwrap_or_default();
            div.line {
                span.quiet { (tie.requisite) }
                @for other in numbers.iter().take(MOST_NAMED).filter_map(|number| order.steps.get(number - 1)) {
                    span.id title={ "#" (other.number) } { (widgets::text(&other.id)) }
                }
                @if numbers.len() > MOST_NAMED { span.quiet { "and " (numbers.len() - MOST_NAMED) " more" } }
            }
        }
    }
}
