//! `nginx.*`.

use natron_engine::Context;
use natron_host::Command;
use natron_model::{CallError, CallResult, Registry, arguments};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version);
}

arguments! {
    /// Returns the version of the installed nginx.
    #[nature(read_only, needs_program("nginx"))]
    struct Version for "nginx.version" {}
}

fn version(context: &Context, _: Version) -> CallResult<String> {
    let printed = context.host.query(&Command::tool("nginx").arg("-v").merge_stderr(true))?.checked()?;
    // The line reads `nginx version: nginx/1.22.1`.
    let product = printed.lines().find_map(|line| line.split_once("version: ")?.1.split_once('/'));
    match product {
        Some((_, number)) => Ok(number.to_owned()),
        None => Err(CallError::failed(format!("nginx -v gave no version: {}", printed.trim()))),
    }
}
