//! The parts that several screens are made of.

mod badge;
mod data;
mod paging;
mod time;

use maud::{Markup, html};
use natron_model::{Jid, MinionId, ResourceId};

pub use self::badge::Badge;
pub use self::data::{data, diff, text};
pub use self::paging::Paging;
pub use self::time::{ago, moment, span};
use super::address::{Address, Fields};

/// With a comma after each thousand.
pub fn number(count: usize) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// Such as "1 minion" or "1,200 minions".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub fn minion_link(id: &MinionId) -> Markup {
    html! { a.id href=(Address::of_minion(id)) { (id.as_str()) } }
}

pub fn job_link(jid: &Jid, content: Markup) -> Markup {
    html! { a href=(Address::of_job(jid)) { (content) } }
}

/// The first few minions. `rest` is where all of them are listed.
pub fn some_minions(ids: &[MinionId], link: impl Fn(&MinionId) -> Address, rest: Option<Address>) -> Markup {
    let most = if rest.is_some() { 6 } else { 40 };
    html! {
        span.ids {
            @for id in ids.iter().take(most) { a.id href=(link(id)) { (id.as_str()) } " " }
            @if ids.len() > most {
                @let more = format!("and {} more", number(ids.len() - most));
                @match rest {
                    Some(all) => a href=(all) { (more) },
                    None => span.quiet { (more) },
                }
            }
        }
    }
}

/// Stands where a list would be, and says what to do.
pub fn empty(heading: &str, advice: Markup) -> Markup {
    html! { div.empty { h3 { (heading) } p { (advice) } } }
}

/// A labelled text field that shows its current value.
pub fn field(fields: &Fields, name: &str, label: &str, example: &str) -> Markup {
    html! {
        label.(name) {
            (label)
            input name=(name) value=[fields.get(name)] placeholder=(example) spellcheck="false" autocapitalize="off";
        }
    }
}

pub fn target_field(fields: &Fields) -> Markup {
    html! {
        (field(fields, "tgt", "Target", "web* and G@os:Debian"))
        @if let Some(kind) = fields.get("tgt_type") {
            label.short { "Kind" select name="tgt_type" { option selected { (kind) } option value="" { "compound" } } }
        }
    }
}

/// Makes a wide table scroll by itself, also from the keyboard.
pub fn table(name: &str, content: Markup) -> Markup {
    html! { div.scrolls role="region" aria-label=(name) tabindex="0" { table { (content) } } }
}

/// Natron's own words, which mark code with backticks.
pub fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } }
    }
}

/// A `file:line` with only its last folder. The whole path shows under the pointer.
pub fn place(whole: &str) -> Markup {
    let start = whole.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
    html! { span.place.id title=(whole) { (&whole[start..]) } }
}

/// What a change or a drift is about.
pub fn resource(ResourceId { kind, name, scope }: &ResourceId) -> Markup {
    html! {
        // Of a command, all that is known is that it ran.
        span.kind { @if kind == "opaque" { "ran" } @else { (kind) } }
        code.clamped { (text(name)) @if let Some(scope) = scope { " in " (text(scope)) } }
    }
}
