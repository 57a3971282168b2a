//! The `file` functions for `chattr` flags and SELinux labels, and `file.check_perms`, which sets all but the content.

use std::path::{Path, PathBuf};

use natron_engine::Context;
use natron_host::Command;
use natron_host::fs::{Links, Stat};
use natron_model::{CallError, CallResult, Registry, Rest, arguments};
use natron_value::{Map, Value, map};

use super::change::attributes;
use super::{Account, Mode, is_dry_run, not_found, path_of};
use crate::file::actions::{persist_label, set_flags};
use crate::file::marks::{Attrs, LabelParts};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(lsattr).add(chattr).add(get_context).add(set_context).add(restorecon).add(check_perms);
}

arguments! {
    /// The letters of a file's flags, by its path. For a folder, those of each entry that is not hidden.
    #[nature(read_only)]
    struct Lsattr for "file.lsattr" {
        /// The path.
        path: String,
    }

    /// Runs `chattr`, and tells whether that worked.
    struct Chattr for "file.chattr" {
        /// The paths.
        files: Rest<String>,
        /// `add` or `remove`.
        operator: String,
        /// The flags.
        attributes: Attrs,
        /// Any of `chattr`'s options `R`, `V` and `f`.
        flags: Option<String>,
        /// The generation number to set.
        version: Option<u32>,
    }

    /// A file's SELinux context, or a sentence that it has none.
    #[nature(read_only)]
    struct GetContext for "file.get_selinux_context" {
        /// The path.
        path: String,
    }

    /// Sets parts of a file's SELinux context. Gives the new context, or `False` if no part was given or it has none.
    struct SetContext for "file.set_selinux_context" {
        /// The path.
        path: String,
        /// The SELinux user.
        user: Option<String>,
        /// The role.
        role: Option<String>,
        /// The type.
        r#type: Option<String>,
        /// The range.
        range: Option<String>,
        /// Whether to add it to the policy too.
        persist: bool = false,
    }

    /// Gives a path the context that the policy has for it, and tells whether that worked.
    struct Restorecon for "file.restorecon" {
        /// The path.
        path: String,
        /// Whether to include all that a folder holds.
        recursive: bool = false,
    }

    /// For a tree's own states: sets a path's owner, mode, flags and context, unless this is a dry run. Gives the
    /// state's result with these changes, and what the path had.
    struct CheckPerms for "file.check_perms" {
        /// The path.
        name: String,
        /// The state's result so far.
        ret: Option<Map>,
        /// The owner.
        user: Option<Account>,
        /// The group.
        group: Option<Account>,
        /// The permissions.
        mode: Option<Mode>,
        /// All the flags that a file is to have.
        attrs: Option<Attrs>,
        /// Whether to change what a symbolic link leads to.
        follow_symlinks: bool = false,
        /// The SELinux user.
        seuser: Option<String>,
        /// The SELinux role.
        serole: Option<String>,
        /// The SELinux type.
        setype: Option<String>,
        /// The SELinux range.
        serange: Option<String>,
    }
}

fn lsattr(context: &Context, args: Lsattr) -> CallResult<Map> {
    let host = &context.host;
    let path = path_of(context, &args.path);
    let Some(stat) = host.stat(&path)? else {
        return Err(CallError::arguments(format!("File or directory does not exist: {}", args.path)));
    };
    let mut paths = vec![path.clone()];
    if stat.is_dir() {
        let names = host.list_dir(&path)?.into_iter().filter(|name| !name.as_encoded_bytes().starts_with(b"."));
        paths = names.map(|name| path.join(name)).collect();
    }
    let mut listing = Map::new();
    for path in paths.into_iter().filter(|path| !host.is_symlink(path)) {
        if let Some(flags) = host.file_flags(&path)? {
            listing.insert(path, flags.letters().map(String::from).collect::<Value>());
        }
    }
    Ok(listing)
}

fn chattr(context: &Context, args: Chattr) -> CallResult<bool> {
    let sign = match args.operator.as_str() {
        "add" => '+',
        "remove" => '-',
        _ => return Err(CallError::argument("operator", "Need an operator: 'add' or 'remove' to modify attributes.")),
    };
    // `chattr` would take a relative path that starts with a sign for more flags.
    let paths = args.files.0.iter().map(|file| std::path::absolute(path_of(context, file)));
    let command = Command::new("chattr")
        .arg(format!("{sign}{}", args.attributes.written))
        .args(args.flags.map(|flags| format!("-{flags}")))
        .args(args.version.iter().flat_map(|version| ["-v".to_owned(), version.to_string()]))
        .args(paths.collect::<Result<Vec<PathBuf>, _>>()?);
    Ok(context.host.run(&command)?.success())
}

fn get_context(context: &Context, args: GetContext) -> CallResult<String> {
    let label = context.host.selinux_label(path_of(context, &args.path)).ok().flatten();
    Ok(label.unwrap_or_else(|| format!("No selinux context information is available for {}", args.path)))
}

fn label_parts(parts: [Option<String>; 4]) -> LabelParts {
    LabelParts(parts.map(|part| part.filter(|part| !part.is_empty())))
}

