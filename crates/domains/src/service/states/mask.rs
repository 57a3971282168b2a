//! `service.masked` and `service.unmasked`.

use natron_engine::{Observer, Outcome, Plan, Planned, Thing, fail};
use natron_model::arguments;
use natron_value::{Map, map};

use crate::service::functions::Manner;
use crate::service::systemd::{Action, Unit};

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
pub(super) struct Wording {
    pub preview: String,
    pub result: String,
    pub changes: Map,
}

impl Wording {
    /// The preview and the result as lines to add to another comment.
    pub fn extra_lines(words: Option<&Wording>) -> (String, String) {
        words.map(|words| (format!("\n{}", words.preview), format!("\n{}", words.result))).unwrap_or_default()
    }

    pub fn new(name: &str, mask: bool, runtime: bool, is_masked: bool) -> Wording {
        let prefix = if runtime { "runtime " } else { "" };
        let goal = format!("{prefix}{}", if mask { "masked" } else { "unmasked" });
        if mask == is_masked {
            let already = format!("Service {name} {} already {goal}", if mask { "is" } else { "was" });
            return Wording { preview: already.clone(), result: already, changes: Map::new() };
        }
        Wording {
            preview: format!("Service {name} would be {goal}"),
            result: format!("Service {name} was {goal}"),
            changes: map! { format!("{prefix}masked") => map! { "old" => is_masked, "new" => mask } },
        }
    }
}

pub(super) fn masked(state: Observer<'_>, Masked { name, runtime }: Masked) -> Planned<'_> {
    let mask = state.chunk.function == "masked";
    let unit = Unit::named(&name)?;
    let Wording { preview, result, changes } = Wording::new(&name, mask, runtime, unit.is_masked(state.view, runtime));
    if changes.is_empty() {
        return Ok(Plan::nothing(result));
    }
    let link = Thing::Symlink(unit.mask_path(runtime));
    let plan = Plan::change(preview, changes.clone(), move |host| {
        Manner::default().act(host, &unit, if mask { Action::Mask { runtime } } else { Action::Unmask { runtime } })?;
        if unit.is_masked(host, runtime) != mask {
            return fail(format!("Failed to {} service {name}", if mask { "mask" } else { "unmask" }));
        }
        Ok(Outcome::changed(result, changes))
    });
    Ok(if mask { plan.creates(link) } else { plan.removes(link) })
}
