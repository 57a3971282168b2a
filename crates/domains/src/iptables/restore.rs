//! Watching chains and rules for drift, and putting a chain back.

use natron_engine::{Actor, Findable, Restorable};
use natron_host::{Command, View};
use natron_model::{CallResult, FromArgument, MinionView, ResourceId};
use serde::Deserialize;

use super::client::{ChainName, Family, PlacedRule};
use super::rule::Rule;

fn chain_at(family: &str, table: &str, name: &str) -> Option<ChainName> {
    Some(ChainName { family: Family::from_value(family.into()).ok()?, table: table.to_owned(), name: name.to_owned() })
}

impl Findable for PlacedRule {
    const KIND: &'static str = "iptables_rule";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<PlacedRule> {
        let [family, table, name] = id.scope.as_ref()?.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(PlacedRule { chain: chain_at(family, table, name)?, rule: Rule::parse(&id.name)? })
    }
}

impl Findable for ChainName {
    const KIND: &'static str = "iptables_chain";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<ChainName> {
        let (family, table) = id.scope.as_ref()?.split_once(' ')?;
        chain_at(family, table, &id.name)
    }
}

#[derive(Deserialize)]
pub struct SavedChain {
    policy: Option<String>,
    rules: Vec<String>,
}

impl Restorable for ChainName {
    type Snapshot = SavedChain;

    /// In one transaction, so that no packet meets half a chain.
    fn restore(&self, wanted: Option<SavedChain>, actor: &mut Actor<'_>) -> CallResult<()> {
        let ChainName { family, table, name } = self;
        let lines = match wanted {
            None => format!("-F {name}\n-X {name}\n"),
            Some(SavedChain { policy, rules }) => {
                let rules: String = rules.iter().map(|rule| format!("-A {name} {rule}\n")).collect();
                format!(":{name} {} [0:0]\n-F {name}\n{rules}", policy.as_deref().unwrap_or("-"))
            }
        };
        let restore = Command::tool(format!("{}-restore", family.program())).args(["--wait", "--noflush"]);
        actor.host.run(&restore.stdin(format!("*{table}\n{lines}COMMIT\n")))?.checked()?;
        Ok(())
    }
}
