//! `file.line`: inserting, ensuring, replacing and deleting one line.

use natron_model::{CallError, CallResult};
use natron_regex::{Flags, Regex};

use super::TextFile;

/// The arguments of `file.line`. Each pattern is a regular expression or plain text.
pub struct LineEdit<'a> {
    pub mode: Option<&'a str>,
    pub content: Option<&'a str>,
    pub matching: Option<&'a str>,
    pub location: Option<&'a str>,
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
    /// Whether the line takes its neighbour's indentation.
    pub indent: bool,
}

fn refuse<T>(reason: impl Into<String>) -> CallResult<T> {
    Err(CallError::failed(reason))
}

impl LineEdit<'_> {
    pub fn apply(&self, file: &TextFile) -> CallResult<String> {
        let mut lines: Vec<String> = file.text.split_inclusive('\n').map(String::from).collect();
        // The empty rest after the last newline counts as a line, so that a line added before it gets an ending.
        lines.extend(file.text.ends_with('\n').then(String::new));
        let Some(mode) = self.mode.map(str::to_lowercase) else {
            return refuse("Mode was not defined. How to process the file?");
        };
        match (mode.as_str(), self.content) {
            ("delete", _) => {
                if let Some(unwanted) = self.target(&lines)?.map(|index| lines[index].clone()) {
                    lines.retain(|line| *line != unwanted);
                }
            }
            ("replace" | "insert" | "ensure", None) => {
                return refuse("Content can only be empty if mode is ['delete']");
            }
            ("replace", Some(content)) => {
                if let Some(index) = self.target(&lines)? {
                    lines[index] = self.indented_like(&lines[index], content);
                }
            }
            ("insert", Some(content)) => self.insert(&mut lines, content)?,
            ("ensure", Some(content)) => self.ensure(&mut lines, content)?,
            _ => return refuse(format!("Unknown mode: \"{mode}\"; use ensure, replace, delete or insert")),
        }
        let last = lines.pop().unwrap_or_default();
        let unfinished = file.text.rsplit('\n').next().unwrap_or_default();
        let ended = |line: String| match line {
            _ if line.ends_with('\n') => line,
            _ if line == unfinished => line + file.line_ending(),
            _ => line.trim_end().to_owned() + file.line_ending(),
        };
        Ok(lines.into_iter().map(ended).chain([last]).collect())
    }

    /// The first line that `match` finds. Without any pattern, `content` is one.
    fn target(&self, lines: &[String]) -> CallResult<Option<usize>> {
        let implied = self.content.filter(|_| self.before.is_none() && self.after.is_none());
        Ok(find(lines, self.matching.filter(|pattern| !pattern.is_empty()).or(implied))?.first().copied())
    }

    /// The lines that `after` and `before` find.
    fn anchors(&self, lines: &[String]) -> CallResult<(Option<usize>, Option<usize>)> {
        let only = |pattern, argument| match find(lines, pattern)?[..] {
            [] => Ok(None),
            [index] => Ok(Some(index)),
            _ => refuse(format!("Found more than expected occurrences in \"{argument}\" expression")),
        };
        Ok((only(self.after, "after")?, only(self.before, "before")?))
    }

    fn insert(&self, lines: &mut Vec<String>, content: &str) -> CallResult<()> {
        match self.location {
            Some("start") if self.is_line(lines.first(), content) => {}
            Some("start") if lines.is_empty() => lines.extend([content.to_owned(), String::new()]),
            Some("start") => lines.insert(0, content.trim_end().to_owned()),
            Some("end") if self.is_line(lines.iter().rfind(|line| !line.is_empty()), content) => {}
            Some("end") => lines.push(self.indented_like(lines.last().map_or("", String::as_str), content)),
            Some(other) => return refuse(format!("Unknown location: \"{other}\"; use start or end")),
            None if self.before.is_none() && self.after.is_none() => {
                return refuse("On insert either \"location\" or \"before/after\" conditions are required.");
            }
            None => match self.anchors(lines)? {
                (_, Some(before)) => self.put_before(lines, before, before, content),
                (Some(after), None) => self.put_after(lines, after, content),
                (None, None) => return refuse("Neither before or after was found in file"),
            },
        }
        Ok(())
    }

    fn ensure(&self, lines: &mut Vec<String>, content: &str) -> CallResult<()> {
        match self.anchors(lines)? {
            (Some(after), Some(before)) if after + 1 == before => self.put_after(lines, after, content),
            (Some(after), Some(before)) if after + 2 == before => {
                lines[after + 1] = self.indented_like(&lines[after], content);
            }
            (Some(_), Some(_)) if lines.iter().any(|line| line.trim_start() == content) => {}
            (Some(_), Some(_)) => {
                return refuse("Found more than one line between boundaries \"before\" and \"after\".");
            }
            (None, Some(before)) => {
                // Salt takes the indentation from the line above, which for the first line is the last one.
                let neighbour = before.checked_sub(1).unwrap_or(lines.len() - 1);
                self.put_before(lines, before, neighbour, content);
            }
            (Some(after), None) => self.put_after(lines, after, content),
            (None, None) => {
                return refuse(
                    "Wrong conditions? Unable to ensure line without knowing where to put it before and/or after.",
                );
            }
        }
        Ok(())
    }

    fn put_after(&self, lines: &mut Vec<String>, anchor: usize, content: &str) {
        if !self.is_line(lines.get(anchor + 1), content) {
            lines.insert(anchor + 1, self.indented_like(&lines[anchor], content));
        }
    }

    fn put_before(&self, lines: &mut Vec<String>, anchor: usize, indented_like: usize, content: &str) {
        if !self.is_line(lines[..anchor].last(), content) {
            lines.insert(anchor, self.indented_like(&lines[indented_like], content));
        }
    }

    /// Whether a line is the content, as this edit would have left it.
    fn is_line(&self, line: Option<&String>, content: &str) -> bool {
        line.is_some_and(|line| {
            if self.indent { line.trim() == content.trim() } else { line.trim_end() == content.trim_end() }
        })
    }

    fn indented_like(&self, neighbour: &str, content: &str) -> String {
        let indentation = neighbour.split(|c| c != ' ' && c != '\t').next().unwrap_or_default();
        if self.indent { format!("{indentation}{}", content.trim_start()) } else { content.to_owned() }
    }
}

fn find(lines: &[String], pattern: Option<&str>) -> CallResult<Vec<usize>> {
    let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) else { return Ok(Vec::new()) };
    let regex = Regex::new(pattern, Flags::DOTALL)?;
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if line.contains(pattern) || regex.is_found(&line.replace("\r\n", "\n"))? {
            found.push(index);
        }
    }
    Ok(found)
}
