//! `hosts.*`: the names in `/etc/hosts`.

use std::net::IpAddr;

use natron_engine::Context;
use natron_host::fs::Attributes;
use natron_model::{CallError, CallResult, MinionView, OneOrMany, Registry, arguments};
use natron_value::{Map, Value, map};

use crate::support::fields::{configured_path, one_line};
use crate::support::text::{TextFile, shown};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list_hosts).add(get_ip).add(get_alias).add(has_pair);
    registry.add(set_host).add(add_host).add(rm_host).add(set_comment);
}

arguments! {
    /// The `aliases` and the `comment` of each address in the hosts file.
    #[nature(read_only)]
    struct ListHosts for "hosts.list_hosts" {}

    /// The first address that has a name, or empty text.
    #[nature(read_only)]
    struct GetIp for "hosts.get_ip" {
        /// The name.
        host: String,
    }

    /// The names of an address.
    #[nature(read_only)]
    struct GetAlias for "hosts.get_alias" {
        /// The address.
        ip: String,
    }

    /// Whether an address has a name.
    #[nature(read_only)]
    struct HasPair for "hosts.has_pair" {
        /// The address.
        ip: String,
        /// The name, or several that must all be there.
        alias: OneOrMany<String>,
    }

    /// Replaces the names of an address.
    struct SetHost for "hosts.set_host" {
        /// The address.
        ip: String,
        /// The names, separated by spaces. Empty text removes the address.
        alias: String,
        /// Text for the end of the line.
        comment: Option<String>,
    }

    /// Gives an address another name.
    struct AddHost for "hosts.add_host" {
        /// The address.
        ip: String,
        /// The name.
        alias: String,
    }

    /// Takes a name from an address, and removes the address if that was its last.
    struct RmHost for "hosts.rm_host" {
        /// The address.
        ip: String,
        /// The name.
        alias: String,
    }

    /// Sets the comment of an address. Returns whether the address is in the file.
    struct SetComment for "hosts.set_comment" {
        /// The address.
        ip: String,
        /// Text for the end of the line.
        comment: String,
    }
}

/// The hosts file, which the setting `hosts.file` can move.
pub fn path(minion: MinionView<'_>) -> CallResult<String> {
    configured_path(minion, "hosts.file")
}

pub fn is_address(text: &str) -> bool {
    let (address, zone) = text.split_once('%').unwrap_or((text, ""));
    address.parse::<IpAddr>().is_ok() && zone.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// A hosts file. Only the lines of an address that is edited change, and they become one.
pub struct Hosts(Vec<String>);

/// What one line, or all of them, say about an address.
#[derive(Default)]
pub struct Entry<'t> {
    pub address: &'t str,
    pub names: Vec<&'t str>,
    pub comment: &'t str,
}

