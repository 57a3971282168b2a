//! The machine's time zone.

use natron_engine::{Library, Observer, Outcome, Plan, Planned};
use natron_model::arguments;
use natron_value::Map;

use super::functions as timezone;

pub fn register(library: &mut Library) {
    library.add(system);
}

arguments! {
    /// Sets the machine's time zone.
    #[nature(strict_arguments)]
    struct System for "timezone.system" {
        /// The zone, such as `Europe/Oslo`.
        name: String,
        /// Whether to make the hardware clock run on UTC. `False` leaves it as it is.
        utc: bool = true,
    }
}

fn system(state: Observer<'_>, System { name, utc }: System) -> Planned<'_> {
    let sets_zone = timezone::current(state.view)?.as_ref() != Some(&name);
    let sets_clock = utc && !timezone::clock_is_utc(state.view)?;
    if !sets_zone && !sets_clock {
        let clock = if utc { format!(", UTC already set to {name}") } else { String::new() };
        return Ok(Plan::nothing(format!("Timezone {name} already set{clock}")));
    }
    let comment = move |zone: String, clock: &str| {
        let parts = [sets_zone.then_some(zone.as_str()), sets_clock.then_some(clock)];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    };
    let obstacle = timezone::zone_file(state.view, &name).err().filter(|_| sets_zone).map(|error| error.to_string());
    let preview = comment(format!("Timezone {name} needs to be set"), "UTC needs to be set to True");
    let plan = Plan::change(preview, Map::new(), move |host| {
        let mut changes = Map::new();
        if sets_zone {
            timezone::set(host, &name)?;
            changes.insert("timezone", &name);
        }
        if sets_clock {
            if let Err(error) = timezone::set_clock_mode(host, true) {
                return Ok(Outcome::failed(format!("Failed to set UTC to True: {error}")).with_changes(changes));
            }
            changes.insert("utc", true);
        }
        Ok(Outcome::changed(comment(format!("Set timezone {name}"), "Set UTC to True"), changes))
    });
    Ok(plan.doomed_by(obstacle))
}
