//! Reading the settings of `natron-ssh`, and the entries of its roster, which are mappings alike.

use std::path::PathBuf;

use natron_config::MasterConfig;
use natron_model::{Diagnostic, FromArgument};
use natron_secrets::Sensitive;
use natron_value::{Map, Value};

const USUAL_MOST_AT_ONCE: usize = 25;

pub struct Settings(pub(super) Map);

impl Settings {
    /// `overrides` has keys of the master's config, from the `Saltfile` and the flags.
    pub fn new(config: &MasterConfig, overrides: &Map) -> Settings {
        let mut all = config.common.opts.clone();
        all.update(overrides);
        Settings(all)
    }

    /// `None` if the key is absent, null or empty text, as many of Salt's defaults are.
    pub(super) fn get<T: FromArgument>(&self, key: &str) -> Result<Option<T>, Diagnostic> {
        let value = self.0.get(key).filter(|value| !value.is_null() && value.as_str() != Some(""));
        value.cloned().map(T::from_value).transpose().map_err(|reason| self.problem(key, &reason))
    }

    /// A real boolean, so that `sudo: nope` is not true.
    pub(super) fn switch(&self, key: &str) -> Result<Option<bool>, Diagnostic> {
        match self.get::<Value>(key)? {
            None => Ok(None),
            Some(value @ (Value::Bool(_) | Value::Int(0 | 1))) => Ok(Some(value.is_truthy())),
            Some(_) => Err(self.problem(key, "must be True or False")),
        }
    }

    /// YAML would turn the password `0123` into `123`, so only text will do.
    pub(super) fn password(&self, key: &str) -> Result<Option<Sensitive<String>>, Diagnostic> {
        match self.get::<Value>(key)? {
            None => Ok(None),
            Some(Value::Str(text)) if !text.contains(['\n', '\r', '\0']) => Ok(Some(Sensitive::new(text))),
            Some(_) => Err(self.problem(key, "must be one line of text; put it in quotes")),
        }
    }

    /// A file on this machine. `~/` stands for the operator's home.
    pub(super) fn path(&self, key: &str) -> Result<Option<PathBuf>, Diagnostic> {
        let expand = |path: PathBuf| match path.strip_prefix("~").ok().zip(std::env::var_os("HOME")) {
            Some((rest, home)) => PathBuf::from(home).join(rest),
            None => path,
        };
        Ok(self.get(key)?.map(expand))
    }

    /// `reason` continues the sentence "'key' …".
    pub(super) fn problem(&self, key: &str, reason: &str) -> Diagnostic {
        Diagnostic::new(format!("'{key}' {reason}")).at(self.0.origin(key).cloned())
    }

    pub(super) fn most_at_once(&self) -> Result<usize, Diagnostic> {
        match self.get::<u16>("ssh_max_procs")? {
            Some(0) => Err(self.problem("ssh_max_procs", "must be at least 1")),
            count => Ok(count.map_or(USUAL_MOST_AT_ONCE, usize::from)),
        }
    }
}
