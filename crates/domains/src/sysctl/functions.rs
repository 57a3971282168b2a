//! `sysctl.*`: the kernel's parameters.

use std::io::Write;
use std::path::{Path, PathBuf};

use natron_engine::Context;
use natron_host::fs::{Attributes, stray};
use natron_host::{AtPath, Command, Host, View};
use natron_model::{CallError, CallResult, Registry, Returned, arguments};
use natron_value::{Map, Value, map};

use crate::service::systemd;
use crate::support::fields::{one_line, one_word, value_or_message};
use crate::support::text::TextFile;

const NEW_FILE: &str = "#\n# Kernel sysctl configuration\n#\n";

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get).add(show).add(assign).add(persist).add(show_default_config);
}

arguments! {
    /// The value of a kernel parameter.
    #[nature(read_only)]
    struct Get for "sysctl.get" {
        /// The parameter, such as `vm.swappiness`.
        name: String,
    }

    /// Every kernel parameter.
    #[nature(read_only)]
    struct Show for "sysctl.show" {
        /// Lists what this file sets instead.
        config_file: Value = false,
    }

    /// Sets a kernel parameter until the next boot.
    struct Assign for "sysctl.assign" {
        /// The parameter.
        name: String,
        /// Its value.
        value: String,
    }

    /// Sets a kernel parameter, and keeps it in a file. Returns `Updated` or `Already set`.
    struct Persist for "sysctl.persist" {
        /// The parameter.
        name: String,
        /// Its value.
        value: String,
        /// The file, by default that of `sysctl.default_config`.
        config: Option<PathBuf>,
    }

    /// The file that parameters are kept in: `/etc/sysctl.d/99-salt.conf` under systemd, or else `/etc/sysctl.conf`.
    #[nature(read_only)]
    struct DefaultConfig for "sysctl.default_config" {}
}

pub fn default_config(view: &View) -> PathBuf {
    if systemd::is_booted(view) { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" }.into()
}

/// A kernel parameter with the value that it is to have.
pub struct Setting {
    name: String,
    value: String,
    path: PathBuf,
}

/// In a dotted name a slash stands for a dot, as in `net.ipv4.conf.eth0/100.forwarding`.
fn kernel_path(name: &str) -> CallResult<PathBuf> {
    let is_dotted = name.chars().find(|c| matches!(c, '.' | '/')) != Some('/');
    let parts: Vec<_> = name.split(if is_dotted { '.' } else { '/' }).map(|part| part.replace('/', ".")).collect();
    if one_word("name", name)?.contains('=') || parts.iter().any(|part| part.trim_matches('.').is_empty()) {
        return Err(CallError::failed(format!("'{name}' is not the name of a kernel parameter")));
    }
    Ok(Path::new("/proc/sys").join(parts.join("/")))
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=').filter(|_| !line.trim_start().starts_with(['#', ';']))?;
    Some((name.trim(), value.trim()))
}

impl Setting {
    pub fn new(name: &str, value: &str) -> CallResult<Setting> {
        Ok(Setting { path: kernel_path(name)?, name: name.into(), value: one_line("value", value.trim())?.into() })
    }

    fn is(&self, value: &str) -> bool {
        self.value.split_whitespace().eq(value.split_whitespace())
    }

    /// Why the kernel cannot take it.
    pub fn obstacle(&self, view: &View) -> Option<String> {
        (!view.is_file(&self.path)).then(|| format!("sysctl {} does not exist", self.name))
    }

    pub fn is_live(&self, view: &View) -> bool {
        view.read_text(&self.path).ok().flatten().is_some_and(|current| self.is(&current))
    }

    pub fn is_named_in(&self, file: &TextFile) -> bool {
        file.text.lines().filter_map(assignment).any(|(name, _)| name == self.name)
    }

    /// The file's text with this setting, unless it has that already.
    pub fn written_into(&self, file: &TextFile) -> Option<String> {
        let wanted = format!("{} = {}", self.name, self.value);
        let is_stale = |line: &str| assignment(line).is_some_and(|(name, value)| name == self.name && !self.is(value));
        let old = if file.exists { &file.text } else { NEW_FILE };
        let mut lines: Vec<_> =
            old.split_inclusive('\n').map(|line| if is_stale(line) { &wanted } else { line }).collect();
        lines.extend((!self.is_named_in(file)).then_some(wanted.as_str()));
        Some(file.join(&lines)).filter(|new| new != old)
    }

    fn assign(&self, host: &Host) -> CallResult<()> {
        if let Some(obstacle) = self.obstacle(host) {
            return Err(CallError::failed(obstacle));
        }
        // The kernel takes a value from a single write.
        let mut parameter = std::fs::File::options().write(true).open(&self.path).at(&self.path)?;
        Ok(parameter.write_all(format!("{}\n", self.value).as_bytes()).at(&self.path)?)
    }

    /// Tells whether anything changed. The kernel comes first, so that a value it refuses is not kept for the next boot.
    pub fn persist(&self, host: &Host, file: &TextFile) -> CallResult<bool> {
        let (was_live, new) = (self.is_live(host), self.written_into(file));
        if !was_live {
            self.assign(host)?;
        }
        let Some(new) = new else { return Ok(!was_live) };
        host.make_dirs(file.path.parent().unwrap_or(&file.path), Attributes::KEEP)?;
        file.write(host, &new, Attributes::KEEP)?;
        Ok(true)
    }
}

fn get(context: &Context, args: Get) -> CallResult<Returned> {
    let path = kernel_path(&args.name)?;
    let missing = || CallError::failed(format!("sysctl: cannot stat {}: No such file or directory", path.display()));
    Ok(value_or_message(context.host.read_text(&path)?.map(|value| value.trim_end().to_owned()).ok_or_else(missing)))
}

fn show(Context { host, .. }: &Context, args: Show) -> CallResult<Map> {
    let text = match args.config_file.as_str() {
        Some(path) => TextFile::read(host, path)?.text,
        // It exits with an error whenever one parameter cannot be read.
        None => host.query(&Command::tool("sysctl").arg("-a"))?.stdout,
    };
    Ok(stray::shown(&text).lines().filter_map(assignment).collect())
}

fn assign(context: &Context, Assign { name, value }: Assign) -> CallResult<Map> {
    Setting::new(&name, &value)?.assign(&context.host)?;
    Ok(map! { name => value })
}

fn persist(Context { host, .. }: &Context, args: Persist) -> CallResult<&'static str> {
    let file = TextFile::read(host, args.config.unwrap_or_else(|| default_config(host)))?;
    Ok(if Setting::new(&args.name, &args.value)?.persist(host, &file)? { "Updated" } else { "Already set" })
}

fn show_default_config(context: &Context, _: DefaultConfig) -> CallResult<PathBuf> {
    Ok(default_config(&context.host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_below_proc_sys_and_values_on_their_line() {
        assert_eq!(kernel_path("net.eth0/1.x").unwrap(), Path::new("/proc/sys/net/eth0.1/x"));
        assert!(["net.//.//.x", "../x", "/etc/x", "a\nb", ""].iter().all(|name| kernel_path(name).is_err()));
        assert!(Setting::new("a.b", "1\nc.d = 2").is_err());
    }

    #[test]
    fn a_later_line_cannot_override_the_setting() {
        let file = TextFile::holding(b"a.b=1\t2\n# a.b = 0\na.b = 3");
        let new = Setting::new("a.b", "1 2").unwrap().written_into(&file);
        assert_eq!(new.unwrap(), "a.b=1\t2\n# a.b = 0\na.b = 1 2\n");
    }
}
