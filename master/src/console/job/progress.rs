//! Who is done, running, waiting or stuck, in all and in each wave.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use maud::{Markup, html};
use natron_model::{JobStatus, MinionId};
use natron_store::Standing;

use super::Job;
use crate::console::address::Address;
use crate::console::page::Shown;
use crate::console::visitor::Visitor;
use crate::console::widgets::{self, Badge, counted, number};
use crate::ledger::Activity;

/// A minion that has been at one state for this long counts as stuck, and so does one that has lost its connection.
const PATIENCE: Duration = Duration::from_secs(300);
const MOST_ACTIVITIES: usize = 20;

/// The running minions that are at the same point.
struct AtWork {
    is_stuck: bool,
    activity: String,
    /// That of the one that has been there longest.
    since: Option<Timestamp>,
    minions: Vec<MinionId>,
}

pub async fn show(visitor: &Visitor, job: &Job) -> Shown<Markup> {
    let at_work = at_work(visitor, job).await?;
    let waiting = job.minions(Standing::Waiting);
    let done = job.standings.iter().filter(|(_, standing)| matches!(standing, Standing::Ended(_))).count();
    let rollout = &job.record.order.rollout;
    let waves = if rollout.waves.is_empty() { Vec::new() } else { rollout.wave_ranges(job.standings.len()) };
    let list_of = |standing: Standing| Some(visitor.here.with("list", standing.name()));
    Ok(html! {
        section.card {
            header {
                h2 { (number(done)) " of " (counted(job.standings.len(), "minion")) " done" } (tally(&job.standings))
            }
            div.padded { (meter(&job.standings)) }
            ul.rows {
                @for (index, range) in waves.into_iter().enumerate() {
                    @let wave = &job.standings[range];
                    li.wave {
                        strong { "Wave " (index + 1) }
                        span.quiet { (counted(wave.len(), "minion")) }
                        (meter(wave))
                        (tally(wave))
                    }
                }
                @for group in at_work.iter().take(MOST_ACTIVITIES) {
                    @let badge = if group.is_stuck { Badge::STUCK } else { Badge::of_standing(Standing::Running) };
                    li.line {
                        (badge.times(group.minions.len()))
                        code { (group.activity) }
                        @if let Some(since) = group.since { span.quiet { "for " (widgets::span(since)) } }
                        (widgets::some_minions(&group.minions, Address::of_minion, list_of(Standing::Running)))
                    }
                }
                @if at_work.len() > MOST_ACTIVITIES {
                    li.quiet { "Others are at " (counted(at_work.len() - MOST_ACTIVITIES, "other state")) "." }
                }
                @if !waiting.is_empty() {
                    li.line {
                        (Badge::of_standing(Standing::Waiting).times(waiting.len()))
                        (widgets::some_minions(&waiting, Address::of_minion, list_of(Standing::Waiting)))
                    }
                }
            }
        }
    })
}

/// The stuck ones come first, and then those that have been at their state longest.
async fn at_work(visitor: &Visitor, job: &Job) -> Shown<Vec<AtWork>> {
    let running = job.minions(Standing::Running);
    let jid = job.record.jid.clone();
    let look = visitor.master().ledger.read(move |ledger| {
        let activities = ledger.jobs.activities(&jid);
        let describe =
            |id: MinionId| (activities.and_then(|all| all.get(&id)).cloned(), ledger.fleet.is_connected(&id), id);
        running.into_iter().map(describe).collect::<Vec<_>>()
    });
    let is_own = crate::ledger::is_own(&job.record);
    let long_ago = Timestamp::now().checked_sub(PATIENCE).ok();
    let mut groups = HashMap::<_, AtWork>::new();
    for (heard, is_connected, id) in look.await? {
        let (mut activity, since) = match heard {
            Some(Activity { text, since }) => (text.unwrap_or_default(), Some(since)),
            None => (String::new(), None),
        };
        let is_lost = !is_connected && !is_own;
        if is_lost {
            activity += " (lost its connection)";
        }
        let is_stuck = is_lost || since.is_some() && since < long_ago;
        let new = || AtWork { is_stuck, activity: activity.clone(), since, minions: Vec::new() };
        let group = groups.entry((is_stuck, activity.clone())).or_insert_with(new);
        group.since = group.since.min(since);
        group.minions.push(id);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by(|one, other| {
        (!one.is_stuck, one.since, &one.activity).cmp(&(!other.is_stuck, other.since, &other.activity))
    });
    Ok(groups)
}

fn counts(standings: &[(MinionId, Standing)]) -> impl Iterator<Item = (Badge, usize)> {
    let all = JobStatus::ALL.map(Standing::Ended).into_iter().chain([Standing::Running, Standing::Waiting]);
    let count = |wanted| (Badge::of_standing(wanted), standings.iter().filter(|(_, it)| *it == wanted).count());
    all.map(count).filter(|(_, count)| *count > 0)
}

fn tally(standings: &[(MinionId, Standing)]) -> Markup {
    html! { span.tally { @for (badge, count) in counts(standings) { (badge.times(count)) } } }
}

/// The tally beside it says the same in words.
fn meter(standings: &[(MinionId, Standing)]) -> Markup {
    let mut end = 0;
    let mut blocks = Vec::new();
    for (badge, count) in counts(standings) {
        blocks.push(html! { rect.(badge.tone) x=(end) width=(count) height="1" {} });
        end += count;
    }
    html! {
        svg.meter viewBox={ "0 0 " (end) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            @for block in blocks { (block) }
        }
    }
}
