//! `rabbitmq.*`.

use natron_engine::Context;
use natron_host::Command;
use natron_model::{CallResult, Registry, arguments};
use natron_value::Value;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list_vhosts);
}

arguments! {
    /// Lists RabbitMQ's virtual hosts.
    #[nature(read_only, needs_program("rabbitmqctl"))]
    struct ListVhosts for "rabbitmq.list_vhosts" {
        /// The user to run `rabbitmqctl` as.
        runas: Option<String>,
    }
}

fn list_vhosts(context: &Context, ListVhosts { runas }: ListVhosts) -> CallResult<Value> {
    let command = Command::tool("rabbitmqctl").args(["list_vhosts", "--silent"]).runas(runas.as_deref());
    let printed = context.host.query(&command)?.checked()?;
    Ok(printed.lines().filter(|line| !line.is_empty()).collect())
}
