//! The variables that a login sets. systemd gives a service few of them or none, and cron leaves out `USER`.
//!
//! They are set on Natron's own process, so that all that it starts has them: commands, jobs, Python and git.

use std::ffi::OsStr;
use std::path::Path;

use nix::unistd::geteuid;

use crate::View;

const NAMES: [&str; 4] = ["HOME", "USER", "LOGNAME", "SHELL"];
const STANDARD_SHELL: &str = "/bin/sh";
/// Holds the value of `SHELL` if Natron supplied it. It is a variable so that jobs and render workers inherit it.
const SUPPLIED_SHELL: &str = "NATRON_SUPPLIED_SHELL";

/// Sets those that are missing or empty from the effective user's account. Call it before any other thread runs.
pub fn supply_variables() {
    let is_missing = |name: &&str| std::env::var_os(name).is_none_or(|value| value.is_empty());
    let missing: Vec<_> = NAMES.into_iter().filter(is_missing).collect();
    if !missing.is_empty() {
        set_from_account(&missing);
    }
}

/// Replaces them all, for a process that has become another user. Call it before any other thread runs.
pub fn replace_variables() {
    set_from_account(&NAMES);
}

fn set_from_account(names: &[&str]) {
    // In a container the user's id may have no account.
    let Ok(Some(user)) = natron_nss::user_by_id(geteuid()) else { return };
    for name in names {
        match *name {
            "HOME" => set(name, user.dir.as_os_str()),
            "SHELL" => {
                let shell = usable_shell(&user.shell).as_os_str();
                set(name, shell);
                set(SUPPLIED_SHELL, shell);
            }
            _ => set(name, user.name.as_ref()),
        }
    }
}

/// Programs such as ssh and flock run their commands through `SHELL`, so it must not be one that refuses logins.
fn usable_shell(shell: &Path) -> &Path {
    let runs_commands = shell.file_name().is_some_and(|name| name != "nologin" && name != "false" && name != "true");
    if runs_commands { shell } else { Path::new(STANDARD_SHELL) }
}

#[allow(unsafe_code)]
fn set(name: &str, value: &OsStr) {
    // SAFETY: both callers run at the start of a program, while no other thread can read the environment.
    unsafe { std::env::set_var(name, value) };
}

impl View {
    /// The shell for a command that names none. As in Salt, it is the `SHELL` that Natron was given, or else `/bin/sh`.
    ///
    /// A supplied one does not count, since trees that ran under systemd were written for `/bin/sh`.
    pub fn default_shell(&self) -> String {
        let given = self.env("SHELL").filter(|shell| self.env(SUPPLIED_SHELL).as_ref() != Some(shell));
        given.unwrap_or_else(|| STANDARD_SHELL.to_owned())
    }
}
