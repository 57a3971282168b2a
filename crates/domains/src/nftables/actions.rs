//! The changes that states make to the ruleset, and saving it.

use std::path::PathBuf;
use std::sync::Arc;

use natron_engine::{Action, Actor, Observer, Resources, Simulator, fail};
use natron_host::fs::{Attributes, Links};
use natron_host::{Host, View};
use natron_model::{CallResult, Undo};

use super::client::{self, ChainName, Kernel, NFT, PlacedRule, TableName};
use super::ruleset::{Base, Chain, ListedRule, Ruleset, Table};
use super::syntax::{Name, Priority, essence};
use crate::file::actions::WriteFile;

pub enum Change {
    AddTable(TableName),
    DeleteTable(TableName),
    FlushTable(TableName),
    /// A base chain comes with its hook.
    AddChain(ChainName, Option<String>),
    DeleteChain(ChainName),
    FlushChain(ChainName),
    SetPolicy(ChainName, Base),
    AddRule(PlacedRule, Place),
    DeleteRules(ChainName, Vec<ListedRule>),
}

#[derive(Clone, Copy)]
pub enum Place {
    Top,
    /// Before the rule with this handle.
    Before(u64),
    End,
}

impl Place {
    /// A position is a rule's handle. No rule has the handle 1, since its chain was made before it.
    pub fn at(position: Option<u64>) -> Place {
        position.filter(|handle| *handle > 1).map_or(Place::Top, Place::Before)
    }
}

/// The declaration that makes a chain a base chain.
pub fn hook_of(kind: Option<Name>, hook: Option<Name>, priority: Option<Priority>) -> CallResult<Option<String>> {
    match (kind, hook, priority) {
        (Some(Name(kind)), Some(Name(hook)), Some(Priority(priority))) => {
            Ok(Some(format!("type {kind} hook {hook} priority {priority}")))
        }
        (None, None, None) => Ok(None),
        _ => fail("Table_type, hook, and priority required."),
    }
}

impl Change {
    pub fn run(&self, host: &Host) -> CallResult<()> {
        let script = match self {
            Change::AddTable(table) => format!("add table {}", table.path()),
            Change::DeleteTable(table) => format!("delete table {}", table.path()),
            Change::FlushTable(table) => format!("flush table {}", table.path()),
            Change::AddChain(chain, None) => format!("add chain {}", chain.path()),
            Change::AddChain(chain, Some(hook)) => format!("add chain {} {{ {hook}; }}", chain.path()),
            Change::DeleteChain(chain) => format!("flush chain {0}; delete chain {0}", chain.path()),
            Change::FlushChain(chain) => format!("flush chain {}", chain.path()),
            Change::SetPolicy(chain, Base { hook, policy }) => {
                format!("add chain {} {{ {hook}; policy {policy}; }}", chain.path())
            }
            Change::AddRule(PlacedRule { chain, rule, .. }, place) => match place {
                Place::Top => format!("insert rule {} {rule}", chain.path()),
                Place::Before(handle) => format!("insert rule {} position {handle} {rule}", chain.path()),
                Place::End => format!("add rule {} {rule}", chain.path()),
            },
            Change::DeleteRules(chain, rules) => {
                let handles = rules.iter().filter_map(|rule| rule.handle);
                handles.map(|handle| format!("delete rule {} handle {handle};", chain.path())).collect()
            }
        };
        client::run(host, &script)
    }

