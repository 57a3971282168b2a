//! Errors raised while a template runs.

use minijinja::{Error, ErrorKind};
use natron_model::Diagnostic;

pub type Result<T> = std::result::Result<T, Error>;

/// What Natron adds to a minijinja error. It travels as the error's source.
#[derive(Debug)]
pub enum Cause {
    /// A problem at the error's own place, or at another if it has an origin.
    Problem(Box<Diagnostic>),
    /// An undefined variable, for which the report looks for a near name.
    Variable(String),
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Cause::Problem(problem) => f.write_str(&problem.message),
            Cause::Variable(name) => write!(f, "the variable '{name}' is not defined"),
        }
    }
}

impl std::error::Error for Cause {}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Error {
        error(cause.to_string()).with_source(cause)
    }
}

pub fn error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

pub fn problem(diagnostic: Diagnostic) -> Error {
    Cause::Problem(Box::new(diagnostic)).into()
}

/// An error about `name` that hints at the candidate it nearly matches.
pub fn unknown<'a>(message: String, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Error {
    problem(Diagnostic::new(message).suggesting(name, candidates))
}

/// Returns an error with a formatted message.
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::jinja::error::error(format!($($message)*))) };
}
pub(crate) use fail;
