//! `postgres_cluster`.

use std::path::Path;

use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_model::{CallResult, arguments};

use super::{creation, nothing_to_remove, removal};
use crate::postgres::objects::cluster::{ChangeCluster, Cluster, ClusterState, LIST_PROGRAM, new_cluster_of};

arguments! {
    /// Makes sure that one of Debian's clusters exists, without starting it. It fails if an existing one has another
    /// port or folder.
    pub struct Present for "postgres_cluster.present" {
        /// PostgreSQL's major version.
        version: String,
        /// The cluster.
        name: String,
        /// Its port. The default is the first free one from 5432.
        port: Option<u16>,
        /// The encoding of a new cluster.
        encoding: Option<String>,
        /// The locale of a new cluster.
        locale: Option<String>,
        /// The folder for its data.
        datadir: Option<String>,
        /// Whether the server's group may read a new cluster's data.
        allow_group_access: bool = false,
        /// Whether a new cluster keeps checksums of its data.
        data_checksums: bool = false,
        /// The size in megabytes of a new cluster's WAL segments.
        wal_segsize: Option<u32>,
    }

    /// Stops one of Debian's clusters, and removes it with all its data.
    pub struct Absent for "postgres_cluster.absent" {
        /// PostgreSQL's major version.
        version: String,
        /// The cluster.
        name: String,
    }
}

fn current(state: Observer<'_>, cluster: &Cluster) -> CallResult<Option<ClusterState>> {
    if state.awaits_program(LIST_PROGRAM) { Ok(state.simulated(cluster).flatten()) } else { state.current(cluster) }
}

/// The server's package makes the cluster `main` itself, unless its config says not to.
fn warn_of_package<'a>(state: Observer<'a>, proposal: Proposal<'a>) -> Proposal<'a> {
    match state.awaits_program(LIST_PROGRAM) {
        true => proposal.warn_in_preview("PostgreSQL is not installed yet. Its package may make a cluster of its own"),
        false => proposal,
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let cluster = Cluster::new(&args.version, &args.name)?;
    let label = cluster.label();
    let wanted = new_cluster_of!(args);
    let proposal = state.propose(|state| {
        let Some(current) = current(state, &cluster)? else {
            let action = ChangeCluster::Create(cluster.clone(), wanted.clone());
            return Ok(creation("Cluster", &label).proposal().then(action));
        };
        let ports = wanted.port.zip(current.port);
        let folders = wanted.datadir.as_ref().zip(current.datadir.as_ref());
        if ports.is_some_and(|(wanted, current)| wanted != current)
            || folders.is_some_and(|(wanted, current)| Path::new(wanted) != Path::new(current))
        {
            let comment = format!("Cluster {label} has wrong parameters which couldn't be changed on fly.");
            return Ok(Proposal::report(Outcome::failed(comment)));
        }
        Ok(Proposal::nothing(format!("Cluster {label} is already present")))
    });
    Ok(warn_of_package(state, proposal).about(&cluster))
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let cluster = Cluster::new(&args.version, &args.name)?;
    let label = format!("Cluster {}", cluster.label());
    let proposal = state.propose(|state| {
        let action = ChangeCluster::Drop { cluster: cluster.clone(), stop: true };
        Ok(match current(state, &cluster)? {
            Some(_) => removal(&label, &args.name).proposal().then(action),
            None => nothing_to_remove(&label),
        })
    });
    Ok(warn_of_package(state, proposal).about(&cluster))
}
