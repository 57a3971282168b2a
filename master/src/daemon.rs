//! Starting and stopping.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use natron_bus::client::{ClientReply, ClientRequest};
use natron_bus::{Acceptor, PublicKey, local};
use natron_config::{MasterConfig, lock_data_dir};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::access::{MasterFunction, User};
use crate::ledger::{self, Ledger};
use crate::runners::{self, Caller};
use crate::{Master, clients, listener, records, render, trees};

/// How long the other masters wait after this one has stopped, so that its minions can move to them.
const HANDOVER: Duration = Duration::from_secs(2);

/// Serves until SIGTERM or SIGINT. Jobs under way go on, and the next master takes them up.
pub fn run(config: MasterConfig) -> anyhow::Result<()> {
    config.common.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let _lock = lock_data_dir(&config.common.data_dir)?;
    // Each minion takes a descriptor.
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
    let runtime = runtime()?;
    let served = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        records::warn_of_data_left_behind(&config);
        let master = open(config, true)?;
        let acceptor = Acceptor::new(&records::identity(&master.config, &master.store)?)?;
        // The ledger's first batch joins the cluster, if there is one.
        master.ledger.ask(|_, _| ()).await?;
        ledger::end_own_jobs(&master.store)?;
        crate::remotes::keep_updated(&master.trees);
        crate::reactor::start(&master).context("cannot start the reactor")?;
        let (address, socket) = (master.config.listen, master.config.socket_path());
        let minions = listener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        let events = crate::events::EventSocket::bind(&master.config.common.data_dir)?;
        crate::access::review(&master.config.access)?;
        crate::api::start(&master).await?;
        let _users = crate::users_socket::UsersSocket::open(&master)?;
        let clients = local::listen(&socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
        tracing::info!("listening on {}", minions.local_addr()?);
        tokio::select! {
            () = listener::serve(minions, acceptor, master.clone()) => {}
            () = clients::serve(clients, master.clone()) => {}
            () = events.serve(master.events.clone()) => {}
            stopped = master.ledger.keep_time() => stopped?,
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        let _ = std::fs::remove_file(socket);
        let noted = master.ledger.ask(Ledger::note_who_is_connected).await;
        let Some(cluster) = master.store.cluster() else { return noted };
        // Without the database there is nobody to tell.
        let _ = noted.map(|()| cluster.leave(HANDOVER));
        Ok(())
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

/// Answers a request about keys, or `store.migrate`, while no master runs.
pub fn answer_offline(config: MasterConfig, request: ClientRequest) -> anyhow::Result<ClientReply> {
    let _lock = lock_data_dir(&config.common.data_dir)?;
    runtime()?.block_on(async {
        let master = open(config, false)?;
        let ClientRequest::Runner { call, user } = request else {
            return clients::answer_about_keys(&master, request).await;
        };
        let caller = Caller::new(&master, User::internal(&user), None);
        Ok(ClientReply::Returned(runners::start(&master, MasterFunction::Runner, call, caller, None)?.await?))
    })
}

/// The key that minions know this master by. It is made if there is none yet.
pub fn public_key(config: &MasterConfig) -> anyhow::Result<PublicKey> {
    Ok(match config.database {
        Some(_) => records::identity(config, &records::open(config)?)?.public(),
        None => records::own_key(config)?.public(),
    })
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().thread_stack_size(ledger::STACK_SIZE).enable_all().build()
}

fn open(config: MasterConfig, serves: bool) -> anyhow::Result<Arc<Master>> {
    let store = Arc::new(records::open(&config)?);
    let events = crate::events::Hub::default();
    let ledger = ledger::start(Ledger::load(&config, store.clone(), serves)?, events.clone())?;
    let mine = crate::mine::Mine {
        ledger: ledger.clone(),
        store: store.clone(),
        nodegroups: config.common.nodegroups.clone(),
    };
    let trees = Arc::new(trees::Trees::new(&config.common)?);
    let workers = render::Pool::new(&config, mine.clone(), trees.clone());
    Ok(Arc::new(Master {
        access: Default::default(),
        config,
        events,
        identity: Default::default(),
        ledger,
        mine,
        store,
        trees,
        workers,
    }))
}
