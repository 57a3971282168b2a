//! A tree's Python files, and what can be told about them without running them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use natron_inputs::Inputs;
use natron_model::{FileError, Files, Manifest};
use natron_render::Renderer;
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

const LARGEST_MIB: u64 = 16;

/// A folder at the top of a tree, and so a kind of module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Folder {
    #[serde(rename = "_modules")]
    Modules,
    #[serde(rename = "_states")]
    States,
    #[serde(rename = "_grains")]
    Grains,
    #[serde(rename = "_utils")]
    Utils,
    #[serde(rename = "_pillar")]
    Pillar,
    #[serde(rename = "_renderers")]
    Renderers,
    #[serde(rename = "_runners")]
    Runners,
    #[serde(rename = "_returners")]
    Returners,
    #[serde(rename = "_beacons")]
    Beacons,
}

impl Folder {
    pub const ALL: [Folder; 9] = {
        use Folder::*;
        [Modules, States, Grains, Utils, Pillar, Renderers, Runners, Returners, Beacons]
    };

    /// Without the underscore.
    pub fn name(self) -> &'static str {
        match self {
            Folder::Modules => "modules",
            Folder::States => "states",
            Folder::Grains => "grains",
            Folder::Utils => "utils",
            Folder::Pillar => "pillar",
            Folder::Renderers => "renderers",
            Folder::Runners => "runners",
            Folder::Returners => "returners",
            Folder::Beacons => "beacons",
        }
    }

    fn directories_setting(self) -> Option<&'static str> {
        match self {
            Folder::Modules => Some("module_dirs"),
            Folder::Pillar => Some("pillar_dirs"),
            Folder::Returners => Some("returner_dirs"),
            Folder::Runners => Some("runner_dirs"),
            Folder::Utils => Some("utils_dirs"),
            _ => None,
        }
    }

    fn prefix(self) -> String {
        format!("_{}/", self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Source {
    /// The file's name in messages.
    place: String,
    #[serde(with = "serde_bytes")]
    content: Vec<u8>,
}

/// By folder and file stem, the names that a module may go by.
pub(crate) type Candidates = BTreeMap<Folder, BTreeMap<String, BTreeSet<String>>>;

/// Python files by their path in the tree, such as `_modules/site.py`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Library {
    pub(crate) files: BTreeMap<String, Source>,
    #[serde(skip)]
    candidates: OnceLock<Candidates>,
}

impl Library {
    /// A later environment's file wins.
    pub fn of_tree(files: &dyn Files, environments: &[String], folders: &[Folder]) -> Result<Library, FileError> {
        let mut library = Library::default();
        for environment in environments {
            let manifest = files.manifest(environment)?;
            for path in Library::paths(&manifest, folders) {
                let place = manifest.full_path(path);
                let entry = &manifest.files[path];
                if entry.size > LARGEST_MIB << 20 {
                    return Err(FileError(format!("{place} is larger than the limit of {LARGEST_MIB} MiB for Python")));
                }
                library.files.insert(path.clone(), Source { place, content: files.read(entry)? });
            }
        }
        Ok(library)
    }

    /// These folders of every environment, as far as they can be read, for a check that runs none of them.
    pub fn for_review(inputs: &Inputs, folders: &[Folder]) -> Library {
        let mut library = Library::default();
        for environment in inputs.environments().unwrap_or_default() {
            let manifest = inputs.manifest(&environment).unwrap_or_default();
            for path in Library::paths(&manifest, folders) {
                let text = inputs.text(&environment, path).ok().flatten().unwrap_or_default();
                let empty = || Source { place: manifest.full_path(path), content: Vec::new() };
                library.files.entry(path.clone()).or_insert_with(empty).content.extend((text + "\n").bytes());
            }
        }
        library
    }

    /// The Python files that an environment has in these folders.
    pub fn paths<'a>(manifest: &'a Manifest, folders: &[Folder]) -> Vec<&'a String> {
        let under = |prefix: String| {
            manifest
                .files
                .range(prefix.clone()..)
                .map(|(path, _)| path)
                .take_while(move |path| path.starts_with(&prefix))
        };
        folders.iter().flat_map(|folder| under(folder.prefix())).filter(|path| path.ends_with(".py")).collect()
    }

    /// Adds the files of a directory outside the tree, unless the tree has the same.
    pub fn add_directory(&mut self, folder: Folder, directory: &Path) -> Result<(), FileError> {
        let entries = directory.is_dir().then(|| walkdir::WalkDir::new(directory));
        for entry in entries.into_iter().flatten() {
            let path = entry.map_err(|error| FileError(error.to_string()))?.into_path();
            if let Some(name) = path.strip_prefix(directory).ok().and_then(Path::to_str).filter(|n| n.ends_with(".py"))
            {
                let place = path.display().to_string();
                let content = std::fs::read(&path).map_err(|error| FileError(format!("{place}: {error}")))?;
                self.files.entry(folder.prefix() + name).or_insert(Source { place, content });
            }
        }
        self.candidates.take();
        Ok(())
    }

    /// Adds the files of these kinds from `extension_modules`, and from the other directories that a config names.
    pub fn with_directories(mut self, folders: &[Folder], opts: &Map) -> Result<Library, FileError> {
        let paths = |key| opts.get(key).map(Value::one_or_many).unwrap_or_default().iter().filter_map(Value::as_str);
        for folder in folders {
            let named = folder.directories_setting().into_iter().flat_map(paths).map(PathBuf::from);
            let extensions = paths("extension_modules").map(|root| Path::new(root).join(folder.name()));
            for directory in named.chain(extensions) {
                self.add_directory(*folder, &directory)?;
            }
        }
        Ok(self)
    }

    /// For the `overridden` of a render's facts: the renderers that `_renderers` seems to have.
    pub fn renderer_marks(&self) -> Vec<String> {
        if !self.has_any(Folder::Renderers) {
            return Vec::new();
        }
        let names = self.candidates().get(&Folder::Renderers).into_iter().flat_map(BTreeMap::values).flatten();
        let renderers = names.filter(|name| self.may_define(Folder::Renderers, &format!("{name}.render")));
        renderers.map(|name| Renderer::override_mark(name)).collect()
    }

    /// The copy that [`Library::save`] left, or an empty library.
    pub fn load(path: &Path) -> Library {
        let loaded = match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Library::default(),
            Err(error) => Err(error.to_string()),
            Ok(bytes) => rmp_serde::from_slice(&bytes).map_err(|error| error.to_string()),
        };
        loaded.unwrap_or_else(|error| {
            tracing::error!("{}: {error}; the tree's Python is missing until saltutil.sync_all", path.display());
            Library::default()
        })
    }

    /// Replaces the copy in one step, so that another job never sees half of a sync.
    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        let write = || -> std::io::Result<()> {
            let directory = path.parent().unwrap_or(path);
            natron_fs::make_folders(directory)?;
            natron_fs::write_durably(path, &rmp_serde::to_vec_named(self).map_err(std::io::Error::other)?)
        };
        write().map_err(|error| FileError(format!("cannot write {}: {error}", path.display())))
    }

    /// This library, with the files of `newer` in place of all its own in `folders`.
    pub fn updated(&self, folders: &[Folder], newer: Library) -> Library {
        let is_kept = |path: &str| !folders.iter().any(|folder| path.starts_with(&folder.prefix()));
        let kept = self.files.iter().filter(|(path, _)| is_kept(path)).map(|(path, file)| (path.clone(), file.clone()));
        Library { files: kept.chain(newer.files).collect(), ..Library::default() }
    }

    /// This library, without the files that an environment has too.
    pub fn without_those_of(mut self, manifest: &Manifest) -> Library {
        self.files.retain(|path, _| !manifest.files.contains_key(path));
        Library { files: self.files, ..Library::default() }
    }

    /// Leaves out the files that a minion's config bars by their names, such as `site` for `_modules/site.py`.
    pub fn allowed_by(mut self, opts: &Map) -> Library {
        self.files.retain(|path, _| {
            let Some((kind, file)) = path.trim_start_matches('_').split_once('/') else { return true };
            let name = file.trim_end_matches(".py").replace('/', ".");
            let is_in = |list: &Value| list.one_or_many().iter().any(|listed| listed.as_str() == Some(&name));
            let list = |setting| opts.get(setting).and_then(|lists| lists.get(kind));
            let is_disabled = opts.get(format!("disable_{kind}").as_str()).is_some_and(is_in);
            list("extmod_whitelist").is_none_or(is_in) && !list("extmod_blacklist").is_some_and(is_in) && !is_disabled
        });
        Library { files: self.files, ..Library::default() }
    }

    /// The files that `older` lacks or has otherwise, named as in `modules.site`.
    pub fn changes_since(&self, older: &Library, folder: Folder) -> Vec<String> {
        let is_new = |path, file: &Source| older.files.get(path).is_none_or(|old| old.content != file.content);
        let changed = self.files_in(folder).filter(|(path, file)| is_new(*path, file));
        changed.map(|(path, _)| path.trim_start_matches('_').trim_end_matches(".py").replace('/', ".")).collect()
    }

    pub fn differs_in(&self, other: &Library, folder: Folder) -> bool {
        !self.files_in(folder).eq(other.files_in(folder))
    }

    pub fn has_any(&self, folder: Folder) -> bool {
        self.files_in(folder).next().is_some()
    }

    fn files_in(&self, folder: Folder) -> impl Iterator<Item = (&String, &Source)> {
        let prefix = folder.prefix();
        self.files.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix))
    }

    /// Whether a file looks as if it defined `module.function`. Only running it can tell for sure.
    pub fn may_define(&self, folder: Folder, function: &str) -> bool {
        let Some((module, name)) = function.split_once('.').filter(|_| !self.files.is_empty()) else { return false };
        let stems = self.candidates().get(&folder).into_iter().flatten().filter(|(_, names)| names.contains(module));
        let mut texts = stems.filter_map(|(stem, _)| self.text(folder, stem));
        texts.any(|text| text.lines().any(|line| defines(line, name)))
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.files.values().any(|file| String::from_utf8_lossy(&file.content).contains(word))
    }

    fn text(&self, folder: Folder, stem: &str) -> Option<std::borrow::Cow<'_, str>> {
        let file =
            [".py", "/__init__.py"].iter().find_map(|end| self.files.get(&format!("{}{stem}{end}", folder.prefix())));
        Some(String::from_utf8_lossy(&file?.content))
    }

    pub(crate) fn candidates(&self) -> &Candidates {
        let of_folder = |folder: Folder| {
            let stems = self.files_in(folder).filter_map(|(path, _)| {
                let name = path.split_once('/')?.1;
                let stem = name.strip_suffix("/__init__.py").or(name.strip_suffix(".py"))?;
                (!stem.contains(['/', '.']) && !stem.starts_with('_')).then_some(stem)
            });
            stems.map(|stem| (stem.to_owned(), names(stem, &self.text(folder, stem).unwrap_or_default()))).collect()
        };
        self.candidates.get_or_init(|| Folder::ALL.into_iter().map(|folder| (folder, of_folder(folder))).collect())
    }
}

