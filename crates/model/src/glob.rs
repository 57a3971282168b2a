//! Shell patterns as Python's `fnmatch` reads them: `*` crosses `/`, and a stray `[` is literal.

/// Whether `text` has any of the characters that make it a pattern.
pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// Whether all of `text` matches, case-sensitively. The cost is at most the product of the two lengths.
pub fn matches(pattern: &str, text: &str) -> bool {
    let mut pattern = pattern;
    let mut text = text;
    // Only the latest `*` ever needs to take more.
    let mut after_star: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            (pattern, after_star) = (rest, Some((rest, text)));
            continue;
        }
        let mut chars = text.chars();
        let Some(next) = chars.next() else { return pattern.is_empty() };
        if let Some(rest) = match_one(pattern, next) {
            (pattern, text) = (rest, chars.as_str());
        } else if let Some((rest, from)) = after_star {
            let mut skipped = from.chars();
            skipped.next();
            (pattern, text, after_star) = (rest, skipped.as_str(), Some((rest, skipped.as_str())));
        } else {
            return false;
        }
    }
}

/// The pattern after its first element, if that element matches `c`.
fn match_one(pattern: &str, c: char) -> Option<&str> {
    let mut chars = pattern.chars();
    let first = chars.next()?;
    if first == '['
        && let Some((negated, members, rest)) = split_class(chars.as_str())
    {
        return (class_has(members, c) != negated).then_some(rest);
    }
    (first == '?' || first == c).then_some(chars.as_str())
}

fn split_class(after_bracket: &str) -> Option<(bool, &str, &str)> {
    let body = after_bracket.strip_prefix('!').unwrap_or(after_bracket);
    // A `]` in first place is a member.
    let (end, _) = body.char_indices().skip(1).find(|(_, c)| *c == ']')?;
    Some((body.len() != after_bracket.len(), &body[..end], &body[end + 1..]))
}

fn class_has(members: &str, c: char) -> bool {
    let mut chars = members.chars();
    while let Some(low) = chars.next() {
        let mut ahead = chars.clone();
        let mut high = low;
        if let (Some('-'), Some(end)) = (ahead.next(), ahead.next()) {
            (high, chars) = (end, ahead);
        }
        if (low..=high).contains(&c) {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn agrees_with_fnmatch() {
        let hits = [("*", ""), ("/etc/*.conf", "/etc/a/é.conf"), ("w?b[!2-9]", "web1"), ("a[", "a["), ("[]-]*", "-x")];
        let misses = [("web", "web1"), ("web[2-9]", "web1"), ("*a*b", "ba"), ("?", ""), ("WEB*", "web")];
        assert_eq!(hits.map(|(pattern, text)| matches(pattern, text)), [true; 5]);
        assert_eq!(misses.map(|(pattern, text)| matches(pattern, text)), [false; 5]);
    }
}
