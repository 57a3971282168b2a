//! Finding one minion's problems: in its pillar, in the compile, and in each state.

use std::collections::HashSet;
use std::sync::Arc;

use natron_compile::{GrainMatch, with_remarks};
use natron_inputs::{Compiled, Inputs};
use natron_model::salt_modules::ModuleKind;
use natron_model::{Chunk, Diagnostic, DiagnosticKind, Diagnostics, LowState, Scope};
use natron_render::Renderer;
use natron_secrets::Secrets;
use natron_value::{Map, Value};

use crate::answers::is_unanswered;
use crate::functions::judge_calls;
use crate::reads::{Located, Read, reads};
use crate::{Kind, Machine, Problem, Severity, Supply, Use, background, salt_call};

#[derive(Default)]
pub struct Review {
    pub(crate) secrets: Secrets,
    problems: Vec<Problem>,
    /// The SLS that did not compile for want of an answer from the minion.
    pub(crate) unanswered_sls: Vec<String>,
}

impl Review {
    pub fn new(secrets: Secrets) -> Review {
        Review { secrets, ..Review::default() }
    }

    /// Runs a compile of pillar, and gives its result if there is one.
    pub fn pillar(&mut self, compile: impl FnOnce() -> Result<Map, Diagnostics>) -> Option<Map> {
        let (compiled, remarks) = with_remarks(compile);
        self.add_all(Severity::Warning, Kind::Pillar, remarks.warnings);
        let decrypted = compiled.as_ref().map_or(&[][..], Map::secrets);
        remarks.grain_matches.iter().for_each(|matched| self.look_for_secrets(matched, decrypted));
        compiled.map_err(|errors| self.pillar_failed(errors)).ok()
    }

    /// The secrets of a pillar that failed are not known, so none of its text is shown.
    pub fn pillar_failed(&mut self, Diagnostics(errors): Diagnostics) {
        let bare = errors.into_iter().map(|error| Diagnostic { excerpts: Vec::new(), ..error });
        self.add_all(Severity::Error, Kind::Pillar, bare);
    }

    fn look_for_secrets(&mut self, GrainMatch { target, origin, layers, .. }: &GrainMatch, decrypted: &[Value]) {
        const MOST_NAMED: usize = 3;
        let mut keys = Vec::new();
        layers.iter().for_each(|layer| secret_paths(&self.secrets, decrypted, layer, "", &mut keys));
        keys.sort();
        keys.dedup();
        let more = keys.len().checked_sub(MOST_NAMED).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
        keys.truncate(MOST_NAMED);
        if !keys.is_empty() {
            let keys = keys.join(", ");
            let more = more.unwrap_or_default();
            let warning = Diagnostic::new(format!("'{target}' matches by grain and hands out secrets: {keys}{more}"))
                .with_hint("any minion can claim that grain; match by id".to_owned());
            self.add(Severity::Warning, Kind::SecretByGrain, warning.at(origin.clone()));
        }
    }

    /// Runs a compile to low chunks, and checks them and what the minion runs by itself. `inputs` has the tree and
    /// the minion's facts.
    pub fn states(
        &mut self,
        inputs: &Arc<Inputs>,
        machine: &dyn Machine,
        compile: impl FnOnce() -> Result<Compiled, Diagnostics>,
    ) -> Option<LowState> {
        let (compiled, remarks) = with_remarks(compile);
        self.add_all(Severity::Warning, Kind::Compile, remarks.warnings);
        self.unanswered_sls = remarks.unanswered_sls;
        let low = match compiled {
            Ok(Compiled::Low(low)) => Ok(low),
            Ok(_) => Err(Diagnostic::new("the compile gave no low chunks").into()),
            Err(errors) => Err(errors),
        };
        let low = low.map_err(|errors| self.compile_failed(errors)).ok();
        let supply = Supply::new(inputs, machine);
        if let Some(low) = &low {
            self.check(low, inputs, &supply);
            self.problems.extend(salt_call::judge_states(low, inputs, machine));
        }
        self.problems.extend(background::judge(inputs, &supply));
        if !self.problems.is_empty() {
            self.learn_secrets(inputs, low.as_ref());
        }
        low
    }