fn quoted(line: &str) -> impl Iterator<Item = &str> {
    line.split(['"', '\'']).skip(1).step_by(2)
}

/// The file's stem, its `__virtualname__` and aliases, and whatever text its `__virtual__` returns.
fn names(stem: &str, text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::from([stem.to_owned()]);
    let mut in_virtual = false;
    for line in text.trim_start_matches('\u{feff}').lines() {
        if line.starts_with(|first: char| !first.is_whitespace() && first != '#') {
            in_virtual = line.starts_with("def __virtual__");
        }
        if line.starts_with("__virtual") || (in_virtual && line.contains("return")) {
            names.extend(quoted(line).map(str::to_owned));
        }
    }
    names
}

/// Whether a line is a `def` of the name, assigns or imports it, or quotes it as `__func_alias__` would.
fn defines(line: &str, name: &str) -> bool {
    let line = line.trim_start_matches('\u{feff}');
    let begins = |text: &str| text.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with(['(', '=']));
    let is_alias = || line.split([',', '}']).any(|pair| quoted(pair).nth(1) == Some(name) && quoted(pair).count() == 2);
    let is_imported = || line.starts_with("from .") && line.split([' ', ',']).any(|word| word == name || word == "*");
    begins(line.trim_start().strip_prefix("def ").map_or(line, str::trim_start))
        || ((line.contains("__func_alias__") || line.contains("_\":") || line.contains("_':")) && is_alias())
        || is_imported()
}
