//! The content that a state wants files to have, found without looking at any host.

use natron_model::{Arguments, CallResult, Chunk, Inputs};
use natron_modules::file::{Account, Mode};
use natron_modules::source::Sources;
use natron_value::{Map, map};

use super::{managed, recurse, serialize};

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

/// `None` for a function that does not set whole files. An error is the one that the state would fail with.
pub fn intended_files(chunk: &Chunk, inputs: &Inputs) -> Option<CallResult<Vec<IntendedFile>>> {
    match (chunk.module.as_str(), chunk.function.as_str()) {
        ("file", "managed") => Some(arguments(chunk).and_then(|args| managed::intent(args, inputs))),
        ("file", "recurse") => Some(arguments(chunk).and_then(|args| recurse::intent(&args, chunk, inputs))),
        ("file", "serialize") => Some(arguments(chunk).and_then(|args| serialize::intent(&args, inputs))),
        _ => None,
    }
}

fn arguments<A: Arguments>(chunk: &Chunk) -> CallResult<A> {
    let mut arguments = chunk.args.clone();
    arguments.insert("name", &chunk.name);
    A::from_bound(A::SIGNATURE.bind(&[], &arguments)?)
}

/// What a template with a source is told about the file's owner and mode.
pub(super) fn access_variables(user: Option<Account>, group: Option<Account>, mode: Option<Mode>) -> Map {
    map! { "user" => user, "group" => group, "mode" => mode, "attrs" => () }
}
