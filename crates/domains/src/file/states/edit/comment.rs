//! `file.comment` and `file.uncomment`.

use natron_engine::files::Disk;
use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_model::{CallResult, arguments};
use natron_regex::{Flags, escape};
use natron_value::map;

use super::{read_existing, save};
use crate::file::planning::plan_path;
use crate::support::text::{self, Backup, FilePattern, TextFile};

arguments! {
    /// Comments out the lines of a file that a regular expression matches.
    #[nature(strict_arguments)]
    pub struct Comment for "file.comment" {
        /// The file's absolute path.
        name: String,
        /// A regular expression that matches at the start of those lines.
        regex: String,
        /// What is put before them.
        char: String = "#",
        /// The old content is kept under the file's name with this added. `False` keeps none.
        backup: Backup = ".bak",
        /// Whether it is no failure if no line matches, commented or not.
        ignore_missing: bool = false,
    }

    /// Uncomments the lines of a file that a regular expression matches.
    #[nature(strict_arguments)]
    pub struct Uncomment for "file.uncomment" {
        /// The file's absolute path.
        name: String,
        /// A regular expression for those lines without their comment mark.
        regex: String,
        /// The comment mark.
        char: String = "#",
        /// The old content is kept under the file's name with this added. `False` keeps none.
        backup: Backup = ".bak",
    }
}

pub fn comment(state: Observer<'_>, args: Comment) -> Planned<'_> {
    let (flags, anchored) = split_flags(&args.regex);
    let bare = anchored.strip_prefix('^').unwrap_or(anchored);
    let bare = bare.strip_suffix('$').filter(|rest| !rest.ends_with('\\')).unwrap_or(bare);
    let mark = escape(&args.char);
    plan_path(state, &args.name, |disk, name| {
        let file = read_existing(disk, name)?;
        let is_commented = |text: &str| is_found(&format!("{flags}{mark}(?:{bare})"), text);
        let new = text::comment_lines(&file.text, &format!(r"{flags}(?!\s*{mark})(?:{anchored})"), &args.char)?;
        if new != file.text {
            changed(disk, name, &file, &new, &args.backup, "Commented lines successfully")
        } else if is_commented(&file.text)? {
            Ok(Proposal::nothing("Pattern already commented"))
        } else if is_found(&format!(r"{flags}^(?!\s*{mark})\s*(?:{bare})"), &file.text)? {
            Ok(matched_too_late(name, "Expected commented lines not found"))
        } else if args.ignore_missing {
            Ok(Proposal::nothing("Pattern not found and ignore_missing set to True"))
        } else {
            fail(format!("{bare}: Pattern not found"))
        }
    })
}

pub fn uncomment(state: Observer<'_>, args: Uncomment) -> Planned<'_> {
    let bare = args.regex.trim_start_matches('^');
    let mark = escape(&args.char);
    plan_path(state, &args.name, |disk, name| {
        let file = read_existing(disk, name)?;
        let new = text::uncomment_lines(&file.text, bare, &args.char)?;
        if new != file.text {
            changed(disk, name, &file, &new, &args.backup, "Uncommented lines successfully")
        } else if is_found(&format!("^[ \t]*(?:{bare})"), &file.text)? {
            Ok(Proposal::nothing("Pattern already uncommented"))
        } else if is_found(&format!("{mark}[ \t]*(?:{bare})"), &file.text)? {
            Ok(matched_too_late(name, "Expected uncommented lines not found"))
        } else {
            fail(format!("{}: Pattern not found", args.regex))
        }
    })
}

/// Separates a leading `(?i)`, which must stay at the start of any pattern that is built around this one.
fn split_flags(pattern: &str) -> (&str, &str) {
    let letters = pattern.strip_prefix("(?").and_then(|rest| Some(rest.split_once(')')?.0));
    let letters = letters.filter(|letters| letters.chars().all(|letter| "aiLmsux".contains(letter)));
    pattern.split_at(letters.map_or(0, |letters| letters.len() + "(?)".len()))
}

fn is_found(pattern: &str, text: &str) -> CallResult<bool> {
    let text = text.replace("\r\n", "\n");
    // Like the edit itself, this takes a match of either characters or bytes.
    Ok(FilePattern::unicode(pattern, Flags::MULTILINE).is_found(&text)?
        || FilePattern::new(pattern, Flags::MULTILINE).is_found(&text)?)
}

fn preview(name: &str) -> Outcome {
    Outcome::pending(format!("File {name} is set to be updated"), map! { name => "updated" })
}

/// The pattern matches a line, but not at its very start, which is where the mark goes.
fn matched_too_late(name: &str, complaint: &str) -> Proposal<'static> {
    Proposal::new(preview(name), Outcome::failed(complaint))
}

fn changed(
    disk: &Disk<'_>,
    name: &str,
    file: &TextFile,
    new: &str,
    backup: &Backup,
    comment: &str,
) -> CallResult<Proposal<'static>> {
    let done = Outcome::changed(comment, map! { "diff" => file.diff(new) });
    save(disk, Proposal::new(preview(name), done), file, new, backup)
}
