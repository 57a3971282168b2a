//! Several masters on one PostgreSQL database.

mod database;
mod failover;
mod leading;
mod one_record;
mod order;
mod shared_store;
mod storm;

use crate::harness::postgres::Postgres;
use crate::harness::{Fleet, json, wait_until};

/// Each master is a fleet of its own, with its own trees, and with the minions that try it first.
struct Cluster<const MASTERS: usize> {
    fleets: [Fleet; MASTERS],
    database: Postgres,
}

impl<const MASTERS: usize> Cluster<MASTERS> {
    fn plan(minions: [&[&str]; MASTERS], master_config: &str) -> Self {
        let database = Postgres::started();
        let fleets = minions.map(|ids| {
            Fleet::plan(ids).master_config(&format!("database: {}", database.url())).master_config(master_config)
        });
        let addresses = fleets.each_ref().map(address);
        for (index, (fleet, ids)) in fleets.iter().zip(minions).enumerate() {
            let masters = json!([&addresses[index..], &addresses[..index]].concat());
            ids.iter().for_each(|id| fleet.minion(id).configure(&format!("master: {masters}")));
        }
        Cluster { fleets, database }
    }

    fn with(minions: [&[&str]; MASTERS], master_config: &str) -> Self {
        Cluster::plan(minions, master_config).start(minions)
    }

    /// However slow the machine is, no minion moves to another master, and no master is taken for dead.
    fn steady(minions: [&[&str]; MASTERS], master_config: &str) -> Self {
        let cluster = Cluster::plan(minions, &format!("heartbeat_interval: 20\n{master_config}"));
        for (fleet, ids) in cluster.fleets.iter().zip(minions) {
            ids.iter().for_each(|id| fleet.minion(id).configure(&format!("master: {}", address(fleet))));
        }
        cluster.start(minions)
    }

    fn start(self, minions: [&[&str]; MASTERS]) -> Self {
        let fleets = self.fleets.map(Fleet::start);
        // A master lists its own minion before the commit that tells the others.
        fleets.iter().for_each(|fleet| fleet.wait_up(&minions.concat()));
        Cluster { fleets, database: self.database }
    }
}

fn address(fleet: &Fleet) -> String {
    format!("127.0.0.1:{}", fleet.port)
}

#[track_caller]
fn wait_until_held(fleet: &Fleet, minion: &str) {
    wait_until(&format!("{} holds {minion}", address(fleet)), || {
        let masters = fleet.run_json(&["manage.masters"]);
        let is_own = |name: &String| name.ends_with(&format!(":{}", fleet.port));
        let mut own = masters.as_object().into_iter().flatten().filter(|(name, _)| is_own(name));
        own.any(|(_, master)| master["minions"].as_array().unwrap().contains(&json!(minion)))
    });
}
