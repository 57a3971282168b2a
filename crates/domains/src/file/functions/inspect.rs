//! The `file` functions that look at one path.

use std::path::PathBuf;

use natron_engine::Context;
use natron_engine::files::Content;
use natron_host::View;
use natron_host::fs::{FileKind, HashAlgorithm, Stat};
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, Value, map};
use nix::sys::stat::SFlag;
use nix::unistd::AccessFlags;

use super::{Account, Mode, absolute_as, absolute_path, not_found, path_of};
use crate::support::source::parse_checksum;
use crate::support::text;

/// Declares functions that answer yes or no about a path.
macro_rules! predicates {
    ($($name:ident $function:literal $doc:literal $test:expr;)*) => {
        arguments! {$(
            #[doc = $doc]
            #[nature(read_only)]
            struct $name for $function {
                /// The path.
                path: String,
            }
        )*}

        fn register_predicates(registry: &mut Registry<Context>) {
            $(registry.add(|context, args: $name| {
                let test: fn(&View, PathBuf) -> bool = $test;
                Ok(test(&context.host, path_of(context, &args.path)))
            });)*
        }
    };
}

predicates! {
    FileExists "file.file_exists" " Whether a path leads to a regular file." View::is_file;
    DirectoryExists "file.directory_exists" " Whether a path leads to a folder." View::is_dir;
    IsTextFile "file.is_text_file" " Whether a file holds text." |view, path| is_binary(view, path) == Some(false);
    IsBinFile "file.is_bin_file" " Whether a file holds binary data." |view, path| is_binary(view, path) == Some(true);
    IsEmpty "file.is_empty" " Whether a file exists and is empty."
        |view, path| matches!(view.stat(path), Ok(Some(Stat { size: 0, .. })));
}

fn is_binary(view: &View, path: PathBuf) -> Option<bool> {
    let content = Content::Local(path, text::SAMPLE_SIZE as u64);
    Some(text::is_binary(&content.head(view, content.size()).ok()?))
}

/// Declares functions that give one item of `file.stats`.
macro_rules! getters {
    ($($name:ident $function:literal $doc:literal $key:literal;)*) => {
        arguments! {$(
            #[doc = $doc]
            #[nature(read_only)]
            struct $name for $function {
                /// The path.
                path: String,
                /// Whether to look at what a symbolic link leads to.
                follow_symlinks: bool = true,
            }
        )*}

        fn register_getters(registry: &mut Registry<Context>) {
            $(registry.add(|context, $name { path, follow_symlinks }| {
                Ok(stats(context, Stats { path, hash_type: None, follow_symlinks })?.remove($key))
            });)*
        }
    };
}

getters! {
    GetUser "file.get_user" " The name of a file's owner." "user";
    GetGroup "file.get_group" " The name of a file's group." "group";
    GetUid "file.get_uid" " The id of a file's owner." "uid";
    GetGid "file.get_gid" " The id of a file's group." "gid";
    GetMode "file.get_mode" " A file's permissions, such as `0644`." "mode";
}

pub fn register(registry: &mut Registry<Context>) {
    register_predicates(registry);
    register_getters(registry);
    registry.add(stats).add(read).add(readdir).add(readlink).add(check_hash);
    registry.add(|context, args: GetHash| hash(context, &args.path, &args.form));
    registry.add(|context, args: IsLink| Ok(context.host.is_symlink(path_of(context, &args.path))));
    registry.add(lstat).add(is_hardlink).add(access).add(|_, _: Pardir| Ok(".."));
    registry.add(|context, args: UserToUid| Ok(args.user.uid(&context.host).map_or(Value::from(""), Value::from)));
    registry.add(|context, args: GroupToGid| Ok(args.group.gid(&context.host).map_or(Value::from(""), Value::from)));
    registry.add(|context, args: UidToUser| Ok(Account::of_uid(&context.host, args.uid)));
    registry.add(|context, args: GidToGroup| Ok(Account::of_gid(&context.host, args.gid)));
}

