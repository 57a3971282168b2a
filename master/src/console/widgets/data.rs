//! What minions have said, as text. Each piece is cut to a size that a page can carry, and says so.

use maud::{Markup, html};
use natron_value::{Value, yaml};

const LONGEST: usize = 16 << 10;
const MOST_LINES: usize = 300;

/// The part to show, and a note if there is more.
fn cut(whole: &str) -> (&str, Markup) {
    let start = &whole[..whole.floor_char_boundary(LONGEST)];
    let start = start.match_indices('\n').nth(MOST_LINES).map_or(start, |(end, _)| &start[..end]);
    let rest = whole.len() - start.len();
    let note = html! {
        @if rest > 0 { span.cut { (super::counted(rest, "more byte")) ". The command below gives all of it." } }
    };
    (start, note)
}

pub fn text(whole: &str) -> Markup {
    let (start, note) = cut(whole.trim_end());
    html! { span.text { (start) (note) } }
}

/// A text as it is, and anything else as YAML.
pub fn data(value: &Value) -> Markup {
    let is_word = |item: &Value| item.as_str().is_some_and(|text| !text.is_empty() && !text.contains([' ', ',', '\n']));
    let written = match value {
        Value::List(items) if items.iter().all(is_word) => {
            format!("[{}]", items.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
        }
        Value::List(_) | Value::Map(_) => {
            yaml::dump(value, &yaml::Style { flow: yaml::Flow::Never, ..yaml::Style::default() })
        }
        other => other.to_string(),
    };
    let (start, note) = cut(written.trim_end());
    html! { code.text { (start) (note) } }
}

/// A unified diff. Each line keeps its sign, so colour is only a help.
pub fn diff(whole: &str) -> Markup {
    let is_heading = |line: &&str| matches!(line.trim_end(), "---" | "+++");
    let (start, note) = cut(whole);
    html! {
        pre.diff {
            @for line in start.lines().skip_while(is_heading) {
                @let class = match line.as_bytes().first() {
                    Some(b'+') => Some("added"),
                    Some(b'-') => Some("removed"),
                    Some(b'@') => Some("hunk"),
                    _ => None,
                };
                span class=[class] { (line) "\n" }
            }
            (note)
        }
    }
}
