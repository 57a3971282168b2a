//! `aliases.*`: the mail aliases in `/etc/aliases`.

use natron_engine::Context;
use natron_model::{CallResult, OneOrMany, Registry, arguments};
use natron_value::{Map, Value};

use super::database::rebuild_database;
use super::table::{AliasTable, AliasesFormat, aliases_path};
use crate::file::EntryFormat;
use crate::support::text::{TextFile, shown};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list_aliases).add(get_target).add(has_target).add(set_target).add(rm_alias);
}

arguments! {
    /// The target of each mail alias.
    #[nature(read_only)]
    struct ListAliases for "aliases.list_aliases" {}

    /// The target of a mail alias, or empty text.
    #[nature(read_only)]
    struct GetTarget for "aliases.get_target" {
        /// The alias.
        alias: String,
    }

    /// Whether a mail alias has exactly this target.
    #[nature(read_only)]
    struct HasTarget for "aliases.has_target" {
        /// The alias.
        alias: String,
        /// One recipient or a list.
        target: OneOrMany<String>,
    }

    /// Adds or changes a mail alias, and runs `newaliases` if that is installed.
    struct SetTarget for "aliases.set_target" {
        /// The alias.
        alias: String,
        /// One recipient or a list.
        target: OneOrMany<String>,
    }

    /// Removes a mail alias, and runs `newaliases` if that is installed.
    struct RmAlias for "aliases.rm_alias" {
        /// The alias.
        alias: String,
    }
}

fn read_file(context: &Context) -> CallResult<TextFile> {
    TextFile::read(&context.host, aliases_path(context.minion_view())?)
}

fn read(context: &Context) -> CallResult<AliasTable> {
    Ok(AliasTable::parse(&read_file(context)?))
}

fn write(context: &Context, alias: &str, target: Option<&str>) -> CallResult<bool> {
    let file = read_file(context)?;
    let mut aliases = AliasTable::parse(&file);
    if aliases.set(alias, target)? {
        file.write(&context.host, &aliases.text(&file), AliasesFormat::IF_NEW)?;
        rebuild_database(&context.host)?;
    }
    Ok(true)
}

fn list_aliases(context: &Context, _: ListAliases) -> CallResult<Value> {
    Ok(shown(read(context)?.all().collect::<Map>()))
}

fn get_target(context: &Context, args: GetTarget) -> CallResult<Value> {
    Ok(shown(read(context)?.target(&args.alias).unwrap_or_default()))
}

fn has_target(context: &Context, args: HasTarget) -> CallResult<bool> {
    Ok(read(context)?.target(&args.alias) == Some(args.target.0.join(", ")))
}

fn set_target(context: &Context, args: SetTarget) -> CallResult<bool> {
    write(context, &args.alias, Some(&args.target.0.join(", ")))
}

fn rm_alias(context: &Context, args: RmAlias) -> CallResult<bool> {
    write(context, &args.alias, None)
}
