//! `file.blockreplace`: the text between two markers.

use natron_model::{CallError, CallResult};
use natron_regex::{Flags, Regex};

use super::{Edge, TextFile};

pub const DEFAULT_MARKERS: [&str; 2] = ["#-- start managed zone --", "#-- end managed zone --"];

/// Where a block goes if the file has none.
#[derive(Clone, Copy)]
pub enum Placement<'a> {
    At(Edge),
    /// Before the first line that a pattern matches.
    Before(&'a str),
    After(&'a str),
}

impl<'a> Placement<'a> {
    pub fn choose(
        append: bool,
        prepend: bool,
        before: Option<&'a str>,
        after: Option<&'a str>,
    ) -> CallResult<Option<Placement<'a>>> {
        let choices = [
            append.then_some(Placement::At(Edge::End)),
            prepend.then_some(Placement::At(Edge::Start)),
            before.map(Placement::Before),
            after.map(Placement::After),
        ];
        let mut asked = choices.into_iter().flatten();
        match (asked.next(), asked.next()) {
            (placement, None) => Ok(placement),
            _ => Err(CallError::failed(
                "Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted",
            )),
        }
    }
}

pub struct MarkedBlock<'a> {
    pub start: &'a str,
    pub end: &'a str,
    pub content: &'a str,
    /// Whether a newline separates the content from the end marker. `None` adds one if the content has none.
    pub append_newline: Option<bool>,
    pub if_not_found: Option<Placement<'a>>,
}

impl MarkedBlock<'_> {
    pub fn apply(&self, file: &TextFile) -> CallResult<String> {
        let ending = file.line_ending();
        let mut body = self.content.replace("\r\n", "\n").replace('\n', ending);
        if self.append_newline.unwrap_or(!self.content.ends_with('\n')) {
            body += ending;
        }
        let mut edited = String::new();
        let mut is_inside = false;
        let mut is_found = false;
        for line in file.text.split_inclusive('\n') {
            if line.contains(self.start) {
                is_inside = true;
                edited += line;
            } else if !is_inside {
                edited += line;
            } else if let Some(position) = line.find(self.end) {
                is_inside = false;
                is_found = true;
                edited.extend([body.as_str(), &line[position..]]);
            }
        }
        if is_inside {
            return Err(CallError::failed("Unterminated marked block. End of file reached before marker_end."));
        }
        if is_found {
            return Ok(edited);
        }
        let block = [self.start, ending, &body, self.end.trim_end_matches(['\r', '\n']), ending].concat();
        self.place(&file.text, &block, ending)?
            .ok_or_else(|| CallError::failed("Cannot edit marked block. Markers were not found in file."))
    }

    fn place(&self, text: &str, block: &str, ending: &str) -> CallResult<Option<String>> {
        let (pattern, goes_after) = match self.if_not_found {
            None => return Ok(None),
            Some(Placement::At(edge)) => return Ok(Some(edge.add(text, block, ending))),
            Some(Placement::Before(pattern)) => (pattern, false),
            Some(Placement::After(pattern)) => (pattern, true),
        };
        let regex = Regex::new(pattern, Flags::NONE)?;
        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            if regex.is_found(&line.replace("\r\n", "\n"))? {
                let (above, below) = text.split_at(if goes_after { offset + line.len() } else { offset });
                return Ok(Some(Edge::End.add(above, block, ending) + below));
            }
            offset += line.len();
        }
        Ok(None)
    }
}
