//! Starting a command in the run's context.

use std::collections::BTreeMap;
use std::io::{self, PipeReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Child, Stdio};
use std::time::Duration;

use nix::sys::stat::{Mode, umask};
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};

use super::{Command, Output, find_program};
use crate::accounts::{User, current_gid, current_uid};
use crate::{HostError, HostResult, View};

/// Changes to the inherited environment. `None` removes a variable.
type Variables = BTreeMap<String, Option<String>>;

/// What the child does to itself before it becomes the program.
#[derive(Default, PartialEq)]
struct Setup {
    groups: Option<Vec<Gid>>,
    gid: Option<Gid>,
    uid: Option<Uid>,
    umask: Option<u32>,
    /// Keeps descendants whose parents exit within the tree that a timeout kills.
    adopt_orphans: bool,
    own_session: bool,
}

impl View {
    /// As [`View::query`], with input that may be larger than memory.
    pub(crate) fn query_with_input(&self, command: &Command, input: PipeReader) -> HostResult<Output> {
        let mut process = prepare(self, command)?;
        process.stdin(input);
        super::capture::run(process, command, &self.slot())
    }
}

pub(super) fn prepare(view: &View, command: &Command) -> HostResult<process::Command> {
    let user = command.runas.as_deref().or(view.runas()).map(|name| view.require_user(name)).transpose()?;
    let variables = variables(view, command, user.as_deref());

    // A full path also keeps the standard library on `posix_spawn`, which is cheaper than `fork`.
    let search_path = variables.get("PATH").cloned().unwrap_or_else(|| view.env("PATH")).unwrap_or_default();
    let found =
        command.program.to_str().filter(|name| !name.contains('/')).and_then(|name| find_program(name, &search_path));
    let mut process = process::Command::new(found.as_deref().map_or(&*command.program, Path::as_os_str));
    process.arg0(&command.program).args(&command.args).stdin(Stdio::null());
    if command.clean_env {
        process.env_clear();
    }
    for (name, value) in variables {
        match value {
            Some(value) => process.env(name, value),
            None => process.env_remove(name),
        };
    }

    // Another user may not be able to read the folder that Natron was started in.
    let home = user.as_ref().map(|user| if user.home.is_dir() { &user.home } else { Path::new("/") });
    if let Some(cwd) = command.cwd.as_deref().or(view.cwd()).or(home) {
        if !cwd.is_dir() {
            let program = command.program_name();
            return Err(HostError::other(format!("Unable to run '{program}': there is no folder {}", cwd.display())));
        }
        process.current_dir(cwd);
    }

    let setup = setup(view, command, user.as_deref())?;
    if setup != Setup::default() {
        before_exec(&mut process, setup);
    }
    Ok(process)
}

/// Takes the process by value, so that its copies of the output pipes close.
pub(super) fn spawn(mut process: process::Command, command: &Command) -> HostResult<Child> {
    let failed = |source| HostError::Spawn { program: command.program_name(), source };
    if let Some(input) = command.stdin.clone() {
        let (reader, mut writer) = io::pipe().map_err(failed)?;
        // A command may exit without reading its input, so the outcome of the write says nothing.
        std::thread::Builder::new().spawn(move || writer.write_all(&input)).map_err(failed)?;
        process.stdin(reader);
    }
    tracing::debug!("running {}", command.program_name());
    process.spawn().map_err(failed)
}

fn variables(view: &View, command: &Command, user: Option<&User>) -> Variables {
    let mut variables = if command.clean_env { Variables::new() } else { view.environment_changes() };
    // A child that reports to systemd would be taken for the minion.
    variables.insert("NOTIFY_SOCKET".to_owned(), None);
    let mut set = |pairs: Vec<(String, String)>| variables.extend(pairs.into_iter().map(|(k, v)| (k, Some(v))));
    if let Some(user) = user {
        set(identity_variables(user));
        if let Some(shell) = &command.login_shell {
            set(login_variables(view, user, shell));
        }
    }
    set(command.env.clone());
    if let Some(first) = &command.prepend_path {
        let rest = variables.get("PATH").cloned().unwrap_or_else(|| view.env("PATH"));
        variables.insert("PATH".to_owned(), Some(rest.map_or_else(|| first.clone(), |rest| format!("{first}:{rest}"))));
    }
    variables
}

fn identity_variables(user: &User) -> Vec<(String, String)> {
    let home = user.home.to_string_lossy();
    let shell = user.shell.to_string_lossy();
    let pairs = [("HOME", &*home), ("SHELL", &*shell), ("USER", &user.name), ("LOGNAME", &user.name)];
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

/// What a login would set, such as a `PATH` with `~/bin`. A profile that fails or hangs adds nothing.
fn login_variables(view: &View, user: &User, shell: &Path) -> Vec<(String, String)> {
    let folders = super::SYSTEM_FOLDERS.into_iter().filter(|folder| user.uid == 0 || !folder.ends_with("sbin"));
    // The leading NUL parts the variables from whatever the profile prints.
    let login = Command::new(shell)
        .args(["-l", "-c", r"printf '\0'; exec env -0"])
        .runas(user.name.as_str())
        .clean_env(true)
        .env("SHELL", shell.to_string_lossy())
        .env("PATH", folders.collect::<Vec<_>>().join(":"))
        .timeout(Duration::from_secs(10));
    let listing = view.query(&login).and_then(Output::checked).unwrap_or_else(|error| {
        tracing::warn!("the login environment of {} could not be read: {error}", user.name);
        String::new()
    });
    let pairs = listing.split('\0').skip(1).filter_map(|entry| entry.split_once('='));
    pairs.filter(|(name, _)| !matches!(*name, "PWD" | "SHLVL" | "_")).map(|(k, v)| (k.into(), v.into())).collect()
}

fn setup(view: &View, command: &Command, user: Option<&User>) -> HostResult<Setup> {
    let group = command.group.as_deref().map(|name| view.require_group(name)).transpose()?;
    let other_user = user.filter(|user| user.uid != current_uid());
    let gid = group.map(|group| group.gid).or(other_user.map(|user| user.gid));
    Ok(Setup {
        groups: other_user.map(|user| user.group_ids().into_iter().map(Gid::from_raw).collect()),
        gid: gid.filter(|gid| *gid != current_gid()).map(Gid::from_raw),
        uid: other_user.map(|user| Uid::from_raw(user.uid)),
        umask: command.umask.or(view.umask_override()),
        adopt_orphans: command.timeout.is_some(),
        own_session: false,
    })
}

/// Takes a process out of the job's session, so that it outlives a kill of the job.
pub(super) fn in_own_session(process: &mut process::Command) {
    before_exec(process, Setup { own_session: true, ..Setup::default() });
}

#[allow(unsafe_code)]
fn before_exec(process: &mut process::Command, setup: Setup) {
    let apply = move || {
        if let Some(mask) = setup.umask {
            umask(Mode::from_bits_truncate(mask));
        }
        if setup.own_session {
            nix::unistd::setsid()?;
        }
        if setup.adopt_orphans {
            // Where a sandbox refuses this, a timeout still kills all but the orphans.
            let _ = nix::sys::prctl::set_child_subreaper(true);
        }
        setup.groups.as_deref().map(setgroups).transpose()?;
        setup.gid.map(setgid).transpose()?;
        setup.uid.map(setuid).transpose()?;
        Ok(())
    };
    // SAFETY: between fork and exec the closure only makes system calls. It neither allocates nor takes a lock.
    unsafe { process.pre_exec(apply) };
}
