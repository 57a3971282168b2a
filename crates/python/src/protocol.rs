//! The messages between Natron and the helper: MessagePack, each after its length.
//!
//! A task ends with `Done`. Until then the helper may ask questions, and answering one may take further tasks.

use std::collections::BTreeMap;

use natron_model::{Call, CallResult};
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::Folder;
use crate::library::{Candidates, Source};

#[derive(Serialize)]
pub enum ToHelper<'a> {
    /// `log_level` is one of Python's.
    Start {
        files: &'a BTreeMap<String, Source>,
        candidates: &'a Candidates,
        log_level: u8,
    },
    /// New content for `__grains__`, `__pillar__` or `__opts__`.
    Fact(&'a str, &'a Map),
    /// Forget what has been imported from the tree. It has no answer.
    Reload {},
    Task(&'a Task<'a>),
    Answer(CallResult<Value>),
}

/// The methods of `Tasks` in `tasks.py`.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Task<'a> {
    Find { folder: Folder, function: &'a str, is_built_in: bool },
    Document { folder: Folder },
    Call(&'a Call),
    State(&'a crate::StateCall<'a>),
    Grains { known: &'a Map },
    Render { place: &'a str, source: &'a str, variables: &'a Map },
    Pillar { name: &'a str, argument: &'a Value },
}

#[derive(Deserialize)]
pub enum FromHelper {
    Done(CallResult<Value>),
    Ask(Question),
    Log { level: i64, text: String },
}

#[derive(Deserialize)]
pub enum Question {
    /// Natron's own functions of a kind.
    Names {
        folder: Folder,
    },
    /// Answered by the value and the return code.
    Call {
        call: Call,
    },
    State {
        call: Call,
        test: bool,
    },
    LoadYaml {
        text: String,
    },
    DumpYaml(YamlDump),
}

#[derive(Deserialize)]
pub struct YamlDump {
    pub data: Value,
    pub flow: Option<bool>,
    pub sort_keys: bool,
    pub indent: Option<usize>,
    pub width: Option<usize>,
    pub allow_unicode: bool,
    pub explicit_start: bool,
}
