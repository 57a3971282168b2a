//! `ini.*`.

use natron_host::fs::Attributes;
use natron_model::{CallResult, Registry, arguments};
use natron_value::{Map, Value};

use super::{Ini, Utf8};
use crate::Context;
use crate::text::TextFile;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get_ini).add(get_section).add(get_option).add(set_option).add(remove_option).add(remove_section);
}

arguments! {
    /// The options and sections of an INI file.
    struct GetIni for "ini.get_ini" {
        /// The file.
        file_name: String,
        /// What stands between an option and its value.
        separator: String = "=",
        /// Only UTF-8 is supported.
        _encoding: Option<Utf8>,
    }

    /// The options of one section.
    struct GetSection for "ini.get_section" {
        /// The file.
        file_name: String,
        /// The section.
        section: String,
        /// What stands between an option and its value.
        separator: String = "=",
        /// Only UTF-8 is supported.
        _encoding: Option<Utf8>,
    }

    /// The value of an option, or `None`.
    struct GetOption for "ini.get_option" {
        /// The file.
        file_name: String,
        /// The section, or `None` for an option above all sections.
        section: Option<String>,
        /// The option.
        option: String,
        /// What stands between an option and its value.
        separator: String = "=",
        /// Only UTF-8 is supported.
        _encoding: Option<Utf8>,
    }

    /// Sets options. Returns the `before` and `after` of those that changed.
    struct SetOption for "ini.set_option" {
        /// The file.
        file_name: String,
        /// The options of each section.
        sections: Option<Map>,
        /// What stands between an option and its value.
        separator: String = "=",
        /// Only UTF-8 is supported.
        _encoding: Option<Utf8>,
        /// Whether to leave out the spaces around the separator.
        no_spaces: bool = false,
    }

    /// Removes an option. Returns its value, or `None`.
    struct RemoveOption for "ini.remove_option" {
        /// The file.
        file_name: String,
        /// The section, or `None` for an option above all sections.
        section: Option<String>,
        /// The option.
        option: String,
        /// What stands between an option and its value.
        separator: String = "=",
        /// Only UTF-8 is supported.
        _encoding: Option<Utf8>,
    }

    /// Removes a section. Returns its options, or `None`.
    struct RemoveSection for "ini.remove_section" {
        /// The file.
        file_name: String,
        /// The section.
        section: String,
        /// What stands between an option and its value.
        separator: String = "=",
        /// Only UTF-8 is supported.
        _encoding: Option<Utf8>,
    }
}

fn contents(context: &Context, path: &str, separator: &str) -> CallResult<Map> {
    let ini = Ini::parse(&TextFile::read(&context.host, path)?, separator)?;
    Ok(ini.top.options().into_iter().chain(ini.sections()).collect())
}

/// Saves the file if `change` gives something.
fn edit<T>(
    context: &Context,
    path: &str,
    separator: &str,
    change: impl FnOnce(&mut Ini) -> CallResult<Option<T>>,
) -> CallResult<Option<T>> {
    let file = TextFile::read(&context.host, path)?;
    let mut ini = Ini::parse(&file, separator)?;
    let changed = change(&mut ini)?;
    if changed.is_some() {
        file.write(&context.host, &ini.text(&file), Attributes::KEEP)?;
    }
    Ok(changed)
}

fn get_ini(context: &Context, args: GetIni) -> CallResult<Map> {
    contents(context, &args.file_name, &args.separator)
}

fn get_section(context: &Context, args: GetSection) -> CallResult<Map> {
    let all = contents(context, &args.file_name, &args.separator)?;
    Ok(all.get(&args.section).and_then(Value::as_map).cloned().unwrap_or_default())
}

fn get_option(context: &Context, args: GetOption) -> CallResult<Option<Value>> {
    let all = contents(context, &args.file_name, &args.separator)?;
    Ok(match args.section.filter(|section| !section.is_empty()) {
        Some(section) => all.get(&section).and_then(|options| options.get(&args.option)).cloned(),
        None => all.get(&args.option).cloned(),
    })
}

fn set_option(context: &Context, args: SetOption) -> CallResult<Map> {
    let wanted = args.sections.unwrap_or_default();
    let update = |ini: &mut Ini| Ok(Some(ini.update(&wanted, args.no_spaces)?).filter(|changes| !changes.is_empty()));
    Ok(edit(context, &args.file_name, &args.separator, update)?.unwrap_or_default())
}

fn remove_option(context: &Context, args: RemoveOption) -> CallResult<Option<String>> {
    let section = args.section.as_deref().filter(|section| !section.is_empty());
    edit(context, &args.file_name, &args.separator, |ini| Ok(ini.remove_option(section, &args.option)))
}

fn remove_section(context: &Context, args: RemoveSection) -> CallResult<Option<Map>> {
    edit(context, &args.file_name, &args.separator, |ini| Ok(ini.remove_section(&args.section)))
}
