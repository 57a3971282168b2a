//! What the kernel has mounted, and whether that is what was asked for.

use std::os::unix::fs::{FileTypeExt, MetadataExt};

use natron_host::{Command, View};
use natron_model::{CallError, CallResult};
use natron_value::{Map, map};
use nix::sys::stat::{major, minor};

use super::fstab::unescape;
use super::{MountOptions, MountRequest};

/// Options, by the part before any `=`, that the kernel does not list.
const UNLISTED: &str = "_netdev actimeo auto backup-volfile-servers bg bind comment credentials defaults delay_connect \
    direct-io-mode group intr loop noauto nobootwait nofail nointr nonempty nouser owner password port rbind reconnect \
    remount retry secretfile soft transform_symlinks user users";

/// Defaults, which show only by the absence of their opposites.
const OPPOSITES: [(&str, &str); 5] =
    [("exec", "noexec"), ("suid", "nosuid"), ("dev", "nodev"), ("async", "sync"), ("atime", "noatime")];

/// A line of the kernel's mount table.
#[derive(Clone)]
pub struct ActiveMount {
    pub point: String,
    pub device: String,
    pub fstype: String,
    pub options: MountOptions,
    /// The device's `major:minor`. A mount that a dry run has only simulated has none.
    number: Option<String>,
}

pub fn active_mounts(view: &View) -> CallResult<Vec<ActiveMount>> {
    Ok(kernel_table(view, "/proc/self/mountinfo")?.lines().filter_map(ActiveMount::parse).collect())
}

/// A path without symbolic links. Anything else stays as it is.
pub fn canonical(view: &View, name: &str) -> String {
    let real = name.starts_with('/').then(|| view.real_path(name).ok()).flatten();
    real.map_or_else(|| name.to_owned(), |path| path.to_string_lossy().into_owned())
}

/// The topmost file system at a mount point.
pub fn mounted_at(view: &View, point: &str) -> CallResult<Option<ActiveMount>> {
    let point = canonical(view, point);
    Ok(active_mounts(view)?.into_iter().rfind(|mounted| mounted.point == point))
}

/// The device that a path, or a tag such as `UUID=…`, stands for.
pub fn device_of(view: &View, name: &str) -> CallResult<String> {
    let is_tag = |tag: &str| ["UUID", "LABEL", "PARTUUID", "PARTLABEL"].contains(&tag.to_uppercase().as_str());
    let Some((tag, value)) = name.split_once('=').filter(|(tag, _)| is_tag(tag)) else {
        return Ok(canonical(view, &unescape(name)));
    };
    let token = format!("{}={value}", tag.to_uppercase());
    let output = view.query(&Command::tool("blkid").args(["-l", "-o", "device", "-t", &token]))?;
    match output.stdout.lines().next() {
        Some(device) => Ok(canonical(view, device)),
        None => Err(CallError::failed(format!("Unable to find device with {} {value}.", tag.to_lowercase()))),
    }
}

/// The `type`, `size`, `used` and `priority` of each swap area.
pub fn swaps(view: &View) -> CallResult<Map> {
    let describe = |line: &str| {
        let [name, kind, size, used, priority] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        Some((unescape(name), map! { "type" => kind, "size" => size, "used" => used, "priority" => priority }))
    };
    Ok(kernel_table(view, "/proc/swaps")?.lines().skip(1).filter_map(describe).collect())
}

/// The figures of a swap area, if it is active.
pub fn swap_in_use(view: &View, name: &str) -> CallResult<Option<Map>> {
    let Ok(device) = device_of(view, name) else { return Ok(None) };
    Ok(swaps(view)?.get(&device).and_then(|figures| figures.as_map().cloned()))
}

impl ActiveMount {
    fn parse(line: &str) -> Option<ActiveMount> {
        let (mount, filesystem) = line.split_once(" - ")?;
        let [_, _, number, _, point, own, ..] = mount.split(' ').collect::<Vec<_>>()[..] else { return None };
        let [fstype, device, shared, ..] = filesystem.split(' ').collect::<Vec<_>>()[..] else { return None };
        // The file system's own `rw` or `ro` comes first, and says nothing about this mount of it.
        let options = MountOptions::parse(&format!("{own},{}", shared.split_once(',').unwrap_or_default().1));
        Some(ActiveMount {
            point: unescape(point),
            device: unescape(device),
            fstype: fstype.into(),
            options,
            number: Some(number.into()),
        })
    }

