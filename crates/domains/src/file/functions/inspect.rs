//! The `file` functions that look at one path.

use std::path::PathBuf;

use natron_engine::Context;
use natron_engine::files::Content;
use natron_host::View;
use natron_host::fs::{FileKind, HashAlgorithm, Stat};
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, Value, map};

use super::{Account, Mode, absolute_path, not_found, path_of};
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
    IsLink "file.is_link" " Whether a path is a symbolic link." View::is_symlink;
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
    registry.add(|context, args: DigestFile| hash(context, &args.infile, &args.checksum));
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

    /// A file's digest, in hexadecimal.
    #[nature(read_only)]
    struct DigestFile for "hashutil.digest_file" {
        /// The path.
        infile: String,
        /// md5, sha1, sha256, sha384 or sha512.
        checksum: String = "md5",
    }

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
    let path = absolute_path(context, &args.path)?;
    if !context.host.is_symlink(&path) {
        return Err(CallError::arguments(format!("A valid link was not specified: {}", args.path)));
    }
    Ok(if args.canonicalize { context.host.real_path(path)? } else { context.host.read_link(path)? })
}

fn hash(context: &Context, path: &str, form: &str) -> CallResult<String> {
    let algorithm = HashAlgorithm::from_name(form).map_err(CallError::Arguments)?;
    Ok(context.host.checksum(path_of(context, path), algorithm)?.hex)
}

fn check_hash(context: &Context, args: CheckHash) -> CallResult<bool> {
    let expected = parse_checksum(&args.file_hash).map_err(CallError::Arguments)?;
    Ok(context.host.checksum(path_of(context, &args.path), expected.algorithm)? == expected)
}
