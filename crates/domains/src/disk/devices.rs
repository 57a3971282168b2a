//! The `disk` functions for what a device, or an image of one, holds.

use natron_engine::Context;
use natron_host::{Command, HostError};
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::Map;

use crate::support::fields::operand;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(blkid).add(get_fstype_from_path).add(format);
    registry.add(|context, Wipe { device }| change(context, Command::tool("wipefs").arg("--all"), &device));
    registry.add(|context, Resize2fs { device }| change(context, Command::tool("resize2fs"), &device));
}

arguments! {
    /// Returns the tags of each block device, such as `UUID`, `LABEL` and `TYPE`.
    #[nature(read_only, needs_program("blkid"))]
    struct Blkid for "disk.blkid" {
        /// Only those of this device.
        device: Option<String>,
        /// Only those of the devices with a tag, such as `TYPE=ext4`.
        token: Option<String>,
    }

    /// Returns the type of the file system that holds a path.
    #[nature(read_only)]
    struct GetFstypeFromPath for "disk.get_fstype_from_path" {
        /// The path.
        path: String,
    }

    /// Makes a file system on a device, in place of what it holds.
    #[nature(needs_program("mkfs"))]
    struct Format for "disk.format" {
        /// The device.
        device: String,
        /// The type of file system.
        fs_type: String = "ext4",
        /// For ext, the bytes for each inode. For XFS, the size of an inode.
        inode_size: Option<u32>,
        /// For ext, whether the kernel may fill the tables of inodes later.
        lazy_itable_init: Option<bool>,
        /// For FAT, the size of its table's entries: 12, 16 or 32.
        fat: Option<u16>,
        /// For ext and XFS, whether to go on where `mkfs` has doubts.
        force: bool = false,
    }

    /// Erases the signatures of file systems and partition tables from a device.
    struct Wipe for "disk.wipe" {
        /// The device.
        device: String,
    }

    /// Grows an ext file system to the size of its device.
    struct Resize2fs for "disk.resize2fs" {
        /// The device.
        device: String,
    }
}

fn blkid(context: &Context, Blkid { device, token }: Blkid) -> CallResult<Map> {
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let choice = match (given(device), given(token)) {
        (Some(device), _) if !context.host.exists(&device) => {
            return Err(HostError::io(device, nix::errno::Errno::ENOENT).into());
        }
        (Some(device), _) => vec!["--".to_owned(), device],
        (None, Some(token)) => vec![format!("--match-token={token}")],
        (None, None) => Vec::new(),
    };
    let output = context.host.query(&Command::tool("blkid").arg("--no-encoding").args(choice))?;
    // It exits with 2 when it has found nothing.
    if output.code == 2 && output.stderr.trim().is_empty() {
        return Ok(Map::new());
    }
    Ok(output.checked()?.lines().filter_map(tags).collect())
}

/// Reads a line such as `/dev/sda1: LABEL="my \"data\"" TYPE="ext4"`.
fn tags(line: &str) -> Option<(&str, Map)> {
    let (device, mut rest) = line.split_once(": ")?;
    let mut tags = Map::new();
    while let Some((name, quoted)) = rest.split_once("=\"") {
        let mut characters = quoted.chars();
        let mut value = String::new();
        while let Some(character) = characters.next().filter(|character| *character != '"') {
            value.extend(if character == '\\' { characters.next() } else { Some(character) });
        }
        tags.insert(name.trim(), value);
        rest = characters.as_str();
    }
    Some((device, tags))
}

fn get_fstype_from_path(context: &Context, args: GetFstypeFromPath) -> CallResult<String> {
    let table = context.host.query_tool("df", &["--output=fstype", "--", &args.path])?;
    Ok(table.lines().nth(1).unwrap_or_default().trim().to_owned())
}

/// `mkfs` hands its arguments on to another program, so `--` would not protect the device.
fn change(context: &Context, command: Command, device: &str) -> CallResult<bool> {
    context.host.run(&command.arg(operand("device", device)?))?.checked()?;
    Ok(true)
}

fn format(context: &Context, args: Format) -> CallResult<bool> {
    change(context, Command::tool("mkfs").args(mkfs_options(&args)?), &args.device)
}

fn mkfs_options(args: &Format) -> CallResult<Vec<String>> {
    let kind = args.fs_type.as_str();
    // It becomes a part of a program's name.
    if kind.is_empty() || !kind.chars().all(|character| character.is_ascii_alphanumeric()) {
        return Err(CallError::arguments(format!("disk.format: '{kind}' is not a type of file system")));
    }
    let mut options = vec!["-t".to_owned(), kind.to_owned()];
    let mut add = |flag: &str, value: Option<String>| {
        options.extend(value.into_iter().flat_map(|value| [flag.to_owned(), value]));
    };
    let mut force_flag = None;
    if kind.starts_with("ext") {
        add("-i", args.inode_size.map(|size| size.to_string()));
        add("-E", args.lazy_itable_init.map(|is_lazy| format!("lazy_itable_init={}", u8::from(is_lazy))));
        force_flag = Some("-F");
    } else if kind == "xfs" {
        add("-i", args.inode_size.map(|size| format!("size={size}")));
        force_flag = Some("-f");
    } else if kind.ends_with("fat") {
        add("-F", args.fat.map(|bits| bits.to_string()));
    }
    options.extend(force_flag.filter(|_| args.force).map(str::to_owned));
    Ok(options)
}

#[cfg(test)]
mod tests {
    use natron_value::map;

    use super::*;

    #[test]
    fn a_label_may_hold_quotes() {
        let found = tags(r#"/dev/sda1: LABEL="a \"b\" X=\"c" TYPE="ext4""#);
        assert_eq!(found, Some(("/dev/sda1", map! { "LABEL" => "a \"b\" X=\"c", "TYPE" => "ext4" })));
    }

    #[test]
    fn each_file_system_gets_its_own_options() {
        let options = |kind: &str| {
            let (device, fs_type) = (String::new(), kind.to_owned());
            let (inode_size, lazy_itable_init) = (Some(512), Some(false));
            let args = Format { device, fs_type, inode_size, lazy_itable_init, fat: Some(32), force: true };
            mkfs_options(&args).map(|words| words.join(" ")).ok()
        };
        assert_eq!(options("ext4").unwrap(), "-t ext4 -i 512 -E lazy_itable_init=0 -F");
        assert_eq!(options("xfs").unwrap(), "-t xfs -i size=512 -f");
        assert_eq!(options("vfat").unwrap(), "-t vfat -F 32");
        assert_eq!(options("../sh"), None);
    }
}
