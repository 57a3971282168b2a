//! The old value of a secret, found by the line that takes its place in a diff.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::looks::{self, range_in};

/// How many added lines that start alike one removed line is held against. The one in its own place always is.
const MOST_CANDIDATES: usize = 32;

/// What `file.keyvalue` puts before the lines of the diff in its comment.
const COMMENT_INDENT: &str = "\r\t\t";

pub fn is_diff(text: &str) -> bool {
    let is_of_keyvalue = ["- ", "+ ", "  <SOF>"].iter().any(|start| text.starts_with(start));
    text.contains('\n') && (is_of_keyvalue || text.contains("@@ -") || text.contains(COMMENT_INDENT))
}

/// The lines that a diff removes, without their marks.
pub fn removed_lines(diff: &str) -> impl Iterator<Item = &str> {
    marked_lines(diff).filter_map(|line| line.strip_prefix('-'))
}

fn marked_lines(diff: &str) -> impl Iterator<Item = &str> {
    let lines = diff.lines().map(|line| line.strip_prefix(COMMENT_INDENT).unwrap_or(line));
    lines.filter(|line| !["", "--- ", "+++ "].contains(line))
}

/// A line or a value, with the stretch from its first secret to its last.
#[derive(Clone)]
pub struct Line<'a> {
    text: &'a str,
    secret: Option<Range<usize>>,
}

impl<'a> Line<'a> {
    /// `line` is a part of `text`, and `secrets` are the places in `text`, in order.
    pub fn within(text: &str, line: &'a str, secrets: &[Range<usize>]) -> Line<'a> {
        let place = range_in(text, line);
        let first = secrets.partition_point(|secret| secret.end <= place.start);
        let last = secrets.partition_point(|secret| secret.start < place.end);
        let secret = (first < last).then(|| {
            secrets[first].start.saturating_sub(place.start)..secrets[last - 1].end.min(place.end) - place.start
        });
        Line { text: line, secret }
    }

    /// The text before and after the secret.
    fn frame(&self) -> Option<(&'a str, &'a str)> {
        self.secret.as_ref().map(|secret| (&self.text[..secret.start], &self.text[secret.end..]))
    }

    fn is_all_secret(&self) -> bool {
        self.frame().is_some_and(|(before, after)| words(before).chain(words(after)).next().is_none())
    }

    /// Whether this is much like `new` apart from that one's secret.
    fn resembles(&self, new: &Line) -> bool {
        let Some((before, after)) = new.frame() else { return false };
        let own: HashSet<&str> = words(self.text).collect();
        let framing = || words(before).chain(words(after));
        let starts_alike = words(before).next().is_some() && self.text.starts_with(before);
        starts_alike || framing().filter(|word| own.contains(word)).count() * 2 > framing().count()
    }

    /// The part of this line that stands where `new` has its secret.
    pub fn in_place_of(&self, new: &Line) -> Option<&'a str> {
        let (before, after) = new.frame()?;
        let is_found_already = self.frame().is_some_and(|(own_before, own_after)| {
            own_before.chars().last() == before.chars().last() && own_after.chars().next() == after.chars().next()
        });
        let start = if self.text.starts_with(before) { before.len() } else { looks::shared_start(self.text, before) };
        let rest = &self.text[start..];
        let kept = if rest.ends_with(after) { after.len() } else { looks::shared_end(rest, after) };
        Some(rest[..rest.len() - kept].trim()).filter(|old| !is_found_already && !looks::is_harmless(old))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn first_word<'a>(line: &Line<'a>) -> &'a str {
    words(line.text).next().unwrap_or_default()
}

/// Lines that a diff removes, and those that it adds in their place.
#[derive(Default)]
struct Edit<'a> {
    removed: Vec<Line<'a>>,
    added: Vec<Line<'a>>,
}

/// The places of old secrets in a diff. `secrets` are those found so far, in order.
pub fn find(diff: &str, secrets: &[Range<usize>]) -> Vec<Range<usize>> {
    let edits = edits(diff, secrets);
    let mut with_secret: HashMap<&str, Vec<&Line>> = HashMap::new();
    let mut ordinary = HashSet::new();
    for line in edits.iter().flat_map(|edit| &edit.added) {
        match line.secret {
            Some(_) => with_secret.entry(first_word(line)).or_default().push(line),
            None => _ = ordinary.insert(first_word(line)),
        }
    }
    let mut found = Vec::new();
    for Edit { removed, added } in &edits {
        let adds_secret = added.iter().any(|line| line.secret.is_some());
        let bare_secret = added.iter().find(|line| line.is_all_secret());
        let adds_only_secrets = added.iter().all(|line| line.is_all_secret() || line.text.trim().is_empty());
        for (position, old) in removed.iter().enumerate() {
            let alike = with_secret.get(first_word(old)).into_iter().flatten().copied().take(MOST_CANDIDATES);
            let successor = added.get(position).into_iter().chain(alike).find(|new| old.resembles(new));
            let has_ordinary_successor = ordinary.contains(first_word(old));
            let is_bare = adds_only_secrets || !old.text.trim().contains(' ') && !has_ordinary_successor;
            if let Some(new) = successor.or(bare_secret.filter(|_| is_bare)) {
                found.extend(old.in_place_of(new).map(|value| range_in(diff, value)));
            } else if adds_secret && !has_ordinary_successor {
                found.extend(looks::random_words(old.text).map(|word| range_in(diff, &old.text[word])));
            }
        }
    }
    found
}

fn edits<'a>(diff: &'a str, secrets: &[Range<usize>]) -> Vec<Edit<'a>> {
    let line = |text: &'a str| Line::within(diff, text, secrets);
    let mut edits = Vec::new();
    let mut edit = Edit::default();
    let mut lines = marked_lines(diff).peekable();
    while let Some(marked) = lines.next() {
        if let Some(added) = marked.strip_prefix('+') {
            edit.added.push(line(added));
            continue;
        }
        if !edit.added.is_empty() || !marked.starts_with('-') && !edit.removed.is_empty() {
            edits.push(std::mem::take(&mut edit));
        }
        let Some(removed) = marked.strip_prefix('-') else { continue };
        let is_last = lines.peek().is_none_or(|next| next.starts_with('+'));
        match run_together(diff, removed, secrets).filter(|_| is_last) {
            Some((old, new)) => {
                edit.removed.push(line(old));
                edit.added.push(line(new));
            }
            None => edit.removed.push(line(removed)),
        }
    }
    edits.push(edit);
    edits
}

/// A file's last line that has no newline runs into the added line after it: `-old+new`. Gives both, if the second
/// has a secret.
fn run_together<'a>(diff: &str, line: &'a str, secrets: &[Range<usize>]) -> Option<(&'a str, &'a str)> {
    let place = range_in(diff, line);
    let last_secret = secrets[..secrets.partition_point(|secret| secret.start < place.end)].last()?;
    let plus = line[..last_secret.start.checked_sub(place.start)?].rfind('+')?;
    Some((&line[..plus], &line[plus + 1..]))
}
