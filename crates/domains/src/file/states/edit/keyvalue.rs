//! `file.keyvalue`: settings of the form `key=value`.

use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::Links;
use natron_model::{CallResult, arguments};
use natron_value::{Map, Value};

use super::{read_lines, save};
use crate::file::planning::{ParentFolder, plan_path, without_stray_bytes};
use crate::support::text::{Backup, Edge};

arguments! {
    /// Sets keys in a file of `key=value` lines.
    #[nature(strict_arguments)]
    pub struct KeyValue for "file.keyvalue" {
        /// The file's absolute path.
        name: String,
        /// One key to set.
        key: Option<String>,
        /// Its value.
        value: Option<Value>,
        /// Several keys with their values.
        key_values: Option<Map>,
        /// What stands between a key and its value.
        separator: String = "=",
        /// Whether to add missing keys at the end.
        append_if_not_found: bool = false,
        /// Whether to add them at the start.
        prepend_if_not_found: bool = false,
        /// Has no effect, as in Salt: the file is changed all the same.
        _search_only: bool = false,
        /// Whether the result shows a diff.
        show_changes: bool = true,
        /// Whether a missing file is no failure.
        ignore_if_missing: bool = false,
        /// How many lines each key may have. Further ones are removed. -1 allows any number.
        count: i64 = 1,
        /// Characters that comment a line out. A key behind them is uncommented.
        uncomment: Option<String>,
        /// Whether keys match in any case.
        key_ignore_case: bool = false,
        /// Whether values match in any case.
        value_ignore_case: bool = false,
        /// Whether to create a file that is missing, and add the keys.
        create_if_missing: bool = false,
        /// Whether to remove every line that does not start with one of the keys.
        prune: bool = false,
    }
}

struct KeySetting<'a> {
    key: String,
    value: &'a Value,
    /// How many more lines it may have. Negative for any number.
    lines_left: i64,
}

/// A line of the file that has one of the keys.
struct FoundLine<'t> {
    line: &'t str,
    key: &'t str,
    old_value: &'t str,
    is_commented: bool,
}

/// The new text, and Salt's own kind of diff for this state.
#[derive(Default)]
struct KeyValueEdit {
    text: String,
    diff: Vec<String>,
    modified: usize,
    deleted: usize,
}

impl KeyValue {
    fn settings(&self) -> CallResult<Vec<KeySetting<'_>>> {
        let setting = |key: String, value| KeySetting { key, value, lines_left: self.count };
        match (&self.key, &self.value, &self.key_values) {
            (Some(_), Some(_), Some(_)) => fail("file.keyvalue can not combine key_values with key and value"),
            (Some(key), Some(value), None) => Ok(vec![setting(key.clone(), value)]),
            (.., Some(all)) if !all.is_empty() => {
                Ok(all.iter().map(|(key, value)| setting(key.to_string(), value)).collect())
            }
            _ => fail("file.keyvalue key and value not supplied and key_values is empty"),
        }
    }

    fn edit(&self, text: &str, appends: bool) -> CallResult<KeyValueEdit> {
        let mut settings = self.settings()?;
        let mut edit = KeyValueEdit::default();
        let mut pruned = Vec::new();
        let is_comment = |c: char| self.uncomment.as_ref().map_or(c.is_whitespace(), |marks| marks.contains(c));
        for line in text.split_inclusive('\n') {
            let bare = line.trim_start_matches(is_comment);
            let starts_with =
                |key: &str| bare.get(..key.len()).is_some_and(|start| same(start, key, self.key_ignore_case));
            if self.prune && !settings.iter().any(|setting| starts_with(&setting.key)) {
                pruned.push(format!("- {line}"));
                continue;
            }
            let Some((key, old_value)) = bare.split_once(&self.separator) else {
                edit.text += line;
                continue;
            };
            let is_commented = bare.len() < line.len();
            match settings.iter_mut().find(|setting| same(key, &setting.key, self.key_ignore_case)) {
                Some(setting) => self.edit_line(FoundLine { line, key, old_value, is_commented }, setting, &mut edit),
                None => edit.text += line,
            }
        }

        let line_for = |setting: &KeySetting<'_>| format!("{}{}{}\n", setting.key, self.separator, setting.value);
        let missing = settings.iter().filter(|setting| setting.lines_left > 0).map(line_for).collect();
        let edge = if appends { Some(Edge::End) } else { self.prepend_if_not_found.then_some(Edge::Start) };
        edit.add(missing, edge);
        edit.deleted = pruned.len();
        edit.insert_after_first(pruned);
        Ok(edit)
    }

    fn edit_line(&self, found: FoundLine<'_>, setting: &mut KeySetting<'_>, edit: &mut KeyValueEdit) {
        let FoundLine { line, key, old_value, is_commented } = found;
        let value = setting.value;
        let stays = if is_commented {
            setting.lines_left <= 0
        } else {
            setting.lines_left != 0 && same(old_value.trim(), value.to_string().trim(), self.value_ignore_case)
        };
        if stays {
            edit.text += line;
        } else {
            edit.diff.push(format!("- {line}"));
            edit.modified += 1;
        }
        if !stays && setting.lines_left != 0 {
            let new = format!("{key}{}{value}", self.separator);
            edit.text.extend([new.as_str(), if line.ends_with("\r\n") { "\r\n" } else { "\n" }]);
            edit.diff.push(match python_type(value) {
                Some(kind) => format!("+ {} (from {kind} type)\n", new.trim_end()),
                None => format!("+ {new}\n"),
            });
        }
        if setting.lines_left > 0 {
            setting.lines_left -= 1;
        }
    }
}

