//! Judging a tree's Python on the master. It is meant for minions, so it is parsed here and never run.

use natron_inputs::Inputs;
use natron_model::{Call, CallError, CallResult, Diagnostic, Facts, Scope, from_data};
use natron_python::{Caller, Folder, Library, Python, Render};
use natron_value::{Map, Origin, map};
use serde::Deserialize;

use crate::{Kind, Problem, Severity};

#[derive(Deserialize)]
struct Findings {
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    file: String,
    line: u32,
    /// Whether it is so on every minion.
    is_certain: bool,
    message: String,
}

/// The files of every environment that do not parse, or that import what may be missing.
pub fn judge_python_files(inputs: &Inputs) -> Vec<Problem> {
    let problem = |severity, diagnostic| Problem::new(severity, Kind::Python, diagnostic);
    let mut files = Map::new();
    let mut own_names = Vec::new();
    for environment in inputs.environments().unwrap_or_default() {
        let manifest = inputs.manifest(&environment).unwrap_or_default();
        for path in Library::paths(&manifest, &Folder::ALL) {
            own_names.extend(path.split('/').nth(1).map(|name| name.trim_end_matches(".py").to_owned()));
            // Python reads other encodings than UTF-8 too, where a file declares one.
            if let Ok(Some(text)) = inputs.text(&environment, path) {
                files.insert(manifest.full_path(path), text);
            }
        }
    }
    if files.is_empty() {
        return Vec::new();
    }
    let script = Render {
        source: include_str!("python_files.py").to_owned(),
        place: "python_files.py".to_owned(),
        variables: map! { "files" => files, "own_names" => own_names },
    };
    let answer = Python::new(Library::default()).configured_by(&inputs.all(Scope::Opts)).render(&NoFunctions, &script);
    let findings = answer.and_then(|data| from_data(&data).ok_or_else(|| CallError::failed("its answer is malformed")));
    let describe = |Finding { file, line, is_certain, message }| {
        let severity = if is_certain { Severity::Error } else { Severity::Warning };
        problem(severity, Diagnostic::new(message).at(Origin { file: file.into(), line }))
    };
    match findings {
        Ok(Findings { findings }) => findings.into_iter().map(describe).collect(),
        Err(error) => {
            vec![problem(Severity::Warning, Diagnostic::new(format!("the tree's Python is unchecked: {error}")))]
        }
    }
}

struct NoFunctions;

impl Caller for NoFunctions {
    fn facts(&self, _: bool) -> CallResult<Facts> {
        Ok(Facts::default())
    }

    fn built_ins(&self, _: Folder) -> Vec<String> {
        Vec::new()
    }

    fn call(&self, call: &Call) -> CallResult {
        Err(CallError::NotAvailable(format!("'{}' is not available in a review.", call.function)))
    }
}