    /// The line that the kernel would have for a request. A remount keeps the `earlier` options that have a value.
    pub fn expected(view: &View, request: &MountRequest, earlier: Option<&ActiveMount>) -> ActiveMount {
        let is_listed = |option: &&String| {
            !is_unlisted(option_key(option)) && OPPOSITES.iter().all(|(default, _)| default != option)
        };
        let mut options: Vec<_> = request.options.0.iter().filter(is_listed).cloned().collect();
        if !request.options.has("ro") {
            options.push("rw".to_owned());
        }
        let is_given = |key| request.options.0.iter().any(|option| option_key(option) == key);
        let earlier_options = earlier.iter().flat_map(|earlier| &earlier.options.0);
        options.extend(earlier_options.filter(|option| option.contains('=') && !is_given(option_key(option))).cloned());
        let options = MountOptions(options);
        match earlier {
            Some(earlier) => ActiveMount { options, ..earlier.clone() },
            None => ActiveMount {
                point: canonical(view, &request.point),
                device: device_of(view, &request.device).unwrap_or_else(|_| request.device.clone()),
                fstype: request.fstype.clone(),
                options,
                number: None,
            },
        }
    }

    /// Whether this is the wanted device, under any of its names.
    pub fn is_from(&self, view: &View, wanted: &MountRequest) -> CallResult<bool> {
        let device = device_of(view, &wanted.device)?;
        let Some(number) = &self.number else { return Ok(device == self.device) };
        let metadata = std::fs::metadata(&device).ok().filter(|_| device.starts_with('/'));
        if wanted.options.has("bind") || wanted.options.has("rbind") {
            let Some((source, target)) = metadata.zip(std::fs::metadata(&self.point).ok()) else { return Ok(false) };
            return Ok(source.dev() == target.dev() && source.ino() == target.ino());
        }

        // An old way to name FUSE file systems is `sshfs#host:path`.
        let source = device.split_once('#').map_or(device.as_str(), |(_, source)| source);
        let has_same_name = source.trim_end_matches('/') == canonical(view, &self.device).trim_end_matches('/');
        let block_device = metadata.filter(|metadata| metadata.file_type().is_block_device());
        let has_same_number = block_device.is_some_and(|metadata| {
            let rdev = metadata.rdev();
            format!("{}:{}", major(rdev), minor(rdev)) == *number
        });
        let loop_image = view.read_text(format!("/sys/dev/block/{number}/loop/backing_file")).ok().flatten();
        Ok(has_same_name || has_same_number || loop_image.is_some_and(|image| image.trim_end() == device))
    }

    pub fn lists(&self, option: &str) -> bool {
        self.options.has(option)
    }

    /// Whether an option is in force, as far as the kernel tells.
    pub fn honours(&self, view: &View, option: &str) -> bool {
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        let listed = |key: &str| self.options.0.iter().find_map(|known| known.strip_prefix(key)?.strip_prefix('='));
        match (self.fstype.as_str(), key) {
            _ if self.lists(option) => true,
            ("cifs", "user") => listed("username") == Some(value),
            // A remount does not change these.
            ("tmpfs", "mode" | "uid" | "gid") | ("ramfs", "size") => true,
            (_, "tcp" | "udp") => listed("proto") == Some(key),
            (_, "vers" | "nfsvers") => listed("vers").is_some_and(|version| version.starts_with(value)),
            (_, "size") => bytes(value).is_none_or(|size| listed(key).and_then(bytes) == Some(size)),
            (_, "uid") => view.user(value).is_some_and(|user| listed(key) == Some(&user.uid.to_string())),
            (_, "gid") => view.group(value).is_some_and(|group| listed(key) == Some(&group.gid.to_string())),
            _ => match OPPOSITES.iter().find(|(default, _)| *default == option) {
                Some((_, opposite)) => !self.lists(opposite),
                None => is_unlisted(key),
            },
        }
    }
}

/// The part of an option before any `=`.
fn option_key(option: &str) -> &str {
    option.split_once('=').map_or(option, |(key, _)| key)
}

fn is_unlisted(key: &str) -> bool {
    key.to_lowercase().starts_with("x-") || UNLISTED.split(' ').any(|unlisted| unlisted == key)
}

/// A size in whole pages, as the kernel rounds it. `None` for a percentage.
fn bytes(size: &str) -> Option<u64> {
    let (digits, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit()).unwrap_or(size.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| unit.eq_ignore_ascii_case(known))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))?.checked_next_multiple_of(4096)
}

/// A path in it need not be UTF-8.
fn kernel_table(view: &View, path: &str) -> CallResult<String> {
    Ok(String::from_utf8_lossy(&view.read(path)?.unwrap_or_default()).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compares_options_as_the_kernel_lists_them() {
        let mounted = ActiveMount::parse("1 0 0:5 / /a\\040b ro,nosuid shared:1 - tmpfs x rw,size=1024k").unwrap();
        let honoured = |option: &&str| mounted.honours(&natron_host::Host::new(), option);
        assert_eq!(mounted.point, "/a b");
        assert!(["ro", "size=1M", "exec", "nofail", "x-systemd.automount", "mode=1777"].iter().all(honoured));
        assert!(!["rw", "size=2m", "suid", "noexec"].iter().any(honoured));
    }
}
