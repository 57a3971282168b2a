//! The throwaway host: a private view of this machine, with loopback as its only network.
//!
//! The test binary runs itself twice over. The first copy makes the namespaces, which only a process
//! without threads can do. The second is their process 1, so whatever a case leaves running ends with it.

use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{chroot, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use nix::libc;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;
use nix::sys::stat::{Mode, umask};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{getegid, geteuid, sethostname};

use crate::case::MINION;
use crate::session::{Output, Session};

const MAKE_NAMESPACES: &str = "--make-namespaces";
const ENTER_AS_ROOT: &str = "--enter-as-root";
const ENTER_AS_USER: &str = "--enter-as-user";

/// Plays the session on a new host, and returns the output of each step.
pub fn run(session: &Session) -> Result<Vec<Output>> {
    let scratch = tempfile::tempdir()?;
    let mut input = tempfile::tempfile()?;
    serde_json::to_writer(io::BufWriter::new(&input), session)?;
    input.rewind()?;
    let mut command = Command::new(env::current_exe()?);
    let output = command.arg(MAKE_NAMESPACES).arg(scratch.path()).stdin(input).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Does this process's part, if it is one of the two copies.
pub fn continue_if_reexecuted() -> Option<Result<ExitCode>> {
    let mut arguments = env::args_os().skip(1);
    let stage = arguments.next()?;
    let scratch = PathBuf::from(arguments.next()?);
    let outcome = match stage.to_str()? {
        MAKE_NAMESPACES => make_namespaces(&scratch),
        ENTER_AS_ROOT => enter(&scratch, overlay_machine),
        ENTER_AS_USER => enter(&scratch, borrow_machine),
        _ => return None,
    };
    Some(outcome.or_else(|error| {
        eprintln!("{error:#}");
        Ok(ExitCode::FAILURE)
    }))
}

fn make_namespaces(scratch: &Path) -> Result<ExitCode> {
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    let user = geteuid();
    let group = getegid();
    if !user.is_root() {
        unshare(CloneFlags::CLONE_NEWUSER).context("cannot make a user namespace")?;
        for (file, text) in
            [("setgroups", "deny"), ("uid_map", &format!("0 {user} 1")), ("gid_map", &format!("0 {group} 1"))]
        {
            fs::write(format!("/proc/self/{file}"), text).with_context(|| format!("cannot write /proc/self/{file}"))?;
        }
    }
    let kinds = CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWUTS
        | CloneFlags::CLONE_NEWIPC;
    unshare(kinds).context("cannot make namespaces")?;
    let stage = if user.is_root() { ENTER_AS_ROOT } else { ENTER_AS_USER };
    let status = Command::new(env::current_exe()?).arg(stage).arg(scratch).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn enter(scratch: &Path, fill_root: fn(&Path) -> Result<()>) -> Result<ExitCode> {
    ensure!(std::process::id() == 1, "not inside the namespaces");
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    let session: Session = serde_json::from_reader(io::stdin().lock())?;
    umask(Mode::from_bits_truncate(0o022));

    change_mount(Path::new("/"), MsFlags::MS_REC | MsFlags::MS_PRIVATE)?;
    mount_new("tmpfs", scratch, MsFlags::empty(), "")?;
    env::set_current_dir(scratch)?;
    let root = Path::new("root");
    fill_root(root)?;
    for (folder, mode) in [("srv", "mode=755"), ("run", "mode=755"), ("tmp", "mode=1777")] {
        mount_new("tmpfs", &root.join(folder), MsFlags::empty(), mode)?;
    }
    mount_new("proc", &root.join("proc"), MsFlags::empty(), "")?;
    mount_new("sysfs", &root.join("sys"), MsFlags::MS_RDONLY, "")?;
    bind(Path::new("/dev"), root)?;
    show_programs(&session.client, root)?;

    chroot(root)?;
    env::set_current_dir("/root")?;
    set_identity()?;
    serde_json::to_writer(io::stdout().lock(), &session.play()?)?;
    Ok(ExitCode::SUCCESS)
}

/// A copy-on-write view of the whole machine.
fn overlay_machine(root: &Path) -> Result<()> {
    fs::create_dir("upper")?;
    fs::create_dir("work")?;
    mount_new("overlay", root, MsFlags::empty(), "lowerdir=/,upperdir=upper,workdir=work")
}

/// A user namespace may not overlay `/`, so it gets the machine's programs and a copy of `/etc`.
fn borrow_machine(root: &Path) -> Result<()> {
    for folder in ["root", "home", "opt", "var/cache", "var/lib", "var/log", "var/tmp"] {
        fs::create_dir_all(root.join(folder))?;
    }
    symlink("/run", root.join("var/run"))?;
    for folder in ["/usr", "/bin", "/sbin", "/lib", "/lib64"].map(Path::new) {
        match fs::read_link(folder) {
            Ok(target) => symlink(target, within(root, folder))?,
            Err(_) if folder.exists() => bind_read_only(folder, root)?,
            Err(_) => {}
        }
    }
    // What this user may not read is left out.
    for entry in walkdir::WalkDir::new("/etc").into_iter().flatten() {
        let source = entry.path();
        let copy = within(root, entry.path());
        if entry.file_type().is_dir() {
            fs::create_dir(copy)?;
        } else if entry.path_is_symlink() {
            symlink(fs::read_link(source)?, copy)?;
        } else if let Some(Ok(content)) = entry.file_type().is_file().then(|| fs::read(source)) {
            fs::write(&copy, content)?;
            fs::set_permissions(copy, fs::metadata(source)?.permissions())?;
        }
    }
    Ok(())
}

/// Brings in the client's folder, or for a Python virtual environment, the one above.
fn show_programs(client: &Path, root: &Path) -> Result<()> {
    let folder = client.parent().context("the client has no folder")?;
    let environment = folder.parent().filter(|above| above.join("pyvenv.cfg").exists());
    if within(root, client).exists() { Ok(()) } else { bind_read_only(environment.unwrap_or(folder), root) }
}

/// Replaces the machine's name, name service and Salt set-up.
fn set_identity() -> Result<()> {
    for path in ["/etc/salt", "/etc/natron", "/var/lib/natron", "/etc/hosts", "/etc/resolv.conf"] {
        match fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => bail!("cannot remove {path}: {error}"),
            _ => {}
        }
    }
    fs::write("/etc/hosts", format!("127.0.0.1\tlocalhost\n127.0.1.1\t{MINION}.example.com {MINION}\n"))?;
    fs::write("/etc/resolv.conf", "nameserver 127.0.0.1\n")?;
    sethostname(MINION)?;
    start_loopback().context("cannot start the loopback interface")
}

#[allow(unsafe_code)]
fn start_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let request = libc::ifreq { ifr_name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ } };
    // SAFETY: the socket is open, and this call only reads the `ifreq` that it is given.
    let status = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn within(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

fn mount_new(kind: &str, at: &Path, flags: MsFlags, options: &str) -> Result<()> {
    fs::create_dir_all(at)?;
    mount(Some(kind), at, Some(kind), flags, Some(options))
        .with_context(|| format!("cannot mount {kind} at {}", at.display()))
}

fn change_mount(at: &Path, flags: MsFlags) -> Result<()> {
    mount(None::<&str>, at, None::<&str>, flags, None::<&str>)
        .with_context(|| format!("cannot remount {}", at.display()))
}

fn bind(folder: &Path, root: &Path) -> Result<PathBuf> {
    let at = within(root, folder);
    fs::create_dir_all(&at)?;
    mount(Some(folder), &at, None::<&str>, MsFlags::MS_BIND | MsFlags::MS_REC, None::<&str>)
        .with_context(|| format!("cannot bind {}", folder.display()))?;
    Ok(at)
}

fn bind_read_only(folder: &Path, root: &Path) -> Result<()> {
    let at = bind(folder, root)?;
    // A user namespace may not drop the restrictions that the mount already has.
    let present = statvfs(&at)?.flags();
    let mut flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY;
    flags.set(MsFlags::MS_NOSUID, present.contains(FsFlags::ST_NOSUID));
    flags.set(MsFlags::MS_NODEV, present.contains(FsFlags::ST_NODEV));
    change_mount(&at, flags)
}
