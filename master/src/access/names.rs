//! Names as a directory compares them.

use unicode_normalization::UnicodeNormalization;

/// The one spelling of all that differ only in case, in spaces or in Unicode's variants of a letter.
pub fn fold(name: &str) -> String {
    let lower: String = name.nfkc().flat_map(char::to_lowercase).nfkc().collect();
    lower.split_whitespace().collect::<Vec<_>>().join(" ")
}
