//! Which files a patch may be about. A name too many only costs a copy, so this reads generously.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// How the lines start that name files.
const HEADERS: [&[u8]; 5] = [b"--- ", b"+++ ", b"*** ", b"Index:", b"diff "];

/// The names without their first `strip` parts. Like `patch`, it passes over those that lead out of the folder.
pub fn named_files(patch: &[u8], strip: usize) -> BTreeSet<PathBuf> {
    let mut names = BTreeSet::new();
    for line in patch.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii) {
        let Some(rest) = HEADERS.iter().find_map(|header| line.strip_prefix(*header)) else { continue };
        // A name with spaces ends at a tab, or stands in quotes.
        let up_to_tab = rest.trim_ascii().split(|byte| *byte == b'\t').take(1);
        let plain = up_to_tab.chain(rest.split(u8::is_ascii_whitespace)).map(<[u8]>::to_vec);
        names.extend(plain.chain(quoted_names(rest)).filter_map(|name| stripped(&name, strip)));
    }
    names
}

fn stripped(name: &[u8], strip: usize) -> Option<PathBuf> {
    let parts = Path::new(OsStr::from_bytes(name)).components().collect::<Vec<_>>();
    let kept = parts.get(strip..)?.iter().filter(|part| **part != Component::CurDir);
    let path: PathBuf = kept.collect();
    let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    (stays_inside && path.file_name().is_some()).then_some(path)
}

/// The names in double quotes, with the escapes of C that git and diff write.
fn quoted_names(text: &[u8]) -> Vec<Vec<u8>> {
    let mut names = Vec::new();
    let mut open: Option<Vec<u8>> = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (&mut open, byte) {
            (None, b'"') => open = Some(Vec::new()),
            (None, _) => {}
            (Some(_), b'"') => names.extend(open.take()),
            (Some(name), b'\\') => name.extend(unescaped(&mut bytes)),
            (Some(name), _) => name.push(byte),
        }
    }
    names
}

fn unescaped(bytes: &mut impl Iterator<Item = u8>) -> Option<u8> {
    match bytes.next()? {
        b't' => Some(b'\t'),
        b'n' => Some(b'\n'),
        first @ b'0'..=b'3' => u8::from_str_radix(str::from_utf8(&[first, bytes.next()?, bytes.next()?]).ok()?, 8).ok(),
        other => Some(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_names_in_every_spelling() {
        let patch = "--- a/one two\t2020-01-01\n+++ \"b/caf\\303\\251\"\n*** ./x/y\r\n--- a/../out\n+++ /etc/abs\n";
        let names = named_files(patch.as_bytes(), 1);
        for name in ["one two", "café", "x/y", "etc/abs"] {
            assert!(names.contains(Path::new(name)), "{name} in {names:?}");
        }
        assert!(!names.iter().any(|name| name.ends_with("out")));
        assert!(!named_files(patch.as_bytes(), 0).iter().any(|name| name.is_absolute()));
    }
}
