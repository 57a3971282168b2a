//! Watching tables and chains for drift, and putting a table back.

use natron_engine::{Actor, Findable, Resource, Restorable};
use natron_host::{Command, View};
use natron_model::{CallResult, FromArgument, MinionView, ResourceId};
use natron_value::{Map, map};
use serde::Deserialize;

use super::client::{ChainName, NFT, TableName};
use super::syntax::Family;

fn table_at(family: &str, name: &str) -> Option<TableName> {
    Some(TableName { family: Family::from_value(family.into()).ok()?, name: name.to_owned() })
}

impl Findable for ChainName {
    const KIND: &'static str = "nftables_chain";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<ChainName> {
        let (family, table) = id.scope.as_ref()?.split_once(' ')?;
        Some(ChainName { table: table_at(family, table)?, name: id.name.clone() })
    }
}

impl Findable for TableName {
    const KIND: &'static str = "nftables_table";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<TableName> {
        table_at(id.scope.as_ref()?, &id.name)
    }
}

#[derive(Deserialize)]
pub struct SavedTable {
    /// As `nft` lists it, with the elements of its sets.
    listing: String,
}

impl Restorable for TableName {
    type Snapshot = SavedTable;

    fn snapshot(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<Map>> {
        if self.read(view, minion)?.is_none() {
            return Ok(None);
        }
        let listing = view.query_tool(NFT, &["--stateless", "list", "table", self.family.keyword, &self.name])?;
        Ok(Some(map! { "listing" => listing }))
    }

    /// In one transaction. The table is added first, so that there is one to delete.
    fn restore(&self, wanted: Option<SavedTable>, actor: &mut Actor<'_>) -> CallResult<()> {
        let listing = wanted.map(|saved| saved.listing).unwrap_or_default();
        let script = format!("add table {0}\ndelete table {0}\n{listing}\n", self.path());
        actor.host.run(&Command::tool(NFT).args(["--file", "-"]).stdin(script))?.checked()?;
        Ok(())
    }
}
