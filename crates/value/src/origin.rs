//! Where a value was written.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A line of a source file, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    /// The file as users are shown it, such as `/srv/salt/web/init.sls`.
    pub file: Arc<str>,
    pub line: u32,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
