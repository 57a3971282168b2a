//! Serial numbers for DNS zone files, which are kept in grains.

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Value, map};

use crate::grains::replace_grains;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(serial);
}

arguments! {
    /// Returns a zone's serial number: that in the grain `dnsserial_ZONE`, or else today's date followed by `01`.
    struct Serial for "dnsutil.serial" {
        /// The zone. Without one the grain is `dnsserial`.
        zone: String = "",
        /// Whether to advance the number, at least to today's first, and save it in the grain.
        update: bool = false,
    }
}

fn serial(context: &Context, Serial { zone, update }: Serial) -> CallResult<Value> {
    let grain = if zone.is_empty() { "dnsserial".to_owned() } else { format!("dnsserial_{zone}") };
    let stored = context.minion.grains().get(grain.as_str()).filter(|serial| serial.is_truthy()).cloned();
    let first_of_today = jiff::ZonedDateTime::now().strftime("%Y%m%d01").to_string();
    if !update {
        return Ok(stored.unwrap_or_else(|| first_of_today.into()));
    }
    let number = |serial: String| {
        let not_a_serial = |_| CallError::failed(format!("The grain {grain} holds '{serial}', not a serial number"));
        serial.parse::<u32>().map(u64::from).map_err(not_a_serial)
    };
    let last = stored.map_or(Ok(0), |serial| number(serial.to_string()))?;
    let lowest = number(first_of_today)?;
    let next = Value::from(lowest.max(last + 1).to_string());
    replace_grains(context, map! { grain => next.clone() }, false)?;
    Ok(next)
}
