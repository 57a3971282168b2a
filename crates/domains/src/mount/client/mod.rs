//! `mount` and its relatives, the kernel's table of what is mounted, and the fstab.

mod active;
mod fstab;

use natron_host::fs::Attributes;
use natron_host::{Command, Host};
use natron_model::{CallResult, FromArgument, OneOrMany};
use natron_value::Value;

pub use self::active::{ActiveMount, active_mounts, canonical, device_of, mounted_at, swap_in_use, swaps};
pub use self::fstab::{Fstab, FstabEntry, MatchOn};
use crate::support::fields::{operand, said};

/// Mount options, given as a list or separated by commas.
#[derive(Clone, Debug, Default)]
pub struct MountOptions(pub Vec<String>);

impl MountOptions {
    pub fn parse(text: &str) -> MountOptions {
        MountOptions(text.split(',').map(str::trim).filter(|option| !option.is_empty()).map(str::to_owned).collect())
    }

    pub fn has(&self, option: &str) -> bool {
        self.0.iter().any(|known| known == option)
    }

    fn text(&self) -> String {
        if self.0.is_empty() { "defaults".to_owned() } else { self.0.join(",") }
    }
}

impl FromArgument for MountOptions {
    const EXPECTS: &'static str = "a list, or text with commas";

    fn from_value(value: Value) -> Result<MountOptions, String> {
        Ok(MountOptions::parse(&OneOrMany::<String>::from_value(value)?.0.join(",")))
    }
}

/// A file system and where it goes. Without a device, `mount` looks the rest up in the fstab.
#[derive(Clone, Default)]
pub struct MountRequest {
    pub point: String,
    pub device: String,
    pub fstype: String,
    pub options: MountOptions,
    /// Whom the tools run as.
    pub user: Option<String>,
}

impl MountRequest {
    /// Whether an option has `mount` itself make the mount point.
    pub fn makes_own_point(&self) -> bool {
        self.options.0.iter().any(|option| option.to_lowercase().starts_with("x-mount.mkdir"))
    }

    pub fn make_point(&self, host: &Host) -> CallResult<()> {
        if host.exists(&self.point) {
            return Ok(());
        }
        let uid = self.user.as_ref().map(|user| host.require_user(user)).transpose()?.map(|user| user.uid);
        Ok(host.make_dirs(&self.point, Attributes { uid, ..Attributes::KEEP })?)
    }

    pub fn mount(&self, host: &Host) -> CallResult<()> {
        self.run(host, self.options.text())
    }

    pub fn remount(&self, host: &Host) -> CallResult<()> {
        self.run(host, format!("{},remount", self.options.text()))
    }

    fn run(&self, host: &Host, options: String) -> CallResult<()> {
        let mut command = Command::tool("mount").runas(self.user.as_deref());
        if !self.device.is_empty() {
            command = command.args(["-o", &options]);
            if !self.fstype.is_empty() {
                command = command.args(["-t", &self.fstype]);
            }
            command = command.arg(operand("device", &fstab::unescape(&self.device))?);
        }
        said(host.run(&command.arg(operand("mount point", &self.point)?))?).map(drop)
    }
}

/// `target` is a mount point or a device.
pub fn unmount(host: &Host, target: &str, user: Option<&str>, lazy: bool) -> CallResult<()> {
    let command = Command::tool("umount").args(lazy.then_some("-l")).arg(operand("mount point", target)?);
    said(host.run(&command.runas(user))?).map(drop)
}

pub fn swap_on(host: &Host, device: &str, priority: Option<i32>) -> CallResult<()> {
    let priority = priority.map(|priority| format!("--priority={priority}"));
    said(host.run(&Command::tool("swapon").args(priority).arg(operand("device", device)?))?).map(drop)
}
