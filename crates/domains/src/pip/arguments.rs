//! The arguments that the functions and states for pip have in common.

/// Declares arguments with those that choose a pip among them, and a method `pip` that gives it.
macro_rules! pip_arguments {
    ($($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $function:literal { $($fields:tt)* } $(then { $($last:tt)* })?)*) => {$(
        natron_model::arguments! {
            $(#[doc = $doc])*
            $(#[nature $nature])?
            pub struct $name for $function {
                $($fields)*
                /// A virtual environment, a Python or a pip. By default the system's `python3`.
                bin_env: Option<String>,
                /// The user to run pip as.
                user: Option<String>,
                /// The folder to run pip in.
                cwd: Option<std::path::PathBuf>,
                /// Environment variables for pip.
                env_vars: natron_engine::command::Environment,
                $($($last)*)?
                /// Has no effect: the output is part of the result.
                _use_vt: bool = false,
            }
        }

        impl $name {
            fn pip(&self) -> $crate::pip::client::Pip {
                $crate::pip::client::Pip {
                    bin_env: self.bin_env.clone(),
                    user: self.user.clone(),
                    cwd: self.cwd.clone(),
                    env: self.env_vars.0.clone(),
                    target: None,
                }
            }
        }
    )*};
}

/// Declares arguments that end in those of `pip install`, with a method `command` that gathers them.
macro_rules! pip_install_arguments {
    ($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $function:literal { $($fields:tt)* } $(then { $($last:tt)* })?) => {
        natron_model::arguments! {
            $(#[doc = $doc])*
            #[unsupported(
                no_use_wheel, mirrors, build, download, download_cache, no_install, no_download, install_options,
                global_options, allow_all_external, allow_external, allow_unverified, process_dependency_links
            )]
            $(#[nature $nature])?
            pub struct $name for $function {
                $($fields)*
                /// Requirements files, as paths or `salt://` URLs.
                requirements: natron_engine::command::CommaList<String>,
                /// A virtual environment, a Python or a pip. By default the system's `python3`.
                bin_env: Option<String>,
                _use_wheel: natron_model::Unsupported,
                /// A file for pip's log.
                log: Option<String>,
                /// A proxy, as `user:password@host:port`.
                proxy: Option<natron_value::Value>,
                /// The seconds to wait for a server.
                timeout: Option<String>,
                /// Folders or repositories to install in editable mode.
                editable: natron_engine::command::CommaList<String>,
                /// Further folders or pages with packages.
                find_links: natron_engine::command::CommaList<String>,
                /// The package index.
                index_url: Option<String>,
                /// Further package indexes.
                extra_index_url: natron_engine::command::CommaList<String>,
                /// Whether to look only in `find_links`.
                no_index: bool = false,
                /// A folder to install into, in place of the environment.
                target: Option<String>,
                /// The folder that editable repositories are checked out in.
                source: Option<String>,
                /// Whether to take the newest version that is allowed.
                upgrade: bool = false,
                /// Whether to install again what is already there.
                force_reinstall: bool = false,
                /// Whether to install over what is there, without removing it.
                ignore_installed: bool = false,
                /// What to do with a path in the way: `s`witch, `i`gnore, `w`ipe or `b`ack up.
                exists_action: Option<String>,
                /// Whether to leave dependencies out.
                no_deps: bool = false,
                /// The user to run pip as.
                user: Option<String>,
                /// The folder to run pip in.
                cwd: Option<std::path::PathBuf>,
                /// Whether pre-releases count.
                pre_releases: bool = false,
                /// A file of certificate authorities.
                cert: Option<String>,
                /// Environment variables for pip.
                env_vars: natron_engine::command::Environment,
                /// Hosts to trust without a valid certificate.
                trusted_host: natron_engine::command::CommaList<String>,
                /// Whether to do without pip's cache.
                no_cache_dir: bool = false,
                /// The folder of pip's cache.
                cache_dir: Option<String>,
                /// Packages to build from source, or `:all:`.
                no_binary: natron_engine::command::CommaList<String>,
                /// Further options for pip, each a word or `option: value`.
                extra_args: natron_model::OneOrMany<natron_value::Value>,
                $($($last)*)?
                /// Has no effect: the output is part of the result.
                _use_vt: bool = false,
            }
        }

        impl $name {
            fn command(&self) -> $crate::pip::client::PipCommand {
                let pip = $crate::pip::client::Pip {
                    bin_env: self.bin_env.clone(),
                    user: self.user.clone(),
                    cwd: self.cwd.clone(),
                    env: self.env_vars.0.clone(),
                    target: self.target.clone(),
                };
                let index = $crate::support::flags::Flags::default()
                    .values("proxy", self.proxy.iter().filter(|proxy| proxy.is_truthy()))
                    .values("timeout", &self.timeout)
                    .values("find-links", &self.find_links.0)
                    .values("index-url", &self.index_url)
                    .values("extra-index-url", &self.extra_index_url.0)
                    .values("cert", &self.cert)
                    .values("trusted-host", &self.trusted_host.0)
                    .values("no-binary", &self.no_binary.0)
                    .flag("no-index", self.no_index)
                    .flag("pre", self.pre_releases);
                let options = $crate::support::flags::Flags::default()
                    .values("log", &self.log)
                    .values("editable", &self.editable.0)
                    .values("target", &self.target)
                    .values("src", &self.source)
                    .values("exists-action", &self.exists_action)
                    .values("cache-dir", &self.cache_dir)
                    .flag("upgrade", self.upgrade)
                    .flag("force-reinstall", self.force_reinstall)
                    .flag("ignore-installed", self.ignore_installed)
                    .flag("no-deps", self.no_deps)
                    .flag("no-cache-dir", self.no_cache_dir)
                    .extra(&self.extra_args.0);
                $crate::pip::client::PipCommand { pip, index, options, requirements: self.requirements.0.clone() }
            }
        }
    };
}

pub(super) use {pip_arguments, pip_install_arguments};
