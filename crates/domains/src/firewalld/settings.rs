//! What a zone or a service holds, and which of its items mean the same.

use indexmap::IndexMap;
use natron_engine::fail;
use natron_host::View;
use natron_model::CallResult;
use natron_value::{Map, Value, map};

/// One list of a zone or a service.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    IcmpBlock,
    Port,
    ForwardPort,
    Service,
    Interface,
    Source,
    RichRule,
    Protocol,
}

impl Setting {
    /// What follows `--add-` and `--remove-`.
    pub fn option(self) -> &'static str {
        match self {
            Setting::IcmpBlock => "icmp-block",
            Setting::Port => "port",
            Setting::ForwardPort => "forward-port",
            Setting::Service => "service",
            Setting::Interface => "interface",
            Setting::Source => "source",
            Setting::RichRule => "rich-rule",
            Setting::Protocol => "protocol",
        }
    }

    /// Its label in a listing.
    fn field(self) -> String {
        if self == Setting::RichRule { "rich rules".to_owned() } else { format!("{}s", self.option()) }
    }

    pub fn are_same(self, one: &str, other: &str) -> bool {
        match self {
            Setting::RichRule => rich_rule_essence(one) == rich_rule_essence(other),
            Setting::Source if !one.starts_with("ipset:") => one.eq_ignore_ascii_case(other),
            _ => one == other,
        }
    }
}

/// Each field of a listing, with the rest of its line and then the lines below it.
#[derive(Clone, Debug, Default)]
pub struct Settings(IndexMap<String, Vec<String>>);

impl Settings {
    /// Reads what `--list-all`, `--list-all-zones` or `--info-service` prints. The keys are the headings, such as
    /// `public (active)`.
    pub fn parse_all(listing: &str) -> IndexMap<String, Settings> {
        let mut all: IndexMap<String, Settings> = IndexMap::new();
        for line in listing.lines().filter(|line| !line.trim().is_empty()) {
            if !line.starts_with([' ', '\t']) {
                all.insert(line.trim().to_owned(), Settings::default());
            } else if let Some((_, Settings(fields))) = all.last_mut() {
                match (fields.last_mut(), line.split_once(':')) {
                    (Some((_, lines)), _) if line.starts_with('\t') => lines.push(line.trim().to_owned()),
                    (_, Some((field, rest))) => drop(fields.insert(field.trim().into(), vec![rest.trim().into()])),
                    _ => {}
                }
            }
        }
        all
    }

    pub fn items(&self, setting: Setting) -> Vec<String> {
        let lines = self.0.get(&setting.field()).into_iter().flatten().filter(|line| !line.is_empty());
        match setting {
            Setting::RichRule => lines.cloned().collect(),
            _ => lines.flat_map(|line| line.split_whitespace()).map(str::to_owned).collect(),
        }
    }

    pub fn set_items(&mut self, setting: Setting, items: Vec<String>) {
        self.0.insert(setting.field(), items);
    }

    pub fn masquerades(&self) -> bool {
        self.0.get("masquerade").is_some_and(|lines| lines.iter().any(|line| line == "yes"))
    }

    pub fn set_masquerade(&mut self, masquerades: bool) {
        self.0.insert("masquerade".to_owned(), vec![if masquerades { "yes" } else { "no" }.to_owned()]);
    }

    pub fn to_map(&self) -> Map {
        self.0.iter().map(|(field, lines)| (field, lines.iter().collect::<Value>())).collect()
    }
}

/// The elements of a rich rule, without the quotes, the order and the long units that firewalld does not keep.
fn rich_rule_essence(rule: &str) -> Vec<String> {
    let words = shlex::split(rule).unwrap_or_else(|| vec![rule.to_owned()]);
    let mut element = String::new();
    let mut essence = Vec::new();
    for word in words {
        match word.split_once('=') {
            Some(("priority", "0")) => {}
            Some(("family" | "priority", _)) => essence.push(word),
            Some(("mac", address)) => essence.push(format!("{element} mac={}", address.to_lowercase())),
            Some(("value", rate)) if element.ends_with("limit") => {
                let end = rate.find('/').map_or(rate.len(), |slash| slash + 2);
                essence.push(format!("{element} value={}", rate.get(..end).unwrap_or(rate)));
            }
            Some(_) => essence.push(format!("{element} {word}")),
            None if word.eq_ignore_ascii_case("not") => essence.push(format!("{element} not")),
            // A limit belongs to the log or the action before it.
            None if word == "limit" => element += " limit",
            None => {
                essence.push(word.clone());
                element = word;
            }
        }
    }
    essence.sort();
    essence
}

/// Turns a state's `80:8080:tcp` or `80:8080:tcp:10.0.0.1` into firewalld's form.
pub fn forward_port(written: &str) -> CallResult<String> {
    match written.splitn(4, ':').collect::<Vec<_>>()[..] {
        [from, to, protocol] => Ok(forwarding(from, to, protocol, "")),
        [from, to, protocol, address] => Ok(forwarding(from, to, protocol, address)),
        _ => fail(format!("'{written}' in port_fwd is not like 80:8080:tcp or 80:8080:tcp:10.0.0.1")),
    }
}

