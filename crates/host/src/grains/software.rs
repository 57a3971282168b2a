//! The init system, SELinux, the locale and the process's own identity.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use natron_value::{Map, Value, map};

use super::Root;
use crate::accounts::{current_gid, current_uid};
use crate::{Host, View};

pub(super) fn grains(root: Root) -> Map {
    let host = Host::new();
    let mut grains = process(&host);
    grains.update(&map! {
        "init" => init(root),
        "kernelparams" => kernel_parameters(&root.text("/proc/cmdline")),
        "locale_info" => locale(root, &host),
        "pythonversion" => python_version(root),
        "ps" => "ps -efHww",
        "transactional" => root.has("/usr/sbin/transactional-update"),
    });
    let optional = [
        ("machine_id", root.read("/etc/machine-id").or_else(|| root.read("/var/lib/dbus/machine-id")).map(Value::from)),
        ("systemd", systemd(root, &host).map(Value::from)),
        ("selinux", selinux(root).map(Value::from)),
        ("pythonexecutable", root.has(PYTHON).then(|| PYTHON.into())),
    ];
    grains.update(&optional.into_iter().filter_map(|(name, value)| Some((name, value?))).collect());
    grains
}

fn process(view: &View) -> Map {
    let uid = current_uid();
    let gid = current_gid();
    let path = view.env("PATH").unwrap_or_default();
    map! {
        "uid" => uid,
        "gid" => gid,
        "username" => view.user_by_id(uid).map_or_else(|| uid.to_string(), |user| user.name.clone()),
        "groupname" => view.group_by_id(gid).map_or_else(|| gid.to_string(), |group| group.name.clone()),
        "pid" => std::process::id(),
        "cwd" => std::env::current_dir().unwrap_or_else(|_| "/".into()),
        "shell" => view.default_shell(),
        "systempath" => path.split(':').collect::<Value>(),
        "path" => &path,
    }
}

fn init(root: Root) -> &'static str {
    if root.has("/run/systemd/system") {
        return "systemd";
    }
    let command_line = root.text("/proc/1/cmdline");
    let mut programs = command_line.split(['\0', ' ']).filter_map(|word| word.rsplit('/').next());
    let known = programs.find_map(|program| match program {
        "init" if root.has("/sbin/initctl") => Some("upstart"),
        "init" if root.has("/run/initctl") || root.has("/dev/initctl") => Some("sysvinit"),
        "runit" | "my_init" => Some("runit"),
        other => ["supervisord", "dumb-init", "tini"].into_iter().find(|name| *name == other),
    });
    known.unwrap_or("unknown")
}

fn kernel_parameters(command_line: &str) -> Value {
    let pair = |word: &String| match word.split('=').collect::<Vec<_>>()[..] {
        [name, value] => vec![Some(name), Some(value)].into(),
        // Salt gives no value either where there are several `=`, as in `root=UUID=…`.
        _ => Value::from(vec![word.split('=').next(), None]),
    };
    shlex::split(command_line).unwrap_or_default().iter().map(pair).collect()
}

fn locale(root: Root, view: &View) -> Map {
    let setting = ["LC_ALL", "LC_CTYPE", "LANG"].iter().find_map(|name| view.env(name).filter(|text| !text.is_empty()));
    let (language, encoding) = match setting.as_deref().map(|text| text.split_once('.').unwrap_or((text, "UTF-8"))) {
        None | Some(("C" | "POSIX", _)) => ("en_US", "UTF-8"),
        Some((language, "utf8")) => (language, "UTF-8"),
        Some(pair) => pair,
    };
    let zone = crate::zone::zone_by(view.env("TZ").as_deref(), &root.path("/etc/localtime"));
    map! {
        "defaultlanguage" => language,
        "defaultencoding" => encoding,
        "detectedencoding" => "utf-8",
        "timezone" => zone.to_offset_info(Timestamp::now()).abbreviation(),
    }
}

const PYTHON: &str = "/usr/bin/python3";

