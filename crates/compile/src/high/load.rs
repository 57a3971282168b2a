//! Rendering the assigned SLS and all that they include, each once.

use std::ops::Range;

use foldhash::HashMap;
use natron_model::{Diagnostic, DiagnosticKind};
use natron_render::DataFile;
use natron_value::{Map, Origin, Size, Value, map};

use super::files::{Reached, SlsFile};
use super::parse::Source;
use super::{FileIndex, High, Reference};
use crate::Template;
use crate::remarks;
use crate::report::{Problems, problem};
use crate::top::Assignments;
use crate::tree::{Tree, TreeFile};

/// The `order` of the first state that has none of its own.
const FIRST_AUTOMATIC_ORDER: i64 = 10_000;

/// The top-level keys that bring in other SLS.
#[derive(Clone, Copy)]
enum Directive {
    Include,
    Require,
    Chain,
}

impl Directive {
    const ALL: [(Directive, &str); 3] =
        [(Directive::Include, "include"), (Directive::Require, "__require__"), (Directive::Chain, "__chain__")];
}

struct Include {
    directive: Directive,
    environment: String,
    name: String,
    origin: Option<Origin>,
}

/// A file whose includes are being loaded. They are kept on a list, so a long chain needs no stack.
struct Open {
    file: FileIndex,
    states: Range<usize>,
    includes: std::vec::IntoIter<Include>,
}

struct Loader<'a, 'r> {
    tree: &'a Tree,
    assignments: &'a Assignments,
    report: &'a mut Problems<'r>,
    high: High,
    /// By environment and name.
    known: HashMap<(String, String), FileIndex>,
    open: Vec<Open>,
    /// `None` without `state_auto_order`.
    next_order: Option<i64>,
    /// The SLS that count as empty.
    left_out: &'a [String],
}

impl High {
    pub fn load(tree: &Tree, assignments: &Assignments, left_out: &[String], report: &mut Problems) -> High {
        let mut loader = Loader::new(tree, assignments, left_out, report);
        let mut listed = Vec::new();
        for (environment, assigned) in &assignments.0 {
            for assignment in assigned {
                let names = tree.expand(environment, &assignment.pattern);
                listed.extend(names.into_iter().map(|name| (environment.as_str(), name, &assignment.listing)));
            }
        }
        tree.expect(listed.iter().map(|(environment, name, _)| (*environment, name.as_str())));
        for (environment, name, listing) in listed {
            loader.enter(environment, &name, listing.clone().map_or(Reached::Requested, Reached::Listed));
            loader.finish_open_files();
        }
        loader.high
    }

    /// The states of a template. One that is a file counts as an SLS, and may include those of the tree.
    pub fn of_template(tree: &Tree, template: &Template, environment: &str, report: &mut Problems) -> High {
        let assignments = Assignments::requested(environment, &[]);
        let mut loader = Loader::new(tree, &assignments, &[], report);
        if let Err(error) = loader.read_template(template, environment) {
            loader.report.add(error);
        }
        loader.finish_open_files();
        loader.high
    }
}

impl<'a, 'r> Loader<'a, 'r> {
    fn new(
        tree: &'a Tree,
        assignments: &'a Assignments,
        left_out: &'a [String],
        report: &'a mut Problems<'r>,
    ) -> Loader<'a, 'r> {
        let next_order = tree.flag_setting("state_auto_order", true).then_some(FIRST_AUTOMATIC_ORDER);
        let (high, known, open) = Default::default();
        Loader { tree, assignments, report, high, known, open, next_order, left_out }
    }

    fn read_template(&mut self, template: &Template, environment: &str) -> Result<(), Diagnostic> {
        let name = template.path.as_deref().unwrap_or("<template-str>");
        let file = TreeFile { environment: environment.to_owned(), path: String::new(), full_path: name.to_owned() };
        let to_render = DataFile {
            environment: environment.to_owned(),
            path: name.to_owned(),
            sls: template.path.clone(),
            context: Map::new(),
        };
        let data = self.tree.render_text(&to_render, &template.source)?;
        if template.path.is_some() {
            let index = self.add_file(name, Reached::Requested);
            self.high.files.all[index].full_path = name.to_owned();
            self.take_states(index, &data, name, &file);
            return Ok(());
        }
        let mut directives = ["include", "exclude", "extends", "__require__", "__chain__"].into_iter();
        if let Some(key) = directives.find(|key| data.contains_key(*key)) {
            let message =
                format!("The '{key}' declaration found on '{name}' is invalid when rendering single templates");
            return Err(Diagnostic::new(message));
        }
        self.high.add_file(&data, &Source { sls: None, environment, file: None }, self.report);
        Ok(())
    }

    fn add_file(&mut self, name: &str, reached: Reached) -> FileIndex {
        let (full_path, includes, requires, chain, failed, declares_states) = Default::default();
        let file =
            SlsFile { name: name.to_owned(), full_path, reached, failed, declares_states, includes, requires, chain };
        self.high.files.all.push(file);
        self.high.files.all.len() - 1
    }

    fn finish_open_files(&mut self) {
        while let Some(open) = self.open.last_mut() {
            let Some(Include { directive, environment, name, origin }) = open.includes.next() else {
                let states = open.states.clone();
                self.open.pop();
                self.number(states);
                continue;
            };
            let includer = open.file;
            let reached = Reached::Included(Reference { file: includer, origin: origin.clone() });
            let reference = Reference { file: self.enter(&environment, &name, reached), origin };
            let includer = &mut self.high.files.all[includer];
            match directive {
                Directive::Include => includer.includes.push(reference),
                Directive::Require => includer.requires.push(reference),
                Directive::Chain => includer.chain.push(reference),
            }
        }
    }

