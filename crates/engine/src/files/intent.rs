//! The content that a state wants files to have, found without looking at any host.

use natron_value::Map;

use super::Sources;

/// A file whose whole content a state sets.
pub struct IntendedFile {
    pub path: String,
    pub content: IntendedContent,
    pub template: Option<IntendedTemplate>,
}

pub enum IntendedContent {
    Bytes(Vec<u8>),
    Source(Sources),
}

#[derive(Clone)]
pub struct IntendedTemplate {
    pub engine: String,
    /// A template with a source also sees `name`, `source` and `accumulator`, unless these set them.
    pub variables: Map,
}