pub fn forwarding(from: &str, to: &str, protocol: &str, address: &str) -> String {
    format!("port={from}:proto={protocol}:toport={to}:toaddr={address}")
}

/// A forwarded port as Salt reports it.
pub fn forwarding_to_map(item: &str) -> Map {
    let field = |name: &str| item.splitn(4, ':').find_map(|part| part.strip_prefix(name)).unwrap_or_default();
    map! {
        "Source port" => field("port="),
        "Protocol" => field("proto="),
        "Destination port" => field("toport="),
        "Destination address" => field("toaddr="),
    }
}

/// Ports of one protocol. A zone merges the ranges that overlap, and splits one when a part of it is removed.
#[derive(Clone, Debug, PartialEq)]
pub struct PortRange {
    first: u16,
    last: u16,
    protocol: String,
}

impl PortRange {
    /// Reads `80/tcp`, `80-90/tcp` or `http/tcp`.
    pub fn parse(view: &View, text: &str) -> CallResult<PortRange> {
        let read = || {
            let (ports, protocol) = text.split_once('/')?;
            let whole = || port_number(view, ports).map(|port| [port, port]);
            let ends = |(first, last)| Some([port_number(view, first)?, port_number(view, last)?]);
            let [one, other] = whole().or_else(|| ports.split_once('-').and_then(ends))?;
            let is_protocol = matches!(protocol, "tcp" | "udp" | "sctp" | "dccp");
            is_protocol.then(|| PortRange { first: one.min(other), last: one.max(other), protocol: protocol.into() })
        };
        read().map_or_else(|| fail(format!("'{text}' is not a port like 80/tcp or 1000-2000/udp")), Ok)
    }

    /// The parts of it that none of `others` covers.
    pub fn without(&self, others: &[PortRange]) -> Vec<PortRange> {
        let mut parts = vec![self.clone()];
        for other in others.iter().filter(|other| other.protocol == self.protocol) {
            let cut = |part: &PortRange| {
                let below = (part.first < other.first)
                    .then(|| PortRange { last: part.last.min(other.first - 1), ..part.clone() });
                let above = (part.last > other.last)
                    .then(|| PortRange { first: part.first.max(other.last + 1), ..part.clone() });
                below.into_iter().chain(above)
            };
            parts = parts.iter().flat_map(cut).collect();
        }
        parts
    }

    pub fn text(&self) -> String {
        let PortRange { first, last, protocol } = self;
        if first == last { format!("{first}/{protocol}") } else { format!("{first}-{last}/{protocol}") }
    }
}

fn port_number(view: &View, name: &str) -> Option<u16> {
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        return name.parse().ok();
    }
    view.read_text("/etc/services").ok()??.lines().find_map(|line| {
        let words: Vec<&str> = line.split('#').next()?.split_whitespace().collect();
        words.get(1).filter(|_| words.contains(&name))?.split('/').next()?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use natron_host::Host;

    use super::*;

    #[test]
    fn reads_a_listing() {
        let listing = "work (active)\n  ports: 81/tcp 80/udp\n  masquerade: yes\n  forward-ports: \n\
            \tport=22:proto=tcp:toport=:toaddr=::1\n  rich rules: \n\trule drop\n\nhome\n  ports: \n";
        let zones = Settings::parse_all(listing);
        let work = &zones["work (active)"];
        assert_eq!(work.items(Setting::Port), ["81/tcp", "80/udp"]);
        assert_eq!(work.items(Setting::RichRule), ["rule drop"]);
        assert_eq!(work.items(Setting::ForwardPort), [forward_port("22::tcp:::1").unwrap()]);
        assert!(work.masquerades() && !zones["home"].masquerades());
    }

    #[test]
    fn a_rich_rule_is_known_in_firewallds_spelling() {
        let listed = r#"rule family="ipv4" source NOT address="10.0.0.1" log prefix="a b" limit value="1/m" accept"#;
        let written = "rule source not address=10.0.0.1 family=ipv4 log prefix='a b' limit value=1/minute accept";
        assert!(Setting::RichRule.are_same(listed, written));
        for (old, new) in [("source", "destination"), ("not ", ""), ("minute", "hour"), ("accept", "drop")] {
            assert!(!Setting::RichRule.are_same(listed, &written.replace(old, new)), "{old}");
        }
    }

    #[test]
    fn ranges_are_cut() {
        let range = |text| PortRange::parse(&Host::new(), text).unwrap();
        let rest = range("0-65535/tcp").without(&["0-9/tcp", "20/tcp", "30-65535/tcp", "10-29/udp"].map(range));
        assert_eq!(rest.iter().map(PortRange::text).collect::<Vec<_>>(), ["10-19/tcp", "21-29/tcp"]);
        assert!(PortRange::parse(&Host::new(), "80").is_err());
    }
}
