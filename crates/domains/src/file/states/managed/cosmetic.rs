//! Changes to a file that are written and reported, but set off no requisite.

use natron_engine::files::Content;
use natron_host::View;
use natron_host::fs::stray;
use natron_model::CallResult;

use super::write::LARGEST_DIFF;

/// What does not count as a difference. The order of lines never does.
#[derive(Clone)]
pub struct Cosmetics {
    ignores_whitespace: bool,
    comment_marks: Vec<String>,
}

impl Cosmetics {
    /// From `ignore_ordering`, `ignore_whitespace` and `ignore_comment_characters`, if any of them is set.
    pub fn of(ignores_ordering: bool, ignores_whitespace: bool, comment_marks: &[String]) -> Option<Cosmetics> {
        // An empty mark would make all of every line a comment.
        let comment_marks: Vec<String> = comment_marks.iter().filter(|mark| !mark.is_empty()).cloned().collect();
        let is_asked = ignores_ordering || ignores_whitespace || !comment_marks.is_empty();
        is_asked.then_some(Cosmetics { ignores_whitespace, comment_marks })
    }

    /// Whether they are all that differs. That is never so for files too large to compare.
    pub fn explain(&self, view: &View, old: &Content, new: &Content) -> CallResult<bool> {
        if old.size().max(new.size()) > LARGEST_DIFF {
            return Ok(false);
        }
        let old = stray::decode(&old.read(view)?);
        let new = stray::decode(&new.read(view)?);
        Ok(self.essence(&old) == self.essence(&new))
    }

    /// What is left of the lines, sorted.
    fn essence<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let essence_of = |line: &'t str| {
            let comment_start = self.comment_marks.iter().filter_map(|mark| line.find(mark)).min();
            let code = &line[..comment_start.unwrap_or(line.len())];
            if self.ignores_whitespace { code.trim() } else { code }
        };
        let mut lines: Vec<&str> = text.split_inclusive('\n').map(essence_of).filter(|line| !line.is_empty()).collect();
        lines.sort_unstable();
        lines
    }
}
