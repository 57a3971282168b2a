//! The `test` functions that tell what a minion is made of.

use natron_engine::Context;
use natron_model::{Call, CallResult, Registry, SALT_VERSION, arguments};
use natron_value::{Map, Value, map};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(provider).add(providers);
    registry.add(|context, VersionsInformation {}| Ok(versions(&context.minion.grains())));
    registry.add(|context, VersionsReport {}| Ok(versions_report(&context.minion.grains())));
}

arguments! {
    /// Returns the Salt release that this minion follows, Natron's own version, and those of the system.
    #[nature(read_only)]
    struct VersionsInformation for "test.versions_information" {}

    /// Returns `test.versions_information` as text.
    #[nature(read_only)]
    struct VersionsReport for "test.versions_report" | "test.versions" {}

    /// Returns Salt's name for the implementation of a module on this machine, such as `aptpkg` for `pkg`.
    #[nature(read_only)]
    struct Provider for "test.provider" {
        /// The module.
        module: String,
    }

    /// Returns each module under Salt's name for its implementation on this machine.
    #[nature(read_only)]
    struct Providers for "test.providers" {}
}

fn versions(grains: &Map) -> Map {
    let words = |keys: &[&str]| {
        let known = keys.iter().filter_map(|key| grains.get(*key)).map(Value::to_string);
        known.collect::<Vec<_>>().join(" ")
    };
    let system = map! {
        "dist" => words(&["os", "osrelease", "oscodename"]).to_lowercase(),
        "machine" => words(&["cpuarch"]),
        "release" => words(&["kernelrelease"]),
        "system" => words(&["kernel"]),
        "version" => words(&["osfullname", "osrelease", "oscodename"]),
    };
    map! {
        "Salt Version" => map! { "Salt" => format!("{}.{}", SALT_VERSION.0, SALT_VERSION.1) },
        "Natron Version" => map! { "Natron" => env!("CARGO_PKG_VERSION") },
        "System Versions" => system,
    }
}

/// The text of `test.versions_report`, and of `--versions-report`.
pub fn versions_report(grains: &Map) -> String {
    let mut lines = Vec::new();
    for (heading, section) in &versions(grains) {
        lines.push(format!("{heading}:"));
        let entries = section.as_map().into_iter().flatten();
        lines.extend(entries.map(|(name, version)| format!("{:>14}: {version}", name.to_string())));
        lines.push(" ".to_owned());
    }
    lines.join("\n")
}

/// `None` if this machine has no implementation of the module.
fn implementation<'m>(module: &'m str, grains: &Map) -> Option<&'m str> {
    Some(match (module, grains.get_str("os_family")) {
        ("pkg", Some("Debian")) => "aptpkg",
        ("pkg", Some("RedHat")) => "yumpkg",
        ("pkg", Some("Suse")) => "zypperpkg",
        ("service", _) if grains.get_str("init") == Some("systemd") => "systemd_service",
        ("pkg" | "service", _) => return None,
        ("acl", _) => "linux_acl",
        ("cmd", _) => "cmdmod",
        ("debconf", _) => "debconfmod",
        ("ini", _) => "ini_manage",
        ("locale", _) => "localemod",
        ("log", _) => "logmod",
        ("random", _) => "mod_random",
        ("virtualenv", _) => "virtualenv_mod",
        ("user", _) => "useradd",
        ("group", _) => "groupadd",
        ("shadow", _) => "linux_shadow",
        ("sys", _) => "sysmod",
        ("sysctl", _) => "linux_sysctl",
        (other, _) => other,
    })
}

fn provider(context: &Context, Provider { module }: Provider) -> CallResult<String> {
    let is_known = crate::library().functions.signatures().any(|(name, _)| name.split('.').next() == Some(&module));
    Ok(implementation(&module, &context.minion.grains()).filter(|_| is_known).unwrap_or_default().to_owned())
}

fn providers(context: &Context, _: Providers) -> CallResult<Map> {
    let grains = context.minion.grains();
    let modules = context.minion_view().query(&Call::new("sys.list_modules"))?;
    let names = modules.one_or_many().iter().filter_map(Value::as_str);
    Ok(names.filter_map(|module| Some((implementation(module, &grains)?, module))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_report_of_versions_is_laid_out_as_salts() {
        let text = versions_report(&map! { "os" => "Debian", "osrelease" => "12", "oscodename" => "bookworm" });
        assert!(text.starts_with("Salt Version:\n          Salt: 3008.4\n \nNatron Version:\n"), "{text}");
        assert!(text.contains("System Versions:\n          dist: debian 12 bookworm\n"), "{text}");
    }
}
