//! The messages between Natron and the helper: MessagePack, each after its length.
//!
//! A task ends with `Done`. Until then the helper may ask questions, and answering one may take further tasks.

use std::collections::BTreeMap;

use natron_model::{Call, CallResult, Jid};
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::interpreter::SaltSetup;
use crate::library::{Candidates, Source};
use crate::{BeaconStep, Folder};

#[derive(Serialize)]
pub enum ToHelper<'a> {
    /// `log_level` is one of Python's.
    Start {
        files: &'a BTreeMap<String, Source>,
        candidates: &'a Candidates,
        log_level: u8,
        salt: Option<SaltSetup<'a>>,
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
    Document { folder: Folder, modules: Vec<&'a str> },
    Check {},
    Call(&'a Call),
    State(&'a crate::StateCall<'a>),
    Grains { known: &'a Map },
    Render { place: &'a str, source: &'a str, variables: &'a Map },
    Pillar { name: &'a str, argument: &'a Value },
    Renderer { name: &'a str, source: &'a Value, options: &'a str, place: &'a str, variables: &'a Map },
    Runner { call: &'a Call, user: &'a str, jid: &'a Jid },
    Returner { function: &'a str, args: &'a [Value] },
    Beacon { module: &'a str, step: BeaconStep, config: &'a [Value] },
}

#[derive(Deserialize)]
pub enum FromHelper {
    Done(CallResult<Value>),
    Ask(Question),
    Log {
        level: i64,
        text: String,
    },
    /// A line of a runner's standard output.
    Print(String),
    /// The positional arguments of the call that is about to be made, by their parameters' names.
    Arguments(Map),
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
    /// Whether the user may make this call of a runner that is in Python.
    Authorise {
        call: Call,
    },
    LoadYaml {
        text: String,
        /// Whether `010` is 8, as for PyYAML, and not 10, as in an SLS.
        has_octals: bool,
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
