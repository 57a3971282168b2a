//! One state run, from taking its turn to its record.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use jiff::Timestamp;
use natron_bus::layer;
use natron_compile::Template;
use natron_engine::{Report, RunOptions, Runner};
use natron_jobs::ClearResult;
use natron_model::{
    CallError, CallResult, CompileRequest, FileEntry, LowState, Minion, MinionView, Returned, RunRecord, RunScope,
    SaltUrl, Selection, StateResult, Verdict,
};
use natron_secrets::Secrets;
use natron_value::Value;

use super::options::{Run, is_set};
use super::settings::StateSettings;
use super::{disabled, hold, template};
use crate::baseline::{Coverage, Extent, Fingerprints, FinishedRun, Loaded, Repair, Source};
use crate::functions::switches;
use crate::overrides::Overrides;
use crate::owed::OwedFiles;
use crate::run_lock::RunLock;
use crate::session::Session;

/// Which states a run has.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// All that the request selects.
    All,
    /// Those of the template, in place of the request's selection.
    Template(&'a Template),
    Repair(&'a Repair),
}

/// Held for the length of a run.
pub struct Turn {
    _marker: Option<crate::run_marker::Held>,
    _lock: Option<RunLock>,
}

impl Turn {
    /// The error is what the job returns.
    pub fn take(session: &Session, queue: bool, concurrent: bool) -> Result<Turn, ClearResult> {
        let lock = (!concurrent).then(|| RunLock::take(&session.job, queue)).transpose();
        let lock =
            lock.map_err(|reason| ClearResult { is_refused: true, ..without_record(super::failure([reason])) })?;
        Ok(Turn { _marker: crate::run_marker::hold(&session.job.data_dir), _lock: lock })
    }
}

pub fn without_record(returned: Returned) -> ClearResult {
    ClearResult::returned(returned.value, returned.retcode)
}

pub fn with_record(record: RunRecord) -> ClearResult {
    let retcode = if record.succeeded() { 0 } else { 2 };
    ClearResult::returned(record, retcode)
}

pub fn execute(caller: &Session, run: &Run, request: &CompileRequest, work: Work) -> CallResult<ClearResult> {
    run.safeguards.check(caller)?;
    let _turn = match Turn::take(caller, run.queue, run.concurrent) {
        Ok(turn) => turn,
        Err(refusal) => return Ok(refusal),
    };
    let started = Timestamp::now();
    // The host may have been frozen while this run waited for its turn.
    switches::follow_grains_file(caller)?;
    if let Some(refusal) = disabled::refusal(caller, &request.selection) {
        // `module.run` would take a mere return for success.
        if caller.is_in_state_run {
            return Err(CallError::Failed(refusal.value.to_string()));
        }
        return Ok(without_record(refusal));
    }
    let session = &run.applying_session(caller);
    let is_real = !is_set(&session.opts(), "test");
    // A run within another is kept as a part of that one, and a health check not at all.
    let is_kept = is_real && !caller.is_in_state_run && !session.job.is_checking_health.load(Ordering::Relaxed);
    if is_kept && let Some(refusal) = hold::refusal(session) {
        return Ok(with_record(refusal));
    }

    let compile = || match work {
        Work::Template(template) => template::compile(session, request, template).map_err(super::listed),
        Work::All | Work::Repair(_) => super::compile::<layer::Low>(session, request),
    };
    let (compiled, baseline) = side_by_side(compile, || is_kept.then(|| Loaded::read(&session.job.data_dir)));
    let mut low = match compiled {
        Ok(low) => low,
        Err(errors) => return Ok(without_record(errors)),
    };
    let options = run_options(session, &low);
    // As in Salt, a run with nothing to apply fails.
    if low.chunks.is_empty() {
        let mut record = Report::default().into_record(&low, &options, started);
        record.states.extend(low.why_no_states.map(no_states));
        return Ok(ClearResult::returned(record, 2));
    }
    let settings = StateSettings::of(session)?;
    settings.prepare(&mut low);
    if run.is_mock {
        return Ok(with_record(super::mock::run(session, low, &settings, started)));
    }
    let templates = sources(session, &low)?;
    if !templates.is_empty() {
        session.files()?.prefetch(&templates)?;
    }
    // A `reload_pillar` that fails must not lose the results.
    let pillar = session.pillar()?;

    let application = Application { session, run, request, work, low: &low, settings: &settings, started };
    let mut record = match baseline {
        Some(baseline) => application.apply_and_keep(options, baseline)?,
        None => application.apply(options),
    };
    session.hand_in_answers();
    let overrides = Overrides::load(&session.job);
    let given = session.pillar_overrides();
    overrides.warn(given, &pillar, &mut record.states);
    if is_real {
        let is_partial = !request.only_ids.is_empty() || matches!(work, Work::Repair(_));
        overrides.record(&session.job, &low, given, is_partial);
    }
    settings.trim(&request.selection, &mut record.states);
    Ok(with_record(record))
}

/// A run that has been compiled.
struct Application<'a> {
    session: &'a Arc<Session>,
    run: &'a Run,
    request: &'a CompileRequest,
    work: Work<'a>,
    low: &'a LowState,
    settings: &'a StateSettings,
    started: Timestamp,
}

