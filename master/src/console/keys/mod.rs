//! Keys, and the grains that wait for approval.

mod approvals;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use natron_bus::client::KeyEntry;
use natron_model::{Call, KeyState};
use natron_value::{Value, map};

pub use self::approvals::approve;
use super::address::{Address, Fields};
use super::command::{Command, only};
use super::confirm::Question;
use super::page::{Page, Problem, Section, SeeOther, Shown};
use super::visitor::Visitor;
use super::widgets::{self, Paging, counted, number};
use crate::access::MasterFunction::Wheel;

const ROWS: usize = 50;

/// The keys in one state.
struct Kind {
    state: KeyState,
    /// As `natron-key --list` takes it.
    name: &'static str,
    title: &'static str,
    /// As the wheel's functions call it.
    section: &'static str,
    actions: &'static [Action],
}

const KINDS: [Kind; 4] = [
    Kind {
        state: KeyState::Pending,
        name: "unaccepted",
        title: "Waiting",
        section: "minions_pre",
        actions: &[ACCEPT, REJECT, DELETE],
    },
    Kind {
        state: KeyState::Denied,
        name: "denied",
        title: "Denied",
        section: "minions_denied",
        actions: &[DELETE_DENIED],
    },
    Kind {
        state: KeyState::Rejected,
        name: "rejected",
        title: "Rejected",
        section: "minions_rejected",
        actions: &[DELETE],
    },
    Kind { state: KeyState::Accepted, name: "accepted", title: "Accepted", section: "minions", actions: &[DELETE] },
];

struct Action {
    name: &'static str,
    title: &'static str,
    effect: &'static str,
}

const ACCEPT: Action = Action {
    name: "accept",
    title: "Accept",
    effect: "A minion with an accepted key gets the pillar of its id. Compare each fingerprint with what \
             `natron-call --local key.finger` prints on that host.",
};
const REJECT: Action =
    Action { name: "reject", title: "Reject", effect: "A rejected key stays out until it is deleted." };
const DELETE: Action = Action {
    name: "delete",
    title: "Delete",
    effect: "A minion whose key is deleted loses its connection at once. If it still runs, it asks to be accepted again.",
};

const DELETE_DENIED: Action = Action { effect: "The key that has the id stays, and so does its connection.", ..DELETE };

impl Kind {
    fn chosen(fields: &Fields) -> &'static Kind {
        KINDS.iter().find(|kind| Some(kind.name) == fields.get("state")).unwrap_or(&KINDS[0])
    }

    fn address(&self) -> Address {
        Address::to("keys").with("state", if self.state == KeyState::Pending { "" } else { self.name })
    }
}

impl Action {
    fn function(&self) -> String {
        format!("key.{}", self.name)
    }
}

/// The keys that the visitor may know of.
async fn visible(visitor: &Visitor) -> Shown<Vec<KeyEntry>> {
    visitor.require_client("wheel")?;
    visitor.user.authorise_call(Wheel, &Call::new("key.finger").arg("*"))?;
    let rights = visitor.user.for_roster().rights(visitor.master()).await?;
    let mut keys = visitor.master().ledger.read(|ledger| ledger.keys.entries()).await?;
    keys.retain(|key| rights.reaches(&key.id));
    Ok(keys)
}

