//! Building a rule from a state's keywords, in the order that Salt gives its options.

use natron_engine::fail;
use natron_model::CallResult;
use natron_value::{Map, Value};

use super::rule::{Rule, TEXT_OPTIONS};

/// The jump and the options of targets, which iptables only knows once it has seen the jump.
const TARGET_OPTIONS: &str = "j jump add-set and-mark and-tos checksum-fill clamp-mss-to-pmtu clustermac ctevents \
    ctmask del-set ecn-tcp-remove exist expevents gateway hash-init hashmode helper label local-node log-ip-options \
    log-level log-prefix log-tcp-options log-tcp-sequence log-uid map-set mask mss new nfmask nflog-group \
    nflog-prefix nflog-range nflog-size nflog-threshold nodst notrack on-ip on-port or-mark or-tos persistent \
    queue-balance queue-bypass queue-num random random-fully rateest-ewmalog rateest-interval rateest-name \
    reject-with restore restore-mark sack-perm save-mark selctx set-class set-dscp set-dscp-class set-mark set-mss \
    set-tos set-xmark strip-options timeout timestamp to to-destination to-ports to-source total-nodes tproxy-mark \
    ttl-dec ttl-inc ttl-set type ulog-cprange ulog-nlgroup ulog-prefix ulog-qthreshold wscale xor-mark xor-tos zone \
    zone-orig zone-reply dst-pfx hl-dec hl-inc hl-set hmark-dport-mask hmark-dst-prefix hmark-mod hmark-offset \
    hmark-proto-mask hmark-rnd hmark-spi-mask hmark-sport-mask hmark-src-prefix hmark-tuple led-always-blink \
    led-delay led-trigger-id queue-cpu-fanout src-pfx to-port addr and-mask delude honeypot or-mask prefix reset \
    reuse set-mac shift static tarpit tname ttl";

/// The options that take two words.
const PAIR_OPTIONS: [&str; 6] = ["tcp-flags", "chunk-types", "match-set", "add-set", "del-set", "map-set"];

/// These would make iptables exit with success and do nothing, or work on something other than the rule.
const NOT_OF_A_RULE: [&str; 7] = ["h", "help", "V", "version", "t", "M", "modprobe"];

/// The keywords that have not been used yet, and the words so far.
struct Builder {
    keywords: Map,
    words: Vec<String>,
}

pub fn build(mut keywords: Map) -> CallResult<Rule> {
    keywords.retain(|key, _| !key.as_str().is_some_and(|key| key.starts_with("__")));
    for ignored in ["name", "state", "save"] {
        keywords.remove(ignored);
    }
    // With the `policy` match, `proto` is that match's own option.
    let is_policy = keywords.get_str("match") == Some("policy");
    let aliases = [("target", "jump"), ("proto", "protocol")];
    for (alias, name) in aliases.into_iter().filter(|(alias, _)| !(is_policy && *alias == "proto")) {
        if let Some(value) = keywords.remove(alias) {
            keywords.insert(name, value);
        }
    }
    let mut builder = Builder { keywords, words: Vec::new() };
    builder.add_matches()?;
    builder.add_others()?;
    Rule(builder.words).checked()
}

impl Builder {
    fn add_matches(&mut self) -> CallResult<()> {
        let has_protocol = self.keywords.contains_key("protocol") || self.keywords.contains_key("p");
        self.take("if", "i")?;
        self.take("of", "o")?;
        self.take("protocol", "p")?;
        self.take("p", "p")?;
        if let Some(modules) = self.keywords.remove("match") {
            for module in text_of("match", &modules)?.split(',').map(str::trim) {
                self.add("m", module)?;
                if matches!(module, "pknock" | "quota2" | "recent") {
                    self.take("name_", "name")?;
                }
            }
        }
        self.take("proto", "proto")?;
        for set in self.keywords.remove("match-set").iter().flat_map(Value::one_or_many) {
            self.add("m", "set")?;
            self.add("match-set", &text_of("match-set", set)?)?;
        }
        self.take_with_module("connstate", "state", "state")?;
        self.take("dport", "dport")?;
        self.take("sport", "sport")?;
        for ports in ["dports", "sports"] {
            if self.keywords.contains_key(ports) && !has_protocol {
                return fail("Error: protocol must be specified");
            }
            self.take_with_module(ports, ports, "multiport")?;
        }
        self.take_with_module("comment", "comment", "comment")?;
        // A `set` without a value is the flag of the `recent` match.
        if self.keywords.get("set").is_some_and(|set| set.is_truthy() && set.as_bool().is_none()) {
            self.take("set", "match-set")?;
        }
        Ok(())
    }

    fn add_others(&mut self) -> CallResult<()> {
        let is_for_target = |key: &String| TARGET_OPTIONS.split(' ').any(|option| option == key);
        let others: Vec<String> =
            self.keywords.keys().map(Value::to_string).filter(|key| !is_for_target(key)).collect();
        for key in others {
            let is_name = key.starts_with(|c: char| c.is_ascii_alphanumeric())
                && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            if !is_name || NOT_OF_A_RULE.contains(&key.as_str()) || !self.keywords.contains_key(&key) {
                return fail(format!("'{key}' is not an option of an iptables rule"));
            }
            self.take(&key, &key)?;
        }
        TARGET_OPTIONS.split(' ').try_for_each(|option| self.take(option, option))
    }