    pub(crate) fn learn_secrets(&mut self, inputs: &Inputs, low: Option<&LowState>) {
        inputs.teach(&mut self.secrets);
        low.into_iter().for_each(|low| self.secrets.learn_low(low));
        inputs.follow_trail(&mut self.secrets);
    }

    pub fn compile_failed(&mut self, Diagnostics(mut errors): Diagnostics) {
        // With an SLS left out for want of an answer, other errors may only be the result of that.
        if errors.iter().any(is_unanswered) {
            errors.retain(|error| is_unanswered(error) || error.kind == DiagnosticKind::TemplateSyntax);
        }
        self.add_all(Severity::Error, Kind::Compile, errors);
    }

    fn check(&mut self, low: &LowState, inputs: &Arc<Inputs>, supply: &Supply) {
        if low.chunks.is_empty() {
            let warning = Diagnostic::new("there are no states to run")
                .with_hint("no entry of the top file matches, or the SLS are empty".to_owned());
            self.add(Severity::Warning, Kind::NoStates, warning);
        }
        let is_strict = inputs.get(Scope::Opts, "strict_arguments").is_some_and(|strict| strict.is_truthy());
        let mut templates = Templates { renderer: Renderer::new(inputs.clone()), parsed: HashSet::new() };
        let library = natron_domains::library();
        let read = |environment: &str, path: &str| inputs.text(environment, path).ok().flatten();
        for chunk in &low.chunks {
            let function = chunk.full_function();
            // What a state in Python takes shows only when it runs.
            if let Some(not_found) = library.not_built_in(chunk) {
                let user = format!("the state '{}'", chunk.id);
                let origin = chunk.origin.clone();
                let used = Use { module_kind: ModuleKind::State, name: &function, user, origin, kind: Kind::State };
                self.problems.extend(supply.judge(used, not_found));
                self.problems.extend(judge_calls(chunk, supply));
                continue;
            }
            if supply.is_in_tree(ModuleKind::State, &function) {
                continue;
            }
            let mut can_run = true;
            for natron_engine::Problem { severity, diagnostic } in library.check(chunk, &read) {
                let is_error = is_strict || severity == natron_engine::Severity::Error;
                can_run &= !is_error;
                let diagnostic = if is_error { diagnostic } else { with_template_hint(diagnostic, chunk) };
                self.add(if is_error { Severity::Error } else { Severity::Warning }, Kind::State, diagnostic);
            }
            if can_run {
                self.problems.extend(judge_calls(chunk, supply));
                self.check_content(chunk, &mut templates);
            }
        }
        for listen in &low.dangling_listens {
            let message = format!("a listen names {}: {}, and there is no such state", listen.module, listen.name);
            self.add(Severity::Error, Kind::Compile, Diagnostic::new(message));
        }
    }

    fn check_content(&mut self, chunk: &Chunk, templates: &mut Templates) {
        // A guard may well be there to keep the state from running where its source is missing.
        let is_guarded = ["onlyif", "unless"].iter().any(|guard| chunk.args.contains_key(*guard));
        let if_missing = if is_guarded { Severity::Warning } else { Severity::Error };
        let inputs = templates.renderer.inputs().clone();
        let reads = reads(chunk, &inputs).unwrap_or_else(|error| {
            let argument = ["contents_pillar", "dataset_pillar"].into_iter().find(|key| chunk.args.contains_key(*key));
            let origin = chunk.origin_of(argument.unwrap_or("source")).cloned();
            self.add(if_missing, Kind::Source, Diagnostic::new(error.to_string()).at(origin));
            Vec::new()
        });
        for read in reads {
            match read.locate(chunk, &inputs) {
                Ok(located) => {
                    let error = templates.check(&read, &located, chunk).err();
                    self.add_all(Severity::Error, Kind::Template, error);
                }
                Err(error) => self.add(if_missing, Kind::Source, error.at(chunk.origin_of(read.argument).cloned())),
            }
        }
    }

