//! What one line of an INI file is. The dialects disagree, so each rule errs on the side of keeping a line.

/// The name of the section that a line starts. Most readers ignore any text after a header.
pub fn header<'t>(line: &'t str, separator: &str) -> Option<&'t str> {
    let inside = line.trim().strip_prefix('[')?;
    let closing = closing_bracket(inside).or_else(|| inside.find(']'))?;
    let rest = &inside[closing + 1..];
    let end = if is_remark_after_header(rest) {
        closing
    } else if rest.trim_start().starts_with(separator) {
        return None;
    } else if rest.starts_with(char::is_whitespace) {
        closing
    } else {
        // The name goes on, as in `[a][b]`, or the line is an option such as `[a]b=1`, or a value such as `[Ee]rror`.
        let mut later = inside.match_indices(']').map(|(end, _)| end).filter(|end| *end > closing);
        let longer = later.find(|end| is_remark(&inside[end + 1..]) && !inside[closing..*end].contains(separator));
        let stands_alone = indentation(line).is_empty() && !rest.contains(separator);
        longer.or(stands_alone.then_some(closing))?
    };
    Some(&inside[..end]).filter(|name| !name.is_empty())
}

/// Where the bracket is that closes the one before `inside`. Those in double quotes do not count.
fn closing_bracket(inside: &str) -> Option<usize> {
    let mut open = 0;
    let mut is_quoted = false;
    for (index, character) in inside.char_indices() {
        match character {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '[' => open += 1,
            ']' if open == 0 => return Some(index),
            ']' => open -= 1,
            _ => {}
        }
    }
    None
}

fn is_remark_after_header(rest: &str) -> bool {
    is_remark(rest) || ["//", "/*", "--"].iter().any(|mark| rest.starts_with(mark))
}

/// Whether it is blank or a comment.
pub fn is_remark(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| matches!(first, '#' | ';'))
}

pub fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

pub fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// How far a line is indented. As in Salt, a tab counts as four spaces.
pub fn depth(line: &str) -> usize {
    indentation(line).chars().map(|blank| if blank == '\t' { 4 } else { 1 }).sum()
}

/// An option's name and value.
pub fn option<'t>(line: &'t str, separator: &str) -> Option<(&'t str, &'t str)> {
    let line = Some(line.trim_start()).filter(|line| !is_remark(line))?;
    let (name, value) = if separator == " " { line.split_once([' ', '\t']) } else { line.split_once(separator) }?;
    (!name.is_empty()).then(|| (name.trim_end(), value.trim()))
}

/// Whether a line is indented under that of an option.
pub fn is_under(option: &str, line: &str) -> bool {
    !is_remark(line) && depth(line) > depth(option)
}

/// Whether a line that is indented under an option has a name and a value of its own. It has not if its separator is a
/// part of a URL, or of a comparison such as `requests>=2`.
pub fn is_assignment(line: &str, separator: &str) -> bool {
    option(line, separator).is_some_and(|(name, value)| {
        let (before, after) = line.split_once(separator).unwrap_or_default();
        let is_apart = before.ends_with([' ', '\t']);
        let is_url = (name.contains("://") && !is_apart) || (separator == ":" && value.starts_with("//"));
        let is_comparison = separator == "=" && (name.ends_with(['<', '>', '!', '~']) || after.starts_with(separator));
        !is_url && !is_comparison
    })
}

/// How many of the lines `below` plainly continue the value of the option on `line`: the list under an empty value, or
/// each line after a backslash or a comma. Any other indented line could be a flag, a directive or an option.
pub fn continuation<'t>(line: &'t str, below: impl Iterator<Item = &'t str> + Clone, separator: &str) -> usize {
    let Some((_, value)) = option(line, separator) else { return 0 };
    let under = below.take_while(|next| is_under(line, next));
    if value.is_empty() {
        let is_list = !under.clone().any(|next| is_assignment(next, separator));
        return if is_list { under.count() } else { 0 };
    }
    let is_announced = |(previous, next): &(&str, &str)| {
        let previous = previous.trim_end();
        previous.ends_with('\\') || (previous.ends_with(',') && !is_assignment(next, separator))
    };
    std::iter::once(line).chain(under.clone()).zip(under).take_while(is_announced).count()
}
