//! `minion_blackout`: a minion that takes no jobs.

use natron_model::{CallError, CallResult};
use natron_value::{Map, Value};

const REFUSAL: &str = "Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume \
                       operations. Only saltutil.refresh_pillar allowed in blackout mode.";

/// Grains and pillar can each call a blackout, and each has a whitelist of its own.
pub fn check(function: &str, grains_and_pillar: [&Map; 2]) -> CallResult<()> {
    let forbids = |data: &Map| {
        let whitelist = data.get("minion_blackout_whitelist").map(Value::one_or_many).unwrap_or_default();
        let is_listed = whitelist.iter().any(|name| name.as_str() == Some(function));
        data.get("minion_blackout").is_some_and(Value::is_truthy) && !is_listed
    };
    if grains_and_pillar.into_iter().any(forbids) && !natron_catalogue::nature(function).allowed_in_blackout {
        return Err(CallError::failed(REFUSAL));
    }
    Ok(())
}
