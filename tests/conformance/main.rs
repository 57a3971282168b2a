//! Runs each case of `tests/cases` on a throwaway host, and compares the answers with Salt's.
//!
//! `tests/cases/README.md` describes the cases and how to record one.
#![allow(clippy::disallowed_methods, reason = "tests may write what they like")]

mod answer;
mod case;
mod host;
mod needs;
mod record;
mod session;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Completion, Trial};

use case::Case;
use needs::Machine;
use session::{Route, Session};

const NATRON: &str = env!("CARGO_BIN_EXE_natron");

fn main() -> Result<ExitCode> {
    if let Some(outcome) = host::continue_if_reexecuted() {
        return outcome;
    }
    let arguments = Arguments::from_args();
    let salt = env::var_os("NATRON_RECORD").map(std::path::absolute).transpose()?;
    ensure!(salt.is_none() || arguments.filter.is_some(), "name the cases to record");

    let machine = Machine::probe();
    let mut trials = Vec::new();
    for (name, path) in case::find_all()? {
        // A case that does not load fails as a test of its own, so that the others still run.
        let obstacle = Case::load(&path).ok().and_then(|case| machine.obstacle(&case));
        if let Some(salt) = salt.clone() {
            trials.push(trial(format!("{name}::record"), obstacle, move || record::record(&path, &salt)));
            continue;
        }
        for (label, route) in [("local", Route::Local), ("fleet", Route::Fleet)] {
            let path = path.clone();
            trials.push(trial(format!("{name}::{label}"), obstacle.clone(), move || check(&path, route)));
        }
    }
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}

fn trial(name: String, obstacle: Option<String>, run: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::ignorable_test(name, move || match obstacle {
        Some(reason) => Ok(Completion::ignored_with(reason)),
        None => run().map(|()| Completion::Completed).map_err(|error| format!("{error:#}").into()),
    })
}

fn check(path: &Path, route: Route) -> Result<()> {
    let case = Case::load(path)?;
    let recording = path.with_extension("json");
    let text = std::fs::read(&recording).with_context(|| format!("cannot read {}", recording.display()))?;
    let expected: Vec<serde_json::Value> = serde_json::from_slice(&text)?;
    ensure!(expected.len() == case.steps.len(), "{} is out of date; record it again", recording.display());

    let session = Session { case, client: NATRON.into(), route };
    let outputs = host::run(&session)?;
    let exact_comments = env::var_os("NATRON_EXACT_COMMENTS").is_some();
    let view = |answer| if exact_comments { answer } else { answer::without_wording(answer) };
    let mut report = String::new();
    for ((step, output), expected) in session.case.steps.iter().zip(&outputs).zip(expected) {
        let differences = answer::differences(&view(expected), &view(answer::of(step, output)));
        if !differences.is_empty() {
            let said = if step.error.is_some() { output.all() } else { output.stderr.clone() };
            report += &format!("{step}\n  {}\n{said}", differences.join("\n  "));
        }
    }
    ensure!(report.is_empty(), "{report}");
    Ok(())
}
