//! `event.*`: telling the master, and through it reactors and subscribers, that something has happened.

use std::sync::Arc;

use natron_bus::minion::MinionEvent;
use natron_model::{CallResult, Keywords, Minion, Registry, Returned, Unsupported, arguments};
use natron_value::{Map, Value, map};

use crate::session::Session;

arguments! {
    /// Sends an event to the master. Secrets in it are redacted. Without a master it returns `False`.
    #[nature(serves_states)]
    struct SendEvent for "event.send" {
        /// The event's tag, such as `myapp/deployed`.
        tag: String,
        /// Its data.
        data: Option<Map>,
        _preload: Unsupported,
        /// `True` to add the environment variables as `environ`, or a list of those to add.
        with_env: Value = false,
        /// `True` to add the grains as `grains`, or a list of those to add.
        with_grains: Value = false,
        /// `True` to add the pillar as `pillar`, or a list of the keys to add.
        with_pillar: Value = false,
        /// Whether to add `saltenv` and `pillarenv`.
        with_env_opts: bool = false,
        /// Further keys of the data.
        kwargs: Keywords,
    }

    /// Sends an event with any value as its data to the master. Without a master it returns `False`.
    struct FireMaster for "event.fire_master" {
        /// The event's data.
        data: Value,
        /// Its tag.
        tag: String,
        _preload: Unsupported,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(send).add(|session, args: FireMaster| fire(session, &args.tag, args.data));
}

fn send(session: &Arc<Session>, args: SendEvent) -> CallResult {
    let mut data = Map::new();
    let mut add = |name, wanted: &Value, read: &dyn Fn() -> CallResult<Map>| -> CallResult<()> {
        if wanted.is_truthy() {
            let mut all = read()?;
            all.retain(|key, _| wanted.as_list().is_none_or(|keys| keys.contains(key)));
            data.insert(name, all);
        }
        Ok(())
    };
    add("environ", &args.with_env, &|| Ok(session.host.environment().into_iter().collect()))?;
    add("grains", &args.with_grains, &|| Ok(session.grains()))?;
    add("pillar", &args.with_pillar, &|| session.pillar())?;
    if args.with_env_opts {
        let opts = session.opts();
        data.update(&map! { "saltenv" => opts.get("saltenv"), "pillarenv" => opts.get("pillarenv") });
    }
    data.update(&args.kwargs.0);
    data.update(&args.data.unwrap_or_default());
    fire(session, &args.tag, data.into())
}

fn fire(session: &Session, tag: &str, data: Value) -> CallResult {
    let Some(line) = session.job.master.line() else {
        tracing::warn!("there is no master, so an event was not sent");
        return Ok(Returned { value: false.into(), retcode: 1 });
    };
    Ok(line.ask(redacted_event(session, tag, data, false))?.into())
}

pub fn beacon_event(session: &Session, tag: &str, data: Map) -> MinionEvent {
    redacted_event(session, tag, data.into(), true)
}

fn redacted_event(session: &Session, tag: &str, data: Value, is_from_beacon: bool) -> MinionEvent {
    let mut secrets = session.job.secrets_for(&data.clone().into());
    secrets.learn_arguments(&map! { "data" => &data });
    let redactor = secrets.redactor();
    MinionEvent {
        token: fastrand::u64(..),
        tag: redactor.redact(tag.to_owned()),
        data: redactor.redact(data),
        is_from_beacon,
    }
}
