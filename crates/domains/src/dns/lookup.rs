//! The addresses of a name, from the system's resolver or from `dig`.

use std::net::IpAddr;

use indexmap::IndexSet;
use natron_engine::Context;
use natron_host::Command;
use natron_model::{CallResult, Registry, Returned, Unsupported, arguments};
use natron_value::Value;

use crate::server_query::answer_or;

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, args: A| Ok(resolve(&args.host, IpAddr::is_ipv4)))
        .add(|_, args: Aaaa| Ok(resolve(&args.host, IpAddr::is_ipv6)))
        .add(|context, DigA { host, nameserver }| dig(context, &host, "A", nameserver))
        .add(|context, DigAaaa { host, nameserver }| dig(context, &host, "AAAA", nameserver));
}

arguments! {
    /// Looks up the IPv4 addresses of a name.
    #[nature(read_only)]
    struct A for "dnsutil.A" {
        /// The name.
        host: String,
        _nameserver: Unsupported,
    }

    /// Looks up the IPv6 addresses of a name.
    #[nature(read_only)]
    struct Aaaa for "dnsutil.AAAA" {
        /// The name.
        host: String,
        _nameserver: Unsupported,
    }

    /// Lists a name's IPv4 addresses, as `dig` finds them.
    #[nature(read_only, needs_program("dig"))]
    struct DigA for "dig.A" | "dig.a" {
        /// The name.
        host: String,
        /// The server to ask.
        nameserver: Option<String>,
    }

    /// Lists a name's IPv6 addresses, as `dig` finds them.
    #[nature(read_only, needs_program("dig"))]
    struct DigAaaa for "dig.AAAA" | "dig.aaaa" {
        /// The name.
        host: String,
        /// The server to ask.
        nameserver: Option<String>,
    }
}

fn resolve(host: &str, is_of_family: fn(&IpAddr) -> bool) -> Returned {
    let addresses = natron_nss::addresses(host, 0).into_iter().flatten().map(|address| address.ip());
    let distinct: IndexSet<_> = addresses.filter(is_of_family).collect();
    if distinct.is_empty() {
        return Returned { value: format!("Unable to resolve {host}").into(), retcode: 1 };
    }
    distinct.iter().map(IpAddr::to_string).collect::<Value>().into()
}

fn dig(context: &Context, host: &str, kind: &str, nameserver: Option<String>) -> CallResult {
    let server = nameserver.map(|server| format!("@{server}"));
    let output = context.host.query(&Command::tool("dig").args(["+short", "-q", host, "-t", kind]).args(server))?;
    let addresses = |answer: &str| answer.lines().filter(|line| line.parse::<IpAddr>().is_ok()).collect();
    Ok(answer_or(output, addresses, Value::List(Vec::new())))
}
