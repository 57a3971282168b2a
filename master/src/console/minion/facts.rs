//! A minion's grains and pillar. Secrets show only in the answer to a `POST`, so no address leads to them.

use maud::{Markup, html};
use natron_bus::minion::MinionReport;
use natron_model::provenance::{Effect, Question, Setting, Source};
use natron_model::{Diagnostics, MinionId};
use natron_secrets::REDACTED;
use natron_value::{Map, Value};

use super::Minion;
use crate::approval::{self, PillarError};
use crate::console::address::Address;
use crate::console::command::{Command, only};
use crate::console::page::{Page, Problem, Shown};
use crate::console::widgets::{self, Paging, counted};
use crate::pinned::Pinned;
use crate::render::{self, PillarCompiler};
use crate::withheld::without_source;

const ROWS: usize = 200;
/// Separates the steps of a key, which may hold colons.
const STEP: &str = "\u{1f}";

#[derive(Clone, Copy, PartialEq)]
enum Secrets {
    Masked,
    Shown,
}

pub async fn grains(minion: Minion) -> Page {
    grains_tab(&minion, Secrets::Masked).await
}

pub async fn reveal_grains(minion: Minion) -> Page {
    grains_tab(&minion, Secrets::Shown).await
}

pub async fn pillar(minion: Minion) -> Page {
    pillar_tab(&minion, Secrets::Masked).await
}

pub async fn reveal_pillar(minion: Minion) -> Page {
    pillar_tab(&minion, Secrets::Shown).await
}

async fn grains_tab(minion: &Minion, secrets: Secrets) -> Page {
    let command = Command::runner("cache.grains").targeting(Some(&only(&minion.id)));
    minion.tab("grains", command, grains_table(minion, secrets).await)
}

async fn pillar_tab(minion: &Minion, secrets: Secrets) -> Page {
    let command = match minion.visitor.here.query.get("key") {
        Some(key) => Command::on_minion(&minion.id, "pillar.explain").word(key),
        None => Command::runner("pillar.show_pillar").keyword("minion", Some(&minion.id)),
    };
    minion.tab("pillar", command, pillar_table(minion, secrets).await)
}

fn report(minion: &Minion) -> Shown<MinionReport> {
    let report = minion.report.as_ref().map(|report| report.unpack());
    report.ok_or_else(|| Problem::missing("This minion has not connected yet, so the master has no grains of it."))
}

fn note_in_log(minion: &Minion, what: &str, secrets: Secrets) {
    if secrets == Secrets::Shown {
        tracing::warn!("{} was shown the secrets in the {what} of {}", minion.visitor.user.name(), minion.id);
    }
}

async fn grains_table(minion: &Minion, secrets: Secrets) -> Shown<Markup> {
    minion.require("cache.grains", Some("grains.items")).await?;
    let report = report(minion)?;
    note_in_log(minion, "grains", secrets);
    let masked = minion.visitor.masked_grains(minion.report.as_ref(), &report.grains);
    let has_secrets = masked != report.grains;
    let grains = if secrets == Secrets::Shown { report.grains } else { masked };
    let mut rows: Vec<_> = grains.iter().map(|(name, value)| (name.to_string(), value)).collect();
    rows.retain(|(name, _)| is_wanted(minion, name));
    rows.sort_by(|one, other| one.0.cmp(&other.0));
    let (shown, pages) = Paging::at(&minion.visitor.here, ROWS).of(&rows);
    let table = html! {
        thead { tr { th { "Grain" } th { "Value" } } }
        tbody.stacks {
            @for (name, value) in shown {
                tr { td.key { code { (widgets::text(name)) } } td.main { (widgets::data(value)) } }
            }
        }
    };
    Ok(card(
        minion,
        &counted(rows.len(), "grain"),
        has_secrets.then_some(secrets),
        html! { (widgets::table("Grains", table)) (pages) },
    ))
}

fn is_wanted(minion: &Minion, key: &str) -> bool {
    key.contains(minion.visitor.here.query.get("key").unwrap_or_default())
}

