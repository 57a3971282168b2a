//! Starting and stopping.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use natron_bus::client::{ClientReply, ClientRequest};
use natron_bus::{Acceptor, KeyPair, PublicKey, local};
use natron_config::{MasterConfig, create_data_dir, lock_data_dir};
use natron_store::Store;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::ledger::{self, Ledger};
use crate::{Master, clients, listener, render, trees};

/// Serves until SIGTERM or SIGINT. Jobs under way go on, and the next master takes them up.
pub fn run(config: MasterConfig) -> anyhow::Result<()> {
    config.common.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let _lock = lock_data_dir(&config.common.data_dir)?;
    let acceptor = Acceptor::new(&key_pair(&config)?)?;
    // Each minion takes a descriptor.
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
    let runtime = runtime()?;
    let served = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let master = open(config)?;
        ledger::end_own_jobs(&master.store)?;
        crate::reactor::start(&master).context("cannot start the reactor")?;
        let (address, socket) = (master.config.listen, master.config.socket_path());
        let minions = listener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        let events = crate::events::EventSocket::bind(&master.config.common.data_dir)?;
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
        master.ledger.ask(Ledger::note_who_is_connected).await
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

/// Answers a request about keys while no master runs.
pub fn answer_offline(config: MasterConfig, request: ClientRequest) -> anyhow::Result<ClientReply> {
    let _lock = lock_data_dir(&config.common.data_dir)?;
    runtime()?.block_on(async { clients::answer_about_keys(&*open(config)?, request).await })
}

/// The key that minions know this master by. It is made if there is none yet.
pub fn public_key(config: &MasterConfig) -> anyhow::Result<PublicKey> {
    Ok(key_pair(config)?.public())
}

fn key_pair(config: &MasterConfig) -> anyhow::Result<KeyPair> {
    create_data_dir(&config.common.data_dir)?;
    Ok(KeyPair::load_or_create(&config.common.data_dir.join("master.pem"))?)
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().thread_stack_size(ledger::STACK_SIZE).enable_all().build()
}

fn open(config: MasterConfig) -> anyhow::Result<Arc<Master>> {
    let store = Arc::new(Store::open(&config.common.data_dir.join("store.sqlite"))?);
    let events = crate::events::Hub::default();
    let ledger = ledger::start(Ledger::load(&config, store.clone())?, events.clone())?;
    let mine = crate::mine::Mine {
        ledger: ledger.clone(),
        store: store.clone(),
        nodegroups: config.common.nodegroups.clone(),
    };
    let trees = Arc::new(trees::Trees::new(&config.common)?);
    let workers = render::Pool::new(&config, mine.clone(), trees.clone());
    Ok(Arc::new(Master { config, events, identity: Default::default(), ledger, mine, store, trees, workers }))
}
