//! `service.masked` and `service.unmasked`.

use natron_engine::{Observer, Outcome, Planned, Proposal};
use natron_host::fs::Links;
use natron_model::arguments;
use natron_value::{Map, map};

use crate::file::path_id;
use crate::service::actions::SetMask;
use crate::service::resources::is_masked;
use crate::service::systemd::Unit;

arguments! {
    /// Makes sure that a service cannot be started at all, or with `service.unmasked` that it can.
    /// A running service is not stopped.
    #[nature(strict_arguments)]
    pub(super) struct Masked for "service.masked" | "service.unmasked" {
        /// A service, or another unit with its suffix.
        name: String,
        /// Whether the mask is the one that lasts until the next boot.
        runtime: bool = false,
    }
}

/// What to say of masking or unmasking. `changes` is empty if there is nothing to do.
#[derive(Default)]
pub(super) struct MaskReport {
    pub preview: String,
    pub result: String,
    pub changes: Map,
}

impl MaskReport {
    pub fn new(name: &str, mask: bool, runtime: bool, is_masked: bool) -> MaskReport {
        let prefix = if runtime { "runtime " } else { "" };
        let goal = format!("{prefix}{}", if mask { "masked" } else { "unmasked" });
        if mask == is_masked {
            let already = format!("Service {name} {} already {goal}", if mask { "is" } else { "was" });
            return MaskReport { preview: already.clone(), result: already, changes: Map::new() };
        }
        MaskReport {
            preview: format!("Service {name} would be {goal}"),
            result: format!("Service {name} was {goal}"),
            changes: map! { format!("{prefix}masked") => map! { "old" => is_masked, "new" => mask } },
        }
    }
}

pub(super) fn masked(state: Observer<'_>, Masked { name, runtime }: Masked) -> Planned<'_> {
    let mask = state.chunk.function == "masked";
    let unit = Unit::named(&name)?;
    let proposal = state.propose(|state| {
        let MaskReport { preview, result, changes } =
            MaskReport::new(&name, mask, runtime, is_masked(state, &unit, runtime));
        if changes.is_empty() {
            return Ok(Proposal::nothing(result));
        }
        let link = unit.mask_path(runtime);
        let is_in_the_way = mask && state.disk().stat(&link, Links::NoFollow)?.is_some();
        Ok(Proposal::pending(preview, changes.clone())
            .then(SetMask { unit: unit.clone(), name: name.clone(), mask, runtime })
            .done(Outcome::changed(result, changes))
            .expect_failure(is_in_the_way.then(|| format!("{} is where the mask would go", link.display()))))
    });
    Ok(proposal.about(&unit).watching([path_id(unit.mask_path(runtime))]))
}
