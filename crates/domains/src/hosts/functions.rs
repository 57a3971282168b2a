//! `hosts.*`: the names in `/etc/hosts`.

use natron_engine::Context;
use natron_model::{CallResult, OneOrMany, Registry, arguments};
use natron_value::{Map, Value, map};

use super::table::{HostsEntry, HostsFormat, HostsTable, hosts_path};
use crate::file::EntryFormat;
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

fn read(context: &Context) -> CallResult<TextFile> {
    TextFile::read(&context.host, hosts_path(context.minion_view())?)
}

/// Gives the hosts file to `work`, and saves it if that changed it.
fn edit<T: Into<Value>>(context: &Context, work: impl FnOnce(&mut HostsTable) -> CallResult<T>) -> CallResult<Value> {
    let file = read(context)?;
    let mut hosts = HostsTable::parse(&file);
    let result = work(&mut hosts)?;
    let text = hosts.text(&file);
    if text != file.text {
        file.write(&context.host, &text, HostsFormat::IF_NEW)?;
    }
    Ok(shown(result))
}

fn list_hosts(context: &Context, _: ListHosts) -> CallResult<Value> {
    let mut all = Map::new();
    let mut comment_numbers = 0..;
    for line in read(context)?.lines().iter().map(|line| line.trim()).filter(|line| !line.is_empty()) {
        let Some(HostsEntry { address, names, comment }) = HostsEntry::parse(line) else {
            let number: usize = comment_numbers.next().unwrap_or_default();
            all.insert(format!("comment-{number}"), vec![line]);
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
    Ok(shown(all))
}

fn get_ip(context: &Context, args: GetIp) -> CallResult<Value> {
    let hosts = HostsTable::parse(&read(context)?);
    let first = hosts.lines().find(|line| line.names.contains(&args.host.as_str()));
    Ok(shown(first.map_or("", |line| line.address)))
}

fn get_alias(context: &Context, args: GetAlias) -> CallResult<Value> {
    let hosts = HostsTable::parse(&read(context)?);
    Ok(shown(hosts.entry(&args.ip).names))
}

fn has_pair(context: &Context, args: HasPair) -> CallResult<bool> {
    let hosts = HostsTable::parse(&read(context)?);
    Ok(hosts.entry(&args.ip).has(&args.alias.0.join(" ")))
}

fn set_host(context: &Context, args: SetHost) -> CallResult<Value> {
    edit(context, |hosts| hosts.set(&args.ip, &args.alias, &args.comment.unwrap_or_default()).map(|()| true))
}

fn add_host(context: &Context, args: AddHost) -> CallResult<Value> {
    edit(context, |hosts| hosts.add(&args.ip, &args.alias).map(|()| true))
}

fn rm_host(context: &Context, args: RmHost) -> CallResult<Value> {
    edit(context, |hosts| hosts.remove(&args.ip, &args.alias).map(|()| true))
}

fn set_comment(context: &Context, SetComment { ip, comment }: SetComment) -> CallResult<Value> {
    edit(context, |hosts| hosts.set_comment(&ip, &comment).map(|()| !hosts.entry(&ip).names.is_empty()))
}
