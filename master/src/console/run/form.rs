//! The form, with the minions that its target matches and the documentation of its function.

use axum::http::StatusCode;
use maud::{Markup, html};
use natron_model::{Call, ParameterKind, Signature};

use super::request::{self, ROLLOUT_FIELDS, Request, can_preview};
use crate::console::address::{Address, Fields};
use crate::console::command::Command;
use crate::console::page::{Page, Problem, Section, Shown};
use crate::console::visitor::Visitor;
use crate::console::widgets::{self, Badge, counted, field, prose};

pub async fn page(visitor: &Visitor, fields: &Fields, problem: Option<Problem>) -> Page {
    let call = request::call(fields).ok().or_else(|| fields.get("fun").map(Call::new));
    let matches = matches(visitor, fields).await;
    let status = problem.as_ref().or(matches.as_ref().err()).map_or(StatusCode::OK, |problem| problem.status);
    let has_preview = call.as_ref().is_some_and(can_preview);
    let content = html! {
        h1 { "Run" }
        @if let Some(problem) = problem { (problem.notice()) }
        div.pair {
            form.card.padded.fields method="post" action="run" data-follows {
                (widgets::target_field(fields))
                label { "Function" input name="fun" value=[fields.get("fun")] list="functions" placeholder="state.apply"
                    spellcheck="false" autocapitalize="off" autocomplete="off"; }
                label { "Arguments, as on the command line"
                    input name="args" value=[fields.get("args")] placeholder="nginx pillar='{port: 80}'"
                        spellcheck="false" autocapitalize="off" autocomplete="off"; }
                details open[ROLLOUT_FIELDS.iter().any(|name| fields.has(name))] {
                    summary { "Rollout" }
                    div.filter {
                        (field(fields, "waves", "Waves", "1,10%,100%"))
                        (field(fields, "batch", "At a time", "10%"))
                        (field(fields, "health_check", "Health check", "an SLS"))
                    }
                    label.check { input type="checkbox" name="on_failure" value="undo" checked[fields.has("on_failure")];
                        "Undo everywhere if a minion fails" }
                }
                // Enter presses the first button, so that is the one that starts nothing.
                div.buttons #steps data-live {
                    button name="do" value="check" { "Check" }
                    @if has_preview { button.primary name="do" value="preview" { "Preview" } }
                    button.primary[!has_preview] name="do" value="run" { @if has_preview { "Apply…" } @else { "Run…" } }
                }
            }
            div #about data-live {
                (matches.unwrap_or_else(|problem| problem.notice()))
                (documentation(call.as_ref()))
            }
        }
        datalist #functions { @for name in natron_catalogue::signatures().keys() { option value=(name) {} } }
    };
    let command = match (Request::read(visitor, fields), fields.target()) {
        (Ok(request), _) => request.command(),
        (_, Ok(Some(target))) => Command::on_target(&target).flag("--preview-target"),
        _ => Command::of("natron").word("*").word("sys.doc"),
    };
    Page { status, ..Page::new(Section::Run, "Run", content).same_as(command) }
}

async fn matches(visitor: &Visitor, fields: &Fields) -> Shown<Markup> {
    let Some(target) = fields.target()? else {
        let advice = html! {
            "Type a glob such as " code { "web*" } ", or a compound target such as "
            code { "G@os:Debian and not db*" } "."
        };
        return Ok(html! { section.card { (widgets::empty("No target yet", advice)) } });
    };
    let minions = super::ids(&visitor.user.select(visitor.master(), &target, None).await?);
    let asked = minions.clone();
    let look = visitor.master().ledger.read(move |it| asked.iter().filter(|id| !it.fleet.is_connected(id)).count());
    let offline = look.await?;
    let all = Address::to("fleet")
        .with("tgt", &target.expression)
        .with("tgt_type", fields.get("tgt_type").unwrap_or_default());
    Ok(html! {
        section.card aria-live="polite" {
            header {
                h2 { "Matches " (counted(minions.len(), "minion")) }
                @if offline > 0 { (Badge::OFFLINE.times(offline)) }
                @if !minions.is_empty() { a href=(all) { "See them in the fleet" } }
            }
            div.padded {
                @if minions.is_empty() { span.quiet { "Check the spelling, or whether their keys are accepted." } }
                (widgets::some_minions(&minions, Address::of_minion, None))
            }
        }
    })
}

fn documentation(call: Option<&Call>) -> Markup {
    let Some(call) = call else { return html! {} };
    let signatures = natron_catalogue::signatures_for(call);
    html! {
        section.card {
            header { h2 { code { (call.function) } } }
            @match signatures.split_first() {
                None => p.padded {
                    "This is no built-in function. It runs only where the tree's "
                    code { "_modules" } " or an installed Salt has it."
                },
                Some((own, further)) => {
                    p.padded { (prose(own.doc)) }
                    (parameters(own))
                    @for signature in further {
                        details.padded { summary { "Further keywords" } (parameters(signature)) }
                    }
                }
            }
        }
    }
}

fn parameters(signature: &Signature) -> Markup {
    let documented = signature.parameters().iter().filter(|it| it.kind != ParameterKind::Unsupported);
    html! {
        dl.parameters {
            @for parameter in documented {
                dt { code { (parameter.name()) } }
                dd {
                    (prose(parameter.doc)) " "
                    span.quiet {
                        @match parameter.default {
                            Some(default) => { "Default: " code { (default().to_string()) } },
                            None if parameter.optional || parameter.kind != ParameterKind::Single => {},
                            None => "Required.",
                        }
                    }
                }
            }
        }
    }
}
