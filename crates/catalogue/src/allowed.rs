//! Which modules the config lets a job use: `disable_modules` and `whitelist_modules`.

use natron_model::CallError;
use natron_value::{Map, Value};

/// Salt disables a module by its file's name. These are the files that are not named like their modules.
const FILES: [(&str, &str); 16] = [
    ("cmdmod", "cmd"),
    ("debconfmod", "debconf"),
    ("groupadd", "group"),
    ("ini_manage", "ini"),
    ("linux_shadow", "shadow"),
    ("linux_sysctl", "sysctl"),
    ("localemod", "locale"),
    ("logmod", "log"),
    ("mod_random", "random"),
    ("pip_state", "pip"),
    ("sysmod", "sys"),
    ("systemd_service", "service"),
    ("useradd", "user"),
    ("virtualenv_mod", "virtualenv"),
    ("aptpkg", "pkg"),
    ("yumpkg", "pkg"),
];

/// A minion's config, with the grains that tell which files Salt would use on its host.
#[derive(Clone, Copy)]
pub struct AllowedModules<'a> {
    pub opts: &'a Map,
    pub grains: &'a Map,
}

impl AllowedModules<'_> {
    /// Whether the config keeps any execution module from jobs.
    pub fn is_restricted(self) -> bool {
        ["disable_modules", "whitelist_modules"].iter().any(|key| self.names(key).next().is_some())
    }

    /// For a function that a job, a template or a state names.
    pub fn check(self, function: &str) -> Result<(), CallError> {
        self.check_enabled(function)?;
        if self.is_left_out_of("whitelist_modules", module_of(function)) {
            let message = format!("'{function}' is not available, since `whitelist_modules` does not list its module.");
            return Err(CallError::NotAvailable(message));
        }
        Ok(())
    }

    /// For a function that another one calls. As in Salt, the whitelist does not apply there.
    pub fn check_enabled(self, function: &str) -> Result<(), CallError> {
        if self.is_disabled_by("disable_modules", module_of(function)) {
            let message = format!("'{function}' is not available, since `disable_modules` lists its module.");
            return Err(CallError::NotAvailable(message));
        }
        Ok(())
    }

    /// Whether a setting names the module, or the file that Salt would load it from.
    pub fn is_disabled_by(self, setting: &str, module: &str) -> bool {
        let is_debian = || self.grains.get_str("os_family") == Some("Debian");
        self.names(setting).any(|name| match name {
            "aptpkg" if !is_debian() => false,
            "yumpkg" if is_debian() => false,
            _ => name == module || FILES.contains(&(name, module)),
        })
    }

    /// Whether a whitelist is set, and lacks the module.
    pub fn is_left_out_of(self, setting: &str, module: &str) -> bool {
        self.names(setting).next().is_some() && !self.names(setting).any(|name| name == module)
    }

    fn names(&self, setting: &str) -> impl Iterator<Item = &str> {
        let listed = self.opts.get(setting).map(Value::one_or_many).unwrap_or_default();
        listed.iter().filter_map(Value::as_str).filter(|name| !name.is_empty())
    }
}

fn module_of(function: &str) -> &str {
    function.split_once('.').map_or(function, |(module, _)| module)
}
