//! Reading and editing the lines of an aliases file.

use natron_host::View;
use natron_host::fs::{Attributes, lines};
use natron_model::{CallError, CallResult, MinionView, ResourceId};
use natron_value::map;

use crate::file::{DescribedEntries, EntryFormat};
use crate::support::fields::{configured_path, one_line};
use crate::support::text::{TextFile, shown};

/// The aliases file, which the setting `aliases.file` can move.
pub fn aliases_path(minion: MinionView<'_>) -> CallResult<String> {
    configured_path(minion, "aliases.file")
}

/// An aliases file, as records: a line and the indented ones that continue it.
pub struct AliasTable(Vec<Vec<String>>);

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
fn parse_record(record: &[String]) -> Option<(String, String)> {
    let whole = record.iter().map(|line| split_comment(line).0.trim()).collect::<Vec<_>>().join(" ");
    whole.split_once(':').map(|(alias, target)| (alias.trim().to_owned(), target.trim().to_owned()))
}

impl AliasTable {
    pub fn parse(file: &TextFile) -> AliasTable {
        let lines = file.lines();
        let continues = |line: &String| line.starts_with([' ', '\t']) && !split_comment(line).0.trim().is_empty();
        AliasTable(lines.chunk_by(|_, next| continues(next)).map(<[String]>::to_vec).collect())
    }

    pub fn text(&self, file: &TextFile) -> String {
        file.join(&self.0.concat())
    }

    /// Each alias with its target, in the order of the file.
    pub fn all(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().filter_map(|record| parse_record(record))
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
        let is_of_alias = |record: &Vec<String>| parse_record(record).is_some_and(|(name, _)| name == alias);
        let place = self.0.iter().position(is_of_alias).unwrap_or(self.0.len());
        let first_line = self.0.get(place).and_then(|record| record.first());
        let comment = first_line.map_or("", |line| split_comment(lines::content(line)).1);
        let record = target.map(|target| write_record(alias, target, comment)).transpose()?;
        self.0.retain(|record| !is_of_alias(record));
        self.0.splice(place..place, record);
        Ok(true)
    }
}

/// Refuses what would not read back as this alias and target.
fn write_record(alias: &str, target: &str, comment: &str) -> CallResult<Vec<String>> {
    let record = vec![format!("{}: {}{comment}", one_line("alias", alias)?, one_line("target", target)?)];
    if alias.is_empty() || target.is_empty() || parse_record(&record) != Some((alias.into(), target.into())) {
        return Err(CallError::failed(format!("'{alias}: {target}' is not an alias followed by its recipients")));
    }
    Ok(record)
}

/// An alias as a resource, with its target.
pub fn alias_id(alias: &str) -> ResourceId {
    ResourceId::new("mail_alias", alias)
}

#[derive(Clone)]
pub struct AliasesFormat;

impl EntryFormat for AliasesFormat {
    const IF_NEW: Attributes = Attributes { mode: Some(0o644), ..Attributes::KEEP };

    fn entries(&self, view: &View, file: &TextFile) -> CallResult<DescribedEntries> {
        let described = |(alias, target): (String, String)| {
            // A target with a pipe is a command, whose arguments may hold a token.
            let target = if target.contains('|') { view.fingerprint_text(&target).into() } else { shown(target) };
            (alias_id(&alias), map! { "target" => target })
        };
        Ok(AliasTable::parse(file).all().map(described).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn continued_lines_belong_to_their_alias() {
        let file = TextFile::holding(b"a: x, # why\n\ty\nb:\t\"|p # q\"\n");
        let mut aliases = AliasTable::parse(&file);
        assert_eq!(aliases.set("a", Some("x, y")), Ok(false));
        assert!(aliases.set("a", Some("z\nroot: other")).is_err());
        assert_eq!(aliases.set("a", Some("z")), Ok(true));
        assert_eq!(aliases.text(&file), "a: z # why\nb:\t\"|p # q\"\n");
        assert_eq!(aliases.target("b").unwrap(), "\"|p # q\"");
    }
}
