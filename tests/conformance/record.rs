//! Recording Salt's answers to a case.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use crate::case::{Case, Step};
use crate::session::{Route, Session};
use crate::{answer, host};

/// Writes the JSON file beside the case, unless one of the answers is unfit to test with.
pub fn record(path: &Path, salt: &Path) -> Result<()> {
    let session = Session { case: Case::load(path)?, client: salt.to_owned(), route: Route::Local };
    let mut answers = Vec::new();
    for (step, output) in session.case.steps.iter().zip(host::run(&session)?) {
        let salts = answer::of(step, &output);
        match stated_answer(step) {
            Some(stated) => {
                let may_differ = session.case.salt_differs.is_some();
                ensure!(may_differ || stated == salts, "{step} states {stated}, but Salt gave:\n{}", output.all());
                answers.push(stated);
            }
            None => {
                check_fit(step, &salts, salt).with_context(|| format!("{step} gave {salts}"))?;
                answers.push(salts);
            }
        }
    }
    let mut text = Vec::new();
    answers.serialize(&mut Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(b" ")))?;
    text.push(b'\n');
    let recording = path.with_extension("json");
    std::fs::write(&recording, text).with_context(|| format!("cannot write {}", recording.display()))
}

fn stated_answer(step: &Step) -> Option<Value> {
    let printed = step.stdout.as_ref().map(|stdout| json!({"exit": 0, "stdout": stdout}));
    printed.or_else(|| step.error.as_ref().map(|words| json!({"failed": true, "mentions": words})))
}

fn check_fit(step: &Step, answer: &Value, salt: &Path) -> Result<()> {
    let text = answer.to_string();
    ensure!(!text.contains("Traceback") && answer.get("not JSON").is_none(), "Salt crashed");
    let installation = salt.ancestors().nth(2).filter(|folder| folder.components().count() > 2);
    ensure!(installation.is_none_or(|folder| !text.contains(&*folder.to_string_lossy())), "it names Salt's own folder");

    let is_error = match &answer["return"] {
        // These exit with 0 even when they return a list of errors.
        Value::Array(items) if step.command().starts_with("state.show_") => items.iter().any(Value::is_string),
        Value::Array(_) | Value::String(_) => answer["failed"] == true,
        _ => false,
    };
    ensure!(!is_error, "that is an error message, so the step needs `error`");
    Ok(())
}
