//! What becomes of the keys that Natron does not read.

use natron_model::nearest;
use natron_value::{Map, Value};

use crate::reader::Reader;

/// The names of all the settings of Salt's master and minion. Any other key is the user's own data.
const SALT_KEYS: &str = include_str!("salt_keys.txt");

/// Settings that restrict access, supply data or change what a run does. Going on without them would do harm.
const INDISPENSABLE: &str = "
    publisher_acl publisher_acl_blacklist client_acl client_acl_blacklist external_auth eauth_acl_module sudo_acl
    disable_modules whitelist_modules whitelist_state_modules global_state_conditions disabled_requisites
    grains_blacklist mine_get verify_master_pubkey_sign
    gitfs_env_whitelist gitfs_env_blacklist master_tops external_nodes renderer_blacklist renderer_whitelist
    cmd_blacklist_glob cmd_whitelist_glob fileserver_ignoresymlinks backup_mode sudo_user syndic_master
";

const UNSAFE_TO_IGNORE: &str = "is not supported by Natron, and is not safe to ignore. To go without it, set it to \
    null in natron-master or natron-minion in the config folder; Salt reads neither";

/// Refuses the indispensable keys, and returns warnings about the other unread ones.
pub(crate) fn review(written: &Map, reader: &mut Reader) -> Vec<String> {
    let (mut ignored, mut warnings) = (Vec::new(), Vec::new());
    for (key, value) in written {
        let Some(key) = key.as_str().filter(|key| !reader.used.contains(key)) else { continue };
        let is_among = |names: &str| names.split_whitespace().any(|name| name == key);
        if is_among(INDISPENSABLE) && value.is_truthy() {
            reader.refuse(key, UNSAFE_TO_IGNORE);
        } else if is_among(SALT_KEYS) {
            ignored.push(key);
        } else if let Some(near) = nearest(key, reader.used.iter().copied()).filter(|_| key.len() > 4) {
            let place = written.origin(key).map(|origin| format!("{origin}: ")).unwrap_or_default();
            warnings.push(format!("{place}'{key}' is not a setting. Did you mean '{near}'?"));
        }
    }
    if !ignored.is_empty() {
        warnings.push(format!("Natron ignores these settings of Salt's: {}", ignored.join(", ")));
    }
    warnings
}

/// Refuses any value but the listed ones, for a setting whose other values Natron lacks.
pub(crate) fn only(reader: &mut Reader, key: &'static str, supported: &[&str]) {
    reader.parsed(key, |value| {
        let is_supported = |item: &&Value| supported.contains(&item.to_string().as_str());
        match value.one_or_many().iter().find(|item| !is_supported(item)) {
            Some(other) => {
                Err(format!("is set to {}, and Natron supports only {}", other.repr(), supported.join(", ")))
            }
            None => Ok(()),
        }
    });
}
