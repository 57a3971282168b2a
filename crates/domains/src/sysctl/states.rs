//! `sysctl.present`.

use std::path::{Path, PathBuf};

use natron_engine::files::parent_of;
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::Attributes;
use natron_model::{CallResult, arguments};
use natron_value::{Map, Value, map};

use super::actions::SetKernelParameter;
use super::client::{ParameterValue, default_config};
use crate::file::actions::{EditFile, MakeDirs};
use crate::file::current_text;

arguments! {
    /// Sets a kernel parameter, now and at boot.
    #[nature(strict_arguments)]
    pub struct Present for "sysctl.present" {
        /// The parameter, such as `vm.swappiness`.
        name: String,
        /// Its value.
        value: Value,
        /// The file to keep it in: by default `/etc/sysctl.d/99-salt.conf` under systemd, or else `/etc/sysctl.conf`.
        config: Option<PathBuf>,
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let wanted = ParameterValue::new(&args.name, &args.value.to_string())?;
    let config = args.config.clone().unwrap_or_else(|| default_config(state.view));
    Ok(state.propose(|state| propose(state, &args, &wanted, &config)).about(&wanted.parameter))
}

fn propose<'a>(
    state: Observer<'a>,
    args: &Present,
    wanted: &ParameterValue,
    config: &Path,
) -> CallResult<Proposal<'a>> {
    let Present { name, value, .. } = args;
    let file = current_text(state, config)?;
    let new_text = wanted.written_into(&file);
    // A parameter that can only be written never counts as set.
    let is_live = state.current(&wanted.parameter).unwrap_or_default().is_some_and(|live| wanted.is(&live.value));
    if is_live && new_text.is_none() {
        return Ok(Proposal::nothing(format!("Sysctl value {name} = {value} is already set")));
    }

    let preview = if wanted.parameter.is_named_in(&file) {
        format!("Sysctl option {name} would be changed to {value}")
    } else if is_live {
        format!(
            "Sysctl value is currently set on the running system but not in a config file. \
             Sysctl option {name} set to be changed to {value} in config file."
        )
    } else {
        format!("Sysctl option {name} set to be changed to {value}")
    };
    let mut proposal = Proposal::pending(preview, Map::new());
    // The kernel comes first, so that a value which it refuses is not kept for the next boot.
    if !is_live {
        proposal.push(SetKernelParameter(wanted.clone()));
    }
    if let Some(text) = new_text {
        proposal.push(MakeDirs { path: parent_of(config).to_owned(), attributes: Attributes::KEEP });
        proposal.push(EditFile::of(&file, text, Attributes::KEEP)?);
    }

    let failure = format!("Failed to set {name} to {value}");
    let absence = wanted.parameter.absence(state.view).map(|complaint| format!("{failure}: {complaint}"));
    let done = Outcome::changed(format!("Updated sysctl value {name} = {value}"), map! { name => value });
    Ok(proposal.blocked_by(absence).done_with(move |applied| match applied.check() {
        Ok(()) => Ok(done),
        Err(error) => fail(format!("{failure}: {error}")),
    }))
}