    pub fn add(&mut self, severity: Severity, kind: Kind, diagnostic: Diagnostic) {
        self.problems.push(if is_unanswered(&diagnostic) {
            let hint = "`state.apply test=True` on the minion records one, unless it holds a secret".to_owned();
            Problem::new(Severity::Incomplete, Kind::Unanswered, diagnostic.with_hint(hint))
        } else {
            Problem::new(severity, kind, diagnostic)
        });
    }

    fn add_all(&mut self, severity: Severity, kind: Kind, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        diagnostics.into_iter().for_each(|diagnostic| self.add(severity, kind, diagnostic));
    }

    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.problems.iter().any(|problem| problem.kind == kind)
    }

    /// The problems, with secrets redacted.
    pub fn finish(mut self) -> Vec<Problem> {
        if !self.problems.is_empty() {
            let redactor = self.secrets.redactor();
            self.problems.iter_mut().for_each(|problem| problem.redact(&redactor));
        }
        self.problems
    }
}

/// A variable that is not indented enough under `context` becomes an argument, and works all the same.
fn with_template_hint(warning: Diagnostic, chunk: &Chunk) -> Diagnostic {
    let has_empty_variables =
        ["context", "defaults"].iter().any(|key| chunk.args.get(*key).is_some_and(Value::is_null));
    let hint = "if it belongs under `context` or `defaults`, indent it two spaces further";
    warning.with_hint(has_empty_variables.then(|| hint.to_owned()))
}

struct Templates {
    renderer: Renderer,
    /// By environment and path.
    parsed: HashSet<(String, String)>,
}

impl Templates {
    fn check(&mut self, read: &Read, located: &Located, chunk: &Chunk) -> Result<(), Diagnostic> {
        if let (Located::Tree(file), Some(template)) = (located, &read.template)
            && template.engine == "jinja"
            && !self.parsed.insert((file.environment.clone(), file.path.clone()))
        {
            return Ok(());
        }
        let Some(template) = read.as_template(located, chunk, self.renderer.inputs())? else { return Ok(()) };
        self.renderer.check_syntax(&template).map_err(|error| placed(error, chunk))
    }
}

/// A template within a state has no file of its own, so its errors get the place of the state's argument.
pub(crate) fn placed(error: Diagnostic, chunk: &Chunk) -> Diagnostic {
    match &error.origin {
        Some(origin) if !origin.file.starts_with('<') => error,
        _ => Diagnostic { excerpts: Vec::new(), ..error.at(chunk.origin_of("contents").cloned()) },
    }
}

/// The `a:b:c` paths of the secret keys that hold a secret. A switch such as `PasswordAuthentication` holds none.
fn secret_paths(secrets: &Secrets, decrypted: &[Value], data: &Map, prefix: &str, paths: &mut Vec<String>) {
    for (key, value) in data {
        let is_decrypted = value.one_or_many().iter().any(|item| decrypted.contains(item));
        let mut own = secrets.without_texts();
        own.learn(&Map::from_iter([(key, value)]));
        let has_mappings = value.one_or_many().iter().any(|item| item.as_map().is_some());
        if is_decrypted || !own.is_empty() && holds_text(value) && (secrets.is_secret_key(key) || !has_mappings) {
            paths.push(format!("{prefix}{key}"));
        } else if !own.is_empty() || !decrypted.is_empty() {
            for inner in value.one_or_many().iter().filter_map(Value::as_map) {
                secret_paths(secrets, decrypted, inner, &format!("{prefix}{key}:"), paths);
            }
        }
    }
}

pub(crate) fn holds_text(value: &Value) -> bool {
    match value {
        Value::Str(text) => !["", "yes", "no", "true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word)),
        Value::Bytes(_) => true,
        Value::List(items) => items.iter().any(holds_text),
        Value::Map(map) => map.values().any(holds_text),
        _ => false,
    }
}