arguments! {
    /// A file's owner, mode, size, times and type.
    #[nature(read_only)]
    struct Stats for "file.stats" {
        /// The path.
        path: String,
        /// Adds the digest of this type, as `sum`.
        hash_type: Option<String>,
        /// Whether to look at what a symbolic link leads to.
        follow_symlinks: bool = true,
    }

    /// A file's content.
    #[nature(read_only, returns_file_text, returns_named_value)]
    struct Read for "file.read" {
        /// The path.
        path: String,
        /// Whether to give bytes and not text.
        binary: bool = false,
    }

    /// The names in a folder, after `.` and `..`.
    #[nature(read_only)]
    struct Readdir for "file.readdir" {
        /// The absolute path.
        path: String,
    }

    /// Where a symbolic link points.
    #[nature(read_only)]
    struct Readlink for "file.readlink" {
        /// The link's absolute path.
        path: String,
        /// Whether to resolve every link on the way.
        canonicalize: bool = false,
    }

    /// A file's digest, in hexadecimal.
    #[nature(read_only)]
    struct GetHash for "file.get_hash" | "file.get_sum" {
        /// The path.
        path: String,
        /// md5, sha1, sha256, sha384 or sha512.
        form: String = "sha256",
        /// Has no effect.
        _chunk_size: Option<u64>,
    }

    /// Whether a path is a symbolic link.
    #[nature(read_only)]
    struct IsLink for "file.is_link" {
        /// The path.
        path: String,
        /// Has no effect: what a link leads to is never looked at.
        _nostat: bool = false,
    }

    /// The kernel's own numbers for a path, such as `st_mode`. A link is not followed, and a missing path has none.
    #[nature(read_only)]
    struct Lstat for "file.lstat" {
        /// The absolute path.
        path: String,
    }

    /// Whether a path has more than one hard link. A missing path gives an empty mapping.
    #[nature(read_only)]
    struct IsHardlink for "file.is_hardlink" {
        /// The absolute path.
        path: String,
    }

    /// Whether the user that Natron runs as may use a path.
    #[nature(read_only)]
    struct Access for "file.access" {
        /// The absolute path.
        path: String,
        /// `f` for existing, `r` for reading, `w` for writing or `x` for running.
        mode: String,
    }

    /// The name of a parent folder, which is `..`.
    #[nature(read_only)]
    struct Pardir for "file.pardir" {}

    /// Whether a file has a digest.
    #[nature(read_only)]
    struct CheckHash for "file.check_hash" {
        /// The path.
        path: String,
        /// The digest, bare or as `sha256=…`.
        file_hash: String,
    }

    /// A user's id, or empty text if there is no such user.
    #[nature(read_only)]
    struct UserToUid for "file.user_to_uid" {
        /// The user.
        user: Account,
    }

    /// A group's id, or empty text if there is no such group.
    #[nature(read_only)]
    struct GroupToGid for "file.group_to_gid" {
        /// The group.
        group: Account,
    }

    /// A user's name, or the id if it has none.
    #[nature(read_only)]
    struct UidToUser for "file.uid_to_user" {
        /// The id.
        uid: u32,
    }

    /// A group's name, or the id if it has none.
    #[nature(read_only)]
    struct GidToGroup for "file.gid_to_group" {
        /// The id.
        gid: u32,
    }
}

fn stats(context: &Context, args: Stats) -> CallResult<Map> {
    let host = &context.host;
    let path = path_of(context, &args.path);
    let followed = if args.follow_symlinks { host.stat(&path)? } else { None };
    let stat: Stat = followed.or(host.lstat(&path)?).ok_or_else(|| not_found(&args.path))?;
    let mut stats = map! {
        "inode" => stat.inode,
        "uid" => stat.uid,
        "gid" => stat.gid,
        "group" => Account::of_gid(host, stat.gid),
        "user" => Account::of_uid(host, stat.uid),
        "atime" => stat.atime,
        "mtime" => stat.mtime,
        "ctime" => stat.ctime,
        "size" => stat.size,
        "mode" => Mode(stat.mode),
    };
    if let Some(form) = &args.hash_type {
        stats.insert("sum", hash(context, &args.path, form)?);
    }
    let kind = match stat.kind {
        FileKind::File => "file",
        FileKind::Directory => "dir",
        FileKind::Symlink => "link",
        FileKind::CharDevice => "char",
        FileKind::BlockDevice => "block",
        FileKind::Pipe => "pipe",
        FileKind::Socket => "socket",
    };
    stats.insert("type", kind);
    stats.insert("target", if followed.is_some() { host.real_path(&path)? } else { std::path::absolute(&path)? });
    Ok(stats)
}