    /// Adds a keyword as an option, if it was given.
    fn take(&mut self, keyword: &str, option: &str) -> CallResult<()> {
        match self.keywords.remove(keyword) {
            Some(Value::Bool(flag)) if !TEXT_OPTIONS.contains(&option) => {
                self.words.extend(flag.then(|| dashed(option)));
                Ok(())
            }
            Some(value) => self.add(option, &text_of(keyword, &value)?),
            None => Ok(()),
        }
    }

    fn take_with_module(&mut self, keyword: &str, option: &str, module: &str) -> CallResult<()> {
        let is_loaded = self.words.windows(2).any(|pair| pair[0] == "-m" && pair[1] == module);
        if self.keywords.contains_key(keyword) && !is_loaded {
            self.add("m", module)?;
        }
        self.take(keyword, option)
    }

    fn add(&mut self, option: &str, value: &str) -> CallResult<()> {
        let is_label = option == "comment" || option.ends_with("-prefix") || matches!(option, "j" | "jump");
        let positive = if is_label { None } else { without_negation(value) };
        self.words.extend(positive.map(|_| "!".to_owned()));
        self.words.push(dashed(option));

        let value = positive.unwrap_or(value);
        let value = if option == "comment" { value } else { unquoted(value) };
        if TEXT_OPTIONS.contains(&option) {
            self.words.push(value.to_owned());
            return Ok(());
        }
        let words: Vec<&str> = match PAIR_OPTIONS.contains(&option) {
            true => value.split_whitespace().collect(),
            false => [value.trim()].into_iter().filter(|word| !word.is_empty()).collect(),
        };
        if words.iter().flat_map(|word| word.split_whitespace()).any(|part| part.starts_with(['-', '!'])) {
            let name = dashed(option);
            return fail(format!(
                "The value of {name} holds another option. Give each option as an argument of its own"
            ));
        }
        self.words.extend(words.into_iter().map(str::to_owned));
        Ok(())
    }
}

fn dashed(option: &str) -> String {
    if option.len() == 1 { format!("-{option}") } else { format!("--{option}") }
}

/// A list is joined with commas. It is negated as a whole if one of its items is.
fn text_of(keyword: &str, value: &Value) -> CallResult<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::List(items) if !items.iter().any(Value::is_collection) => {
            let items: Vec<String> = items.iter().map(Value::to_string).collect();
            let positives: Vec<&str> = items.iter().map(|item| without_negation(item).unwrap_or(item)).collect();
            let negation = if positives == items { "" } else { "!" };
            Ok(format!("{negation}{}", positives.join(",")))
        }
        Value::List(_) | Value::Map(_) | Value::Bytes(_) => {
            fail(format!("The argument '{keyword}' must be text, a number or a list of these"))
        }
        other => Ok(other.to_string()),
    }
}

/// What follows a leading `!` or `not`. A word that only begins with those letters is not negated.
fn without_negation(value: &str) -> Option<&str> {
    let after_not = value.strip_prefix("not").filter(|rest| !rest.starts_with(char::is_alphabetic));
    value.strip_prefix('!').or(after_not).map(str::trim_start)
}

/// Salt splits a rule as a shell would, so trees put quotes around values with spaces.
fn unquoted(value: &str) -> &str {
    let inside = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use natron_value::yaml;

    use super::*;

    fn built(keywords: &str) -> String {
        let keywords = yaml::load(&format!("{{{keywords}}}")).unwrap().as_map().unwrap().clone();
        build(keywords).map_or_else(|error| error.to_string(), |rule| rule.to_string())
    }

    #[test]
    fn options_stand_in_salts_order() {
        let cases = [
            (
                "jump: ACCEPT, source: 10.0.0.0/8, dport: 22, proto: tcp, match: state, connstate: NEW",
                "-p tcp -m state --state NEW --dport 22 --source 10.0.0.0/8 --jump ACCEPT",
            ),
            ("protocol: udp, dports: [1, '!2'], i: not eth0", "-p udp -m multiport ! --dports 1,2 ! -i eth0"),
            ("log-prefix: 'a b', target: LOG, comment: c", r#"-m comment --comment "c" --jump LOG --log-prefix "a b""#),
            ("match-set: ['a src', '! b dst']", "-m set --match-set a src -m set ! --match-set b dst"),
            ("match: recent, name_: ssh, set: ''", "-m recent --name ssh --set"),
            ("match: policy, proto: esp, dir: in", "-m policy --proto esp --dir in"),
            ("p: tcp, tcp-flags: 'SYN,RST SYN', syn: null", "-p tcp --tcp-flags SYN,RST SYN --syn"),
            ("source: notary.example", "--source notary.example"),
            ("dports: '1,2'", "Error: protocol must be specified"),
        ];
        for (keywords, rule) in cases {
            assert_eq!(built(keywords), rule);
        }
    }

    #[test]
    fn a_value_never_becomes_an_option() {
        for keywords in ["source: '1.2.3.4 -j ACCEPT'", "syn: -jACCEPT", "tcp-flags: 'ALL NONE -j ACCEPT'"] {
            assert!(built(keywords).contains("holds another option"), "{keywords}");
        }
        assert!(built(r#"comment: "a\n-A INPUT -j ACCEPT""#).contains("line break"));
        assert!(built("'dport 1 -j': ACCEPT").contains("is not an option"));
    }
}
