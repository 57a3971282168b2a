//! Tables, chains and rules, in the format of `iptables-save`.

use std::fmt::Write;

use indexmap::IndexMap;
use natron_engine::fail;
use natron_model::CallResult;
use natron_value::{Map, map};

use super::rule::Rule;

/// The policy that a user's own chain is listed with.
const NO_POLICY: &str = "-";

#[derive(Clone, Debug, Default)]
pub struct Ruleset {
    tables: IndexMap<String, IndexMap<String, Chain>>,
    /// The tables in which `nft` has made rules that iptables cannot list.
    incompatible: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Chain {
    /// Only a built-in chain has one.
    pub policy: Option<String>,
    pub rules: Vec<Rule>,
    packets: String,
    bytes: String,
    /// Whether a dry run has passed over a flush, so that none of the kernel's rules would be left.
    pub was_emptied: bool,
    /// The rules whose removal a dry run has passed over.
    pub removed: Vec<Rule>,
}

impl Chain {
    /// A built-in chain is there even while the kernel has not loaded its table.
    fn untouched() -> Chain {
        Chain { policy: Some("ACCEPT".to_owned()), ..Chain::default() }
    }

    fn is_untouched(&self) -> bool {
        self.rules.is_empty() && self.policy.as_deref() == Some("ACCEPT")
    }

    pub fn empty(&mut self) {
        self.rules.clear();
        self.was_emptied = true;
    }
}

fn built_in_chains(table: &str) -> Option<&'static [&'static str]> {
    match table {
        "filter" | "security" => Some(&["INPUT", "FORWARD", "OUTPUT"]),
        "nat" => Some(&["PREROUTING", "INPUT", "OUTPUT", "POSTROUTING"]),
        "mangle" => Some(&["PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"]),
        "raw" => Some(&["PREROUTING", "OUTPUT"]),
        _ => None,
    }
}

fn untouched_table(table: &str) -> IndexMap<String, Chain> {
    let names = built_in_chains(table).unwrap_or_default();
    names.iter().map(|name| (name.to_string(), Chain::untouched())).collect()
}

impl Ruleset {
    /// Lines that are neither a table, a chain nor a rule are passed over.
    pub fn parse(text: &str) -> Ruleset {
        let mut ruleset = Ruleset::default();
        let mut table = "";
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if let Some(name) = line.strip_prefix('*') {
                table = name;
                ruleset.tables.entry(name.to_owned()).or_default();
            } else if let Some((name, _)) =
                line.strip_prefix("# Table `").and_then(|rest| rest.split_once("' is incomp"))
            {
                ruleset.incompatible.push(name.to_owned());
            } else if let Some(chains) = ruleset.tables.get_mut(table) {
                add_line(chains, line);
            }
        }
        ruleset
    }

    /// Fails for a table whose rules cannot be known.
    pub fn check_table(&self, table: &str) -> CallResult<()> {
        if self.incompatible.iter().any(|name| name == table) {
            return fail(format!("The table {table} holds rules of nft that iptables cannot read"));
        }
        if !self.tables.contains_key(table) && built_in_chains(table).is_none() {
            return fail(format!("iptables has no table '{table}'"));
        }
        Ok(())
    }

    pub fn chains(&self, table: &str) -> IndexMap<String, Chain> {
        self.tables.get(table).cloned().unwrap_or_else(|| untouched_table(table))
    }

    pub fn chains_mut(&mut self, table: &str) -> &mut IndexMap<String, Chain> {
        self.tables.entry(table.to_owned()).or_insert_with(|| untouched_table(table))
    }

    pub fn chain(&self, table: &str, name: &str) -> Option<Chain> {
        match self.tables.get(table) {
            Some(chains) => chains.get(name).cloned(),
            None => untouched_table(table).swap_remove(name),
        }
    }

    /// Whether both filter alike. Counters, and the order of tables and chains, do not count.
    pub fn resembles(&self, other: &Ruleset) -> bool {
        self.is_within(other) && other.is_within(self)
    }

    fn is_within(&self, other: &Ruleset) -> bool {
        let are_alike = |ours: &Chain, theirs: &Chain| {
            ours.policy == theirs.policy
                && ours.rules.len() == theirs.rules.len()
                && ours.rules.iter().zip(&theirs.rules).all(|(our, their)| our.resembles(their))
        };
        self.tables.iter().all(|(table, chains)| {
            chains.iter().all(|(name, ours)| match other.tables.get(table).and_then(|chains| chains.get(name)) {
                Some(theirs) => are_alike(ours, theirs),
                None => ours.is_untouched(),
            })
        })
    }

    /// What `iptables-save` would print, without its comments and counters.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for (table, chains) in &self.tables {
            let _ = writeln!(text, "*{table}");
            for (name, chain) in chains {
                let _ = writeln!(text, ":{name} {} [0:0]", chain.policy.as_deref().unwrap_or(NO_POLICY));
            }
            for (name, chain) in chains {
                text.extend(chain.rules.iter().map(|rule| format!("-A {name} {rule}\n")));
            }
            text.push_str("COMMIT\n");
        }
        text
    }

    /// As `iptables.get_rules` returns it.
    pub fn to_map(&self) -> Map {
        let of_table = |chains: &IndexMap<String, Chain>| -> Map {
            chains.iter().map(|(name, chain)| (name, chain_to_map(chain))).collect()
        };
        self.tables.iter().map(|(table, chains)| (table, of_table(chains))).collect()
    }

    /// As `iptables.get_policy` returns it.
    pub fn policy(&self, table: &str, name: &str) -> Option<String> {
        Some(self.chain(table, name)?.policy.unwrap_or_else(|| NO_POLICY.to_owned()))
    }
}

