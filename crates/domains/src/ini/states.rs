//! The `ini` states.

use std::collections::HashSet;

use natron_engine::{Library, Observer, Outcome, Planned, Reports};
use natron_model::{CallResult, ResourceId, Verdict, arguments};
use natron_value::{Map, Value};

use super::document::{Ini, before_and_after};
use super::entries::{IniFormat, option_id, section_id};
use crate::file::plan_entries;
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
struct IniReport {
    preview: String,
    changes: Map,
}

impl IniReport {
    fn say(&mut self, sentence: String) {
        self.preview.extend([&sentence, ".\n"]);
    }

    fn record(&mut self, section: Option<&str>, key: &str, change: impl Into<Value>) {
        let changes = match section {
            Some(section) => self.changes.get_or_insert_with(section, || Map::new().into()).as_map_mut(),
            None => Some(&mut self.changes),
        };
        if let Some(changes) = changes {
            changes.insert(key, change);
        }
    }
}

fn plan<'a>(
    state: Observer<'a>,
    name: &str,
    format: IniFormat,
    subjects: Vec<ResourceId>,
    edit: impl Fn(&mut Ini, &mut IniReport) -> CallResult<()>,
) -> Planned<'a> {
    plan_entries(state, name, &format, subjects, |ini_file| {
        let mut ini = Ini::parse(&ini_file.file, &format.separator)?;
        let mut report = IniReport::default();
        edit(&mut ini, &mut report)?;

        let has_changes = !report.changes.is_empty();
        let verdict = if has_changes { Verdict::Pending } else { Verdict::Succeeded };
        let preview = if report.preview.is_empty() { "No changes detected." } else { &report.preview };
        let done = if has_changes { "Changes take effect" } else { "No anomaly detected" };
        let reports = Reports {
            preview: Outcome::new(verdict, preview, Map::new()),
            done: Outcome::changed(done, report.changes),
        };
        ini_file.propose(reports, has_changes.then(|| ini.text(&ini_file.file)))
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
    let mut top = Map::new();
    let mut sections = Map::new();
    let mut subjects = Vec::new();
    for (key, body) in args.sections.unwrap_or_default() {
        let name = key.to_string();
        if body.as_map().is_some() {
            subjects.push(section_id(&name));
            subjects.extend(names(&body).iter().map(|option| option_id(Some(&name), option)));
            sections.insert(key, body);
        } else {
            subjects.push(option_id(None, &name));
            top.insert(key, body);
        }
    }
    let is_strict = args.strict && !subjects.is_empty();
    let format = IniFormat { separator: args.separator, encoding: args.encoding };
    plan(state, &args.name, format, subjects, |ini, report| {
        ini.claim_continuations(None, &top);
        set_options(ini, report, None, &top, args.no_spaces)?;
        if is_strict {
            remove_other_options(ini, report, None, &top);
            for (name, options) in others(ini.sections(), &sections) {
                ini.remove_section(&name);
                report.say(format!("Removed section {name}"));
                report.record(None, &name, before_and_after(options, ()));
            }
        }
        for (name, options) in sections.iter().filter_map(|(name, body)| Some((name.to_string(), body.as_map()?))) {
            ini.claim_continuations(Some(&name), options);
            if is_strict {
                remove_other_options(ini, report, Some(&name), options);
            }
            set_options(ini, report, Some(&name), options, args.no_spaces)?;
        }
        Ok(())
    })
}

/// What the file has and the state does not name. YAML may have typed the state's keys.
fn others(present: Map, wanted: &Map) -> impl Iterator<Item = (String, Value)> + use<> {
    let wanted: HashSet<_> = wanted.keys().map(Value::to_string).collect();
    present.into_iter().map(|(key, value)| (key.to_string(), value)).filter(move |(key, _)| !wanted.contains(key))
}

fn remove_other_options(ini: &mut Ini, report: &mut IniReport, section: Option<&str>, wanted: &Map) {
    for (key, value) in others(ini.options(section), wanted) {
        ini.remove_option(section, &key);
        let verb = if section.is_some() { "Deleted" } else { "Removed" };
        report.say(format!("{verb} key {}", described(section, &key)));
        report.record(section, &key, before_and_after(value, ()));
    }
}

fn set_options(
    ini: &mut Ini,
    report: &mut IniReport,
    section: Option<&str>,
    wanted: &Map,
    no_spaces: bool,
) -> CallResult<()> {
    let before = ini.options(section);
    let changes = ini.set_options(section, wanted, no_spaces)?;
    let after = ini.options(section);
    for key in wanted.keys().map(Value::to_string) {
        let word = if before.get(&key) == after.get(&key) { "Unchanged" } else { "Changed" };
        report.say(format!("{word} key {}", described(section, &key)));
    }
    if let Some(section) = section.filter(|_| wanted.is_empty() && !changes.is_empty()) {
        report.say(format!("Created new section {section}"));
    }
    changes.into_iter().for_each(|(key, change)| report.record(section, &key.to_string(), change));
    Ok(())
}

/// The section and the options that one key of `options_absent` stands for.
///
/// A key with a single value is an option if the file has it above all sections, and otherwise a section.
fn absent_options(key: &Value, body: &Value, is_top_option: bool) -> (Option<String>, Vec<String>) {
    let name = key.to_string();
    if body.is_collection() {
        let is_section = !key.is_null() && !name.is_empty();
        (is_section.then_some(name), names(body))
    } else if is_top_option || body.is_null() {
        (None, vec![name])
    } else {
        (Some(name), names(body))
    }
}

fn options_absent(state: Observer<'_>, args: OptionsAbsent) -> Planned<'_> {
    let unwanted = args.sections.unwrap_or_default();
    let mut subjects = Vec::new();
    for (key, body) in &unwanted {
        let (section, options) = absent_options(key, body, false);
        subjects.extend(options.iter().map(|option| option_id(section.as_deref(), option)));
        if !body.is_collection() && section.is_some() {
            subjects.push(option_id(None, &key.to_string()));
        }
    }
    let format = IniFormat { separator: args.separator, encoding: args.encoding };
    plan(state, &args.name, format, subjects, |ini, report| {
        for (key, body) in &unwanted {
            let is_top_option = !body.is_collection() && ini.options(None).contains_key(&key.to_string());
            let (section, options) = absent_options(key, body, is_top_option);
            let section = section.as_deref();
            for option in options {
                let Some(value) = ini.remove_option(section, &option) else {
                    report.say(format!("Key {} does not exist", described(section, &option)));
                    continue;
                };
                report.say(format!("Deleted key {}", described(section, &option)));
                report.record(section, &option, value);
            }
        }
        Ok(())
    })
}

fn sections_present(state: Observer<'_>, args: SectionsPresent) -> Planned<'_> {
    let sections = names(&args.sections);
    let subjects = sections.iter().map(|section| section_id(section)).collect();
    let format = IniFormat { separator: args.separator, encoding: args.encoding };
    plan(state, &args.name, format, subjects, |ini, report| {
        for name in &sections {
            if ini.add_section(name)? {
                report.say(format!("Created new section {name}"));
                report.record(None, name, before_and_after((), Map::new()));
            } else {
                report.say(format!("Section unchanged {name}"));
            }
        }
        Ok(())
    })
}

fn sections_absent(state: Observer<'_>, args: SectionsAbsent) -> Planned<'_> {
    let sections = names(&args.sections);
    let subjects = sections.iter().map(|section| section_id(section)).collect();
    let format = IniFormat { separator: args.separator, encoding: args.encoding };
    plan(state, &args.name, format, subjects, |ini, report| {
        for name in &sections {
            let Some(options) = ini.remove_section(name) else {
                report.say(format!("Section {name} does not exist"));
                continue;
            };
            report.say(format!("Deleted section {name}"));
            report.record(None, name, options);
        }
        Ok(())
    })
}
