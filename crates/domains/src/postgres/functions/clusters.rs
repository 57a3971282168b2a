//! Functions on Debian's clusters.

use natron_engine::{Context, Resource};
use natron_model::{CallResult, Registry, arguments};
use natron_value::{Map, Value, map};

use crate::postgres::objects::cluster::{self, ChangeCluster, Cluster, LIST_PROGRAM, Listed, new_cluster_of};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list).add(exists).add(create).add(remove);
}

arguments! {
    /// Lists Debian's clusters, such as `15/main`.
    #[nature(read_only, needs_program(LIST_PROGRAM))]
    struct List for "postgres.cluster_list" {
        /// Whether to return each with its port, status, user, folder and log.
        verbose: bool = false,
    }

    /// Tells whether one of Debian's clusters exists.
    #[nature(read_only, needs_program(LIST_PROGRAM))]
    struct Exists for "postgres.cluster_exists" {
        /// PostgreSQL's major version.
        version: String,
        /// The cluster.
        name: String = "main",
    }

    /// Creates one of Debian's clusters without starting it, and returns what the tool printed.
    #[nature(needs_program(LIST_PROGRAM))]
    struct Create for "postgres.cluster_create" {
        /// PostgreSQL's major version.
        version: String,
        /// The cluster.
        name: String = "main",
        /// Its port. The default is the first free one from 5432.
        port: Option<u16>,
        /// Its locale.
        locale: Option<String>,
        /// Its encoding.
        encoding: Option<String>,
        /// The folder for its data.
        datadir: Option<String>,
        /// Whether the server's group may read its data.
        allow_group_access: bool = false,
        /// Whether it keeps checksums of its data.
        data_checksums: bool = false,
        /// The size of its WAL segments in megabytes.
        wal_segsize: Option<u32>,
    }

    /// Removes one of Debian's clusters with all its data.
    #[nature(needs_program(LIST_PROGRAM))]
    struct Remove for "postgres.cluster_remove" {
        /// PostgreSQL's major version.
        version: String,
        /// The cluster.
        name: String = "main",
        /// Whether to stop it first. Otherwise it must not be running.
        stop: bool = false,
    }
}

fn list(context: &Context, args: List) -> CallResult<Value> {
    let clusters = cluster::list(&context.host)?;
    if !args.verbose {
        return Ok(clusters.into_iter().map(|listed| listed.label).collect());
    }
    let details = |listed: &Listed| {
        map! {
            "port" => listed.state.port.map(i64::from),
            "status" => if listed.is_running { "online" } else { "down" },
            "user" => listed.owner.and_then(|uid| context.host.user_by_id(uid)).map(|user| user.name.clone()),
            "datadir" => listed.state.datadir.clone(),
            "log" => listed.log.clone(),
        }
    };
    Ok(clusters.iter().map(|listed| (&listed.label, details(listed))).collect::<Map>().into())
}

fn exists(context: &Context, args: Exists) -> CallResult<bool> {
    Ok(Cluster::new(&args.version, &args.name)?.read(&context.host, context.minion_view())?.is_some())
}

fn create(context: &Context, args: Create) -> CallResult<Map> {
    let change = ChangeCluster::Create(Cluster::new(&args.version, &args.name)?, new_cluster_of!(args));
    Ok(map! { "retcode" => 0, "stdout" => change.run(&context.host)? })
}

fn remove(context: &Context, args: Remove) -> CallResult<Map> {
    let cluster = Cluster::new(&args.version, &args.name)?;
    let changes = format!("Successfully removed cluster {}", cluster.label());
    let printed = ChangeCluster::Drop { cluster, stop: args.stop }.run(&context.host)?;
    Ok(map! { "retcode" => 0, "stdout" => printed, "changes" => changes })
}
