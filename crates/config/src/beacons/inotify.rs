//! The settings of the `inotify` beacon.

use std::path::{Path, PathBuf};

use natron_model::{FromArgument, did_you_mean, glob};
use natron_regex::Regex;
use natron_value::Value;
use nix::libc::IN_EXCL_UNLINK;
use nix::sys::inotify::AddWatchFlags as Flags;

use super::built_in::{absolute, regex};
use super::options::{Options, Parsed, entries, named_items};

const DEFAULT_MASK: Flags = Flags::IN_CREATE.union(Flags::IN_DELETE).union(Flags::IN_MODIFY);

/// The words of `mask`. The last two stand for events that are reported anyway.
const MASK_WORDS: [(&str, Flags); 16] = [
    ("access", Flags::IN_ACCESS),
    ("attrib", Flags::IN_ATTRIB),
    ("close_nowrite", Flags::IN_CLOSE_NOWRITE),
    ("close_write", Flags::IN_CLOSE_WRITE),
    ("create", Flags::IN_CREATE),
    ("delete", Flags::IN_DELETE),
    ("delete_self", Flags::IN_DELETE_SELF),
    ("excl_unlink", Flags::from_bits_retain(IN_EXCL_UNLINK)),
    ("modify", Flags::IN_MODIFY),
    ("moved_from", Flags::IN_MOVED_FROM),
    ("moved_to", Flags::IN_MOVED_TO),
    ("move_self", Flags::IN_MOVE_SELF),
    ("onlydir", Flags::IN_ONLYDIR),
    ("open", Flags::IN_OPEN),
    ("ignored", Flags::empty()),
    ("unmount", Flags::empty()),
];

pub struct Inotify {
    pub paths: Vec<WatchedPath>,
    /// Whether the same event is sent only once in each interval.
    pub coalesce: bool,
}

pub struct WatchedPath {
    pub path: PathBuf,
    pub mask: Flags,
    /// Whether the folders that are in it are watched too.
    pub recurse: bool,
    /// Whether the folders that are made in it are.
    pub auto_add: bool,
    pub exclude: Vec<Exclusion>,
}

pub enum Exclusion {
    Prefix(String),
    Glob(String),
    Regex(Box<Regex>),
}

impl Inotify {
    pub(super) fn parse(settings: Value) -> Parsed<Inotify> {
        let options = Options::new(settings, &["files", "coalesce"])?;
        Ok(Inotify {
            paths: options.required("files", |files| entries(files, WatchedPath::parse))?,
            coalesce: options.switch("coalesce")?.unwrap_or(false),
        })
    }
}

impl WatchedPath {
    fn parse(path: String, settings: Value) -> Parsed<WatchedPath> {
        let options = Options::new(settings, &["mask", "recurse", "auto_add", "exclude"])?;
        Ok(WatchedPath {
            path: absolute(path.into())?.components().collect(),
            mask: options.parsed("mask", parse_mask)?.unwrap_or(DEFAULT_MASK),
            recurse: options.switch("recurse")?.unwrap_or(false),
            auto_add: options.switch("auto_add")?.unwrap_or(false),
            exclude: options.parsed("exclude", |list| named_items(list, Exclusion::parse))?.unwrap_or_default(),
        })
    }

    pub fn excludes(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        self.exclude.iter().any(|exclusion| match exclusion {
            Exclusion::Prefix(prefix) => path.starts_with(prefix),
            Exclusion::Glob(pattern) => glob::matches(pattern, &path),
            Exclusion::Regex(regex) => regex.is_found(&path) == Ok(true),
        })
    }
}

fn parse_mask(words: Value) -> Parsed<Flags> {
    let parse_word = |word: String| match MASK_WORDS.iter().find(|(known, _)| *known == word) {
        Some((_, flag)) => Ok(*flag),
        None if word == "oneshot" => Err("has 'oneshot', and Natron does not support that".to_owned()),
        None => Err(format!("has the unknown word '{word}'.{}", did_you_mean(&word, MASK_WORDS.map(|(it, _)| it)))),
    };
    let mut flags = Vec::<String>::from_value(words)?.into_iter().map(parse_word);
    flags.try_fold(Flags::empty(), |mask, flag| Ok(mask | flag?))
}

impl Exclusion {
    fn parse(pattern: String, settings: Value) -> Parsed<Exclusion> {
        Ok(match Options::new(settings, &["regex"])?.switch("regex")? {
            Some(true) => Exclusion::Regex(regex(&pattern)?.into()),
            _ if pattern.contains('*') => Exclusion::Glob(pattern),
            _ => Exclusion::Prefix(pattern),
        })
    }
}
