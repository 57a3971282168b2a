//! The parameters in `/proc/sys`, and the files that set them at boot.

use std::path::{Path, PathBuf};

use natron_host::{Host, View};
use natron_model::{CallError, CallResult};

use crate::service::is_booted;
use crate::support::fields::{one_line, one_word};
use crate::support::text::TextFile;

const NEW_FILE: &str = "#\n# Kernel sysctl configuration\n#\n";

pub fn default_config(view: &View) -> PathBuf {
    if is_booted(view) { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" }.into()
}

/// The name and the value that a line of a file, or of `sysctl -a`, has.
pub fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=').filter(|_| !line.trim_start().starts_with(['#', ';']))?;
    Some((name.trim(), value.trim()))
}

#[derive(Clone)]
pub struct KernelParameter {
    /// As the user wrote it.
    name: String,
    /// Its name with dots, which the user may have written with slashes.
    pub dotted_name: String,
    pub path: PathBuf,
}

impl KernelParameter {
    /// In a dotted name a slash stands for a dot, as in `net.ipv4.conf.eth0/100.forwarding`.
    pub fn named(name: &str) -> CallResult<KernelParameter> {
        let separator = name.chars().find(|c| matches!(c, '.' | '/')).unwrap_or('.');
        let parts: Vec<_> = name.split(separator).map(|part| part.replace('/', ".")).collect();
        if one_word("name", name)?.contains('=') || parts.iter().any(|part| part.trim_matches('.').is_empty()) {
            return Err(CallError::failed(format!("'{name}' is not the name of a kernel parameter")));
        }
        let dotted_parts: Vec<_> = parts.iter().map(|part| part.replace('.', "/")).collect();
        let path = Path::new("/proc/sys").join(parts.join("/"));
        Ok(KernelParameter { name: name.to_owned(), dotted_name: dotted_parts.join("."), path })
    }

    pub fn value(&self, view: &View) -> CallResult<Option<String>> {
        Ok(view.read_text(&self.path)?.map(|value| value.trim_end().to_owned()))
    }

    /// The complaint, if the kernel has no such parameter.
    pub fn absence(&self, view: &View) -> Option<String> {
        (!view.is_file(&self.path)).then(|| format!("sysctl {} does not exist", self.name))
    }

    pub fn is_named_in(&self, file: &TextFile) -> bool {
        file.text.lines().filter_map(assignment).any(|(name, _)| name == self.name)
    }
}

/// A parameter with the value that it is to have.
#[derive(Clone)]
pub struct ParameterValue {
    pub parameter: KernelParameter,
    pub value: String,
}

impl ParameterValue {
    pub fn new(name: &str, value: &str) -> CallResult<ParameterValue> {
        let parameter = KernelParameter::named(name)?;
        Ok(ParameterValue { parameter, value: one_line("value", value.trim())?.to_owned() })
    }

    /// The kind of white space between a value's words makes no difference.
    pub fn is(&self, value: &str) -> bool {
        self.value.split_whitespace().eq(value.split_whitespace())
    }

    /// The file's text with this value, unless it has that already.
    pub fn written_into(&self, file: &TextFile) -> Option<String> {
        let own_name = &self.parameter.name;
        let wanted = format!("{own_name} = {}", self.value);
        let is_stale = |line: &str| assignment(line).is_some_and(|(name, value)| name == own_name && !self.is(value));
        let old = if file.exists { &file.text } else { NEW_FILE };
        let mut lines: Vec<_> =
            old.split_inclusive('\n').map(|line| if is_stale(line) { &wanted } else { line }).collect();
        if !self.parameter.is_named_in(file) {
            lines.push(&wanted);
        }
        Some(file.join(&lines)).filter(|new| new != old)
    }

    pub fn assign(&self, host: &Host) -> CallResult<()> {
        if let Some(complaint) = self.parameter.absence(host) {
            return Err(CallError::failed(complaint));
        }
        // The host layer knows the kernel's files, and hands them a value in the single write that they need.
        Ok(host.overwrite_file(&self.parameter.path, format!("{}\n", self.value).as_bytes())?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_below_proc_sys_and_values_on_their_line() {
        assert_eq!(KernelParameter::named("net.eth0/1.x").unwrap().path, Path::new("/proc/sys/net/eth0.1/x"));
        assert!(["net.//.//.x", "../x", "/etc/x", "a\nb", ""].iter().all(|name| KernelParameter::named(name).is_err()));
        assert!(ParameterValue::new("a.b", "1\nc.d = 2").is_err());
    }

    #[test]
    fn a_later_line_cannot_override_the_setting() {
        let file = TextFile::holding(b"a.b=1\t2\n# a.b = 0\na.b = 3");
        let new = ParameterValue::new("a.b", "1 2").unwrap().written_into(&file);
        assert_eq!(new.unwrap(), "a.b=1\t2\n# a.b = 0\na.b = 1 2\n");
    }
}
