//! Salt's functions that have no place in Natron, each with the reason and what to do in its place.

/// The kinds of module that Salt syncs and Natron does not run.
const OTHER_KINDS: &str = "clouds engines executors log_handlers matchers output outputters proxymodules resources sdb \
                           serializers thorium tops wrapper";

pub fn reason(function: &str) -> Option<String> {
    let kind = function.strip_prefix("saltutil.sync_");
    if let Some(kind) = kind.filter(|kind| OTHER_KINDS.split_whitespace().any(|other| other == *kind)) {
        return Some(format!("Natron runs no {kind} of a tree, so there are none to sync."));
    }
    let reason = match function {
        "saltutil.cmd" | "saltutil.cmd_iter" => "A minion reaches other minions with publish.publish.",
        "saltutil.runner" => "A minion reaches runners with publish.runner.",
        "saltutil.mmodule" => "A minion has no master's modules to load. Call the function itself.",
        "saltutil.find_cached_job" | "saltutil.clear_job_cache" => {
            "A minion keeps a result only until the master has it. Use `natron-run jobs.lookup_jid`."
        }
        "saltutil.refresh_matchers" => "Natron's matchers are built in, so there is nothing to refresh.",
        "saltutil.refresh_resources" | "status.proxy_reconnect" => "Natron has no proxy minions or their resources.",
        "saltutil.revoke_auth" => "Only the master removes a key, with `natron-key -d`.",
        "saltutil.regen_keys" => {
            "To give a minion a new key, stop it, remove minion.pem from its folder and its key from the master, and \
             start it again."
        }
        "saltutil.update" => "Upgrade the minion's package, as with pkg.install.",
        "system.get_reboot_required_witnessed" | "system.set_reboot_required_witnessed" => {
            "Salt has it only on Windows and NI Linux Real-Time."
        }
        _ => return None,
    };
    Some(reason.to_owned())
}
