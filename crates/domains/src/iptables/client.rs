//! Asking and telling the iptables programs.

use std::fmt;
use std::sync::Arc;

use natron_engine::{Observer, Resource};
use natron_host::{Command, Host, View};
use natron_model::{CallError, CallResult, FromArgument, MinionView, ResourceId};
use natron_value::{Map, Value, map};

use super::rule::Rule;
use super::ruleset::{Chain, Ruleset};

/// As a resource, a family stands for all of its tables. That is what a dry run simulates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Ipv4,
    Ipv6,
}

impl FromArgument for Family {
    const EXPECTS: &'static str = "ipv4 or ipv6";

    fn from_value(value: Value) -> Result<Family, String> {
        match String::from_value(value)?.to_lowercase().as_str() {
            "ipv4" => Ok(Family::Ipv4),
            "ipv6" => Ok(Family::Ipv6),
            _ => Err("must be ipv4 or ipv6".to_owned()),
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Family::Ipv4 { "ipv4" } else { "ipv6" })
    }
}

/// A run caches one value of each type, so each family has a type of its own.
struct Listed<const IS_IPV6: bool>(Arc<Ruleset>);

impl Family {
    pub fn program(self) -> &'static str {
        if self == Family::Ipv4 { "iptables" } else { "ip6tables" }
    }

    /// The output of `iptables-save`.
    pub fn dump(self, view: &View) -> CallResult<String> {
        Ok(view.query_tool(&format!("{}-save", self.program()), &[])?)
    }

    /// The kernel's rules.
    pub fn live(self, view: &View) -> CallResult<Arc<Ruleset>> {
        let list = || self.dump(view).map(|text| Arc::new(Ruleset::parse(&text)));
        Ok(match self {
            Family::Ipv4 => view.cached(|| list().map(Listed::<false>))?.0.clone(),
            Family::Ipv6 => view.cached(|| list().map(Listed::<true>))?.0.clone(),
        })
    }

    /// The rules as the earlier states of a dry run would have left them.
    pub fn current(self, state: Observer<'_>) -> CallResult<Arc<Ruleset>> {
        match state.simulated(&self).flatten() {
            Some(ruleset) => Ok(ruleset),
            None if state.awaits_program(self.program()) => Ok(Arc::default()),
            None => self.live(state.view),
        }
    }

    /// The start of a command, as Salt shows it in comments.
    pub fn shown_command(self, view: &View, table: &str) -> String {
        let program = view.which(self.program()).unwrap_or_else(|| self.program().into());
        format!("{} --wait -t {table}", program.display())
    }
}

impl Resource for Family {
    type State = Arc<Ruleset>;

    fn id(&self) -> ResourceId {
        ResourceId::new("iptables", self.to_string())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Arc<Ruleset>>> {
        self.live(view).map(Some)
    }

    fn describe(_: &View, ruleset: &Arc<Ruleset>) -> Map {
        map! { "rules" => ruleset.to_text() }
    }
}

/// The name of a table, a chain or a policy. It can never be taken for an option.
#[derive(Clone)]
pub struct Name(pub String);

impl FromArgument for Name {
    const EXPECTS: &'static str = "a name";

    fn from_value(value: Value) -> Result<Name, String> {
        let name = String::from_value(value)?;
        let is_odd = |c: char| c.is_whitespace() || c.is_control() || "\"'\\".contains(c);
        if name.is_empty() || name.starts_with(['-', '!']) || name.contains(is_odd) {
            return Err("must be one word without quotes, and must not begin with - or !".to_owned());
        }
        Ok(Name(name))
    }
}

/// Names one chain.
#[derive(Clone, PartialEq)]
pub struct ChainName {
    pub family: Family,
    pub table: String,
    pub name: String,
}

/// What `iptables --check` says of a rule.
pub enum Presence {
    Present,
    Absent,
    /// The rule is sound, but the kernel has no chain or target of the name that it jumps to.
    LacksTarget(CallError),
    Invalid(CallError),
}

impl ChainName {
    pub fn new(family: Family, table: Name, chain: Name) -> ChainName {
        ChainName { family, table: table.0, name: chain.0 }
    }

    fn command(&self, operation: &str, words: &[String]) -> Command {
        Command::tool(self.family.program()).args(["--wait", "-t", &self.table, operation, &self.name]).args(words)
    }

    /// Runs one of iptables' operations, such as `-A`, on the chain.
    pub fn run(&self, host: &Host, operation: &str, words: &[String]) -> CallResult<()> {
        host.run(&self.command(operation, words))?.checked()?;
        Ok(())
    }

    pub fn look_for(&self, view: &View, rule: &Rule) -> CallResult<Presence> {
        const NO_SUCH_RULE: i32 = 1;
        const BAD_PARAMETER: i32 = 2;
        let check = |rule: &Rule| view.query(&self.command("-C", &rule.0));
        let output = check(rule)?;
        let code = output.code;
        let error = match output.checked() {
            Ok(_) => return Ok(Presence::Present),
            Err(error) => CallError::from(error),
        };
        match (code, rule.returning()) {
            (NO_SUCH_RULE, _) => Ok(Presence::Absent),
            (BAD_PARAMETER, Some(sound)) if check(&sound)?.code != BAD_PARAMETER => Ok(Presence::LacksTarget(error)),
            (BAD_PARAMETER, _) => Ok(Presence::Invalid(error)),
            _ => Err(error),
        }
    }

    /// Whether the kernel has the rule. One that iptables does not understand is an error.
    pub fn holds(&self, view: &View, rule: &Rule) -> CallResult<bool> {
        match self.look_for(view, rule)? {
            Presence::Present => Ok(true),
            Presence::Absent | Presence::LacksTarget(_) => Ok(false),
            Presence::Invalid(error) => Err(error),
        }
    }

    pub fn in_ruleset(&self, ruleset: &Ruleset) -> CallResult<Option<Chain>> {
        ruleset.check_table(&self.table)?;
        Ok(ruleset.chain(&self.table, &self.name))
    }

    pub fn missing(&self) -> String {
        format!("There is no chain {} in the table {} for {}", self.name, self.table, self.family)
    }
}

impl Resource for ChainName {
    type State = Chain;

    fn id(&self) -> ResourceId {
        ResourceId::new("iptables_chain", &self.name).within(format!("{} {}", self.family, self.table))
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Chain>> {
        self.in_ruleset(&*self.family.live(view)?)
    }

    fn describe(_: &View, chain: &Chain) -> Map {
        let rules: Value = chain.rules.iter().map(Rule::to_string).collect();
        map! { "policy" => chain.policy.clone(), "rules" => rules }
    }
}

/// One rule of a chain, wherever it stands there.
#[derive(Clone)]
pub struct PlacedRule {
    pub chain: ChainName,
    pub rule: Rule,
}

impl Resource for PlacedRule {
    type State = ();

    fn id(&self) -> ResourceId {
        let ChainName { family, table, name } = &self.chain;
        ResourceId::new("iptables_rule", self.rule.to_string()).within(format!("{family} {table} {name}"))
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<()>> {
        Ok(matches!(self.chain.look_for(view, &self.rule)?, Presence::Present).then_some(()))
    }

    fn describe(_: &View, (): &()) -> Map {
        Map::new()
    }
}
