//! Having pip install, remove and upgrade packages.

use natron_host::{Host, Output};
use natron_model::{CallError, CallResult};
use natron_value::{Map, map};

use super::Pip;
use crate::support::flags::Flags;
use crate::support::source::Fetcher;

/// All of a pip command but its verb and the packages.
#[derive(Clone, Default)]
pub struct PipCommand {
    pub pip: Pip,
    /// The options that decide which versions pip finds.
    pub index: Flags,
    pub options: Flags,
    /// Paths or `salt://` URLs.
    pub requirements: Vec<String>,
}

impl PipCommand {
    pub fn uninstalling(pip: Pip, requirements: Vec<String>) -> PipCommand {
        PipCommand { pip, options: Flags::default().flag("yes", true), requirements, index: Flags::default() }
    }

    /// `verb` is `install` or `uninstall`. A failing exit code is not an error.
    pub fn run(&self, host: &Host, fetcher: Fetcher, verb: &str, packages: &[String]) -> CallResult<Output> {
        let mut files = Vec::new();
        // Each copy is deleted when it is dropped, so they are kept until pip has ended.
        let mut copies = Vec::new();
        for file in &self.requirements {
            if !file.starts_with("salt://") {
                files.push(file.clone());
                continue;
            }
            let copy = fetcher.lend(file, self.pip.user.as_deref());
            let copy = copy.map_err(|error| CallError::failed(format!("pip requirements file '{file}': {error}")))?;
            files.push(copy.display().to_string());
            copies.push(copy);
        }
        let options = self.options.clone().values("requirement", files);
        let words = [&[verb.to_owned()], &*self.index.0, &options.0, &["--".to_owned()], packages].concat();
        let output = self.pip.run(host, &words)?;
        let stdout = redact_urls(output.stdout.trim_end());
        let stderr = redact_urls(output.stderr.trim_end());
        Ok(Output { stdout, stderr, ..output })
    }
}

/// What came of upgrading packages.
pub struct PipUpgrade {
    /// The `old` and `new` version of each package.
    changes: Map,
    /// What pip said about those that failed.
    pub failures: String,
}

impl PipUpgrade {
    /// Upgrades one at a time, so that a package that fails does not hold the others back.
    pub fn run(host: &Host, pip: &Pip, packages: impl IntoIterator<Item = String>) -> CallResult<PipUpgrade> {
        let before = pip.installed(host)?;
        let mut failures = String::new();
        for package in packages {
            let output = pip.run(host, &["install".into(), "--upgrade".into(), "--".into(), package])?;
            if let Err(error) = output.checked() {
                failures += &redact_urls(&format!("{error}\n"));
            }
        }
        let mut changes = Map::new();
        for (name, new) in pip.installed(host)? {
            let old = before.get(&name).map_or("", String::as_str);
            if old != new {
                changes.insert(name, map! { "old" => old, "new" => new });
            }
        }
        Ok(PipUpgrade { changes, failures })
    }

    pub fn report(self) -> Map {
        map! { "changes" => self.changes, "result" => self.failures.is_empty(), "comment" => self.failures }
    }
}

/// Undoes Salt's way to write a comma within a list that commas divide. A `;` before a marker stays.
pub fn restore_commas(package: &str) -> String {
    let mut parts = package.split(';');
    let mut restored = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_condition = part.trim_start().starts_with(['<', '>', '=', '!', '~']);
        restored.push(if is_condition { ',' } else { ';' });
        restored.push_str(part);
    }
    restored
}

/// Hides the credentials of every URL in a text.
pub fn redact_urls(text: &str) -> String {
    text.split_inclusive(char::is_whitespace).map(natron_host::http::redact).collect()
}
