//! `ini.*`.

use natron_engine::Context;
use natron_host::fs::Attributes;
use natron_model::{CallResult, Registry, arguments};
use natron_value::{Map, Value};

use super::document::Ini;
use crate::support::text::{Encoding, TextFile, shown};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get_ini).add(get_section).add(get_option).add(set_option).add(remove_option).add(remove_section);
}

arguments! {
    /// The options and sections of an INI file.
    #[nature(read_only, returns_file_text)]
    struct GetIni for "ini.get_ini" {
        /// The file.
        file_name: String,
        /// What stands between an option and its value.
        separator: String = "=",
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
    }

    /// The options of one section.
    #[nature(read_only, returns_file_text)]
    struct GetSection for "ini.get_section" {
        /// The file.
        file_name: String,
        /// The section.
        section: String,
        /// What stands between an option and its value.
        separator: String = "=",
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
    }

    /// The value of an option, or `None`.
    #[nature(read_only, returns_file_text, returns_named_value)]
    struct GetOption for "ini.get_option" {
        /// The file.
        file_name: String,
        /// The section, or `None` for an option above all sections.
        section: Option<String>,
        /// The option.
        option: String,
        /// What stands between an option and its value.
        separator: String = "=",
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
    }

    /// Sets options. Returns the `before` and `after` of those that changed.
    struct SetOption for "ini.set_option" {
        /// The file.
        file_name: String,
        /// The options of each section.
        sections: Option<Map>,
        /// What stands between an option and its value.
        separator: String = "=",
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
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
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
    }

    /// Removes a section. Returns its options, or `None`.
    struct RemoveSection for "ini.remove_section" {
        /// The file.
        file_name: String,
        /// The section.
        section: String,
        /// What stands between an option and its value.
        separator: String = "=",
        /// The file's encoding, by default UTF-8.
        encoding: Option<Encoding>,
    }
}

fn contents(context: &Context, path: &str, separator: &str, encoding: Option<Encoding>) -> CallResult<Value> {
    let file = TextFile::read_as(&context.host, path, encoding)?;
    Ok(shown(Ini::parse(&file, separator)?.contents()))
}

/// Saves the file if `change` changes it.
fn edit<T: Into<Value>>(
    context: &Context,
    path: &str,
    separator: &str,
    encoding: Option<Encoding>,
    change: impl FnOnce(&mut Ini) -> CallResult<T>,
) -> CallResult<Value> {
    let file = TextFile::read_as(&context.host, path, encoding)?;
    let mut ini = Ini::parse(&file, separator)?;
    let answer = change(&mut ini)?;
    let text = ini.text(&file);
    if text != file.text {
        file.write(&context.host, &text, Attributes::KEEP)?;
    }
    Ok(shown(answer))
}

fn get_ini(context: &Context, args: GetIni) -> CallResult<Value> {
    contents(context, &args.file_name, &args.separator, args.encoding)
}

fn get_section(context: &Context, args: GetSection) -> CallResult<Map> {
    let all = contents(context, &args.file_name, &args.separator, args.encoding)?;
    Ok(all.get(&args.section).and_then(Value::as_map).cloned().unwrap_or_default())
}

fn get_option(context: &Context, args: GetOption) -> CallResult<Option<Value>> {
    let all = contents(context, &args.file_name, &args.separator, args.encoding)?;
    Ok(match args.section.filter(|section| !section.is_empty()) {
        Some(section) => all.get(&section).and_then(|options| options.get(&args.option)).cloned(),
        None => all.get(&args.option).cloned(),
    })
}

fn set_option(context: &Context, args: SetOption) -> CallResult<Value> {
    let wanted = args.sections.unwrap_or_default();
    edit(context, &args.file_name, &args.separator, args.encoding, |ini| ini.update(&wanted, args.no_spaces))
}

fn remove_option(context: &Context, args: RemoveOption) -> CallResult<Value> {
    let section = args.section.as_deref().filter(|section| !section.is_empty());
    edit(context, &args.file_name, &args.separator, args.encoding, |ini| Ok(ini.remove_option(section, &args.option)))
}

fn remove_section(context: &Context, args: RemoveSection) -> CallResult<Value> {
    edit(context, &args.file_name, &args.separator, args.encoding, |ini| Ok(ini.remove_section(&args.section)))
}