impl KeyValueEdit {
    fn add(&mut self, mut lines: Vec<String>, edge: Option<Edge>) {
        let Some(edge) = edge.filter(|_| !lines.is_empty()) else { return };
        let added = lines.iter().map(|line| format!("+ {line}"));
        if edge == Edge::End {
            self.diff.push("- <EOF>\n".to_owned());
            self.diff.extend(added);
            self.diff.push("+ <EOF>\n".to_owned());
        } else {
            self.diff.insert(0, "  <SOF>\n".to_owned());
            self.insert_after_first(added.collect());
            lines.reverse();
        }
        self.modified += lines.len();
        self.text = edge.add(&self.text, &lines.concat(), "\n");
    }

    /// Salt inserts each entry at the second place of its diff, so they end up in reverse order.
    fn insert_after_first(&mut self, entries: Vec<String>) {
        let position = self.diff.len().min(1);
        self.diff.splice(position..position, entries.into_iter().rev());
    }
}

fn same(a: &str, b: &str, ignore_case: bool) -> bool {
    a == b || ignore_case && a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// The diff points out a value that YAML did not read as text, such as `yes`.
fn python_type(value: &Value) -> Option<&'static str> {
    match value {
        Value::Str(_) => None,
        Value::Null => Some("NoneType"),
        Value::Bool(_) => Some("bool"),
        Value::Int(_) => Some("int"),
        Value::Float(_) => Some("float"),
        Value::Bytes(_) => Some("bytes"),
        Value::List(_) => Some("list"),
        Value::Map(_) => Some("dict"),
    }
}

pub fn keyvalue(state: Observer<'_>, args: KeyValue) -> Planned<'_> {
    plan_path(state, &args.name, |disk, name| {
        let file = read_lines(disk, name)?;
        let KeyValueEdit { text, diff, modified, deleted } =
            args.edit(&file.text, args.append_if_not_found || !file.exists)?;
        if !file.exists && !args.create_if_missing {
            let complaint = format!("unable to open {name}");
            return if args.ignore_if_missing { Ok(Proposal::nothing(complaint)) } else { fail(complaint) };
        }
        if text == file.text {
            return Ok(Proposal::nothing(""));
        }
        let mut comment = format!("File {name} is set to be changed ({modified} lines modified, {deleted} deleted)");
        let mut changes = Map::new();
        if args.show_changes {
            comment += &format!("\nPredicted diff:\n\r\t\t{}", diff.join("\r\t\t"));
            changes.insert("diff", diff.concat());
        }
        let preview = Outcome::pending(comment, changes.clone());
        let done = Outcome::changed(format!("Changed {modified}, deleted {deleted} lines"), changes);
        let proposal = Proposal::new(without_stray_bytes(preview), without_stray_bytes(done));

        let complaint = format!("{name} not writable");
        let parent = ParentFolder { path: &file.path, links: Links::Follow, makedirs: None, complaint };
        save(disk, parent.ensure(disk, proposal)?, &file, &text, &Backup::NONE)
    })
}