/// Formulas choose package names by the version of Salt's own Python. The system's stands in for it.
fn python_version(root: Root) -> Vec<Value> {
    const WITHOUT_PYTHON: u32 = 11;
    let minor = |target: PathBuf| target.file_name()?.to_str()?.strip_prefix("python3.")?.parse().ok();
    let minor: u32 = root.path(PYTHON).read_link().ok().and_then(minor).unwrap_or(WITHOUT_PYTHON);
    vec![3.into(), minor.into(), 0.into(), "final".into(), 0.into()]
}

fn selinux(root: Root) -> Option<Map> {
    let mode = match root.read("/sys/fs/selinux/enforce").as_deref() {
        Some("1") => "Enforcing",
        Some(_) => "Permissive",
        None if root.has("/usr/sbin/selinuxenabled") => "Disabled",
        None => return None,
    };
    Some(map! { "enabled" => mode != "Disabled", "enforced" => mode })
}

fn systemd(root: Root, view: &View) -> Option<Map> {
    if !root.has("/usr/bin/systemctl") && !root.has("/bin/systemctl") {
        return None;
    }
    let (version, features) = systemd_from_library(root).or_else(|| {
        let answer = view.query_tool("systemctl", &["--version"]).ok()?;
        let mut lines = answer.lines();
        Some((lines.next()?.split_whitespace().nth(1)?.to_owned(), lines.next()?.to_owned()))
    })?;
    Some(map! { "version" => version, "features" => features })
}

/// Starting `systemctl` would take longer than all other grains together. Its library has both answers.
fn systemd_from_library(root: Root) -> Option<(String, String)> {
    let multiarch = format!("/usr/lib/{}-linux-gnu/systemd", std::env::consts::ARCH);
    [&multiarch, "/usr/lib64/systemd", "/usr/lib/systemd"].into_iter().find_map(|folder| {
        let name = root.list(folder).into_iter().rfind(|name| name.starts_with("libsystemd-shared-"))?;
        let version = name.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.to_owned();
        Some((version, string_in_binary(&root.path(folder).join(&name), b" +SECCOMP ")?))
    })
}

/// The C string that holds `mark`. Strings follow the code, so the search starts at the middle.
fn string_in_binary(path: &Path, mark: &[u8]) -> Option<String> {
    const LONGEST: u64 = 2048;
    let file = File::open(path).ok()?;
    let size = file.metadata().ok()?.len();
    let mut buffer = vec![0; 64 << 10];
    (size / 2..size).step_by(buffer.len() - LONGEST as usize).find_map(|offset| {
        let count = file.read_at(&mut buffer, offset).ok()?;
        let window = &buffer[..count];
        let found = memchr::memmem::find(window, mark)?;
        let start = memchr::memrchr(0, &window[..found])? + 1;
        let end = found + memchr::memchr(0, &window[found..])?;
        String::from_utf8(window[start..end].to_vec()).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::super::tests::{sample, show};
    use super::*;

    #[test]
    fn reads_init_systemd_and_selinux() {
        let library = format!("{}\0+PAM +SECCOMP -ACL\0more", "x".repeat(200_000));
        let files = [
            ("/run/systemd/system/unit", ""),
            ("/usr/bin/systemctl", ""),
            ("/usr/lib64/systemd/libsystemd-shared-255.4-1.fc40.so", &library),
            ("/sys/fs/selinux/enforce", "0"),
            ("/proc/cmdline", "ro console=\"tty 0\"\n"),
        ];
        assert_eq!(
            show(&sample(&files, grains), "init systemd selinux kernelparams"),
            "systemd|{'version': '255', 'features': '+PAM +SECCOMP -ACL'}|{'enabled': True, 'enforced': 'Permissive'}|\
             [['ro', None], ['console', 'tty 0']]"
        );
        let container = [("/proc/1/cmdline", "/usr/bin/tini\0--\0app\0")];
        assert_eq!(show(&sample(&container, grains), "init systemd selinux"), "tini|-|-");
    }
}
