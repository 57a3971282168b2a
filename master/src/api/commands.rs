//! Salt's "lowstate": a mapping that names a client, a function and its arguments.

use std::time::Duration;

use natron_config::{API_CLIENTS, ApiConfig};
use natron_jobs::{BatchSize, Order};
use natron_model::spelling::Typed;
use natron_model::{Arguments, Call, FromArgument};
use natron_value::{Map, Value, yaml};

use super::body::argument;
use super::identity::drop_credentials;
use super::reply::{Answer, Reply};
use crate::access::{MasterFunction, User};
use crate::runners::JobArguments;
use crate::spelling;

/// They tune how Salt's client waits. Here every minion of a job is in its answer.
const WITHOUT_EFFECT: [&str; 4] = ["expect_minions", "gather_job_timeout", "show_timeout", "listen"];

pub struct Command {
    pub user: User,
    pub work: Work,
    pub full_return: bool,
}

pub enum Work {
    Local(Order),
    LocalAsync(Order),
    LocalBatch(Order),
    Runner {
        call: Call,
        timeout: Duration,
    },
    Wheel(Call),
    /// A runner or wheel function that nobody waits for.
    InBackground(MasterFunction, Call),
}

impl Command {
    pub fn read(config: &ApiConfig, user: User, mut fields: Map) -> Answer<Command> {
        drop_credentials(&mut fields);
        let client = take::<String>(&mut fields, "client")?.unwrap_or_default();
        if !API_CLIENTS.contains(&client.as_str()) {
            let known = API_CLIENTS.join(", ");
            return Err(Reply::bad_request(format!("Invalid client specified: '{client}'. Natron has {known}")));
        }
        if !config.clients.contains(&client) {
            return Err(Reply::bad_request(format!("Client disabled: '{client}'. Add it to `netapi_enable_clients`")));
        }
        let full_return = take(&mut fields, "full_return")?.unwrap_or(false);
        let work = match client.as_str() {
            "runner" => {
                let timeout = take(&mut fields, "timeout")?.unwrap_or(config.runner_timeout);
                Work::Runner { call: call_on_master(fields)?, timeout }
            }
            "wheel" => Work::Wheel(call_on_master(fields)?),
            "runner_async" => Work::InBackground(MasterFunction::Runner, call_on_master(fields)?),
            "wheel_async" => Work::InBackground(MasterFunction::Wheel, call_on_master(fields)?),
            "local_async" => Work::LocalAsync(order(&user, fields)?),
            "local_batch" => {
                let mut order = order(&user, fields)?;
                order.rollout.batch.get_or_insert(BatchSize::Percent(10.0));
                Work::LocalBatch(order)
            }
            "local_subset" => {
                fields.get_or_insert_with("subset", || 3.into());
                Work::Local(order(&user, fields)?)
            }
            _ => Work::Local(order(&user, fields)?),
        };
        Ok(Command { user, work, full_return })
    }
}

fn take<T: FromArgument>(fields: &mut Map, key: &str) -> Answer<Option<T>> {
    let value = fields.remove(key).unwrap_or(Value::Null);
    Option::from_value(value).map_err(|reason| Reply::bad_request(format!("'{key}' {reason}")))
}

/// `arg` and `kwarg`, with keywords in any of the three ways that Salt's clients send them.
fn take_arguments(fields: &mut Map, typed: &mut Typed) -> Answer<(Vec<Value>, Map)> {
    let mut args = Vec::new();
    let mut kwargs = Map::new();
    for given in fields.remove("arg").filter(|arg| !arg.is_null()).iter().flat_map(Value::one_or_many) {
        match (given, given.as_str().and_then(yaml::split_keyword)) {
            (Value::Map(marked), _) if marked.get("__kwarg__") == Some(&Value::Bool(true)) => kwargs.update(marked),
            (_, Some((name, text))) => {
                kwargs.insert(name, argument(text)?);
                typed.named(name, text);
            }
            _ => args.push(given.clone()),
        }
    }
    kwargs.update(&take(fields, "kwarg")?.unwrap_or_default());
    kwargs.remove("__kwarg__");
    Ok((args, kwargs))
}

fn order(user: &User, mut fields: Map) -> Answer<Order> {
    let mut typed = Typed::default();
    let (args, kwargs) = take_arguments(&mut fields, &mut typed)?;
    let delimiter = take::<String>(&mut fields, "delimiter")?;
    if let Some(kind) = fields.remove("expr_form") {
        fields.get_or_insert_with("tgt_type", || kind);
    }
    fields.retain(|key, value| match key.as_str() {
        Some("ret" | "jid") => value.is_truthy(),
        key => !key.is_some_and(|key| WITHOUT_EFFECT.contains(&key)),
    });
    let job = JobArguments::SIGNATURE.bind(&[], &fields).and_then(|bound| {
        bound.refuse_unknown(|_| true)?;
        JobArguments::from_bound(bound)?.into_order(user.name())
    });
    let own_name = format!("{}: ", JobArguments::SIGNATURE.name());
    let mut order = job.map_err(|error| Reply::bad_request(error.to_string().trim_start_matches(&own_name)))?;
    order.call = Call { args, kwargs, ..order.call };
    typed.restore(&mut order.call, natron_catalogue::signatures_for);
    order.target.delimiter = delimiter.unwrap_or(order.target.delimiter);
    Ok(order)
}

/// Every other key is a keyword argument.
fn call_on_master(mut fields: Map) -> Answer<Call> {
    let function = take(&mut fields, "fun")?.ok_or_else(|| Reply::bad_request("'fun' is required"))?;
    let mut typed = Typed::default();
    let (mut args, mut kwargs) = take_arguments(&mut fields, &mut typed)?;
    kwargs.update(&fields);
    for (position, given) in args.iter_mut().enumerate() {
        if let Some(text) = given.as_str() {
            let value = argument(text)?;
            typed.positional(position, text);
            *given = value;
        }
    }
    let mut call = Call { function, args, kwargs };
    typed.restore(&mut call, spelling::signatures_for);
    Ok(call)
}
