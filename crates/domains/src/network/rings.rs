//! The sizes of a network card's ring buffers, through `ethtool`.

use natron_engine::Context;
use natron_host::Command;
use natron_model::{CallError, CallResult, FromArgument, Keywords, Registry, arguments};
use natron_value::{Map, map};

use crate::support::fields::{operand, said};

const RINGS: [&str; 4] = ["rx", "tx", "rx-mini", "rx-jumbo"];

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get_bufsize).add(mod_bufsize);
}

arguments! {
    /// Returns the sizes of an interface's ring buffers, such as `rx`, and the largest that it allows, such as `rx-max`.
    #[nature(read_only)]
    struct GetBufsize for "network.get_bufsize" {
        /// The interface.
        iface: String,
    }

    /// Changes the sizes of an interface's ring buffers until the next boot.
    struct ModBufsize for "network.mod_bufsize" {
        /// The interface.
        iface: String,
        /// The sizes for `rx`, `tx`, `rx-mini` and `rx-jumbo`.
        sizes: Keywords,
    }
}

fn refusal(reason: &CallError) -> Map {
    map! { "result" => false, "comment" => reason.to_string() }
}

fn get_bufsize(context: &Context, GetBufsize { iface }: GetBufsize) -> CallResult<Map> {
    let output = context.host.query(&Command::tool("ethtool").args(["-g", operand("interface", &iface)?]))?;
    Ok(said(output).map_or_else(|reason| refusal(&reason), |listing| sizes(&listing)))
}

fn sizes(listing: &str) -> Map {
    let mut found = map! { "result" => true };
    let mut suffix = "";
    for (name, text) in listing.lines().filter_map(|line| line.split_once(':')) {
        match text.trim().parse::<u32>() {
            Ok(size) => drop(found.insert(name.to_lowercase().replace(' ', "-") + suffix, size)),
            Err(_) if name.ends_with("maximums") => suffix = "-max",
            Err(_) if name.ends_with("settings") => suffix = "",
            Err(_) => {}
        }
    }
    found
}

fn mod_bufsize(context: &Context, ModBufsize { iface, sizes }: ModBufsize) -> CallResult<Map> {
    let mut sizes = sizes.0;
    let mut words = Vec::new();
    for ring in RINGS {
        if let Some(size) = sizes.remove(ring).filter(|size| !size.is_null()) {
            let wrong = |reason| CallError::arguments(format!("network.mod_bufsize: '{ring}' {reason}"));
            words.extend([ring.to_owned(), u32::from_value(size).map_err(wrong)?.to_string()]);
        }
    }
    if words.is_empty() || !sizes.is_empty() {
        return Err(CallError::arguments(format!("network.mod_bufsize takes sizes for {} only", RINGS.join(", "))));
    }
    let output =
        context.host.run(&Command::tool("ethtool").args(["-G", operand("interface", &iface)?]).args(&words))?;
    // Older releases count it as a failure that the sizes were right already.
    let was_right = output.stderr.contains("no ring parameters changed");
    Ok(match said(output) {
        Err(reason) if !was_right => refusal(&reason),
        _ => map! { "result" => true, "comment" => words.join(" ") },
    })
}
