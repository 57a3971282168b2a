//! A rule, as the words that follow the chain on a command line.

use std::fmt;

use natron_model::{CallResult, FromArgument};
use natron_value::{Map, Value};

/// The options whose value is free text, and so may look like another option.
pub const TEXT_OPTIONS: [&str; 6] = ["comment", "log-prefix", "nflog-prefix", "ulog-prefix", "string", "hex-string"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule(pub Vec<String>);

/// One option of a rule, under the name that Salt's `get_rules` gives it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RuleOption {
    name: String,
    is_negated: bool,
    value: String,
}

impl Rule {
    /// Splits a rule as `iptables-save` or a user quotes it. Gives `None` if a quote is never closed.
    pub fn parse(text: &str) -> Option<Rule> {
        let mut words = Vec::new();
        let mut word: Option<String> = None;
        let mut quote = None;
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            match (quote, character) {
                (None, '"' | '\'') => {
                    quote = Some(character);
                    word.get_or_insert_default();
                }
                (Some(open), _) if open == character => quote = None,
                (None | Some('"'), '\\') => {
                    let escaped = characters.next_if(|next| quote.is_none() || "\"'\\".contains(*next));
                    word.get_or_insert_default().push(escaped.unwrap_or('\\'));
                }
                (None, _) if character.is_ascii_whitespace() => words.extend(word.take()),
                _ => word.get_or_insert_default().push(character),
            }
        }
        words.extend(word);
        quote.is_none().then_some(Rule(words))
    }

    /// Refuses what `iptables-save` would write in a way that `iptables-restore` reads as further rules.
    pub fn checked(self) -> CallResult<Rule> {
        if self.0.iter().any(|word| word.contains(['\n', '\r', '\0'])) {
            return natron_engine::fail("An iptables rule cannot hold a line break or a NUL character");
        }
        Ok(self)
    }

    fn options(&self) -> Vec<RuleOption> {
        let mut options = Vec::new();
        let mut is_negated = false;
        let mut words = self.0.iter().peekable();
        while let Some(word) = words.next() {
            if word == "!" {
                is_negated = true;
                continue;
            }
            let name = long_name(word.trim_start_matches('-'));
            let mut values = Vec::new();
            if TEXT_OPTIONS.contains(&name) {
                values.extend(words.next().cloned());
            }
            while let Some(value) = words.next_if(|next| *next != "!" && !next.starts_with('-')) {
                values.push(value.clone());
            }
            options.push(RuleOption { name: name.to_owned(), is_negated, value: values.join(" ") });
            is_negated = false;
        }
        options
    }

    /// The chain or the target that it jumps or goes to.
    pub fn target(&self) -> Option<String> {
        let is_target = |option: &RuleOption| option.name == "jump" || option.name == "goto";
        self.options().into_iter().find(is_target).map(|option| option.value)
    }

    /// The same matches with a target that always exists, if its own target takes no options.
    pub fn returning(&self) -> Option<Rule> {
        let target = self.target()?;
        let is_target_option = |word: &str| matches!(long_name(word.trim_start_matches('-')), "jump" | "goto");
        let index = self.0.windows(2).rposition(|pair| is_target_option(&pair[0]) && pair[1] == target)?;
        let mut words = self.0.clone();
        words.splice(index..index + 2, ["--jump", "RETURN"].map(String::from));
        Some(Rule(words))
    }

    /// Whether two spellings are of one rule. This only serves where the kernel cannot be asked: for a rule that a dry
    /// run has passed over, and for a saved one.
    pub fn resembles(&self, other: &Rule) -> bool {
        self == other || self.essence() == other.essence()
    }

    /// The options without what iptables adds or leaves out when it lists a rule.
    fn essence(&self) -> Vec<RuleOption> {
        let mut options = self.options();
        options.retain_mut(|option| match option.name.as_str() {
            "match" => false,
            "reject-with" => !option.value.ends_with("port-unreachable"),
            "source" | "destination" => {
                let whole = if option.value.contains(':') { "/128" } else { "/32" };
                option.value = option.value.trim_end_matches(whole).to_owned();
                !option.value.ends_with("/0")
            }
            "state" | "ctstate" => {
                let mut states: Vec<_> = option.value.split(',').map(str::to_uppercase).collect();
                states.sort();
                option.value = states.join(",");
                true
            }
            _ => true,
        });
        options.sort();
        options
    }

    /// Each option with the list of its values, as `iptables.get_rules` returns it.
    pub fn to_map(&self) -> Map {
        let mut map = Map::new();
        for RuleOption { name, is_negated, value } in self.options() {
            let value = if is_negated { format!("! {value}").trim_end().to_owned() } else { value };
            if let Value::List(values) = map.get_or_insert_with(name, || Value::List(Vec::new())) {
                values.push(value.into());
            }
        }
        map
    }
}

fn long_name(name: &str) -> &str {
    match name {
        "p" => "protocol",
        "s" | "src" => "source",
        "d" | "dst" => "destination",
        "j" => "jump",
        "g" => "goto",
        "i" => "in-interface",
        "o" => "out-interface",
        "f" => "fragment",
        "c" => "set-counters",
        "m" => "match",
        "sport" | "source-port" => "source_port",
        "dport" | "destination-port" => "destination_port",
        "sports" => "source-ports",
        "dports" => "destination-ports",
        other => other,
    }
}

/// Quotes so that [`Rule::parse`] gives the same words again.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut previous = None;
        for word in &self.0 {
            if previous.is_some() {
                f.write_str(" ")?;
            }
            let is_plain = !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || "\"'\\".contains(c));
            if is_plain && previous != Some("--comment") {
                f.write_str(word)?;
            } else {
                write!(f, "\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\""))?;
            }
            previous = Some(word.as_str());
        }
        Ok(())
    }
}

impl FromArgument for Rule {
    const EXPECTS: &'static str = "a rule, as on iptables' command line";

    fn from_value(value: Value) -> Result<Rule, String> {
        let rule = Rule::parse(&String::from_value(value)?).ok_or("has a quote that is never closed")?;
        if rule.0.is_empty() {
            return Err("is empty".to_owned());
        }
        rule.checked().map_err(|_| "holds a line break or a NUL character".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(text: &str) -> Rule {
        Rule::parse(text).unwrap()
    }

    #[test]
    fn quoting_and_splitting_agree() {
        let listed = rule(r#"-m comment --comment "a \"b\" \'c\' \\ ; #" -j 'x'"#);
        assert_eq!(listed.0, ["-m", "comment", "--comment", r#"a "b" 'c' \ ; #"#, "-j", "x"]);
        assert_eq!(rule(&listed.to_string()), listed);
        assert_eq!(Rule::parse("--comment \"open"), None);
    }

    #[test]
    fn a_comment_is_never_taken_for_the_target() {
        assert_eq!(rule("--comment -j -j web").target().as_deref(), Some("web"));
        assert_eq!(rule("--comment '-j web'").target(), None);
    }

    #[test]
    fn a_listed_rule_resembles_the_one_that_made_it() {
        let listed = rule("-s 10.0.0.1/32 -p tcp -m state --state NEW,ESTABLISHED -m tcp --dport 22 -j ACCEPT");
        let written = "-p tcp -m state --state ESTABLISHED,NEW --dport 22 --source 10.0.0.1 --jump ACCEPT";
        assert!(listed.resembles(&rule(written)));
        assert!(!listed.resembles(&rule(&written.replace("--source", "! --source"))));
    }
}
