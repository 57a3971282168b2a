//! The copy that an edit keeps of a file's old content.

use std::path::{Path, PathBuf};

use natron_host::fs::{Attributes, Stat};
use natron_model::FromArgument;
use natron_value::Value;

/// A `backup` argument: what is added to the file's name for the copy, or `False` for no copy.
#[derive(Clone)]
pub struct Backup {
    suffix: Option<String>,
    keeps_owner: bool,
}

impl Backup {
    pub const NONE: Backup = Backup { suffix: None, keeps_owner: false };

    /// For `file.line`, whose copies are named after the time.
    pub fn dated_if(backup: bool) -> Backup {
        let suffix = backup.then(|| jiff::ZonedDateTime::now().strftime(".%Y-%m-%d-%H-%M-%S").to_string());
        Backup { suffix, ..Backup::NONE }
    }

    /// For `file.replace`, whose copies belong to the user that Natron runs as.
    #[must_use]
    pub fn without_owner(&self) -> Backup {
        Backup { keeps_owner: false, ..self.clone() }
    }

    /// The path, owner and mode of the copy, if there is to be one.
    pub fn of(&self, file: &Path, stat: &Stat) -> Option<(PathBuf, Attributes)> {
        let mut name = file.as_os_str().to_owned();
        name.push(self.suffix.as_ref()?);
        Some((name.into(), if self.keeps_owner { stat.attributes() } else { Attributes::mode(stat.mode & 0o777) }))
    }
}

impl FromArgument for Backup {
    const EXPECTS: &'static str = "text, or False";
    const TAKES_NULL: bool = true;

    fn from_value(value: Value) -> Result<Backup, String> {
        Ok(Backup { suffix: value.is_truthy().then(|| value.to_string()), keeps_owner: true })
    }
}
