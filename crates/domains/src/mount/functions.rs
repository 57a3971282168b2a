//! `mount.*`.

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry, Returned, Unsupported, arguments};
use natron_value::{Map, Value, map};

use super::client::{
    self, ActiveMount, Fstab, FstabEntry, MatchOn, MountOptions, MountRequest, mounted_at, swap_in_use, swap_on,
    unmount,
};
use crate::support::fields::{Edit, operand, value_or_message};
use crate::support::text::{TextFile, shown};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list_active).add(is_mounted).add(mount).add(remount).add(umount);
    registry.add(fstab).add(set_fstab).add(rm_fstab).add(swaps).add(swapon).add(swapoff);
}

arguments! {
    /// The `device`, `fstype` and `opts` of what is mounted, by mount point.
    #[nature(read_only)]
    struct Active for "mount.active" {
        _extended: Unsupported,
    }

    /// Whether something is mounted at a path.
    #[nature(read_only)]
    struct IsMounted for "mount.is_mounted" {
        /// The mount point.
        name: String,
    }

    /// Mounts a file system.
    struct MountArguments for "mount.mount" {
        /// The mount point.
        name: String,
        /// The device. Without it the fstab says what to mount.
        device: String = "",
        /// Whether to make the mount point.
        mkmnt: bool = false,
        /// The type of file system.
        fstype: String = "",
        /// The mount options.
        opts: MountOptions = "defaults",
        /// Whom to run `mount` as.
        user: Option<String>,
        _util: Unsupported,
    }

    /// Gives a mounted file system other options, or mounts it.
    struct Remount for "mount.remount" {
        /// The mount point.
        name: String,
        /// The device.
        device: String,
        /// Whether to make the mount point.
        mkmnt: bool = false,
        /// The type of file system.
        fstype: String = "",
        /// The mount options.
        opts: MountOptions = "defaults",
        /// Whom to run `mount` as.
        user: Option<String>,
    }

    /// Unmounts a file system.
    struct Umount for "mount.umount" {
        /// The mount point.
        name: String,
        /// Unmounts this device in its place.
        device: Option<String>,
        /// Whom to run `umount` as.
        user: Option<String>,
        _util: Unsupported,
        /// Whether to detach it even while it is busy.
        lazy: bool = false,
    }

    /// The entries of the fstab, by mount point.
    #[nature(read_only)]
    struct ListFstab for "mount.fstab" {
        /// The file.
        config: String = "/etc/fstab",
    }

    /// Adds or updates an entry of the fstab. Returns `new`, `change` or `present`.
    struct SetFstab for "mount.set_fstab" {
        /// The mount point.
        name: String,
        /// The device.
        device: String,
        /// The type of file system.
        fstype: String,
        /// The mount options.
        opts: MountOptions = "defaults",
        /// The fifth field.
        dump: u32 = 0,
        /// The order of checks at boot.
        pass_num: u32 = 0,
        /// The file.
        config: String = "/etc/fstab",
        /// Whether only to say what would happen.
        test: bool = false,
        /// The fields that identify the entry.
        match_on: MatchOn = "auto",
        /// Whether an entry that exists stays as it is.
        not_change: bool = false,
    }

    /// Removes an entry from the fstab.
    struct RmFstab for "mount.rm_fstab" {
        /// The mount point.
        name: String,
        /// Only the entry with this device.
        device: Option<String>,
        /// The file.
        config: String = "/etc/fstab",
    }

    /// The `type`, `size`, `used` and `priority` of each active swap area.
    #[nature(read_only)]
    struct Swaps for "mount.swaps" {}

    /// Activates a swap area. Returns its `stats`, and whether it is `new`.
    struct Swapon for "mount.swapon" {
        /// The device or file.
        name: String,
        /// Areas with a higher priority are used first.
        priority: Option<i32>,
    }

    /// Deactivates a swap area. Returns `None` if it was not active.
    struct Swapoff for "mount.swapoff" {
        /// The device or file.
        name: String,
    }
}

