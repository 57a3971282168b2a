//! Salt's dialect of Jinja, on minijinja.
//!
//! `lower` rewrites a template, and `engine` compiles and caches it. It runs in a `session`, on the values of
//! `python` and with the filters, tests and functions of `library`.

mod engine;
mod error;
mod intrinsics;
mod library;
mod limits;
mod lower;
mod options;
mod python;
mod report;
mod scopes;
mod session;
mod stack;
mod syntax;
#[cfg(test)]
mod tests;
mod trail;
mod variables;

use std::sync::Arc;

use minijinja::{OutputSpan, OutputSpanKind, Value};
use natron_model::{ContentHash, Diagnostic, Scope};
use natron_value::{Map, Origin, Value as Data};

pub use self::engine::Template;
use self::engine::{Engine, TemplateKey};
pub use self::limits::resident_mib;
use self::options::Options;
use self::python::Missing;
pub use self::scopes::Scopes;
use self::session::{Loads, Rendering};
pub use self::stack::StackScope;
pub use self::syntax::check_syntax;
use self::variables::Variables;
use crate::Renderer;
use crate::rendered::{Line, Rendered};

/// A template to render.
pub struct RenderRequest<'a> {
    /// Its name in messages.
    pub file: &'a Arc<str>,
    pub environment: &'a str,
    /// Where relative imports start.
    pub directory: &'a str,
    pub variables: &'a Map,
}

/// What becomes of a template's output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It is parsed, so each of its lines must know where it came from.
    Data,
    Text,
}

pub fn render(
    renderer: &Renderer,
    source: &str,
    job: &RenderRequest,
    purpose: Purpose,
) -> Result<Rendered, Diagnostic> {
    let inputs = renderer.inputs();
    let first_line = || Origin { file: job.file.clone(), line: 1 };
    let is_sls = job.variables.get("sls").is_some_and(Data::is_truthy);
    let mut options = Options::configured(inputs, is_sls)?;
    let header_line = options.apply_header(inputs, source).map_err(|problem| problem.at(first_line()))?;
    if header_line.is_none() && options.leaves_alone(source) {
        return Ok(Rendered::literal(source.to_owned(), job.file.clone()));
    }
    let session = Arc::new(Rendering {
        renderer: renderer.clone(),
        engine: Engine::current(),
        options: Arc::new(options),
        environment: job.environment.to_owned(),
        variables: Variables::new(renderer, job.variables),
        loads: Loads::starting_in(job.directory),
    });

    let content = ContentHash::of(source.as_bytes());
    let key = TemplateKey { file: job.file.clone(), content, options: session.options.clone(), header_line };
    let template = session.engine.template(key, || Ok(source.to_owned()))?;
    inputs.leave_trail(template.literals.clone());
    let run = || {
        let compiled = session.engine.environment.get_template(&template.id)?;
        let context = Value::from_dyn_object(session.clone());
        match purpose {
            Purpose::Data => compiled.render_with_spans(context),
            Purpose::Text => Ok((compiled.render(context)?, Vec::new())),
        }
    };
    let allow_undefined = inputs.get(Scope::Opts, "allow_undefined").is_some_and(|value| value.is_truthy());
    let (mut text, spans) = Missing::allowed_while(allow_undefined, || limits::rendering(run)).map_err(|error| {
        let diagnostic = report::diagnose(&session, &error);
        session.loaded().iter().for_each(|template| crate::pillar_secrets::note_failed(&template.source));
        Diagnostic { origin: diagnostic.origin.or_else(|| Some(first_line())), ..diagnostic }
    })?;
    let lines = map_lines(&session.engine, template, &text, &spans);
    // Jinja drops a template's last newline, and Salt adds one back.
    if source.ends_with('\n') {
        text.push('\n');
    }
    Ok(Rendered::mapped(text, lines))
}

/// For each line of the output, the template line that wrote its first visible character.
fn map_lines(engine: &Engine, mut template: Arc<Template>, text: &str, spans: &[OutputSpan]) -> Vec<Line> {
    let mut lines = vec![Line { template: template.clone(), number: 1 }];
    let mut is_settled = false;
    for span in spans {
        if span.name() != template.id {
            template = engine.by_id(span.name()).unwrap_or(template);
        }
        let is_literal = span.kind() == OutputSpanKind::Raw;
        let written = text.get(span.output_range()).unwrap_or_default();
        if is_settled && !written.contains('\n') {
            continue;
        }
        let first = span.line() as u32;
        for (index, piece) in (0..).zip(written.split('\n')) {
            if index == 0 {
                if is_settled {
                    continue;
                }
                lines.pop();
            }
            lines.push(Line { template: template.clone(), number: first + if is_literal { index } else { 0 } });
            is_settled = !piece.chars().rev().all(char::is_whitespace);
        }
    }
    lines
}
