//! Reading and editing the lines of a hosts file.

use std::collections::BTreeMap;
use std::net::IpAddr;

use natron_host::View;
use natron_host::fs::Attributes;
use natron_model::{CallError, CallResult, MinionView, ResourceId};
use natron_value::map;

use crate::file::{DescribedEntries, EntryFormat};
use crate::support::fields::{configured_path, one_line};
use crate::support::text::{TextFile, shown};

/// The hosts file, which the setting `hosts.file` can move.
pub fn hosts_path(minion: MinionView<'_>) -> CallResult<String> {
    configured_path(minion, "hosts.file")
}

fn is_address(text: &str) -> bool {
    let (address, zone) = text.split_once('%').unwrap_or((text, ""));
    address.parse::<IpAddr>().is_ok() && zone.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// A hosts file. Only the lines of an address that is edited change, and they become one.
pub struct HostsTable(Vec<String>);

/// What one line, or all of them, say about an address.
#[derive(Default)]
pub struct HostsEntry<'t> {
    pub address: &'t str,
    pub names: Vec<&'t str>,
    pub comment: &'t str,
}

impl<'t> HostsEntry<'t> {
    pub fn parse(line: &'t str) -> Option<HostsEntry<'t>> {
        let (fields, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = fields.split_whitespace();
        Some(HostsEntry { address: words.next()?, names: words.collect(), comment: comment.trim() })
    }

    /// Whether it has each of the names, which are separated by spaces.
    pub fn has(&self, names: &str) -> bool {
        !self.names.is_empty() && names.split_whitespace().all(|name| self.names.contains(&name))
    }

    /// Adds a later line of the same address. The last comment counts.
    fn take_in(&mut self, line: HostsEntry<'t>) {
        self.names.extend(line.names);
        if !line.comment.is_empty() {
            self.comment = line.comment;
        }
    }

    /// `None` for an address without names.
    fn line(&self) -> CallResult<Option<String>> {
        let names = self.names.join(" ");
        let comment = one_line("comment", self.comment)?;
        let comment = if comment.is_empty() { String::new() } else { format!("\t\t# {comment}") };
        Ok((!names.is_empty()).then(|| format!("{}\t\t{names}{comment}", self.address)))
    }
}

/// Checks what is about to be given to an address.
fn new_names<'t>(address: &str, names: &'t str) -> CallResult<impl Iterator<Item = &'t str>> {
    if one_line("host name", names.trim())?.contains('#') {
        return Err(CallError::failed("A host name must not contain '#'"));
    }
    if !is_address(address) {
        return Err(CallError::failed(format!("Invalid IP Address for {names} ({address})")));
    }
    Ok(names.split_whitespace())
}

impl HostsTable {
    pub fn parse(file: &TextFile) -> HostsTable {
        HostsTable(file.lines())
    }

    pub fn text(&self, file: &TextFile) -> String {
        file.join(&self.0)
    }

    pub fn lines(&self) -> impl Iterator<Item = HostsEntry<'_>> {
        self.0.iter().filter_map(|line| HostsEntry::parse(line))
    }

    pub fn entry<'t>(&'t self, address: &'t str) -> HostsEntry<'t> {
        let mut whole = HostsEntry { address, ..HostsEntry::default() };
        for line in self.lines().filter(|line| line.address == address) {
            whole.take_in(line);
        }
        whole
    }

    /// Puts one line, or none, in the place of all the lines of an address.
    fn replace(&mut self, address: &str, line: Option<String>) {
        let is_of_address = |line: &String| HostsEntry::parse(line).is_some_and(|entry| entry.address == address);
        let place = self.0.iter().position(is_of_address).unwrap_or(self.0.len());
        self.0.retain(|line| !is_of_address(line));
        self.0.splice(place..place, line);
    }

    pub fn set(&mut self, address: &str, names: &str, comment: &str) -> CallResult<()> {
        let entry = HostsEntry { address, names: new_names(address, names)?.collect(), comment };
        self.replace(address, entry.line()?);
        Ok(())
    }

    pub fn add(&mut self, address: &str, names: &str) -> CallResult<()> {
        let mut entry = self.entry(address);
        let missing: Vec<_> = new_names(address, names)?.filter(|name| !entry.names.contains(name)).collect();
        if !missing.is_empty() {
            entry.names.extend(missing);
            self.replace(address, entry.line()?);
        }
        Ok(())
    }

    pub fn remove(&mut self, address: &str, names: &str) -> CallResult<()> {
        let mut entry = self.entry(address);
        let count_before = entry.names.len();
        entry.names.retain(|name| !names.split_whitespace().any(|unwanted| unwanted == *name));
        if entry.names.len() < count_before {
            self.replace(address, entry.line()?);
        }
        Ok(())
    }

    pub fn set_comment(&mut self, address: &str, comment: &str) -> CallResult<()> {
        let entry = HostsEntry { comment: comment.trim(), ..self.entry(address) };
        self.replace(address, entry.line()?);
        Ok(())
    }
}

/// An address as a resource, with its names and its comment.
pub fn address_id(address: &str) -> ResourceId {
    ResourceId::new("hosts_entry", address)
}

#[derive(Clone)]
pub struct HostsFormat;

impl EntryFormat for HostsFormat {
    const IF_NEW: Attributes = Attributes { mode: Some(0o644), ..Attributes::KEEP };

    fn entries(&self, _: &View, file: &TextFile) -> CallResult<DescribedEntries> {
        let hosts = HostsTable::parse(file);
        let mut by_address = BTreeMap::<&str, HostsEntry<'_>>::new();
        for line in hosts.lines() {
            by_address.entry(line.address).or_default().take_in(line);
        }
        let described = by_address.into_iter().map(|(address, entry)| {
            (address_id(address), map! { "names" => shown(entry.names), "comment" => shown(entry.comment) })
        });
        Ok(described.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_one_address_and_never_adds_a_second_line() {
        let file = TextFile::holding(b"::1   me\r\n\r\n10.0.0.1 a # x # y");
        let mut hosts = HostsTable::parse(&file);
        let two = "b\n10.0.0.2 other";
        assert!(hosts.add("10.0.0.1", two).is_err() && hosts.add(two, "b").is_err());
        assert!(hosts.set_comment("10.0.0.1", two).is_err() && hosts.set("10.0.0.1", two, "").is_err());
        hosts.add("10.0.0.1", "b").unwrap();
        assert_eq!(hosts.text(&file), "::1   me\r\n\r\n10.0.0.1\t\ta b\t\t# x # y\r\n");
    }
}
