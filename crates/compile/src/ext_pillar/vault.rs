//! The kind `vault` of `ext_pillar`. The host reads the secrets, and they are merged here.

use natron_model::{Call, Diagnostic, arguments};
use natron_value::{Lists, Map, MergeStrategy, Value, map};

use super::{Context, ask};

arguments! {
    pub struct Options for "vault" {
        path: Option<String>,
        nesting_key: Option<String>,
        merge_strategy: Option<String>,
        merge_lists: Option<bool>,
        conf: Option<String>,
    }
}

pub fn load(context: &Context, options: Options) -> Result<Map, Diagnostic> {
    let tree = context.tree;
    let written = options.conf.or(options.path).ok_or_else(|| Diagnostic::new("it needs a path"))?;
    let words: Vec<&str> = written.split_whitespace().collect();
    let [word] = words[..] else { return Err(Diagnostic::new(format!("'{written}' must be one path"))) };
    let pattern = word.strip_prefix("path=").unwrap_or(word);

    let strategy = options.merge_strategy.or_else(|| tree.text_setting("pillar_source_merging_strategy"));
    let strategy = MergeStrategy::for_renderer(strategy.as_deref().unwrap_or("smart"), "yaml");
    let strategy = strategy.map_err(|error| Diagnostic::new(format!("merge_strategy: {error}")))?;
    let lists = Lists::extend_if(options.merge_lists.unwrap_or_else(|| tree.flag_setting("pillar_merge_lists", false)));

    let pillar = if pattern.contains("{pillar") { context.assigned.clone() } else { Map::new() };
    let secrets = ask(tree, Call::new("vault.ext_pillar").arg(pattern).arg(pillar)).map_err(Diagnostic::new)?;
    let mut merged = Map::new();
    for secret in secrets.one_or_many().iter().filter_map(Value::as_map) {
        merged.merge_with(secret, strategy, lists);
    }
    Ok(match options.nesting_key.filter(|key| !key.is_empty()) {
        Some(key) => map! { key => merged },
        None => merged,
    })
}
