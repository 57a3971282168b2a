//! `mount.swap`.

use std::path::Path;

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

use super::edit::{FstabEdit, current_fstab};
use crate::mount::actions::ActivateSwap;
use crate::mount::client::{FstabEntry, MatchOn, MountRequest, swap_in_use};
use crate::mount::resources::{SwapArea, fstab_entry_id};
use crate::support::fields::Edit;

arguments! {
    /// Activates a swap area.
    #[nature(strict_arguments)]
    pub struct Swap for "mount.swap" {
        /// The device or file.
        name: String,
        /// Whether to keep it in the fstab.
        persist: bool = true,
        /// The fstab.
        config: String = "/etc/fstab",
    }
}

pub fn swap(state: Observer<'_>, args: Swap) -> Planned<'_> {
    let area = SwapArea(args.name.clone());
    let entry = args.persist.then(|| fstab_entry_id(&args.name, &args.config));
    Ok(state.propose(|state| propose(state, &args, &area)).about_all([area.id()].into_iter().chain(entry)))
}

fn propose<'a>(state: Observer<'a>, args: &Swap, area: &SwapArea) -> CallResult<Proposal<'a>> {
    let name = args.name.clone();
    let request =
        MountRequest { point: "none".into(), device: name.clone(), fstype: "swap".into(), ..MountRequest::default() };
    let entry = FstabEntry::new(&request, 0, 0)?;
    let mut edit = FstabEdit::NONE;
    if args.persist {
        let mut fstab = current_fstab(state, &args.config)?;
        let kind = fstab.set(&entry, &MatchOn::AUTO, false)?;
        edit = FstabEdit::of(&fstab, kind)?;
    }

    if state.current(area)?.is_some() {
        let already = format!("Swap {name} already active");
        if edit.kind == Edit::None {
            return Ok(Proposal::nothing(already));
        }
        let preview = format!("Swap {name} is set to be added to the fstab and to be activated");
        return Ok(edit.finish(Proposal::pending(preview, Map::new()), |_| Ok(Outcome::unchanged(already))));
    }
    let is_missing = name.starts_with('/') && !state.disk().exists(Path::new(&name))?;
    let mut proposal = Proposal::pending(format!("Swap {name} is set to be activated"), Map::new())
        .expect_failure(is_missing.then(|| format!("{name} does not exist")));
    let activation = proposal.push(ActivateSwap(area.clone()));
    Ok(edit.finish(proposal, move |applied| {
        applied.output(activation).or_else(|error| fail(format!("Swap {name} failed to activate: {error}")))?;
        let figures = swap_in_use(applied.view, &name)?.unwrap_or_else(|| map! { "swap" => true });
        Ok(Outcome::changed(format!("Swap {name} activated"), figures))
    }))
}
