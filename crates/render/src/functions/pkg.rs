//! Comparing package versions by the rules of the minion's distribution.

use natron_model::{CallError, CallResult, Registry, Scope, arguments, version};

use super::Context;

arguments! {
    /// Compares two package versions, and returns -1, 0 or 1 as the first is older, the same or newer.
    #[nature(read_only)]
    struct VersionCmp for "pkg.version_cmp" {
        /// The first version.
        pkg1: String,
        /// The second version.
        pkg2: String,
        /// Whether to disregard an epoch such as `2:`.
        ignore_epoch: bool = false,
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version_cmp);
}

fn version_cmp(inputs: &Context, VersionCmp { pkg1, pkg2, ignore_epoch }: VersionCmp) -> CallResult<i32> {
    let compare = match inputs.get(Scope::Grains, "os_family").unwrap_or_default().to_string().as_str() {
        "Debian" => version::debian,
        "RedHat" | "Suse" => version::rpm,
        other => return Err(CallError::failed(format!("pkg.version_cmp does not support the os_family '{other}'"))),
    };
    let [a, b] = [&pkg1, &pkg2].map(|text| if ignore_epoch { version::without_epoch(text) } else { text });
    Ok(compare(a, b) as i32)
}
