//! How the fleet's status has moved. A sample keeps each minion apart, so the chart follows the target and the rules.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use maud::{Markup, html};
use natron_model::history::{MinionStatus, Status};
use natron_model::{ContentHash, MinionId};
use natron_store::{StatusSample, Write};
use tokio::task::block_in_place;

use super::selection::Selection;
use crate::access::User;
use crate::console::page::Shown;
use crate::console::visitor::Visitor;
use crate::console::widgets::{self, Badge, number};
use crate::{Master, status};

/// Each series' name in an address, its title, and the seconds between its samples.
const RANGES: [(&str, &str, u64); 3] = [("hour", "Hour", 60), ("day", "Day", 24 * 60), ("month", "30 days", 12 * 3600)];
/// A chart covers only the time that has samples, and at least this many steps.
const FEWEST_BARS: usize = 12;
/// From the foot of a bar to its top. What needs attention stands on the axis, where heights are easiest to compare.
const STACK: [Status; 6] = [Status::Failed, Status::Drifted, Status::Held, Status::Stale, Status::Never, Status::Ok];

/// A minion in a sample: seven bytes of its id's hash, and one with its place in [`STACK`] and [`IS_OFFLINE`].
type Entry = [u8; 8];
const IS_OFFLINE: u8 = 0x80;

fn name_of(id: &MinionId) -> [u8; 7] {
    std::array::from_fn({
        let hash = ContentHash::of(id.as_str().as_bytes());
        move |at| hash.0[at]
    })
}

fn entry(minion: &MinionStatus) -> Entry {
    let place = STACK.iter().position(|status| *status == minion.status).unwrap_or_default() as u8;
    let mut entry = [place | if minion.connected { 0 } else { IS_OFFLINE }; 8];
    entry[..7].copy_from_slice(&name_of(&minion.id));
    entry
}

fn start_of_step(time: Timestamp, seconds: u64) -> Timestamp {
    let start = time.as_second() - time.as_second().rem_euclid(seconds as i64);
    Timestamp::from_second(start).unwrap_or(time)
}

/// Samples the fleet every minute from now on. The first minute gives minions the time to connect.
pub fn take_samples(master: &Arc<Master>) {
    let master = master.clone();
    tokio::spawn(async move {
        let mut taken = [Timestamp::MIN; RANGES.len()];
        let mut minutes = tokio::time::interval(Duration::from_secs(60));
        minutes.tick().await;
        loop {
            minutes.tick().await;
            if let Err(error) = take_sample(&master, &mut taken).await {
                tracing::debug!("no sample of the fleet's status was taken: {error:#}");
            }
        }
    });
}

/// `taken` has the latest step of each series that has a sample.
async fn take_sample(master: &Arc<Master>, taken: &mut [Timestamp; RANGES.len()]) -> anyhow::Result<()> {
    let user = User::internal("the console");
    let rights = user.rights(master).await?;
    let ids = status::minions_for(master, &user, &rights, None).await?;
    let minions: Vec<_> = status::report(master, &rights, ids).await?.minions.iter().flat_map(entry).collect();
    for ((_, _, seconds), taken) in RANGES.into_iter().zip(taken) {
        let time = start_of_step(Timestamp::now(), seconds);
        if time != *taken {
            let sample = StatusSample { step: Duration::from_secs(seconds), time, minions: minions.clone() };
            master.ledger.ask(|_, batch| batch.write(Write::StatusSample(sample))).await?;
            *taken = time;
        }
    }
    Ok(())
}

struct Bar {
    /// From the right.
    place: usize,
    /// `None` is now.
    time: Option<Timestamp>,
    counts: [usize; STACK.len()],
    offline: usize,
}

impl Bar {
    fn of<'a>(place: usize, time: Option<Timestamp>, entries: impl Iterator<Item = &'a Entry>) -> Bar {
        let mut bar = Bar { place, time, counts: Default::default(), offline: 0 };
        for [.., state] in entries {
            bar.counts[usize::from(state & !IS_OFFLINE) % STACK.len()] += 1;
            bar.offline += usize::from(state & IS_OFFLINE != 0);
        }
        bar
    }

    fn words(&self) -> String {
        let counts = STACK.iter().map(|status| status.name()).zip(self.counts).chain([("offline", self.offline)]);
        let parts: Vec<_> =
            counts.filter(|(_, count)| *count > 0).map(|(name, count)| format!("{} {name}", number(count))).collect();
        let time = self.time.map_or("Now".to_owned(), |time| time.strftime("%F %R UTC").to_string());
        format!("{time}: {}", parts.join(", "))
    }
}

/// Oldest first, and last the present. For the whole fleet, a sample's minions count also if they are gone by now.
fn bars(samples: &[StatusSample], minions: &[MinionStatus], is_whole_fleet: bool, now: Timestamp) -> Vec<Bar> {
    let current: Vec<_> = minions.iter().map(entry).collect();
    let wanted: HashSet<_> = current.iter().filter(|_| !is_whole_fleet).map(|entry| &entry[..7]).collect();
    let is_wanted = |entry: &&Entry| is_whole_fleet || wanted.contains(&entry[..7]);
    let mut bars = Vec::new();
    for sample in samples {
        let steps_back = now.duration_since(sample.time).as_secs().unsigned_abs() / sample.step.as_secs();
        if steps_back < StatusSample::KEPT.into() {
            let entries = sample.minions.as_chunks().0.iter().filter(is_wanted);
            bars.push(Bar::of(steps_back as usize + 1, Some(sample.time), entries));
        }
    }
    bars.push(Bar::of(0, None, current.iter()));
    bars
}

