//! Finding the reactions that cannot run, without an event.

use std::sync::Arc;

use natron_catalogue::resolver;
use natron_config::ReactorConfig;
use natron_inputs::Inputs;
use natron_model::salt_modules::{ModuleKind, Provider, provider};
use natron_model::{CallError, Chunk, Diagnostic, TemplatePlace, TextTemplate};
use natron_render::Renderer;
use natron_review::{Kind, Problem, Severity, Supply, Unseen, Use};
use natron_value::{Map, Origin};

use super::reaction::{Reaction, chunks, unsupported_kind};
use crate::render::ReactorFile;
use crate::runners::MasterHost;

/// The files that the config names, and a problem for each name that stands for none. It reads the disk.
pub fn files(config: &ReactorConfig) -> (Vec<ReactorFile>, Vec<Problem>) {
    let mut names: Vec<_> = config.rules.iter().flat_map(|rule| &rule.files).collect();
    names.sort();
    names.dedup();
    let mut files = Vec::new();
    let mut problems = Vec::new();
    for name in names {
        match super::locate(name) {
            Ok(found) => files.extend(found),
            Err(reason) => problems.push(error(Diagnostic::new(format!("the reactor's file {name}: {reason}")))),
        }
    }
    (files, problems)
}

/// Runs in a render worker. `inputs` has the state tree and the master's config.
pub fn judge(inputs: &Arc<Inputs>, files: Vec<ReactorFile>) -> Vec<Problem> {
    if files.is_empty() {
        return Vec::new();
    }
    let supply = Supply::new(inputs, &Unseen);
    let mut problems = Vec::new();
    for file in files {
        match reactions(inputs, file) {
            Ok(found) => problems.extend(found.iter().filter_map(|chunk| judge_function(chunk, &supply))),
            // Without excerpts, since nothing here knows what is secret.
            Err(diagnostic) => problems.push(error(Diagnostic { excerpts: Vec::new(), ..diagnostic })),
        }
    }
    problems
}

fn error(diagnostic: Diagnostic) -> Problem {
    Problem::new(Severity::Error, Kind::Reaction, diagnostic)
}

/// A file that is a template can only be parsed. Of its reactions, just the functions are known.
fn reactions(inputs: &Arc<Inputs>, file: ReactorFile) -> Result<Vec<Chunk>, Diagnostic> {
    let (name, template) = match file {
        ReactorFile::Tree { environment, path } => {
            let unreadable = |error: natron_model::FileError| Diagnostic::new(error.0);
            let name = inputs.manifest(&environment).map_err(unreadable)?.full_path(&path);
            let missing = format!("the reactor's file {name} is not in the environment '{environment}'");
            let source = inputs.text(&environment, &path).map_err(unreadable)?.ok_or(Diagnostic::new(missing))?;
            (name, TextTemplate { source, environment, place: TemplatePlace::Tree(path), context: Map::new() })
        }
        ReactorFile::Elsewhere { path, source } => {
            let place = TemplatePlace::Elsewhere(path.clone());
            (path, TextTemplate { source, environment: "base".to_owned(), place, context: Map::new() })
        }
    };
    let renderer = Renderer::new(inputs.clone());
    let source = &template.source;
    if source.starts_with("#!") && !source.lines().next().is_some_and(|line| line.contains("jinja")) {
        return Ok(Vec::new());
    }
    if ["{{", "{%", "#!"].iter().any(|mark| source.contains(mark)) {
        renderer.check_syntax(&template)?;
        let lines = source.lines().zip(1..);
        return Ok(lines
            .filter_map(|(text, line)| written(text, Origin { file: name.as_str().into(), line }))
            .collect());
    }
    let chunks = chunks(&renderer.data_from_elsewhere(&name, source, Map::new())?)?;
    for chunk in &chunks {
        let refused = |reason: CallError| Diagnostic::new(format!("the reaction '{}': {reason}", chunk.id));
        Reaction::from_chunk(chunk).map_err(|reason| refused(reason).at(chunk.origin.clone()))?;
    }
    Ok(chunks)
}

/// The reaction that a line of a template spells out, such as `  local.state.apply:`.
fn written(line: &str, origin: Origin) -> Option<Chunk> {
    let key = line.strip_prefix(' ')?.trim().trim_end_matches("[]").trim_end().trim_end_matches(':');
    let (kind, function) = key.split_once('.')?;
    let is_name = function.contains('.') && function.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
    let is_reaction = is_name && ["local", "cmd", "runner", "wheel", "caller"].contains(&kind);
    is_reaction.then(|| Chunk {
        module: kind.to_owned(),
        function: function.to_owned(),
        origin: Some(origin),
        ..Chunk::default()
    })
}

fn judge_function(chunk: &Chunk, supply: &Supply) -> Option<Problem> {
    let name = chunk.function.as_str();
    let user = format!("the reaction {}", chunk.full_function());
    let problem = |reason: CallError| error(Diagnostic::new(format!("{user}: {reason}")).at(chunk.origin.clone()));
    let runners = || crate::runners::runner_signatures().map(|(name, _)| name);
    match chunk.module.as_str() {
        "runner" if runners().any(|runner| runner == name) => None,
        "runner" => {
            let module_kind = ModuleKind::Runner;
            let used =
                Use { module_kind, name, user: user.clone(), origin: chunk.origin.clone(), kind: Kind::Reaction };
            supply.judge(used, || format!("{user}: {}", CallError::not_available_as(module_kind, name, runners())))
        }
        "wheel" if crate::runners::wheel_names().any(|known| known == name) => None,
        "wheel" => {
            let hint = natron_model::did_you_mean(name, crate::runners::wheel_names());
            Some(problem(CallError::NotAvailable(format!("there is no wheel function '{name}'.{hint}"))))
        }
        "caller" if resolver::signature::<MasterHost>(name).is_some() => None,
        "caller" => {
            let module_kind = ModuleKind::Function;
            let used =
                Use { module_kind, name, user: user.clone(), origin: chunk.origin.clone(), kind: Kind::Reaction };
            supply.judge(used, || format!("{user}: '{name}' is not available on the master"))
        }
        "local" | "cmd" if natron_catalogue::signature(name).is_some() => None,
        "local" | "cmd" if supply.is_in_tree(ModuleKind::Function, name) => None,
        "local" | "cmd" => {
            // Its minions are not known, and they may have `salt_python`.
            let may_run = provider(ModuleKind::Function, name).is_some_and(Provider::is_within_reach);
            let severity = if may_run { Severity::Warning } else { Severity::Error };
            Some(Problem { severity, ..problem(natron_catalogue::not_available(name)) })
        }
        other => Some(problem(unsupported_kind(other))),
    }
}
