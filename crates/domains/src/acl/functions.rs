//! `acl.*`.

use std::path::PathBuf;

use natron_engine::{Context, fail};
use natron_model::{CallResult, Registry, Rest, arguments};
use natron_value::{Map, Value, map};

use super::edit::{self, Edit};
use super::list::{self, Holder, List, Permissions, Tag};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version).add(getfacl).add(wipefacls).add(modfacl).add(delfacl);
}

arguments! {
    /// Returns the version of the ACL tools.
    #[nature(read_only, needs_program("getfacl"))]
    struct Version for "acl.version" {}

    /// Returns the access control lists of some paths.
    #[nature(read_only, needs_program("getfacl"))]
    struct Getfacl for "acl.getfacl" {
        /// The files and folders.
        args: Rest<PathBuf>,
        /// Whether to include all that a folder holds.
        recursive: bool = false,
    }

    /// Removes all entries of some paths but those of their modes.
    #[nature(needs_program("getfacl"))]
    struct Wipefacls for "acl.wipefacls" {
        /// The files and folders.
        args: Rest<PathBuf>,
        /// Whether to include all that a folder holds.
        recursive: bool = false,
        /// Has no effect: a failure is always an error.
        _raise_err: Option<bool>,
    }

    /// Adds or changes an entry of some paths.
    #[nature(needs_program("getfacl"))]
    struct Modfacl for "acl.modfacl" {
        /// `user`, `group`, `mask` or `other`. `default:` before it means what a folder passes on to new files.
        acl_type: String,
        /// The user or group. Without one, the file's own.
        acl_name: String = "",
        /// The permissions, such as `rwx` or `rX`.
        perms: Permissions = "",
        /// The files and folders.
        args: Rest<PathBuf>,
        /// Whether to include all that a folder holds.
        recursive: bool = false,
        /// Has no effect: a failure is always an error.
        _raise_err: Option<bool>,
    }

    /// Removes an entry from some paths.
    #[nature(needs_program("getfacl"))]
    struct Delfacl for "acl.delfacl" {
        /// `user`, `group`, `mask` or `other`. `default:` before it means what a folder passes on to new files.
        acl_type: String,
        /// The user or group. Without one, the file's own.
        acl_name: String = "",
        /// The files and folders.
        args: Rest<PathBuf>,
        /// Whether to include all that a folder holds.
        recursive: bool = false,
    }
}

fn version(context: &Context, _: Version) -> CallResult<Option<String>> {
    Ok(context.host.query_tool("getfacl", &["--version"])?.split_whitespace().nth(1).map(str::to_owned))
}

fn some_paths(paths: Rest<PathBuf>) -> CallResult<Vec<PathBuf>> {
    if paths.0.is_empty() {
        return fail("You need to specify at least one file or directory to work with!");
    }
    Ok(paths.0)
}

fn getfacl(context: &Context, args: Getfacl) -> CallResult<Map> {
    let lists = list::read(&context.host, &some_paths(args.args)?, args.recursive)?;
    Ok(lists.iter().map(|(path, list)| (path.as_path(), in_salts_shape(list))).collect())
}

fn in_salts_shape(list: &List) -> Map {
    let heading: Map = list.heading.iter().cloned().collect();
    let mut own = map! { "comment" => heading.clone() };
    let flags = heading.get_str("flags").unwrap_or_default().chars();
    for (_, name) in flags.zip(["suid", "sgid", "sticky"]).filter(|(letter, _)| *letter != '-') {
        own.insert(name, true);
    }
    let mut defaults = Map::new();
    for holder in list.entries.keys() {
        let name = match holder.kind.tag {
            Tag::User if holder.name.is_empty() => heading.get_str("owner"),
            Tag::Group if holder.name.is_empty() => heading.get_str("group"),
            _ => Some(holder.name.as_str()),
        };
        let bits = list.effective(holder).unwrap_or_default();
        let rights = map! { "read" => bits & 4 != 0, "write" => bits & 2 != 0, "execute" => bits & 1 != 0 };
        let section = if holder.kind.is_default { &mut defaults } else { &mut own };
        if let Value::List(entries) = section.get_or_insert_with(holder.kind.tag.word(), || Value::List(Vec::new())) {
            entries.push(map! { name.unwrap_or_default() => map! { "permissions" => rights, "octal" => bits } }.into());
        }
    }
    if !defaults.is_empty() {
        own.insert("defaults", defaults);
    }
    own
}

fn change(context: &Context, edit: Edit, paths: Rest<PathBuf>, recursive: bool) -> CallResult<bool> {
    edit::run(&context.host, &[edit], &some_paths(paths)?, recursive).map(|()| true)
}

fn wipefacls(context: &Context, args: Wipefacls) -> CallResult<bool> {
    change(context, Edit::Wipe, args.args, args.recursive)
}

fn modfacl(context: &Context, args: Modfacl) -> CallResult<bool> {
    let holder = Holder::new(&context.host, &args.acl_type, &args.acl_name)?;
    change(context, Edit::Set(holder, args.perms), args.args, args.recursive)
}

fn delfacl(context: &Context, args: Delfacl) -> CallResult<bool> {
    let holder = Holder::new(&context.host, &args.acl_type, &args.acl_name)?;
    change(context, Edit::Remove(holder), args.args, args.recursive)
}