    fn make_in(&self, ruleset: &mut Ruleset) {
        fn table_of<'r>(ruleset: &'r mut Ruleset, table: &TableName) -> &'r mut Table {
            ruleset.0.entry(table.path()).or_default()
        }
        fn chain_of<'r>(ruleset: &'r mut Ruleset, chain: &ChainName) -> &'r mut Chain {
            table_of(ruleset, &chain.table).chains.entry(chain.name.clone()).or_default()
        }
        match self {
            Change::AddTable(table) => *table_of(ruleset, table) = Table::default(),
            Change::DeleteTable(table) => drop(ruleset.0.shift_remove(&table.path())),
            Change::FlushTable(table) => {
                table_of(ruleset, table).chains.values_mut().for_each(|chain| chain.rules.clear())
            }
            Change::AddChain(chain, hook) => {
                chain_of(ruleset, chain).base = hook.clone().map(|hook| Base { hook, policy: "accept".to_owned() });
            }
            Change::DeleteChain(chain) => drop(table_of(ruleset, &chain.table).chains.shift_remove(&chain.name)),
            Change::FlushChain(chain) => chain_of(ruleset, chain).rules.clear(),
            Change::SetPolicy(chain, base) => chain_of(ruleset, chain).base = Some(base.clone()),
            Change::AddRule(placed, place) => {
                let rules = &mut chain_of(ruleset, &placed.chain).rules;
                let index = match place {
                    Place::Top => 0,
                    Place::Before(handle) => rules.iter().position(|rule| rule.handle == Some(*handle)).unwrap_or(0),
                    Place::End => rules.len(),
                };
                rules.insert(index, ListedRule { text: placed.printed.clone(), handle: None });
            }
            Change::DeleteRules(chain, doomed) => {
                let is_doomed = |rule: &ListedRule| {
                    doomed.iter().any(|other| other.handle == rule.handle && other.text == rule.text)
                };
                chain_of(ruleset, chain).rules.retain(|rule| !is_doomed(rule));
            }
        }
    }
}

impl Action for Change {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        match self {
            Change::AddTable(table) | Change::DeleteTable(table) | Change::FlushTable(table) => {
                Resources::of(table.clone())
            }
            Change::AddChain(chain, _)
            | Change::DeleteChain(chain)
            | Change::FlushChain(chain)
            | Change::SetPolicy(chain, _)
            | Change::DeleteRules(chain, _) => Resources::of(chain.clone()),
            Change::AddRule(placed, _) => Resources::of(placed.clone()),
        }
    }

    fn undo(&self) -> Undo {
        match self {
            Change::AddTable(_) | Change::AddChain(..) | Change::SetPolicy(..) | Change::AddRule(..) => Undo::Exact,
            Change::DeleteTable(_) => Undo::best_effort("the elements of its sets and its counters are lost"),
            _ => Undo::best_effort("the rules can be put back, but not their counters and handles"),
        }
    }

    fn saved(&self, _: &View) -> Option<Resources> {
        let table = match self {
            Change::AddTable(table) | Change::DeleteTable(table) | Change::FlushTable(table) => table,
            Change::AddChain(chain, _)
            | Change::DeleteChain(chain)
            | Change::FlushChain(chain)
            | Change::SetPolicy(chain, _)
            | Change::DeleteRules(chain, _)
            | Change::AddRule(PlacedRule { chain, .. }, _) => &chain.table,
        };
        Some(Resources::of(table.clone()))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let mut ruleset = Arc::unwrap_or_clone(Kernel::current(simulator.state)?);
        self.make_in(&mut ruleset);
        simulator.set(&Kernel, Arc::new(ruleset));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}

/// Replaces a file with the tables of all families.
#[derive(Clone)]
pub struct SaveRuleset {
    pub path: PathBuf,
}

impl SaveRuleset {
    /// A folder stands for a file in it.
    pub fn new(path: Option<PathBuf>, is_dir: impl Fn(&PathBuf) -> CallResult<bool>) -> CallResult<SaveRuleset> {
        let path = path.unwrap_or_else(|| "/etc/nftables".into());
        Ok(SaveRuleset { path: if is_dir(&path)? { path.join("salt-all-in-one.nft") } else { path } })
    }

    pub fn text(view: &View) -> CallResult<String> {
        Ok(format!("#! nft -f\n\n{}", view.query_tool(NFT, &["--stateless", "list", "ruleset"])?))
    }

    /// Whether the file has other chains or rules than the kernel.
    pub fn is_needed(&self, state: Observer<'_>) -> CallResult<bool> {
        let saved = state.disk().read_for_edit(&self.path)?.unwrap_or_default();
        let saved = Ruleset::parse(&String::from_utf8_lossy(&saved));
        let lines = |ruleset: &Ruleset| ruleset.to_text().lines().map(essence).collect::<Vec<_>>();
        Ok(lines(&saved) != lines(&*Kernel::current(state)?))
    }

    fn writing(&self, text: String) -> WriteFile {
        WriteFile { path: self.path.clone(), content: text.into(), attributes: Attributes::KEEP, links: Links::Follow }
    }
}

impl Action for SaveRuleset {
    type Output = ();

    /// The file action that it applies keeps the record.
    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.writing(Kernel::current(simulator.state)?.to_text()).simulate(simulator)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        actor.apply(self.writing(SaveRuleset::text(actor.host)?))
    }
}
