//! Which minions an address means, for the page and for its export.

use std::collections::HashSet;

use natron_model::history::{FailureCause, FleetStatus, MinionStatus, Status};
use natron_model::target::Target;
use natron_model::{Call, ContentHash};

use crate::access::Rights;
use crate::console::address::Fields;
use crate::console::page::Shown;
use crate::console::visitor::Visitor;
use crate::console::widgets::Badge;
use crate::status;

pub struct Selection {
    pub rights: Rights,
    pub target: Option<Target>,
    pub status: FleetStatus,
}

impl Selection {
    pub async fn of(visitor: &Visitor) -> Shown<Selection> {
        let target = visitor.here.query.target()?;
        let rights = visitor.rights_for(&Call::new("fleet.status")).await?;
        let ids = status::minions_for(visitor.master(), &visitor.user, &rights, target.as_ref()).await?;
        let status = status::report(visitor.master(), &rights, ids).await?;
        Ok(Selection { rights, target, status })
    }

    /// Those of the chosen status or cause. What needs attention comes first.
    pub fn listed(&self, query: &Fields) -> Vec<&MinionStatus> {
        let mut listed: Vec<_> = self.status.minions.iter().collect();
        if let Some(word) = query.get("status") {
            listed.retain(|minion| minion.status.name() == word || word == Badge::OFFLINE.word && !minion.connected);
        }
        if let Some(key) = query.get("cause") {
            let groups = self.status.failures.iter().filter(|group| cause_key(&group.cause) == key);
            let ids: HashSet<_> = groups.flat_map(|group| &group.minions).collect();
            listed.retain(|minion| ids.contains(&minion.id));
        }
        listed.sort_by_key(|minion| (minion.status != Status::Failed, minion.status, minion.connected));
        listed
    }
}

/// Names a cause in an address.
pub fn cause_key(cause: &FailureCause) -> String {
    hex::encode(&ContentHash::of(format!("{cause:?}").as_bytes()).0[..6])
}
