//! `network.mod_hostname`.

use natron_engine::Context;
use natron_host::fs::Attributes;
use natron_host::{grains, network};
use natron_model::{CallError, CallResult, arguments};

use crate::support::text::TextFile;

/// The kernel takes no longer name.
const LONGEST_NAME: usize = 64;

arguments! {
    /// Renames the machine, now and for later boots, and replaces its old name in `/etc/hosts`. The minion keeps its id.
    pub struct ModHostname for "network.mod_hostname" | "system.set_computer_name" {
        /// The new name, with or without a domain.
        hostname: String,
    }
}

pub fn mod_hostname(context: &Context, ModHostname { hostname }: ModHostname) -> CallResult<bool> {
    let is_label = |label: &str| {
        label.starts_with(|first: char| first.is_ascii_alphanumeric())
            && label.chars().all(|character| character.is_ascii_alphanumeric() || character == '-')
    };
    if hostname.len() > LONGEST_NAME || !hostname.split('.').all(is_label) {
        return Err(CallError::arguments(format!("'{hostname}' is not a host name")));
    }
    let host = &context.host;
    let hosts = TextFile::read(host, "/etc/hosts")?;
    let old_names = [network::hostname(), grains::fqdn()];
    let name_file = TextFile::read(host, "/etc/hostname")?;
    nix::unistd::sethostname(&hostname)
        .map_err(|error| CallError::failed(format!("The host name cannot be set: {}", error.desc())))?;
    name_file.write(host, &format!("{hostname}\n"), Attributes::mode(0o644))?;
    let lines: Vec<_> = hosts.lines().iter().map(|line| renamed(line, &old_names, &hostname)).collect();
    if lines != hosts.lines() {
        hosts.write(host, &hosts.join(&lines), Attributes::mode(0o644))?;
    }
    Ok(true)
}

/// In a line of `/etc/hosts`, a short name stays short. A full one keeps its domain, unless the new name has its own.
fn renamed(line: &str, old_names: &[String], new_name: &str) -> String {
    let short = |name: &str| name.split('.').next().unwrap_or_default().to_owned();
    let rename = |piece: &str| {
        let word = piece.trim_end();
        let is_old = old_names.iter().any(|old| old == word || short(old) == word);
        // Much would break without this name, and a new machine often has no other.
        if !is_old || short(word) == "localhost" {
            return piece.to_owned();
        }
        let name = match word.split_once('.') {
            None => short(new_name),
            Some(_) if new_name.contains('.') => new_name.to_owned(),
            Some((_, domain)) => format!("{new_name}.{domain}"),
        };
        piece.replacen(word, &name, 1)
    };
    let (entry, remark) = line.split_at(line.find('#').unwrap_or(line.len()));
    entry.split_inclusive(char::is_whitespace).map(rename).collect::<String>() + remark
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_name_keeps_the_domain_and_localhost() {
        let old = ["web1", "web1.example.com"].map(str::to_owned);
        assert_eq!(renamed("10.0.0.1\tweb1.example.com  web1", &old, "db"), "10.0.0.1\tdb.example.com  db");
        assert_eq!(renamed("127.0.0.1 localhost", &["localhost".to_owned()], "db"), "127.0.0.1 localhost");
    }
}