/// `secrets` is `None` if there are none, or if the visitor may not ask for them.
fn card(minion: &Minion, heading: &str, secrets: Option<Secrets>, content: Markup) -> Markup {
    let here = &minion.visitor.here;
    html! {
        form.filter action=(here.path) {
            (widgets::field(&here.query, "key", "Key", "a part of its name")) button { "Show" }
        }
        section.card {
            header {
                h2 { (heading) }
                div.buttons {
                    @match secrets {
                        Some(Secrets::Masked) => form method="post" action=(here) { button.small { "Show secrets" } },
                        Some(Secrets::Shown) => a.button.small href=(here) { "Hide secrets" },
                        None => {}
                    }
                }
            }
            (content)
        }
    }
}

async fn pillar_table(minion: &Minion, secrets: Secrets) -> Shown<Markup> {
    let function =
        if secrets == Secrets::Masked && minion.may_run("pillar.explain") { "pillar.explain" } else { "pillar.items" };
    minion.require("pillar.show_pillar", Some(function)).await?;
    let (real, mut settings) = match explain(minion, &report(minion)?).await {
        Ok(explained) => explained,
        Err(error) => return Ok(failure(&minion.id, error)),
    };
    note_in_log(minion, "pillar", secrets);
    let has_secrets = settings.iter().any(|setting| setting.value.to_string().contains(REDACTED));
    settings.retain(|setting| {
        setting.found && !setting.key.is_empty() && is_wanted(minion, &setting.key.replace(STEP, ":"))
    });
    let (shown, pages) = Paging::at(&minion.visitor.here, ROWS).of(&settings);
    let table = html! {
        thead { tr { th { "Key" } th { "Value" } th { "From" } } }
        tbody.stacks {
            @for setting in shown {
                @let clear = real.lookup(&setting.key, STEP).filter(|_| secrets == Secrets::Shown);
                tr {
                    td.key { code { (widgets::text(&setting.key.replace(STEP, ":"))) } }
                    td { (widgets::data(clear.unwrap_or(&setting.value))) }
                    td { @for source in &setting.sources { (origin(source)) } }
                }
            }
        }
    };
    let content = match settings.is_empty() {
        true => widgets::empty("No values", html! { "Pillar's " code { "top.sls" } " gives this minion no such key." }),
        false => html! { (widgets::table("Pillar", table)) (pages) },
    };
    let offers = (has_secrets && minion.may_run("pillar.items")).then_some(secrets);
    Ok(card(minion, &counted(settings.len(), "value"), offers, content))
}

/// The pillar as it is, and each of its values with its sources and without its secrets.
async fn explain(minion: &Minion, report: &MinionReport) -> Result<(Map, Vec<Setting>), PillarError> {
    let master = minion.visitor.master();
    let pinned = Pinned::default();
    let mut compiler = PillarCompiler::new(master, &pinned, report, report.usual_pillar()).await?;
    let real = approval::pillar_from(master, &mut compiler, &minion.id, report).await?;
    let question = Question { key: String::new(), delimiter: STEP.to_owned(), secret_keys: report.secret_keys(&[]) };
    let explained =
        render::explain_pillar(master, &pinned, &minion.id, report, report.usual_pillar(), question, compiler.replay());
    Ok((real, explained.await?.settings))
}

fn origin(source: &Source) -> Markup {
    let place = source.place.as_ref().map_or(source.layer.clone(), ToString::to_string);
    html! {
        div.line {
            @match source.effect {
                Effect::Wins => {}
                Effect::Merged => span.tag { "merged" },
                Effect::Overridden | Effect::Removes => span.quiet { "overrides " (brief(&source.value)) " from" },
            }
            (widgets::place(&place))
            @if let Some(top) = &source.route.top { span.quiet { "for " code { (top.target) } } }
        }
    }
}

fn brief(value: &Value) -> Markup {
    let text = value.to_string();
    let start = &text[..text.floor_char_boundary(40)];
    html! { code { (start) @if start.len() < text.len() { "…" } } }
}

fn failure(id: &MinionId, error: PillarError) -> Markup {
    html! {
        div.notice.bad {
            @match error {
                PillarError::Unapproved(refusal) => {
                    h2 { "The grains of " (id.as_str()) " wait for approval" }
                    p { (widgets::text(&refusal.message)) }
                    p { a href=(Address::to("keys")) { "Review them under Keys" } }
                }
                PillarError::Failed(Diagnostics(errors)) => {
                    h2 { "Its pillar does not compile" }
                    @for error in &errors { p { code { (widgets::text(&without_source(error))) } } }
                    p.quiet { "Correct the file, and load this page again." }
                }
            }
        }
    }
}
