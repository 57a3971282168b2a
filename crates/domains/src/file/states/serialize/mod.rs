//! `file.serialize`: a file that holds data.

mod config_parser;
mod format;
mod toml;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use natron_engine::files::{IntendedContent, IntendedFile};
use natron_engine::{Observer, Planned, Proposal, fail};
use natron_inputs::Inputs;
use natron_model::{CallResult, OneOrMany, Scope, Verdict, arguments};
use natron_value::{Lists, Map, Value, map};

use self::format::Serializer;
use super::access::OwnerAndMode;
use super::managed::inline::encode;
use super::managed::write::{FileBody, FileWriter, backup_folder, not_created};
use crate::file::actions::CheckCommands;
use crate::file::planning::{absolute, plan_path};
use crate::file::{Account, Mode};
use crate::support::text::{Encoding, Unencodable};

arguments! {
    /// Writes data to a file as YAML or JSON with sorted keys, or as TOML or INI.
    pub struct Serialize for "file.serialize" {
        /// The file's absolute path.
        name: String,
        /// The data.
        dataset: Option<Value>,
        /// The pillar key that holds the data.
        dataset_pillar: Option<String>,
        /// The owner.
        user: Option<Account>,
        /// The group.
        group: Option<Account>,
        /// The permissions.
        mode: Option<Mode>,
        /// `minion` keeps replaced content under `file_backup` in the cache folder.
        backup: Option<String>,
        /// Whether to make missing parent folders.
        makedirs: bool = false,
        /// Whether the result shows a diff.
        show_changes: bool = true,
        /// Whether to create a file that is missing.
        create: bool = true,
        /// Whether to merge the data into what the file holds. A file that is one list gets the items that it lacks.
        merge_if_exists: bool = false,
        /// The file's encoding. With one, YAML's characters outside ASCII are not escaped.
        encoding: Option<Encoding>,
        /// What becomes of a character that the encoding lacks. With `strict` the state fails.
        encoding_errors: Unencodable = "strict",
        /// `yaml`, which is the default, `json`, `toml` or `configparser`.
        serializer: Option<String>,
        /// A list of one-key mappings. JSON takes `indent`, `sort_keys`, `ensure_ascii` and `separators`. YAML takes
        /// `indent`, `sort_keys`, `default_flow_style`, `width`, `allow_unicode` and `explicit_start`. `configparser`
        /// takes `defaults`, `allow_no_value`, `delimiters`, `comment_prefixes`, `inline_comment_prefixes`, `strict`
        /// and `interpolation: null`.
        serializer_opts: OneOrMany<Map>,
        /// The options of `configparser` for reading the file, with `merge_if_exists`.
        deserializer_opts: OneOrMany<Map>,
        /// A command that must accept the new content first. It gets a temporary file as its last argument.
        check_cmd: OneOrMany<String>,
        /// The folder for that file.
        tmp_dir: Option<PathBuf>,
        /// How that file's name ends.
        tmp_ext: String = "",
        /// Stands for `serializer`.
        formatter: Option<String>,
    }
}

impl Serialize {
    fn data(&self, pillar: impl FnOnce() -> CallResult<Map>) -> CallResult<Value> {
        match (&self.dataset, &self.dataset_pillar) {
            (Some(data), Some(_)) if data.is_truthy() => {
                fail("Only one of 'dataset' and 'dataset_pillar' is permitted")
            }
            (_, Some(key)) => match pillar()?.lookup(key, ":") {
                Some(data) => Ok(data.clone()),
                None => fail(format!("Pillar {key} does not exist")),
            },
            (Some(data), None) => Ok(data.clone()),
            (None, None) => fail("Neither 'dataset' nor 'dataset_pillar' was defined"),
        }
    }
}

/// With `merge_if_exists`, this is only the state's part of the file.
pub fn intent(args: &Serialize, inputs: &Inputs) -> CallResult<Vec<IntendedFile>> {
    let text = Serializer::of(args)?.dump(&args.data(|| Ok(inputs.all(Scope::Pillar)))?)?;
    Ok(vec![IntendedFile { path: args.name.clone(), content: IntendedContent::Bytes(text.into()), template: None }])
}

