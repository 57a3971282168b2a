//! Figures about this master, in Prometheus's text form.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use natron_model::history::Status;
use natron_model::{JobStatus, KeyState};
use natron_store::Standing;
use parking_lot::Mutex;

use crate::Master;
use crate::status::Statuses;

pub static FAILED_LOGINS: Count = Count::new();
pub static JOBS: Count = Count::new();
pub static RETURNER_DROPS: Count = Count::new();
pub static RETURNER_FAILURES: Count = Count::new();
pub static WAITING_COMPILES: Count = Count::new();
static RUNNING_COMPILES: Count = Count::new();
static RESULTS: Mutex<BTreeMap<JobStatus, u64>> = Mutex::new(BTreeMap::new());
static COMPILE_TIMES: Mutex<Histogram> = Mutex::new(Histogram { within: [0; BOUNDS.len()], seconds: 0.0 });

const BOUNDS: [f64; 13] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 60.0, f64::INFINITY];

pub struct Count(AtomicU64);

/// Counted until it is dropped.
pub struct Counted(&'static Count);

#[derive(Clone, Copy)]
struct Histogram {
    within: [u64; BOUNDS.len()],
    seconds: f64,
}

impl Count {
    const fn new() -> Count {
        Count(AtomicU64::new(0))
    }

    pub fn add(&self) {
        self.add_many(1);
    }

    pub fn add_many(&self, count: u64) {
        self.0.fetch_add(count, Relaxed);
    }

    pub fn hold(&'static self) -> Counted {
        self.add();
        Counted(self)
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}

pub fn note_result(status: JobStatus) {
    *RESULTS.lock().entry(status).or_default() += 1;
}

/// Timed until it is dropped.
pub struct Compile {
    /// Without the waits for a minion.
    worked: Duration,
    _running: Counted,
}

impl Compile {
    pub fn begin() -> Compile {
        Compile { worked: Duration::ZERO, _running: RUNNING_COMPILES.hold() }
    }

    pub fn add(&mut self, time: Duration) {
        self.worked += time;
    }
}

impl Drop for Compile {
    fn drop(&mut self) {
        let mut times = COMPILE_TIMES.lock();
        let seconds = self.worked.as_secs_f64();
        times.seconds += seconds;
        times.within.iter_mut().zip(BOUNDS).for_each(|(count, bound)| *count += u64::from(seconds <= bound));
    }
}

pub async fn report(master: &Master) -> anyhow::Result<String> {
    let mut page = Page::default();
    // First, since the look at the fleet waits for this queue.
    page.single("ledger_queue", "gauge", "Changes that wait to be committed.", master.ledger.backlog());
    fleet(&mut page, master).await?;
    tokio::task::block_in_place(|| jobs(&mut page, master))?;
    tokio::task::block_in_place(|| returners(&mut page, master))?;
    compiles(&mut page, master);
    page.single("event_queue_bytes", "gauge", "Events that wait for the slowest subscriber.", master.events.backlog());
    page.single("failed_logins_total", "counter", "Logins with wrong credentials.", FAILED_LOGINS.get());
    Ok(page.text)
}

async fn fleet(page: &mut Page, master: &Master) -> anyhow::Result<()> {
    let look = master.ledger.read(|ledger| {
        let connected = ledger.keys.ids(KeyState::Accepted).filter(|id| ledger.fleet.is_connected(id)).count();
        (connected, ledger.keys.entries())
    });
    let (connected, keys) = look.await?;
    let statuses = tokio::task::block_in_place(|| Statuses::read(master))?;
    let accepted = keys.iter().filter(|key| key.state == KeyState::Accepted);
    let statuses: Vec<_> = accepted.map(|key| statuses.judge(&key.id).0).collect();
    page.family("fleet_status", "gauge", "Minions, by their status in fleet.status.");
    page.by_state(
        Status::ALL.map(|wanted| (wanted.name(), statuses.iter().filter(|status| **status == wanted).count())),
    );
    let count = |state| keys.iter().filter(|key| key.state == state).count();
    page.family("minions", "gauge", "Minions with an accepted key.");
    page.by_state([("connected", connected), ("disconnected", count(KeyState::Accepted).saturating_sub(connected))]);
    page.family("keys", "gauge", "Minions' keys.");
    page.by_state([
        ("accepted", count(KeyState::Accepted)),
        ("denied", count(KeyState::Denied)),
        ("pending", count(KeyState::Pending)),
        ("rejected", count(KeyState::Rejected)),
    ]);
    Ok(())
}

fn jobs(page: &mut Page, master: &Master) -> anyhow::Result<()> {
    let mut active = 0;
    let mut waiting = 0;
    let mut running = 0;
    for job in master.store.unfinished_jobs() {
        active += 1;
        for (_, standing) in master.store.standings(&job?.jid)? {
            waiting += u64::from(standing == Standing::Waiting);
            running += u64::from(standing == Standing::Running);
        }
    }
    page.single("jobs_active", "gauge", "Jobs that are under way.", active);
    page.family("job_targets", "gauge", "Minions that a job is waiting for or running on.");
    page.by_state([("waiting", waiting), ("running", running)]);
    page.single("jobs_total", "counter", "Jobs for minions that this master has started.", JOBS.get());
    page.family("job_results_total", "counter", "Minions' results, by how the job ended there.");
    let results = RESULTS.lock().clone();
    page.by_state(JobStatus::ALL.map(|status| (status.name(), results.get(&status).copied().unwrap_or(0))));
    Ok(())
}

fn returners(page: &mut Page, master: &Master) -> anyhow::Result<()> {
    let now = jiff::Timestamp::now();
    let configured = master.config.receivers.receivers.iter();
    let mut backlogs: BTreeMap<_, _> = configured.map(|receiver| (receiver.name(), [0; 3])).collect();
    for backlog in master.store.backlogs()? {
        let seconds = now.duration_since(backlog.oldest).as_secs().try_into().unwrap_or(0);
        backlogs.insert(backlog.receiver, [backlog.records, backlog.size, seconds]);
    }
    let families = [
        ("returner_backlog_records", "Records that wait for a returner."),
        ("returner_backlog_bytes", "What they count towards returner_backlog_mb."),
        ("returner_backlog_seconds", "How long the oldest of them has waited."),
    ];
    for (index, (name, help)) in families.into_iter().enumerate() {
        page.family(name, "gauge", help);
        backlogs.iter().for_each(|(name, figures)| page.sample(&format!("{{returner=\"{name}\"}}"), figures[index]));
    }
    page.single("returner_failures_total", "counter", "Attempts to deliver that failed.", RETURNER_FAILURES.get());
    page.single("returner_dropped_total", "counter", "Records that were given up.", RETURNER_DROPS.get());
    Ok(())
}

fn compiles(page: &mut Page, master: &Master) {
    page.family("compiles", "gauge", "Compiles that wait for a render worker, or have one.");
    page.by_state([("waiting", WAITING_COMPILES.get()), ("running", RUNNING_COMPILES.get())]);
    page.single("render_workers", "gauge", "The most compiles at a time.", master.workers.size());
    page.family("compile_seconds", "histogram", "The time that a render worker took for states or pillar.");
    let Histogram { within: within @ [.., count], seconds } = *COMPILE_TIMES.lock();
    for (bound, count) in BOUNDS.iter().zip(within) {
        page.sample(&format!("_bucket{{le=\"{}\"}}", bound.to_string().replace("inf", "+Inf")), count);
    }
    page.sample("_sum", seconds);
    page.sample("_count", count);
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        let _ = writeln!(self.text, "# HELP natron_{name} {help}\n# TYPE natron_{name} {kind}");
    }

    fn sample(&mut self, suffix: &str, value: impl Display) {
        let _ = writeln!(self.text, "natron_{}{suffix} {value}", self.family);
    }

    fn single(&mut self, name: &'static str, kind: &str, help: &str, value: impl Display) {
        self.family(name, kind, help);
        self.sample("", value);
    }

    fn by_state<T: Display>(&mut self, values: impl IntoIterator<Item = (&'static str, T)>) {
        for (state, value) in values {
            self.sample(&format!("{{state=\"{}\"}}", state.replace(' ', "_")), value);
        }
    }
}
