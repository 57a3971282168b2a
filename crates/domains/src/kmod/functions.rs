//! `kmod.*`.

use natron_engine::Context;
use natron_model::{CallResult, Registry, Returned, arguments};
use natron_value::{Map, Value, map};

use super::client::{self, BootList, BootListEdit, canonical};
use crate::support::fields::value_or_message;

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

fn list_available(context: &Context, _: Available) -> CallResult<Value> {
    client::available(&context.host).map(Value::from_iter)
}

fn check_available(context: &Context, args: CheckAvailable) -> CallResult<bool> {
    Ok(client::available(&context.host)?.contains(&canonical(&args.r#mod)))
}

fn lsmod(context: &Context, _: Lsmod) -> CallResult<Vec<Map>> {
    let describe = |row: &Vec<String>| {
        let [module, size, count, users @ ..] = &row[..] else { return None };
        let users: Value = users.iter().take(1).flat_map(|users| users.split(',')).collect();
        Some(map! { "size" => size, "module" => module, "depcount" => count, "deps" => users })
    };
    Ok(client::table(&context.host)?.iter().filter_map(describe).collect())
}

fn mod_list(Context { host, .. }: &Context, args: ModList) -> CallResult<Value> {
    let names = if args.only_persist { BootList::read(host)?.modules() } else { client::loaded(host)? };
    Ok(Value::from_iter(names))
}

fn is_loaded(context: &Context, args: IsLoaded) -> CallResult<bool> {
    Ok(client::loaded(&context.host)?.contains(&canonical(&args.r#mod)))
}

fn load_one(Context { host, .. }: &Context, args: Load) -> CallResult<Returned> {
    let changed = client::load(host, &args.r#mod).and_then(|mut changed| {
        if args.persist && BootList::read(host)?.save_with(host, &args.r#mod, BootListEdit::Add)? {
            changed.insert(canonical(&args.r#mod));
        }
        Ok(Value::from_iter(changed))
    });
    Ok(value_or_message(changed))
}

fn remove_one(Context { host, .. }: &Context, args: Remove) -> CallResult<Returned> {
    let changed = client::unload(host, &args.r#mod).and_then(|mut changed| {
        if args.persist && BootList::read(host)?.save_with(host, &args.r#mod, BootListEdit::removal(args.comment))? {
            changed.insert(canonical(&args.r#mod));
        }
        Ok(Value::from_iter(changed))
    });
    Ok(value_or_message(changed))
}