fn add_line(chains: &mut IndexMap<String, Chain>, line: &str) -> Option<()> {
    if let Some(declaration) = line.strip_prefix(':') {
        let mut fields = declaration.split_whitespace();
        let name = fields.next()?;
        let policy = fields.next().filter(|policy| *policy != NO_POLICY).map(str::to_owned);
        let counters = fields.next().unwrap_or("[0:0]").trim_matches(['[', ']']);
        let (packets, bytes) = counters.split_once(':')?;
        chains.insert(
            name.to_owned(),
            Chain { policy, packets: packets.into(), bytes: bytes.into(), ..Chain::default() },
        );
        return Some(());
    }
    // `iptables-save --counters` puts a rule's counters before it.
    let line = if line.starts_with('[') { line.split_once("] ")?.1 } else { line };
    let appended = line.strip_prefix("-A ")?;
    let (name, rule) = appended.split_once(' ').unwrap_or((appended, ""));
    // Another program's comment may go on in the next line. The rule still has to keep its place.
    let rule = Rule::parse(rule).unwrap_or_else(|| Rule(vec![rule.to_owned()]));
    chains.get_mut(name)?.rules.push(rule);
    Some(())
}

fn chain_to_map(chain: &Chain) -> Map {
    let rules: Vec<Map> = chain.rules.iter().map(Rule::to_map).collect();
    let commented = |rule: &Map| Some((rule.get("comment")?.as_list()?.first()?.clone(), rule.clone()));
    let by_comment: Map = rules.iter().filter_map(commented).collect();
    map! {
        "policy" => chain.policy.as_deref().unwrap_or(NO_POLICY),
        "packet count" => &chain.packets,
        "byte count" => &chain.bytes,
        "rules" => rules,
        "rules_comment" => by_comment,
    }
}

#[cfg(test)]
mod tests {
    use natron_value::yaml;

    use super::*;

    const SAVED: &str = "# Generated\n*filter\n:INPUT DROP [3:120]\n:web - [0:0]\n\
        -A INPUT ! -s 10.0.0.0/8 -p tcp -m tcp --dport 80 -m comment --comment \"to web\" -j web\nCOMMIT\n";

    #[test]
    fn rules_are_returned_in_salts_shape() {
        let rule = "{source: ['! 10.0.0.0/8'], protocol: [tcp], match: [tcp, comment], destination_port: ['80'], \
            comment: [to web], jump: [web]}";
        let input = format!(
            "{{policy: DROP, packet count: '3', byte count: '120', rules: [{rule}], rules_comment: {{to web: {rule}}}}}"
        );
        let tables = Ruleset::parse(SAVED).to_map();
        assert_eq!(tables.get("filter").unwrap().get("INPUT"), Some(&yaml::load(&input).unwrap()));
    }

    #[test]
    fn counters_and_unused_tables_make_no_difference() {
        let saved = Ruleset::parse(SAVED);
        let later = SAVED.replace("3:120", "9:999").replace('\n', "\r\n") + "*raw\n:OUTPUT ACCEPT [0:0]\nCOMMIT";
        assert!(saved.resembles(&Ruleset::parse(&later)));
        assert!(saved.resembles(&Ruleset::parse(&saved.to_text())));
        assert!(!saved.resembles(&Ruleset::parse(&SAVED.replace("DROP", "ACCEPT"))));
        assert!(!saved.resembles(&Ruleset::parse(&SAVED.replace("80", "81"))));
    }

    #[test]
    fn a_table_that_iptables_cannot_list_is_not_empty() {
        let ruleset = Ruleset::parse("# Table `filter' is incompatible, use 'nft' tool.\n");
        assert!(ruleset.check_table("filter").is_err());
        assert!(ruleset.check_table("nat").is_ok());
    }
}
