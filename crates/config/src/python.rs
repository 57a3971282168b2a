//! The settings that say which Python runs, and where results go besides the master.

use std::path::Path;

use natron_model::OneOrMany;
use natron_value::Value;

use crate::reader::Reader;

/// The program need not exist yet, since a state may install it.
pub(crate) fn read_salt_python(reader: &mut Reader, config_dir: &Path, data_dir: &Path) {
    let parse = |value: Value| match value {
        Value::Str(program) if program.contains('/') => Ok(Some(config_dir.join(program).into())),
        Value::Str(name) if !name.is_empty() => Ok(Some(Value::Str(name))),
        off if !off.is_truthy() => Ok(None),
        other => Err(format!("must be the path of a Python that has Salt, not {}", other.repr())),
    };
    match reader.parsed("salt_python", parse).flatten() {
        Some(program) => {
            reader.opts.insert("salt_python", program);
            // Salt's modules get this in place of every folder that an installed Salt keeps its own files in.
            reader.opts.insert("__salt_python_dir", data_dir.join("salt_python"));
        }
        None => drop(reader.opts.remove("salt_python")),
    }
}

pub(crate) fn read_returners(reader: &mut Reader, key: &'static str) -> Vec<String> {
    reader.optional(key).map_or_else(Vec::new, |OneOrMany::<String>(lists)| returner_names(&lists))
}

/// The names in lists such as `syslog,mysql`.
pub fn returner_names(lists: &[String]) -> Vec<String> {
    let names = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
