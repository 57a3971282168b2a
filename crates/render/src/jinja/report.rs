//! Turning minijinja's errors into diagnostics about the user's files.

use std::error::Error as _;

use minijinja::{Error, ErrorKind};
use natron_model::Diagnostic;
use natron_value::Origin;

use super::engine::Template;
use super::error::Cause;
use super::session::Rendering;
use super::{library, limits};

pub fn diagnose(session: &Rendering, outermost: &Error) -> Diagnostic {
    // Each import, include and macro call on the way has wrapped the error once.
    let errors: Vec<&Error> = std::iter::successors(Some(outermost), |&error| error.source()?.downcast_ref()).collect();
    let innermost = errors.last().copied().unwrap_or(outermost);
    let mut places = errors.iter().rev().filter_map(|error| {
        let template = session.engine.by_id(error.name()?)?;
        Some((error.kind(), Origin { file: template.file.clone(), line: error.line()? as u32 }, template))
    });
    let mut diagnostic = Diagnostic::new(message(innermost));
    let mut inner = None;
    if let Some((_, origin, template)) = places.next() {
        diagnostic = match innermost.source().and_then(|source| source.downcast_ref()) {
            Some(Cause::Problem(elsewhere)) if elsewhere.origin.is_some() => {
                let mut elsewhere = Diagnostic::clone(elsewhere);
                elsewhere.chain.push(format!("loaded from {origin}"));
                elsewhere
            }
            Some(Cause::Problem(here)) => Diagnostic::clone(here).at(origin).quoting(&template.source),
            Some(Cause::Variable(name)) => {
                suggest_variable(diagnostic, name, session, &template).at(origin).quoting(&template.source)
            }
            None => diagnostic.at(origin).quoting(&template.source),
        };
        inner = Some(template);
    }
    let verbs = &session.loads.lock().verbs;
    for (kind, origin, template) in places {
        let verb = inner.and_then(|inner| verbs.get(&inner.id)).filter(|_| kind == ErrorKind::BadInclude);
        let link = format!("{} from {origin}", verb.map_or("called", String::as_str));
        // A recursion would repeat its links many times.
        if !diagnostic.chain.contains(&link) {
            diagnostic.chain.push(link);
        }
        inner = Some(template);
    }
    diagnostic
}

fn message(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => format!("the template ran past the limit of {} steps", limits::STEPS),
        (_, Some("recursion limit exceeded")) => limits::TOO_DEEP.into(),
        (ErrorKind::CannotUnpack, Some(detail)) => format!("cannot unpack into these names: {detail}"),
        (_, Some(detail)) => detail.to_owned(),
        (kind, None) => kind.to_string(),
    }
}

fn suggest_variable(diagnostic: Diagnostic, name: &str, session: &Rendering, template: &Template) -> Diagnostic {
    let globals = session.variables.names().chain(library::global_names().map(|name| -> &str { name }));
    diagnostic.suggesting(name, template.assigned.iter().map(String::as_str).chain(globals))
}