impl Application<'_> {
    fn report(&self, options: &mut RunOptions) -> Report {
        let Application { session, low, settings, .. } = *self;
        if let Work::Repair(repair) = self.work {
            options.only = Some(repair.chunks(session, low));
        }
        options.aggregate = settings.aggregate.clone();
        let runner =
            Runner { library: natron_domains::library(), host: &session.host, executor: session.as_ref(), options };
        runner.run_barring(low, &|chunk| settings.bar(chunk))
    }

    /// For a dry run, the log only says what could not be undone.
    fn apply(&self, mut options: RunOptions) -> RunRecord {
        let job = &self.session.job;
        let log = if options.test { Some(job.new_undo_log()) } else { job.undo_log.lock().clone() };
        options.recorder = log.map(|log| log as _);
        self.report(&mut options).into_record(self.low, &options, self.started)
    }

    /// Also saves what undo needs, brings the baseline up to date, and sees to the run's safeguards.
    fn apply_and_keep(&self, mut options: RunOptions, mut baseline: Loaded) -> CallResult<RunRecord> {
        let Application { session, low, .. } = *self;
        let job = &session.job;
        let unconfirmed = self.run.safeguards.arm(session)?;
        let has_key = session.use_fingerprint_key().inspect_err(|error| tracing::warn!("{error}")).is_ok();
        if has_key {
            baseline.edit(session, |baseline| ((), baseline.look(session, Extent::Paths)));
        }
        let activity = session.host.activity_count();

        let log = job.new_undo_log();
        *job.undo_log.lock() = Some(log.clone());
        options.recorder = Some(log.clone());
        let (mut report, fingerprints) = side_by_side(|| self.report(&mut options), || Fingerprints::of(session, low));
        *job.undo_log.lock() = None;
        log.finish(&session.host, MinionView::new(session.as_ref()));

        let traces = std::mem::take(&mut report.traces);
        let mut record = report.into_record(low, &options, self.started);
        let coverage = self.coverage();
        let is_local = job.master.line().is_none();
        // The tree of `--local` says nothing of what the master's wants.
        if coverage == Coverage::Top && !is_local {
            record.scope = RunScope::Whole;
        }
        if has_key {
            let results = &mut record.states;
            let finished = FinishedRun {
                low,
                results,
                traces: &traces,
                source: self.source(),
                coverage,
                is_local,
                fingerprints: &fingerprints,
                has_only_looked: session.host.activity_count() == activity,
            };
            let overrides = baseline.edit(session, |baseline| (baseline.take_in(session, finished), true));
            if overrides && record.scope == RunScope::Part {
                record.scope = RunScope::Override;
            }
        }
        self.run.safeguards.enforce(session, unconfirmed, &mut record);
        Ok(record)
    }

    fn coverage(&self) -> Coverage {
        let CompileRequest { exclude_sls, exclude_ids, only_ids, .. } = self.request;
        match (self.work, self.source()) {
            (Work::Repair(_), _) => Coverage::Repair,
            _ if [exclude_sls, exclude_ids, only_ids].iter().any(|names| !names.is_empty()) => Coverage::Some,
            (Work::All, Some(Source::Top)) => Coverage::Top,
            (Work::All, Some(Source::Sls(_))) => Coverage::WholeSls,
            _ => Coverage::Some,
        }
    }

    fn source(&self) -> Option<Source> {
        match &self.request.selection {
            _ if !self.run.has_usual_inputs => None,
            Selection::Top(None) => Some(Source::Top),
            Selection::Sls(names) => Some(Source::Sls(names.clone())),
            Selection::Top(Some(_)) | Selection::High(_) => None,
        }
    }
}

