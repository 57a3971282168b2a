//! `aliases.*`: the mail aliases in `/etc/aliases`.

use natron_engine::Context;
use natron_host::Host;
use natron_host::fs::{Attributes, lines};
use natron_model::{CallError, CallResult, MinionView, OneOrMany, Registry, arguments};
use natron_value::{Map, Value};

use crate::support::fields::{configured_path, one_line};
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

/// The aliases file, which the setting `aliases.file` can move.
pub fn path(minion: MinionView<'_>) -> CallResult<String> {
    configured_path(minion, "aliases.file")
}

/// An aliases file, as records: a line and the indented ones that continue it.
pub struct Aliases(Vec<Vec<String>>);

/// What a line says, and its comment with the space before that.
fn split_comment(line: &str) -> (&str, &str) {
    let mut is_quoted = false;
    let start = line.char_indices().find(|&(index, character)| {
        is_quoted ^= character == '"';
        character == '#' && !is_quoted && line[..index].chars().next_back().is_none_or(char::is_whitespace)
    });
    start.map_or((line, ""), |(index, _)| line.split_at(line[..index].trim_end().len()))
}

/// A record's alias and target.
fn meaning(record: &[String]) -> Option<(String, String)> {
    let whole = record.iter().map(|line| split_comment(line).0.trim()).collect::<Vec<_>>().join(" ");
    whole.split_once(':').map(|(alias, target)| (alias.trim().to_owned(), target.trim().to_owned()))
}

impl Aliases {
    pub fn parse(file: &TextFile) -> Aliases {
        let lines = file.lines();
        let continues = |line: &String| line.starts_with([' ', '\t']) && !split_comment(line).0.trim().is_empty();
        Aliases(lines.chunk_by(|_, next| continues(next)).map(<[String]>::to_vec).collect())
    }

    pub fn text(&self, file: &TextFile) -> String {
        file.join(&self.0.concat())
    }

    fn all(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().filter_map(|record| meaning(record))
    }

    pub fn target(&self, alias: &str) -> Option<String> {
        self.all().filter(|(name, _)| name == alias).last().map(|(_, target)| target)
    }

    /// Gives an alias a target, or with `None` removes it. Tells whether that is a change.
    pub fn set(&mut self, alias: &str, target: Option<&str>) -> CallResult<bool> {
        let target = target.map(str::trim);
        if self.target(alias).as_deref() == target {
            return Ok(false);
        }
        let is_its = |record: &Vec<String>| meaning(record).is_some_and(|(name, _)| name == alias);
        let place = self.0.iter().position(is_its).unwrap_or(self.0.len());
        let first_line = self.0.get(place).and_then(|record| record.first());
        let comment = first_line.map_or("", |line| split_comment(lines::content(line)).1);
        let record = target.map(|target| record(alias, target, comment)).transpose()?;
        self.0.retain(|record| !is_its(record));
        self.0.splice(place..place, record);
        Ok(true)
    }
}

fn record(alias: &str, target: &str, comment: &str) -> CallResult<Vec<String>> {
    let record = vec![format!("{}: {}{comment}", one_line("alias", alias)?, one_line("target", target)?)];
    if alias.is_empty() || target.is_empty() || meaning(&record) != Some((alias.into(), target.into())) {
        return Err(CallError::failed(format!("'{alias}: {target}' is not an alias followed by its recipients")));
    }
    Ok(record)
}

/// Has the mail server read the file again.
pub fn rebuild_database(host: &Host) -> CallResult<()> {
    if host.which("newaliases").is_some() {
        host.run_tool("newaliases", &[])?;
    }
    Ok(())
}

fn read(context: &Context) -> CallResult<(Aliases, TextFile)> {
    let file = TextFile::read(&context.host, path(context.minion_view())?)?;
    Ok((Aliases::parse(&file), file))
}

fn write(context: &Context, alias: &str, target: Option<&str>) -> CallResult<bool> {
    let (mut aliases, file) = read(context)?;
    if aliases.set(alias, target)? {
        file.write(&context.host, &aliases.text(&file), Attributes::mode(0o644))?;
        rebuild_database(&context.host)?;
    }
    Ok(true)
}

fn list_aliases(context: &Context, _: ListAliases) -> CallResult<Value> {
    Ok(shown(read(context)?.0.all().collect::<Map>()))
}

fn get_target(context: &Context, args: GetTarget) -> CallResult<Value> {
    Ok(shown(read(context)?.0.target(&args.alias).unwrap_or_default()))
}

fn has_target(context: &Context, args: HasTarget) -> CallResult<bool> {
    Ok(read(context)?.0.target(&args.alias) == Some(args.target.0.join(", ")))
}

fn set_target(context: &Context, args: SetTarget) -> CallResult<bool> {
    write(context, &args.alias, Some(&args.target.0.join(", ")))
}

fn rm_alias(context: &Context, args: RmAlias) -> CallResult<bool> {
    write(context, &args.alias, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn continued_lines_belong_to_their_alias() {
        let file = TextFile::holding(b"a: x, # why\n\ty\nb:\t\"|p # q\"\n");
        let mut aliases = Aliases::parse(&file);
        assert_eq!(aliases.set("a", Some("x, y")), Ok(false));
        assert!(aliases.set("a", Some("z\nroot: other")).is_err());
        assert_eq!(aliases.set("a", Some("z")), Ok(true));
        assert_eq!(aliases.text(&file), "a: z # why\nb:\t\"|p # q\"\n");
        assert_eq!(aliases.target("b").unwrap(), "\"|p # q\"");
    }
}
