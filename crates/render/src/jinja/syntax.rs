//! Checking a template's syntax without running it.

use std::sync::{Arc, LazyLock};

use natron_inputs::Inputs;
use natron_model::{ContentHash, Diagnostic, SaltUrl};
use natron_value::Origin;
use regex::Regex;

use super::engine::{Engine, TemplateKey};
use super::options::Options;
use crate::renderer::unreadable;

/// A tag that loads a template by a name that is spelt out.
static LOAD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\{%[-+]?\s*(?:from|include|extends|import\w*)\s+["']([^"'\n]+)["']"#).expect("the pattern is valid")
});

/// Parses a template, and those that it names to import or include. `directory` is where relative names start.
pub fn check_syntax(
    inputs: &Inputs,
    source: &str,
    file: Arc<str>,
    environment: &str,
    directory: &str,
) -> Result<(), Diagnostic> {
    let mut options = Options::configured(inputs, false)?;
    let header_line =
        options.apply_header(inputs, source).map_err(|error| error.at(Origin { file: file.clone(), line: 1 }))?;
    if header_line.is_none() && options.leaves_alone(source) {
        return Ok(());
    }
    let engine = Engine::current();
    let options = Arc::new(options);
    let key = TemplateKey { file, content: ContentHash::of(source.as_bytes()), options: options.clone(), header_line };
    let manifest = inputs.manifest(environment).map_err(unreadable)?;
    let mut seen = std::collections::HashSet::new();
    let mut waiting = vec![(engine.template(key, || Ok(source.to_owned()))?, directory.to_owned())];
    while let Some((template, directory)) = waiting.pop() {
        for name in template.loads.get_or_init(|| named_loads(&template.source)) {
            let path =
                SaltUrl::normalise(&if name.starts_with('.') { format!("{directory}/{name}") } else { name.clone() });
            // One that is missing may be in a branch that is never taken.
            let Some(entry) = manifest.files.get(&path).filter(|_| seen.insert(path.clone())) else { continue };
            let file = manifest.full_path(&path).into();
            let key = TemplateKey { file, content: entry.hash, options: options.clone(), header_line: None };
            let read = || inputs.text(environment, &path).map(Option::unwrap_or_default).map_err(unreadable);
            let directory = path.rsplit_once('/').map_or("", |(directory, _)| directory).to_owned();
            waiting.push((engine.template(key, read)?, directory));
        }
    }
    Ok(())
}

fn named_loads(source: &str) -> Vec<String> {
    LOAD.captures_iter(source).map(|found| found[1].to_owned()).collect()
}
