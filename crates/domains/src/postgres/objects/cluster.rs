//! Debian's clusters: servers side by side, which the tools of `postgresql-common` manage.

use natron_engine::{Action, Actor, Resource, Resources, Simulator, fail};
use natron_host::{Command, Host, View};
use natron_model::{CallError, CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, Value, json, map};

use crate::support::flags::Flags;

pub const LIST_PROGRAM: &str = "pg_lsclusters";

#[derive(Clone)]
pub struct Cluster {
    version: String,
    name: String,
}

#[derive(Clone)]
pub struct ClusterState {
    /// This and the folder are unknown if a dry run has left the choice to the tool.
    pub port: Option<u16>,
    pub datadir: Option<String>,
}

/// One line of `pg_lsclusters`.
pub struct Listed {
    /// Such as `15/main`.
    pub label: String,
    pub state: ClusterState,
    pub is_running: bool,
    pub owner: Option<u32>,
    pub log: Option<String>,
}

pub fn list(view: &View) -> CallResult<Vec<Listed>> {
    let printed = view.query_tool(LIST_PROGRAM, &["--json"])?;
    let clusters = json::load(&printed).map_err(|error| CallError::failed(format!("{LIST_PROGRAM}: {error}")))?;
    let read = |cluster: &Value| {
        // The tool writes a number as text or not, by how Perl last used it.
        let text = |key| cluster.get(key).filter(|value| !value.is_null()).map(Value::to_string);
        Listed {
            label: format!("{}/{}", text("version").unwrap_or_default(), text("cluster").unwrap_or_default()),
            state: ClusterState { port: text("port").and_then(|port| port.parse().ok()), datadir: text("pgdata") },
            is_running: text("running").is_some_and(|running| running == "1"),
            owner: text("owneruid").and_then(|uid| uid.parse().ok()),
            log: text("logfile"),
        }
    };
    Ok(clusters.one_or_many().iter().map(read).collect())
}

impl Cluster {
    /// The tools make paths of both parts.
    pub fn new(version: &str, name: &str) -> CallResult<Cluster> {
        let is_plain = |part: &str| {
            !part.is_empty()
                && !part.starts_with(['-', '.'])
                && part.chars().all(|character| character.is_ascii_alphanumeric() || "-._".contains(character))
        };
        if !is_plain(version) || !is_plain(name) {
            return fail(format!("'{version}/{name}' is not the version and name of a cluster"));
        }
        Ok(Cluster { version: version.to_owned(), name: name.to_owned() })
    }

    pub fn label(&self) -> String {
        format!("{}/{}", self.version, self.name)
    }
}

impl Resource for Cluster {
    type State = ClusterState;

    fn id(&self) -> ResourceId {
        ResourceId::new("postgres_cluster", self.label())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<ClusterState>> {
        Ok(list(view)?.into_iter().find(|listed| listed.label == self.label()).map(|listed| listed.state))
    }

    fn describe(_: &View, cluster: &ClusterState) -> Map {
        map! { "port" => cluster.port.map(i64::from), "datadir" => cluster.datadir.clone() }
    }
}

#[derive(Clone)]
pub struct NewCluster {
    pub port: Option<u16>,
    pub datadir: Option<String>,
    pub locale: Option<String>,
    pub encoding: Option<String>,
    pub allow_group_access: bool,
    pub data_checksums: bool,
    pub wal_segsize: Option<u32>,
}

/// The [`NewCluster`] of a struct of arguments that has a field for each of its own.
macro_rules! new_cluster_of {
    ($args:expr) => {
        $crate::postgres::objects::cluster::NewCluster {
            port: $args.port,
            datadir: $args.datadir.clone().filter(|folder| !folder.is_empty()),
            locale: $args.locale.clone(),
            encoding: $args.encoding.clone(),
            allow_group_access: $args.allow_group_access,
            data_checksums: $args.data_checksums,
            wal_segsize: $args.wal_segsize,
        }
    };
}
pub(crate) use new_cluster_of;

pub enum ChangeCluster {
    /// It does not start the server.
    Create(Cluster, NewCluster),
    /// The tool refuses a cluster that runs, unless it may stop it.
    Drop { cluster: Cluster, stop: bool },
}

impl ChangeCluster {
    fn cluster(&self) -> &Cluster {
        let (ChangeCluster::Create(cluster, _) | ChangeCluster::Drop { cluster, .. }) = self;
        cluster
    }

    /// Gives what the tool printed.
    pub fn run(&self, host: &Host) -> CallResult<String> {
        let Cluster { version, name } = self.cluster();
        let command = match self {
            ChangeCluster::Create(_, new) => {
                let options = Flags::default()
                    .values("port", new.port)
                    .values("locale", &new.locale)
                    .values("encoding", &new.encoding)
                    .values("datadir", &new.datadir);
                let initdb_options = Flags::default()
                    .flag("allow-group-access", new.allow_group_access)
                    .flag("data-checksums", new.data_checksums)
                    .values("wal-segsize", new.wal_segsize);
                // `Command::tool` would give every cluster the locale C and the encoding SQL_ASCII.
                Command::new("pg_createcluster").args(options.0).args([version, name]).arg("--").args(initdb_options.0)
            }
            ChangeCluster::Drop { stop, .. } => {
                Command::tool("pg_dropcluster").args(stop.then_some("--stop")).args([version, name])
            }
        };
        Ok(host.run(&command.cwd("/"))?.checked()?)
    }
}

impl Action for ChangeCluster {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.cluster().clone())
    }

    fn undo(&self) -> Undo {
        match self {
            ChangeCluster::Create(..) => Undo::best_effort("dropping the cluster loses what was put into it since"),
            ChangeCluster::Drop { .. } => Undo::impossible("the cluster's data is gone"),
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        match self {
            ChangeCluster::Create(cluster, new) => {
                simulator.set(cluster, ClusterState { port: new.port, datadir: new.datadir.clone() });
            }
            ChangeCluster::Drop { cluster, .. } => simulator.remove(cluster),
        }
        // Its config files and its unit come and go with it.
        simulator.note_unknown_changes();
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host).map(drop)
    }
}