pub fn chart(visitor: &Visitor, selection: &Selection) -> Shown<Markup> {
    let here = &visitor.here;
    let chosen = RANGES.into_iter().find(|(name, ..)| Some(*name) == here.query.get("range"));
    let (range, _, seconds) = chosen.unwrap_or(RANGES[0]);
    let samples = block_in_place(|| visitor.master().store.status_samples(Duration::from_secs(seconds)))?;

    let is_whole_fleet = selection.target.is_none() && visitor.user.is_unlimited();
    let bars = bars(&samples, &selection.status.minions, is_whole_fleet, Timestamp::now());
    let steps = bars.iter().map(|bar| bar.place).max().unwrap_or(0).max(FEWEST_BARS);
    let start = Timestamp::now().checked_sub(Duration::from_secs(seconds) * steps as u32).unwrap_or_default();

    Ok(html! {
        section.card {
            header {
                h2 { "Over time" }
                nav.switch aria-label="How far back" {
                    @for (name, title, _) in RANGES {
                        a href=(here.with("range", name)) aria-current=[(name == range).then_some("true")] { (title) }
                    }
                }
            }
            div.chart {
                (picture(&bars, steps + 1))
                div.axis.quiet {
                    span { (widgets::ago(start)) }
                    @if bars.len() == 1 { span { "Samples gather while the master runs" } }
                    span { "now" }
                }
                (legend())
                details #trend-figures {
                    summary { "As figures" }
                    ul.figures { @for bar in bars.iter().rev() { li { (bar.words()) } } }
                }
            }
        }
    })
}

/// The statuses are stacked above the axis, and those that are offline hang below it.
fn picture(bars: &[Bar], places: usize) -> Markup {
    const WIDTH: usize = 610;
    const HEIGHT: f64 = 110.0;
    const BELOW: f64 = 22.0;
    let room = WIDTH / places;
    let most = bars.iter().map(|bar| bar.counts.iter().sum()).max().unwrap_or(0).max(1) as f64;
    // One failure among thousands must still show.
    let scaled =
        |count: usize, height: f64| if count == 0 { 0.0 } else { (count as f64 / most * height).max(3.0).round() };
    let block = |x: usize, y: f64, height: f64, fill: &str| {
        html! { @if height > 0.0 { rect x=(x) y=(y) width=(room - 2) height=(height) fill={ "url(#" (fill) ")" } {} } }
    };
    html! {
        svg.bars viewBox={ "0 0 " (WIDTH) " " (HEIGHT + BELOW + 3.0) } preserveAspectRatio="none" role="img"
            aria-label="The minions' status over time. The figures follow." {
            (patterns())
            @for bar in bars {
                @let x = WIDTH - (bar.place + 1) * room + 2;
                @let heights = bar.counts.map(|count| scaled(count, HEIGHT));
                g {
                    title { (bar.words()) }
                    @for (level, status) in STACK.into_iter().enumerate() {
                        @let foot = HEIGHT - heights[..level].iter().sum::<f64>();
                        (block(x, foot - heights[level], heights[level], status.name()))
                    }
                    (block(x, HEIGHT + 3.0, scaled(bar.offline, BELOW), Badge::OFFLINE.word))
                }
            }
            path.baseline d={ "M0 " (HEIGHT + 1.5) "H" (WIDTH) } {}
        }
    }
}

fn badges() -> impl Iterator<Item = Badge> {
    Status::ALL.into_iter().map(Badge::of_status).chain([Badge::OFFLINE])
}

/// Each status has a texture of its own beside its colour.
fn patterns() -> Markup {
    let strokes = ["", "", "M-1 5L5-1", "M2 0v4", "M0 2h4", "M1.5 2h1", "M-1-1L5 5"];
    html! {
        defs {
            @for (badge, strokes) in badges().zip(strokes) {
                pattern.(badge.tone).(badge.word) id=(badge.word) width="4" height="4" patternUnits="userSpaceOnUse" {
                    rect width="4" height="4" {}
                    path d=(strokes) {}
                }
            }
        }
    }
}

fn legend() -> Markup {
    html! {
        div.legend {
            @for badge in badges() {
                span {
                    svg width="12" height="12" aria-hidden="true" {
                        rect width="12" height="12" fill={ "url(#" (badge.word) ")" } {}
                    }
                    (badge.word)
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minion(id: &str, status: Status, connected: bool) -> MinionStatus {
        let id = id.parse().unwrap();
        MinionStatus {
            id,
            status,
            connected,
            last_run: None,
            jid: None,
            revision: None,
            reason: None,
            drifted: 0,
            hold: None,
        }
    }

    #[test]
    fn a_bar_counts_the_chosen_minions_as_they_were_then() {
        let now: Timestamp = "2026-03-01T12:00:30Z".parse().unwrap();
        let then = [minion("web1", Status::Failed, false), minion("db1", Status::Drifted, true)];
        let sample = |time: &str| StatusSample {
            step: Duration::from_secs(60),
            time: format!("2026-03-01T{time}:00Z").parse().unwrap(),
            minions: then.iter().flat_map(entry).collect(),
        };
        let samples = [sample("10:00"), sample("11:58")];
        let shown = |is_whole_fleet| {
            let bars = bars(&samples, &[minion("web1", Status::Ok, true)], is_whole_fleet, now);
            bars.iter().map(|bar| format!("{} {}", bar.place, bar.words())).collect::<Vec<_>>()
        };
        assert_eq!(shown(false), ["3 2026-03-01 11:58 UTC: 1 failed, 1 offline", "0 Now: 1 ok"]);
        assert_eq!(shown(true)[0], "3 2026-03-01 11:58 UTC: 1 failed, 1 drifted, 1 offline");
    }
}
