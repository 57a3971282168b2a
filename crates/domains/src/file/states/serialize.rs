//! `file.serialize`: a file that holds data.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use natron_engine::files::{IntendedContent, IntendedFile};
use natron_engine::{Observer, Planned, Proposal, fail};
use natron_host::fs::stray;
use natron_inputs::Inputs;
use natron_model::{CallError, CallResult, FromArgument, OneOrMany, Scope, Verdict, arguments};
use natron_value::{Lists, Map, Value, json, map, yaml};

use super::access::OwnerAndMode;
use super::managed::inline::encode;
use super::managed::write::{FileBody, FileWriter, backup_folder, not_created};
use crate::file::actions::CheckCommands;
use crate::file::planning::{absolute, plan_path};
use crate::file::{Account, Mode};
use crate::support::text::{Encoding, Unencodable};

arguments! {
    /// Writes data to a file as YAML or JSON, with sorted keys.
    #[unsupported(deserializer_opts)]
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
        /// `yaml`, which is the default, or `json`.
        serializer: Option<String>,
        /// A list of one-key mappings. Both formats take `indent` and `sort_keys`; JSON takes `ensure_ascii` and
        /// `separators`; YAML takes `default_flow_style`, `width`, `allow_unicode` and `explicit_start`.
        serializer_opts: OneOrMany<Map>,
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

enum Serializer {
    Yaml(yaml::Style),
    Json(json::Style),
}

impl Serializer {
    fn of(args: &Serialize) -> CallResult<Serializer> {
        if args.serializer.is_some() && args.formatter.is_some() {
            return fail("Only one of serializer and formatter are allowed");
        }
        let allow_unicode = args.encoding.is_some();
        let name = args.serializer.as_ref().or(args.formatter.as_ref()).map(|name| name.to_lowercase());
        let mut format = match name.as_deref().unwrap_or("yaml") {
            "yaml" => Serializer::Yaml(yaml::Style { sort: yaml::Sort::All, allow_unicode, ..yaml::Style::default() }),
            "json" => Serializer::Json(json::Style {
                indent: Some(2),
                sort_keys: true,
                ensure_ascii: false,
                separators: Some((",".to_owned(), ": ".to_owned())),
            }),
            other => return fail(format!("Natron does not support the {other} serializer; use yaml or json")),
        };
        for (option, value) in args.serializer_opts.0.iter().flatten() {
            let set = format.set(&option.to_string(), value.clone());
            set.map_err(|reason| CallError::failed(format!("The serializer option '{option}' {reason}")))?;
        }
        Ok(format)
    }

    fn set(&mut self, option: &str, value: Value) -> Result<(), String> {
        let is_on = value.is_truthy();
        let small = |value| Ok::<_, String>(Option::<u16>::from_value(value)?.map(usize::from));
        match (self, option) {
            (Serializer::Yaml(yaml::Style { indent, .. }) | Serializer::Json(json::Style { indent, .. }), "indent") => {
                *indent = small(value)?;
            }
            (Serializer::Yaml(style), "width") => style.width = Option::from_value(value)?,
            (Serializer::Yaml(style), "sort_keys") => {
                style.sort = if is_on { yaml::Sort::All } else { yaml::Sort::None }
            }
            (Serializer::Yaml(style), "allow_unicode") => style.allow_unicode = is_on,
            (Serializer::Yaml(style), "explicit_start") => style.explicit_start = is_on,
            (Serializer::Yaml(style), "default_flow_style") if value.is_null() => style.flow = yaml::Flow::Leaves,
            (Serializer::Yaml(style), "default_flow_style") => {
                style.flow = if is_on { yaml::Flow::Always } else { yaml::Flow::Never };
            }
            (Serializer::Json(style), "sort_keys") => style.sort_keys = is_on,
            (Serializer::Json(style), "ensure_ascii") => style.ensure_ascii = is_on,
            (Serializer::Json(style), "separators") => match <[String; 2]>::try_from(Vec::from_value(value)?) {
                Ok([between_items, after_key]) => style.separators = Some((between_items, after_key)),
                Err(_) => return Err("must have two items".to_owned()),
            },
            _ => return Err("is not supported".to_owned()),
        }
        Ok(())
    }

    fn dump(&self, data: &Value) -> String {
        match self {
            Serializer::Json(style) => json::dump(data, style) + "\n",
            Serializer::Yaml(style) => {
                let text = yaml::dump(data, style);
                text.strip_suffix("\n...\n").map_or(text.clone(), |scalar| format!("{scalar}\n"))
            }
        }
    }

    fn load(&self, name: &str, content: &[u8], encoding: Encoding) -> CallResult<Value> {
        let text = encoding.read(content).and_then(|(text, _)| {
            // The data is written afresh, which would not keep bytes that are no characters.
            match text.lines().position(|line| stray::shown(line) != line) {
                Some(index) => Err(format!("line {} is not {} text", index + 1, encoding.name())),
                None => Ok(text),
            }
        });
        let data = text.and_then(|text| match self {
            _ if text.trim().is_empty() => Ok(Value::Null),
            Serializer::Json(_) => json::load(&text).map_err(|error| error.to_string()),
            Serializer::Yaml(_) => yaml::load(&text).map_err(|error| error.to_string()),
        });
        data.or_else(|reason| fail(format!("Failed to deserialize existing data in {name}: {reason}")))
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
    let text = Serializer::of(args)?.dump(&args.data(|| Ok(inputs.all(Scope::Pillar)))?);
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
                merge(name, old_data, &dataset)?
            }
            None => (dataset.clone(), None),
        };
        let holds_data = merged.as_ref().is_some_and(Map::is_empty);
        let content = match &current {
            Some(file) if holds_data => file.content.clone(),
            _ => encode(format.dump(&data), args.encoding, args.encoding_errors)?,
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
