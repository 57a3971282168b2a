//! What can go wrong on a machine.

use std::io;
use std::path::{Path, PathBuf};

/// A failure whose message names the path, program or account concerned.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("{}: {}", path.display(), describe(source))]
    Io { path: PathBuf, source: io::Error },
    #[error("Unable to run command '{program}': {}", describe(source))]
    Spawn { program: String, source: io::Error },
    /// A tool ran and reported failure. `message` is what it printed.
    #[error("'{program}' failed with exit code {code}: {message}")]
    Exit { program: String, code: i32, message: String },
    #[error("User '{0}' is not available")]
    NoSuchUser(String),
    #[error("Group '{0}' is not available")]
    NoSuchGroup(String),
    /// Holds the whole message.
    #[error("{0}")]
    Other(String),
}

pub type HostResult<T> = Result<T, HostError>;

impl HostError {
    pub fn io(path: impl AsRef<Path>, source: impl Into<io::Error>) -> HostError {
        HostError::Io { path: path.as_ref().to_owned(), source: source.into() }
    }

    pub fn other(message: impl Into<String>) -> HostError {
        HostError::Other(message.into())
    }

    /// Whether a path or a program does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, HostError::Io { source, .. } | HostError::Spawn { source, .. }
            if source.kind() == io::ErrorKind::NotFound)
    }
}

/// The system's words without Rust's "(os error 2)".
fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error ").next().unwrap_or_default().to_owned()
}

/// Names the path in an `io::Error` or an `Errno`: `fs::read(path).at(path)?`.
pub trait AtPath<T> {
    fn at(self, path: impl AsRef<Path>) -> HostResult<T>;
}

impl<T, E: Into<io::Error>> AtPath<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> HostResult<T> {
        self.map_err(|source| HostError::io(path, source))
    }
}
