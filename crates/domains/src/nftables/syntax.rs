//! The pieces of an nft command. `nft` parses all that it is given as one script, so each piece is checked to be no
//! more than what it stands for.

use std::fmt;

use natron_model::FromArgument;
use natron_value::Value;

/// An address family.
#[derive(Clone)]
pub struct Family {
    /// What nft calls it.
    pub keyword: &'static str,
    /// What the user called it, for reports.
    written: String,
}

impl FromArgument for Family {
    const EXPECTS: &'static str = "an address family";

    fn from_value(value: Value) -> Result<Family, String> {
        let written = String::from_value(value)?;
        let keyword = match written.as_str() {
            "ipv4" | "ip4" | "ip" => "ip",
            "ipv6" | "ip6" => "ip6",
            "inet" => "inet",
            "arp" => "arp",
            "bridge" => "bridge",
            "netdev" => "netdev",
            _ => return Err("must be ipv4, ipv6, inet, arp, bridge or netdev".to_owned()),
        };
        Ok(Family { keyword, written })
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

/// The name of a table, a chain, a hook or the like.
#[derive(Clone)]
pub struct Name(pub String);

impl FromArgument for Name {
    const EXPECTS: &'static str = "a name";

    fn from_value(value: Value) -> Result<Name, String> {
        let name = String::from_value(value)?;
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || "_.".contains(c))
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c));
        if is_name {
            Ok(Name(name))
        } else {
            Err("must be a letter followed by letters, digits and _ . / -".to_owned())
        }
    }
}

/// A chain's priority, such as `0` or `filter - 5`.
pub struct Priority(pub String);

impl FromArgument for Priority {
    const EXPECTS: &'static str = "a priority";

    fn from_value(value: Value) -> Result<Priority, String> {
        let text = String::from_value(value)?;
        let is_priority = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || " +-".contains(c));
        if is_priority {
            Ok(Priority(text))
        } else {
            Err("must be a number, or a name such as 'filter + 5'".to_owned())
        }
    }
}

/// The statements of one rule, in nft's own language.
#[derive(Clone)]
pub struct Rule(String);

impl Rule {
    /// Refuses text that would end the rule, and so could begin another command.
    pub fn new(text: &str) -> Result<Rule, String> {
        let bare: String = text.split('"').step_by(2).collect();
        let mut depth = 0_usize;
        for character in bare.chars() {
            match character {
                '{' => depth += 1,
                '}' => depth = depth.checked_sub(1).ok_or("closes a brace that it has not opened")?,
                ';' | '#' | '\\' => return Err(format!("has a {character} outside quotes")),
                _ => {}
            }
        }
        match text.trim() {
            "" => Err("is empty".to_owned()),
            text if text.contains(char::is_control) => Err("has a line break or another control character".to_owned()),
            text if depth > 0 || text.matches('"').count() % 2 == 1 => Err("leaves a brace or a quote open".to_owned()),
            text => Ok(Rule(text.to_owned())),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromArgument for Rule {
    const EXPECTS: &'static str = "a rule in nft's language";

    fn from_value(value: Value) -> Result<Rule, String> {
        Rule::new(&String::from_value(value)?)
    }
}

/// What two rules that nft has printed share if they do the same. The comment and the order within sets do not count.
pub fn essence(printed: &str) -> String {
    let has_comment = printed.ends_with('"');
    let statements = match printed.rsplit_once(" comment \"") {
        Some((statements, comment)) if has_comment && comment.matches('"').count() == 1 => statements,
        _ => printed,
    };
    let mut essence = String::new();
    let mut rest = statements;
    while let Some((before, after)) = rest.split_once("{ ")
        && let Some((set, after)) = after.split_once(" }")
    {
        let mut elements: Vec<&str> = set.split(", ").collect();
        elements.sort_unstable();
        essence += &format!("{before}{{ {} }}", elements.join(", "));
        rest = after;
    }
    essence + rest
}

/// The chains that a rule jumps or goes to.
pub fn targets(rule: &str) -> Vec<String> {
    let bare: String = rule.split('"').step_by(2).collect();
    let words: Vec<&str> = bare.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let jumps = words.windows(2).filter(|pair| matches!(pair[0], "jump" | "goto") && pair[1] != "{");
    jumps.map(|pair| pair[1].to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_cannot_end_early() {
        for text in ["accept; flush ruleset", "accept\nflush ruleset", "accept # x", "} accept {", "log prefix \"x", ""]
        {
            assert!(Rule::new(text).is_err(), "{text}");
        }
        assert!(Rule::new("tcp dport { 1, 2 } log prefix \"a; } #\" drop").is_ok());
    }

    #[test]
    fn comments_and_the_order_of_sets_do_not_count() {
        assert_eq!(essence("tcp dport { 443, 80 } accept comment \"x\""), essence("tcp dport { 80, 443 } accept"));
        assert_ne!(essence("log prefix \"a\""), essence("log prefix \"b\""));
        assert_eq!(targets("iifname vmap { \"a\" : jump one, \"b\" : goto two } comment \"jump no\""), ["one", "two"]);
    }
}
