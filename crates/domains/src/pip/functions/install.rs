//! Installing with pip, as the functions and the states all do.

use natron_host::{Host, Output};
use natron_model::{CallError, CallResult};

use crate::pip::client::Pip;
use crate::support::flags::Flags;
use crate::support::source::Fetcher;

/// Declares arguments that end in those of `pip install`, with a method `installation` that gathers them.
#[macro_export]
macro_rules! pip_install_arguments {
    ($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $function:literal { $($fields:tt)* } $(then { $($last:tt)* })?) => {
        natron_model::arguments! {
            $(#[doc = $doc])*
            #[unsupported(
                no_use_wheel, mirrors, build, download, download_cache, no_install, no_download, install_options,
                global_options, allow_all_external, allow_external, allow_unverified, process_dependency_links, use_vt
            )]
            $(#[nature $nature])?
            struct $name for $function {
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
            }
        }

        impl $name {
            fn installation(&self) -> $crate::pip::functions::Installation {
                let pip = crate::pip::client::Pip {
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
                $crate::pip::functions::Installation { pip, index, options, requirements: self.requirements.0.clone() }
            }
        }
    };
}

/// All of a pip command but the packages.
#[derive(Default)]
pub struct Installation {
    pub pip: Pip,
    /// The options that decide which versions pip finds.
    pub index: Flags,
    pub options: Flags,
    /// Paths or `salt://` URLs.
    pub requirements: Vec<String>,
}

impl Installation {
    /// Runs `install` or `uninstall`. A failing exit code is not an error.
    pub fn run(&self, host: &Host, fetcher: Fetcher, action: &str, packages: &[String]) -> CallResult<Output> {
        let (mut files, mut copies) = (Vec::new(), Vec::new());
        for file in &self.requirements {
            if !file.starts_with("salt://") {
                files.push(file.clone());
                continue;
            }
            let copy = fetcher.lend(file, self.pip.user.as_deref());
            let copy = copy.map_err(|error| CallError::failed(format!("pip requirements file '{file}': {error}")))?;
            files.push(copy.display().to_string());
            copies.push(copy);
        }
        let options = self.options.clone().values("requirement", files);
        let words = [&[action.to_owned()], &*self.index.0, &options.0, &["--".to_owned()], packages].concat();
        let output = self.pip.run(host, &words)?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|text| redact_urls(text.trim_end()));
        Ok(Output { stdout, stderr, ..output })
    }
}

/// Hides the credentials of every URL in a text.
pub fn redact_urls(text: &str) -> String {
    text.split_inclusive(char::is_whitespace).map(natron_host::http::redact).collect()
}
