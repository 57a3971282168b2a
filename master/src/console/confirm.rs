//! Asking before anything is changed. The answer counts only for what the question showed.

use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use natron_model::ContentHash;

use super::address::{Address, Fields};
use super::command::Command;
use super::page::{Page, Section};
use super::visitor::Visitor;

const ANSWER: &str = "confirmed";

pub struct Question {
    pub section: Section,
    /// Says what is done and to how many, such as "Run state.apply on 3 minions". It is the button's text too.
    pub action: String,
    pub details: Markup,
    /// All that the action rests on, such as its minions. If this changes before the answer, the question comes again.
    pub subject: String,
    /// `None` if no command does just this.
    pub command: Option<Command>,
    /// `None` posts the form again with the field `back`, since it holds more than an address may.
    pub way_back: Option<Address>,
}

impl Question {
    /// The page that asks, or `None` if `form` holds the answer to this very question.
    pub fn unless_answered(self, visitor: &Visitor, form: &Fields) -> Option<Response> {
        let digest = hex::encode(&ContentHash::of(format!("{}\n{}", self.action, self.subject).as_bytes()).0[..16]);
        if form.get(ANSWER) == Some(&digest) {
            return None;
        }
        let content = html! {
            section.card.question {
                h1 { (self.action) "?" }
                @if form.has(ANSWER) {
                    p.notice.warn role="alert" {
                        "This has changed since you were asked, so nothing was done. Look again."
                    }
                }
                (self.details)
                form.buttons method="post" action=(visitor.here) {
                    @for (name, value) in form.iter().filter(|(name, _)| *name != ANSWER) {
                        input type="hidden" name=(name) value=(value);
                    }
                    input type="hidden" name=(ANSWER) value=(digest);
                    button.danger { (self.action) }
                    @match &self.way_back {
                        Some(address) => a.button href=(address) autofocus { "Go back" },
                        None => button name="back" value="1" autofocus { "Go back" },
                    }
                }
            }
        };
        Some(Page { command: self.command, ..Page::new(self.section, &self.action, content) }.into_response())
    }
}
