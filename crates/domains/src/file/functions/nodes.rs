//! The `file` functions for named pipes and device nodes.

use natron_engine::Context;
use natron_engine::files::parent_of;
use natron_host::fs::DeviceNumber;
use natron_model::{CallResult, Registry, arguments};
use natron_value::{Map, map};

use super::change::attributes;
use super::{Account, Mode, is_dry_run, path_of};
use crate::file::nodes::{NodeType, cannot_overwrite};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(mknod).add(get_devmm);
    registry.add(|context, MknodChrdev { name, major, minor, user, group, mode }| {
        make(context, Mknod { name, ntype: NodeType::CHARACTER, major, minor, user, group, mode })
    });
    registry.add(|context, MknodBlkdev { name, major, minor, user, group, mode }| {
        make(context, Mknod { name, ntype: NodeType::BLOCK, major, minor, user, group, mode })
    });
    registry.add(|context, MknodFifo { name, user, group, mode }| {
        make(context, Mknod { name, ntype: NodeType::PIPE, major: 0, minor: 0, user, group, mode })
    });
    registry.add(|context, IsChrdev { name }| is_node(context, &name, NodeType::CHARACTER));
    registry.add(|context, IsBlkdev { name }| is_node(context, &name, NodeType::BLOCK));
    registry.add(|context, IsFifo { name }| is_node(context, &name, NodeType::PIPE));
}

/// Declares the functions that make one kind of node, and that tell whether a path leads to one.
macro_rules! node_functions {
    ($($make:ident $make_name:literal $test:ident $test_name:literal $make_doc:literal $test_doc:literal
        { $(#[doc = $number_doc:literal] $number:ident),* })*) => {
        arguments! {$(
            #[doc = $make_doc]
            struct $make for $make_name {
                /// The path.
                name: String,
                $(#[doc = $number_doc] $number: u32,)*
                /// The owner.
                user: Option<Account>,
                /// The group.
                group: Option<Account>,
                /// The permissions.
                mode: Mode = "0660",
            }

            #[doc = $test_doc]
            #[nature(read_only)]
            struct $test for $test_name {
                /// The path.
                name: String,
            }
        )*}
    };
}

node_functions! {
    MknodChrdev "file.mknod_chrdev" IsChrdev "file.is_chrdev"
    " Makes a character device." " Whether a path leads to a character device."
    { #[doc = " The major number."] major, #[doc = " The minor number."] minor }

    MknodBlkdev "file.mknod_blkdev" IsBlkdev "file.is_blkdev"
    " Makes a block device." " Whether a path leads to a block device."
    { #[doc = " The major number."] major, #[doc = " The minor number."] minor }

    MknodFifo "file.mknod_fifo" IsFifo "file.is_fifo"
    " Makes a named pipe." " Whether a path leads to a named pipe." {}
}

arguments! {
    /// Makes a named pipe or a device node, and missing parent folders.
    struct Mknod for "file.mknod" {
        /// The path.
        name: String,
        /// The kind of node.
        ntype: NodeType,
        /// A device's major number.
        major: u32 = 0,
        /// A device's minor number.
        minor: u32 = 0,
        /// The owner.
        user: Option<Account>,
        /// The group.
        group: Option<Account>,
        /// The permissions.
        mode: Mode = "0600",
    }

    /// A device's major and minor number. Anything else has zeros.
    #[nature(read_only)]
    struct GetDevmm for "file.get_devmm" {
        /// The path.
        name: String,
    }
}

fn is_node(context: &Context, name: &str, ntype: NodeType) -> CallResult<bool> {
    Ok(context.host.stat(path_of(context, name))?.is_some_and(|stat| stat.kind == ntype.kind))
}

fn get_devmm(context: &Context, args: GetDevmm) -> CallResult<Vec<u32>> {
    let DeviceNumber { major, minor } = context.host.stat(path_of(context, &args.name))?.unwrap_or_default().device;
    Ok(vec![major, minor])
}

fn mknod(context: &Context, args: Mknod) -> CallResult<Map> {
    if !is_dry_run(context) {
        let owner = attributes(context, args.user.clone(), args.group.clone(), None)?;
        context.host.make_dirs(parent_of(&path_of(context, &args.name)), owner)?;
    }
    make(context, args)
}

/// The return has the shape of a state's result.
fn make(context: &Context, Mknod { name, ntype, major, minor, user, group, mode }: Mknod) -> CallResult<Map> {
    let path = path_of(context, &name);
    if context.host.lstat(&path)?.is_some() {
        let comment = cannot_overwrite(&name);
        return Ok(map! { "name" => name, "changes" => Map::new(), "comment" => comment, "result" => false });
    }
    let result = (!is_dry_run(context)).then_some(true);
    if result.is_some() {
        let attributes = attributes(context, user, group, Some(mode))?;
        context.host.make_node(path, ntype.kind, DeviceNumber { major, minor }, attributes)?;
    }
    Ok(map! { "name" => &name, "changes" => ntype.created(&name), "comment" => "", "result" => result })
}
