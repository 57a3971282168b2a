//! The grains by which each minion may be given secrets.

use natron_model::{ContentHash, MinionId};
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::pages::Pages;
use crate::sql::{Cell, Statement, cells, data, sql};
use crate::{Failure, Store, StoreError};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Approval {
    pub grains: Map,
    /// The grains for which it was last refused its pillar, unless its daemon has reported since.
    pub refused: Option<Map>,
    pub orders: Vec<GrainOrder>,
}

/// A change of a grain that the master has asked for, and that so needs no approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GrainOrder {
    /// The grain, and the keys within it.
    pub path: Vec<String>,
    pub change: GrainChange,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum GrainChange {
    /// Null also stands for the grain's removal.
    Set(Value),
    AddItem(Value),
    RemoveItem(Value),
}

#[derive(Clone, Debug)]
pub enum ApprovalWrite {
    /// Approves grains, unless the minion's accepted key has some.
    First(Map),
    Replace(Map),
    Refused(Option<Map>),
    /// Takes the place of an earlier order about the same grain or item.
    Order(GrainOrder),
    /// It has been carried out, or is withdrawn.
    EndOrder(GrainOrder),
}

impl GrainOrder {
    fn subject(&self) -> Result<Cell, Failure> {
        let item = match &self.change {
            GrainChange::Set(_) => None,
            GrainChange::AddItem(item) | GrainChange::RemoveItem(item) => Some(item),
        };
        Ok(Cell::Blob(ContentHash::of(&rmp_serde::to_vec(&(&self.path, item))?).0.to_vec()))
    }
}

impl ApprovalWrite {
    pub(crate) fn statement(&self, minion: &MinionId) -> Result<Statement, Failure> {
        // Approval belongs to the key, so that what outlives a deleted one cannot pass to the id's next holder.
        macro_rules! approve {
            ($condition:literal) => {
                concat!(
                    "INSERT INTO approved_grains (minion, public_key, grains)
                     SELECT minion, public_key, ?2 FROM keys WHERE minion = ?1 AND state = 'accepted'
                     ON CONFLICT (minion) DO UPDATE
                     SET public_key = excluded.public_key, grains = excluded.grains, refused = NULL ",
                    $condition
                )
            };
        }
        Ok(match self {
            ApprovalWrite::First(grains) => {
                sql!(approve!("WHERE approved_grains.public_key <> excluded.public_key"), minion, data(grains)?)
            }
            ApprovalWrite::Replace(grains) => sql!(approve!(""), minion, data(grains)?),
            ApprovalWrite::Refused(Some(grains)) => {
                sql!("UPDATE approved_grains SET refused = ?2 WHERE minion = ?1", minion, data(grains)?)
            }
            ApprovalWrite::Refused(None) => {
                sql!("UPDATE approved_grains SET refused = NULL WHERE minion = ?1 AND refused IS NOT NULL", minion)
            }
            ApprovalWrite::Order(order) => {
                let text = "INSERT INTO ordered_grains VALUES (?1, ?2, ?3)
                            ON CONFLICT (minion, subject) DO UPDATE SET grain_order = ?3";
                sql!(text, minion, order.subject()?, data(order)?)
            }
            ApprovalWrite::EndOrder(order) => {
                let text = "DELETE FROM ordered_grains WHERE minion = ?1 AND subject = ?2 AND grain_order = ?3";
                sql!(text, minion, order.subject()?, data(order)?)
            }
        })
    }
}

impl Store {
    /// The minions that have been refused secrets for their changed grains, by id.
    pub fn awaiting_approval(&self) -> Result<Vec<MinionId>, StoreError> {
        let query =
            "SELECT minion FROM approved_grains WHERE refused IS NOT NULL AND minion > ?1 ORDER BY minion LIMIT ?2";
        self.paged(Pages::of_small_rows(query, cells![]), |row| Ok(row.text(0)?.parse()?)).collect()
    }

    /// `None` until the minion's accepted key has come with grains.
    pub fn approval(&self, minion: &MinionId) -> Result<Option<Approval>, StoreError> {
        // One query, so that an order is never seen as gone while the grains are still those from before it.
        let query = "SELECT CAST(0 AS bigint), grains FROM approved_grains JOIN keys USING (minion, public_key)
                     WHERE minion = ?1 AND state = 'accepted'
                     UNION ALL SELECT 1, refused FROM approved_grains WHERE minion = ?1 AND refused IS NOT NULL
                     UNION ALL SELECT 2, grain_order FROM ordered_grains WHERE minion = ?1";
        let mut approval = Approval::default();
        let mut is_found = false;
        self.scan(sql!(query, minion), &mut |row| {
            match row.int(0)? {
                0 => {
                    approval.grains = row.data(1)?;
                    is_found = true;
                }
                1 => approval.refused = Some(row.data(1)?),
                _ => approval.orders.push(row.data(1)?),
            }
            Ok(())
        })?;
        Ok(is_found.then_some(approval))
    }
}
