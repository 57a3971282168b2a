//! The kind `file_tree`: each file under `hosts/ID` and `nodegroups/NAME` is a value, and each folder a mapping.

use std::path::{Path, PathBuf};

use natron_inputs::disk::Disk;
use natron_model::{Diagnostic, FromArgument, MinionId, OneOrMany, arguments, glob};
use natron_render::{DataFile, Renderer};
use natron_value::{Lists, MAX_DEPTH, Map, Origin, Value};

use super::{Context, nodegroups};
use crate::remarks;
use crate::report::warn;
use crate::tree::unreadable;

/// Deeper folders are likely a loop of links.
const DEEPEST: usize = MAX_DEPTH / 4;
const MOST_MIB: usize = 64;

arguments! {
    pub struct Options for "file_tree" {
        root_dir: PathBuf,
        follow_dir_links: bool = false,
        _debug: Option<Value>,
        keep_newline: KeepNewline = false,
        render_default: Option<String>,
        renderer_blacklist: Option<OneOrMany<String>>,
        renderer_whitelist: Option<OneOrMany<String>>,
        template: bool = false,
    }
}

/// Globs for the files that keep their final newline.
pub struct KeepNewline(Vec<String>);

impl FromArgument for KeepNewline {
    const EXPECTS: &'static str = "a boolean or a list of globs";

    fn from_value(value: Value) -> Result<KeepNewline, String> {
        match value {
            Value::Bool(keeps) => Ok(KeepNewline(keeps.then(|| "*".to_owned()).into_iter().collect())),
            Value::List(globs) => Ok(KeepNewline(globs.iter().map(Value::to_string).collect())),
            other => Self::mismatch(&other),
        }
    }
}

/// `origin` is the item of `ext_pillar`.
pub fn load(context: &Context, options: Options, origin: Option<&Origin>) -> Result<Map, Diagnostic> {
    let inputs = context.tree.inputs();
    let disk = inputs.disk();
    // A masterless minion's id has not been checked for slashes.
    let id: MinionId = context.id().parse().map_err(Diagnostic::new)?;
    let roots = roots(context, &options.root_dir, disk)?;
    if roots.is_empty() {
        let needs = if options.root_dir.is_relative() { " in the `pillar_roots` of the run's `pillarenv`" } else { "" };
        warn(origin, format!("ext_pillar 'file_tree': there is no folder {}{needs}", options.root_dir.display()));
    }
    let own_lists = |facts: &mut natron_model::Facts| {
        let lists =
            [("renderer_blacklist", &options.renderer_blacklist), ("renderer_whitelist", &options.renderer_whitelist)];
        for (key, names) in lists {
            if let Some(OneOrMany(names)) = names {
                facts.opts.insert(key, names.clone());
            }
        }
    };
    inputs.with_other_facts(own_lists, |inputs| {
        let mut reader = Reader { options: &options, disk, renderer: Renderer::new(inputs.clone()), bytes: 0 };
        let mut pillar = Map::new();
        for root in &roots {
            let of_groups = root.join("nodegroups");
            let folders = disk.entries(&of_groups).map_err(unreadable)?;
            let mut groups = nodegroups::memberships(context, |name| folders.iter().any(|entry| entry.name == name))?;
            groups.sort_by(|one, other| one.name.cmp(&other.name));
            for group in groups {
                let data = reader.folder(&of_groups.join(&group.name), Path::new(""))?;
                if group.is_by_grain {
                    remarks::given_by_grain(&format!("N@{}", group.name), origin, &data);
                }
                pillar.merge(&data, Lists::extend_if(false));
            }
            let own = reader.folder(&root.join("hosts").join(id.as_str()), Path::new(""))?;
            pillar.merge(&own, Lists::extend_if(false));
        }
        Ok(pillar)
    })
}

/// The folders that `root_dir` names and that exist. A relative one is looked for in each root of the `pillarenv`.
fn roots(context: &Context, root_dir: &Path, disk: Disk) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut named = Vec::new();
    if root_dir.is_absolute() {
        named.push(root_dir.to_owned());
    } else if let Some(environment) = &context.run.pillarenv {
        let manifest = context.tree.inputs().manifest(environment).map_err(unreadable)?;
        named.extend(manifest.roots.iter().map(|root| Path::new(root).join(root_dir)));
    }
    let mut roots = Vec::new();
    for root in named {
        if root.is_absolute() && disk.is_folder(&root).map_err(unreadable)? {
            roots.push(root);
        }
    }
    Ok(roots)
}

struct Reader<'a> {
    options: &'a Options,
    disk: Disk,
    renderer: Renderer,
    /// Of all files so far.
    bytes: usize,
}

impl Reader<'_> {
    /// `within` is the way to `folder` from the host's or the nodegroup's own.
    fn folder(&mut self, folder: &Path, within: &Path) -> Result<Map, Diagnostic> {
        if within.components().count() > DEEPEST {
            return Err(Diagnostic::new(format!("{} is deeper than the limit of {DEEPEST} folders", folder.display())));
        }
        let mut data = Map::new();
        for entry in self.disk.entries(folder).map_err(unreadable)? {
            let value = if !entry.is_folder {
                // Salt matches the globs of `keep_newline` against such a path.
                let folder = if within.as_os_str().is_empty() { Path::new(".") } else { within };
                self.file(&entry.path, &folder.join(&entry.name))?
            } else if entry.is_link && !self.options.follow_dir_links {
                Some(Map::new().into())
            } else {
                Some(self.folder(&entry.path, &within.join(&entry.name))?.into())
            };
            if let Some(value) = value {
                let origin = Origin { file: entry.path.to_string_lossy().into(), line: 1 };
                data.insert_at(entry.name.into(), value, origin, Vec::new());
            }
        }
        Ok(data)
    }

    /// `None` for what is no regular file.
    fn file(&mut self, path: &Path, within: &Path) -> Result<Option<Value>, Diagnostic> {
        let Some(mut content) = self.disk.read(path).map_err(unreadable)? else { return Ok(None) };
        self.bytes += content.len();
        if self.bytes > MOST_MIB << 20 {
            let path = path.display();
            return Err(Diagnostic::new(format!("with {path}, one minion's files pass the limit of {MOST_MIB} MiB")));
        }
        let within = within.to_string_lossy();
        if !self.options.keep_newline.0.iter().any(|pattern| glob::matches(pattern, &within)) {
            content.pop_if(|last| *last == b'\n');
        }
        if !self.options.template {
            return Ok(Some(
                String::from_utf8(content).map_or_else(|error| Value::Bytes(error.into_bytes()), Value::from),
            ));
        }
        let path = path.to_string_lossy().into_owned();
        let source = natron_value::decode_text(content).map_err(|error| Diagnostic::new(format!("{path}:{error}")))?;
        let file = DataFile { environment: "base".to_owned(), path, ..DataFile::default() };
        self.renderer.data_of_text(&file, &source, self.options.render_default.as_deref()).map(Some)
    }
}
