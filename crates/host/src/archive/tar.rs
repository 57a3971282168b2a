//! Tar archives, through the system's GNU tar, which also takes users' options as they wrote them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::{Archive, Member};
use crate::fs::FileKind;
use crate::{Command, Host, HostResult, View};

/// `action` is `t` or `x`.
fn command(view: &View, archive: &Archive, action: char) -> Command {
    let options = archive.options.unwrap_or_default();
    let is_letters = |word: &str| word.bytes().all(|letter| letter.is_ascii_alphabetic());
    let own_letters = |word: &str| word.replace(['x', 'v', 'f'], "");
    // A first word without a dash is tar's old style of options.
    let (letters, options) = match options.split_first() {
        Some((first, rest)) if is_letters(first) => (own_letters(first), rest),
        _ => (String::new(), options),
    };
    let options = options.iter().filter_map(|option| match option.strip_prefix('-') {
        Some("-extract" | "-get" | "-verbose") => None,
        Some(letters) if is_letters(letters) => Some(format!("-{}", own_letters(letters))).filter(|left| left != "-"),
        _ => Some(option.clone()),
    });
    // Not as the state's `runas`, who could read neither the cache nor the private folder.
    let user = view.runas().and(view.current_user());
    Command::tool("tar")
        .arg(format!("{action}v{letters}"))
        .args(options)
        .args(["--quoting-style=c", "--force-local", "-f"])
        .arg(archive.file)
        .env("TAR_OPTIONS", "")
        .runas(user.as_ref().map(|user| user.name.as_str()))
}

pub(super) fn list(view: &View, archive: &Archive) -> HostResult<Vec<Member>> {
    let command = command(view, archive, 't').args(["--numeric-owner", "--show-transformed-names"]);
    let member = |line: &str| {
        let kind = match line.chars().next()? {
            'd' => FileKind::Directory,
            'l' => FileKind::Symlink,
            // A volume's label.
            'V' => return None,
            _ => FileKind::File,
        };
        Some(Member { name: quoted_name(line)?, kind })
    };
    Ok(view.query(&command)?.checked()?.lines().filter_map(member).collect())
}

pub(super) fn unpack(host: &Host, archive: &Archive, folder: &Path) -> HostResult<Vec<String>> {
    let listing = host.run(&command(host, archive, 'x').cwd(folder))?.checked()?;
    // Salt shows a folder's final slash only when there are options.
    let ending: &[char] = if archive.options.is_some() { &[] } else { &['/'] };
    let names = listing.lines().filter_map(quoted_name);
    Ok(names.map(|name| name.to_string_lossy().trim_end_matches(ending).to_owned()).collect())
}

/// The first C string of a line, unless it is empty.
fn quoted_name(line: &str) -> Option<PathBuf> {
    let mut bytes = line.split_once('"')?.1.bytes();
    let mut name = Vec::new();
    loop {
        name.push(match bytes.next()? {
            b'"' => return (!name.is_empty()).then(|| OsString::from_vec(name).into()),
            b'\\' => match bytes.next()? {
                first @ b'0'..=b'3' => {
                    [first, bytes.next()?, bytes.next()?].iter().fold(0, |byte, digit| byte << 3 | digit & 7)
                }
                // These stand for the codes from 7 on.
                letter => b"abtnvfr".iter().position(|known| *known == letter).map_or(letter, |at| at as u8 + 7),
            },
            plain => plain,
        });
    }
}
