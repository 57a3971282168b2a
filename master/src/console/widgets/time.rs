//! Times for people. They are in UTC, as in the commands, so that a shared page reads the same to everybody.

use jiff::Timestamp;
use maud::{Markup, html};

fn timed(time: Timestamp, words: &str) -> Markup {
    html! {
        time datetime=(time.strftime("%FT%TZ").to_string()) title=(time.strftime("%F %T UTC").to_string()) { (words) }
    }
}

pub fn moment(time: Timestamp) -> Markup {
    timed(time, &time.strftime("%F %T").to_string())
}

/// How long it has been since then, roughly.
pub fn span(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub fn ago(time: Timestamp) -> Markup {
    timed(time, &format!("{} ago", span(time)))
}