/// Does `work` here, and `aside` on another thread meanwhile, or afterwards if none can be had.
fn side_by_side<T, U: Send>(work: impl FnOnce() -> T, aside: impl Fn() -> U + Sync) -> (T, U) {
    // Data at the limit of nesting takes more than a thread's usual stack.
    let thread = std::thread::Builder::new().stack_size(16 << 20);
    std::thread::scope(|scope| {
        let started = thread.spawn_scoped(scope, &aside);
        let done = work();
        (done, started.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(&aside))
    })
}

fn run_options(session: &Arc<Session>, low: &LowState) -> RunOptions {
    let opts = session.opts();
    let job = session.job.clone();
    let total = low.chunks.len();
    let hidden = redacted_ids(&job.secrets.lock(), low);
    RunOptions {
        test: is_set(&opts, "test"),
        failhard: is_set(&opts, "failhard"),
        strict_arguments: is_set(&opts, "strict_arguments"),
        tree_states: Some(Box::new(crate::python::States(session.clone()))),
        owed_reactions: Some(Box::new(OwedFiles::new(&job.data_dir))),
        on_start: Some(Box::new(move |chunk, number| {
            let id = hidden.get(&chunk.id).unwrap_or(&chunk.id);
            job.daemon.report_progress(format!("{}/{total} {} {id}", number + 1, chunk.full_function()));
        })),
        ..RunOptions::default()
    }
}

/// Salt's result for a top file that gives the minion nothing.
fn no_states(reason: String) -> StateResult {
    StateResult {
        declared_name: Some("states".to_owned()),
        comment: reason,
        ..StateResult::stand_in("no", "None", "states", "No States", Verdict::Failed)
    }
}

/// What the progress line shows for each ID that holds a secret.
fn redacted_ids(secrets: &Secrets, low: &LowState) -> HashMap<String, String> {
    let redactor = secrets.redactor();
    let ids = low.chunks.iter().map(|chunk| (&chunk.id, redactor.text(&chunk.id)));
    ids.filter(|(id, shown)| *id != shown).map(|(id, shown)| (id.clone(), shown)).collect()
}

/// The templates that the run is sure to read. Plain sources are fetched only if the target differs.
fn sources(session: &Session, low: &LowState) -> CallResult<Vec<FileEntry>> {
    let mut entries = Vec::new();
    for chunk in low.chunks.iter().filter(|chunk| is_set(&chunk.args, "template")) {
        let sources = chunk.args.get("source").map(Value::one_or_many).unwrap_or_default();
        for url in sources.iter().filter_map(Value::as_str).filter_map(SaltUrl::parse) {
            let manifest = session.files()?.manifest(url.environment.as_ref().unwrap_or(&chunk.environment))?;
            entries.extend(manifest.files.get(&url.path).cloned());
        }
    }
    Ok(entries)
}
