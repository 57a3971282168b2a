//! Building a rule from a state's keywords, in the order that Salt gives its statements.

use natron_engine::fail;
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value};

use super::syntax::{Family, Rule};

/// The keywords that have not been used yet, and the statements so far.
struct Builder {
    keywords: Map,
    statements: Vec<String>,
}

pub fn build(mut keywords: Map, family: &Family) -> CallResult<Rule> {
    // nft needs no `match` to load a module.
    keywords.retain(|key, _| {
        !key.as_str().is_some_and(|key| key.starts_with("__") || matches!(key, "name" | "state" | "save" | "match"))
    });
    let mut builder = Builder { keywords, statements: Vec::new() };
    builder.add_matches(family)?;
    builder.add_verdict()?;
    if let Some(comment) = builder.take(&["comment"]).map(|comment| comment.to_string()) {
        if comment.contains(|c: char| c == '"' || c.is_control()) {
            return fail("The comment of an nftables rule cannot hold a double quote or a line break");
        }
        builder.statements.push(format!("comment \"{comment}\""));
    }
    // A match that is left out would make the rule apply to more packets than were meant.
    if let Some((keyword, _)) = builder.keywords.first() {
        return fail(format!("Natron does not support the argument '{keyword}' in an nftables rule"));
    }
    Rule::new(&builder.statements.join(" ")).map_err(|reason| CallError::failed(format!("The nftables rule {reason}")))
}

impl Builder {
    /// Takes out the first of some synonyms.
    fn take(&mut self, keywords: &[&str]) -> Option<Value> {
        keywords.iter().find_map(|keyword| self.keywords.remove(*keyword))
    }

    fn take_operand(&mut self, keywords: &[&str]) -> CallResult<Option<Operand>> {
        self.take(keywords).map(|value| Operand::new(keywords[0], &value)).transpose()
    }

    fn add_matches(&mut self, family: &Family) -> CallResult<()> {
        for (keywords, selector) in [(["if", "i"], "meta iifname"), (["of", "o"], "meta oifname")] {
            let interface = self.take_operand(&keywords)?;
            self.statements.extend(interface.map(|interface| format!("{selector} {}", interface.bare())));
        }
        let has_own_protocol = ["icmp-type", "icmpv6-type"].iter().any(|keyword| self.keywords.contains_key(*keyword));
        let sets = [
            ("connstate", "ct state"),
            ("icmp-type", "icmp type"),
            ("icmpv6-type", "icmpv6 type"),
            ("pkttype", "meta pkttype"),
        ];
        for (keyword, selector) in sets {
            let operand = self.take_operand(&[keyword])?;
            self.statements.extend(operand.map(|operand| format!("{selector} {}", operand.braced())));
        }
        if self.take(&["counter"]).is_some_and(|counter| counter != Value::Bool(false)) {
            self.statements.push("counter".to_owned());
        }
        for keywords in [["saddr", "source"], ["daddr", "destination"]] {
            let Some(addresses) = self.take_operand(&keywords)? else { continue };
            let header = match family.keyword {
                "ip" | "ip6" | "arp" => family.keyword,
                _ if addresses.elements.contains(':') => "ip6",
                _ => "ip",
            };
            self.statements.push(format!("{header} {} {}", keywords[0], addresses.bare()));
        }
        self.add_ports(has_own_protocol)
    }

    fn add_ports(&mut self, has_own_protocol: bool) -> CallResult<()> {
        let protocol = self.take_operand(&["proto", "protocol"])?;
        let earlier = self.statements.len();
        for keyword in ["dport", "sport", "dports", "sports"] {
            let Some(mut ports) = self.take_operand(&[keyword])? else { continue };
            let Some(protocol) = &protocol else { return fail(format!("The argument '{keyword}' needs 'proto'")) };
            ports.elements = ports.elements.replace(':', "-");
            if keyword.ends_with('s') {
                let mut numbers: Vec<&str> = ports.elements.split(',').map(str::trim).collect();
                numbers.sort_by_key(|number| std::cmp::Reverse(number.parse::<u16>().ok()));
                ports.elements = numbers.join(", ");
            }
            self.statements.push(format!("{} {} {}", protocol.bare(), keyword.trim_end_matches('s'), ports.braced()));
        }
        if self.statements.len() == earlier && !has_own_protocol {
            self.statements.extend(protocol.map(|protocol| format!("meta l4proto {}", protocol.bare())));
        }
        Ok(())
    }