pub fn serialize(state: Observer<'_>, args: Serialize) -> Planned<'_> {
    let format = Serializer::of(&args)?;
    let dataset = args.data(|| state.minion.pillar())?;
    let writer = FileWriter {
        makedirs: args.makedirs.then_some(None),
        show_changes: args.show_changes,
        backups: backup_folder(state, args.backup.as_deref()),
        check: CheckCommands {
            commands: args.check_cmd.0.clone(),
            folder: args.tmp_dir.clone(),
            suffix: args.tmp_ext.clone(),
        },
        ..FileWriter::new(OwnerAndMode::new(state, args.user.clone(), args.group.clone(), args.mode))
    };
    plan_path(state, &args.name, |disk, name| {
        if !args.create && !disk.exists(Path::new(name))? {
            return Ok(not_created(name));
        }
        absolute(name)?;
        let current = FileWriter::current(disk, name)?;
        let existing = if args.merge_if_exists { disk.read_for_edit(Path::new(name))? } else { None };
        let (data, merged) = match &existing {
            Some(content) => {
                let old_data = format.load(name, content, args.encoding.unwrap_or(Encoding::UTF8))?;
                let dataset = format.as_it_reads_back(&dataset, &old_data);
                merge(name, old_data, &dataset)?
            }
            None => (dataset.clone(), None),
        };
        let holds_data = merged.as_ref().is_some_and(Map::is_empty);
        let content = match &current {
            Some(file) if holds_data => file.content.clone(),
            _ => encode(format.dump(&data)?, args.encoding, args.encoding_errors)?,
        };
        let mut proposal = Proposal::of_parts();
        let mut reports = proposal.absorb(writer.propose(disk, name, current.as_ref(), &FileBody::Inline(content))?);
        if reports.preview.verdict == Verdict::Pending {
            reports.preview.comment = format!("Dataset will be serialized and stored into {name}");
        } else if holds_data {
            reports.done = reports.preview.clone();
        }
        if let Some(differences) = merged.filter(|_| !holds_data && args.show_changes) {
            reports.preview.changes.insert("diff", differences.clone());
            reports.done.changes.insert("diff", differences);
        }
        if !args.merge_if_exists && !args.deserializer_opts.0.is_empty() {
            proposal =
                proposal.warn("The 'deserializer_opts' option is ignored unless merge_if_exists is set to True.");
        }
        Ok(proposal.reported_as(reports).blocked_by(writer.access.unavailable()))
    })
}

/// The data to write, and how it differs from what was there if anything was.
fn merge(name: &str, existing: Value, dataset: &Value) -> CallResult<(Value, Option<Map>)> {
    match (existing, dataset) {
        (Value::Null, _) => Ok((dataset.clone(), None)),
        (Value::Map(old), Value::Map(dataset)) => {
            let mut new = old.clone();
            new.merge(dataset, Lists::Replace);
            let differences = differences(&old, &new);
            Ok((new.into(), Some(differences)))
        }
        (Value::List(old), Value::List(dataset)) => {
            let known: HashSet<&Value> = old.iter().collect();
            let missing: Vec<Value> = dataset.iter().filter(|item| !known.contains(item)).cloned().collect();
            if missing.is_empty() {
                return Ok((old.into(), Some(Map::new())));
            }
            let new = Value::from([old.clone(), missing].concat());
            Ok((new.clone(), Some(map! { "new" => new, "old" => old })))
        }
        (old, _) if old == *dataset => Ok((old, Some(Map::new()))),
        (old, _) => fail(format!("Cannot merge {} into {}, which {name} holds", dataset.kind(), old.kind())),
    }
}

fn differences(old: &Map, new: &Map) -> Map {
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    let described = changed.map(|(key, value)| match (old.get(key), value) {
        (Some(Value::Map(old)), Value::Map(new)) => (key, differences(old, new)),
        (old, new) => (key, map! { "new" => new, "old" => old.cloned().unwrap_or("<_null_>".into()) }),
    });
    described.collect()
}
