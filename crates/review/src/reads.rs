//! The content that a state takes from the tree or spells out.

use std::sync::Arc;

use natron_engine::files::{IntendedContent, IntendedFile, IntendedTemplate, Sources};
use natron_inputs::Inputs;
use natron_model::{
    CallResult, Chunk, Diagnostic, FileEntry, FromArgument, Manifest, Nature, SaltUrl, Signature, TemplatePlace,
    TextTemplate, nearest,
};
use natron_value::{Map, Value, map};

pub struct Read {
    /// The file that gets this content. `None` if the state uses it otherwise, as a script or as part of a file.
    pub target: Option<String>,
    /// The argument that asks for it.
    pub argument: &'static str,
    pub content: IntendedContent,
    pub template: Option<IntendedTemplate>,
}

pub enum Located<'a> {
    Inline(&'a [u8]),
    Tree(TreeFile<'a>),
    /// On the minion or on the network.
    Elsewhere,
}

pub struct TreeFile<'a> {
    pub url: &'a str,
    pub environment: String,
    pub path: String,
    pub entry: FileEntry,
}

pub fn reads(chunk: &Chunk, inputs: &Inputs) -> CallResult<Vec<Read>> {
    let whole_file = |IntendedFile { path, content, template }| {
        let argument = if let IntendedContent::Source(_) = content { "source" } else { "contents" };
        Read { target: Some(path), argument, content, template }
    };
    let library = natron_domains::library();
    let signature = library.state_signature(&chunk.full_function());
    let nature = Nature::of(&chunk.full_function(), signature);
    let mut reads = match library.intended_files(chunk, inputs) {
        Some(files) => files?.into_iter().map(whole_file).collect(),
        None => other_sources(chunk, signature),
    };
    for argument in nature.tree_files {
        reads.extend(each_url(chunk, argument).map(|url| Read::of(argument, url, None)));
    }
    Ok(reads)
}

fn other_sources(chunk: &Chunk, signature: Option<&Signature>) -> Vec<Read> {
    let by_default = signature.and_then(|signature| signature.default_of("template"));
    let template = chunk.args.get("template").cloned().or(by_default).filter(Value::is_truthy).map(|engine| {
        let mut variables = chunk.args.clone();
        ["defaults", "context"]
            .iter()
            .filter_map(|key| chunk.args.get(*key)?.as_map())
            .for_each(|more| variables.update(more));
        IntendedTemplate { engine: engine.to_string(), variables }
    });
    let source = chunk.args.get("source").and_then(|source| Sources::from_value(source.clone()).ok());
    let name_is_source = signature.is_some_and(|signature| signature.nature.name_is_source);
    let own_name = chunk.name.as_str().filter(|_| name_is_source).and_then(|name| name.split_whitespace().next());
    let first = source.map(|source| ("source", source)).or(own_name.map(|url| ("name", url.into())));
    let further = each_url(chunk, "sources").map(|url| ("sources", url));
    let named = first.into_iter().chain(further).filter(|(_, sources)| !sources.is_empty());
    named.map(|(argument, sources)| Read::of(argument, sources, template.clone())).collect()
}

/// The `salt://` URLs of an argument that holds one, a list of them, or a list of `name: URL`.
fn each_url<'a>(chunk: &'a Chunk, argument: &str) -> impl Iterator<Item = Sources> + use<'a> {
    let items = chunk.args.get(argument).into_iter().flat_map(Value::one_or_many);
    let urls = items.filter_map(|item| item.as_map().and_then(Map::first).map_or(item, |(_, url)| url).as_str());
    urls.filter(|url| url.starts_with("salt://")).map(Sources::from)
}

fn environment_of(chunk: &Chunk) -> &str {
    chunk.args.get_str("saltenv").unwrap_or(&chunk.environment)
}

impl Read {
    fn of(argument: &'static str, sources: Sources, template: Option<IntendedTemplate>) -> Read {
        Read { target: None, argument, content: IntendedContent::Source(sources), template }
    }

    /// Takes the first source that the tree has, unless one that only the minion can look for comes before it.
    pub fn locate(&self, chunk: &Chunk, inputs: &Inputs) -> Result<Located<'_>, Diagnostic> {
        let urls: Vec<&str> = match &self.content {
            IntendedContent::Bytes(bytes) => return Ok(Located::Inline(bytes)),
            IntendedContent::Source(Sources::One(url)) => vec![url],
            IntendedContent::Source(Sources::FirstOf(list)) => list.iter().map(|(url, _)| url.as_str()).collect(),
        };
        let mut last = None;
        for url in &urls {
            let Some(SaltUrl { path, environment }) = SaltUrl::parse(url) else { return Ok(Located::Elsewhere) };
            let environment = environment.unwrap_or_else(|| environment_of(chunk).to_owned());
            let manifest = inputs.manifest(&environment).map_err(|error| Diagnostic::new(error.0))?;
            match manifest.files.get(&path).cloned() {
                Some(entry) => return Ok(Located::Tree(TreeFile { url, environment, path, entry })),
                None => last = Some((environment, path, manifest)),
            }
        }
        last.map_or(Ok(Located::Elsewhere), |last| Err(missing(&urls, last)))
    }

    /// The Jinja template that this is, if it is one. As in a run, a binary file passes as it is.
    pub fn as_template(
        &self,
        located: &Located,
        chunk: &Chunk,
        inputs: &Inputs,
    ) -> Result<Option<TextTemplate>, Diagnostic> {
        let Some(IntendedTemplate { engine, variables }) = &self.template else { return Ok(None) };
        if engine == "py" {
            // A review runs no Python, so the file counts as its source.
            return Ok(None);
        }
        if engine != "jinja" {
            let error = Diagnostic::new(format!("Natron does not support the template engine '{engine}'"));
            return Err(error.at(chunk.origin_of("template").cloned()));
        }
        let (source, environment, place, mut context) = match located {
            Located::Elsewhere => return Ok(None),
            Located::Inline(bytes) => {
                (String::from_utf8_lossy(bytes).into_owned(), environment_of(chunk), TemplatePlace::Inline, Map::new())
            }
            Located::Tree(TreeFile { url, environment, path, .. }) => {
                let Some(source) = inputs.text(environment, path).ok().flatten() else { return Ok(None) };
                let name = self.target.as_ref().map_or(chunk.name.clone(), Value::from);
                (
                    source,
                    environment.as_str(),
                    TemplatePlace::Tree(path.clone()),
                    map! { "name" => name, "source" => *url },
                )
            }
        };
        context.update(variables);
        Ok(Some(TextTemplate { source, environment: environment.to_owned(), place, context }))
    }
}

/// The last of several sources is the general one, so a suggestion is for that.
fn missing(urls: &[&str], (environment, path, manifest): (String, String, Arc<Manifest>)) -> Diagnostic {
    let message = match urls {
        [url] => format!("there is no {url} in the environment '{environment}'"),
        [earlier @ .., last] => {
            format!("the environment '{environment}' has none of the {} sources, down to {last}", earlier.len() + 1)
        }
        [] => "there is no source".to_owned(),
    };
    let hint = if manifest.directories.contains(&path) {
        Some("that is a folder, which file.recurse copies".to_owned())
    } else {
        nearest(&path, manifest.files.keys().map(String::as_str)).map(|near| format!("did you mean salt://{near}?"))
    };
    Diagnostic::new(message).with_hint(hint)
}
