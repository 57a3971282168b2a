//! The answer to "which value won?": what `pillar.explain`, `grains.explain` and `config.explain` return.

use natron_value::{Origin, Value};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub key: String,
    /// What separates the key's steps. Never empty.
    pub delimiter: String,
    /// The patterns of the keys whose values the answer hides.
    pub secret_keys: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    pub key: String,
    pub found: bool,
    /// The final value.
    pub value: Value,
    /// The key, or if it holds a mapping, each key within that.
    pub settings: Vec<Setting>,
    /// For a missing key: the files that were read, weakest first.
    pub files_read: Vec<FileRead>,
    /// For a missing key: keys that may have been meant.
    pub near: Vec<String>,
    /// For a missing key: the files that have it, but not for this minion.
    pub elsewhere: Vec<Elsewhere>,
    /// The files of grains or config that are no longer as the minion loaded them.
    pub changed_files: Vec<ChangedFile>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangedFile {
    pub file: String,
    /// Where it sets the key now, if it does.
    pub place: Option<Origin>,
    pub value: Value,
    /// What makes the minion read it again.
    pub remedy: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setting {
    pub key: String,
    /// Whether the key is in the final data. If not, a stronger layer replaced a mapping around it.
    pub found: bool,
    pub value: Value,
    /// Strongest first.
    pub sources: Vec<Source>,
}

/// One layer's say on a key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub effect: Effect,
    pub value: Value,
    /// Such as `pillar`, `detected` or `command line`.
    pub layer: String,
    pub place: Option<Origin>,
    pub route: Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Wins,
    /// Its items are part of the final list.
    Merged,
    Overridden,
    /// It replaced a mapping around the key. The source's value is the path of that mapping.
    Removes,
}

/// How a file came to be read. It is empty if the caller named the file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Route {
    /// Innermost first.
    pub included_from: Vec<Origin>,
    pub top: Option<TopMatch>,
}

/// The line of a top file that lists an SLS.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TopMatch {
    pub target: String,
    pub place: Option<Origin>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileRead {
    pub file: String,
    pub route: Route,
}

/// A place that has the key. Its value is never told, since it may be another minion's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Elsewhere {
    pub place: Origin,
    pub reason: Absence,
    /// The top file's entries that lead to the file, none of which match.
    pub listed_for: Vec<TopMatch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Absence {
    /// The file sets the key, and is not matched to the minion.
    Unmatched,
    /// The file is not matched, and only its text was seen to have the key: its template fails for this minion,
    /// would call the host, or leaves the key out.
    UnmatchedText,
    /// The file was read, and its template left the key out.
    LeftOut,
}
