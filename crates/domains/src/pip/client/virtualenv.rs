//! Making virtual environments.

use std::path::Path;

use natron_engine::command::CommaList;
use natron_host::{Command, Host, Output, View};
use natron_model::{CallError, CallResult, arguments};

use crate::support::flags::Flags;

arguments! {
    /// Makes a virtual environment for Python.
    #[unsupported(pip, symlinks, upgrade)]
    pub struct CreateVirtualenv for "virtualenv.create" {
        /// Its folder.
        path: String,
        /// What makes it: a `virtualenv`, a Python, or `venv`. By default `virtualenv` if installed, or else `venv`.
        venv_bin: Option<String>,
        /// Whether it sees the system's packages.
        system_site_packages: bool = false,
        /// Has no effect, as with any virtualenv since 1.10.
        _distribute: bool = false,
        /// Whether to empty it first.
        clear: bool = false,
        /// The Python that it is for.
        python: Option<String>,
        /// Folders in which `virtualenv` looks for the wheels of pip.
        extra_search_dir: CommaList<String>,
        /// Whether `virtualenv` must not download a newer pip.
        never_download: Option<bool>,
        /// What the shell's prompt shows while it is active.
        prompt: Option<String>,
        /// The user who makes it.
        user: Option<String>,
        /// Has no effect: the output is part of the result.
        _use_vt: bool = false,
    }
}

impl CreateVirtualenv {
    fn command(&self, view: &View) -> CallResult<Command> {
        let default = if view.which("virtualenv").is_some() { "virtualenv" } else { "venv" };
        let maker = self.venv_bin.as_deref().unwrap_or(default);
        let python = self.python.as_deref().filter(|python| !python.trim().is_empty());
        if let Some(python) = python.filter(|python| view.which(python).is_none()) {
            return Err(CallError::failed(format!("Cannot find requested python ({python}).")));
        }
        let is_python = Path::new(maker).file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"));
        let own_options = Flags::default()
            .values("extra-search-dir", &self.extra_search_dir.0)
            .flag("never-download", self.never_download == Some(true))
            .flag("download", self.never_download == Some(false));
        let refuse = |reason: &str| Err(CallError::arguments(reason));
        let command = match python {
            _ if maker != "venv" && !is_python => Command::new(maker).args(own_options.values("python", python).0),
            _ if !own_options.0.is_empty() => refuse("'extra_search_dir' and 'never_download' need virtualenv")?,
            Some(_) if is_python => {
                refuse("Pass the target interpreter either as `venv_bin` or as `python`, not both.")?
            }
            _ => Command::new(python.unwrap_or(if is_python { maker } else { "python3" })).args(["-m", "venv"]),
        };
        let options = Flags::default()
            .values("prompt", &self.prompt)
            .flag("clear", self.clear)
            .flag("system-site-packages", self.system_site_packages);
        Ok(command.args(options.0).args(["--", &self.path]).runas(self.user.as_deref()))
    }

    /// Why it cannot even be tried, if so.
    pub fn why_impossible(&self, view: &View) -> Option<String> {
        self.command(view).err().map(|error| error.to_string())
    }

    /// A failing exit code is not an error. It leaves no half-made folder, which the next run would take for whole.
    pub fn run(&self, host: &Host) -> CallResult<Output> {
        let was_there = host.lstat(&self.path)?.is_some();
        let output = host.run(&self.command(host)?)?;
        if !output.success() && !was_there && self.path.starts_with('/') {
            host.remove(&self.path)?;
        }
        Ok(output)
    }
}
