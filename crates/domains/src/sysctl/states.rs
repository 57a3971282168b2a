//! The kernel's parameters.

use std::path::PathBuf;

use natron_engine::{Library, Observer, Outcome, Plan, Planned};
use natron_model::{CallError, arguments};
use natron_value::{Map, Value, map};

use super::functions::{Setting, default_config};
use crate::file::states::shared::{ForeseenWrite, foreseen_text};

pub fn register(library: &mut Library) {
    library.add(present);
}

arguments! {
    /// Sets a kernel parameter, now and at boot.
    #[nature(strict_arguments)]
    struct Present for "sysctl.present" {
        /// The parameter, such as `vm.swappiness`.
        name: String,
        /// Its value.
        value: Value,
        /// The file to keep it in: by default `/etc/sysctl.d/99-salt.conf` under systemd, or else `/etc/sysctl.conf`.
        config: Option<PathBuf>,
    }
}

fn present(state: Observer<'_>, Present { name, value, config }: Present) -> Planned<'_> {
    let setting = Setting::new(&name, &value.to_string())?;
    let file = foreseen_text(state, config.unwrap_or_else(|| default_config(state.view)))?;
    let text = setting.written_into(&file);
    let preview = match (setting.is_live(state.view), setting.is_named_in(&file)) {
        (true, _) if text.is_none() => {
            return Ok(Plan::nothing(format!("Sysctl value {name} = {value} is already set")));
        }
        (_, true) => format!("Sysctl option {name} would be changed to {value}"),
        (false, false) => format!("Sysctl option {name} set to be changed to {value}"),
        (true, false) => format!(
            "Sysctl value is currently set on the running system but not in a config file. \
             Sysctl option {name} set to be changed to {value} in config file."
        ),
    };
    let failure = format!("Failed to set {name} to {value}");
    let obstacle = setting.obstacle(state.view).map(|reason| format!("{failure}: {reason}"));
    let write = ForeseenWrite::of(&file, text);
    let plan = Plan::change(preview, Map::new(), move |host| {
        setting.persist(host, &file).map_err(|error| CallError::failed(format!("{failure}: {error}")))?;
        Ok(Outcome::changed(format!("Updated sysctl value {name} = {value}"), map! { name => value }))
    });
    Ok(write.by(state, plan.doomed_by(obstacle)))
}
