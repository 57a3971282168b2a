//! Options and sections of INI files.

use natron_engine::{Library, Observer, Outcome, Planned};
use natron_host::fs::Attributes;
use natron_model::{CallResult, Verdict, arguments};
use natron_value::{Map, Value};

use super::functions::{Ini, before_and_after};
use crate::file::states::shared::{Revision, revise};
use crate::support::text::Encoding;

pub fn register(library: &mut Library) {
    library.add(options_present).add(options_absent).add(sections_present).add(sections_absent);
}

arguments! {
    /// Sets options in an INI file, which is made if need be.
    #[nature(strict_arguments)]
    struct OptionsPresent for "ini.options_present" {
        /// The file.
        name: String,
        /// The options of each section. A value that is not a mapping is an option above all sections.
        sections: Option<Map>,
        /// What stands between an option and its value.
        separator: String = "=",
        /// Whether to remove every other option and section.
        strict: bool = false,
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
        /// Whether to leave out the spaces around the separator.
        no_spaces: bool = false,
    }

    /// Removes options from an INI file.
    #[nature(strict_arguments)]
    struct OptionsAbsent for "ini.options_absent" {
        /// The file.
        name: String,
        /// A list of options for each section. A key without a list is an option above all sections.
        sections: Option<Map>,
        /// What stands between an option and its value.
        separator: String = "=",
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
    }

    /// Adds empty sections to an INI file that lacks them.
    #[nature(strict_arguments)]
    struct SectionsPresent for "ini.sections_present" {
        /// The file.
        name: String,
        /// The sections' names.
        sections: Value = Value::Null,
        /// What stands between an option and its value.
        separator: String = "=",
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
    }

    /// Removes sections, with their options, from an INI file.
    #[nature(strict_arguments)]
    struct SectionsAbsent for "ini.sections_absent" {
        /// The file.
        name: String,
        /// The sections' names.
        sections: Value = Value::Null,
        /// What stands between an option and its value.
        separator: String = "=",
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
    }
}

/// A dry run reports a sentence for each thing that it looked at, and a real one the changes.
#[derive(Default)]
struct Log {
    preview: String,
    changes: Map,
}

impl Log {
    fn say(&mut self, sentence: String) {
        self.preview.extend([&sentence, ".\n"]);
    }

    fn record(&mut self, section: Option<&str>, key: &str, change: impl Into<Value>) {
        let changes = match section {
            Some(section) => self.changes.get_or_insert_with(section, || Map::new().into()).as_map_mut(),
            None => Some(&mut self.changes),
        };
        changes.map(|changes| changes.insert(key, change));
    }
}

fn edit<'a>(
    state: Observer<'a>,
    name: &str,
    separator: &str,
    encoding: Option<Encoding>,
    change: impl Fn(&mut Ini, &mut Log) -> CallResult<()>,
) -> Planned<'a> {
    revise(state, name, encoding, Attributes::KEEP, |file| {
        let (mut ini, mut log) = (Ini::parse(file, separator)?, Log::default());
        change(&mut ini, &mut log)?;
        let text = (!log.changes.is_empty()).then(|| ini.text(file));
        let (verdict, comment) = if text.is_some() {
            (Verdict::Pending, "Changes take effect")
        } else {
            (Verdict::Succeeded, "No anomaly detected")
        };
        let preview = if log.preview.is_empty() { "No changes detected." } else { &log.preview };
        Ok(Revision {
            preview: Outcome::new(verdict, preview, Map::new()),
            done: Outcome::changed(comment, log.changes),
            text,
        })
    })
}

/// The items of a list, or the keys of a mapping.
fn names(given: &Value) -> Vec<String> {
    match given {
        Value::Null => Vec::new(),
        Value::Map(map) => map.keys().map(Value::to_string).collect(),
        other => other.one_or_many().iter().map(Value::to_string).collect(),
    }
}

fn described(section: Option<&str>, key: &str) -> String {
    section.map_or_else(|| key.to_owned(), |section| format!("{key} in section {section}"))
}