fn list_active(context: &Context, _: Active) -> CallResult<Map> {
    let describe = |mount: ActiveMount| {
        let ActiveMount { point, device, fstype, options, .. } = mount;
        (point, map! { "device" => &device, "alt_device" => device, "fstype" => fstype, "opts" => options.0 })
    };
    Ok(client::active_mounts(&context.host)?.into_iter().map(describe).collect())
}

fn is_mounted(context: &Context, args: IsMounted) -> CallResult<bool> {
    Ok(mounted_at(&context.host, &args.name)?.is_some())
}

fn attach(Context { host, .. }: &Context, mount: &MountRequest, make_point: bool, again: bool) -> CallResult<Returned> {
    if make_point {
        mount.make_point(host)?;
    }
    let result = if again { mount.remount(host) } else { mount.mount(host) };
    Ok(value_or_message(result.map(|()| true)))
}

fn mount(context: &Context, args: MountArguments) -> CallResult<Returned> {
    let MountArguments { name: point, device, mkmnt, fstype, opts: options, user, .. } = args;
    attach(context, &MountRequest { point, device, fstype, options, user }, mkmnt, false)
}

fn remount(context: &Context, args: Remount) -> CallResult<Returned> {
    let Remount { name: point, device, mkmnt, fstype, opts: options, user } = args;
    let again = mounted_at(&context.host, &point)?.is_some();
    attach(context, &MountRequest { point, device, fstype, options, user }, mkmnt, again)
}

fn umount(Context { host, .. }: &Context, Umount { name, device, user, lazy, .. }: Umount) -> CallResult<Returned> {
    Ok(value_or_message(match mounted_at(host, &name)? {
        Some(_) => unmount(host, &device.unwrap_or(name), user.as_deref(), lazy).map(|()| true),
        None => Err(CallError::failed(format!("{name} does not have anything mounted"))),
    }))
}

fn read_fstab(context: &Context, path: &str) -> CallResult<Fstab> {
    Ok(Fstab::parse(TextFile::read(&context.host, path)?))
}

fn fstab(context: &Context, args: ListFstab) -> CallResult<Value> {
    Ok(shown(read_fstab(context, &args.config)?.describe()))
}

fn set_fstab(context: &Context, args: SetFstab) -> CallResult<&'static str> {
    let mount =
        MountRequest { point: args.name, device: args.device, fstype: args.fstype, options: args.opts, user: None };
    let mut fstab = read_fstab(context, &args.config)?;
    let edit = fstab.set(&FstabEntry::new(&mount, args.dump, args.pass_num)?, &args.match_on, args.not_change)?;
    if edit != Edit::None && !args.test {
        fstab.save(&context.host)?;
    }
    Ok(match edit {
        Edit::None => "present",
        Edit::Added => "new",
        _ => "change",
    })
}

fn rm_fstab(context: &Context, args: RmFstab) -> CallResult<bool> {
    let mut fstab = read_fstab(context, &args.config)?;
    if fstab.remove(&args.name, args.device.as_deref()) {
        fstab.save(&context.host)?;
    }
    Ok(true)
}

fn swaps(context: &Context, _: Swaps) -> CallResult<Map> {
    client::swaps(&context.host)
}

fn swapon(Context { host, .. }: &Context, args: Swapon) -> CallResult<Map> {
    let is_new = swap_in_use(host, &args.name)?.is_none();
    if is_new {
        swap_on(host, &args.name, args.priority)?;
    }
    Ok(map! { "stats" => swap_in_use(host, &args.name)?, "new" => is_new })
}

fn swapoff(Context { host, .. }: &Context, args: Swapoff) -> CallResult<Option<bool>> {
    let device = operand("device", &args.name)?;
    if swap_in_use(host, device)?.is_none() {
        return Ok(None);
    }
    host.run_tool("swapoff", &[device])?;
    Ok(Some(true))
}
