//! The arguments that tune the package manager, which most functions and states share.

/// Like `arguments!`, but adds the package manager's options, and `packages()` to get one that uses them.
macro_rules! package_arguments {
    ($($(#[$($attribute:tt)*])* $visibility:vis struct $name:ident for $($function:literal)|+ { $($field:tt)* })*) => {$(
        natron_model::arguments! {
            $(#[$($attribute)*])*
            $visibility struct $name for $($function)|+ {
                $($field)*
                /// The release (apt) or the only repository (dnf, zypper) to take packages from.
                fromrepo: Option<String>,
                /// Another name for `fromrepo`.
                repo: Option<String>,
                /// dnf: repositories to switch on for this call.
                enablerepo: natron_model::OneOrMany<String>,
                /// dnf: repositories to switch off for this call.
                disablerepo: natron_model::OneOrMany<String>,
                /// dnf: whose `exclude` settings to ignore: `all`, `main` or a repository's.
                disableexcludes: Option<String>,
                /// dnf: settings for this call, as `key=value`.
                setopt: natron_engine::command::CommaList<String>,
                /// Accepts packages without a valid signature.
                skip_verify: bool = false,
                /// Whether recommended packages come along. The default is the package manager's.
                install_recommends: Option<bool>,
                /// The opposite of `install_recommends`.
                no_recommends: bool = false,
                /// zypper: a distribution upgrade keeps each package's vendor.
                novendorchange: bool = false,
                /// zypper: a refresh trusts the keys that the repositories offer.
                gpgautoimport: bool = false,
                /// Has no effect: zypper always passes over a repository that it cannot read.
                _ignore_repo_failure: bool = false,
                /// Has no effect: a name such as `pattern:lamp_server` always means a pattern.
                _includes: Option<natron_value::Value>,
                /// Has no effect outside Windows.
                _report_reboot_exit_codes: bool = true,
                /// apt: leaves packages that are not installed as they are.
                only_upgrade: bool = false,
                /// apt: goes on where apt would stop for safety.
                force_yes: bool = false,
                /// apt: lets packages go back to an older version.
                allow_downgrades: bool = false,
                /// apt: replaces edited configuration files with the package's.
                force_conf_new: bool = false,
                /// apt: skips a refresh when the package lists are younger than this many seconds.
                cache_valid_time: Option<std::time::Duration>,
                /// Environment variables for the package manager.
                env: natron_engine::command::Environment,
            }
        }

        impl $name {
            fn packages<'a>(
                &self,
                view: &'a natron_host::View,
                minion: natron_model::MinionView<'_>,
            ) -> natron_model::CallResult<$crate::pkg::manager::Packages<'a>> {
                let options = $crate::pkg::client::ManagerOptions {
                    from_repo: self.fromrepo.iter().chain(&self.repo).find(|repo| !repo.is_empty()).cloned(),
                    enable_repos: self.enablerepo.0.clone(),
                    disable_repos: self.disablerepo.0.clone(),
                    disable_excludes: self.disableexcludes.clone(),
                    settings: self.setopt.0.clone(),
                    skip_verify: self.skip_verify,
                    recommends: self.install_recommends.or(self.no_recommends.then_some(false)),
                    keeps_vendor: self.novendorchange,
                    imports_keys: self.gpgautoimport,
                    only_upgrade: self.only_upgrade,
                    force_yes: self.force_yes,
                    allow_downgrades: self.allow_downgrades,
                    new_conffiles: self.force_conf_new,
                    cache_valid_time: self.cache_valid_time,
                    environment: self.env.0.clone(),
                    ..Default::default()
                };
                $crate::pkg::manager::Packages::new(view, minion, options)
            }
        }
    )*};
}

pub(super) use package_arguments;
