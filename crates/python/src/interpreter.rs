//! Which Python runs the helper: the host's `python3`, or the one that `salt_python` names.

use std::collections::BTreeMap;
use std::fmt;

use natron_model::salt_modules::{self, ModuleKind, Provider};
use natron_value::Map;
use serde::Serialize;

use crate::Folder;

#[derive(Clone)]
pub struct Interpreter {
    pub program: String,
    /// Where a real Salt may keep files. Without it, the helper brings Natron's own `salt` package.
    salt_folder: Option<String>,
}

/// What the helper must know to use a real Salt.
#[derive(Serialize)]
pub struct SaltSetup<'a> {
    folder: &'a str,
    /// The modules that it must not offer.
    for_daemons: BTreeMap<Folder, Vec<&'static str>>,
}

impl Interpreter {
    pub fn of_host() -> Interpreter {
        Interpreter { program: "python3".to_owned(), salt_folder: None }
    }

    pub fn configured(opts: &Map) -> Interpreter {
        match opts.get_str("salt_python").zip(opts.get_str("__salt_python_dir")) {
            Some((program, folder)) => {
                Interpreter { program: program.to_owned(), salt_folder: Some(folder.to_owned()) }
            }
            None => Interpreter::of_host(),
        }
    }

    pub fn has_salt(&self) -> bool {
        self.salt_folder.is_some()
    }

    pub fn salt_setup(&self) -> Option<SaltSetup<'_>> {
        let folder = self.salt_folder.as_deref()?;
        let for_daemons = |kind| {
            let modules = salt_modules::modules(kind).filter(|module| module.provider == Provider::SaltDaemons);
            modules.map(|module| module.name).collect()
        };
        let kinds = [
            (Folder::Modules, ModuleKind::Function),
            (Folder::States, ModuleKind::State),
            (Folder::Runners, ModuleKind::Runner),
        ];
        Some(SaltSetup { folder, for_daemons: kinds.map(|(folder, kind)| (folder, for_daemons(kind))).into() })
    }
}

/// Its name in messages.
impl fmt::Display for Interpreter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_salt() { write!(f, "`salt_python` ({})", self.program) } else { f.write_str(&self.program) }
    }
}
