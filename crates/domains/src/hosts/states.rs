//! `host.*`.

use indexmap::IndexSet;
use natron_engine::{Library, Observer, Outcome, Planned, Proposal, Reports, fail};
use natron_model::{CallResult, FromArgument, OneOrMany, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::table::{HostsFormat, HostsTable, address_id, hosts_path};
use crate::file::{EntryFile, plan_entries};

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

type HostsFile<'d> = EntryFile<'d, HostsFormat>;

fn plan<'a>(
    state: Observer<'a>,
    addresses: &[String],
    decide: impl Fn(&HostsFile<'_>) -> CallResult<Proposal<'a>>,
) -> Planned<'a> {
    if addresses.is_empty() {
        return fail(format!("{}: the argument 'ip' is required", state.chunk.full_function()));
    }
    let subjects = addresses.iter().map(|address| address_id(address));
    plan_entries(state, &hosts_path(state.minion)?, &HostsFormat, subjects, decide)
}

/// The lines of the comments for a dry run and a real one, and the changes.
#[derive(Default)]
struct HostsReport {
    preview: Vec<String>,
    done: Vec<String>,
    changes: Map,
}

impl HostsReport {
    fn say(&mut self, preview: String, done: String) {
        self.preview.push(preview);
        self.done.push(done);
    }

    fn say_in_both(&mut self, line: String) {
        self.say(line.clone(), line);
    }

    fn record(&mut self, kind: &str, address: &str, text: &str) {
        if let Value::Map(addresses) = self.changes.get_or_insert_with(kind, || Map::new().into()) {
            addresses.insert(address, vec![text]);
        }
    }
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    plan(state, &args.ip.0, |hosts_file| add_name(hosts_file, &args))
}

fn add_name(hosts_file: &HostsFile<'_>, args: &Present) -> CallResult<Proposal<'static>> {
    let name = &args.name;
    let wanted = &args.ip.0;
    let comment = args.comment.trim();
    let mut hosts = HostsTable::parse(&hosts_file.file);
    let mut report = HostsReport::default();

    let lines_with_name = hosts.lines().filter(|line| line.has(name));
    let named: IndexSet<String> = lines_with_name.map(|line| line.address.to_owned()).collect();
    let (kept, others): (Vec<_>, Vec<_>) = named.iter().partition(|address| wanted.contains(address));
    let lacks_comment = |address: &&String| !comment.is_empty() && hosts.entry(address).comment != comment;
    let uncommented: Vec<_> = wanted.iter().filter(lacks_comment).collect();

    for address in kept.iter().filter(|address| !uncommented.contains(address)) {
        report.say_in_both(format!("Host {name} ({address}) already present"));
    }
    for address in wanted.iter().filter(|address| !kept.contains(address)) {
        hosts.add(address, name)?;
        report.say(format!("Host {name} ({address}) would be added"), format!("Added host {name} ({address})"));
        report.record("added", address, name);
    }
    for address in uncommented {
        hosts.set_comment(address, comment)?;
        let subject = format!("{address} ({comment})");
        report.say(format!("Comment for {subject} would be added"), format!("Set comment for host {subject}"));
        report.record("comment_added", address, comment);
    }
    let mut warnings = Vec::new();
    for address in others {
        if args.clean {
            hosts.remove(address, name)?;
            report.say(format!("Host {name} ({address}) would be removed"), format!("Removed host {name} ({address})"));
            report.record("removed", address, name);
        } else {
            warnings.push(format!(
                "Host {name} present for IP address {address}. To get rid of this warning, either run this state with \
                 'clean' set to True to remove {name} from {address}, or add {address} to the 'ip' argument."
            ));
        }
    }

    let outcome = |verdict, lines: &[String]| Outcome {
        warnings: warnings.clone(),
        ..Outcome::new(verdict, lines.join("\n"), report.changes.clone())
    };
    // As in Salt, a comment alone does not make the preview pending.
    let is_pending = report.changes.contains_key("added") || report.changes.contains_key("removed");
    let reports = Reports {
        preview: outcome(if is_pending { Verdict::Pending } else { Verdict::Succeeded }, &report.preview),
        done: outcome(Verdict::Succeeded, &report.done),
    };
    let new_text = (!report.changes.is_empty()).then(|| hosts.text(&hosts_file.file));
    hosts_file.propose(reports, new_text)
}

fn absent(state: Observer<'_>, Absent { name, ip }: Absent) -> Planned<'_> {
    plan(state, &ip.0, |hosts_file| {
        let mut hosts = HostsTable::parse(&hosts_file.file);
        let mut report = HostsReport::default();
        for address in &ip.0 {
            let subject = format!("{name} ({address})");
            if hosts.entry(address).has(&name) {
                hosts.remove(address, &name)?;
                report.say(format!("Host {subject} needs to be removed"), format!("Removed host {subject}"));
                report.changes.insert("host", &name);
            } else {
                report.say_in_both(format!("Host {subject} already absent"));
            }
        }
        if report.changes.is_empty() {
            return Ok(Proposal::nothing(report.done.join("\n")));
        }
        let reports = Reports {
            preview: Outcome::pending(report.preview.join("\n"), Map::new()),
            done: Outcome::changed(report.done.join("\n"), report.changes),
        };
        hosts_file.propose(reports, Some(hosts.text(&hosts_file.file)))
    })
}

fn only(state: Observer<'_>, Only { name: address, hostnames }: Only) -> Planned<'_> {
    let names = match OneOrMany::<String>::from_value(hostnames) {
        Ok(names) => names.0.join(" "),
        Err(reason) => return fail(format!("host.only: the argument 'hostnames' {reason}")),
    };
    plan(state, std::slice::from_ref(&address), |hosts_file| {
        let mut hosts = HostsTable::parse(&hosts_file.file);
        let old = hosts.entry(&address).names.join(" ");
        hosts.set(&address, &names, "")?;
        let new = hosts.entry(&address).names.join(" ");
        if old == new {
            return Ok(Proposal::nothing(format!("IP address {address} already set to \"{new}\"")));
        }
        let change = format!("{address} from \"{old}\" to \"{new}\"");
        let changes = map! { &address => map! { "old" => old, "new" => new } };
        let reports = Reports {
            preview: Outcome::pending(format!("Would change {change}"), Map::new()),
            done: Outcome::changed(format!("successfully changed {change}"), changes),
        };
        hosts_file.propose(reports, Some(hosts.text(&hosts_file.file)))
    })
}
