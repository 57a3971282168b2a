//! Asking and telling `nft`, and the resources that it holds.

use std::sync::Arc;

use natron_engine::{Observer, Resource, fail};
use natron_host::{Command, Host, View};
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, Value, map};

use super::ruleset::{Chain, ListedRule, Ruleset, Table};
use super::syntax::{Family, Name, Rule, essence, targets};

pub const NFT: &str = "nft";

/// Runs a script as one transaction.
pub fn run(host: &Host, script: &str) -> CallResult<()> {
    host.run(&Command::tool(NFT).args(["--", script]))?.checked()?;
    Ok(())
}

/// All tables of all families. This is what a dry run simulates.
pub struct Kernel;

impl Kernel {
    pub fn live(view: &View) -> CallResult<Arc<Ruleset>> {
        let list = || view.query_tool(NFT, &["--handle", "--stateless", "--terse", "list", "ruleset"]);
        Ok(view.cached(|| list().map(|text| Ruleset::parse(&text)))?)
    }

    /// The rules as the earlier states of a dry run would have left them.
    pub fn current(state: Observer<'_>) -> CallResult<Arc<Ruleset>> {
        match state.simulated(&Kernel).flatten() {
            Some(ruleset) => Ok(ruleset),
            None if state.awaits_program(NFT) => Ok(Arc::default()),
            None => Kernel::live(state.view),
        }
    }
}

impl Resource for Kernel {
    type State = Arc<Ruleset>;

    fn id(&self) -> ResourceId {
        ResourceId::new("nftables", "ruleset")
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Arc<Ruleset>>> {
        Kernel::live(view).map(Some)
    }

    fn describe(_: &View, ruleset: &Arc<Ruleset>) -> Map {
        map! { "rules" => ruleset.to_text() }
    }
}

#[derive(Clone)]
pub struct TableName {
    pub family: Family,
    pub name: String,
}

impl TableName {
    pub fn new(family: Family, name: Name) -> TableName {
        TableName { family, name: name.0 }
    }

    pub fn chain(&self, name: Name) -> ChainName {
        ChainName { table: self.clone(), name: name.0 }
    }

    /// How commands and listings name it.
    pub fn path(&self) -> String {
        format!("{} {}", self.family.keyword, self.name)
    }

    /// How reports name it.
    pub fn shown(&self) -> String {
        format!("{} in family {}", self.name, self.family)
    }

    /// An error is Salt's sentence for a table that is missing.
    pub fn find<'r>(&self, ruleset: &'r Ruleset) -> Result<&'r Table, String> {
        ruleset.0.get(&self.path()).ok_or_else(|| format!("Table {} does not exist", self.shown()))
    }
}

impl Resource for TableName {
    type State = Table;

    fn id(&self) -> ResourceId {
        ResourceId::new("nftables_table", &self.name).within(self.family.keyword)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Table>> {
        Ok(self.find(&*Kernel::live(view)?).ok().cloned())
    }

    fn describe(_: &View, table: &Table) -> Map {
        map! { "objects" => &table.objects, "chains" => table.to_text() }
    }
}

#[derive(Clone)]
pub struct ChainName {
    pub table: TableName,
    pub name: String,
}

impl ChainName {
    pub fn path(&self) -> String {
        format!("{} {}", self.table.path(), self.name)
    }

    pub fn shown(&self) -> String {
        format!("{} in table {}", self.name, self.table.shown())
    }

    /// An error is Salt's sentence for a table or a chain that is missing.
    pub fn find<'r>(&self, ruleset: &'r Ruleset) -> Result<&'r Chain, String> {
        let chain = self.table.find(ruleset)?.chains.get(&self.name);
        chain.ok_or_else(|| format!("Chain {} does not exist", self.shown()))
    }

    /// The chain's copies of a rule that nft has printed.
    pub fn copies<'r>(&self, ruleset: &'r Ruleset, printed: &str) -> Vec<&'r ListedRule> {
        let wanted = essence(printed);
        let rules = self.find(ruleset).into_iter().flat_map(|chain| &chain.rules);
        rules.filter(|rule| essence(&rule.text) == wanted).collect()
    }

    /// A rule as nft would list it.
    ///
    /// nft has no way to ask for a rule, and lists one in other words than it was given in. So the rule is added to a
    /// bare copy of the table in a network namespace of its own, which ends with the command and sees no packet.
    pub fn printed(&self, view: &View, ruleset: &Ruleset, rule: &Rule) -> CallResult<String> {
        let objects = self.table.find(ruleset).map_or("", |table| &table.objects);
        let mut script = format!("table {} {{\n{objects}}}\n", self.table.path());
        for chain in targets(&rule.to_string()).iter().chain([&self.name]) {
            script += &format!("add chain {} {chain}\n", self.table.path());
        }
        let addition = format!("add rule {} ", self.path());
        script += &format!("{addition}{rule}\n");
        let command = Command::tool("unshare").args(["--net", NFT, "--stateless", "--echo", "--file", "-"]);
        let echoed = view.query(&command.stdin(script))?.checked()?;
        match echoed.lines().find_map(|line| line.strip_prefix(&addition)) {
            Some(printed) => Ok(printed.trim().to_owned()),
            None => fail(format!("nft did not take '{rule}' for a rule")),
        }
    }
}

impl Resource for ChainName {
    type State = Chain;

    fn id(&self) -> ResourceId {
        ResourceId::new("nftables_chain", &self.name).within(self.table.path())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Chain>> {
        Ok(self.find(&*Kernel::live(view)?).ok().cloned())
    }

    fn describe(_: &View, chain: &Chain) -> Map {
        let base = chain.base.as_ref();
        map! {
            "hook" => base.map(|base| &base.hook),
            "policy" => base.map(|base| &base.policy),
            "rules" => chain.rules.iter().map(|rule| &rule.text).collect::<Value>(),
        }
    }
}

/// One rule of a chain, wherever it stands there.
#[derive(Clone)]
pub struct PlacedRule {
    pub chain: ChainName,
    pub rule: Rule,
    /// What [`ChainName::printed`] gave.
    pub printed: String,
}

impl PlacedRule {
    pub fn id_of(chain: &ChainName, rule: &Rule) -> ResourceId {
        ResourceId::new("nftables_rule", rule.to_string()).within(chain.path())
    }
}

impl Resource for PlacedRule {
    /// Its handle.
    type State = Option<u64>;

    fn id(&self) -> ResourceId {
        PlacedRule::id_of(&self.chain, &self.rule)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Option<u64>>> {
        Ok(self.chain.copies(&*Kernel::live(view)?, &self.printed).first().map(|rule| rule.handle))
    }

    fn describe(_: &View, handle: &Option<u64>) -> Map {
        map! { "handle" => *handle }
    }
}
