//! The master's `reactor` settings.

use natron_model::{FromArgument, OneOrMany};
use natron_value::Value;

use crate::reader::Reader;

#[derive(Clone, Debug)]
pub struct ReactorConfig {
    pub rules: Vec<ReactorRule>,
    /// `reactor_worker_threads`: the most runners that reactions run at a time.
    pub most_runners: usize,
    /// `reactor_worker_hwm`: the most reactions that are waiting or under way.
    pub most_unfinished: usize,
}

#[derive(Clone, Debug)]
pub struct ReactorRule {
    /// A glob.
    pub tags: String,
    /// Each is a `salt://` URL or an absolute path.
    pub files: Vec<String>,
}

pub(crate) fn read(reader: &mut Reader) -> ReactorConfig {
    let rules = reader.parsed("reactor", rules).unwrap_or_default();
    let mut count = |key, default, most| {
        let parse = |value| match usize::from_value(value)? {
            count if (1..=most).contains(&count) => Ok(count),
            _ => Err(format!("must be from 1 to {most}")),
        };
        reader.parsed(key, parse).unwrap_or(default)
    };
    let most_runners = count("reactor_worker_threads", 10, 256);
    ReactorConfig { rules, most_runners, most_unfinished: count("reactor_worker_hwm", 10_000, 10_000_000) }
}

fn rules(value: Value) -> Result<Vec<ReactorRule>, String> {
    let mut rules = Vec::new();
    for item in value.one_or_many() {
        let wrong = || format!("must be a list of tags, each with a list of SLS files, and holds {}", item.repr());
        for (tags, files) in item.as_map().ok_or_else(wrong)? {
            let OneOrMany(files) = OneOrMany::<String>::from_value(files.clone()).map_err(|_| wrong())?;
            if let Some(file) = files.iter().find(|file| !file.starts_with("salt://") && !file.starts_with('/')) {
                return Err(format!("names '{file}', which is neither a salt:// URL nor an absolute path"));
            }
            rules.push(ReactorRule { tags: tags.to_string(), files });
        }
    }
    Ok(rules)
}
