//! Comparing the content of files.

use std::borrow::Cow;
use std::collections::BTreeSet;

use natron_domains::support::text::unified_diff_lines;
use natron_model::{ContentHash, Files};
use natron_secrets::{REDACTED, Redactor};

use super::desired::{Content, Desired, File};
use super::{Change, FileChange};
use crate::answers::has_private_key;

const LARGEST_SHOWN: usize = 1 << 20;

type Tree<'a> = (&'a Desired, &'a dyn Files);

pub fn compare((old, old_tree): Tree, (new, new_tree): Tree, redactor: &Redactor) -> Vec<FileChange> {
    let compare_one = |path: &String| {
        let old = old.files.get(path);
        let new = new.files.get(path);
        let (change, shown) = match (old, new) {
            (_, Some(File { content: Content::Failed, .. })) => return None,
            (Some(old), Some(new)) if is_same(&old.content, &new.content) => return None,
            (Some(File { content: Content::Failed, .. }), Some(_)) => {
                (Change::Changed, Err("the live tree cannot produce this file"))
            }
            (Some(old), Some(new)) => {
                (Change::Changed, text(old, old_tree).and_then(|old| Ok((old, text(new, new_tree)?))))
            }
            (None, Some(new)) => (Change::Added, text(new, new_tree).map(|new| ("".into(), new))),
            (_, None) => (Change::Removed, Ok(Default::default())),
        };
        let (diff, note) = match shown {
            Ok((old, new)) => hunks(&old, &new, redactor),
            Err(reason) => (String::new(), Some(reason)),
        };
        Some(FileChange { change, path: redactor.text(path), diff, note: note.map(str::to_owned) })
    };
    old.files.keys().chain(new.files.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(compare_one).collect()
}

fn is_same(old: &Content, new: &Content) -> bool {
    let hash = |content: &Content| match content {
        Content::Text(text) => Some(ContentHash::of(text.as_bytes())),
        Content::Binary(hash) => Some(*hash),
        Content::Tree(entry) => Some(entry.hash),
        Content::Elsewhere | Content::Failed => None,
    };
    match (old, new) {
        (Content::Text(old), Content::Text(new)) => old == new,
        // A change of the source shows among the state's arguments.
        (Content::Elsewhere, Content::Elsewhere) => true,
        _ => hash(old).is_some_and(|old| hash(new) == Some(old)),
    }
}

/// The text to show, or why there is none.
fn text<'a>(file: &'a File, tree: &dyn Files) -> Result<Cow<'a, str>, &'static str> {
    const TOO_LARGE: &str = "not shown: larger than 1 MiB";
    const BINARY: &str = "not shown: binary";
    let text: Cow<str> = match &file.content {
        _ if file.is_private => return Err("not shown: show_changes is off"),
        Content::Text(text) => text.into(),
        Content::Tree(entry) if entry.size > LARGEST_SHOWN as u64 => return Err(TOO_LARGE),
        Content::Tree(entry) => {
            let bytes = tree.read(entry).map_err(|_| "not shown: the source cannot be read")?;
            String::from_utf8(bytes).map_err(|_| BINARY)?.into()
        }
        Content::Binary(_) => return Err(BINARY),
        Content::Elsewhere | Content::Failed => return Err("not shown: the source is outside the tree"),
    };
    match text {
        text if text.len() > LARGEST_SHOWN => Err(TOO_LARGE),
        text if text.contains('\0') => Err(BINARY),
        text if has_private_key(&text) => Err("not shown: it holds a private key"),
        text => Ok(text),
    }
}

/// The real texts are compared and the result is redacted, so that a changed secret is still a change.
fn hunks(old: &str, new: &str, redactor: &Redactor) -> (String, Option<&'static str>) {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut diff = String::new();
    for line in unified_diff_lines(&old, &new).iter().skip(2) {
        diff.extend([line.as_str(), if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" }]);
    }
    let diff = redactor.text(&diff);
    let hidden =
        |mark| diff.lines().filter_map(move |line| line.strip_prefix(mark)).filter(|line| line.contains(REDACTED));
    let hidden_old: BTreeSet<&str> = hidden('-').collect();
    let note = hidden('+').any(|line| hidden_old.contains(line)).then_some("a secret changed");
    (diff, note)
}
