//! The kind `stack`, or PillarStack. A config file is a template that lists YAML templates, and each of those sees
//! what the earlier ones gave.

mod claims;
mod merge;

use std::path::{Component, Path, PathBuf};

use natron_inputs::disk::Disk;
use natron_model::{Diagnostic, Facts, Scope, glob};
use natron_render::Renderer;
use natron_value::{Map, Origin, Value, map, yaml};

use self::claims::Claims;
use super::Context;
use crate::report::warn;
use crate::tree::unreadable;

/// `argument` has the paths of config files, or matchers such as `grains:os` with the paths for each value.
pub fn load(context: &Context, argument: &Value) -> Result<Map, Diagnostic> {
    let disk = context.tree.inputs().disk();
    let mut stack = Map::new();
    for path in config_paths(context, argument)? {
        if disk.read(&path).map_err(unreadable)?.is_some() {
            Config { context, disk, path: &path }.add_to(&mut stack)?;
        } else if argument.as_map().is_none() {
            warn(None, format!("ext_pillar 'stack': there is no file {}", path.display()));
        }
    }
    Ok(stack)
}

fn config_paths(context: &Context, argument: &Value) -> Result<Vec<PathBuf>, Diagnostic> {
    let path_of = |value: &Value| {
        let wrong = || Diagnostic::new(format!("a config file must be a path, not {}", value.kind()));
        value.as_str().map(str::to_owned).ok_or_else(wrong)
    };
    let Value::Map(matchers) = argument else {
        return argument.one_or_many().iter().map(|value| path_of(value).map(PathBuf::from)).collect();
    };
    let environment = context.run.pillarenv.as_deref().or(context.run.saltenv.as_deref()).unwrap_or("base");
    let mut paths = Vec::new();
    for (matcher, choices) in matchers {
        let matcher = matcher.to_string();
        let Value::Map(choices) = choices else {
            return Err(Diagnostic::new(format!("'{matcher}' must map values to config files")));
        };
        let Some(value) = look_up(context, &matcher)? else { continue };
        let for_environment = || choices.get("__env__").filter(|_| value.as_str() == Some(environment));
        for chosen in choices.get(&value).or_else(for_environment).map(Value::one_or_many).unwrap_or_default() {
            let path = path_of(chosen)?;
            // The minion chooses its environment.
            if path.contains("__env__") && environment.split('/').any(|part| ["", ".", ".."].contains(&part)) {
                return Err(Diagnostic::new(format!("the environment {environment:?} cannot be part of a path")));
            }
            paths.push(path.replace("__env__", environment).into());
        }
    }
    Ok(paths)
}

fn look_up(context: &Context, matcher: &str) -> Result<Option<Value>, Diagnostic> {
    let data = match matcher.split_once(':') {
        Some(("pillar", _)) => context.assigned.clone(),
        Some(("opts", _)) => opts(context),
        Some(("grains", _)) => {
            context.allow_grain_matching(&format!("'{matcher}'"))?;
            context.tree.inputs().all(Scope::Grains)
        }
        _ => return Err(Diagnostic::new(format!("'{matcher}' must start with 'pillar:', 'grains:' or 'opts:'"))),
    };
    let key = matcher.split_once(':').map_or("", |(_, key)| key);
    Ok(Some(data.lookup(key, ":").cloned().unwrap_or_default()).filter(|value| !value.is_collection()))
}

/// The config, with the run's environments.
fn opts(context: &Context) -> Map {
    let mut opts = context.tree.inputs().all(Scope::Opts);
    opts.insert("pillarenv", context.run.pillarenv.clone());
    opts.insert("saltenv", context.run.saltenv.clone());
    opts
}

/// A stack has a Jinja environment of its own, with Jinja's defaults.
fn use_plain_jinja(facts: &mut Facts) {
    facts.opts.retain(|key, _| !key.as_str().is_some_and(|key| key.starts_with("jinja_")));
    facts.opts.insert("allow_undefined", true);
}

/// One config file, for one minion.
struct Config<'a> {
    context: &'a Context<'a>,
    disk: Disk,
    path: &'a Path,
}

