//! The `options` of `file.patch`.

use natron_model::FromArgument;
use natron_value::Value;

/// The options that the state sets itself, or that would have `patch` work outside the folder of copies.
const REFUSED: [(char, &str); 7] = [
    ('N', "forward"),
    ('r', "reject-file"),
    ('o', "output"),
    ('d', "directory"),
    ('i', "input"),
    ('B', "prefix"),
    ('Y', "basename-prefix"),
];
/// The short options that take a value, which ends a cluster such as `-bz.old`.
const TAKE_VALUE: &str = "BDFVYdgioprxz";

#[derive(Clone, Default)]
pub struct PatchOptions {
    /// Without those for the fields below.
    pub words: Vec<String>,
    pub strip: Option<usize>,
    pub reverses: bool,
}

impl FromArgument for PatchOptions {
    const EXPECTS: &'static str = "options, as text or a list";

    fn from_value(value: Value) -> Result<PatchOptions, String> {
        let words = match value {
            Value::List(_) => Vec::from_value(value)?,
            _ => shlex::split(&String::from_value(value)?).ok_or("has a quote that is never closed")?,
        };
        let mut words = words.into_iter().flat_map(split_cluster);
        let mut options = PatchOptions::default();
        while let Some(word) = words.next() {
            if REFUSED.iter().any(|(short, long)| is_option(&word, *short, long)) {
                return Err(format!("has {word}, which is not allowed"));
            } else if is_option(&word, 'R', "reverse") {
                options.reverses = true;
            } else if is_option(&word, 'p', "strip") {
                let attached =
                    if word.starts_with("--") { word.split_once('=').map(|(_, count)| count) } else { word.get(2..) };
                let count = attached.filter(|count| !count.is_empty()).map(str::to_owned).or_else(|| words.next());
                let count = count.and_then(|count| count.parse().ok());
                options.strip = Some(count.ok_or_else(|| format!("has {word} without a number"))?);
            } else {
                options.words.push(word);
            }
        }
        Ok(options)
    }
}

/// `patch` takes any start of a long option's name for it.
fn is_option(word: &str, short: char, long: &str) -> bool {
    match word.strip_prefix("--") {
        Some(rest) => rest.split('=').next().is_some_and(|name| !name.is_empty() && long.starts_with(name)),
        None => word.strip_prefix('-').is_some_and(|rest| rest.starts_with(short)),
    }
}

/// Makes `-b`, `-R` and `-p1` of `-bRp1`.
fn split_cluster(word: String) -> Vec<String> {
    let Some(letters) = word.strip_prefix('-').filter(|rest| !rest.is_empty() && !rest.starts_with('-')) else {
        return vec![word];
    };
    let (switches, with_value) =
        letters.split_at(letters.find(|letter| TAKE_VALUE.contains(letter)).unwrap_or(letters.len()));
    let last = (!with_value.is_empty()).then(|| format!("-{with_value}"));
    switches.chars().map(|letter| format!("-{letter}")).chain(last).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sees_through_clusters_and_abbreviations() {
        let read = |text: &str| PatchOptions::from_value(text.into());
        let options = read("-bRp2 -z.old --dry-run --backup").unwrap();
        assert_eq!(options.words, ["-b", "-z.old", "--dry-run", "--backup"]);
        assert_eq!((options.strip, options.reverses), (Some(2), true));
        assert_eq!(["--strip 3", "--strip=3", "-p 3"].map(|text| read(text).unwrap().strip), [Some(3); 3]);
        for refused in ["-bd /etc", "--dir=/etc", "--out x", "-sN", "-p", "'"] {
            assert!(read(refused).is_err(), "{refused}");
        }
    }
}