fn lstat(context: &Context, args: Lstat) -> CallResult<Map> {
    let Some(stat) = context.host.lstat(absolute_as(context, "Path to file", &args.path)?)? else {
        return Ok(Map::new());
    };
    let kind = match stat.kind {
        FileKind::File => SFlag::S_IFREG,
        FileKind::Directory => SFlag::S_IFDIR,
        FileKind::Symlink => SFlag::S_IFLNK,
        FileKind::CharDevice => SFlag::S_IFCHR,
        FileKind::BlockDevice => SFlag::S_IFBLK,
        FileKind::Pipe => SFlag::S_IFIFO,
        FileKind::Socket => SFlag::S_IFSOCK,
    };
    Ok(map! {
        "st_atime" => stat.atime,
        "st_ctime" => stat.ctime,
        "st_gid" => stat.gid,
        "st_mode" => kind.bits() | stat.mode,
        "st_mtime" => stat.mtime,
        "st_nlink" => stat.links,
        "st_size" => stat.size,
        "st_uid" => stat.uid,
    })
}

fn is_hardlink(context: &Context, args: IsHardlink) -> CallResult<Value> {
    let stat = context.host.lstat(absolute_as(context, "Path to file", &args.path)?)?;
    Ok(stat.map_or(Map::new().into(), |stat| (stat.links > 1).into()))
}

fn access(context: &Context, args: Access) -> CallResult<bool> {
    let right = match args.mode.as_str() {
        "f" | "0" => AccessFlags::F_OK,
        "r" | "4" => AccessFlags::R_OK,
        "w" | "2" => AccessFlags::W_OK,
        "x" | "1" => AccessFlags::X_OK,
        _ => return Err(CallError::argument("mode", "Invalid mode specified. Use f, r, w or x.")),
    };
    Ok(nix::unistd::access(&absolute_path(context, &args.path)?, right).is_ok())
}

fn read(context: &Context, args: Read) -> CallResult<Value> {
    let bytes = context.host.read_for_edit(path_of(context, &args.path))?.ok_or_else(|| not_found(&args.path))?;
    if args.binary {
        return Ok(Value::Bytes(bytes));
    }
    let not_text = |error| CallError::failed(format!("{} is not UTF-8 text ({error}); use binary=True", args.path));
    Ok(String::from_utf8(bytes).map_err(not_text)?.into())
}

fn readdir(context: &Context, args: Readdir) -> CallResult<Value> {
    let path = absolute_path(context, &args.path)?;
    if !context.host.is_dir(&path) {
        return Err(CallError::arguments(format!("A valid directory was not specified: {}", args.path)));
    }
    let names = context.host.list_dir(path)?.into_iter().map(PathBuf::from);
    Ok([".", ".."].into_iter().map(PathBuf::from).chain(names).collect())
}

fn readlink(context: &Context, args: Readlink) -> CallResult<PathBuf> {
    let path = absolute_as(context, "Path to link", &args.path)?;
    if !context.host.is_symlink(&path) {
        return Err(CallError::arguments(format!("A valid link was not specified: {}", args.path)));
    }
    Ok(if args.canonicalize { context.host.real_path(path)? } else { context.host.read_link(path)? })
}

pub fn hash(context: &Context, path: &str, form: &str) -> CallResult<String> {
    let algorithm = HashAlgorithm::from_name(form).map_err(CallError::Arguments)?;
    Ok(context.host.checksum(path_of(context, path), algorithm)?.hex)
}

fn check_hash(context: &Context, args: CheckHash) -> CallResult<bool> {
    let expected = parse_checksum(&args.file_hash).map_err(CallError::Arguments)?;
    Ok(context.host.checksum(path_of(context, &args.path), expected.algorithm)? == expected)
}