fn set_context(context: &Context, args: SetContext) -> CallResult<Value> {
    let path = path_of(context, &args.path);
    let wanted = label_parts([args.user, args.role, args.r#type, args.range]);
    let present = context.host.selinux_label(&path)?;
    if wanted.is_empty() || present.is_none() {
        return Ok(false.into());
    }
    let label = wanted.applied_to(present.as_deref())?;
    set_label(context, &path, &label, args.persist)?;
    Ok(label.into())
}

fn set_label(context: &Context, path: &Path, label: &str, persists: bool) -> CallResult<()> {
    if persists {
        persist_label(path, label, |call| context.minion.call(call))?;
    }
    Ok(context.host.set_selinux_label(path, label)?)
}

fn restorecon(context: &Context, args: Restorecon) -> CallResult<bool> {
    let command = Command::new("restorecon").arg("-F").args(args.recursive.then_some("-R")).arg("--");
    Ok(context.host.run(&command.arg(path_of(context, &args.path)))?.success())
}

fn check_perms(context: &Context, mut args: CheckPerms) -> CallResult<Vec<Map>> {
    let host = &context.host;
    let path = path_of(context, &args.name);
    let followed = if args.follow_symlinks { host.stat(&path)? } else { None };
    let stat = followed.or(host.lstat(&path)?).ok_or_else(|| not_found(&args.name))?;
    args.user = Account::unless_blank(args.user);
    args.group = Account::unless_blank(args.group);
    let as_given =
        |given: &Option<Account>, id, name| if let Some(Account::Id(_)) = given { Account::Id(id) } else { name };
    let mut had = map! {
        "luser" => as_given(&args.user, stat.uid, Account::of_uid(host, stat.uid)),
        "lgroup" => as_given(&args.group, stat.gid, Account::of_gid(host, stat.gid)),
        "lmode" => Mode(stat.mode),
    };

    let mut changes = Map::new();
    let outcome = args.correct(context, &path, &stat, &mut changes);
    for (key, value) in changes.iter().filter(|(key, _)| matches!(key.as_str(), Some("user" | "group" | "mode"))) {
        if !(is_dry_run(context) && key.as_str() == Some("mode")) {
            had.insert(format!("c{key}"), value);
        }
    }
    let mut result = result_so_far(args.ret, &args.name);
    if let Some(all) = result.get_or_insert_with("changes", || Map::new().into()).as_map_mut() {
        all.update(&changes);
    }
    if let Err(error) = outcome {
        let earlier = result.get_str("comment").filter(|comment| !comment.is_empty());
        let comment = earlier.map_or(error.to_string(), |earlier| format!("{earlier}; {error}"));
        result.update(&map! { "result" => false, "comment" => comment });
    } else if is_dry_run(context) && result.get("changes").is_some_and(Value::is_truthy) {
        result.insert("result", ());
    }
    Ok(vec![result, had])
}

/// The result that a tree's state has handed in, or else a new one.
pub fn result_so_far(given: Option<Map>, name: &str) -> Map {
    let new = || map! { "name" => name, "changes" => Map::new(), "comment" => "", "result" => true };
    given.filter(|result| !result.is_empty()).unwrap_or_else(new)
}

impl CheckPerms {
    /// Notes each change once it is made.
    fn correct(&self, context: &Context, path: &Path, stat: &Stat, changes: &mut Map) -> CallResult<()> {
        let host = &context.host;
        let applies = !is_dry_run(context);
        let mut wrong_access = Map::new();
        if let Some(user) = self.user.as_ref().filter(|user| user.uid(host) != Some(stat.uid)) {
            wrong_access.insert("user", user.clone());
        }
        if let Some(group) = self.group.as_ref().filter(|group| group.gid(host) != Some(stat.gid)) {
            wrong_access.insert("group", group.clone());
        }
        if let Some(mode) = self.mode.filter(|mode| mode.0 != stat.mode && !stat.is_symlink()) {
            wrong_access.insert("mode", mode);
        }
        if applies && !wrong_access.is_empty() {
            let wanted = attributes(context, self.user.clone(), self.group.clone(), self.mode)?;
            host.set_attributes(path, wanted, Links::follow_if(!stat.is_symlink()))?;
        }
        changes.update(&wrong_access);

        let parts = label_parts([&self.seuser, &self.serole, &self.setype, &self.serange].map(Clone::clone));
        if !parts.is_empty() && !stat.is_symlink() {
            let present = host.selinux_label(path)?;
            let label = parts.applied_to(present.as_deref())?;
            if let Some(change) = parts.change_from(&present.unwrap_or_default()) {
                applies.then(|| set_label(context, path, &label, true)).transpose()?;
                changes.insert("selinux", change);
            }
        }
        if let Some(attrs) = self.attrs.as_ref().filter(|_| stat.is_file()) {
            let present = host.file_flags(path)?.unwrap_or_default();
            if !attrs.is_met_by(present) {
                applies.then(|| set_flags(host, path, attrs)).transpose()?;
                changes.insert("attrs", attrs.change_from(present));
            }
        }
        Ok(())
    }
}
