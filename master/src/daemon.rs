//! Starting and stopping.

mod account;
mod hand_over;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use natron_bus::client::{ClientReply, ClientRequest};
use natron_bus::{Acceptor, PublicKey, local};
use natron_config::{MasterConfig, lock_data_dir};
use natron_host::idle::IdleMemory;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use self::account::Account;
use crate::access::{MasterFunction, User};
use crate::ledger::{self, Ledger, cluster};
use crate::runners::{self, Caller};
use crate::users_socket::UsersSocket;
use crate::{Master, clients, listener, records, render, trees};

/// Serves until SIGTERM or SIGINT. Jobs under way go on, and the next master takes them up.
pub fn run(config: MasterConfig) -> anyhow::Result<()> {
    run_beside(config, |_| ())
}

/// `start` is called within the runtime, once the master is ready.
pub(crate) fn run_beside(config: MasterConfig, start: impl FnOnce(&Arc<Master>)) -> anyhow::Result<()> {
    config.common.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let account = Account::for_daemon(&config.common)?;
    let _lock = {
        let _acting = account.as_ref().map(|account| account.enter(&config.common.data_dir)).transpose()?;
        if account.is_some() && !nix::unistd::Uid::effective().is_root() {
            // This has git, ssh and pillar's commands look in the user's home. It must come before any thread.
            natron_host::login::replace_variables();
        }
        lock_data_dir(&config.common.data_dir)?
    };
    // Each minion takes a descriptor.
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
    let runtime = runtime()?;
    let served = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        // Only these may need root. Nothing is read from them, or from the data folder, until root is given up.
        let address = config.listen;
        let minions = listener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        let api = crate::api::bind(&config).await?;
        let mut users = bind_users_socket(&config, account.as_ref())?;
        if let Some(account) = &account {
            account.assume_for_good()?;
        }

        records::warn_of_data_left_behind(&config);
        let master = open(config, true)?;
        let acceptor = Acceptor::new(&records::identity(&master.config, &master.store)?)?;
        // The ledger's first batch joins the cluster, if there is one.
        master.ledger.ask(|_, _| ()).await?;
        ledger::end_own_jobs(&master.store)?;
        crate::remotes::keep_updated(&master.trees);
        crate::reactor::start(&master).context("cannot start the reactor")?;
        crate::outbox::start(&master).context("cannot start the returners")?;
        let socket = master.config.socket_path();
        let events = crate::events::EventSocket::bind(&master.config.common.data_dir)?;
        crate::access::review(&master.config.access)?;
        if let Some(api) = api {
            api.serve(&master)?;
        }
        if let Some(users) = &mut users {
            users.serve(&master);
        }
        let clients = local::listen(&socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
        tokio::spawn(crate::vault::keep_token_alive(master.config.common.opts.clone()));
        crate::duties::start(&master);
        start(&master);
        tracing::info!("listening on {}", minions.local_addr()?);
        tokio::select! {
            () = listener::serve(minions, acceptor, master.clone()) => {}
            () = clients::serve(clients, master.clone()) => {}
            () = events.serve(master.events.clone()) => {}
            () = shrink_when_idle(&master) => {}
            stopped = master.ledger.keep_time() => stopped?,
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        let _ = natron_fs::remove_file(socket);
        let noted = master.ledger.ask(Ledger::note_who_is_connected).await;
        cluster::resign(&master.store, noted)
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

/// Never returns.
async fn shrink_when_idle(master: &Master) {
    let mut memory = IdleMemory::start();
    loop {
        tokio::time::sleep(IdleMemory::INTERVAL).await;
        master.workers.retire_idle_workers();
        memory.look();
    }
}

/// The socket is beside the data folder. Where the master's user can write, it could lead root astray with a link.
fn bind_users_socket(config: &MasterConfig, account: Option<&Account>) -> anyhow::Result<Option<UsersSocket>> {
    let folder = config.common.data_dir.parent();
    let owner = account.filter(|account| folder.is_some_and(|folder| account.owns(folder)));
    let _acting = owner.map(Account::act).transpose()?;
    UsersSocket::bind(config)
}

/// Answers a request about keys, or `store.migrate`, while no master runs.
pub fn answer_offline(config: MasterConfig, request: ClientRequest) -> anyhow::Result<ClientReply> {
    let _acting = account::enter_for_tool(&config.common)?;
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

/// Like `read_public_key`, for a tool that root may have started.
pub fn public_key(config: &MasterConfig) -> anyhow::Result<PublicKey> {
    let _acting = account::enter_for_tool(&config.common)?;
    read_public_key(config)
}

/// The key that minions know this master by. It is made if there is none yet.
pub(crate) fn read_public_key(config: &MasterConfig) -> anyhow::Result<PublicKey> {
    Ok(match config.database {
        Some(_) => records::identity(config, &records::open(config)?)?.public(),
        None => records::own_key(config)?.public(),
    })
}

pub(crate) fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().thread_stack_size(ledger::STACK_SIZE).enable_all().build()
}

pub(crate) fn open(config: MasterConfig, serves: bool) -> anyhow::Result<Arc<Master>> {
    let store = Arc::new(records::open(&config)?);
    let events = crate::events::Hub::default();
    let ledger = ledger::start(Ledger::load(&config, store.clone(), serves)?, events.clone())?;
    let mine = crate::mine::Mine {
        ledger: ledger.clone(),
        store: store.clone(),
        nodegroups: config.common.nodegroups.clone(),
        is_for_ssh: config.is_for_ssh,
    };
    let trees = Arc::new(trees::Trees::new(&config.common)?);
    let workers = render::Pool::new(&config, mine.clone());
    Ok(Arc::new(Master {
        access: Default::default(),
        config,
        events,
        identity: Default::default(),
        ledger,
        mine,
        store,
        trees,
        webhooks: Default::default(),
        workers,
    }))
}