impl<'t> Entry<'t> {
    fn parse(line: &'t str) -> Option<Entry<'t>> {
        let (fields, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = fields.split_whitespace();
        Some(Entry { address: words.next()?, names: words.collect(), comment: comment.trim() })
    }

    /// Whether it has each of the names, which are separated by spaces.
    pub fn has(&self, names: &str) -> bool {
        !self.names.is_empty() && names.split_whitespace().all(|name| self.names.contains(&name))
    }

    /// `None` for an address without names.
    fn line(&self) -> CallResult<Option<String>> {
        let (names, comment) = (self.names.join(" "), one_line("comment", self.comment)?);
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

impl Hosts {
    pub fn parse(file: &TextFile) -> Hosts {
        Hosts(file.lines())
    }

    pub fn text(&self, file: &TextFile) -> String {
        file.join(&self.0)
    }

    pub fn lines(&self) -> impl Iterator<Item = Entry<'_>> {
        self.0.iter().filter_map(|line| Entry::parse(line))
    }

    pub fn entry<'t>(&'t self, address: &'t str) -> Entry<'t> {
        let mut whole = Entry { address, ..Entry::default() };
        for line in self.lines().filter(|line| line.address == address) {
            whole.names.extend(line.names);
            whole.comment = if line.comment.is_empty() { whole.comment } else { line.comment };
        }
        whole
    }

    fn replace(&mut self, address: &str, line: Option<String>) {
        let is_its = |line: &String| Entry::parse(line).is_some_and(|entry| entry.address == address);
        let place = self.0.iter().position(is_its).unwrap_or(self.0.len());
        self.0.retain(|line| !is_its(line));
        self.0.splice(place..place, line);
    }

    pub fn set(&mut self, address: &str, names: &str, comment: &str) -> CallResult<()> {
        self.replace(address, Entry { address, names: new_names(address, names)?.collect(), comment }.line()?);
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
        if entry.names.extract_if(.., |name| names.split_whitespace().any(|gone| gone == *name)).count() > 0 {
            self.replace(address, entry.line()?);
        }
        Ok(())
    }

    pub fn set_comment(&mut self, address: &str, comment: &str) -> CallResult<()> {
        self.replace(address, Entry { comment: comment.trim(), ..self.entry(address) }.line()?);
        Ok(())
    }
}

/// Lets `work` at the hosts file, and saves what it changed.
fn with_hosts<T: Into<Value>>(context: &Context, work: impl FnOnce(&mut Hosts) -> CallResult<T>) -> CallResult<Value> {
    let file = TextFile::read(&context.host, path(context.minion_view())?)?;
    let mut hosts = Hosts::parse(&file);
    let result = work(&mut hosts)?;
    let text = hosts.text(&file);
    if text != file.text {
        file.write(&context.host, &text, Attributes::mode(0o644))?;
    }
    Ok(shown(result))
}

fn list_hosts(context: &Context, _: ListHosts) -> CallResult<Value> {
    with_hosts(context, |hosts| {
        let (mut all, mut comments) = (Map::new(), 0..);
        for line in hosts.0.iter().map(|line| line.trim()).filter(|line| !line.is_empty()) {
            let Some(Entry { address, names, comment }) = Entry::parse(line) else {
                all.insert(format!("comment-{}", comments.next().unwrap_or_default()), vec![line]);
                continue;
            };
            let entry = all.get_or_insert_with(address, || map! { "aliases" => Vec::<&str>::new() }.into());
            let Some(entry) = entry.as_map_mut() else { continue };
            if let Some(Value::List(known)) = entry.get_mut("aliases") {
                known.extend(names.into_iter().map(Into::into));
            }
            if !comment.is_empty() {
                entry.insert("comment", comment);
            }
        }
        Ok(all)
    })
}

fn get_ip(context: &Context, args: GetIp) -> CallResult<Value> {
    let has_it = |line: &Entry| line.names.contains(&args.host.as_str());
    with_hosts(context, |hosts| Ok(hosts.lines().find(has_it).unwrap_or_default().address.to_owned()))
}

fn get_alias(context: &Context, args: GetAlias) -> CallResult<Value> {
    with_hosts(context, |hosts| Ok(Value::from(hosts.entry(&args.ip).names)))
}

fn has_pair(context: &Context, args: HasPair) -> CallResult<Value> {
    with_hosts(context, |hosts| Ok(hosts.entry(&args.ip).has(&args.alias.0.join(" "))))
}

fn set_host(context: &Context, args: SetHost) -> CallResult<Value> {
    with_hosts(context, |hosts| hosts.set(&args.ip, &args.alias, &args.comment.unwrap_or_default()).map(|()| true))
}

fn add_host(context: &Context, args: AddHost) -> CallResult<Value> {
    with_hosts(context, |hosts| hosts.add(&args.ip, &args.alias).map(|()| true))
}

fn rm_host(context: &Context, args: RmHost) -> CallResult<Value> {
    with_hosts(context, |hosts| hosts.remove(&args.ip, &args.alias).map(|()| true))
}

fn set_comment(context: &Context, SetComment { ip, comment }: SetComment) -> CallResult<Value> {
    with_hosts(context, |hosts| hosts.set_comment(&ip, &comment).map(|()| !hosts.entry(&ip).names.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_one_address_and_never_adds_a_second_line() {
        let file = TextFile::holding(b"::1   me\r\n\r\n10.0.0.1 a # x # y");
        let mut hosts = Hosts::parse(&file);
        let two = "b\n10.0.0.2 other";
        assert!(hosts.add("10.0.0.1", two).is_err() && hosts.add(two, "b").is_err());
        assert!(hosts.set_comment("10.0.0.1", two).is_err() && hosts.set("10.0.0.1", two, "").is_err());
        hosts.add("10.0.0.1", "b").unwrap();
        assert_eq!(hosts.text(&file), "::1   me\r\n\r\n10.0.0.1\t\ta b\t\t# x # y\r\n");
    }
}
