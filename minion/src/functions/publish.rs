//! `publish.*`: calling functions on other minions, and runners, as far as the master allows it.

use std::sync::Arc;
use std::time::Duration;

use natron_bus::ask::Runner;
use natron_bus::minion::{PeerCall, PeerResults, PeerReturn, Publication};
use natron_model::target::TargetKind;
use natron_model::{Call, CallResult, OneOrMany, Registry, Returned, Secrecy, Unsupported, arguments};
use natron_secrets::Sensitive;
use natron_value::{Map, Value, map, yaml};

use crate::session::Session;

/// Declares a function that runs another one on a target.
macro_rules! publishing {
    ($($(#[doc = $doc:literal])* $name:ident for $function:literal;)*) => {$(
        arguments! {
            $(#[doc = $doc])*
            #[nature(varies, is_plumbing, returns_secret(Secrecy::Possible))]
            struct $name for $function {
                /// The minions.
                tgt: OneOrMany<String>,
                /// The function. The master's `peer` must allow it.
                fun: String,
                /// Its arguments. As on the command line, `name=value` is a keyword argument.
                arg: OneOrMany<Value>,
                /// The kind of target, such as `grain` or `compound`.
                tgt_type: String = "glob",
                _returner: Unsupported,
                /// How many seconds to wait for them. A minion that takes longer is left out, and goes on.
                timeout: Duration = 5,
                _via_master: Unsupported,
            }
        }

        impl $name {
            fn into_publication(self, session: &Session) -> CallResult<Publication> {
                let target = natron_bus::mine::target(TargetKind::from_name(&self.tgt_type)?, &self.tgt.0);
                Ok(Publication { target, call: peer_call(session, self.fun, self.arg.0), timeout: self.timeout })
            }
        }
    )*};
}

publishing! {
    /// Runs a function on other minions, and gives their returns. It fails if one fails or is missing.
    Publish for "publish.publish";
    /// Like `publish.publish`, with `ret`, `retcode`, `success` and `jid` for each minion.
    FullData for "publish.full_data";
}

arguments! {
    /// Calls a runner on the master, and gives its return.
    #[nature(varies, is_plumbing, returns_secret(Secrecy::Possible))]
    struct CallRunner for "publish.runner" {
        /// The runner. The master's `peer_run` must allow it.
        fun: String,
        /// Its arguments. As on the command line, `name=value` is a keyword argument.
        arg: OneOrMany<Value>,
        /// Has no effect: the runner is waited for.
        _timeout: Option<f64>,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry
        .add(|session, args: Publish| publish(session, args.into_publication(session)?, |returned, _| returned.value))
        .add(|session, args: FullData| publish(session, args.into_publication(session)?, full_data))
        .add(call_runner);
}

fn peer_call(session: &Session, function: String, arguments: Vec<Value>) -> PeerCall {
    let mut call = Call::new(function);
    for argument in arguments {
        if let Some((name, text)) = argument.as_str().and_then(yaml::split_keyword) {
            call.kwargs.insert(name, yaml::load_argument(text));
        } else if let Some(keywords) = argument.as_map().filter(|map| map.contains_key("__kwarg__")) {
            call.kwargs.update(keywords);
            call.kwargs.remove("__kwarg__");
        } else {
            call.args.push(argument);
        }
    }
    let secrets = session.job.all_secrets().found_in(&call);
    PeerCall { call: Sensitive::new(call), secrets: Sensitive::new(secrets) }
}

/// From here on, this job hides the return's secrets as the other side does.
fn take(session: &Session, PeerReturn { returned, secrets }: PeerReturn) -> Returned {
    let mut known = session.job.secrets.lock();
    secrets.expose().iter().for_each(|secret| known.add(secret));
    returned.into_exposed()
}

fn full_data(returned: Returned, jid: &Value) -> Value {
    let Returned { value, retcode } = returned;
    map! { "ret" => value, "retcode" => i64::from(retcode), "success" => retcode == 0, "jid" => jid }.into()
}

fn publish(session: &Session, publication: Publication, shape: fn(Returned, &Value) -> Value) -> CallResult {
    let function = publication.call.call.expose().function.clone();
    let Some(line) = session.job.master.line() else {
        tracing::warn!("there is no master, so {function} was not published");
        return Ok(Returned { value: Map::new().into(), retcode: 1 });
    };
    let PeerResults { jid, returned, missing } = line.ask(publication)?;
    for minion in &missing {
        tracing::warn!("{minion} gave no return to the published {function}");
    }
    let mut has_failed = jid.is_none() || !missing.is_empty();
    let jid = Value::from(jid.as_ref());
    let mut by_minion = Map::new();
    for (minion, returned) in returned {
        let returned = take(session, returned);
        has_failed |= returned.retcode != 0;
        by_minion.insert(&minion, shape(returned, &jid));
    }
    Ok(Returned { value: by_minion.into(), retcode: has_failed.into() })
}

fn call_runner(session: &Arc<Session>, args: CallRunner) -> CallResult {
    match session.job.master.line() {
        Some(line) => Ok(take(session, line.ask(Runner(peer_call(session, args.fun, args.arg.0)))?)),
        None => Ok(Returned {
            value: "No access to master. If using salt-call with --local, please remove.".into(),
            retcode: 1,
        }),
    }
}
