//! Names in `/etc/hosts`.

use natron_engine::{Library, Observer, Outcome, Planned, fail};
use natron_host::fs::Attributes;
use natron_model::{CallResult, FromArgument, OneOrMany, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::functions::{self as hosts, Hosts};
use crate::file::states::shared::{Revision, revise};
use crate::support::text::TextFile;

pub fn register(library: &mut Library) {
    library.add(present).add(absent).add(only);
}

arguments! {
    /// Gives a name to one or more addresses in the hosts file.
    #[nature(strict_arguments)]
    struct Present for "host.present" {
        /// The host name.
        name: String,
        /// One address or a list.
        ip: OneOrMany<String>,
        /// Text for the end of each address's line.
        comment: String = "",
        /// Whether to take the name from every other address.
        clean: bool = false,
    }

    /// Takes a name from one or more addresses in the hosts file.
    #[nature(strict_arguments)]
    struct Absent for "host.absent" {
        /// The host name.
        name: String,
        /// One address or a list.
        ip: OneOrMany<String>,
    }

    /// Gives an address exactly these names in the hosts file.
    #[nature(strict_arguments)]
    struct Only for "host.only" {
        /// The address.
        name: String,
        /// One name or a list. An empty list removes the address.
        hostnames: Value,
    }
}

fn edit<'a>(state: Observer<'a>, propose: impl Fn(&TextFile) -> CallResult<Revision>) -> Planned<'a> {
    revise(state, &hosts::path(state.minion)?, None, Attributes::mode(0o644), propose)
}

fn require_address(state: Observer<'_>, addresses: &[String]) -> CallResult<()> {
    if addresses.is_empty() {
        fail(format!("{}: the argument 'ip' is required", state.chunk.full_function()))
    } else {
        Ok(())
    }
}

/// The lines of both comments, and the changes.
#[derive(Default)]
struct Log {
    preview: Vec<String>,
    done: Vec<String>,
    changes: Map,
}

impl Log {
    fn say(&mut self, preview: String, done: String) {
        self.preview.push(preview);
        self.done.push(done);
    }

    fn record(&mut self, kind: &str, address: &str, text: &str) {
        if let Value::Map(addresses) = self.changes.get_or_insert_with(kind, || Map::new().into()) {
            addresses.insert(address, vec![text]);
        }
    }
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    require_address(state, &args.ip.0)?;
    edit(state, |file| add_name(file, &args))
}

fn add_name(file: &TextFile, Present { name, ip, comment, clean }: &Present) -> CallResult<Revision> {
    let (mut hosts, mut log, comment) = (Hosts::parse(file), Log::default(), comment.trim());
    let named: indexmap::IndexSet<_> =
        hosts.lines().filter(|line| line.has(name)).map(|line| line.address.to_owned()).collect();
    let (kept, others): (Vec<_>, Vec<_>) = named.iter().partition(|address| ip.0.contains(address));
    let lacks_comment = |address: &&String| !comment.is_empty() && hosts.entry(address).comment != comment;
    let uncommented: Vec<_> = ip.0.iter().filter(lacks_comment).collect();
    for address in kept.iter().filter(|address| !uncommented.contains(address)) {
        let line = format!("Host {name} ({address}) already present");
        log.say(line.clone(), line);
    }
    for address in ip.0.iter().filter(|address| !kept.contains(address)) {
        hosts.add(address, name)?;
        log.say(format!("Host {name} ({address}) would be added"), format!("Added host {name} ({address})"));
        log.record("added", address, name);
    }
    for address in uncommented {
        hosts.set_comment(address, comment)?;
        let subject = format!("{address} ({comment})");
        log.say(format!("Comment for {subject} would be added"), format!("Set comment for host {subject}"));
        log.record("comment_added", address, comment);
    }
    for address in others.iter().filter(|_| *clean) {
        hosts.remove(address, name)?;
        log.say(format!("Host {name} ({address}) would be removed"), format!("Removed host {name} ({address})"));
        log.record("removed", address, name);
    }
    let warning = |address| {
        format!(
            "Host {name} present for IP address {address}. To get rid of this warning, either run this state with \
             'clean' set to True to remove {name} from {address}, or add {address} to the 'ip' argument."
        )
    };
    let warnings: Vec<_> = others.iter().filter(|_| !clean).map(warning).collect();
    let report = |verdict, lines: &[String]| Outcome {
        warnings: warnings.clone(),
        ..Outcome::new(verdict, lines.join("\n"), log.changes.clone())
    };
    // As in Salt, a comment alone does not make the preview pending.
    let is_pending = log.changes.contains_key("added") || log.changes.contains_key("removed");
    Ok(Revision {
        preview: report(if is_pending { Verdict::Pending } else { Verdict::Succeeded }, &log.preview),
        done: report(Verdict::Succeeded, &log.done),
        text: (!log.changes.is_empty()).then(|| hosts.text(file)),
    })
}

fn absent(state: Observer<'_>, Absent { name, ip }: Absent) -> Planned<'_> {
    require_address(state, &ip.0)?;
    edit(state, |file| {
        let (mut hosts, mut log) = (Hosts::parse(file), Log::default());
        for address in &ip.0 {
            let subject = format!("{name} ({address})");
            if hosts.entry(address).has(&name) {
                hosts.remove(address, &name)?;
                log.say(format!("Host {subject} needs to be removed"), format!("Removed host {subject}"));
                log.changes.insert("host", &name);
            } else {
                log.say(format!("Host {subject} already absent"), format!("Host {subject} already absent"));
            }
        }
        if log.changes.is_empty() {
            return Ok(Revision::nothing(log.done.join("\n")));
        }
        Ok(Revision {
            preview: Outcome::pending(log.preview.join("\n"), Map::new()),
            done: Outcome::changed(log.done.join("\n"), log.changes),
            text: Some(hosts.text(file)),
        })
    })
}

fn only(state: Observer<'_>, Only { name, hostnames }: Only) -> Planned<'_> {
    let names = OneOrMany::<String>::from_value(hostnames);
    let names = names.or_else(|reason| fail(format!("host.only: the argument 'hostnames' {reason}")))?.0.join(" ");
    edit(state, |file| {
        let mut hosts = Hosts::parse(file);
        let old = hosts.entry(&name).names.join(" ");
        hosts.set(&name, &names, "")?;
        let new = hosts.entry(&name).names.join(" ");
        if old == new {
            return Ok(Revision::nothing(format!("IP address {name} already set to \"{new}\"")));
        }
        let change = format!("{name} from \"{old}\" to \"{new}\"");
        let changes = map! { &name => map! { "old" => old, "new" => new } };
        Ok(Revision {
            preview: Outcome::pending(format!("Would change {change}"), Map::new()),
            done: Outcome::changed(format!("successfully changed {change}"), changes),
            text: Some(hosts.text(file)),
        })
    })
}
