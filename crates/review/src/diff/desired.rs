//! What a tree wants of one minion: its states in order, and the content of its files.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use natron_inputs::Inputs;
use natron_model::{Chunk, ContentHash, Diagnostic, FileEntry, LowState};
use natron_render::Renderer;
use natron_secrets::Trail;
use natron_value::{Map, Origin, Value};
use serde::{Deserialize, Serialize};

use crate::reads::{Located, Read, reads};
use crate::review::placed;
use crate::{Kind, Review, Severity};

/// It holds secrets in clear.
#[derive(Serialize, Deserialize)]
pub struct Desired {
    pub(super) states: Vec<State>,
    pub(super) files: BTreeMap<String, File>,
    /// What the templates did that bears on secrets.
    pub(super) trail: Trail,
}

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub id: String,
    pub module: String,
    pub function: String,
    pub name: String,
    pub place: Option<Origin>,
    pub args: Map,
    /// Whether it has `show_changes: false`.
    pub is_private: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct File {
    pub content: Content,
    pub is_private: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Content {
    Text(String),
    Binary(ContentHash),
    /// It is read only if it differs.
    Tree(FileEntry),
    /// From the minion or the network.
    Elsewhere,
    /// A problem says why.
    Failed,
}

impl Desired {
    pub(crate) fn of(low: &LowState, inputs: &Arc<Inputs>, review: &mut Review) -> Desired {
        let mut desired = Desired { states: Vec::new(), files: BTreeMap::new(), trail: Trail::default() };
        let mut writer = Writer { renderer: Renderer::new(inputs.clone()), accumulators: HashMap::new() };
        for chunk in &low.chunks {
            let mut state = State::of(chunk);
            writer.accumulate(chunk);
            // The check has reported the errors that are passed over here.
            for read in reads(chunk, inputs).unwrap_or_default() {
                let located = read.locate(chunk, inputs).ok();
                let path = match (&read.target, &located) {
                    (Some(path), _) => path.clone(),
                    (None, Some(Located::Tree(file))) if chunk.id.starts_with(file.url) => chunk.id.clone(),
                    (None, Some(Located::Tree(file))) => format!("{}, read by {}", file.url, chunk.id),
                    (None, _) => continue,
                };
                let content = located.map_or(Ok(Content::Failed), |located| writer.content(&read, located, chunk));
                let content = content.unwrap_or_else(|error| {
                    review.add(Severity::Error, Kind::Template, placed(error, chunk));
                    Content::Failed
                });
                if read.target.is_some() {
                    // The file's diff shows these better.
                    state.args.retain(|key, _| !matches!(key.as_str(), Some("contents" | "dataset")));
                }
                desired.files.insert(path, File { content, is_private: state.is_private });
            }
            desired.states.push(state);
        }
        review.learn_secrets(inputs, Some(low));
        desired.trail = inputs.take_trail();
        desired
    }
}

impl State {
    fn of(chunk: &Chunk) -> State {
        let mut args = chunk.args.clone();
        // Adding one state renumbers all that follow. What `order` does shows in the position.
        args.remove("order");
        let is_off = |key: &&str| chunk.args.get(*key).is_some_and(|value| !value.is_null() && !value.is_truthy());
        State {
            id: chunk.id.clone(),
            module: chunk.module.clone(),
            function: chunk.full_function(),
            name: chunk.name.to_string(),
            place: chunk.origin.clone(),
            is_private: ["show_changes", "show_diff"].iter().any(is_off),
            args,
        }
    }
}

struct Writer {
    renderer: Renderer,
    /// What `file.accumulated` has gathered so far: by file, lists of lines by name.
    accumulators: HashMap<String, Map>,
}

impl Writer {
    fn accumulate(&mut self, chunk: &Chunk) {
        if let ("accumulated", Some(file), Some(text)) =
            (chunk.function.as_str(), chunk.args.get_str("filename"), chunk.args.get("text"))
            && let of_file = self.accumulators.entry(file.to_owned()).or_default()
            && let Value::List(lines) = of_file.get_or_insert_with(&chunk.name, || Value::List(Vec::new()))
        {
            for line in text.one_or_many() {
                if !lines.contains(line) {
                    lines.push(line.clone());
                }
            }
        }
    }

    fn content(&self, read: &Read, located: Located, chunk: &Chunk) -> Result<Content, Diagnostic> {
        if let Some(mut template) = read.as_template(&located, chunk, self.renderer.inputs())? {
            if let Some(gathered) = read.target.as_ref().and_then(|path| self.accumulators.get(path)) {
                template.context.insert("accumulator", gathered.clone());
            }
            return self.renderer.text(&template).map(Content::Text);
        }
        Ok(match located {
            Located::Inline(bytes) => {
                str::from_utf8(bytes).map_or(Content::Binary(ContentHash::of(bytes)), |text| Content::Text(text.into()))
            }
            Located::Tree(file) => Content::Tree(file.entry),
            Located::Elsewhere => Content::Elsewhere,
        })
    }
}