pub async fn show(visitor: Visitor) -> Shown {
    let here = &visitor.here;
    let all = visible(&visitor).await?;
    let kind = Kind::chosen(&here.query);
    let part = here.query.get("id").unwrap_or_default();
    let keys: Vec<_> = all.iter().filter(|key| key.state == kind.state && key.id.as_str().contains(part)).collect();
    let (shown, pages) = Paging::at(here, ROWS).of(&keys);
    let actions: Vec<_> = kind.actions.iter().filter(|action| visitor.could_call(Wheel, &action.function())).collect();
    let content = html! {
        h1 { "Keys" }
        div #approvals data-live { (approvals::list(&visitor).await?) }
        nav.tabs #kinds data-live aria-label="States of keys" {
            @for other in &KINDS {
                a href=(other.address()) aria-current=[(other.state == kind.state).then_some("page")] {
                    (other.title) " " span.quiet { (number(all.iter().filter(|key| key.state == other.state).count())) }
                }
            }
        }
        @if keys.len() > ROWS || !part.is_empty() {
            form.filter action="keys" {
                input type="hidden" name="state" value=(kind.name);
                (widgets::field(&here.query, "id", "Minion", "a part of its id"))
                button { "Show" }
            }
        }
        form.card #keys data-live method="post" action="keys" {
            input type="hidden" name="state" value=(kind.name);
            @if shown.is_empty() {
                (widgets::empty("No such keys", html! {
                    "A new minion's key waits here once its " code { "master" } " setting names this master."
                }))
            } @else {
                header {
                    h2 { (counted(keys.len(), "key")) }
                    @if kind.state == KeyState::Denied { span.quiet { "Each claims an id that another key has." } }
                    div.buttons {
                        @for action in &actions { button.small name="do" value=(action.name) { (action.title) "…" } }
                    }
                }
                (table(shown, !actions.is_empty()))
                (pages)
            }
        }
    };
    Ok(Page::new(Section::Keys, "Keys", content).same_as(Command::of("natron-key").flag("--finger-all")).live(5))
}

fn table(keys: &[&KeyEntry], has_boxes: bool) -> Markup {
    let content = html! {
        thead { tr { th { "Minion" } th { "Fingerprint" } } }
        tbody.stacks {
            @for key in keys {
                tr {
                    td.key { label.check.id {
                        @if has_boxes { input type="checkbox" name="id" value=(key.id.as_str()); }
                        (key.id.as_str())
                    } }
                    td.main { code.fingerprint { (key.key.fingerprint()) } }
                }
            }
        }
    };
    widgets::table("Keys", content)
}

pub async fn change(visitor: Visitor, form: Fields) -> Shown<Response> {
    let all = visible(&visitor).await?;
    let kind = Kind::chosen(&form);
    let action = kind.actions.iter().find(|action| Some(action.name) == form.get("do"));
    let action = action.ok_or_else(|| Problem::mistake("These keys cannot be changed in that way."))?;
    let ids: std::collections::BTreeSet<_> = form.all("id").collect();
    let call = Call::new(action.function()).arg(map! { kind.section => ids.iter().copied().collect::<Value>() });
    visitor.user.authorise_call(Wheel, &call)?;
    let keys: Vec<_> = all.iter().filter(|key| key.state == kind.state && ids.contains(key.id.as_str())).collect();
    if ids.is_empty() {
        return Err(Problem::mistake("Tick at least one key."));
    }
    if keys.len() < ids.len() {
        let reason = format!("Not all of those keys are {} and within your rules. Nothing was changed.", kind.name);
        return Err(Problem::new(StatusCode::CONFLICT, reason));
    }
    // The command goes by ids, and would take an id's other key too.
    let has_namesakes = all.iter().any(|key| key.state != kind.state && ids.contains(key.id.as_str()));
    let globs: Vec<_> = keys.iter().map(|key| only(&key.id).expression).collect();
    let question = Question {
        section: Section::Keys,
        action: format!("{} {}", action.title, counted(keys.len(), "key")),
        details: html! { p { (widgets::prose(action.effect)) } (table(&keys, false)) },
        subject: keys.iter().map(|key| format!("{} {}\n", key.id, key.key.fingerprint())).collect(),
        command: Some(Command::of("natron-key").flag(format!("--{}={}", action.name, globs.join(","))))
            .filter(|_| !has_namesakes),
        way_back: Some(kind.address()),
    };
    if let Some(page) = question.unless_answered(&visitor, &form) {
        return Ok(page);
    }
    visitor.call(Wheel, call).await?;
    Ok(SeeOther(kind.address()).into_response())
}