    fn add_verdict(&mut self) -> CallResult<()> {
        // As in Salt, `jump` is any statement of nft's, such as `accept` or `jump web`.
        let mut verdict = self.take(&["jump", "target", "j"]).map(|jump| jump.to_string()).unwrap_or_default();
        if ["ACCEPT", "DROP", "REJECT", "RETURN", "LOG", "MASQUERADE", "SNAT", "DNAT", "REDIRECT"].contains(&&*verdict)
        {
            verdict.make_ascii_lowercase();
        }
        let mut details = Vec::new();
        if let Some(port) = self.take_operand(&["redirect-to", "to-port"])? {
            details.push(format!("redirect to {}", port.bare()));
        }
        details.extend(self.take_operand(&["to-ports"])?.map(|ports| format!("to :{}", ports.bare())));
        details.extend(self.take_operand(&["to-source", "to-destination"])?.map(|address| address.bare()));
        if let Some(answer) = self.take(&["reject-with"]).map(|answer| answer.to_string()) {
            if !is_rejection(&answer) {
                return fail("The argument 'reject-with' must be like 'tcp reset' or 'icmp type host-unreachable'");
            }
            details.push(format!("reject with {answer}"));
        }
        let is_repeated = details.iter().any(|detail| detail.split(' ').next() == Some(&verdict));
        if !verdict.is_empty() && !is_repeated {
            Rule::new(&verdict).map_err(|reason| CallError::failed(format!("The argument 'jump' {reason}")))?;
            self.statements.push(verdict);
        }
        self.statements.extend(details);
        Ok(())
    }
}

fn is_rejection(answer: &str) -> bool {
    match answer.split(' ').collect::<Vec<_>>()[..] {
        ["tcp", "reset"] => true,
        ["icmp" | "icmpv6" | "icmpx", "type", code] | ["icmp" | "icmpv6" | "icmpx", code] => is_element(code),
        _ => false,
    }
}

/// One address, port, name or range.
fn is_element(text: &str) -> bool {
    let bare = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text);
    !bare.is_empty() && bare.chars().all(|c| c.is_ascii_alphanumeric() || "_.:/-*@[]".contains(c))
}

/// What a field of a packet is compared with.
struct Operand {
    /// `!= ` or nothing.
    operator: &'static str,
    /// Separated by commas.
    elements: String,
}

impl Operand {
    fn new(keyword: &str, value: &Value) -> CallResult<Operand> {
        let items: Vec<String> = value.one_or_many().iter().map(Value::to_string).collect();
        let text = items.join(", ");
        let negated = text.strip_prefix("!=").or_else(|| text.strip_prefix('!'));
        let elements = negated.unwrap_or(&text).trim();
        let elements = elements.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(elements).trim();
        if value.is_null() || !elements.split(',').map(str::trim).all(is_element) {
            return fail(format!("The argument '{keyword}' must be one value, or several with commas between them"));
        }
        Ok(Operand { operator: if negated.is_some() { "!= " } else { "" }, elements: elements.to_owned() })
    }

    /// A named set stands without braces.
    fn braced(&self) -> String {
        match self.elements.starts_with('@') {
            true => format!("{}{}", self.operator, self.elements),
            false => format!("{}{{ {} }}", self.operator, self.elements),
        }
    }

    fn bare(&self) -> String {
        if self.elements.contains(',') { self.braced() } else { format!("{}{}", self.operator, self.elements) }
    }
}

#[cfg(test)]
mod tests {
    use natron_model::FromArgument;
    use natron_value::yaml;

    use super::*;

    fn built(family: &str, keywords: &str) -> CallResult<String> {
        let keywords = yaml::load(&format!("{{{keywords}}}")).unwrap().as_map().unwrap().clone();
        build(keywords, &Family::from_value(family.into()).unwrap()).map(|rule| rule.to_string())
    }

    #[test]
    fn statements_stand_in_salts_order() {
        let cases = [
            (
                "jump: accept, match: state, connstate: new, dport: '1:9', proto: tcp, if: lo, source: 10.0.0.0/8",
                "meta iifname lo ct state { new } ip saddr 10.0.0.0/8 tcp dport { 1-9 } accept",
            ),
            ("proto: udp, dports: '53,123', jump: jump dns", "udp dport { 123, 53 } jump dns"),
            ("proto: icmp, jump: ACCEPT, comment: 'a; b'", "meta l4proto icmp accept comment \"a; b\""),
            ("daddr: '!= ::1', jump: reject, reject-with: tcp reset", "ip6 daddr != ::1 reject with tcp reset"),
        ];
        for (keywords, rule) in cases {
            assert_eq!(built("inet", keywords).unwrap(), rule);
        }
    }

    #[test]
    fn a_value_never_becomes_a_statement() {
        let hostile = [
            "source: 1.2.3.4 accept",
            "proto: tcp, dport: '1 } accept; flush ruleset; {'",
            "jump: 'drop; flush ruleset'",
            "jump: 'log prefix \"', comment: '; flush ruleset; '",
            "comment: 'a\" accept'",
            "comment: \"a\\nflush ruleset\"",
            "reject-with: tcp reset accept",
            "jump: accept, sorce: 1.2.3.4",
        ];
        for keywords in hostile {
            assert!(built("ipv4", keywords).is_err(), "{keywords}");
        }
    }
}