fn options_present(state: Observer<'_>, args: OptionsPresent) -> Planned<'_> {
    let (sections, top): (Vec<_>, Vec<_>) =
        args.sections.unwrap_or_default().into_iter().partition(|(_, body)| body.as_map().is_some());
    let (sections, top) = (Map::from_iter(sections), Map::from_iter(top));
    let is_strict = args.strict && !(sections.is_empty() && top.is_empty());
    edit(state, &args.name, &args.separator, args.encoding, |ini, log| {
        ini.expect(None, &top);
        set_options(ini, log, None, &top, args.no_spaces)?;
        if is_strict {
            remove_other_options(ini, log, None, &top);
            for (name, options) in others(ini.sections(), &sections) {
                ini.remove_section(&name);
                log.say(format!("Removed section {name}"));
                log.record(None, &name, before_and_after(options, ()));
            }
        }
        for (name, options) in sections.iter().filter_map(|(name, body)| Some((name.to_string(), body.as_map()?))) {
            ini.expect(Some(&name), options);
            if is_strict {
                remove_other_options(ini, log, Some(&name), options);
            }
            set_options(ini, log, Some(&name), options, args.no_spaces)?;
        }
        Ok(())
    })
}

/// What the file has and the state does not name. YAML may have typed the state's keys.
fn others(present: Map, wanted: &Map) -> impl Iterator<Item = (String, Value)> + use<> {
    let wanted: std::collections::HashSet<_> = wanted.keys().map(Value::to_string).collect();
    present.into_iter().map(|(key, value)| (key.to_string(), value)).filter(move |(key, _)| !wanted.contains(key))
}

fn remove_other_options(ini: &mut Ini, log: &mut Log, section: Option<&str>, wanted: &Map) {
    for (key, value) in others(ini.options(section), wanted) {
        ini.remove_option(section, &key);
        log.say(format!("{} key {}", if section.is_some() { "Deleted" } else { "Removed" }, described(section, &key)));
        log.record(section, &key, before_and_after(value, ()));
    }
}

fn set_options(ini: &mut Ini, log: &mut Log, section: Option<&str>, wanted: &Map, no_spaces: bool) -> CallResult<()> {
    let before = ini.options(section);
    let changes = ini.set_options(section, wanted, no_spaces)?;
    let after = ini.options(section);
    for key in wanted.keys().map(Value::to_string) {
        let word = if before.get(&key) == after.get(&key) { "Unchanged" } else { "Changed" };
        log.say(format!("{word} key {}", described(section, &key)));
    }
    if let Some(section) = section.filter(|_| wanted.is_empty() && !changes.is_empty()) {
        log.say(format!("Created new section {section}"));
    }
    changes.into_iter().for_each(|(key, change)| log.record(section, &key.to_string(), change));
    Ok(())
}

fn options_absent(state: Observer<'_>, args: OptionsAbsent) -> Planned<'_> {
    edit(state, &args.name, &args.separator, args.encoding, |ini, log| {
        for (key, body) in args.sections.iter().flatten() {
            let name = key.to_string();
            let (section, options) = match body.is_collection() {
                true => ((!key.is_null() && !name.is_empty()).then_some(name.as_str()), names(body)),
                false if ini.options(None).contains_key(&name) || body.is_null() => (None, vec![name.clone()]),
                false => (Some(name.as_str()), names(body)),
            };
            for option in options {
                let Some(value) = ini.remove_option(section, &option) else {
                    log.say(format!("Key {} does not exist", described(section, &option)));
                    continue;
                };
                log.say(format!("Deleted key {}", described(section, &option)));
                log.record(section, &option, value);
            }
        }
        Ok(())
    })
}

fn sections_present(state: Observer<'_>, args: SectionsPresent) -> Planned<'_> {
    edit(state, &args.name, &args.separator, args.encoding, |ini, log| {
        for name in names(&args.sections) {
            if ini.add_section(&name)? {
                log.say(format!("Created new section {name}"));
                log.record(None, &name, before_and_after((), Map::new()));
            } else {
                log.say(format!("Section unchanged {name}"));
            }
        }
        Ok(())
    })
}

fn sections_absent(state: Observer<'_>, args: SectionsAbsent) -> Planned<'_> {
    edit(state, &args.name, &args.separator, args.encoding, |ini, log| {
        for name in names(&args.sections) {
            let Some(options) = ini.remove_section(&name) else {
                log.say(format!("Section {name} does not exist"));
                continue;
            };
            log.say(format!("Deleted section {name}"));
            log.record(None, &name, options);
        }
        Ok(())
    })
}