    /// Reads an SLS unless it is known, and opens it for its includes.
    fn enter(&mut self, environment: &str, name: &str, reached: Reached) -> FileIndex {
        let next = self.high.files.all.len();
        let index = *self.known.entry((environment.to_owned(), name.to_owned())).or_insert(next);
        if index != next {
            return index;
        }
        self.add_file(name, reached);
        if self.tree.is_suspended() || self.report.is_full() || self.left_out.iter().any(|sls| sls == name) {
            return index;
        }
        if let Err(error) = self.read(index, environment, name) {
            let file = &mut self.high.files.all[index];
            file.failed = true;
            self.high.files.failed.push(self.tree.source(&file.full_path).unwrap_or_default());
            if error.kind == DiagnosticKind::Unanswered {
                remarks::unanswered(name);
            }
            self.report.add(error);
        }
        index
    }

    fn read(&mut self, index: FileIndex, environment: &str, name: &str) -> Result<(), Diagnostic> {
        let Some(file) = self.tree.sls_file(environment, name)? else {
            return Err(self
                .tree
                .missing_sls(environment, name)
                .at(self.high.files.all[index].reached.origin().cloned()));
        };
        self.high.files.all[index].full_path.clone_from(&file.full_path);
        let data = self.tree.render(&file, Some(name), Map::new()).map_err(|mut error| {
            error.chain.extend(self.high.files.chain_to(index));
            error
        })?;
        self.take_states(index, &data, name, &file);
        Ok(())
    }

    /// Adds a rendered file's states, and opens it for its includes.
    fn take_states(&mut self, index: FileIndex, data: &Map, name: &str, file: &TreeFile) {
        if !self.report.admit(Size::of_map(data), "this file", Some(&file.start())) {
            return;
        }
        let includes = self.includes_of(data, name, file).into_iter();
        if includes.len() > 0 {
            self.tree.expect(includes.as_slice().iter().map(|it| (it.environment.as_str(), it.name.as_str())));
        }
        let first = self.high.states.len();
        let source = Source { sls: Some(name), environment: &file.environment, file: Some(index) };
        self.high.add_file(data, &source, self.report);
        let states = first..self.high.states.len();
        self.high.files.all[index].declares_states = !states.is_empty();
        self.open.push(Open { file: index, states, includes });
    }

    fn includes_of(&mut self, data: &Map, sls: &str, file: &TreeFile) -> Vec<Include> {
        let mut includes = Vec::new();
        for (directive, key) in Directive::ALL {
            let items = data.get(key).map_or(&[][..], |value| {
                value.as_list().unwrap_or_else(|| {
                    let message = format!("'{key}' in the SLS '{sls}' must be a list, not {}", value.kind());
                    self.report.error(data.origin(key), message);
                    &[]
                })
            });
            for (at, item) in items.iter().enumerate() {
                let origin = data.item_origin(key, at);
                match self.resolve(item, sls, file) {
                    Ok((environment, pattern)) => {
                        let include = |name| Include {
                            directive,
                            environment: environment.clone(),
                            name,
                            origin: origin.cloned(),
                        };
                        let names = self.tree.expand(&environment, &pattern);
                        if !self.report.admit(Size { values: names.len(), bytes: 0 }, "this include", origin) {
                            return Vec::new();
                        }
                        includes.extend(names.into_iter().map(include));
                    }
                    Err(message) => self.report.add(problem(origin, message)),
                }
            }
        }
        includes
    }

    /// The environment and the absolute name or glob that an item of `include` means.
    fn resolve(&self, item: &Value, sls: &str, file: &TreeFile) -> Result<(String, String), String> {
        let (environment, written) = match (item, item.as_map().and_then(Map::first)) {
            (Value::Str(name), _) => (file.environment.clone(), name),
            (_, Some((environment, Value::Str(name)))) => (environment.to_string(), name),
            _ => return Err(format!("an include must be an SLS name or 'environment: name', not {}", item.repr())),
        };
        let name = absolute_name(written, &file.package())
            .ok_or_else(|| format!("the relative include '{written}' in the SLS '{sls}' climbs out of the tree"))?;
        if environment != "_xenv" {
            return Ok((environment, name));
        }
        // `_xenv` stands for whichever of the run's environments has the SLS.
        let has_it = |environment: &&String| !self.tree.sls_names(environment).matching(&name).is_empty();
        let candidates: Vec<&str> = self.assignments.0.keys().filter(has_it).map(String::as_str).collect();
        match candidates[..] {
            [only] => Ok((only.to_owned(), name)),
            [_, _, ..] if !candidates.contains(&file.environment.as_str()) => {
                Err(format!("the SLS '{name}' is in several environments: {}", candidates.join(", ")))
            }
            _ => Ok((file.environment.clone(), name)),
        }
    }

    /// Gives a file's declarations their automatic order, after those of its includes.
    fn number(&mut self, states: Range<usize>) {
        let Some(next) = &mut self.next_order else { return };
        for declaration in self.high.states[states].values_mut().flat_map(|state| &mut state.declarations) {
            if declaration.arguments().all(|(key, _)| key != "order") {
                declaration.items.push(map! { "order" => *next }.into());
                *next += 1;
            }
        }
    }
}

/// Each leading dot climbs one level, the first from the file to its folder.
fn absolute_name(written: &str, package: &str) -> Option<String> {
    let rest = written.trim_start_matches('.');
    let levels = written.len() - rest.len();
    if levels == 0 {
        return Some(written.to_owned());
    }
    let mut parts: Vec<&str> = package.split_terminator('.').collect();
    parts.truncate(parts.len().checked_sub(levels - 1)?);
    parts.push(rest);
    Some(parts.join("."))
}
