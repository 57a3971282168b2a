//! `kmod.*`: kernel modules.
//!
//! The kernel takes `-` and `_` in a module's name for the same, and lists the second.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use natron_engine::Context;
use natron_host::fs::Attributes;
use natron_host::{AtPath, Command, Host, View};
use natron_model::{CallResult, Registry, Returned, arguments};
use natron_value::{Map, Value, map};

use crate::support::fields::{operand, said, split_word, value_or_message};
use crate::support::text::TextFile;

pub type Names = BTreeSet<String>;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list_available).add(check_available).add(lsmod).add(mod_list).add(is_loaded);
    registry.add(load_one).add(remove_one);
}

arguments! {
    /// The modules that the running kernel has, built in or on disk.
    #[nature(read_only)]
    struct Available for "kmod.available" {}

    /// Whether the running kernel has a module.
    #[nature(read_only)]
    struct CheckAvailable for "kmod.check_available" {
        /// The module.
        r#mod: String,
    }

    /// The loaded modules, each with `module`, `size`, `depcount` and `deps`.
    #[nature(read_only)]
    struct Lsmod for "kmod.lsmod" {}

    /// The names of the loaded modules.
    #[nature(read_only)]
    struct ModList for "kmod.mod_list" {
        /// Lists those that `persist` has set to load at boot instead.
        only_persist: bool = false,
    }

    /// Whether a module is loaded.
    #[nature(read_only)]
    struct IsLoaded for "kmod.is_loaded" {
        /// The module.
        r#mod: String,
    }

    /// Loads a module. Returns the names of all that were loaded for it.
    struct Load for "kmod.load" {
        /// The module, and any parameters after it.
        r#mod: String,
        /// Whether to load it at boot too.
        persist: bool = false,
    }

    /// Unloads a module. Returns the names of those that were removed.
    struct Remove for "kmod.remove" {
        /// The module.
        r#mod: String,
        /// Whether to stop loading it at boot too.
        persist: bool = false,
        /// Whether its line is commented out and not deleted.
        comment: bool = true,
    }
}

/// The name that the kernel lists for a module, or for a line that starts with one.
pub fn canonical(module: &str) -> String {
    split_word(module.trim_start()).0.replace('-', "_")
}

fn folder() -> CallResult<PathBuf> {
    Ok(Path::new("/lib/modules").join(nix::sys::utsname::uname().at("uname")?.release()))
}

fn module_in(path: &Path) -> Option<String> {
    Some(canonical(path.file_name()?.to_str()?.split_once(".ko")?.0))
}

pub fn built_in(view: &View) -> CallResult<Names> {
    let list = TextFile::read(view, folder()?.join("modules.builtin"))?.text;
    Ok(list.lines().filter_map(|line| module_in(Path::new(line))).collect())
}

pub fn available(view: &View) -> CallResult<Names> {
    let folder = folder()?;
    let files = if view.is_dir(&folder) { view.walk(folder, usize::MAX)? } else { Vec::new() };
    Ok(files.iter().filter_map(|file| module_in(&file.path)).chain(built_in(view)?).collect())
}

/// The words of each loaded module's row: name, size, use count and users.
fn table(view: &View) -> CallResult<Vec<Vec<String>>> {
    let listing = view.query_tool("lsmod", &[])?;
    Ok(listing.lines().skip(1).map(|row| row.split_whitespace().map(str::to_owned).collect()).collect())
}

pub fn loaded(view: &View) -> CallResult<Names> {
    Ok(table(view)?.into_iter().filter_map(|row| row.into_iter().next()).collect())
}

fn boot_list(view: &View) -> CallResult<TextFile> {
    let has_systemd = view.which("systemctl").is_some();
    TextFile::read(view, if has_systemd { "/etc/modules-load.d/salt_managed.conf" } else { "/etc/modules" })
}

pub fn persistent(view: &View) -> CallResult<Names> {
    let names = boot_list(view)?.text.lines().map(canonical).collect::<Vec<_>>();
    Ok(names.into_iter().filter(|name| !name.is_empty() && !name.starts_with(['#', ';'])).collect())
}

fn edit_boot_list(host: &Host, edit: impl FnOnce(&mut Vec<String>)) -> CallResult<()> {
    let file = boot_list(host)?;
    let mut lines = file.lines();
    edit(&mut lines);
    host.make_dirs(file.path.parent().unwrap_or(&file.path), Attributes::mode(0o755))?;
    file.write(host, &file.join(&lines), Attributes::mode(0o644))
}

/// Gives the modules that were loaded or made persistent.
pub fn load(host: &Host, module: &str, persist: bool) -> CallResult<Names> {
    let (module, name, before) = (operand("module", module.trim())?, canonical(module), loaded(host)?);
    let words = module.split_whitespace().map(|word| operand("parameter", word)).collect::<CallResult<Vec<_>>>()?;
    said(host.run(&Command::tool("modprobe").args(words))?)?;
    let mut changed = &loaded(host)? - &before;
    if persist && !persistent(host)?.contains(&name) {
        edit_boot_list(host, |lines| {
            match lines.iter_mut().find(|line| line.trim_start_matches('#').trim() == module) {
                Some(commented) => *commented = module.to_owned(),
                None => lines.push(module.to_owned()),
            }
        })?;
        changed.insert(name);
    }
    Ok(changed)
}

/// Gives the modules that were unloaded or are no longer persistent.
pub fn remove(host: &Host, module: &str, persist: bool, comment: bool) -> CallResult<Names> {
    let (name, before) = (canonical(operand("module", module.trim())?), loaded(host)?);
    if before.contains(&name) {
        said(host.run(&Command::tool("rmmod").arg(&name))?)?;
    }
    let mut changed = &before - &loaded(host)?;
    if persist && persistent(host)?.contains(&name) {
        edit_boot_list(host, |lines| {
            lines.retain(|line| comment || canonical(line) != name);
            lines.iter_mut().filter(|line| canonical(line) == name).for_each(|line| line.insert(0, '#'));
        })?;
        changed.insert(name);
    }
    Ok(changed)
}

fn list_available(context: &Context, _: Available) -> CallResult<Value> {
    available(&context.host).map(Value::from_iter)
}

fn check_available(context: &Context, args: CheckAvailable) -> CallResult<bool> {
    Ok(available(&context.host)?.contains(&canonical(&args.r#mod)))
}

fn lsmod(context: &Context, _: Lsmod) -> CallResult<Vec<Map>> {
    let describe = |row: &Vec<String>| {
        let [module, size, count, users @ ..] = &row[..] else { return None };
        let users: Value = users.iter().take(1).flat_map(|users| users.split(',')).collect();
        Some(map! { "size" => size, "module" => module, "depcount" => count, "deps" => users })
    };
    Ok(table(&context.host)?.iter().filter_map(describe).collect())
}

fn mod_list(Context { host, .. }: &Context, args: ModList) -> CallResult<Value> {
    if args.only_persist { persistent(host) } else { loaded(host) }.map(Value::from_iter)
}

fn is_loaded(context: &Context, args: IsLoaded) -> CallResult<bool> {
    Ok(loaded(&context.host)?.contains(&canonical(&args.r#mod)))
}

fn load_one(context: &Context, args: Load) -> CallResult<Returned> {
    Ok(value_or_message(load(&context.host, &args.r#mod, args.persist).map(Value::from_iter)))
}

fn remove_one(context: &Context, args: Remove) -> CallResult<Returned> {
    Ok(value_or_message(remove(&context.host, &args.r#mod, args.persist, args.comment).map(Value::from_iter)))
}
