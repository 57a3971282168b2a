//! What one line of an INI file is. The dialects disagree, so each rule errs on the side of keeping a line.

/// The name of the section that a line starts.
pub fn header<'t>(line: &'t str, separator: &str) -> Option<&'t str> {
    let inside = line.trim().strip_prefix('[')?;
    let mut splits = inside.match_indices(']').map(|(end, _)| (&inside[..end], &inside[end + 1..]));
    let first = splits.clone().next()?;
    let (name, _) = splits.find(|(_, rest)| is_remark(rest)).or_else(|| {
        // Most readers ignore any text after a header. An indented line is more likely a part of a value.
        let (_, rest) = first;
        let is_option = match rest.strip_prefix(char::is_whitespace) {
            Some(apart) => apart.trim_start().starts_with(separator),
            None => rest.contains(separator),
        };
        (indentation(line).is_empty() && !is_option).then_some(first)
    })?;
    Some(name).filter(|name| !name.is_empty())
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

/// Whether a line that is indented under an option could be an option too. It is none if its separator is a part of a
/// URL, or of a comparison such as `requests>=2`.
pub fn could_be_option(line: &str, separator: &str) -> bool {
    option(line, separator).is_some_and(|(name, value)| {
        let is_url = name.contains("://") || (separator == ":" && value.starts_with("//"));
        let is_doubled = line.split_once(separator).is_some_and(|(_, rest)| rest.starts_with(separator));
        let is_comparison = separator == "=" && (name.ends_with(['<', '>', '!', '~']) || is_doubled);
        !is_url && !is_comparison
    })
}