impl Config<'_> {
    fn add_to(&self, stack: &mut Map) -> Result<(), Diagnostic> {
        let items = self.items(stack)?;
        let mut variables = self.variables(self.context.so_far);
        self.context.tree.inputs().with_other_facts(use_plain_jinja, |inputs| {
            let renderer = Renderer::new(inputs.clone());
            for item in items {
                for file in self.files_of(&item)? {
                    variables.insert("ymlpath", file.clone());
                    if let Value::Map(data) = renderer.stack_file(self.path, &file, &variables, stack)? {
                        let merged = merge::mappings(std::mem::take(stack), data);
                        *stack = merged.map_err(|reason| Diagnostic::new(reason).at(start_of(&file)))?;
                    }
                }
            }
            Ok(())
        })
    }

    fn variables(&self, pillar: &Map) -> Map {
        map! {
            "minion_id" => self.context.id(),
            "pillar" => pillar.clone(),
            "pillarenv" => self.context.run.pillarenv.clone(),
            "__grains__" => self.context.tree.inputs().all(Scope::Grains),
            "__opts__" => opts(self.context),
        }
    }

    /// The paths and globs that the config lists, without those that the minion has turned into something else.
    fn items(&self, stack: &mut Map) -> Result<Vec<String>, Diagnostic> {
        let inputs = self.context.tree.inputs();
        let variables = self.variables(self.context.assigned);
        let stack_before = stack.clone();
        let text = inputs.with_other_facts(use_plain_jinja, |inputs| {
            Renderer::new(inputs.clone()).stack_config(self.path, &variables, stack)
        })?;
        let listed = parse_list(&text);

        let run = self.context.run;
        let mut claims = Claims::for_list(&text);
        claims.add(&inputs.all(Scope::Grains).into());
        claims.add(&Value::from(vec![Some(self.context.id()), run.pillarenv.clone(), run.saltenv.clone()]));
        let mut probed_stack = claims.marked(&stack_before);
        let with_marks = |facts: &mut Facts| {
            use_plain_jinja(facts);
            facts.grains = claims.marked(&facts.grains);
            facts.opts = claims.marked(&facts.opts);
        };
        let probe = inputs.with_other_facts(with_marks, |inputs| {
            Renderer::new(inputs.clone()).stack_config(self.path, &claims.marked(&variables), &mut probed_stack)
        });
        let probe = parse_list(&probe?);
        if probe.iter().all(|item| claims::is_confined(item) && !claims::has_separator(item)) {
            return Ok(listed);
        }
        if probe.len() != listed.len() {
            return Err(self.error("the minion's id or grains would add items to this list of files".to_owned()));
        }
        let mut confined = Vec::new();
        for (item, probed) in listed.into_iter().zip(probe) {
            if claims::is_confined(&probed) {
                confined.push(item);
            } else {
                let reason = "its wildcard or its first folder comes from the minion's id or grains";
                warn(Some(&start_of(self.path)), format!("the item {item:?} is left out, since {reason}"));
            }
        }
        Ok(confined)
    }

    /// What a glob matches in the config's folder, in order. As in a shell, `*` passes over hidden files.
    fn files_of(&self, item: &str) -> Result<Vec<PathBuf>, Diagnostic> {
        let folder = self.path.parent().unwrap_or(self.path);
        let relative = Path::new(item).strip_prefix(folder).unwrap_or(Path::new(item));
        let mut found = vec![folder.to_owned()];
        for component in relative.components().filter(|component| *component != Component::CurDir) {
            let Component::Normal(part) = component else {
                return Err(self.error(format!("the item {item:?} has '..', or is outside {}", folder.display())));
            };
            let part = part.to_string_lossy();
            if !glob::is_pattern(&part) {
                found.iter_mut().for_each(|path| path.push(&*part));
                continue;
            }
            let is_match = |name: &str| glob::matches(&part, name) && (part.starts_with('.') || !name.starts_with('.'));
            for parent in std::mem::take(&mut found) {
                let entries = self.disk.entries(&parent).map_err(unreadable)?;
                found.extend(entries.into_iter().filter(|entry| is_match(&entry.name)).map(|entry| entry.path));
            }
        }
        found.sort_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
        Ok(found)
    }

    fn error(&self, message: String) -> Diagnostic {
        Diagnostic::new(message).at(start_of(self.path))
    }
}

fn start_of(file: &Path) -> Origin {
    Origin { file: file.to_string_lossy().into(), line: 1 }
}

/// A list in YAML, or else one item on each line.
fn parse_list(text: &str) -> Vec<String> {
    let items: Vec<String> = match yaml::load(text) {
        Ok(Value::List(items)) => items.iter().filter(|item| !item.is_null()).map(Value::to_string).collect(),
        _ => text.split(['\n', '\r']).map(str::to_owned).collect(),
    };
    // Salt looks for a file with the name of a comment too, and finds none.
    items.into_iter().filter(|item| !item.trim().is_empty() && !item.trim_start().starts_with('#')).collect()
}
