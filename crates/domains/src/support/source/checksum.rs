//! The forms of `source_hash`.

use natron_host::fs::{Checksum, HashAlgorithm};
use natron_value::{Map, map};

/// Reads `sha256=…`, or a bare digest whose length tells its type.
pub fn parse_checksum(text: &str) -> Result<Checksum, String> {
    let (named, hex) = match text.split_once(['=', ':']) {
        Some((name, hex)) => (Some(HashAlgorithm::from_name(name.trim())?), hex.trim()),
        None => (None, text.trim()),
    };
    match (bare_checksum(hex), named) {
        (Some(checksum), Some(named)) if named != checksum.algorithm => Err(format!(
            "Invalid length ({}) for hash type '{}': it is that of {}",
            hex.len(),
            named.name(),
            checksum.algorithm.name()
        )),
        (Some(checksum), _) => Ok(checksum),
        (None, _) => Err(format!(
            "Source hash {text} format is invalid. Give a digest ({}), alone or as <type>=<digest>, \
             or the path or URL of a file of digests",
            HashAlgorithm::ALL.map(HashAlgorithm::name).join(", ")
        )),
    }
}

/// A checksum as Salt's functions pass it around.
pub fn checksum_to_map(checksum: &Checksum) -> Map {
    map! { "hsum" => &checksum.hex, "hash_type" => checksum.algorithm.name() }
}

fn bare_checksum(hex: &str) -> Option<Checksum> {
    let algorithm = HashAlgorithm::from_digits(hex.len())?;
    hex.bytes().all(|digit| digit.is_ascii_hexdigit()).then(|| Checksum { algorithm, hex: hex.to_ascii_lowercase() })
}

/// From a file such as `SHA256SUMS`: the digest of the first of `names` that it lists, or else its first digest.
pub fn find_checksum(listing: &str, names: &[&str]) -> Option<Checksum> {
    let digest_in = |line: &str| line.split(|c: char| !c.is_ascii_alphanumeric()).find_map(bare_checksum);
    let entries: Vec<_> = listing.lines().filter_map(|line| Some((line.trim(), digest_in(line)?))).collect();
    let named = names.iter().find_map(|name| entries.iter().find(|(line, _)| mentions(line, name)));
    named.or(entries.first()).map(|(_, checksum)| checksum.clone())
}

/// Knows `digest  name`, `digest *folder/name`, `name  digest` and `SHA256 (name) = digest`.
fn mentions(line: &str, name: &str) -> bool {
    let is_separator = |c: char| c.is_whitespace() || matches!(c, '/' | '\\' | '*');
    !name.is_empty()
        && (line.strip_suffix(name).is_some_and(|rest| rest.ends_with(is_separator))
            || line.strip_prefix(name).is_some_and(|rest| rest.starts_with(char::is_whitespace))
            || line.contains(&format!("({name})")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form() {
        let a = "a".repeat(32);
        let b = "b".repeat(32);
        let c = "c".repeat(32);
        assert_eq!(parse_checksum(&format!("md5={}", a.to_uppercase())).unwrap().hex, a);
        assert!(parse_checksum(&format!("sha256={a}")).unwrap_err().contains("Invalid length (32)"));
        assert!(parse_checksum("abc").unwrap_err().contains("format is invalid"));
        let listing = format!("# sums\r\n{a}  my-tool.gz\r\n{b} *dist/tool.gz\r\nMD5 (other) = {c}\r\n");
        let found = [&["tool.gz"][..], &["absent", "other"], &["absent"]].map(|names| find_checksum(&listing, names));
        assert_eq!(found.map(|checksum| checksum.unwrap().hex), [b, c, a]);
    }
}
